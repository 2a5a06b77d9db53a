"""The gating network. `examples/pretraining` has its torch form, and makes its weights."""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from scipy.special import softmax

# Raise this with any change to the weights, or to what the experts compute.
EXPERTS_VERSION = 1
WEIGHTS = Path(__file__).with_name("weights.safetensors")
LAG_TO_GATE = 1.5  # untrained, an expert's share falls with its lag in standard errors
_LEAST_SHARE = 0.002


def mixture_weights(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each expert's share, and the factor on the width of its distribution."""
    own = np.tanh(_linear("encoder", inputs))
    pooled = softmax(-LAG_TO_GATE * inputs[:, 1]) @ own
    hidden = np.tanh(_linear("mixer", own) + _linear("context", pooled))
    gates, widths = _linear("head", hidden).T
    shares = (softmax(gates - LAG_TO_GATE * inputs[:, 1]) - _LEAST_SHARE).clip(0)
    return shares / shares.sum(), np.exp(widths / 4)


def _linear(name: str, inputs: np.ndarray) -> np.ndarray:
    return inputs @ _parameters()[f"{name}.weight"].T + _parameters()[f"{name}.bias"]


@cache
def _parameters() -> dict[str, np.ndarray]:
    return load_file(WEIGHTS)
