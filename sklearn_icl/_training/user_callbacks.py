"""What it takes for skorch's callbacks, and users' own, to work as skorch's manual says."""

import copy
import re
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from skorch import callbacks as skorch_callbacks
from skorch.history import History

_CHANGE_THE_RESULT = (
    skorch_callbacks.EarlyStopping,
    skorch_callbacks.GradientNormClipping,
    skorch_callbacks.LRScheduler,
    skorch_callbacks.ParamMapper,
)


class CtrlC(KeyboardInterrupt):
    """An interrupt that came from a signal, and not from a callback that ends training."""


@contextmanager
def marked_ctrl_c() -> Iterator[None]:
    """Have the signal's handler raise `CtrlC`. Signals only ever reach the main thread."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return

    def mark(number: int, frame: Any) -> None:
        try:
            handler(number, frame)
        except KeyboardInterrupt:
            raise CtrlC from None

    signal.signal(signal.SIGINT, mark)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def without_names(callbacks: Sequence[Any]) -> list[Any]:
    """skorch takes callbacks, their classes, or pairs of a name and either."""
    bare = [each[1] if isinstance(each, tuple | list) else each for each in callbacks]
    return [each() if isinstance(each, type) else each for each in bare]


def with_parameter(callbacks: Sequence[Any] | None, path: str, value: Any) -> list[Any]:
    """Return the list with a changed copy of one callback. `path` is ``name__parameter``."""
    result, (name, _, parameter) = list(callbacks or ()), path.partition("__")
    bare = without_names(result)
    pairs = zip(result, bare, strict=True)
    names = [x[0] if isinstance(x, tuple | list) else type(own).__name__ for x, own in pairs]
    if names.count(name) != 1:
        raise ValueError(f"skorch_callbacks needs one callback named {name!r}; it has {names}.")
    at = names.index(name)
    if parameter and parameter not in bare[at].get_params():
        raise ValueError(f"The callback {name!r} has no parameter {parameter!r}.")
    changed = copy.copy(bare[at])
    changed.set_params(**{parameter: value} if parameter else {})
    result[at] = name, changed if parameter else value
    return result


def working_copy(callback: Any, validates: bool) -> Any:
    """Copy skorch's own callbacks, which keep weights and optimisers; users read from theirs."""
    if isinstance(callback, tuple | list):
        return callback[0], working_copy(callback[1], validates)
    callback = callback() if isinstance(callback, type) else callback
    if not type(callback).__module__.startswith("skorch."):
        return callback
    callback = copy.copy(callback)
    if isinstance(callback, skorch_callbacks.LoadInitState):
        callback.checkpoint = copy.copy(callback.checkpoint).initialize()
    if not validates and str(getattr(callback, "monitor", None)).startswith("valid_loss"):
        callback.monitor = callback.monitor.replace("valid_loss", "train_loss")
        if isinstance(callback, skorch_callbacks.Checkpoint):
            callback.load_best = False  # or the weights of an earlier call could undo a pass
    return callback


def fast_forward(scheduler: skorch_callbacks.LRScheduler, net: Any, **kwargs: Any) -> None:
    """Start a scheduler afresh and show it the history; by itself it resumes at the wrong step."""
    history, net.history = net.history, History()
    for group in net.optimizer_.param_groups if history else []:
        group["lr"] = group.pop("initial_lr", net.lr * group["rate_factor"])
    scheduler.on_train_begin(net, **kwargs)
    net.optimizer_.zero_grad()
    net.optimizer_.step()  # which changes nothing, but torch warns of a schedule that goes first
    for epoch in history:
        net.history.append(epoch | {"batches": []})
        for batch in epoch["batches"] if scheduler.step_every == "batch" else []:
            net.history[-1]["batches"].append(dict(batch))
            scheduler.on_batch_end(net, training="train_loss" in batch)
        if callable(scheduler.monitor) or scheduler.monitor in epoch:
            scheduler.on_epoch_end(net)
    net.history = history


def settings_that_matter(callbacks: Sequence[Any]) -> list[str]:
    """Describe those of skorch's callbacks that change the result; adding a logger must not."""
    bare = without_names(callbacks)
    return [describe(each) for each in bare if isinstance(each, _CHANGE_THE_RESULT)]


def describe(callback: Any) -> str:
    parameters = sorted(callback.get_params(deep=False).items())
    return type(callback).__name__ + plain_repr(parameters)


def plain_repr(value: Any) -> str:
    """Leave out memory addresses, which differ in the next process."""
    return re.sub(r" at 0x\w+", "", repr(value))
