"""Describe a parameter once, for all the functions and classes that take it."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

from .references import related

Documented = TypeVar("Documented", bound=Callable[..., Any])

_HEADING = "Parameters\n----------\n"
_SECTION = re.compile(r"^(?=\w[\w ]*\n-+\n)", re.MULTILINE)
_ENTRY = re.compile(r"^(\w[\w, ]*?) : .*\n(?:    .*\n)*", re.MULTILINE)


def documented(shared: str, *relations: str) -> Callable[[Documented], Documented]:
    """Fill in the parameters that a docstring leaves out, from the entries in `shared`.

    A class also gets any `relations`, which are the arguments of `related`.
    """

    def complete(target: Documented) -> Documented:
        summary, *sections = _SECTION.split(inspect.cleandoc(target.__doc__ or "") + "\n")
        own = sections.pop(0) if sections and sections[0].startswith(_HEADING) else ""
        entries, parameters = _entries(shared) | _entries(own), inspect.signature(target).parameters
        names = [name for name in parameters if name != "self"]
        used = dict.fromkeys(_with_default(entries[name], parameters[name]) for name in names)
        target.__doc__ = "".join([summary.rstrip(), "\n\n", _HEADING, *used, "\n", *sections])
        return related(*relations)(target) if relations else target

    return complete


def _entries(text: str) -> dict[str, str]:
    return {name: entry[0] for entry in _ENTRY.finditer(text) for name in entry[1].split(", ")}


def _with_default(entry: str, parameter: inspect.Parameter) -> str:
    """An entry that only gives a type leaves the default to each signature."""
    if parameter.default is parameter.empty:
        return entry
    return re.sub(r"^(\w+ : \w+)\n", rf"\1, default={parameter.default!r}\n", entry, count=1)
