"""The range of each of the paper's symbols, and the docstring entry that goes with it."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import NamedTuple, ParamSpec, TypeVar

from .._core.docstrings import documented
from .._core.parameters import check_number, check_option

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _Symbol(NamedTuple):
    meaning: str
    low: float = 0
    high: float = math.inf
    ends: str = "()"


def _count(meaning: str, low: int = 1) -> _Symbol:
    return _Symbol(meaning, low, ends="[)")


_SYMBOLS = {
    "T": _count("The number of training tasks"),
    "K": _count("The number of classes", 2),
    "d": _count("The prompt's dimension: (p + K)(N + 1), of which p(N + 1) is continuous"),
    "alpha": _Symbol("The small-value exponent", 0, 1, "[]"),
    "beta": _Symbol("The Hölder smoothness"),
    "Q": _Symbol("The Hölder radius"),
    "B": _count("The truncation level", 2),
    "epsilon": _Symbol("The precision parameter", 0, 1),
    "delta": _Symbol("The scale of the cover"),
    "M": _count("The transformer's blocks"),
    "H": _count("The transformer's heads"),
    "W1": _count("The transformer's width"),
    "S1": _count("The transformer's nonzero weights"),
    "B1": _Symbol("The bound on the transformer's output"),
    "L": _count("The ReLU network's depth"),
    "W": _count("The ReLU network's width"),
    "S": _count("The ReLU network's nonzero weights"),
    "L1": _Symbol("The ReLU network's Lipschitz constant"),
    "B2": _Symbol("The bound on the ReLU network's output"),
    "C": _Symbol("The constant that divides epsilon"),
    "C0": _Symbol("The constant in the sup-norm error, C0 * epsilon / 4"),
    "constant": _Symbol("The constant that the paper leaves unstated"),
    "risk": _Symbol("The target risk"),
    "approximation": _count("The least risk in the class", 0),
    "gap": _count("The expected empirical risk gap of equation 1", 0),
    "entropy": _count("The uniform empirical entropy of log F at scale 1 / T", 0),
}
_MODELS = ("transformer", "mlp")
_PARAMETERS = """
model : {'transformer', 'mlp'}, default='transformer'
    Which of the two results to use.
""" + "".join(
    f"{name} : float\n    {meaning}; in {ends[0]}{low}, {high}{ends[1]}.\n"
    for name, (meaning, low, high, ends) in _SYMBOLS.items()
)


def statement(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Check every argument against the range of its symbol, and document it."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        bound = signature.bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            if name == "model":
                check_option(name, value, _MODELS)
            else:
                bound.arguments[name] = check_number(name, value, *_SYMBOLS[name][1:])
        try:
            return function(*bound.args, **bound.kwargs)
        except OverflowError as error:
            raise ValueError(
                f"{function.__name__} exceeds 1e308 for {bound.arguments}: it grows exponentially "
                "in d / beta."
            ) from error

    return documented(_PARAMETERS)(checked)
