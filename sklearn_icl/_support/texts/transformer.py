"""A sentence-transformers model as a function from texts of any length to their views."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from .pooling import PRIORS, views

_TOKENS_A_BATCH = 2048
_PROMPT_NAMES = ("classification", "Classification", "query")
_WANTS_QUERY = re.compile(
    r"(^|[/-])e5-(small|base|large)(?!-instruct)"
)  # their files do not say so


def load_model(name: str, revision: str | None) -> SentenceTransformer:
    try:
        return SentenceTransformer(name, revision=revision, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"The encoder {name!r} could not be loaded. It must be a folder, or a model on the "
            "Hugging Face Hub that needs no code of its own, and its first use needs a connection. "
            f"To use a model that you have loaded, call set_params(encoder=model). {error}"
        ) from error


class TransformerViews:
    """Returns each view as a matrix of unit vectors, with its prior weight."""

    def __init__(self, model: SentenceTransformer, name: str | None) -> None:
        self.model, self.name = model, name or ""

    @torch.inference_mode()
    def __call__(self, texts: list[str], advance: Callable[[float], Any]) -> list[tuple]:
        model, prefix = self.model.eval(), self._prefix()
        texts = [each.encode(errors="replace").decode() for each in texts]
        if not hasattr(model[0], "auto_model"):  # word vectors, which have no layers and no limit
            advance(len(texts))
            return [(model.encode(texts, prompt=prefix, show_progress_bar=False), 1.0)]
        owners, pieces, lengths = map(np.array, zip(*self._pieces(texts, prefix), strict=True))
        shares = lengths / np.bincount(owners, lengths)[owners]
        n_leading = len(model.tokenizer(prefix.strip())["input_ids"]) - 1
        sums: dict[str, np.ndarray] = {}
        for batch in _batches(lengths):
            some = [texts[owners[at]][slice(*pieces[at])] for at in batch]
            for name, vectors in views(model, some, prefix, n_leading).items():
                if name not in sums:
                    sums[name] = np.zeros((len(texts), vectors.shape[1]), np.float32)
                np.add.at(sums[name], owners[batch], _unit(vectors) * shares[batch, None])
            advance(shares[batch].sum())
        return [(_unit(each), PRIORS[name]) for name, each in sums.items()]

    def _prefix(self) -> str:
        prompts = self.model.prompts
        for name in (self.model.default_prompt_name, *_PROMPT_NAMES):
            if name and prompts.get(name):
                return prompts[name] or ""
        return "query: " if _WANTS_QUERY.search(self.name) else ""

    def _pieces(self, texts: list[str], prefix: str) -> Iterator[tuple[int, tuple, int]]:
        """Yield a text's number, a span of it that the model can read whole, and its tokens."""
        limit = self.model.max_seq_length or np.inf
        spans = [(number, (0, len(text))) for number, text in enumerate(texts)]
        while spans:
            pieces = [prefix + texts[number][slice(*span)] for number, span in spans]
            tokens, shorter = self.model.tokenizer(pieces, verbose=False)["input_ids"], []
            for (number, span), length in zip(spans, map(len, tokens), strict=True):
                if length <= limit or span[1] - span[0] < 2:
                    yield number, span, max(length, 1)
                else:
                    n_pieces = int(1.15 * length / limit) + 1
                    shorter += [(number, each) for each in _cut(texts[number], *span, n_pieces)]
            spans = shorter


def _cut(text: str, start: int, stop: int, n_pieces: int) -> list[tuple[int, int]]:
    """Cut a span into about equal ones, at spaces if there are any nearby."""
    step, edges = (stop - start) / n_pieces, {start, stop}
    for turn in range(1, n_pieces):
        edge = start + round(turn * step)
        space = text.rfind(" ", edge - int(step / 4), edge + 1)
        edges.add(space if space > start else edge)
    return list(pairwise(sorted(edges)))


def _batches(lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Texts of about one length need little padding."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        batch, order = np.split(order, [max(1, _TOKENS_A_BATCH // lengths[order[0]])])
        yield batch


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
