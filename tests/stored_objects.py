"""What a stored object computes. `stored/make.py` records it, and the tests compare with that."""

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from sklearn_icl.tasks import TaskFamily


def input_of(name, inputs):
    kind = "table" if name.startswith("few_shot") else "prompts"
    kind = "rows" if name.startswith("in_context") else kind
    return inputs[f"{name}_input"] if f"{name}_input" in inputs else inputs[kind]


def output_of(stored, X):
    if isinstance(stored, TaskFamily):
        return np.column_stack(stored.sample(4, 3, random_state=0))
    if isinstance(stored, BaseCrossValidator):
        return np.concatenate([test for _, test in stored.split(X)])
    if hasattr(stored, "scorer_"):  # a search, whose scorer and splitter must work too
        splits = output_of(stored.cv, X) if isinstance(stored.cv, BaseCrossValidator) else []
        return np.r_[stored.score(X, stored.predict(X[::-1])), splits]
    if hasattr(stored, "predict"):
        return getattr(stored, "predict_proba", stored.predict)(X)
    if hasattr(stored, "plot"):
        return np.array([line.get_ydata() for line in stored.plot().ax_.lines[:1]])
    return np.array([each for each in vars(stored).values() if each is not None], dtype=float)
