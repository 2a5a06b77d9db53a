"""The default classifiers on many features, many classes, long contexts and many tasks."""

from _measure import risk_and_seconds
from _report import Report
from joblib import Parallel, delayed, parallel_config
from sklearn.dummy import DummyClassifier

from sklearn_icl import ICLMLPClassifier, ICLTransformerClassifier
from sklearn_icl.tasks import BurstyClusterTasks, GaussianMixtureTasks

report = Report(__doc__)
# With 64 features, means as far apart as the default's would make every query certain.
CORNERS = [
    ("Gaussian", GaussianMixtureTasks(64, 32, separation=0.4), 256, 2_000),
    ("Gaussian", GaussianMixtureTasks(4, 3), 12, 100_000),
    ("Gaussian", GaussianMixtureTasks(64, 3, separation=0.4), 12, 4_000),
    ("Gaussian, 4 informative", GaussianMixtureTasks(64, 3, n_informative=4), 12, 4_000),
    ("Gaussian", GaussianMixtureTasks(4, 32), 64, 4_000),
    ("Gaussian", GaussianMixtureTasks(4, 3), 256, 4_000),
    ("bursty clusters", BurstyClusterTasks(), 8, 4_000),
]


def run(name, tasks, n_context, n_tasks):
    n_tasks, n_test = report.size((n_tasks, 1000), (300, 20))
    row = {"tasks": name, "p": tasks.n_features, "K": tasks.n_classes, "N": n_context}
    guessing, _ = risk_and_seconds(DummyClassifier(), tasks, n_tasks, n_context, n_test)
    row |= {"T": f"{n_tasks:,}", "guessing": f"{guessing:.2f}"}
    for kind, Classifier in (("transformer", ICLTransformerClassifier), ("MLP", ICLMLPClassifier)):
        model = Classifier(max_steps=report.size("auto", 1), random_state=0)
        risk, seconds = risk_and_seconds(model, tasks, n_tasks, n_context, n_test)
        row[kind] = f"{risk:.4f} in {seconds:.0f} s"
    print(row, flush=True)
    return row


with parallel_config("loky", inner_max_num_threads=1):
    jobs = (delayed(run)(*corner) for corner in report.size(CORNERS, CORNERS[1:3]))
    report.table("corners", Parallel(report.size(-1, 1))(jobs))
