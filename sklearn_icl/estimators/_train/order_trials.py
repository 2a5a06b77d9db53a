"""Where the tests leave the use of the order in doubt, try each briefly on the plain network."""

from dataclasses import replace

from skorch.history import History

from ..._training.report import Decision
from ..._training.trained import Trained
from ...nn._predictor import Predictor
from .._data.training_data import TrainingData
from .._fitted import Symmetries
from .._gain import Gain

_SHARE_OF_A_TRIAL = 0.15  # of the planned steps
_STEPS_OF_A_TRIAL, _LEAST_STEPS_OF_A_TRIAL = 40, 16  # in a short fit


def steps_of_a_trial(n_steps: int, n_trials: int) -> int:
    """Return 0 if there is nothing to try, or no time to."""
    affordable = min(_STEPS_OF_A_TRIAL, n_steps // 2 // n_trials)
    each = max(int(_SHARE_OF_A_TRIAL * n_steps), affordable)
    return each if n_trials > 1 and each >= _LEAST_STEPS_OF_A_TRIAL else 0


def best_order(
    trials: dict[Symmetries, Trained], data: TrainingData, device: str
) -> tuple[Symmetries, list[Decision]]:
    """The favourite stays unless another is clearly better on the true queries.

    That is the one that predicts every position, if any: the parts, which a trial lacks, need its
    many targets far more than the plain network does.
    """
    assert data.held_out is not None
    features, labels, weights = data.held_out
    losses, decisions = {}, []
    for symmetries, trained in trials.items():
        log_proba = Predictor(trained.network, device).log_proba(features, labels[:, :-1])
        losses[symmetries] = -log_proba[labels[:, -1]] * weights
    *rivals, best = sorted(trials, key=lambda each: each.every_position)
    for rival in reversed(rivals):
        gain = Gain.of(losses[best], losses[rival])
        winner = rival if gain.is_clear() else best
        evidence = f"In a brief trial, {rival.order!r} {gain}."
        decisions.append(Decision(f"{rival.order} or {best.order}", winner.order, evidence))
        best = winner
    return best, decisions


def with_trials(last: Trained, trials: list[Trained]) -> Trained:
    """Put the trials' epochs and runs before those of the network that was kept."""
    everyone = [*trials, last]
    last.net.history = History(
        epoch | {"network": each.runs[0].network}
        for each in everyone
        for epoch in each.continuation.history
    )
    continuation = replace(last.continuation, history=last.net.history)
    return replace(last, continuation=continuation, runs=[each.runs[0] for each in everyone])
