"""Members that read a group's whole history: the standard networks for tables."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import cast

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .._tables import KnownRows
from .._training import HistoryData, Predictor, Trained, fit_history_network
from .._utils import is_auto, row_chunks
from ..estimators import BaseICLClassifier, ICLTransformerClassifier
from ..nn import HistoryMLP, HistoryNetwork, HistoryTransformer, NetworkSpec, PromptNetwork
from ..prompts import PromptLayout, Slots, check_layout_size
from ._members import Assignment
from ._queries import Queries
from ._windows import LONGEST_WINDOW, Code, WindowSampler, one_hot, time_between

_ROWS_OF_A_STEP = 512
# A group that is new to the model may be late in its life, when groups have drifted further apart.
# Intervals need to learn that; for classes, it costs more than it gains.
_LATE_WINDOWS = 0.25
_L1_PENALTY = 2.0  # divided by the number of groups
_RESTRAINTS = (0.025, 0.0, 0.1, 0.01)  # members differ in how freely they learn, since tables do
_ROWS_OF_THE_START, _NUMBERS_OF_THE_START = 30_000, 2**27
_HELD_OUT_ROWS, _MIN_HELD_OUT_ROWS = 8000, 2000
_NUMBERS_AT_ONCE = 2**22


def reads_histories(estimator: BaseICLClassifier) -> bool:
    """The networks for tables learn what each class means, so cannot treat classes alike."""
    treats_alike = not is_auto(estimator.symmetric_classes) and estimator.symmetric_classes
    return estimator.architecture == "standard" and not treats_alike


def fit_history_member(
    member: BaseICLClassifier, job: Assignment, classes: np.ndarray
) -> BaseICLClassifier:
    network = HistoryTransformer if isinstance(member, ICLTransformerClassifier) else HistoryMLP
    code = partial(one_hot, n_classes=len(classes))
    return member._adopt(train_on_histories(network, member, job, code, classes))


def train_on_histories(
    network: type[HistoryNetwork],
    member: BaseICLClassifier,
    job: Assignment,
    code: Code,
    classes: ArrayLike = ("location", "scale"),
) -> Trained:
    """Train a network with the size and settings of `member`."""
    rows, classes, rng = job.rows, np.asarray(classes), np.random.default_rng(job.seed)
    n_classes = len(classes)

    def sampler(groups: np.ndarray) -> WindowSampler:
        late = 0 if network.predicts_classes else _LATE_WINDOWS
        return WindowSampler(
            rows, job.weights, groups, code=code, ordered=job.ordered, late_share=late
        )

    training = sampler(job.training_groups)
    layout = PromptLayout(rows.features.shape[1], n_classes, job.n_context or LONGEST_WINDOW - 1)
    check_layout_size(layout)
    attends = isinstance(member, ICLTransformerClassifier)
    spec = NetworkSpec.of(
        network,
        n_features=layout.n_features,
        n_classes=n_classes,
        width=int(member.width),
        depth=int(member.depth),
        n_heads=int(member.n_heads) if attends else 0,
        ordered=job.ordered,
        most_rows=job.n_context,
        restraint=_RESTRAINTS[job.index % len(_RESTRAINTS)],
    )
    batch_size = max(2, round(_ROWS_OF_A_STEP / training.mean_length))
    validation = []
    if len(job.held_out_groups):
        held_out = sampler(job.held_out_groups)
        chosen = held_out.distinct(_HELD_OUT_ROWS, rng)
        if not job.ordered or held_out.sizes.max() > held_out.lengths.max():
            # Further windows of the same groups take the luck of the draw out of the loss.
            chosen = np.tile(chosen, 1 + _MIN_HELD_OUT_ROWS // held_out.lengths[chosen].sum())
        validation = [
            held_out.windows_of(chosen[some], rng)
            for some in row_chunks(len(chosen), 1, 4 * batch_size)
        ]
    n_start = min(_ROWS_OF_THE_START, _NUMBERS_OF_THE_START // spec.outline.cost(1, 1))
    data = HistoryData(
        slots=Slots(layout, classes),
        draw=training.draw,
        batch_size=batch_size,
        window_length=round(training.mean_length),
        sample=training.windows_of(training.distinct(n_start, rng), rng),
        validation=validation,
        n_rows=len(rows),
        contents=(rows.groups, rows.times, rows.features, rows.labels, job.weights),
        l1_penalty=_L1_PENALTY / len(rows.ids),
    )
    return fit_history_network(spec, data, member._settings(), rng)


class HistoryEnsemble:
    """Walks once through the known rows, and answers each query when its last row is reached."""

    def __init__(self, networks: list[tuple[PromptNetwork, str]], code: Code) -> None:
        """`networks` pairs each member's module with its device."""
        self.networks, self.code = networks, code

    @cached_property
    def _predictors(self) -> list[Predictor]:
        return [Predictor(*each) for each in self.networks]

    @torch.inference_mode()
    def predict(self, rows: KnownRows, queries: Queries) -> np.ndarray:
        latest = np.where(queries.n_known > 0, queries.starts + queries.n_known - 1, -1)
        wait = time_between(np.vstack([rows.times, [0, 0]])[latest], queries.times) * (latest >= 0)
        place = np.arange(len(rows)) - np.searchsorted(rows.groups, rows.groups)
        gap = _gaps(rows.times) * (place > 0)
        result = np.empty(
            (len(self.networks), len(latest), _network(self._predictors[0]).n_outputs)
        )
        for outputs, predictor in zip(result, self._predictors, strict=True):
            network, tensor, sums = _network(predictor), predictor.tensor, None
            for block, asked in _stretches(latest, network.cost(1, 1)):
                n_rows = block.stop - block.start
                features = np.vstack([rows.features[block], queries.features[asked]])
                described = network.describe(tensor(features))
                labels = tensor(self.code(rows.labels[block]))
                terms = network.terms(described.take(slice(n_rows)), labels)
                sums = network.evidence.memory(
                    terms, tensor(place[block]), tensor(gap[block]), sums
                )
                read = sums.after(tensor(latest[asked] - block.start))
                own = described.take(slice(n_rows, None))
                outputs[asked] = _finished(network, network.answer(own, read, tensor(wait[asked])))
        return result

    @torch.inference_mode()
    def predict_without_each(self, rows: KnownRows, query: Queries) -> np.ndarray:
        """Each row's term is taken out of the sums, so all of them together cost one pass."""
        own = slice(query.starts[0], query.starts[0] + query.n_known[0])
        times, results = rows.times[own], []
        last_times = times[-1:].repeat(len(times), axis=0)
        last_times[-1] = times[-2:][0]
        for predictor in self._predictors:
            network, tensor = _network(predictor), predictor.tensor
            labels = tensor(self.code(rows.labels[own]))
            terms = network.terms(network.describe(tensor(rows.features[own])), labels)
            sums = network.evidence.memory.without_each(terms, tensor(_gaps(times)))
            copies = network.describe(tensor(query.features.repeat(len(times), axis=0)))
            wait = tensor(time_between(last_times, query.times))
            results.append(_finished(network, network.answer(copies, sums, wait)))
        return np.stack(results)


def _network(predictor: Predictor) -> HistoryNetwork:
    return cast(HistoryNetwork, predictor.module)


def _stretches(latest: np.ndarray, cost: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Put each query after the last row that it reads, and cut the line into rows and queries."""
    waiting = np.argsort(latest, kind="stable")
    positions = latest[waiting] + 1 + np.arange(len(waiting))
    for stretch in row_chunks(positions[-1] + 1, cost, _NUMBERS_AT_ONCE):
        first, end = np.searchsorted(positions, [stretch.start, stretch.stop])
        yield slice(stretch.start - first, stretch.stop - end), waiting[first:end]


def _gaps(times: np.ndarray) -> np.ndarray:
    return time_between(np.vstack([times[:1], times[:-1]]), times)


def _finished(network: HistoryNetwork, outputs: Tensor) -> np.ndarray:
    """Return probabilities or quantiles."""
    outputs = outputs.cpu().double()
    return (outputs.softmax(1) if network.predicts_classes else outputs).numpy()
