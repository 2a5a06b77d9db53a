"""The version of the stored state, in files and pickles alike."""

from typing import Any

from .._version import __version__

FORMAT_VERSION = 5


def check_format(version: Any, what: str) -> int:
    if str(version) not in map(str, range(1, FORMAT_VERSION + 1)):
        raise ValueError(
            f"{what} has format version {version}, but sklearn_icl {__version__} reads only "
            f"versions 1 to {FORMAT_VERSION}. It was written by a newer release: upgrade "
            "sklearn_icl."
        )
    return int(version)
