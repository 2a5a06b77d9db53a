"""Format versions, and the way from an earlier one to today's.

`_legacy` builds on the whole package, so it is imported only when an earlier version turns up.
"""

import json
from typing import Any

import numpy as np

from ..._version import __version__

FORMAT_VERSION = 4


def check_format(version: Any, what: str) -> int:
    if str(version) not in map(str, range(1, FORMAT_VERSION + 1)):
        raise ValueError(
            f"{what} has format version {version}, but sklearn_icl {__version__} reads only "
            f"versions 1 to {FORMAT_VERSION}. It was written by a newer release: upgrade "
            "sklearn_icl."
        )
    return int(version)


def read_contents(metadata: dict[str, str], tensors: dict[str, np.ndarray], version: int) -> Any:
    """Return a file's JSON in the current format."""
    if version == FORMAT_VERSION:
        return json.loads(tensors["contents"].tobytes())
    from ..._legacy.files import upgraded_contents

    return upgraded_contents(metadata, tensors, version)


def upgraded(estimator: Any, fitted: dict[str, Any], version: int) -> dict[str, Any]:
    """Return an estimator's fitted state in the current format."""
    if version == FORMAT_VERSION:
        return fitted
    from ..._legacy.migrations import upgraded_state

    return upgraded_state(estimator, fitted, version)
