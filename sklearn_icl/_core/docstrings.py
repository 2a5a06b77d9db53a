"""Describe a parameter once, for all the functions and classes that take it."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

Documented = TypeVar("Documented", bound=Callable[..., Any])

_HEADING = "Parameters\n----------\n"
_SECTION = re.compile(r"^(?=\w+\n-+\n)", re.MULTILINE)
_ENTRY = re.compile(r"^(\w[\w, ]*?) : .*\n(?:    .*\n)*", re.MULTILINE)


def documented(shared: str) -> Callable[[Documented], Documented]:
    """Fill in the parameters that a docstring leaves out, from the entries in `shared`."""

    def complete(target: Documented) -> Documented:
        summary, *sections = _SECTION.split(inspect.cleandoc(target.__doc__ or "") + "\n")
        own = sections.pop(0) if sections and sections[0].startswith(_HEADING) else ""
        entries = _entries(shared) | _entries(own)
        names = [name for name in inspect.signature(target).parameters if name != "self"]
        used = dict.fromkeys(entries[name] for name in names)
        target.__doc__ = "".join([summary.rstrip(), "\n\n", _HEADING, *used, "\n", *sections])
        return target

    return complete


def _entries(text: str) -> dict[str, str]:
    return {name: entry[0] for entry in _ENTRY.finditer(text) for name in entry[1].split(", ")}
