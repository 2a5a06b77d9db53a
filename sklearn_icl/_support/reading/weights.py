"""The network that ships with the package. `examples/pretraining` makes its weights."""

import copy
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file

from ...nn._spec import NetworkSpec
from .evidence import N_MEASURES
from .judge import Judge
from .means import N_CLASS_FACTS
from .reads import N_READS
from .study import N_FACTS

WEIGHTS = Path(__file__).with_name("pretrained.safetensors")
SPEC = NetworkSpec(
    Judge,
    {
        "n_reads": N_READS,
        "n_measures": N_MEASURES,
        "n_facts": N_FACTS,
        "n_class_facts": N_CLASS_FACTS,
        "width": 40,
        "depth": 2,
        "epsilon": 1e-6,
    },
)


class Pretrained:
    """A set of weights, and the network that has them, in each type that it predicts in."""

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self.weights = weights
        with torch.device("cpu"):
            network = Judge(**SPEC.arguments, generator=torch.Generator())
        tensors = {name: torch.from_numpy(each.copy()) for name, each in weights.items()}
        network.load_state_dict(tensors, assign=True)
        self.single: Judge = network.requires_grad_(False)
        self.double: Judge = copy.deepcopy(network).double()


@cache
def shipped() -> Pretrained:
    return Pretrained(load_file(WEIGHTS))
