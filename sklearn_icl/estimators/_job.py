"""What one call of a fitting method is asked to do."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._core.constraints import PaperConstraints
from .._core.seeds import Seed, as_generator, generator_at
from .._training.checkpoint import fit_generator
from .._training.plan import Settings
from ..nn._spec import NetworkSpec
from ..prompts._layout import PromptLayout
from ._fitted import PromptFit

_PROMPTS_OF_A_STREAM = 100_000  # it trains as long as this many stored prompts would


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings(Settings):
    parts: tuple[str, ...] | None
    epsilon: float | None
    exchangeable: bool | None
    symmetric_classes: bool | None
    constraints: PaperConstraints | None
    n_context: int | None
    validation_fraction: float | None
    classes: Any = field(compare=False)

    def floor(self, n_samples: int, n_classes: int) -> float:
        """The "auto" value meets Assumption 2 with C2 = 3/4."""
        return self.epsilon or min(0.5, n_samples**-0.75 / n_classes)

    def steps_for(self, steps_per_root_prompt: float, n_prompts: int | None) -> int:
        return self.steps(steps_per_root_prompt * math.sqrt(n_prompts or _PROMPTS_OF_A_STREAM))


@dataclass(frozen=True)
class Job:
    """The checked parameters, the fit to go on from if any, and the source of all random draws."""

    spec: Callable[[PromptLayout], NetworkSpec]
    settings: ClassifierSettings
    rng: np.random.Generator
    previous: PromptFit | None = None
    split_state: dict[str, Any] | None = None  # of the generator that chooses what is held out
    single_pass: bool = False  # as `partial_fit` makes

    @classmethod
    def of_a_fit(
        cls, spec: Any, settings: ClassifierSettings, previous: PromptFit | None, seed: Seed
    ) -> Self:
        """A warm start draws other batches than the stage before, but holds out the same data."""
        rng = fit_generator(seed, settings.checkpoint)
        state = dict(rng.bit_generator.state)
        if previous is not None:
            # Rebuilt, the network is free of what earlier callbacks did to it.
            previous, state = previous.rebuilt(previous.trained.spec), previous.split_state or state
            rng = np.random.default_rng([int(rng.integers(2**31)), previous.n_prompts])
        return cls(spec, settings, rng, previous, state)

    @classmethod
    def of_a_pass(
        cls, spec: Any, settings: ClassifierSettings, previous: PromptFit | None, seed: Seed
    ) -> Self:
        settings = replace(settings, validation_fraction=None)
        if previous is None:
            return cls(spec, settings, as_generator(seed), single_pass=True)
        rng = np.random.default_rng([previous.trained.seed, previous.trained.continuation.step])
        return cls(spec, settings, rng, previous, previous.split_state, single_pass=True)

    @property
    def is_warm_start(self) -> bool:
        return self.previous is not None and not self.single_pass

    def split_rng(self) -> np.random.Generator:
        return (
            generator_at(self.split_state) if self.is_warm_start and self.split_state else self.rng
        )

    def takes_episodes(self, layout: PromptLayout) -> bool:
        """Only a new network can, and only if the parameters want nothing that a metric ignores."""
        is_asymmetric = False in (self.settings.exchangeable, self.settings.symmetric_classes)
        if self.previous is not None or not layout.n_context or is_asymmetric:
            return False
        is_allowed = self.settings.parts in (None, ("metric",))
        return is_allowed and self.spec(layout).for_episodes().outline._is_metric
