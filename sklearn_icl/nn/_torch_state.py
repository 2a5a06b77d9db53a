"""The package computes the same whatever torch's global settings are."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

_LOCK = threading.Lock()
_users_dtypes: list[torch.dtype] = []  # an entry for each call under way; the first is the user's


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Undo the default dtype and device, inference mode and autocast, as a block or decorator."""
    with ExitStack() as stack:
        stack.enter_context(_float32())
        if torch.empty(0).device.type != "cpu":  # this mode slows every operation
            stack.enter_context(torch.device("cpu"))
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        for device in filter(torch.amp.is_autocast_available, ("cpu", "cuda", "mps", "xpu")):
            if torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        yield


@contextmanager
def _float32() -> Iterator[None]:
    """All threads share the default dtype, so the last call to end puts the user's back."""
    with _LOCK:
        _users_dtypes.append(torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
    try:
        yield
    finally:
        with _LOCK:
            dtype = _users_dtypes.pop()
            if not _users_dtypes:
                torch.set_default_dtype(dtype)
