"""Save a training run after every epoch, and resume it exactly."""

import re
import secrets
from pathlib import Path
from typing import Any

from skorch.callbacks import Callback, EarlyStopping, GradientNormClipping, LRScheduler, ParamMapper
from skorch.utils import to_device

from .._files import FilePath, read_file, write_file
from .callbacks import without_names
from .continuation import Continuation, to_arrays, to_tensors


class Checkpoint(Callback):
    """Stores the weights, the continuation, and each callback's `checkpointed` attributes."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def resume(self, net: Any) -> int:
        """Put any saved run back into `net`, and return the number of steps that it has made."""
        self.saved_ = _read(self.path) if self.path.exists() else None
        if self.saved_ is None:
            return 0
        net.module_.load_state_dict(to_tensors(self.saved_["weights"]))
        continuation = Continuation.from_plain(self.saved_["continuation"])
        continuation.apply_to(net)
        return continuation.step

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        if self.saved_ is not None:
            for key, (callback, name) in _attributes(net).items():
                value = self.saved_["callbacks"][key]
                if isinstance(value, dict):
                    value = to_device(to_tensors(value), net.device)
                setattr(callback, name, value)

    def on_epoch_end(self, net: Any, dataset_train: Any = None, **kwargs: Any) -> None:
        values = {key: getattr(*attribute) for key, attribute in _attributes(net).items()}
        contents = {
            "weights": to_arrays(net.module_.state_dict()),
            "continuation": Continuation.of(net, dataset_train.step).to_plain(),
            "callbacks": {k: to_arrays(v) if isinstance(v, dict) else v for k, v in values.items()},
        }
        write_file(self.path, "checkpoint", contents)


def _attributes(net: Any) -> dict[str, tuple[Callback, str]]:
    """Their values are plain, or dicts of tensors."""
    return {
        f"{type(callback).__name__}.{name}": (callback, name)
        for _, callback in net.callbacks_
        for name in getattr(callback, "checkpointed", ())
    }


def steering_settings(callbacks: list[Any]) -> list[Any]:
    """Describe those of skorch's callbacks that change the result; adding a logger must not."""
    steering = (EarlyStopping, GradientNormClipping, LRScheduler, ParamMapper)
    return [
        (type(callback).__name__, name, getattr(value, "__name__", None) or _plain_repr(value))
        for callback in without_names(callbacks)
        if isinstance(callback, steering)
        for name, value in sorted(callback.get_params(deep=False).items())
    ]


def _plain_repr(value: Any) -> str:
    """Leave out memory addresses, which differ in the next process."""
    return re.sub(r" at 0x\w+", "", repr(value))


def checkpoint_folder(path: FilePath) -> Path:
    folder = Path(path)
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"checkpoint must name a folder, but {folder} is a file.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def remembered_seed(path: FilePath) -> int:
    """A fit without a random_state still needs the same random numbers to resume."""
    file = checkpoint_folder(path) / "seed.safetensors"
    if not file.exists():
        write_file(file, "checkpoint", secrets.randbits(31))
    return _read(file)


def _read(path: Path) -> Any:
    try:
        return read_file(path, "checkpoint")
    except ValueError as error:
        raise ValueError(f"{error} Delete it to start this fit afresh.") from error
