"""What a fit did, as a record that a person can print."""

from dataclasses import dataclass, field
from typing import NamedTuple

from .._core.class_names import StoredByName
from .._core.references import related
from .._core.text import table


class Decision(NamedTuple):
    subject: str
    outcome: str
    evidence: str


class RunSummary(NamedTuple):
    network: str
    n_steps: int
    seconds: float
    held_out_loss: float | None
    reason: str


@related("ICLTransformerClassifier, FewShotClassifier", "stopping")
@dataclass(frozen=True, kw_only=True, repr=False)
class FitReport(StoredByName):
    """What a fit decided and trained; this is an estimator's ``fit_report_``. Print it.

    Attributes
    ----------
    parts : list of str
        The optional parts that the network kept. A classifier takes this list as its ``parts``.
    n_steps : int
        The optimiser steps of all networks together. Each ``partial_fit`` adds its own.
    decisions : list of dict
        The ``subject``, ``outcome`` and ``evidence`` of each choice that the fit made. The
        evidence is a sentence, in which ``+-`` gives a standard error.
    networks : list of dict
        For each network that it trained, a name as ``network``, its ``n_steps`` and ``seconds``,
        the ``held_out_loss`` of the weights that it kept, and the ``reason`` for stopping.

    Examples
    --------
    >>> from sklearn_icl import ICLMLPClassifier
    >>> from sklearn_icl.tasks import GaussianMixtureTasks
    >>> X, y = GaussianMixtureTasks().sample(200, n_context=4, random_state=0)
    >>> report = ICLMLPClassifier(parts=["rules"], max_steps=8).fit(X, y).fit_report_
    >>> report.parts, report.n_steps
    (['rules'], 8)
    """

    parts: list[str] = field(default_factory=list)
    decisions: list[dict] = field(default_factory=list)
    networks: list[dict] = field(default_factory=list)

    @property
    def n_steps(self) -> int:
        return sum(each["n_steps"] for each in self.networks)

    def __repr__(self) -> str:
        decisions = [Decision(**each) for each in self.decisions]
        networks = [
            (name, f"{steps:,}", f"{seconds:.1f}", "none" if loss is None else f"{loss:.4f}", why)
            for name, steps, seconds, loss, why in (RunSummary(**each) for each in self.networks)
        ]
        tables = [
            f"parts={self.parts}, n_steps={self.n_steps}",
            table(("decision", "outcome", "evidence"), decisions),
            table(("network", "steps", "seconds", "held-out loss", "stopped because"), networks),
        ]
        return "\n\n".join(filter(None, tables))
