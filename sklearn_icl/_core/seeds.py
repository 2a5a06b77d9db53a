"""Turn what users give as a `random_state` into generators."""

from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn.utils import check_random_state

from .parameters import check_integer

Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None


_BIT_GENERATORS = {
    name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
}


def generator_at(state: dict[str, Any]) -> np.random.Generator:
    """Return a new generator whose bit generator has this state."""
    bits = _BIT_GENERATORS[state["bit_generator"]]()
    bits.state = state
    return np.random.Generator(bits)


def as_generator(random_state: Seed) -> np.random.Generator:
    """Return a generator for anything that scikit-learn or NumPy takes as a seed."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if isinstance(random_state, Integral):
        return np.random.default_rng(check_integer("random_state", random_state, 0))
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1, size=4))
