"""Train the networks of a few-shot model, and combine their predictions."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from .._tables import KnownRows
from .._training import Predictor, StreamSource, TrainingData, affordable, hold_out
from .._utils import is_auto, row_chunks
from ..estimators import BaseICLClassifier
from ..nn import TrainingDefaults
from ..prompts import PromptLayout, Slots, check_layout_size
from ._contexts import ContextRule, PromptSampler

_STEP_GROWTH = 0.35  # rows of one group repeat each other, so steps grow slowly with rows
_MAX_STEPS = 2000
# Large tables gain less from averaging, and their networks share about the same total of steps.
_MEMBERS_OF_ONE_ROW = 130
# Members differ in their L1 penalty (divided by the number of groups), since tables do too.
_L1_PENALTIES = (1.0, 0.3, 0.1, 1.0, 0.3)
_MIN_HELD_OUT_PROMPTS, _MAX_HELD_OUT_PROMPTS, _SAMPLE_PROMPTS = 400, 2000, 2000
_SINGLE_TARGET_FACTOR = 4  # with one target a prompt, the held-out loss needs more prompts
_MIN_ROWS_FOR_FLOAT32 = 1000
_QUERY_BLOCKS = (64, 16, 8, 4, 3, 2, 1)


def fit_members(
    estimator: BaseICLClassifier,
    rows: KnownRows,
    classes: np.ndarray,
    rule: ContextRule,
    n_members: int | None,
    rng: np.random.Generator,
) -> list[BaseICLClassifier]:
    """Fit networks that each hold out a different fold of the groups."""
    n_groups, n_rows = len(rows.ids), len(rows.labels)
    auto_members = np.clip(_MEMBERS_OF_ONE_ROW / n_rows**_STEP_GROWTH, 1, len(_L1_PENALTIES))
    layout = PromptLayout(rows.features.shape[1], len(classes), rule.n_context)
    check_layout_size(layout)
    network = estimator._spec(layout).outline
    template = _for_tables(estimator, network.training_defaults, rule, n_rows)
    leaves_one_out = template.exchangeable and network.many_targets
    shuffled = rng.permutation(n_groups)

    def sampler(groups: np.ndarray, *, shorten: bool) -> PromptSampler:
        return PromptSampler(rows, np.flatnonzero(groups), rule, len(classes), shorten=shorten)

    def fit_member(index: int) -> BaseICLClassifier:
        def own_fold(size: int) -> np.ndarray:
            return shuffled.take(np.arange(size) + index * size, mode="wrap")

        held, validation = np.zeros(n_groups, dtype=bool), None
        validation_seed, stream_seed, sample_seed = rng.integers(2**31, size=3).tolist()
        if template.validation_fraction is not None:
            held = hold_out(n_groups, template.validation_fraction, own_fold)
            size = int(np.clip(held.sum(), _MIN_HELD_OUT_PROMPTS, _MAX_HELD_OUT_PROMPTS))
            size = affordable(
                size if leaves_one_out else size * _SINGLE_TARGET_FACTOR, layout.n_columns
            )
            validation = sampler(held, shorten=False)(size, validation_seed)
        draw = sampler(~held, shorten=not leaves_one_out)
        data = TrainingData(
            Slots(layout, classes),
            StreamSource(draw, stream_seed),
            draw(affordable(_SAMPLE_PROMPTS, layout.n_columns), sample_seed),
            validation,
            n_prompts=n_rows,
            contents=(rows.groups, rows.times, rows.features, rows.labels),
            l1_penalty=_L1_PENALTIES[index % len(_L1_PENALTIES)] / n_groups,
            examples_in_sequence=False,  # a context skips rows, and may hold several of one time
        )
        return clone(template)._fit_data(data, rng)

    return [fit_member(index) for index in range(n_members or int(auto_members))]


def _for_tables(
    estimator: BaseICLClassifier, defaults: TrainingDefaults, rule: ContextRule, n_rows: int
) -> BaseICLClassifier:
    """Settle the estimator's "auto" parameters, where a table answers them better than a test."""
    if rule.ordered and not is_auto(estimator.exchangeable) and estimator.exchangeable:
        raise ValueError("With order=, rows must not see later ones: leave exchangeable at 'auto'.")
    steps = defaults.steps_per_root_prompt * n_rows**_STEP_GROWTH
    answers = {
        "exchangeable": not rule.ordered,
        "symmetric_classes": False,
        "max_steps": min(_MAX_STEPS, math.ceil(steps)),
    }
    chosen = {name: value for name, value in answers.items() if is_auto(getattr(estimator, name))}
    return clone(estimator).set_params(**chosen)


def predict_members(
    members: list[BaseICLClassifier],
    rows: KnownRows,
    rule: ContextRule,
    queries: np.ndarray,
    starts: np.ndarray,
    n_available: np.ndarray,
) -> np.ndarray:
    """Average log-probabilities over each query's contexts, then probabilities over members."""
    fast = len(queries) >= _MIN_ROWS_FOR_FLOAT32
    predictors = [Predictor(member.module_, member.device, fast=fast) for member in members]
    totals = np.zeros((len(members), len(queries), len(members[0].classes_)))
    n_subsets = rule.n_subsets(n_available)
    for blocks in _blocks_that_share_rows(np.where(n_available > 0, starts, -1), n_available):
        ends = n_subsets[blocks[:, 0]].cumsum()
        size = (rule.n_context + blocks.shape[1]) * (queries.shape[1] + totals.shape[2])
        for chunk in row_chunks(ends[-1], size):  # one job for each block and subset
            jobs = np.arange(chunk.start, chunk.stop)
            block = np.searchsorted(ends, jobs, side="right")
            asked, first = blocks[block], blocks[block, 0]
            offsets = rule.subset(n_available[first], ends[block] - 1 - jobs)
            context = rows.gather(starts[first], offsets, totals.shape[2])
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
