"""Remake the weights of `InContextClassifier()` from a seed, on made-up tasks alone.

    bash run.sh python examples/pretraining/pretrain.py

The base scores do not depend on the weights. They are therefore worked out once for each
task, on all cores, and the network then trains on them.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from gating_module import WIDTH, GatingModule
from joblib import Parallel, delayed
from safetensors.torch import save_file
from torch.nn.functional import binary_cross_entropy_with_logits

from sklearn_icl._support.features import SupportFeatures
from sklearn_icl._support.gating.network import DEPTH, SHORTLIST
from sklearn_icl._support.gating.weights import BASE_SCORES_VERSION, WEIGHTS
from sklearn_icl._training.batches import Batches
from sklearn_icl._training.net import Criterion
from sklearn_icl._training.plan import Plan, Settings, TrainingSetup
from sklearn_icl._training.trainer import train
from sklearn_icl.nn._spec import NetworkSpec
from sklearn_icl.tasks import EmbeddingTasks

# How often a task has each number of classes.
N_CLASSES = {2: 22, 3: 11, 4: 10, 5: 16, 6: 9, 8: 11, 12: 8, 20: 7, 40: 4.5, 100: 1.5}
UNKNOWN = 0.2  # the share of queries that are of no known class
TASKS_A_JOB = 500
GROUPS_A_STEP, TASKS_A_GROUP, QUERIES_A_STEP = 2, 32, 16
JITTER = 0.05
INPUTS = ("statistics", "meta_features", "class_features")


def log_uniform(rng, low, high):
    return int(low * ((high + 1) / low) ** rng.random())


def draw_counts(n_classes, rng):
    """Return how many examples each class has."""
    kind = rng.random()
    if kind < 0.15:
        return np.ones(n_classes, dtype=int)
    most = 800 // n_classes if kind > 0.97 else min(24, 260 // n_classes)
    shots = log_uniform(rng, most // 5 if kind > 0.97 else 2, most)
    if rng.random() < 0.7:
        return np.full(n_classes, shots)
    return np.ceil(shots * rng.lognormal(-0.6, rng.uniform(0.3, 1.3), n_classes).clip(0, 3))


def draw_task(rng):
    """Return one task as the network sees it, with its queries' labels."""
    shares = np.array([*N_CLASSES.values()])
    k = int(rng.choice([*N_CLASSES], p=shares / shares.sum()))
    p = log_uniform(rng, 2, 40) if rng.random() < 0.18 else log_uniform(rng, 64, 512)
    labels = np.repeat(np.arange(k), draw_counts(k, rng).astype(int))
    unlabelled = rng.integers(k, size=log_uniform(rng, 2 * k, min(60 * k, 500)))
    unlabelled[rng.random(len(unlabelled)) < 0.4 * rng.random()] = -1
    unlabelled = unlabelled if rng.random() < 0.18 else unlabelled[:0]
    queries = rng.permutation(np.arange(max(k, 64)) % k)[: np.clip(500 // k, QUERIES_A_STEP, 64)]
    queries[rng.random(len(queries)) < UNKNOWN] = -1

    everyone = np.concatenate([labels, unlabelled, queries])
    rows = EmbeddingTasks(p, k).draw_rows(rng.integers(2**62), everyone, rng).astype(float)
    examples, others, asked = np.split(rows, np.cumsum([len(labels), len(unlabelled)]))
    if rng.random() < 0.2 and len(labels) >= 4 * k:
        wrong = rng.random(len(labels)) < rng.uniform(0.02, 0.25)
        changed = (labels + wrong * rng.integers(1, k, len(labels))) % k
        labels = changed if len(set(changed)) == k else labels
    features = SupportFeatures.of(examples, labels, np.ones(len(labels)), others)
    scores = features.base_scores(features.geometry.scaled(asked, np.float32))
    task = features.network_inputs() | {"scores": scores, "labels": queries}
    return {name: each.astype(np.float16) for name, each in task.items()}


def draw_tasks(seed, job):
    rng = np.random.default_rng([seed, job])
    return [draw_task(rng) for _ in range(TASKS_A_JOB)]


def grouped(tasks):
    """Stack the tasks that have the same shape."""
    groups = defaultdict(list)
    for task in tasks:
        groups[task["scores"].shape].append(task)
    return [
        {name: torch.from_numpy(np.stack([task[name] for task in group])) for name in group[0]}
        for group in groups.values()
    ]


@dataclass
class Tasks(Batches):
    """A batch holds a few groups of tasks, since tasks of different shapes cannot be stacked."""

    groups: list
    seed: int
    jitter: float = 0.0

    def __call__(self, step):
        rng = np.random.default_rng([self.seed, step, 1])
        sizes = np.array([len(each["labels"]) for each in self.groups])
        batch = {}
        for place, index in enumerate(rng.choice(len(sizes), GROUPS_A_STEP, p=sizes / sizes.sum())):
            rows = rng.integers(sizes[index], size=TASKS_A_GROUP)
            group = {name: each[rows] for name, each in self.groups[index].items()}
            asked = rng.permutation(group["labels"].shape[1])[:QUERIES_A_STEP]
            group |= {name: group[name][..., asked] for name in ("scores", "labels")}
            group = {name: each.float() for name, each in group.items()}
            # Exact figures would name the task, and let the network memorise it.
            for name in ("statistics", "meta_features"):
                noise = rng.standard_normal(group[name].shape, np.float32)
                group[name] += self.jitter * torch.from_numpy(noise)
            # The network must do without any view, and with a shortlist of any length.
            keys = rng.random(group["meta_features"].shape[:2])
            group["present"] = torch.tensor((keys > 0.06) | (keys == keys.max(1)[:, None])).float()
            group["shortlist"] = torch.full((len(rows),), SHORTLIST if rng.random() < 0.9 else 12)
            batch[str(place)] = group
        return batch, torch.zeros(GROUPS_A_STEP * TASKS_A_GROUP)

    def __iter__(self):
        return map(self, range(60))

    def __len__(self):
        return 60 * GROUPS_A_STEP * TASKS_A_GROUP


class Loss(Criterion):
    """The log loss of the classes, and that of telling whether a query is of any of them."""

    guessing_loss = 10.0

    def run(self, network, inputs, device):
        return torch.stack([self.of_group(network, **group) for group in inputs.values()]).mean()

    def forward(self, output, inputs, targets):
        return output

    def of_group(self, network, scores, labels, shortlist, **support):
        logits, odds = network.logits(network.mixture_weights(**support), scores, int(shortlist[0]))
        log_proba, is_known = network.floor(logits), labels >= 0
        losses = -log_proba.gather(2, labels.long().clamp(min=0)[..., None])[..., 0]
        # Easy tasks count for more, since losses are compared as ratios. The weight does not look
        # at the labels of the queries, so the best answer is still the true probability.
        entropy = -(log_proba.exp() * log_proba).sum(2).mean(1, keepdim=True).detach()
        of_classes = (losses / (entropy + 0.25))[is_known].mean()
        odds = odds + np.log(UNKNOWN / (1 - UNKNOWN))
        return of_classes + binary_cross_entropy_with_logits(odds, (~is_known).float())


def spec_for(task):
    """The network has an input for each number that a task holds."""
    sizes = {f"n_{name}": task[name].shape[-1] for name in INPUTS}
    sizes |= {"n_scores": task["scores"].shape[1], "width": WIDTH, "depth": DEPTH}
    return NetworkSpec(GatingModule, sizes)


def pretrain(tasks, n_steps, seed):
    spec = spec_for(tasks[0])
    n_held = len(tasks) // 40
    training, held = (
        Tasks(grouped(tasks[n_held:]), seed, JITTER),
        Tasks(grouped(tasks[:n_held]), seed),
    )
    tasks.clear()
    settings = Settings(
        max_steps=n_steps,
        batch_size=GROUPS_A_STEP * TASKS_A_GROUP,
        learning_rate=None,
        weight_decay=None,
        early_stopping=False,
        skorch_callbacks=(),
        device="cpu",
        checkpoint=None,
        verbose=2,
    )
    sizes = {"n_steps": n_steps, "batch_size": settings.batch_size}
    plan = Plan.of(spec, settings, **sizes, seed=seed, l1_penalty=0, validates=True)
    network = GatingModule(**spec.arguments, generator=torch.Generator().manual_seed(seed))
    return train(spec, network, TrainingSetup(training, held, held, plan, Loss()), settings).network


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tasks", type=int, default=80_000)
    parser.add_argument("--steps", type=int, default=24_000)
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    args = parser.parse_args()
    jobs = (delayed(draw_tasks)(args.seed, job) for job in range(-(-args.tasks // TASKS_A_JOB)))
    tasks = [task for some in Parallel(n_jobs=-1, verbose=1)(jobs) for task in some]
    torch.set_num_threads(1)  # so that the result does not depend on the number of cores
    weights = pretrain(tasks, args.steps, args.seed).state_dict()
    save_file(weights, args.output, {"base_scores_version": str(BASE_SCORES_VERSION)})


if __name__ == "__main__":
    main()
