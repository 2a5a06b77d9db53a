"""The default transformer with each of its parts taken out in turn."""

from itertools import product

import numpy as np
import torch
from _families import FAMILIES
from _measure import risk_and_seconds
from _report import Report
from joblib import Parallel, delayed, parallel_config

from sklearn_icl import ICLTransformerClassifier
from sklearn_icl.nn import EvidenceTransformer

report = Report(__doc__)
NAMES = [name for name in FAMILIES if name not in ("Gaussian", "threshold", "random networks")]


def silence(module, *, fields=None):
    """Replace a module's output with zeros, or the named fields of it."""

    def hook(_module, _inputs, output):
        if fields is not None:
            present = [name for name in fields if getattr(output, name) is not None]
            return output._replace(**{name: 0 * getattr(output, name) for name in present})
        return tuple(0 * each for each in output) if isinstance(output, tuple) else 0 * output

    module.register_forward_hook(hook)


def without_earlier_labels(network):
    def hook(_module, _inputs, output):
        columns, context = output
        if columns.echoes is None:
            return output
        own = torch.arange(columns.features.shape[2]) < network.n_features
        return columns._replace(features=own * columns.features, echoes=0 * columns.echoes), context

    network.columns.register_forward_hook(hook)


def without_search(network):
    network.columns.rules.start = lambda *_: None


CUTS = {
    "nothing": lambda network: None,
    "the bank": None,
    "the search for rules": without_search,
    "attention across rules": lambda network: silence(network.rule_attention),
    "the features' evidence": lambda network: silence(
        network.weigh_features, fields=["statistics"]
    ),
    "the features' votes": lambda network: silence(
        network.weigh_features, fields=["nearness", "likelihood"]
    ),
    "the regression": lambda network: silence(network.regression),
    "attention across examples": lambda network: [silence(b.examples) for b in network.blocks],
    "the state's say in attention": lambda network: [
        silence(block.gates.from_state) for block in network.blocks
    ],
    "the earlier labels": without_earlier_labels,
}


def run(part, name):
    class Without(EvidenceTransformer):
        def __init__(
            self,
            n_features,
            n_classes,
            n_context,
            width,
            depth,
            positions=False,
            class_identity=False,
            bank=False,
        ):
            sizes = {"n_context": n_context, "width": width, "depth": depth, "epsilon": 1e-6}
            parts = {"positions": positions, "class_identity": class_identity, "bank": bank}
            super().__init__(n_features=n_features, n_classes=n_classes, **sizes, **parts)
            if CUTS[part] is not None:
                CUTS[part](self)

    model = ICLTransformerClassifier(
        architecture=Without,
        parts=["rules"] if part == "the bank" else "auto",
        exchangeable="Markov" not in name,
        symmetric_classes=name not in ("modular", "hidden Markov"),
        max_steps=report.size(300, 1),
        random_state=0,
    )
    tasks, n_context = FAMILIES[name]
    return risk_and_seconds(model, tasks, report.size(5000, 100), n_context, report.size(2000, 20))[
        0
    ]


with parallel_config("loky", inner_max_num_threads=1):
    risks = Parallel(report.size(-1, 1))(delayed(run)(*job) for job in product(CUTS, NAMES))
rows = []
for part, row in zip(CUTS, np.reshape(risks, (len(CUTS), -1)), strict=True):
    figures = dict(zip(NAMES, row, strict=True)) | {"geometric mean": np.exp(np.log(row).mean())}
    rows.append({"taken out": part} | {name: f"{risk:.4f}" for name, risk in figures.items()})
report.table("ablation", rows)
