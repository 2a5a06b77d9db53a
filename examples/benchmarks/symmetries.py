"""The "auto" symmetries against both fixed settings, on tasks that break a symmetry."""

from dataclasses import dataclass

import numpy as np
from _measure import risk_and_seconds
from _report import Report
from joblib import Parallel, delayed, parallel_config
from scipy.special import softmax

from sklearn_icl import ICLTransformerClassifier
from sklearn_icl.tasks import TaskFamily

report = Report(__doc__)


@dataclass(frozen=True)
class SpoiledMixtures(TaskFamily):
    """Gaussian mixtures with one thing changed. A Kalman filter for each mean is the oracle."""

    n_features = 4
    n_classes = 3
    feature_range = (-np.inf, np.inf)

    drift: float = 0.0  # each mean takes a step of this size between examples
    balanced: bool = False  # the context's labels are 0, 1, 2, 0, ...
    renamed: slice | None = None  # positions whose labels are all raised by one
    prior: tuple = (1 / 3, 1 / 3, 1 / 3)
    offset: float = 0.0  # class k's mean is centred at k times this

    def draw_tasks(self, n_tasks, rng):
        return rng.normal(size=(n_tasks, 3, 4)) + self.offset * np.arange(3)[:, None]

    def draw_examples(self, tasks, n_examples, rng):
        labels = rng.choice(3, size=(len(tasks), n_examples), p=self.prior)
        if self.balanced:
            labels[:, :-1] = np.arange(n_examples - 1) % 3
        paths = tasks[:, None] + rng.normal(0, self.drift, (*labels.shape, 3, 4)).cumsum(1)
        means = np.take_along_axis(paths, labels[..., None, None], 2)[:, :, 0]
        return rng.normal(means), (labels + self._shifts(n_examples)) % 3

    def posterior_predictive(self, features, labels):
        shifts = self._shifts(features.shape[1])
        mean = np.zeros((len(labels), 3, 4)) + self.offset * np.arange(3)[:, None]
        variance = np.full((len(labels), 3, 1), 1 + self.drift**2)
        for position, observed in enumerate((labels - shifts[:-1]).T % 3):
            gain = np.eye(3)[observed][..., None] * variance / (variance + 1)
            mean += gain * (features[:, position, None] - mean)
            variance = (1 - gain) * variance + self.drift**2
        terms = (features[:, -1:] - mean) ** 2 / (variance + 1) + np.log(variance + 1)
        return np.roll(softmax(np.log(self.prior) - terms.sum(2) / 2, 1), shifts[-1], axis=1)

    def _shifts(self, n_examples):
        shifts = np.zeros(n_examples, dtype=int)
        shifts[self.renamed or slice(0)] = 1
        return shifts


CASES = [
    ("strong drift", "exchangeable", SpoiledMixtures(drift=0.5)),
    ("slight drift", "exchangeable", SpoiledMixtures(drift=0.15)),
    ("balanced, fixed slot order", "exchangeable", SpoiledMixtures(balanced=True)),
    ("the query has another rule", "exchangeable", SpoiledMixtures(renamed=slice(-1, None))),
    ("labels depend on position", "exchangeable", SpoiledMixtures(renamed=slice(1, None, 2))),
    ("unequal class priors", "symmetric_classes", SpoiledMixtures(prior=(0.5, 0.3, 0.2))),
    ("each class has its region", "symmetric_classes", SpoiledMixtures(offset=0.3)),
]


def run(name, parameter, tasks):
    row = {"tasks": name, "parameter": f"`{parameter}`"}
    for value in (True, False, "auto"):
        model = ICLTransformerClassifier(max_steps=report.size("auto", 1), random_state=0)
        model.set_params(**{parameter: value})
        risk, _ = risk_and_seconds(model, tasks, report.size(4_000, 200), 12)
        row[str(value)] = f"{risk:.4f}"
    row["auto chose"] = getattr(model, f"{parameter}_")
    print(row, flush=True)
    return row


with parallel_config("loky", inner_max_num_threads=1):
    jobs = (delayed(run)(*case) for case in report.size(CASES, CASES[::3]))
    report.table("symmetries", Parallel(report.size(-1, 1))(jobs))
