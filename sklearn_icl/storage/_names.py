"""Stored objects name their class alone, so that its module is free to move."""

from typing import Any, SupportsIndex

CLASSES: dict[str, Any] = {}
NETWORKS: dict[str, Any] = {}  # the package's own, which register themselves


class PublicClass:
    """A class of this package that is stored under its bare name; users' subclasses are not."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("sklearn_icl."):
            CLASSES[cls.__name__] = cls

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        name = type(self).__name__
        if CLASSES.get(name) is not type(self):
            return super().__reduce_ex__(protocol)
        return _blank, (name,), self.__getstate__()


def public_class(name: str, among: dict[str, Any] = CLASSES) -> Any:
    if name not in among:
        raise ValueError(f"The file holds a {name!r}, which this release of sklearn_icl lacks.")
    return among[name]


def _blank(name: str) -> Any:
    """Pickles call this as ``sklearn_icl._blank``, so that name must never change."""
    return object.__new__(public_class(name))


_blank.__module__ = "sklearn_icl"
