"""How the pretrained network reads a support. `reader.py` puts the steps together.

Shapes throughout: n examples, Q queries, K classes, V views and R reads.
"""
