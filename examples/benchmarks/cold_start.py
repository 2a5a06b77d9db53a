"""What a new process needs to load a classifier and predict, beside logistic regression."""

import subprocess
import sys
import tempfile
from pathlib import Path

import joblib
import numpy as np
import psutil
from _measure import seconds
from _report import Report, mean_and_range
from sklearn.linear_model import LogisticRegression

from sklearn_icl import InContextClassifier, save
from sklearn_icl.tasks import EmbeddingTasks

report = Report(__doc__)
PROGRAM = """
import numpy, {package}
{package}.load({file!r}).predict_proba(numpy.load("queries.npy"))
print(flush=True)
input()
"""


def seconds_and_memory(folder, package, file):
    """The program waits after its prediction, so that its resident memory can be measured."""
    command = [sys.executable, "-c", PROGRAM.format(package=package, file=file)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, **pipes) as process:
        time = seconds(process.stdout.readline)
        memory = psutil.Process(process.pid).memory_info().rss
        process.communicate(b"\n")
    if process.returncode:
        raise RuntimeError(f"The program that loads {file} failed.")
    return time, memory


labels = np.arange(180) % 10
X = EmbeddingTasks(384, 10).draw_rows(0, labels, random_state=0)
with tempfile.TemporaryDirectory() as folder:
    save(InContextClassifier().fit(X[:80], labels[:80]), Path(folder, "ours"))
    joblib.dump(LogisticRegression().fit(X[:80], labels[:80]), Path(folder, "theirs"))
    np.save(Path(folder, "queries.npy"), X[80:])
    programs = [("sklearn_icl", "ours"), ("joblib", "theirs")]
    runs = np.array(
        [[seconds_and_memory(folder, *each) for each in programs] for _ in range(report.size(9, 1))]
    )
ratios = runs[:, 0] / runs[:, 1]
row = {"time": mean_and_range(ratios[:, 0], 2), "memory": mean_and_range(ratios[:, 1], 2)}
report.table("cold_start", [row])
