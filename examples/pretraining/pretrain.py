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
from made_up_tasks import LEAST_QUERIES, UNKNOWN, draw_clean_task
from safetensors.torch import save_file
from torch.nn.functional import binary_cross_entropy_with_logits
from untidiness import make_untidy

from sklearn_icl._support.base_scores.descriptions import DescriptionScores, described_blocks
from sklearn_icl._support.distinct import DistinctSupport
from sklearn_icl._support.features import SupportFeatures
from sklearn_icl._support.gating.network import DEPTH, LEAST_SHARE, SHORTLIST
from sklearn_icl._support.gating.weights import BASE_SCORES_VERSION, WEIGHTS
from sklearn_icl._support.geometry.views import KINDS
from sklearn_icl._support.support import Support
from sklearn_icl._training.batches import Batches
from sklearn_icl._training.net import Criterion
from sklearn_icl._training.plan import Plan, Settings, TrainingSetup
from sklearn_icl._training.trainer import train
from sklearn_icl.nn._spec import NetworkSpec

TASKS_A_JOB = 500
GROUPS_A_STEP, TASKS_A_GROUP, QUERIES_A_STEP = 4, 16, LEAST_QUERIES
# Exact figures would name a task, and would teach what holds for made-up rows alone.
JITTER = 0.1
WITHOUT_DESCRIPTIONS = 0.55  # the share of steps in which a task that has them goes without
INPUTS = ("statistics", "meta_features", "class_features")


def draw_task(rng):
    """Return one task as the network sees it, with its queries' labels."""
    task = draw_clean_task(rng)
    has_strangers = task.fields is None or task.fields[0]["kind"] in ("vector", "text")
    make_untidy(task, rng)
    given = Support.of(task.rows, task.labels, task.weights, task.fields)
    rows, unlabelled, queries = map(given.encode, (task.rows, task.unlabelled, task.queries))
    support = DistinctSupport(rows, task.labels, task.weights, unlabelled, given.layout)
    while (step := support.coarser()) and support.freshness(step, queries).mean() > 0.5:
        support = step.support
    features = SupportFeatures(support, task.metric, description_scores(task, given, support))
    scores, remoteness = features.base_scores(features.geometry.scaled(queries, np.float32))
    result = features.network_inputs() | {"scores": scores, "remoteness": remoteness}
    result |= {"labels": task.truth, "has_strangers": np.array(has_strangers)}
    return {name: each.astype(np.float16) for name, each in result.items()}


def description_scores(task, given, support):
    if not len(task.descriptions):
        return None
    slices = given.encoder.slices if task.fields else [slice(None)]
    sources = [x for x in range(len(slices)) if not task.fields or task.fields[x]["width"] > 1]
    blocks = described_blocks(given.layout, {x: task.descriptions[:, slices[x]] for x in sources})
    return DescriptionScores(blocks, support.rows(), support.examples.members) if blocks else None


def draw_tasks(seed, job):
    numbers = range(job * TASKS_A_JOB, (job + 1) * TASKS_A_JOB)
    return [draw_task(np.random.default_rng([seed, number])) for number in numbers]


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
            group |= {name: group[name][..., asked] for name in ("scores", "remoteness", "labels")}
            group = {name: each.float() for name, each in group.items()}
            is_described = group["meta_features"][..., KINDS.index("described")].numpy() > 0
            for name in ("statistics", "meta_features"):
                noise = rng.standard_normal(group[name].shape, np.float32)
                group[name] += self.jitter * torch.from_numpy(noise)
            # The network must do without any view, and with a shortlist of any length.
            keys = rng.random(is_described.shape)
            keys[is_described & (rng.random(is_described.shape) < WITHOUT_DESCRIPTIONS)] = 0
            group["present"] = torch.tensor((keys > 0.06) | (keys == keys.max(1)[:, None])).float()
            group["shortlist"] = torch.full((len(rows),), SHORTLIST if rng.random() < 0.8 else 40)
            # A view that is cut off gets no gradient, and could otherwise never come back.
            group["least_share"] = torch.full((len(rows),), LEAST_SHARE * (rng.random() < 0.5))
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

    def of_group(
        self, network, scores, remoteness, labels, has_strangers, shortlist, least_share, **support
    ):
        mixture = network.mixture_weights(**support)
        logits, odds = network.logits(
            mixture, scores, remoteness, int(shortlist[0]), least_share[0]
        )
        log_proba, is_known = network.floor(logits), labels >= 0
        losses = -log_proba.gather(2, labels.long().clamp(min=0)[..., None])[..., 0]
        # Easy tasks count for more, since losses are compared as ratios. The weight does not look
        # at the labels of the queries, so the best answer is still the true probability.
        entropy = -(log_proba.exp() * log_proba).sum(2).mean(1, keepdim=True).detach()
        of_classes = (losses / (entropy + 0.15))[is_known].mean()
        odds = odds + np.log(UNKNOWN / (1 - UNKNOWN))
        weights = has_strangers[:, None]
        return of_classes + binary_cross_entropy_with_logits(odds, (~is_known).float(), weights)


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
    parser.add_argument("--tasks", type=int, default=140_000)
    parser.add_argument("--steps", type=int, default=16_000)
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    args = parser.parse_args()
    jobs = (delayed(draw_tasks)(args.seed, job) for job in range(-(-args.tasks // TASKS_A_JOB)))
    tasks = [task for some in Parallel(n_jobs=-1, verbose=1)(jobs) for task in some]
    torch.set_num_threads(1)  # so that the result does not depend on the number of cores
    weights = pretrain(tasks, args.steps, args.seed).state_dict()
    save_file(weights, args.output, {"base_scores_version": str(BASE_SCORES_VERSION)})


if __name__ == "__main__":
    main()
