"""A group whose noise is unlike that of any training group is predicted from its own rows."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..forecast.process import ramp

_STRANGE = (3.0, 5.0)  # deviations from the usual noise: following starts, and is complete
_FAR = (10.0, 15.0)  # the same for a level, in deviations of all rows from the pooled model
_LEAST_DEGREES, _LEAST_SPREAD = 3, 0.15
_TIED = -12.0  # targets that are all equal say little about the next


class OwnEstimate(NamedTuple):
    """A prediction that owes nothing to other groups' noise. All fields are (Q,)."""

    location: Tensor
    log_scale: Tensor
    share: Tensor  # how far it takes the place of the network's
    ratio: Tensor  # the log of the group's noise over the pooled noise
    degrees: Tensor  # of freedom in that ratio

    @classmethod
    def of(
        cls, location: Tensor, log_scale: Tensor, ratio: Tensor, degrees: Tensor, spread: Tensor
    ) -> "OwnEstimate":
        """`log_scale` holds for the pooled noise, and groups' ratios usually differ by `spread`."""
        ratio = ratio.detach().clamp(-30, 30)
        deviance = degrees * ((2 * ratio).expm1() - 2 * ratio)
        distance = (1 / (deviance + 1e-6) + spread**2 / (ratio**2 + 1e-6)).rsqrt()
        share = ramp(distance, *_STRANGE) * _tells(ratio, degrees)
        widening = 1 / degrees.clamp(min=1)  # about that of Student's t
        return cls(location, log_scale + ratio + widening, share, ratio, degrees)

    def also_if_far(self, pooled: Tensor, total_deviation: Tensor) -> "OwnEstimate":
        """The network has seen nothing like a group whose level is far from all others, either."""
        distance = (self.location - pooled).detach().abs() / total_deviation
        share = ramp(distance, *_FAR)
        return self._replace(share=self.share.maximum(share * _tells(self.ratio, self.degrees)))

    def usual_spread(self) -> float:
        excess = (self.ratio**2 - 0.5 / self.degrees)[_tells(self.ratio, self.degrees)]
        return max(_LEAST_SPREAD, float(excess.sum().clamp(min=0) / (len(excess) + 1)) ** 0.5)


def _tells(ratio: Tensor, degrees: Tensor) -> Tensor:
    return torch.logical_and(degrees >= _LEAST_DEGREES, ratio > _TIED)
