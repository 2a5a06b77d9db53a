"""Nested plain data in a safetensors file: versioned, checksummed and written atomically.

Numeric arrays are the file's tensors. Everything else is JSON, in which a container, array or
described object is a pair of a tag and its contents. The JSON is a tensor of bytes too, because the
metadata cannot exceed 100 MB.
"""

import hashlib
import json
import os
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from .._version import __version__
from .formats import FORMAT_VERSION, check_format

FilePath: TypeAlias = str | os.PathLike[str]


def _refuse(value: Any) -> Any:
    raise ValueError(f"{value!r} cannot be stored: only numbers, text and arrays can.")


def write_file(
    path: FilePath, kind: str, contents: Any, describe: Callable[[Any], Any] = _refuse
) -> None:
    """Replace the file in one step, or leave it as it was. `describe` makes objects plain."""
    tensors: dict[str, np.ndarray] = {}
    text = json.dumps(_pack(contents, tensors, describe))
    tensors["contents"] = np.frombuffer(text.encode(), dtype=np.uint8)
    metadata = {
        "sklearn_icl": kind,
        "format_version": str(FORMAT_VERSION),
        "written_by": __version__,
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


def parse_json(metadata: dict[str, str], tensors: dict[str, np.ndarray], version: int) -> Any:
    return json.loads(tensors["contents"].tobytes())


def read_file(
    path: FilePath,
    kind: str,
    rebuild: Callable[[Any, int], Any] | None = None,
    parse: Callable[..., Any] = parse_json,
) -> Any:
    """Return what a whole file holds. `rebuild` gets each description, and the format version."""
    if Path(path).is_dir():
        raise IsADirectoryError(f"{path} is a folder, not a {kind} file.")
    try:
        with safe_open(os.fspath(path), framework="numpy") as file:
            metadata = dict(file.metadata() or {})
            if metadata.get("sklearn_icl") != kind:
                raise ValueError(f"{path} is not a {kind} file of sklearn_icl, or it is damaged.")
            version = check_format(metadata.get("format_version"), str(path))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError) as error:
        raise ValueError(
            f"{path} is not a {kind} file of sklearn_icl, or it is truncated or damaged ({error}). "
            "A file that pickle or joblib wrote must be opened by them."
        ) from error
    if metadata.pop("sha256", None) != _digest(metadata, tensors):
        raise ValueError(f"{path} is damaged: it was altered after it was written.")

    def unpack(packed: Any) -> Any:
        match packed:
            case ["dict", items]:
                return {key: unpack(each) for key, each in items.items()}
            case ["pairs", items]:
                return dict(unpack(items))
            case ["list", items]:
                return [unpack(each) for each in items]
            case ["tuple", items]:
                return tuple(unpack(each) for each in items)
            case ["tensor", name]:
                return tensors[name]
            case ["array", [dtype, items]]:
                return np.array(unpack(items), dtype=dtype)
            case ["object", description] if rebuild is not None:
                return rebuild(unpack(description), version)
        return packed

    return unpack(parse(metadata, tensors, version))


def _digest(metadata: dict[str, str], tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.name} {tensor.shape}".encode())
        digest.update(tensor.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _pack(value: Any, tensors: dict[str, np.ndarray], describe: Callable[[Any], Any]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):  # JSON would turn such keys into text
            return ["pairs", _pack(list(value.items()), tensors, describe)]
        return ["dict", {key: _pack(each, tensors, describe) for key, each in value.items()}]
    if isinstance(value, list | tuple):
        tag = "list" if isinstance(value, list) else "tuple"
        return [tag, [_pack(each, tensors, describe) for each in value]]
    if not isinstance(value, np.ndarray):
        return ["object", _pack(describe(value), tensors, describe)]
    if not value.dtype.isnative:  # the digest is of the bytes that are read back
        value = value.astype(value.dtype.newbyteorder("="))
    if value.dtype.kind in "biuf":
        tensors[name := str(len(tensors))] = np.array(value, order="C")
        return ["tensor", name]
    items = value.view(np.int64) if value.dtype.kind in "mM" else value
    dtype = "T" if value.dtype.kind == "T" else value.dtype.str
    return ["array", [dtype, _pack(items.tolist(), tensors, describe)]]
