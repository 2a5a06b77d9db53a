"""Group ids as text, from one column or several."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .columns import Columns
from .values import identifier

GroupColumns: TypeAlias = str | int | Sequence[str | int]


def group_columns(table: Columns, group: GroupColumns) -> list[str]:
    """Return the names of the columns that a `group` parameter stands for."""
    several = _is_collection(group) and str(group) not in table.names  # a name can be a tuple
    columns: Any = group if several else [group]
    names = [table.name_of(each, "group") for each in columns]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"group must name one column or several different ones; got {group!r}.")
    return names


def read_groups(table: Columns, names: list[str]) -> tuple[list[str], np.ndarray]:
    """Return the sorted ids, and the index of each row's among them."""
    if len(names) == 1:
        return table.groups(names[0])
    parts, codes = zip(*map(table.groups, names), strict=True)
    combinations, groups = np.unique(np.column_stack(codes), axis=0, return_inverse=True)
    ids = [_joined(map(list.__getitem__, parts, each)) for each in combinations.tolist()]
    order = sorted(range(len(ids)), key=ids.__getitem__)
    return [ids[each] for each in order], np.argsort(order)[groups.ravel()]


def named_ids(groups: Any, n_columns: int) -> set[str]:
    """Return the ids that a user means by one value or many; of several columns, by tuples."""
    named = list(groups) if _is_collection(groups) else [groups]
    if n_columns == 1:
        return set(map(identifier, named))
    if named and not any(map(_is_collection, named)):
        named = [named]
    for each in named:
        if not _is_collection(each) or len(each) != n_columns:
            raise ValueError(
                f"A group's id has {n_columns} parts, one for each group column; got {each!r}."
            )
    return {_joined(map(identifier, each)) for each in named}


def _joined(parts: Iterable[str]) -> str:
    return json.dumps(list(parts), ensure_ascii=False)


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)
