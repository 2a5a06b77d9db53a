"""Apply a scikit-learn transformer to the examples inside prompts."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags, check_array, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.class_names import StoredByName
from .._core.inputs import from_tensor, missing_as_nan, n_columns_of
from .._core.references import related
from ._examples import real_examples
from ._infer import require_layout
from ._layout import PADDING, check_layout, flatten, layout_at_width, unflatten

_DTYPES = [np.float64, np.float32]


@related("make_prompts, sklearn.compose.ColumnTransformer", "liu")
@dataclass(eq=False, repr=False)
class PromptPreprocessor(StoredByName, TransformerMixin, BaseEstimator):
    """Transform the features of every example in a prompt, with one fit for all positions.

    Label slots and padding are left alone. The output is flattened example after example, and
    may have another number of features than the input.

    Parameters
    ----------
    transformer : scikit-learn transformer
        Cloned, then fitted on all context examples and queries as one (n, p) matrix. One that
        requires a target is fitted on the context examples and their slot numbers.
    n_context : int or "auto", default="auto"
        The context length N. By default it is inferred from X.
    n_classes : int or "auto", default="auto"
        The number of classes K. By default it is inferred from X.

    Attributes
    ----------
    transformer_ : scikit-learn transformer
        The fitted clone.
    layout_ : PromptLayout
        The layout of the input.
    n_features_in_ : int
        The width of the input.

    Examples
    --------
    >>> from sklearn.decomposition import PCA
    >>> from sklearn_icl import PromptPreprocessor
    >>> from sklearn_icl.tasks import GaussianMixtureTasks
    >>> X, y = GaussianMixtureTasks(n_features=4, n_classes=3).sample(50, 9, random_state=0)
    >>> X.shape, PromptPreprocessor(PCA(2)).fit_transform(X).shape
    ((50, 70), (50, 50))
    """

    transformer: Any
    _: KW_ONLY
    n_context: int | Literal["auto"] = "auto"
    n_classes: int | Literal["auto"] = "auto"

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Fit the transformer on the examples in X; `y` only settles an ambiguous layout."""
        prompts = self._validate(X, reset=True)
        n_labels = None if y is None else len(np.unique(np.asarray(from_tensor(y))))
        layout = require_layout(prompts, self.n_context, self.n_classes, n_labels)
        features, labels = unflatten(prompts, layout)
        transformer = clone(self.transformer)
        if _requires_target(transformer):
            known = labels != PADDING
            transformer.fit(features[:, :-1][known], labels[known])
        else:
            transformer.fit(features[real_examples(labels != PADDING)])
        self.layout_, self.transformer_ = layout, transformer
        self._n_features_out = self._apply(features[:1, -1]).shape[1]
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the prompts with transformed features; they may have any context length."""
        check_is_fitted(self, "transformer_")
        layout, n_columns = self.layout_, n_columns_of(X)
        if n_columns is None or n_columns == layout.n_columns:
            prompts = self._validate(X, reset=False)
        else:
            layout = layout_at_width(layout, n_columns, type(self).__name__)
            prompts = check_array(missing_as_nan(X), dtype=_DTYPES, ensure_all_finite=False)
        check_layout(prompts, layout)
        features, labels = unflatten(prompts, layout)
        real = real_examples(labels != PADDING)
        transformed = np.zeros((*real.shape, self._n_features_out), dtype=prompts.dtype)
        transformed[real] = self._apply(features[real])
        return flatten(transformed, labels, self.layout_.n_classes)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return names such as ``example0_x1``, ``example0_slot2`` and ``query_x0``."""
        check_is_fitted(self, "transformer_")
        positions = [f"example{i}" for i in range(self.layout_.n_context)] + ["query"]
        parts = [f"x{j}" for j in range(self._n_features_out)]
        parts += [f"slot{k}" for k in range(self.layout_.n_classes)]
        return np.array([f"{at}_{part}" for at in positions for part in parts], dtype=object)

    def _validate(self, X: ArrayLike, *, reset: bool) -> np.ndarray:
        return validate_data(
            self, missing_as_nan(X), reset=reset, dtype=_DTYPES, ensure_all_finite=False
        )

    def _apply(self, examples: np.ndarray) -> np.ndarray:
        result = self.transformer_.transform(examples)
        return np.asarray(result.toarray() if hasattr(result, "toarray") else result)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _requires_target(transformer: Any) -> bool:
    """Whether the transformer, or a step nested in it, is supervised."""
    parts = [transformer, *transformer.get_params().values()]
    return any(
        get_tags(part).target_tags.required for part in parts if isinstance(part, BaseEstimator)
    )
