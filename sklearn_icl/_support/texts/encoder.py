"""The `encoder` parameter: which model it names, and the vectors that it has already given."""

import hashlib
import os
import sys
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ..._core.arrays import dense
from ..._core.inputs import check_rows, from_tensor

DEFAULT_ENCODER = ("intfloat/e5-small-v2", "ffb93f3bd4047442299a41ebb6fa998a38507c52")
_MOST_CACHED = 2**26  # numbers, for each encoder
_TOLERANCE = 0.02  # of a vector's length; another device or precision changes far less
_CHECKED_IN_TURN = 16
_PROBE = "Any sentence will do, if it is long enough to show where a model stops reading. " * 40
_LOCK = threading.RLock()
_CACHES: "weakref.WeakSet[_Cache]" = weakref.WeakSet()

Advance = Callable[[float], Any]


class TextEncoder:
    """Nothing is loaded before the first text. `pinned` is the name and revision of a past fit."""

    def __init__(self, parameter: Any, pinned: tuple | None = None, *, is_wanted: bool = True):
        self.parameter, self.is_wanted = _plain(parameter), is_wanted
        if not (parameter is None or isinstance(self.parameter, str) or callable(parameter)):
            raise ValueError(
                "encoder must be the name or folder of a sentence-transformers model, such a "
                f"model, or a function from a list of texts to an array; got {parameter!r}."
            )
        self.pinned = pinned

    def stands_for(self, parameter: Any) -> bool:
        parameter = _plain(parameter)
        return parameter is self.parameter or (
            type(parameter) is str and parameter == self.parameter
        )

    @cached_property
    def cache(self) -> "_Cache":
        with _LOCK:
            if callable(self.parameter):
                return _cache_of_object(_ByIdentity(self.parameter))
            given = DEFAULT_ENCODER if self.parameter is None else (self.parameter, None)
            name, revision = given if os.path.isdir(given[0]) else self.pinned or given
            if not os.path.isdir(name):
                return _cache_of_name(name, revision, None)
            changed = max(each.stat().st_mtime_ns for each in [Path(name), *Path(name).rglob("*")])
            return _cache_of_name(os.path.abspath(name), None, changed)

    @property
    def source(self) -> tuple | None:
        """The name and revision by which the model can be loaded again, if they are known."""
        return self.cache.source if "cache" in vars(self) else self.pinned

    def forget(self, texts: Iterable[str]) -> None:
        keys = set(map(_key, texts))
        with _LOCK:
            for cache in _CACHES:
                for key in keys & cache.vectors.keys():
                    del cache.vectors[key]

    def views(self, text: str) -> list[list[Any]]:
        """Return the width of each view, and its share of the prior weight."""
        self([text])
        return self.cache.views

    def __call__(
        self, texts: list[str], known: dict[str, np.ndarray] | None = None, advance: Any = None
    ) -> np.ndarray:
        """Return the texts' views side by side. The `known` texts must keep their vectors."""
        known = known or {}
        with _LOCK:
            vectors = self.cache.vectors_of([*known, *texts], advance or (lambda n: None))
        if not all(map(_is_same, known.values(), vectors)):
            raise ValueError(
                "The encoder gives other vectors than it did when this classifier was fitted, so "
                "they cannot be compared. Hand over the earlier one with set_params(encoder=...), "
                "or fit again."
            )
        return vectors[len(known) :]


def stored_form(parameter: Any) -> Any:
    """A loaded model is stored by its name, unless that name gives another model, or none."""
    if not _is_model(parameter) or not (source := _source_of(parameter))[0]:
        return _plain(parameter)
    known = {_PROBE: TextEncoder(parameter)([_PROBE])[0]}
    try:
        TextEncoder(source[0], source)([], known)
    except ValueError:
        return parameter
    return source[0]


class _Cache:
    """A user can change a function or a loaded model, so one known text is then encoded anew."""

    def __init__(self, encode: Callable[..., list], source: tuple | None, *, may_change: bool):
        self.encode, self.source, self.may_change = encode, source, may_change
        self.vectors: OrderedDict[bytes, np.ndarray] = OrderedDict()
        self.n_calls = 0
        _CACHES.add(self)
        self.views: list[list[Any]] = []

    def vectors_of(self, texts: list[str], advance: Advance) -> np.ndarray:
        keys = {text: _key(text) for text in texts}
        found = {text: self.vectors[key] for text, key in keys.items() if key in self.vectors}
        checked = self._to_check(found) if self.may_change else []
        new = self._encoded(checked + [text for text in keys if text not in found], advance)
        if not all(_is_same(found[text], new[text]) for text in checked):
            self.vectors.clear()
            found = self._encoded([text for text in found if text not in new], advance)
        advance(max(0, len(texts) - len(new)))
        found |= new
        if len({len(each) for each in found.values()}) > 1:
            raise ValueError("The encoder gives vectors of another length at each call.")
        for text, vector in found.items():
            self.vectors[keys[text]] = vector
            self.vectors.move_to_end(keys[text])
        while len(self.vectors) * len(vector) > _MOST_CACHED:
            self.vectors.popitem(last=False)
        return np.array([found[text] for text in texts])

    def _to_check(self, found: dict[str, np.ndarray]) -> list[str]:
        """The shortest texts take turns, unless their vectors are zeros, which prove little."""
        texts = [text for text, vector in found.items() if vector.any()] or found
        shortest, self.n_calls = sorted(texts, key=len)[:_CHECKED_IN_TURN], self.n_calls + 1
        return [shortest[self.n_calls % len(shortest)]] if found else []

    def _encoded(self, texts: list[str], advance: Advance) -> dict[str, np.ndarray]:
        if not texts:
            return {}
        matrices, priors = zip(*self.encode(texts, advance), strict=True)
        self.views = [[x.shape[1], p / sum(priors)] for x, p in zip(matrices, priors, strict=True)]
        return dict(zip(texts, map(np.copy, np.hstack(matrices)), strict=True))


@dataclass(eq=False)
class _ByIdentity:
    value: Any

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.value is self.value


@lru_cache(maxsize=3)
def _cache_of_name(name: str, revision: str | None, changed: int | None) -> _Cache:
    transformer = _transformer_module()
    model = transformer.load_model(name, revision)
    source = name, revision or (None if changed else _source_of(model)[1])
    return _Cache(transformer.TransformerViews(model, name), source, may_change=False)


@lru_cache(maxsize=3)
def _cache_of_object(encoder: _ByIdentity) -> _Cache:
    if not _is_model(encoder.value):
        return _Cache(partial(_of_function, encoder.value), None, may_change=True)
    source = _source_of(encoder.value)
    encode = _transformer_module().TransformerViews(encoder.value, source[0])
    return _Cache(encode, source if source[0] else None, may_change=True)


def _transformer_module() -> Any:
    try:
        return import_module(".transformer", __package__)
    except ImportError as error:
        raise ImportError(
            "Texts need sentence-transformers. Install it with: pip install "
            '"sentence-transformers>=6". Or give encoder= a function from texts to vectors.'
        ) from error


def _of_function(function: Callable[..., Any], texts: list[str], advance: Advance) -> list[tuple]:
    result = dense(from_tensor(function(texts)))
    try:
        vectors = check_rows(result)
    except ValueError as error:
        raise ValueError(f"The encoder must return a matrix of finite numbers. {error}") from error
    if len(vectors) != len(texts):
        raise ValueError(f"The encoder returned {len(vectors)} vectors for {len(texts)} texts.")
    advance(len(texts))
    return [(vectors, 1.0)]


def _source_of(model: Any) -> tuple[str | None, str | None]:
    card, network = model.model_card_data, getattr(model[0], "auto_model", None)
    folder = network.config.name_or_path if network is not None else ""
    if os.path.isdir(folder):
        return os.path.abspath(folder), None
    return card.base_model or folder or None, card.base_model_revision


def _is_model(value: Any) -> bool:
    module = sys.modules.get("sentence_transformers")
    return isinstance(value, getattr(module, "SentenceTransformer", ()))


def _plain(parameter: Any) -> Any:
    return os.fspath(parameter) if isinstance(parameter, os.PathLike) else parameter


def _is_same(first: np.ndarray, second: np.ndarray) -> bool:
    limit = _TOLERANCE * np.linalg.norm(first)
    return first.shape == second.shape and bool(np.linalg.norm(first - second) <= limit)


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
