"""How the fitted state of each earlier format becomes that of the next."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._core.class_names import stored_class
from .._tables.familiar import seen_in

_MEMBER_CLASSES_OF_1 = {"transformer": "ICLTransformerClassifier", "mlp": "ICLMLPClassifier"}
_WEIGHTS_OF_2 = {
    "tilt": "logit_offset",
    "describe.cells.weight": "describe.keys.weight",
    "describe.cells.bias": "describe.keys.bias",
}


def upgraded_state(estimator: Any, fitted: dict[str, Any], version: int) -> dict[str, Any]:
    """Return an estimator's fitted state in the current format."""
    steps: dict[int, Callable[[dict[str, Any]], dict[str, Any]]]  # by the version that they convert
    if "members" in fitted:
        steps = {1: _few_shot_of_1, 2: _few_shot_of_2, 3: _few_shot_of_3}
    elif "network" in fitted:
        steps = {1: _network_of_1, 2: _network_of_2, 3: _network_of_3, 4: _network_of_4}
    else:
        steps = {3: partial(_in_context_of_3, estimator), 4: _in_context_of_4}
    for earlier, step in steps.items():
        if earlier >= version:
            fitted = step(fitted)
    return fitted


def _in_context_of_4(fitted: dict[str, Any]) -> dict[str, Any]:
    """It held a copy of the weights for version 1 of the base scores, unless it made a prompt."""
    fitted = dict(fitted)
    fitted["base_scores_version"] = None if fitted.pop("pretrained") is None else 1
    support = fitted["support"]
    rows, kept = support["rows"], np.flatnonzero(support["weights"])  # it stored the others too
    if isinstance(rows, dict):
        matrix = csr_array(tuple(rows["parts"]), tuple(rows["shape"]))[kept]
        parts = [matrix.data, matrix.indices, matrix.indptr]
        rows = {"parts": parts, "shape": [len(kept), rows["shape"][1]]}
    else:
        rows = rows[kept]
    numbers = {"numbers": kept, "n_given": len(support["labels"]), "fields": None, "rows": rows}
    support = support | numbers | {name: support[name][kept] for name in ("labels", "weights")}
    return fitted | {"support": support, "classes": np.unique(support["labels"]), "encoder": None}


def _network_of_4(fitted: dict[str, Any]) -> dict[str, Any]:
    """The MLP had no intercepts, and nothing was kept of what the counts of the classes tell."""
    weights = dict(fitted["weights"])
    for key, crosstalk in fitted["weights"].items():
        owner = key.removesuffix("crosstalk")
        if owner != key and f"{owner}first_of_columns.weight" in weights:
            weights[f"{owner}intercepts"] = np.zeros(len(crosstalk), np.float32)
    later_fields = {"own_class": False, "true_queries": False, "counts": None}
    return _metric_of_4(fitted | later_fields | {"weights": weights})


def _metric_of_4(fitted: dict[str, Any]) -> dict[str, Any]:
    """A metric on its own was a default network with ``metric="alone"``."""
    network = fitted["network"]
    arguments = getattr(network, "keywords", {}) | fitted["arguments"]  # those of a partial too
    if arguments.get("metric") != "alone":
        return fitted
    kind = stored_class(network) if isinstance(network, str) else getattr(network, "func", network)
    n_heads = arguments.get("n_heads", 4 * issubclass(kind, stored_class("EvidenceTransformer")))
    kept = ("n_features", "n_classes", "n_context", "epsilon", "width", "depth")
    arguments = {name: arguments[name] for name in kept} | {"n_heads": n_heads}
    return fitted | {"network": "MetricNetwork", "arguments": arguments}


def _in_context_of_3(classifier: Any, fitted: dict[str, Any]) -> dict[str, Any]:
    """It read its examples as a prompt and applied no priors. Its model upgrades itself."""
    classifier.priors = "uniform"
    rows = fitted["support"] + (fitted["model"] or classifier.model)._fit.slots.origin
    support = {"rows": rows, "labels": fitted["labels"], "weights": np.ones(len(rows))}
    return {
        "support": support | {"unlabelled": rows[:0]},
        "model": fitted["model"] or "parameter",
        "pretrained": None,
        "priors": "uniform",
        "other": None,
        "other_share": 0.1,
        "column_names": fitted["column_names"],
    }


def _few_shot_of_3(fitted: dict[str, Any]) -> dict[str, Any]:
    reader = dict(fitted["reader"])
    name = "TableReaderOf1" if reader.pop("is_of_format_1") else "TableReader"
    reader["encoders"] = list(map(_encoder_of_3, reader["encoders"]))
    fitted = fitted | {"reader": reader, "reader_class": name, "n_fitted": 0}
    if "scale" not in fitted:
        return fitted
    return fitted | {"members": list(map(_network_of_3, fitted["members"]))}


def _encoder_of_3(encoder: dict[str, Any]) -> dict[str, Any]:
    """An encoder that was fitted before format 3 kept only the range of what it saw, if that."""
    encoder = {"missing_share": 1} | encoder
    scaled_range = encoder.pop("range", None)
    if scaled_range is None or "seen" in encoder:
        return encoder
    centre, scale = encoder["origin"] + encoder["centre"], encoder["scale"]
    ends = [centre + (each * scale if np.isfinite(scale) else 0) for each in scaled_range]
    return encoder | {"seen": seen_in(np.array(ends)) | {"least_size": 0.0}}


def _network_of_3(fitted: dict[str, Any]) -> dict[str, Any]:
    name, arguments, weights = fitted["network"], dict(fitted["arguments"]), dict(fitted["weights"])
    fitted = fitted | {"runs": [_run_of_3(fitted["continuation"])], "decisions": []}
    if name not in ("HistoryClassifier", "HistoryQuantiles"):
        return fitted | {"weights": _shares_of_3(weights)}
    arguments.pop("own_noise", None)
    if not arguments.pop("has_ranges", False):  # it was fitted in format 2
        # With ranges of no width, straight effects read the clipped z-scores.
        weights["describe.ranges"] = np.stack([weights["describe.scaler.mean"]] * 2)
        if name == "HistoryQuantiles":
            weights["evidence.noise_spread"] = np.ones((), np.float32)
        name += "Of2"
    return fitted | {"network": name, "arguments": arguments, "weights": weights}


def _run_of_3(continuation: dict[str, Any]) -> list[Any]:
    epochs = continuation["history"]
    losses = [epoch["valid_loss"] for epoch in epochs if "valid_loss" in epoch]
    seconds = sum(epoch.get("dur", 0.0) for epoch in epochs)
    return ["network", continuation["step"], seconds, min(losses, default=None), "not recorded"]


def _shares_of_3(weights: dict[str, Any]) -> dict[str, Any]:
    """The bank kept the columns' share apart from its own, and a metric was simply added."""
    for key in list(weights):
        if key.endswith("bank.share_of_columns"):
            shares = key.replace("share_of_columns", "shares")
            weights[shares] = np.append(weights.pop(key), weights[shares])
        elif key.endswith("metric.discriminant.axes"):
            weights[key.replace("discriminant.axes", "shares")] = np.ones(2, np.float32)
    return weights


def _few_shot_of_2(fitted: dict[str, Any]) -> dict[str, Any]:
    n = len(fitted["known_rows"]["groups"])
    unlinked = {"links": np.empty((n, 0), np.uint64), "keys": np.empty(0, "U1")}
    unlinked["credits"] = np.empty((n, 0, 0), np.float32)
    fitted = fitted | {"known_rows": fitted["known_rows"] | unlinked, "crossed": None}
    if "scale" not in fitted:  # a classifier's members are estimators, and upgrade themselves
        return fitted
    scale = _renamed(fitted["scale"], {"is_bent": "is_warped"})
    return fitted | {"scale": scale, "members": list(map(_network_of_2, fitted["members"]))}


def _network_of_2(fitted: dict[str, Any]) -> dict[str, Any]:
    continuation = dict(fitted["continuation"])
    fitted = fitted | {"scaling": continuation.pop("scaling", {}), "continuation": continuation}
    fitted |= {"feature_names": None, "origin": np.zeros(1), "ranges": None, "split_state": None}
    if fitted["network"] not in ("HistoryTransformer", "HistoryMLP", "HistoryQuantiles"):
        return fitted
    arguments = _renamed(fitted["arguments"], {"restraint": "l1_factor"})
    weights = _renamed(fitted["weights"], _WEIGHTS_OF_2)
    continuation["moments"] = _renamed(continuation["moments"], _WEIGHTS_OF_2)
    if fitted["network"] == "HistoryQuantiles":  # it held these parts of a classifier, unused
        del arguments["epsilon"], weights["logit_offset"], weights["describe.start_stretch"]
    else:
        fitted["network"], arguments["epsilon"] = "HistoryClassifier", fitted["epsilon"]
    return fitted | {"arguments": arguments, "weights": weights}


def _renamed(values: dict[str, Any], new_names: dict[str, str]) -> dict[str, Any]:
    return {new_names.get(name, name): value for name, value in values.items()}


def _network_of_1(fitted: dict[str, Any]) -> dict[str, Any]:
    arguments = fitted["arguments"]
    return fitted | {
        "epsilon": arguments["epsilon"],
        "exchangeable": not arguments.get("positions", True),
        "every_position": False,
        "symmetric_classes": not arguments.get("class_identity", True),
        "continuation": fitted["continuation"] | {"frozen": []},
        "probe": None,
    }


def _few_shot_of_1(fitted: dict[str, Any]) -> dict[str, Any]:
    reader = {name: fitted[name] for name in ("column_names", "order", "order_reading")}
    later_fields = {"spelling": "format 1", "origin": 0.0, "blanks": [], "lenient": False}
    reader |= {
        "group": [fitted["group"]],
        "id_digits": [None],
        "encoders": [each | later_fields for each in fitted["encoders"]],
        "is_of_format_1": True,
    }
    times = fitted["known_rows"]["times"]
    # The order in which the rows were given was not kept.
    rows = {"times": np.c_[times, np.zeros_like(times)], "numbers": np.full(len(times), -1)}
    return {
        "reader": reader,
        "known_rows": fitted["known_rows"] | rows,
        "n_given": len(times),
        "members": [_member_of_1(each) for each in fitted["members"]],
    }


def _member_of_1(state: dict[str, Any]) -> Any:
    limits = state["constraints"]
    constraints = None if limits is None else stored_class("PaperConstraints")(**limits)
    attributes = state["parameters"] | {"constraints": constraints}
    member = object.__new__(stored_class(_MEMBER_CLASSES_OF_1[state["class"]]))
    member.__setstate__({"format_version": 1, "attributes": attributes, "fitted": state["fitted"]})
    return member
