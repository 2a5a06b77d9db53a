"""What every Display needs from matplotlib, which is optional."""

from typing import Any


def pyplot() -> Any:
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "Plotting needs matplotlib. Install it, or the 'plot' extra: sklearn-icl[plot]."
        ) from error
    return plt


def get_axes(ax: Any) -> Any:
    return pyplot().subplots(layout="constrained")[1] if ax is None else ax


def as_text(name: object) -> str:
    """Keep matplotlib from reading a user's name as mathematics, or hiding it from the legend."""
    text = str(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text
