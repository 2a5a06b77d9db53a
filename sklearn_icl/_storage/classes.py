"""Importing this defines every class that a file or pickle may name."""

import sklearn_icl

from .._legacy import frozen as frozen

for _package in (sklearn_icl, sklearn_icl.experiments, sklearn_icl.nn, sklearn_icl.tasks):
    for _name in dir(_package):
        getattr(_package, _name)
