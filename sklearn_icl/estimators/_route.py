"""Which way a fit takes: a new network on prompts, a metric on episodes, or a warm start."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._utils import check_weights, generator_at
from ..nn import NetworkSpec
from ..prompts import PromptLayout, Slots, encode_labels
from ..tasks import EpisodeTasks
from ._data import TrainingData, from_arrays
from ._episode_fitting import fit_episodes
from ._episodes import Episodes
from ._fitting import PromptFit, fit_network
from ._parameters import Parameters
from ._slots import read_slots, slot_names
from ._streams import from_tasks, split_classes
from ._warm_start import continued_names, continued_slots, refit_network


@dataclass(frozen=True)
class Route:
    parameters: Parameters
    previous: PromptFit | None  # of a warm start
    rng: np.random.Generator
    split_rng: np.random.Generator  # chooses what is held out
    split_state: dict[str, Any]

    @classmethod
    def of(
        cls, parameters: Parameters, previous: PromptFit | None, rng: np.random.Generator
    ) -> Self:
        """A warm start draws other batches than the stage before, but holds out the same data."""
        state = dict(rng.bit_generator.state)
        if previous is None:
            return cls(parameters, None, rng, rng, state)
        state = previous.split_state or state
        rng = np.random.default_rng([int(rng.integers(2**31)), previous.n_prompts])
        return cls(parameters, previous, rng, generator_at(state), state)

    def of_arrays(self, X: np.ndarray, y: np.ndarray, sample_weight: Any, groups: Any) -> PromptFit:
        slots = self._slots(X, y, self.parameters._stated_length)
        data = from_arrays(
            X,
            y,
            slots,
            sample_weight=sample_weight,
            groups=groups,
            validation_fraction=self.parameters.validation_fraction,
            rng=self.split_rng,
            order_seed=None if self.previous is None else int(self.rng.integers(2**31)),
        )
        weights = check_weights(sample_weight, len(X))
        rows, spec = np.flatnonzero(weights), self._episode_spec(slots.layout)
        if spec is not None and not np.ptp(weights[rows]):
            episodes = Episodes.of_prompts(X, rows, encode_labels(y, slots.labels), slots)
            if episodes is not None:
                return self._on_episodes(spec, episodes, slots, len(rows))
        return self._on_prompts(data)

    def of_tasks(self, tasks: Any, n_context: int) -> PromptFit:
        fraction, rng = self.parameters.validation_fraction, self.rng
        if not isinstance(tasks, EpisodeTasks):
            held_out = None if fraction is None else tasks
            return self._on_prompts(from_tasks(tasks, held_out, n_context, self._slots, rng))
        feature_names = continued_names(self.previous, tasks._column_names)
        layout = PromptLayout(tasks.n_features, tasks.n_classes, n_context)
        if (spec := self._episode_spec(layout)) is None:
            parts = split_classes(tasks, fraction, self.split_rng)
            fit = self._on_prompts(from_tasks(*parts, n_context, self._slots, rng))
        else:
            names = slot_names(tasks.n_classes, self.parameters.classes)
            episodes = Episodes.of_tasks(tasks, n_context, rng)
            fit = self._on_episodes(spec, episodes, Slots(layout, names, tasks._origin), None)
        return replace(fit, feature_names=feature_names)

    def _slots(self, X: np.ndarray, y: np.ndarray, n_context: int | None) -> Slots:
        if self.previous is not None:
            return continued_slots(self.previous, X, y, n_context, self.parameters.classes)
        return read_slots(X, y, n_context, self.parameters.classes)

    def _episode_spec(self, layout: PromptLayout) -> NetworkSpec | None:
        """Return a new network for episodes, unless the parameters want what a metric ignores."""
        settings = self.parameters._settings()
        is_asymmetric = False in (settings.exchangeable, settings.symmetric_classes)
        if self.previous is not None or not layout.n_context or is_asymmetric:
            return None
        return self.parameters._spec(layout).for_episodes()

    def _on_prompts(self, data: TrainingData) -> PromptFit:
        settings = self.parameters._settings()
        if self.previous is not None:
            fit = refit_network(self.previous, data, settings, self.rng)
        else:
            fit = fit_network(self.parameters._spec(data.slots.layout), data, settings, self.rng)
        return replace(fit, split_state=self.split_state)

    def _on_episodes(
        self, spec: NetworkSpec, episodes: Episodes, slots: Slots, n_prompts: int | None
    ) -> PromptFit:
        settings = self.parameters._settings()
        validates = self.parameters.validation_fraction is not None
        return fit_episodes(
            spec, episodes, slots, settings, self.rng, n_prompts=n_prompts, validates=validates
        )
