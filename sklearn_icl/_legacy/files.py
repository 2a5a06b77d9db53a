"""The JSON of earlier files, in today's form. Each value in it is a pair of a tag and contents."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._core.files import parse_json


def upgraded_contents(
    metadata: dict[str, str], tensors: dict[str, np.ndarray], version: int
) -> Any:
    if version == 1:
        return _tagged(json.loads(metadata["contents"]))
    packed = parse_json(metadata, tensors, version)
    if version == 2:
        _name_our_networks(packed)
    return packed


def _tagged(description: Any) -> Any:
    """Format 1 has no tag for objects: the model is one, as is every dict among its parameters."""
    _, parameters = description[1].get("parameters", ["dict", {}])
    for name, value in parameters.items():
        if isinstance(value, list) and value[0] == "dict":
            parameters[name] = _tagged(value)
    return ["object", description]


def _name_our_networks(packed: Any) -> None:
    """Format 2 called any class code. If it was one of the package's, a fit noted its name."""
    dicts = list(_dicts(packed))
    fitted = [each.get("network") for each in dicts]
    for each in dicts:
        if each.get("class") == "code" and each["name"] in fitted:
            each["class"] = "network"


def _dicts(packed: Any) -> Iterator[dict[str, Any]]:
    if isinstance(packed, dict):
        yield packed
        packed = list(packed.values())
    if isinstance(packed, list):
        for each in packed:
            yield from _dicts(each)
