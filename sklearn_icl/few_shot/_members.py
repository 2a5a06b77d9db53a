"""Train the networks of a few-shot model, and combine their predictions."""

import math
from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from sklearn.base import clone

from .._training.sources import StreamSource
from .._utils import is_auto, row_chunks
from ..estimators import ICLMLPClassifier, ICLTransformerClassifier, PaperConstraints
from ..estimators._data import Slots, TrainingData, affordable
from ..estimators._fitting import train_new
from ..estimators._networks import check_layout_size
from ..prompts import PromptLayout
from ._rows import ContextRule, KnownRows
from ._source import PromptSampler

_STEP_GROWTH = 0.35  # rows of one group repeat each other, so steps grow slowly with rows
# Members differ in their L1 penalty (divided by the number of groups), since tables do too.
_PRIORS = (1.0, 0.3, 0.1, 1.0, 0.3)
_QUERY_BLOCKS = (64, 16, 8, 4, 3, 2, 1)
_KINDS: dict[str, Any] = {"transformer": ICLTransformerClassifier, "mlp": ICLMLPClassifier}


def fit_members(
    estimator: Any,
    rows: KnownRows,
    classes: np.ndarray,
    rule: ContextRule,
    n_members: int | None,
    rng: np.random.Generator,
) -> list[Any]:
    """Fit networks that each hold out a different fold of the groups."""
    n_groups, n_rows = len(rows.ids), len(rows.labels)
    # Large tables gain less from averaging, and their networks share about the same total of steps.
    n_members = n_members or int(np.clip(130 / n_rows**_STEP_GROWTH, 1, len(_PRIORS)))
    layout = PromptLayout(rows.features.shape[1], len(classes), rule.n_context)
    check_layout_size(layout)
    template = _for_tables(estimator, rule, n_rows)
    leaves_one_out = template.exchangeable and template.architecture == "standard"
    shuffled, members = rng.permutation(n_groups), []
    for index in range(n_members):
        held = np.zeros(n_groups, dtype=bool)
        validation, seeds = None, rng.integers(2**31, size=3).tolist()
        if template.validation_fraction is not None:
            n_held = np.clip(round(template.validation_fraction * n_groups), 1, n_groups - 1)
            held[shuffled.take(np.arange(n_held) + index * n_held, mode="wrap")] = True
            size = min(max(400, n_held), 2000) * (1 if leaves_one_out else 4)
            sampler = PromptSampler(rows, np.flatnonzero(held), rule, shorten=False)
            validation = sampler(affordable(size, layout), seeds[0])
        draw = PromptSampler(rows, np.flatnonzero(~held), rule, shorten=not leaves_one_out)
        data = TrainingData(
            Slots(layout, classes),
            StreamSource(draw, seeds[1]),
            draw(affordable(2000, layout), seeds[2]),
            validation,
            n_prompts=n_rows,
            contents=(rows.groups, rows.times, rows.features, rows.labels),
            sparsity_prior=_PRIORS[index % len(_PRIORS)] / n_groups,
        )
        members.append(clone(template)._adopt(train_new(template, data, rng)))
    return members


def member_state(member: Any) -> dict[str, Any]:
    """Of its parameters, a member keeps those that are plain: enough to describe and run it."""
    parameters = member.get_params(deep=False).items()
    return {
        "class": next(name for name, kind in _KINDS.items() if isinstance(member, kind)),
        "parameters": {k: v for k, v in parameters if isinstance(v, str | Real | None)},
        "constraints": member.constraints and member.constraints.get_params(),
        "fitted": member._fitted_state(),
    }


def restore_member(state: dict[str, Any]) -> Any:
    constraints = state["constraints"] and PaperConstraints(**state["constraints"])
    member = _KINDS[state["class"]](**state["parameters"] | {"constraints": constraints})
    member._restore(state["fitted"])
    return member


def _for_tables(estimator: Any, rule: ContextRule, n_rows: int) -> Any:
    """Settle the estimator's "auto" parameters, where a table answers them better than a test."""
    if rule.ordered and not is_auto(estimator.exchangeable) and estimator.exchangeable:
        raise ValueError("With order=, rows must not see later ones: leave exchangeable at 'auto'.")
    steps = estimator._pace().steps_per_root_prompt * n_rows**_STEP_GROWTH
    answers = {
        "exchangeable": not rule.ordered,
        "symmetric_classes": False,
        "max_steps": min(2000, math.ceil(steps)),
    }
    chosen = {name: value for name, value in answers.items() if is_auto(getattr(estimator, name))}
    return clone(estimator).set_params(**chosen)


def predict_members(
    members: list[Any],
    rows: KnownRows,
    rule: ContextRule,
    queries: np.ndarray,
    starts: np.ndarray,
    n_available: np.ndarray,
) -> np.ndarray:
    """Average log-probabilities over each query's contexts, then probabilities over members."""
    predictors = [member._predictor(torch.float32) for member in members]
    totals = np.zeros((len(members), len(queries), len(members[0].classes_)))
    n_subsets = rule.n_subsets(n_available)
    for blocks in _blocks_that_share_rows(np.where(n_available > 0, starts, -1), n_available):
        ends = n_subsets[blocks[:, 0]].cumsum()
        size = (rule.n_context + blocks.shape[1]) * (queries.shape[1] + totals.shape[2])
        for chunk in row_chunks(ends[-1], size):  # one job for each block and subset
            jobs = np.arange(chunk.start, chunk.stop)
            block = np.searchsorted(ends, jobs, side="right")
            asked, first = blocks[block], blocks[block, 0]
            context = rows.gather(
                starts[first], rule.subset(n_available[first], ends[block] - 1 - jobs)
            )
            for total, predictor in zip(totals, predictors, strict=True):
                np.add.at(total, asked, predictor.shared(*context, queries[asked]))
    return softmax(totals / n_subsets[:, None], axis=2).mean(0)


def _blocks_that_share_rows(starts: np.ndarray, n_available: np.ndarray) -> Iterator[np.ndarray]:
    """Yield (B, Q) query numbers whose rows share their contexts, which are then encoded once."""
    keys = starts * (n_available.max() + 1) + n_available
    left = np.argsort(keys, kind="stable")
    for size in _QUERY_BLOCKS:
        first, end = (np.searchsorted(keys[left], keys[left], side) for side in ("left", "right"))
        fits = np.arange(len(left)) - first < (end - first) // size * size
        if fits.any():
            yield left[fits].reshape(-1, size)
        left = left[~fits]
