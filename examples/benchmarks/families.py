"""The default classifiers on easy and hard task families, over three seeds."""

import numpy as np
from _families import FAMILIES
from _measure import risk_and_seconds
from _report import Report
from joblib import Parallel, delayed, parallel_config
from sklearn.dummy import DummyClassifier

from sklearn_icl import ICLMLPClassifier, ICLTransformerClassifier

report = Report(__doc__)
CLASSIFIERS = {"transformer": ICLTransformerClassifier, "MLP": ICLMLPClassifier}
PARTS = {
    "learned_families": ["hidden Markov", "random networks", "modular"],
    "families": ["Markov chain", "relevant features", "covariance", "threshold", "exclusive or"],
}


def run(name):
    tasks, n_context = FAMILIES[name]
    sizes = (report.size(10_000, 200), n_context, report.size(4000, 50))
    guessing, _ = risk_and_seconds(DummyClassifier(), tasks, *sizes)
    row = {"tasks": name, "p": tasks.n_features, "N": n_context, "guessing": f"{guessing:.2f}"}
    for kind, Classifier in CLASSIFIERS.items():
        model, results = Classifier(max_steps=report.size("auto", 1)), []
        for seed in range(3):
            model.set_params(random_state=seed)
            results.append(risk_and_seconds(model, tasks, *sizes, seed=seed))
        risks, seconds = np.transpose(results)
        row[kind] = f"{risks.mean():.4f} ± {risks.std(ddof=1):.4f} in {seconds.mean():.0f} s"
    print(row, flush=True)
    return row


with parallel_config("loky", inner_max_num_threads=1):
    for part, names in PARTS.items():
        report.table(part, Parallel(report.size(-1, 1))(map(delayed(run), names)))
