"""All that exists only to open what earlier releases stored. Only storage imports it.

`migrations` converts their fitted state and `files` their files. `moved` finds the classes that
their pickles name. `frozen` lists the code that their models still run: a change to it would alter
their predictions.
"""
