"""Cut groups' histories into the windows that a network for tables trains on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
import torch

from .._tables.known_rows import KnownRows
from .._tables.order import elapsed
from .._training.batches import Batch, Batches
from .forecast.forecaster import Forecaster, Stretch
from .model.rows import Histories

Code = Callable[[np.ndarray], np.ndarray]  # from targets as they are kept to a network's labels

LONGEST_WINDOW = 256
_SHARE_BEYOND = 0.2  # of the targets, that are treated as if they lay beyond the training times
_MOST_KEPT, _PASSES_KEPT = 40, 1.5  # batches, and the passes over the rows that they must make
_LONGEST_GAP = 1e30  # within float32


@dataclass(frozen=True)
class Windows:
    """The fields of `Histories` as arrays, with each row's weight and target."""

    fields: dict[str, np.ndarray]
    weights: np.ndarray
    targets: np.ndarray
    stretch: Stretch

    @property
    def histories(self) -> Histories:
        return Histories(**{name: torch.from_numpy(each) for name, each in self.fields.items()})

    def batch(self) -> Batch:
        weights = torch.from_numpy(self.weights).float()[:, None]
        return self.histories._asdict() | {"weights": weights}, torch.from_numpy(self.targets)


@dataclass
class WindowBatches(Batches):
    windows: Sequence[Windows]

    def __iter__(self) -> Iterator[Batch]:
        return (each.batch() for each in self.windows)

    @property
    def X(self) -> np.ndarray:
        return np.vstack([each.fields["features"] for each in self.windows])

    @property
    def y(self) -> np.ndarray:
        return np.concatenate([each.targets for each in self.windows])


@dataclass(eq=False, repr=False)
class WindowSampler:
    """Draws groups, and a window of each in which every row is predicted from rows before it.

    With an order, a window is a stretch of consecutive rows, and a `share_ahead` of them may not
    read some of the latest ones, which teaches every horizon. Without one it is a random choice
    of rows in a random order, which teaches every length of context at once. A group's weight grows
    with its rows until they fill a window, and with their square root after that: large groups
    have more to teach, but are still one task each.
    """

    rows: KnownRows
    weights: np.ndarray
    groups: np.ndarray
    _: KW_ONLY
    code: Code
    ordered: bool
    late_share: float = 0  # of the ordered windows, that lose a random number of their first rows
    share_ahead: float = 0
    forecaster: Forecaster | None = None
    longest: int = LONGEST_WINDOW

    def __post_init__(self) -> None:
        self.starts, self.sizes = self.rows.spans(self.groups)
        self.lengths = self.sizes.clip(max=self.longest)
        odds = np.sqrt(self.sizes / self.lengths)
        self.cumulative = odds.cumsum() / odds.sum()
        self.mean_length = float(np.average(self.lengths, weights=odds))
        self.kept: dict[tuple[int, int, int], Windows] = {}

    def draw(self, n_windows: int, rng: np.random.Generator) -> Windows:
        chosen = np.searchsorted(self.cumulative[:-1], rng.random(n_windows), side="right")
        return self.windows_of(chosen, rng)

    def batch(self, n_windows: int, seed: int, step: int) -> Batch:
        """Forecasts cost a third of a step, so the batches of a small table come round again."""
        n_passes = _MOST_KEPT * n_windows * self.mean_length / self.sizes.sum()
        if self.forecaster is None or n_passes < _PASSES_KEPT:
            return self.draw(n_windows, np.random.default_rng([seed, step])).batch()
        key = (n_windows, seed, step % _MOST_KEPT)
        if key not in self.kept:
            self.kept[key] = self.draw(n_windows, np.random.default_rng(key[1:]))
        return self.kept[key].batch()

    def distinct(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """Choose as many different groups as it takes to have `n_rows`, or all."""
        shuffled = rng.permutation(len(self.groups))
        return shuffled[: 1 + np.searchsorted(self.lengths[shuffled].cumsum(), n_rows)]

    def windows_of(self, chosen: np.ndarray, rng: np.random.Generator) -> Windows:
        starts, sizes, lengths = self.starts[chosen], self.sizes[chosen], self.lengths[chosen]
        if self.ordered and self.late_share:
            skipped = rng.integers(lengths) * (rng.random(len(chosen)) < self.late_share)
            starts, sizes, lengths = starts + skipped, sizes - skipped, lengths - skipped
        window, firsts = np.arange(len(chosen)).repeat(lengths), lengths.cumsum() - lengths
        place = np.arange(len(window)) - firsts[window]
        if self.ordered:
            offsets = place + rng.integers(sizes - lengths + 1)[window]
        else:
            offsets = place[np.argsort(window + rng.random(len(window)))]
            for each in np.flatnonzero(sizes > lengths):
                own = slice(firsts[each], firsts[each] + lengths[each])
                offsets[own] = rng.choice(sizes[each], lengths[each], replace=False)
        numbers = starts[window] + offsets
        times = self.rows.times[numbers]
        gap = time_between(np.roll(times, 1, axis=0), times) * (place > 0)
        n_read = place
        if self.ordered:  # rows of one time do not read each other
            opens_a_time = (place == 0) | (times != np.roll(times, 1, axis=0)).any(1)
            n_read = place[np.maximum.accumulate(np.arange(len(place)) * opens_a_time)]
            n_hidden = n_read ** rng.random(len(place))  # log-uniform
            n_hidden *= rng.random(len(place)) < self.share_ahead
            earlier = n_read[firsts[window] + (n_read - n_hidden.astype(int)).clip(0)]
            n_read = np.where(earlier > 0, earlier, n_read)
        latest = np.where(n_read > 0, firsts[window] + n_read - 1, -1)
        targets = self.rows.labels[numbers]
        features, labels = self.rows.features[numbers], self.code(targets)
        stretch = Stretch(features, times, forecast_values(labels, targets), place)
        wait = time_between(times[latest], times) * (n_read > 0)
        forecast = np.empty((len(place), 0))
        if self.forecaster is not None:
            forecast = self.forecaster(stretch, stretch, latest)
            forecast[:, -1] = rng.random(len(place)) < _SHARE_BEYOND
            wait = wait.clip(max=self.forecaster.longest_wait)
        fields = {
            "features": features,
            "labels": labels.astype(np.float32),
            "place": place,
            "gap": gap,
            "latest": latest,
            "wait": wait,
            "forecast": forecast.astype(np.float32),
        }
        return Windows(fields, self.weights[numbers], targets, stretch)


def forecast_values(labels: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return one-hot classes, or a number without its marks of the bounds."""
    return (labels[:, :1] if targets.dtype.kind == "f" else labels).astype(np.float64)


def time_between(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    return elapsed(earlier, later).clip(0, _LONGEST_GAP).astype(np.float32)
