"""The vanilla networks with their defaults, on many Gaussian tasks."""

from itertools import product

from _measure import risk_and_seconds
from _report import Report
from joblib import Parallel, delayed, parallel_config

from sklearn_icl import ICLMLPClassifier, ICLTransformerClassifier
from sklearn_icl.tasks import GaussianMixtureTasks

report = Report(__doc__)
CLASSIFIERS = {"vanilla transformer": ICLTransformerClassifier, "vanilla MLP": ICLMLPClassifier}


def run(name, n_tasks):
    model = CLASSIFIERS[name](architecture="vanilla", random_state=0)
    model.set_params(max_steps=report.size("auto", 2))
    risk, seconds = risk_and_seconds(model, GaussianMixtureTasks(), n_tasks, 12)
    return {"model": name, "T": f"{n_tasks:,}", "KL": f"{risk:.3f}", "seconds": f"{seconds:.0f}"}


with parallel_config("loky", inner_max_num_threads=1):
    sizes = report.size([10_000, 100_000], [300])
    jobs = (delayed(run)(*job) for job in product(CLASSIFIERS, sizes))
    report.table("vanilla", Parallel(report.size(-1, 1))(jobs))
