"""Which columns hold texts, and their cells as strings."""

import re
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..._core.inputs import from_tensor, is_gap, single_column
from ..._tables.columns import FEW_VALUES, Column
from ..._tables.names import folded, identifier
from ..._tables.values import text_of

MOST_CHARACTERS = 200_000
_WORDS_OF_A_NAME, _WORDS_OF_A_PHRASE, _WORDS_OF_A_SENTENCE = 1.5, 2.5, 5  # at least, on average
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\W\d_]\S*")  # in any script


def lone_texts(X: Any, *, is_expected: bool) -> Any:
    """Return the cells of a list, a series or an array of texts, and None for anything else."""
    if isinstance(X, str | bytes):
        raise ValueError("X is a single text. Put it in a list.")
    cells = X if isinstance(X, list | tuple) else single_column(X)
    if cells is None and hasattr(X, "__array__") and len(getattr(X, "shape", [0])) == 1:
        array = np.asarray(from_tensor(X))  # such as one of Arrow, which has no shape
        cells = array if array.ndim == 1 else None
    if cells is None or is_expected:
        return cells
    is_frame = isinstance(nw.from_native(X, pass_through=True), nw.DataFrame)
    return cells if not is_frame and any(isinstance(x, str | bytes) for x in cells) else None


def is_text(column: Column, *, is_alone: bool, is_expected: bool) -> bool:
    """Short repeated strings are categories. The bar is lower if the user has spoken of texts."""
    levels = {folded(each) for each in column.levels[0]} - {""}
    is_varied, are_many = 2 * len(levels) > column.present.sum(), len(levels) > FEW_VALUES
    if is_alone and (is_expected or (is_varied and are_many)):
        return True
    n_words = _mean_words(levels)
    if is_varied or (are_many and not column.is_declared_category):
        return n_words >= (_WORDS_OF_A_NAME if is_alone or is_expected else _WORDS_OF_A_PHRASE)
    return n_words >= _WORDS_OF_A_SENTENCE and len(levels) > 2 and not column.is_declared_category


def prior_of_texts(texts: np.ndarray) -> float:
    """Before any label is seen, a sentence counts for more than a name. A number counts 1."""
    return max(1, 2 * _mean_words(set(texts)) ** 2)


def _mean_words(texts: Any) -> float:
    counts = [len(_WORD.findall(each[:200])) for each in texts if each]
    return sum(counts) / max(1, len(counts))


def texts_of(name: str | None, cells: Any) -> np.ndarray:
    """Return strings, of which a missing or blank one is empty."""
    cells = cells.to_list() if isinstance(cells, nw.Series) else cells
    holder, result = "X" if name is None else f"column {name!r}", np.full(len(cells), "", object)
    for row, cell in enumerate(cells):
        if isinstance(cell, str | bytes):
            result[row] = str(text_of(cell)) if cell.strip() else ""
        elif hasattr(cell, "__len__"):
            raise ValueError(f"Row {row} of {holder} is a {type(cell).__name__}, and not a text.")
        elif not is_gap(cell):
            result[row] = identifier(cell)  # a CSV file turns the text "42" into a number
        if len(result[row]) > MOST_CHARACTERS:
            raise ValueError(
                f"Row {row} of {holder} has {len(result[row]):,} characters, which is beyond the "
                f"limit of {MOST_CHARACTERS:,}. Shorten it, or classify its parts."
            )
    if any(result) and not any(isinstance(cell, str | bytes) for cell in cells):
        raise ValueError(f"There is no text in {holder}, though there was in fit.")
    return result


def plain_spelling(text: str) -> str:
    """Texts are copies if they differ only in letter case, spaces or a full stop."""
    return folded(text).rstrip(". \N{IDEOGRAPHIC FULL STOP}")
