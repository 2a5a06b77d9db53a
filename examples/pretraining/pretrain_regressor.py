"""Remake the weights of `InContextRegressor()` from a seed, on made-up tasks alone.

bash run.sh python examples/pretraining/pretrain_regressor.py
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from joblib import Parallel, delayed
from made_up_targets import draw_regression
from safetensors.torch import save_file
from torch import nn

from sklearn_icl._support.regression.experts import LEVELS, Experts
from sklearn_icl._support.regression.gating import LAG_TO_GATE, WEIGHTS
from sklearn_icl._support.regression.predictor import observations
from sklearn_icl._support.support import Support

TASKS_A_JOB, TASKS_A_STEP, MOST_EXPERTS, WIDTH = 100, 64, 36, 24


class GatingModule(nn.Module):
    """It starts as the closed form, in which shares fall with the lag and widths stay."""

    def __init__(self, n_inputs):
        super().__init__()
        self.encoder, self.head = nn.Linear(n_inputs, WIDTH), nn.Linear(WIDTH, 2)
        self.mixer, self.context = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        for each in self.head.parameters():
            nn.init.zeros_(each)

    def forward(self, inputs, is_absent):
        """Map (B, E, .) inputs to the experts' (B, E) shares and widths."""
        own, start = self.encoder(inputs).tanh(), -LAG_TO_GATE * inputs[..., 1] - 99 * is_absent
        pooled = start.softmax(1)[:, None] @ own
        gates, widths = self.head((self.mixer(own) + self.context(pooled)).tanh()).unbind(2)
        return (gates + start).softmax(1), (widths / 4).exp()


def draw_task(rng):
    """Return the network's inputs, which experts are absent, and their errors on the queries."""
    rows, y, queries, truth, fields = draw_regression(rng)
    given, weights = Support.of(rows, y, None, fields), np.ones(len(y))
    rows, queries = given.encode(rows), given.encode(queries)
    experts = Experts(*observations(rows, y, weights, rows[:0], given.layout)[:4])
    inputs, normal = experts.network_inputs(), experts.predict(queries)
    values = [experts.quantiles(normal, x, np.r_[0.5, LEVELS]) for x in range(len(inputs))]
    errors = ((truth[:, None] - np.array(values)) / experts.scales.unit).clip(-30, 30)
    padding = MOST_EXPERTS - len(inputs)
    inputs, errors = (
        np.concatenate([x, np.zeros((padding, *x.shape[1:]))]) for x in (inputs, errors)
    )
    is_absent = np.arange(MOST_EXPERTS) >= MOST_EXPERTS - padding
    return inputs.astype(np.float32), is_absent, errors.astype(np.float32)


def draw_tasks(seed, job):
    rng = np.random.default_rng([seed, job])
    return [draw_task(rng) for _ in range(TASKS_A_JOB)]


def crps(network, inputs, is_absent, errors):
    """Return that of each task. The first of the errors is the median's.

    A width acts in the target's units here, which is close to its effect on a curved scale.
    """
    shares, widths = network(inputs, is_absent)
    medians = torch.einsum("be,beq->bq", shares * (1 - widths), errors[..., 0])
    mixed = medians[..., None] + torch.einsum("be,beql->bql", shares * widths, errors[..., 1:])
    return 2 * (mixed * (torch.tensor(LEVELS).float() - (mixed < 0).float())).mean((1, 2))


def pretrain(tasks, n_steps, seed):
    torch.manual_seed(seed)
    tensors = [torch.from_numpy(np.stack(each)) for each in zip(*tasks, strict=True)]
    network, n_held = GatingModule(tensors[0].shape[2]), len(tasks) // 10
    with torch.no_grad():
        of_closed_form = crps(network, *tensors) + 1e-3
    optimiser = torch.optim.AdamW(network.parameters(), 0.005, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, n_steps)
    for _ in range(n_steps):
        some = torch.randint(n_held, len(tasks), (TASKS_A_STEP,))
        inputs, *others = (each[some] for each in tensors)
        losses = crps(network, inputs + 0.05 * torch.randn_like(inputs), *others) + 1e-3
        losses.log().mean().backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    losses = crps(network, *(each[:n_held] for each in tensors)).detach() + 1e-3
    ratio = (losses / of_closed_form[:n_held]).log().mean().exp()
    print(f"CRPS on held-out tasks, over the closed form's: {ratio:.3f}")
    return network


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tasks", type=int, default=2000)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    args = parser.parse_args()
    jobs = (delayed(draw_tasks)(args.seed, job) for job in range(-(-args.tasks // TASKS_A_JOB)))
    tasks = [task for some in Parallel(n_jobs=-1, verbose=1)(jobs) for task in some]
    torch.set_num_threads(1)  # so that the result does not depend on the number of cores
    save_file(pretrain(tasks, args.steps, args.seed).state_dict(), args.output)


if __name__ == "__main__":
    main()
