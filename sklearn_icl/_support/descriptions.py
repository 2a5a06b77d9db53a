"""The `descriptions` parameter: what each class means, as vectors in the space of the rows."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from narwhals.dependencies import is_pandas_series

from .._core.arrays import dense
from .._core.inputs import check_rows, from_tensor
from .._core.warnings import warn
from .._tables.names import folded
from ..prompts._labels import check_labels
from .base_scores.descriptions import DescribedBlock, described_blocks
from .support import Support
from .texts.columns import texts_of
from .texts.encoder import TextEncoder


@dataclass(frozen=True)
class Descriptions:
    vectors: np.ndarray  # a row for each class, with all views if all are texts, or zeros
    width: int  # of the first view, which is all that a vector has
    known: dict[str, np.ndarray]  # one of the texts with its vector, if there are any
    fits_vectors: bool  # whether the user has said that vectors in X are in the same space

    @classmethod
    def of(cls, given: dict[int, Any], n_classes: int, encoder: TextEncoder, known: Any) -> Self:
        """`given` is by the class's position. Several texts or vectors count as their mean."""
        given = {at: _checked(each) for at, each in given.items()}
        texts = [text for each in given.values() if isinstance(each, list) for text in each]
        encoded = dict(zip(texts, encoder(texts, known), strict=True)) if texts else {}
        widths = {each.shape[1] for each in given.values() if not isinstance(each, list)}
        widths |= {encoder.cache.views[0][0]} if texts else set()
        if len(widths) > 1:
            raise ValueError(f"descriptions must be vectors of one length; got {sorted(widths)}.")
        width = widths.pop()
        if blank := [text for text, vector in encoded.items() if not vector.any()]:
            raise ValueError(f"The encoder gives only zeros for the description {blank[0]!r}.")
        has_views = all(isinstance(each, list) for each in given.values())
        vectors = np.zeros((n_classes, len(encoded[texts[0]]) if has_views else width), np.float32)
        for at, each in given.items():
            mean = np.mean([encoded[text] for text in each] if isinstance(each, list) else each, 0)
            vectors[at] = mean[: vectors.shape[1]]
        fits_vectors = not texts or encoder.parameter is not None
        return cls(vectors, width, {text: encoded[text] for text in texts[:1]}, fits_vectors)

    def blocks(self, support: Support) -> list[DescribedBlock]:
        """Descriptions speak of the columns of texts, and of any vectors in the same space."""
        layout, first = support.layout, self.vectors[:, : self.width]
        fields = dict(enumerate(support.fields or []))
        found = {
            at: self.vectors
            for at, each in fields.items()
            if each["kind"] == "text" and each["views"][0][0] == self.width
        }
        if self.fits_vectors and not (found and self.known):
            found |= {
                at: first
                for at, each in fields.items()
                if each["kind"] == "vector" and each["width"] == self.width
            }
            found |= {0: first} if layout.is_plain and len(layout.parts) == self.width else {}
        if found:
            return described_blocks(layout, found)
        if not self.fits_vectors or (self.known and not layout.is_plain):
            raise ValueError(
                "descriptions are texts, but no column of X is read as text. If X holds vectors, "
                "name the encoder that made them with encoder=, or describe the classes by vectors."
            )
        raise ValueError(
            f"descriptions are vectors of {self.width} numbers, but X has no such vectors or texts."
        )


def further_classes(descriptions: Any, labels: np.ndarray, other: Any) -> np.ndarray:
    """Return the classes that a dict describes beside these `labels`."""
    if not _is_by_label(descriptions):
        return labels[:0]
    if not (keys := list(descriptions.keys())):
        raise ValueError("descriptions is empty. Leave it out, or describe at least one class.")
    if other is not None and other in keys:
        raise ValueError(f"descriptions names {other!r}, which stands for no class. Leave it out.")
    keys = check_labels(keys, "descriptions").tolist()
    further, missing = set(keys).difference(labels.tolist()), set(labels.tolist()) - {*keys, other}
    spelled = {folded(_words(str(label))): label for label in missing}
    for key in further:
        if (label := spelled.get(folded(_words(str(key))))) is not None:
            raise ValueError(f"descriptions names {key!r}, but y spells that class {label!r}.")
    if 0 < len(further) == len(missing):
        warn(
            f"descriptions adds the classes {sorted(further)[:5]}, and lacks {sorted(missing)[:5]} "
            "of y. If a wrapper has renumbered y, give a list in the order of the sorted labels."
        )
    return check_labels(sorted(further), "descriptions") if further else labels[:0]


def by_position(descriptions: Any, classes: np.ndarray, other: Any) -> dict[int, Any]:
    """Return each description under the position of its class among the sorted `classes`."""
    places = {label: at for at, label in enumerate(classes.tolist()) if label != other}
    if _is_by_label(descriptions):
        if unknown := [each for each in descriptions.keys() if each not in places]:  # noqa: SIM118
            raise ValueError(f"descriptions names {unknown[0]!r}, but the tags are {[*places]}.")
        return {places[label]: each for label, each in descriptions.items()}
    if isinstance(descriptions, str) and descriptions == "labels":
        if not all(isinstance(label, str) for label in places):
            raise ValueError(
                "descriptions='labels' needs labels that are words, but they are numbers, perhaps "
                "because a wrapper has recoded them. Give a list in the order of the sorted labels."
            )
        return {at: _words(label) for label, at in places.items()}
    descriptions = dense(from_tensor(descriptions))
    descriptions = np.asarray(descriptions) if hasattr(descriptions, "__array__") else descriptions
    if not isinstance(descriptions, list | tuple | np.ndarray):
        raise ValueError(
            f"descriptions must be None, 'labels', a dict or a list; got {descriptions!r}."
        )
    if len(descriptions) != len(places):
        raise ValueError(
            f"descriptions has {len(descriptions)} entries, but there are {len(places)} classes, "
            "not counting `other`. A dict can describe only some classes, or further ones."
        )
    return dict(zip(places.values(), descriptions, strict=True))


def _checked(description: Any) -> Any:
    """Return a list of texts, or a matrix."""
    description = dense(from_tensor(description))
    entries = [description] if isinstance(description, str) else description
    entries = np.atleast_1d(entries) if hasattr(entries, "__array__") else entries
    if isinstance(entries, list | tuple | np.ndarray) and len(entries):
        if not any(isinstance(each, str) for each in entries):
            vectors = np.atleast_2d(entries)
            if vectors.dtype.kind in "biuf" and np.isfinite(vectors).all() and vectors.any():
                return check_rows(vectors)
        elif all(isinstance(each, str) and each.strip() for each in entries):
            return texts_of("descriptions", list(entries)).tolist()
    raise ValueError(
        "A description must be a text that is not empty, a list of such texts, or a vector of "
        f"finite numbers that are not all 0; got {description!r}."
    )


def _is_by_label(descriptions: Any) -> bool:
    return isinstance(descriptions, Mapping) or is_pandas_series(descriptions)


def _words(label: str) -> str:
    """Turn "card_arrival" and "CardArrival" into words."""
    return re.sub(r"_+|(?<=[a-z])(?=[A-Z][a-z])", " ", label)
