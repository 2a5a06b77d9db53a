"""The copy of a network that predicts."""

import copy
from typing import Generic, TypeVar

import numpy as np
import torch

from ._base import Network

_Network = TypeVar("_Network", bound=Network)


def device_fault(device: str) -> str | None:
    """Say why torch cannot use a device on this machine, if it cannot."""
    try:
        torch.empty(0, device=device)
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        return str(error)
    return None


class PrivateCopy(Generic[_Network]):
    """A private copy of a network, in float64 unless it is to be `fast`.

    In float64 a row's result does not depend on the rows around it, as scikit-learn's checks
    demand. The copy makes concurrent calls safe.
    """

    def __init__(self, network: _Network, device: str, *, fast: bool = False) -> None:
        self.device = torch.device(device)
        if device_fault(device):
            self.device = torch.device("cpu")  # a model fitted on an accelerator predicts anywhere
        single = fast if network.precision == "either" else network.precision == "float32"
        self.dtype = torch.float32 if single or self.device.type == "mps" else torch.float64
        self.module = copy.deepcopy(network).to(self.device, self.dtype).eval()

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        """Features come as float32, as in training, so that tied values stay tied."""
        dtype = self.dtype if array.dtype.kind == "f" else None
        return torch.tensor(array, device=self.device, dtype=dtype)
