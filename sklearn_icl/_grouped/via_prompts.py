"""Members that read prompts of a fixed length: any network but the default ones for tables."""

import math
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
from scipy.special import softmax

from .._core.arrays import allows_float32, row_chunks
from .._core.parameters import is_auto
from .._tables.known_rows import KnownRows
from ..estimators._classifier import BaseICLClassifier
from ..estimators._data.training_data import FreshPrompts, TrainingData, affordable
from ..estimators._job import Job
from ..nn._base import TrainingDefaults
from ..nn._predictor import Predictor
from ..prompts._examples import Pool, Slots
from ..prompts._layout import PromptLayout, check_layout_size
from .contexts import ContextRule, PromptSampler, row_numbers
from .members import Assignment
from .queries import Queries

_AUTO_CONTEXT = 8
_STEP_GROWTH = 0.35  # rows of one group repeat each other, so steps grow slowly with rows
_MAX_STEPS = 2000
# Members differ in their L1 penalty (divided by the number of groups), since tables do too.
_L1_PENALTIES = (1.0, 0.3, 0.1)
_MIN_HELD_OUT_PROMPTS, _MAX_HELD_OUT_PROMPTS, _SAMPLE_PROMPTS = 400, 2000, 2000
_SINGLE_TARGET_FACTOR = 4  # with one target a prompt, the held-out loss needs more prompts
_QUERY_BLOCKS = (64, 16, 8, 4, 3, 2, 1)


def fit_prompt_member(
    member: BaseICLClassifier, job: Assignment, classes: np.ndarray
) -> BaseICLClassifier:
    rows, rule = job.rows, ContextRule(job.n_context or _AUTO_CONTEXT, job.ordered)
    layout = PromptLayout(rows.features.shape[1], len(classes), rule.n_context)
    check_layout_size(layout)
    network = member._spec(layout).outline
    _settle_for_tables(member, network.training_defaults, job.ordered, len(rows))
    leaves_one_out = member._settings().exchangeable and network.many_targets
    rng = np.random.default_rng(job.seed)
    validation_seed, stream_seed, sample_seed = rng.integers(2**31, size=3).tolist()
    sampler = partial(PromptSampler, rows, job.weights, rule=rule, n_classes=len(classes))

    validation = None
    if n_held := len(job.held_out_groups):
        size = int(np.clip(n_held, _MIN_HELD_OUT_PROMPTS, _MAX_HELD_OUT_PROMPTS))
        size = affordable(size * (1 if leaves_one_out else _SINGLE_TARGET_FACTOR), layout.n_columns)
        validation = sampler(job.held_out_groups, shorten=False)(size, validation_seed)
    draw = sampler(job.training_groups, shorten=not leaves_one_out)
    data = TrainingData(
        Slots(layout, classes),
        FreshPrompts(draw, stream_seed),
        draw(affordable(_SAMPLE_PROMPTS, layout.n_columns), sample_seed),
        n_prompts=len(rows),
        held_out=validation,
        validates=validation is not None,
        l1_penalty=_L1_PENALTIES[job.index % len(_L1_PENALTIES)] / len(rows.ids),
        examples_in_sequence=False,  # a context skips rows, and may hold several of one time
    )
    return member._learn(Job(member._spec, member._settings(), rng), data)


def _settle_for_tables(
    member: BaseICLClassifier, defaults: TrainingDefaults, ordered: bool, n_rows: int
) -> None:
    """Settle the "auto" parameters where a table answers them better than a test."""
    steps = defaults.steps_per_root_prompt * n_rows**_STEP_GROWTH
    answers = {
        "exchangeable": not ordered,
        "symmetric_classes": False,
        "max_steps": min(_MAX_STEPS, math.ceil(steps)),
    }
    member.set_params(**{k: v for k, v in answers.items() if is_auto(getattr(member, k))})


class PromptEnsemble:
    """Averages each member's log-probabilities over fixed subsets of a query's known rows."""

    looks_ahead = False

    def __init__(self, members: list[BaseICLClassifier], device: str, *, ordered: bool) -> None:
        self.members, self.device = members, device
        self.rule = ContextRule(members[0].layout_.n_context, ordered)
        self.n_classes = len(members[0].classes_)

    @cached_property
    def _exact(self) -> list[Predictor]:
        return [Predictor(member.module_, self.device) for member in self.members]

    @cached_property
    def _fast(self) -> list[Predictor]:
        return [Predictor(member.module_, self.device, fast=True) for member in self.members]

    def predict(self, rows: KnownRows, queries: Queries) -> np.ndarray:
        features, _, starts, n_known = queries
        predictors = self._fast if allows_float32(len(features)) else self._exact
        totals = np.zeros((len(predictors), len(features), self.n_classes))
        n_subsets = self.rule.n_subsets(n_known)
        pool = Pool(rows.features, rows.labels, np.ones(len(rows)), self.n_classes)
        for blocks in _blocks_that_share_rows(np.where(n_known > 0, starts, -1), n_known):
            ends = n_subsets[blocks[:, 0]].cumsum()
            size = (self.rule.n_context + blocks.shape[1]) * (features.shape[1] + self.n_classes)
            for chunk in row_chunks(ends[-1], size):  # one job for each block and subset
                jobs = np.arange(chunk.start, chunk.stop)
                block = np.searchsorted(ends, jobs, side="right")
                asked, first = blocks[block], blocks[block, 0]
                offsets = self.rule.subset(n_known[first], ends[block] - 1 - jobs)
                context = pool.examples(row_numbers(starts[first], offsets))[:2]
                for total, predictor in zip(totals, predictors, strict=True):
                    np.add.at(total, asked, predictor.shared(*context, features[asked]))
        return softmax(totals / n_subsets[:, None], axis=2)

    def predict_without_each(self, rows: KnownRows, query: Queries) -> np.ndarray:
        """Leaving a row out changes the subsets, so each history is predicted afresh."""
        n_left, results = int(query.n_known[0]) - 1, []
        for chunk in row_chunks(n_left + 1, n_left * rows.features.shape[1]):
            left_out = np.arange(chunk.start, chunk.stop)
            kept = np.arange(n_left) + (np.arange(n_left) >= left_out[:, None])
            variants = np.arange(len(left_out))
            histories = rows.take(query.starts + kept.ravel(), [], variants.repeat(n_left))
            copies = query.take(variants * 0)
            copies = copies._replace(starts=variants * n_left, n_known=copies.n_known - 1)
            results.append(self.predict(histories, copies))
        return np.concatenate(results, axis=1)


def _blocks_that_share_rows(starts: np.ndarray, n_known: np.ndarray) -> Iterator[np.ndarray]:
    """Yield (B, Q) query numbers whose rows share their contexts, which are then encoded once."""
    keys = starts * (n_known.max() + 1) + n_known
    left = np.argsort(keys, kind="stable")
    for size in _QUERY_BLOCKS:
        first, end = (np.searchsorted(keys[left], keys[left], side) for side in ("left", "right"))
        fits = np.arange(len(left)) - first < (end - first) // size * size
        if fits.any():
            yield left[fits].reshape(-1, size)
        left = left[~fits]
