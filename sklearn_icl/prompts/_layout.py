"""Where the features and labels of a prompt lie in a row of X."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from .._core.arrays import one_hot, row_chunks
from .._core.class_names import StoredByName
from .._core.references import related

PADDING = -1
MAX_FEATURES, MAX_CLASSES, MAX_CONTEXT = 4096, 1024, 4096
SCALER_ADVICE = (
    "If a scaler was applied to the flat matrix, wrap it in PromptPreprocessor, which leaves "
    "label slots and padding alone."
)


@related("sklearn_icl.make_prompts, sklearn_icl.split_prompts", "liu")
@dataclass(frozen=True)
class PromptLayout(StoredByName):
    """The shape of the prompts in a matrix; estimators expose theirs as ``layout_``.

    Attributes
    ----------
    n_features : int
        p, the number of features of one example.
    n_classes : int
        K, the number of label slots of one example.
    n_context : int
        N, the number of labelled examples that a prompt has room for.
    order : {"examples", "rows", "plain"}
        How a prompt was flattened: example after example, the paper's matrix Z row by row, or
        not at all (plain feature rows, without context or label slots).
    label_levels : ndarray of shape (2, N + 1, K) or None
        What 0 and 1 became in each label slot, if a scaler was applied to the flat matrix.
    """

    n_features: int
    n_classes: int
    n_context: int
    order: Literal["examples", "rows", "plain"] = "examples"
    label_levels: np.ndarray | None = field(default=None, repr=False, compare=False)

    @property
    def n_columns(self) -> int:
        """d, the width of X."""
        if self.order == "plain":
            return self.n_features
        return (self.n_features + self.n_classes) * (self.n_context + 1)


def check_layout_size(layout: PromptLayout) -> None:
    for what, size, limit in (
        ("features an example", layout.n_features, MAX_FEATURES),
        ("classes", layout.n_classes, MAX_CLASSES),
        ("context examples", layout.n_context, MAX_CONTEXT),
    ):
        if size > limit:
            raise ValueError(f"The data has {size:,} {what}; the limit is {limit:,}. Use fewer.")


def check_stated_size(n_columns: int | None, n_context: int | None, n_classes: int | None) -> None:
    """Refuse what the width of X and the parameters rule out, before any value is read."""
    check_layout_size(PromptLayout(1, n_classes or 1, n_context or 0))
    length = 1 + (MAX_CONTEXT if n_context is None else n_context)
    widest = length * (MAX_FEATURES + (n_classes or MAX_CLASSES))
    if (n_columns or 0) > widest:
        raise ValueError(
            f"X has {n_columns:,} columns; with at most {MAX_FEATURES:,} features an example, the "
            f"limit is {widest:,}. Use fewer."
        )


def layout_at_width(fitted: PromptLayout, n_columns: int, owner: str) -> PromptLayout:
    """Return the layout of prompts like the fitted ones, but with another context length."""
    size = fitted.n_features + fitted.n_classes
    if n_columns % size or not n_columns:
        remedy = f"Other context lengths have a multiple of {size} columns."
    elif fitted.label_levels is not None:
        remedy = f"A scaler's coding of the labels is known for that length only. {SCALER_ADVICE}"
    else:
        return replace(fitted, n_context=n_columns // size - 1)
    raise width_error(fitted, n_columns, owner, remedy)


def width_error(fitted: PromptLayout, n_columns: int, owner: str, remedy: str) -> ValueError:
    if n_columns == fitted.n_features:
        remedy = "To classify plain rows, give the examples to with_context, and ask its result."
    return ValueError(
        f"X has {n_columns} features, but {owner} is expecting {fitted.n_columns} features as "
        f"input: prompts with {fitted}. {remedy}"
    )


def as_tokens(X: np.ndarray, layout: PromptLayout) -> np.ndarray:
    """Return X with shape (T, N + 1, p + K); a view where X is contiguous."""
    size, length = layout.n_features + layout.n_classes, layout.n_context + 1
    if layout.order == "plain":
        return np.pad(X, ((0, 0), (0, layout.n_classes)))[:, None]
    if layout.order == "rows":
        return X.reshape(len(X), size, length).transpose(0, 2, 1)
    return X.reshape(len(X), length, size)


def features_and_slots(X: np.ndarray, layout: PromptLayout) -> tuple[np.ndarray, np.ndarray]:
    """Return features (T, N + 1, p) and label slots (T, N + 1, K), with any scaling undone."""
    tokens = as_tokens(X, layout)
    features, slots = tokens[..., : layout.n_features], tokens[..., layout.n_features :]
    if layout.label_levels is not None:
        zero, one = layout.label_levels
        slots = ((slots - zero) / (one - zero)).round(3)
    return features, slots


def unflatten(X: np.ndarray, layout: PromptLayout) -> tuple[np.ndarray, np.ndarray]:
    """Return features (T, N + 1, p) and context slot numbers (T, N) of checked prompts."""
    features, slots = features_and_slots(X, layout)
    # A product with 1..K is several times faster than argmax, and gives padding its -1.
    numbers = np.einsum("tnk,k->tn", slots[:, :-1], np.arange(1.0, layout.n_classes + 1))
    return features, numbers.astype(np.int64) - 1


def flatten(features: np.ndarray, labels: np.ndarray, n_classes: int) -> np.ndarray:
    """Return prompts (T, d) from features (T, N + 1, p) and context slot numbers (T, N)."""
    n_prompts, length, p = features.shape
    tokens = np.zeros((n_prompts, length, p + n_classes), dtype=features.dtype)
    tokens[..., :p] = features
    tokens[:, :-1, p:] = one_hot(labels, n_classes, bool)
    return tokens.reshape(n_prompts, length * (p + n_classes))


def faulty_examples(X: np.ndarray, layout: PromptLayout) -> np.ndarray:
    """Return a (T, N + 1) mask of the examples that break the layout."""
    features, slots = features_and_slots(X, layout)
    filled = np.count_nonzero(slots, axis=2)
    faulty = (filled != 1) | ~(slots == 1).any(2)
    empty = filled == 0
    faulty[empty] = features[empty].any(1)
    faulty[:, -1] = ~empty[:, -1]
    return faulty


def find_fault(X: np.ndarray, layout: PromptLayout) -> str | None:
    """Describe the first example that breaks the layout, and the remedy."""
    if layout.order == "plain":
        return None
    for rows in row_chunks(*X.shape):
        faulty = faulty_examples(X[rows], layout)
        if faulty.any():
            row, position = np.argwhere(faulty)[0]
            return _describe_fault(X, layout, rows.start + row, position)
    return None


def check_layout(X: np.ndarray, layout: PromptLayout) -> None:
    if fault := find_fault(X, layout):
        raise ValueError(fault)


def _describe_fault(X: np.ndarray, layout: PromptLayout, row: int, position: int) -> str:
    columns = as_tokens(np.arange(X.shape[1])[None], layout)[0, position, layout.n_features :]
    found = f"label slots (columns {columns.tolist()}) hold {X[row, columns].tolist()}"
    if position == layout.n_context:
        problem = (
            f"the query's {found}, so a query label is left in the prompt. Set those slots to "
            "zero and pass the label in y."
        )
    elif not features_and_slots(X[[row]], layout)[1][0, position].any():
        problem = (
            f"example {position} has features but no label; its {found}. Give it a one-hot "
            f"label, or make it all zeros, which is padding. {SCALER_ADVICE}"
        )
    else:
        problem = (
            f"example {position} is not one-hot; its {found}. Set one slot to 1 and the rest "
            "to 0, as make_prompts does."
        )
    return (
        f"Row {row} of X: {problem} (X was read as n_context={layout.n_context} examples and a "
        f"query, each of {layout.n_features} features and {layout.n_classes} label slots.)"
    )
