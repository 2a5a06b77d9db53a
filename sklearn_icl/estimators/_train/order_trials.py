"""Where the tests leave the treatment of order in doubt, try each briefly on the plain network."""

from ..._training.report import Decision
from ..._training.trained import Trained
from ...nn._predictor import Predictor
from ...prompts._examples import Examples
from .._evidence import Gain
from .._fitted import Symmetries


def best_order(
    trials: dict[Symmetries, Trained], held_out: Examples, device: str
) -> tuple[Symmetries, list[Decision]]:
    """The last is always valid. It stays unless another is clearly better on the true queries."""
    features, labels, weights = held_out
    losses, decisions = {}, []
    for symmetries, trained in trials.items():
        log_proba = Predictor(trained.network, device).log_proba(features, labels[:, :-1])
        losses[symmetries] = -log_proba[labels[:, -1]] * weights
    best, *rivals = reversed(trials)
    for rival in rivals:
        gain = Gain.of(losses[best], losses[rival])
        winner = rival if gain.is_clear() else best
        decisions.append(Decision(f"{rival.order} or {best.order}", winner.order, str(gain)))
        best = winner
    return best, decisions
