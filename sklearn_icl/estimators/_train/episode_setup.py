"""How a metric is trained on episodes: every class is held out from one copy of the metric."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from ..._core.arrays import ceil_divide
from ..._training.batches import Batch, Batches
from ..._training.continuation import to_tensors
from ..._training.net import Criterion
from ..._training.plan import Plan, TrainingSetup
from ...nn._spec import NetworkSpec
from ...nn._standard.metric.cross_fitting import Folds
from ...nn._standard.metric.discriminant import ValidationEpisodes
from ...prompts._examples import Slots
from .._data.training_data import TrainingData
from .._inspect.episodes import Episodes
from .._inspect.inspection import Inspection
from .._job import Job

_N_FOLDS, _CLUSTERS_A_FOLD = 3, 3
_CLASSES_A_STEP, _ROWS_A_CLASS = 32, 4  # for the embedding
_HELD_OUT_ROWS = 2400  # of each fold's validation episodes
_MAX_ROWS_OF_THE_START = 30_000
_MIN_STEPS, _MAX_STEPS = 200, 4000
_PATIENCE = 6


def episode_setup(
    job: Job, spec: NetworkSpec, metric: Any, data: TrainingData, found: Inspection
) -> tuple[TrainingSetup, np.ndarray, int]:
    """Start the metric. It trains on all classes, while its copies learn on those they lack.

    Also return the rows that it started from, and the number of episodes in a step.
    """
    settings, rng, batch_size = job.settings, job.rng, job.settings.batch_size or 1
    episodes, seed = found.episodes, found.seed
    assert episodes is not None
    validates = settings.validation_fraction is not None
    draw = FoldBatch(episodes, *_folds(episodes, validates, rng), batch_size, seed)
    length = episodes.n_context + 1
    cost = (len(draw.held_out) + 1) * spec.outline.cost(length, length)
    spec.check_step_size(batch_size, cost, f"episodes with {data.slots.layout}")
    auto = spec.outline.training_defaults.steps_per_root_prompt * math.sqrt(len(episodes.features))
    n_steps = settings.steps(min(max(auto, _MIN_STEPS), _MAX_STEPS))
    a_step = batch_size * len(draw.held_out)
    n_steps_of_a_pass = ceil_divide(data.n_prompts or 1, a_step)
    plan = Plan.of(
        spec,
        settings,
        n_steps=min(n_steps_of_a_pass, n_steps) if job.single_pass else n_steps,
        single_pass=job.single_pass,
        batch_size=batch_size,
        seed=seed,
        l1_penalty=0.0,
        validates=validates,
        patience=_PATIENCE,
    )
    held_out = FixedBatch(episodes, draw.of_held_out(_HELD_OUT_ROWS // length + 1, rng))
    criterion = EpisodeLoss(episodes.features, draw.n_classes)
    validations, folds = [], criterion.episodes(_batch(held_out.arrays)[0])
    for seen, features, labels, answers in zip(draw.training, *folds, strict=True):
        examples, queries = features.tensor_split([labels.shape[1]], dim=1)
        training = _rows_of(episodes, seen, rng)
        validations.append(ValidationEpisodes(*training, examples, labels, queries, answers))
    rows, classes = _rows_of(episodes, np.arange(len(episodes.members)), rng)
    criterion.folds = Folds(metric, rows, classes, validations)
    sample = FixedBatch(episodes, draw.arrays(0), data.slots)
    setup = TrainingSetup(draw, sample, held_out if validates else None, plan, criterion)
    return setup, rows.numpy(), a_step


def _folds(
    episodes: Episodes, validates: bool, rng: np.random.Generator
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return each fold's training classes, and those that it holds out.

    New classes tend to come from new domains, so classes that are alike are held out together.
    """
    classes = np.arange(len(episodes.members))
    n_folds = min(_N_FOLDS, len(classes) // 2)
    if n_folds < 2:
        if not validates:
            return [classes], [classes]
        raise ValueError(
            f"Early stopping holds out classes, which takes at least 4; there are {len(classes)}. "
            "Give more classes, or pass validation_fraction=None."
        )
    means = np.array([episodes.features[rows].mean(0, np.float64) for rows in episodes.members])
    n_clusters = min(_CLUSTERS_A_FOLD * n_folds, len(classes))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # of equal means
        clustering = KMeans(n_clusters, n_init=3, random_state=rng.integers(2**31)).fit(means)
    order = rng.permutation(n_clusters)[clustering.labels_].argsort(kind="stable")
    held_out = np.array_split(order, n_folds)
    return [np.setdiff1d(classes, each) for each in held_out], held_out


def _rows_of(
    episodes: Episodes, classes: np.ndarray, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    weights = episodes.weights[classes]
    classes = classes[rng.random(len(classes)) < weights / weights.mean()]
    limit = max(_ROWS_A_CLASS, _MAX_ROWS_OF_THE_START // len(classes))
    rows = [episodes.some_rows(each, limit, rng) for each in classes]
    owners = np.repeat(classes, [len(each) for each in rows])
    return torch.from_numpy(episodes.features[np.concatenate(rows)]), torch.from_numpy(owners)


@dataclass(frozen=True)
class FoldBatch:
    """Maps a step to row numbers: held-out episodes, and rows for the embeddings to learn from."""

    episodes: Episodes
    training: list[np.ndarray]
    held_out: list[np.ndarray]
    size: int
    seed: int

    @property
    def n_classes(self) -> int:
        return min(self.episodes.counts.shape[1], *map(len, self.held_out))

    def __call__(self, step: int) -> Batch:
        return _batch(self.arrays(step))

    def arrays(self, step: int) -> dict[str, np.ndarray]:
        rng = np.random.default_rng([self.seed, step])
        held_out = self.of_held_out(self.size, rng)
        pools = [*self.training, np.arange(len(self.episodes.members))]
        n_classes = min(_CLASSES_A_STEP, *map(len, pools))
        n_rows = _CLASSES_A_STEP * _ROWS_A_CLASS // n_classes
        rows = np.full((1, len(pools), n_classes, n_rows), -1)
        for table, pool in zip(rows[0], pools, strict=True):
            classes = self.episodes.some_classes(pool, n_classes, rng)
            for row, chosen in zip(table, classes, strict=True):
                found = self.episodes.some_rows(chosen, n_rows, rng)
                row[: len(found)] = found
        return held_out | {"contrasted": rows, "seed": np.array([rng.integers(2**31)])}

    def of_held_out(self, size: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        pools = [classes for classes in self.held_out for _ in range(size)]
        drawn = [self.episodes.draw(classes, self.n_classes, rng) for classes in pools]
        shape = (1, len(self.held_out), size, -1)  # skorch wants one first dimension in all fields
        rows, slots, weights = (np.reshape(each, shape) for each in zip(*drawn, strict=True))
        return {"rows": rows, "slots": slots, "weights": weights.astype(np.float32)}


@dataclass
class FixedBatch(Batches):
    episodes: Episodes
    arrays: dict[str, np.ndarray]
    slots: Slots | None = None  # for a callback to read prompts as the fitted model will

    def __iter__(self) -> Iterator[Batch]:
        yield _batch(self.arrays)

    @property
    def X(self) -> Any:
        """Episodes are no matrix. The net predicts for this object as it does in validation."""
        return self

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.episodes.features[_of_queries(self.arrays, "rows")], dtype)

    @property
    def y(self) -> np.ndarray:
        return _of_queries(self.arrays, "slots")


def _of_queries(arrays: dict[str, np.ndarray], name: str) -> np.ndarray:
    return arrays[name][..., -arrays["weights"].shape[3] :][arrays["weights"] > 0]


def _batch(arrays: dict[str, np.ndarray]) -> Batch:
    return to_tensors(arrays), torch.from_numpy(_of_queries(arrays, "slots"))


class EpisodeLoss(Criterion):
    """The log loss on held-out episodes. In training, the embeddings' loss adds its gradient."""

    features: Tensor
    folds: Folds

    def __init__(self, features: np.ndarray, n_classes: int) -> None:
        super().__init__()
        self.n_classes, self.guessing_loss = n_classes, math.log(n_classes)
        self.register_buffer("features", torch.from_numpy(features), persistent=False)

    def episodes(self, inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Return the features, the examples' labels and the queries' weighted labels, by fold."""
        device = self.features.device
        rows, slots, weights = (inputs[name][0].to(device) for name in ("rows", "slots", "weights"))
        marks = (slots[..., None] == torch.arange(self.n_classes or 0, device=device)).float()
        labels, answers = marks.tensor_split([-weights.shape[2]], dim=2)
        return self.features[rows], labels, answers * weights[..., None]

    def run(self, network: Any, inputs: Any, device: str) -> Any:
        features, labels, answers = self.episodes(inputs)
        self.folds.follow(network.metric)
        log_proba = network.floor(self.folds(features, labels))
        loss = -(log_proba * answers).sum() / answers.sum()
        if network.training:
            rows = inputs["contrasted"][0].to(device)
            seed = int(inputs["seed"])
            contrast = self.folds.contrast(network.metric, self.features[rows], rows >= 0, seed)
            loss = loss + (contrast - contrast.detach())  # the history shows the log loss alone
        return log_proba[answers.sum(3) > 0], loss

    def forward(self, output: Any, inputs: Any, targets: Any) -> Tensor:
        return output[1]
