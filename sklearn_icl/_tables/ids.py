"""Group ids as text, from one column or several."""

import json
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._core.inputs import from_tensor
from .columns import Column
from .frames import Table
from .names import identifier
from .suspicions import warn_of_doubtful_names, warn_of_merges
from .values import cast

GroupColumns: TypeAlias = str | int | Sequence[str | int]
Spelling: TypeAlias = Callable[[Any], str]


def group_columns(table: Table, group: GroupColumns, role: str = "group") -> list[str]:
    """Return the names of the columns that a parameter such as `group` stands for."""
    several = _is_collection(group) and str(group) not in table.names  # a name can be a tuple
    columns: Any = group if several else [group]
    names = [table.name_of(each, role) for each in columns]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"{role} must name one column or several different ones; got {group!r}.")
    return names


def id_digits(column: Column) -> int | None:
    """Return 0 if the ids are numbers, their length if they are padded with zeros, or else None."""
    texts = [each.strip() for each in column.levels[0] if isinstance(each, str)]
    padded = {len(text) for text in texts if text.isdecimal() and text.startswith("0")}
    if not texts:
        return 0
    return padded.pop() if len(padded) == 1 and max(padded) > 1 else None


def padded_id(value: Any, digits: int | None) -> str:
    """Leading zeros tell texts apart, but a number has lost them, so they cannot count there."""
    text = identifier(value)
    text = {"False": "0", "True": "1"}.get(text, text) if digits == 0 else text
    if digits is not None and text.isdecimal() and not (digits and isinstance(value, str)):
        return (text.lstrip("0") or "0").zfill(digits)
    return text


def read_groups(columns: list[Column], spellings: list[Spelling]) -> tuple[list[str], np.ndarray]:
    """Return the sorted ids, and the index of each row's among them."""
    parts, codes = zip(*map(_read_ids, columns, spellings), strict=True)
    if len(columns) == 1:
        return parts[0], codes[0]
    combinations, groups = np.unique(np.column_stack(codes), axis=0, return_inverse=True)
    ids = [_joined(map(list.__getitem__, parts, each)) for each in combinations.tolist()]
    order = sorted(range(len(ids)), key=ids.__getitem__)
    return [ids[each] for each in order], np.argsort(order)[groups.ravel()]


def named_ids(groups: Any, spellings: list[Spelling]) -> set[str]:
    """Return the ids that a user means by one value or many; of several columns, by tuples."""
    groups = from_tensor(groups)
    named = list(groups) if _is_collection(groups) else [groups]
    if len(spellings) == 1:
        return set(map(spellings[0], named))
    if named and not any(map(_is_collection, named)):
        named = [named]
    for each in named:
        if not _is_collection(each) or len(each) != len(spellings):
            raise ValueError(
                f"A group's id has {len(spellings)} parts, one for each group column; got {each!r}."
            )
    return {_joined(map(operator.call, spellings, each)) for each in named}


def read_keys(column: Column, spell: Spelling) -> np.ndarray:
    """Return the (n, 1) names of the rows."""
    keys, codes = spelled_ids(column, spell)
    if keys[0] == "":
        raise column.error(codes == 0, "a missing key. Give every labelled row a key.")
    if len(keys) < len(codes):
        firsts = np.unique(codes, return_index=True)[1][codes]
        repeats = firsts != np.arange(len(codes))
        problem = (
            f"the key of row {firsts[repeats.argmax()]} too. Within one call, keys must differ"
        )
        raise column.error(repeats, f"{problem}: drop the row that is out of date.")
    return np.array(keys)[codes, None]


def spelled_ids(column: Column, spell: Spelling) -> tuple[list[str], np.ndarray]:
    """Return the sorted ids, among which "" is a missing one, and the index of each row's."""
    if column.values.dtype.kind in "fOU":
        inexact = np.array([_has_lost_digits(each) for each in column.levels[0]], dtype=bool)
        if inexact.any():
            problem = "a float too large to be an exact id. Read ids as text or integers."
            raise column.error(inexact[column.levels[1]], problem)
    return column.keys(spell)


def _has_lost_digits(value: Any) -> bool:
    if isinstance(value, str) and "+" in value:  # a float that was written to a file
        value = cast(value)
    if not isinstance(value, float | np.floating):
        return False
    return bool(abs(float(value)) >= 2.0 ** (np.finfo(type(value)).nmant + 1))


def _read_ids(column: Column, spell: Spelling) -> tuple[list[str], np.ndarray]:
    ids, codes = spelled_ids(column, spell)
    if ids[0] == "":
        raise column.error(codes == 0, "a missing group id. Give the row an id or drop it.")
    if not column.is_typed:
        warn_of_doubtful_names(f"group ids in column {column.name!r}", ids)
        if len(ids) < len(column.levels[0]):
            warn_of_merges(column, spell, "group", "Add a letter to them if they differ")
    return ids, codes


def _joined(parts: Iterable[str]) -> str:
    return json.dumps(list(parts), ensure_ascii=False)


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)
