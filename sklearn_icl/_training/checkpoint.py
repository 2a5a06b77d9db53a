"""Save a training run after every epoch, and resume it exactly."""

import secrets
from dataclasses import fields
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
from skorch.callbacks import Callback, EarlyStopping
from skorch.utils import to_device

from .._core.files import FilePath, read_file, write_file
from .._core.seeds import Seed, as_generator
from .._version import __version__
from ..nn._base import Network
from ..nn._spec import NetworkSpec
from .batches import TrainingBatches
from .continuation import Continuation, to_arrays, to_tensors
from .plan import Settings, TrainingSetup
from .user_callbacks import describe, plain_repr, settings_that_matter

_EARLY_STOPPING_STATE = ("misses_", "dynamic_threshold_", "best_epoch_", "best_model_weights_")


class Checkpoint(Callback):
    """Stores the weights, the continuation, and each callback's `checkpointed` attributes.

    When a callback ends the run, that end is stored beside the last whole epoch. It serves a later
    call that has the same callback; any other goes on from the epoch.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def initialize(self) -> Self:
        self.saved_: dict[str, Any] = {}
        self.resumed_: dict[str, Any] = {}
        return self

    def resume(self, net: Any, batches: TrainingBatches) -> None:
        """Put any saved run back into `net` and `batches`."""
        self.descriptions_ = {name: describe(callback) for name, callback in net.callbacks_}
        self.saved_ = _read(self.path) if self.path.exists() else {}
        names = {description: name for name, description in self.descriptions_.items()}
        self.stopped_by_ = names.get(self.saved_.get("stopped_by", ""))
        has_ended = self.stopped_by_ is not None
        if state := self.saved_.get("end" if has_ended else "epoch"):
            net.module_.load_state_dict(to_tensors(state["weights"]))
            net.criterion_.load_state_dict(to_tensors(state["criterion"]))
            continuation = Continuation.from_plain(state["continuation"])
            continuation.apply_to(net)
            self.resumed_, batches.step = state["callbacks"], continuation.step
        if has_ended:
            batches.last_step = batches.step

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        for key, (callback, name) in _attributes(net).items():
            value = self.resumed_.get(key, getattr(callback, name))
            if key in self.resumed_ and isinstance(value, dict):
                value = to_device(to_tensors(value), net.device)
            setattr(callback, name, value)

    def on_epoch_end(self, net: Any, dataset_train: Any = None, **kwargs: Any) -> None:
        self.saved_ = {"epoch": _state(net, dataset_train.step)}
        write_file(self.path, "checkpoint", self.saved_)

    def on_train_end(self, net: Any, X: Any = None, **kwargs: Any) -> None:
        if net.stopped_by_ is not None:
            end = {"stopped_by": self.descriptions_[net.stopped_by_], "end": _state(net, X.step)}
            write_file(self.path, "checkpoint", self.saved_ | end)


def _state(net: Any, step: int) -> dict[str, Any]:
    values = {key: getattr(*attribute) for key, attribute in _attributes(net).items()}
    return {
        "weights": to_arrays(net.module_.state_dict()),
        "criterion": to_arrays(net.criterion_.state_dict()),
        "continuation": Continuation.of(net, step).to_plain(),
        "callbacks": {k: to_arrays(v) if isinstance(v, dict) else v for k, v in values.items()},
    }


def _attributes(net: Any) -> dict[str, tuple[Callback, str]]:
    """Their values are plain, or dicts of tensors."""
    found = {}
    for callback_name, callback in net.callbacks_:
        default = _EARLY_STOPPING_STATE if isinstance(callback, EarlyStopping) else ()
        for name in getattr(callback, "checkpointed", default):
            found[f"{callback_name}.{name}"] = callback, name
    return found


def checkpoint_file(
    spec: NetworkSpec, network: Network, setup: TrainingSetup, settings: Settings
) -> Path | None:
    """Name the file after the loop's whole input, so that no other fit resumes from it."""
    if settings.checkpoint is None or setup.plan.single_pass:
        return None
    asked = [getattr(settings, each.name) for each in fields(settings) if each.compare]
    probe = spec.probe(network)
    built = plain_repr((spec, network)), None if probe is None else probe.round(3)
    of_callbacks = settings_that_matter(settings.skorch_callbacks)
    data = setup.draw, setup.sample, setup.validation
    inputs = (__version__, built, data, setup.plan, asked, of_callbacks)
    name = joblib.hash(inputs, hash_name="sha1", coerce_mmap=True)
    return _folder(settings.checkpoint) / f"{name}.safetensors"


def fit_generator(random_state: Seed, checkpoint: FilePath | None) -> np.random.Generator:
    """A fit without a random_state still needs the same random numbers to resume."""
    if random_state is None and checkpoint is not None:
        file = _folder(checkpoint) / "seed.safetensors"
        if not file.exists():
            write_file(file, "checkpoint", secrets.randbits(31))
        random_state = _read(file)
    return as_generator(random_state)


def _folder(path: FilePath) -> Path:
    folder = Path(path)
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"checkpoint must name a folder, but {folder} is a file.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _read(path: Path) -> Any:
    try:
        return read_file(path, "checkpoint")
    except ValueError as error:
        raise ValueError(f"{error} Delete it to start this fit afresh.") from error
