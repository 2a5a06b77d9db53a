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
    layers, mask = _layers(model[0].auto_model), features.get("attention_mask")
    if not layers or mask is None:
        return {"embedding": model.encode(texts, prompt=prefix, show_progress_bar=False)}
    with _recording(layers[round(_MIDDLE * len(layers)) - 1], layers[-1], mask) as recorded:
        output = model(features)
    middle, last = recorded.pop("middle").float(), output["token_embeddings"].float()
    from_start = mask.cumsum(1) - 1 - n_leading
    from_end = mask.sum(1, keepdim=True) - 1 - mask.cumsum(1)
    result = {
        "embedding": output["sentence_embedding"][:, : model.truncate_dim],
        # An encoder makes long vectors of the words that matter.
        "middle": _mean(middle, mask * last.norm(dim=2)),
        "opening": _mean(last, mask * _decay(from_start, 4.0)),
        "first words": _mean(middle, mask * _decay(from_start, 2.0)),
        "last words": _mean(last, mask * _decay(from_end, 2.0)),
        "letters": torch.from_numpy(_LETTERS.transform(texts).toarray()),
    }
    return {name: each.float().cpu().numpy() for name, each in (result | recorded).items()}


def _layers(network: Any) -> list[nn.Module]:
    modules = network.modules() if isinstance(network, nn.Module) else ()
    depth = getattr(network.config, "num_hidden_layers", None)
    return next((list(x) for x in modules if isinstance(x, nn.ModuleList) and len(x) == depth), [])


@contextmanager
def _recording(middle: nn.Module, last: nn.Module, mask: Tensor) -> Iterator[dict[str, Tensor]]:
    """Record the middle layer's output, and how far each feed-forward neuron of both ever fires.

    Asking transformers for the hidden states would leave hooks behind that cannot be pickled.
    """
    recorded: dict[str, Tensor] = {}

    def record_output(layer: nn.Module, inputs: Any, output: Any) -> None:
        recorded["middle"] = output[0] if isinstance(output, tuple) else output

    def record_neurons(name: str, layer: nn.Linear, inputs: tuple[Tensor]) -> None:
        if inputs[0].shape[:2] == mask.shape:
            largest = (inputs[0] * mask[..., None]).amax(1).clamp(min=0)  # as padding would
            recorded[name] = _folded(largest, layer.out_features)

    with ExitStack() as hooks:
        hooks.enter_context(middle.register_forward_hook(record_output))
        for name, layer in (("middle neurons", middle), ("last neurons", last)):
            linears = [x for x in layer.modules() if isinstance(x, nn.Linear)]
            for linear in [x for x in linears if x.in_features > x.out_features][-1:]:
                hooks.enter_context(linear.register_forward_pre_hook(partial(record_neurons, name)))
        yield recorded


def _mean(tokens: Tensor, weights: Tensor) -> Tensor:
    return (weights[:, None] @ tokens)[:, 0] / weights.sum(1, keepdim=True).clamp(min=1e-9)


def _decay(positions: Tensor, length: float) -> Tensor:
    return (positions >= 0) * (-positions.clamp(0, 40) / length).exp()


def _folded(values: Tensor, width: int) -> Tensor:
    """Adding up columns with alternating signs keeps inner products, up to a small noise."""
    pieces = nn.functional.pad(values, (0, -values.shape[1] % width)).split(width, dim=1)
    return torch.stack([(-1) ** turn * piece for turn, piece in enumerate(pieces)]).sum(0)
