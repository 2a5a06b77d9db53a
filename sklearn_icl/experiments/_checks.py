"""Refuse a family, size or estimator that does not fit an experiment, before any fit starts."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._core.parameters import check_integer
from ..estimators._classifier import BaseICLClassifier
from ..estimators._fitted import Symmetries
from ..estimators._train.prompt_setup import step_shape
from ..prompts._layout import PromptLayout, check_layout_size
from ._per_prompt import PerPromptClassifier
from ._runs import icl_parts

_MAX_NUMBERS = 2 * 10**9  # in one array: 16 GB


def named_families(name: str, families: Any) -> dict[str, Any]:
    """A dict's keys name its families, and a list's are numbered."""
    if isinstance(families, list | tuple):
        families = dict(enumerate(families))
    if not isinstance(families, Mapping):
        return {type(families).__name__: families}
    if not families:
        raise ValueError(f"{name} is empty; give at least one task family.")
    return {str(key): family for key, family in families.items()}


def check_grid(name: str, values: Any, minimum: int) -> list[int]:
    listed = list(values) if isinstance(values, Iterable) else [values]
    if not listed:
        raise ValueError(f"{name} is empty; give at least one value.")
    return sorted({check_integer(name, value, minimum) for value in listed})


def check_families(families: Iterable[Any], n_context: int, n_test: int) -> PromptLayout:
    """Return the layout that the families share, once each has drawn and explained a prompt."""
    n_context = check_integer("n_context", n_context, 0)
    what, remedy = f"n_test={n_test:,} prompts of {n_context:,} examples", "Use fewer."
    check_memory(what, n_test * n_context, remedy)  # before even one is drawn
    first, *others = families
    layout = _layout(first, n_context)
    for other in others:
        if (theirs := _layout(other, n_context)) != layout:
            raise ValueError(
                f"The families of one experiment must have the same p and K, but {first!r} has "
                f"{layout} and {other!r} has {theirs}."
            )
    check_memory(what, n_test * layout.n_columns, remedy)
    return layout


def _layout(tasks: Any, n_context: int) -> PromptLayout:
    if not all(callable(getattr(tasks, name, None)) for name in ("sample", "bayes_proba")):
        raise ValueError(
            f"An experiment needs a task family with the methods sample and bayes_proba; got "
            f"{tasks!r}."
        )
    X, _ = tasks.sample(1, n_context, 0)
    n_classes = tasks.bayes_proba(X).shape[1]
    return PromptLayout(X.shape[1] // (n_context + 1) - n_classes, n_classes, n_context)


def check_memory(what: str, n_numbers: int, remedy: str) -> None:
    if n_numbers > _MAX_NUMBERS:
        raise ValueError(
            f"{what} would take about {n_numbers * 8e-9:,.0f} GB of memory; the limit is "
            f"{_MAX_NUMBERS * 8e-9:.0f} GB. {remedy}"
        )


def check_training(named: Mapping[str, Any], layout: PromptLayout, n_tasks: int | None) -> None:
    """Check that each estimator can be fitted on `n_tasks` prompts; None stands for a stream."""
    if n_tasks is None:
        check_icl(named, "n_tasks=None trains on fresh prompts at every step")
        check_integer("With n_tasks=None, n_context", layout.n_context, 1)
    else:
        n_tasks = check_integer("n_tasks", n_tasks, 1)
        check_memory(f"{n_tasks:,} prompts", n_tasks * layout.n_columns, "Use fewer tasks.")
    for name, estimator in named.items():
        for part in icl_parts(estimator):
            try:
                _check_classifier(part, layout, sees_prompts=part is estimator)
            except ValueError as error:
                raise ValueError(f"The estimator {name!r} cannot be fitted. {error}") from error


def _check_classifier(model: Any, layout: PromptLayout, *, sees_prompts: bool) -> None:
    settings = model._settings()
    if not sees_prompts:  # a wrapper may change them first
        return
    if settings.n_context not in (None, 0, layout.n_context):
        raise ValueError(
            f"It has n_context={model.n_context}, but the prompts have {layout.n_context}. Leave "
            "it at 'auto'."
        )
    if model.classes is not None and not np.array_equal(model.classes, range(layout.n_classes)):
        raise ValueError(
            f"It has classes={model.classes!r}, but the family's labels are 0 to "
            f"{layout.n_classes - 1}, in order. Leave it at None."
        )
    if 0 in (model.n_context, layout.n_context):
        layout = PromptLayout(layout.n_columns, layout.n_classes, 0, "plain")
    check_layout_size(layout)
    step_shape(model._spec(layout), layout, settings.batch_size, Symmetries(exchangeable=True))


def check_icl(named: Mapping[str, Any], reason: str) -> None:
    for name, estimator in named.items():
        if not isinstance(estimator, BaseICLClassifier):
            raise ValueError(
                f"{reason}, which needs an ICLTransformerClassifier or an ICLMLPClassifier; "
                f"{name!r} is a {type(estimator).__name__}."
            )


def reads_length(estimator: Any, layout: PromptLayout, n_context: int) -> bool:
    """Whether the estimator, once fitted at `layout`, takes prompts of this length as they are."""
    if n_context == layout.n_context or isinstance(estimator, PerPromptClassifier):
        return True
    if not isinstance(estimator, BaseICLClassifier) or 0 in (estimator.n_context, layout.n_context):
        return False
    spec = estimator._spec(layout)
    return spec.can_read(spec.build(0).eval(), n_context)
