"""Train members that read a group's whole history: the standard networks for tables."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .._training import VALIDATION_BATCH_FACTOR, HistoryData, Trained, fit_history_network
from .._utils import is_auto, row_chunks
from ..estimators import BaseICLClassifier, ICLTransformerClassifier
from ..nn import HistoryMLP, HistoryNetwork, HistoryTransformer, NetworkSpec
from ..prompts import PromptLayout, Slots, check_layout_size
from ._members import Assignment
from ._windows import LONGEST_WINDOW, Code, WindowSampler, one_hot

_ROWS_OF_A_STEP = 512
# A group that is new to the model may be late in its life, when groups have drifted further apart.
# Intervals need to learn that; for classes, it costs more than it gains.
_LATE_WINDOWS = 0.25
_L1_PENALTY = 2.0  # divided by the number of groups
_RESTRAINTS = (0.025, 0.0, 0.1, 0.01)  # members differ in how freely they learn, since tables do
_ROWS_OF_THE_START, _NUMBERS_OF_THE_START = 30_000, 2**27
_HELD_OUT_ROWS, _MIN_HELD_OUT_ROWS = 8000, 2000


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
            for some in row_chunks(len(chosen), 1, VALIDATION_BATCH_FACTOR * batch_size)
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
