"""Format versions, and how the state of an earlier one becomes today's."""

from typing import Any

import numpy as np

from .._version import __version__
from ._names import _blank, public_class

FORMAT_VERSION = 2

_MEMBER_CLASSES_OF_1 = {"transformer": "ICLTransformerClassifier", "mlp": "ICLMLPClassifier"}


def check_format(version: Any, what: str) -> int:
    if str(version) not in map(str, range(1, FORMAT_VERSION + 1)):
        raise ValueError(
            f"{what} has format version {version}, but sklearn_icl {__version__} reads only "
            f"versions 1 to {FORMAT_VERSION}. It was written by a newer release: upgrade "
            "sklearn_icl."
        )
    return int(version)


def upgraded(fitted: dict[str, Any], version: int) -> dict[str, Any]:
    """Return an estimator's fitted state in the current format."""
    if version > 1:
        return fitted
    if "members" in fitted:
        return _few_shot_of_1(fitted)
    arguments = fitted["arguments"]
    return fitted | {
        "epsilon": arguments["epsilon"],
        "exchangeable": not arguments.get("positions", True),
        "every_position": False,
        "symmetric_classes": not arguments.get("class_identity", True),
        "continuation": fitted["continuation"] | {"frozen": []},
        "probe": None,
    }


def _few_shot_of_1(fitted: dict[str, Any]) -> dict[str, Any]:
    reader = {name: fitted[name] for name in ("column_names", "order", "order_reading")}
    later_fields = {"spelling": "format 1", "origin": 0.0, "blanks": [], "lenient": False}
    reader |= {
        "group": [fitted["group"]],
        "id_digits": [None],
        "encoders": [each | later_fields for each in fitted["encoders"]],
        "is_of_format_1": True,
    }
    times = fitted["known_rows"]["times"]
    # The order in which the rows were given was not kept.
    rows = {"times": np.c_[times, np.zeros_like(times)], "numbers": np.full(len(times), -1)}
    return {
        "reader": reader,
        "known_rows": fitted["known_rows"] | rows,
        "n_given": len(times),
        "members": [_member_of_1(each) for each in fitted["members"]],
    }


def _member_of_1(state: dict[str, Any]) -> Any:
    limits = state["constraints"]
    constraints = None if limits is None else public_class("PaperConstraints")(**limits)
    attributes = state["parameters"] | {"constraints": constraints}
    member = _blank(_MEMBER_CLASSES_OF_1[state["class"]])
    member.__setstate__({"format_version": 1, "attributes": attributes, "fitted": state["fitted"]})
    return member
