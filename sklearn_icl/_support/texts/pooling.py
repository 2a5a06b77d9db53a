"""Several vectors for each text, from one pass through a transformer.

A sentence embedding keeps the topic, and drops much of the mood and form that the earlier layers
still have. Shapes: B texts of T tokens.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from sentence_transformers.util import batch_to_device
from sklearn.feature_extraction.text import HashingVectorizer
from torch import Tensor, nn

# How much each view counts before any label is seen.
PRIORS = {
    "embedding": 3.0,
    "middle": 3.0,
    "opening": 1.5,
    "first words": 1.0,
    "last words": 1.0,
    "letters": 1.0,
    "middle neurons": 1.5,
    "last neurons": 1.5,
}
_MIDDLE = 2 / 3  # of the depth
_LETTERS = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 4), n_features=512)


def views(model: Any, texts: list[str], prefix: str, n_leading: int) -> dict[str, np.ndarray]:
    """Return each view as (B, width). The `n_leading` tokens come before a text's own."""
    features = batch_to_device(model.preprocess(texts, prompt=prefix), model.device)
    if "attention_mask" not in features or not isinstance(model[0].auto_model, nn.Module):
        return {"embedding": model.encode(texts, prompt=prefix, show_progress_bar=False)}
    mask = features["attention_mask"].float()
    with _recording(model[0].auto_model, mask) as neurons:
        output = model(features)
    result = {"embedding": output["sentence_embedding"][:, : model.truncate_dim]}
    if layers := output.get("all_layer_embeddings"):
        middle, last = layers[round(_MIDDLE * (len(layers) - 1))].float(), layers[-1].float()
        from_start = mask.cumsum(1) - 1 - n_leading
        from_end = mask.sum(1, keepdim=True) - 1 - mask.cumsum(1)
        result |= {
            # An encoder makes long vectors of the words that matter.
            "middle": _mean(middle, mask * last.norm(dim=2)),
            "opening": _mean(last, mask * _decay(from_start, 4.0)),
            "first words": _mean(middle, mask * _decay(from_start, 2.0)),
            "last words": _mean(last, mask * _decay(from_end, 2.0)),
            "letters": torch.from_numpy(_LETTERS.transform(texts).toarray()),
        }
        result |= neurons
    return {name: each.float().cpu().numpy() for name, each in result.items()}


@contextmanager
def _recording(network: Any, mask: Tensor) -> Iterator[dict[str, Tensor]]:
    """Have the network return its layers, and record two of its feed-forward activations."""
    config = network.config
    neurons: dict[str, Tensor] = {}
    outputs = [x for x in network.modules() if isinstance(x, nn.Linear)]
    width = getattr(config, "hidden_size", None)
    outputs = [x for x in outputs if x.in_features > x.out_features == width]

    def record(name: str, layer: nn.Linear, inputs: tuple[Tensor]) -> None:
        if inputs[0].shape[:2] == mask.shape:
            largest = (inputs[0] * mask[..., None]).amax(1).clamp(min=0)  # as padding would
            neurons[name] = _folded(largest, layer.out_features)

    with ExitStack() as undo:
        undo.callback(setattr, config, "output_hidden_states", config.output_hidden_states)
        config.output_hidden_states = True
        for name, depth in (("middle neurons", _MIDDLE), ("last neurons", 1)) if outputs else ():
            layer = outputs[round(depth * len(outputs)) - 1]
            undo.enter_context(layer.register_forward_pre_hook(partial(record, name)))
        yield neurons


def _mean(tokens: Tensor, weights: Tensor) -> Tensor:
    return (weights[:, None] @ tokens)[:, 0] / weights.sum(1, keepdim=True).clamp(min=1e-9)


def _decay(positions: Tensor, length: float) -> Tensor:
    return (positions >= 0) * (-positions.clamp(0, 40) / length).exp()


def _folded(values: Tensor, width: int) -> Tensor:
    """Adding up columns with alternating signs keeps inner products, up to a small noise."""
    pieces = nn.functional.pad(values, (0, -values.shape[1] % width)).split(width, dim=1)
    return torch.stack([(-1) ** turn * piece for turn, piece in enumerate(pieces)]).sum(0)
