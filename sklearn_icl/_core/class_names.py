"""Stored objects name their class alone, so that its module is free to move."""

import copyreg
from abc import ABCMeta
from importlib import import_module
from typing import Any

_CLASSES: dict[str, type] = {}


class _PickledByName(ABCMeta):
    """Changing a class's ``__module__`` would do too, but would hide its source from `inspect`."""


class StoredByName(metaclass=_PickledByName):
    """The base of each class that a file or pickle may name. Users' subclasses pickle as usual."""

    __slots__ = ()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("sklearn_icl."):
            _CLASSES[cls.__name__] = cls


def is_stored_by_name(value: Any) -> bool:
    return isinstance(value, type) and _CLASSES.get(value.__name__) is value


def stored_class(name: str, base: type = object) -> Any:
    # The package imports lazily, so the class may have yet to be defined.
    if name not in _CLASSES and not hasattr(import_module("sklearn_icl"), name):
        import_module("sklearn_icl._storage.classes")
    if name not in _CLASSES or not issubclass(_CLASSES[name], base):
        raise ValueError(f"The file holds a {name!r}, which this release of sklearn_icl lacks.")
    return _CLASSES[name]


def _named(name: str) -> Any:
    """Pickles call this as ``sklearn_icl._named``, so that name must never change."""
    return stored_class(name)


def _reduce(cls: type) -> Any:
    return (_named, (cls.__name__,)) if is_stored_by_name(cls) else cls.__qualname__


_named.__module__ = "sklearn_icl"
copyreg.pickle(_PickledByName, _reduce)
