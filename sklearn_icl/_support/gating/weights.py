"""The weights that ship with the package, and the version of the inputs that they were made for."""

from functools import cache
from pathlib import Path

from safetensors import safe_open

from .network import GatingNetwork

# Raise this with any change to the weights, or to what the stages before the network compute.
BASE_SCORES_VERSION = 2
WEIGHTS = Path(__file__).with_name("weights.safetensors")


@cache
def pretrained_network() -> GatingNetwork:
    with safe_open(WEIGHTS, framework="numpy") as file:
        version = (file.metadata() or {}).get("base_scores_version")
        if version != str(BASE_SCORES_VERSION):
            raise ValueError(
                f"{WEIGHTS} was made for version {version} of the base scores, but they are at "
                f"version {BASE_SCORES_VERSION}. Run examples/pretraining/pretrain.py again."
            )
        return GatingNetwork({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
