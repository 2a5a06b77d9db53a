"""Nested plain data in a safetensors file: versioned, checksummed and written atomically.

Numeric arrays are the file's tensors. Everything else is JSON in its metadata, where a container
or array is a pair of a tag and its contents.
"""

import hashlib
import json
import os
import secrets
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from ._version import __version__

FilePath: TypeAlias = str | os.PathLike[str]

FORMAT_VERSION = 1


def check_format(version: Any, what: str) -> None:
    if str(version) != str(FORMAT_VERSION):
        raise ValueError(
            f"{what} has format version {version}, but sklearn_icl {__version__} reads only "
            f"version {FORMAT_VERSION}. It was written by a newer release: upgrade sklearn_icl."
        )


def write_file(path: FilePath, kind: str, contents: Any) -> None:
    """Replace the file at `path` in one step, or leave it as it was."""
    tensors: dict[str, np.ndarray] = {}
    metadata = {
        "sklearn_icl": kind,
        "format_version": str(FORMAT_VERSION),
        "written_by": __version__,
        "contents": json.dumps(_pack(contents, tensors)),
    }
    data = safetensors.numpy.save(tensors, metadata | {"sha256": _digest(metadata, tensors)})
    target = Path(os.path.realpath(path))  # a link keeps pointing at the model
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with open(partial, "xb") as file:
            if target.is_file():
                partial.chmod(target.stat().st_mode)  # a private file stays private
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def read_file(path: FilePath, kind: str) -> Any:
    """Return what `write_file` was given, having checked that the file is whole."""
    if Path(path).is_dir():
        raise IsADirectoryError(f"{path} is a folder, not a {kind} file.")
    try:
        with safe_open(os.fspath(path), framework="numpy") as file:
            metadata = dict(file.metadata() or {})
            if metadata.get("sklearn_icl") != kind:
                raise ValueError(f"{path} is not a {kind} file of sklearn_icl, or it is damaged.")
            check_format(metadata.get("format_version"), str(path))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError) as error:
        raise ValueError(
            f"{path} is truncated, damaged or not a {kind} file of sklearn_icl ({error})."
        ) from error
    if metadata.pop("sha256", None) != _digest(metadata, tensors):
        raise ValueError(f"{path} is damaged: it was altered after it was written.")
    return _unpack(json.loads(metadata["contents"]), tensors)


def _digest(metadata: dict[str, str], tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.name} {tensor.shape}".encode())
        digest.update(tensor.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _pack(value: Any, tensors: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, dict):
        return ["dict", {key: _pack(each, tensors) for key, each in value.items()}]
    if isinstance(value, list | tuple):
        tag = "list" if isinstance(value, list) else "tuple"
        return [tag, [_pack(each, tensors) for each in value]]
    if not isinstance(value, np.ndarray):
        raise ValueError(f"{value!r} cannot be stored: only numbers, text and arrays can.")
    if value.dtype.kind in "biuf":
        tensors[name := str(len(tensors))] = np.array(value, order="C")
        return ["tensor", name]
    items = value.view(np.int64) if value.dtype.kind in "mM" else value
    return ["array", [value.dtype.str, _pack(items.tolist(), tensors)]]


def _unpack(packed: Any, tensors: dict[str, np.ndarray]) -> Any:
    match packed:
        case ["dict", items]:
            return {key: _unpack(each, tensors) for key, each in items.items()}
        case ["list", items]:
            return [_unpack(each, tensors) for each in items]
        case ["tuple", items]:
            return tuple(_unpack(each, tensors) for each in items)
        case ["tensor", name]:
            return tensors[name]
        case ["array", [dtype, items]]:
            return np.array(_unpack(items, tensors), dtype=dtype)
    return packed
