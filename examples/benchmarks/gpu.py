"""The same default fits on one CPU core and on a CUDA card."""

import torch
from _measure import seconds
from _report import Report

from sklearn_icl import ICLTransformerClassifier, truncated_kl
from sklearn_icl.tasks import GaussianMixtureTasks

report = Report(__doc__)
if not (report.quick or torch.cuda.is_available()):
    raise SystemExit("This benchmark needs a CUDA card.")
devices = {"one core": "cpu"}
if not report.quick:
    devices[torch.cuda.get_device_name()] = "cuda"
JOBS = [
    (GaussianMixtureTasks(4, 3), 12, 10_000),
    (GaussianMixtureTasks(64, 32, separation=0.4), 256, 2_000),
]

torch.set_num_threads(1)
rows = []
for tasks, n_context, n_tasks in report.size(JOBS, JOBS[:1]):
    X, y = tasks.sample(report.size(n_tasks, 100), n_context, random_state=0)
    X_test, _ = tasks.sample(1_000, n_context, random_state=1)
    row = {"p": tasks.n_features, "K": tasks.n_classes, "N": n_context, "T": f"{n_tasks:,}"}
    for name, device in devices.items():
        model = ICLTransformerClassifier(max_steps=1, device=device, random_state=0)
        model.fit(X, y)  # torch loads its kernels on first use
        time = seconds(model.set_params(max_steps=report.size("auto", 2)).fit, X, y)
        risk = truncated_kl(tasks.bayes_proba(X_test), model.predict_proba(X_test))
        row[name] = f"{risk:.4f} in {time:.0f} s"
    rows.append(row)
report.table("gpu", rows)
