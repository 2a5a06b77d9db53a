"""The scales on which a target may have normal errors: its own, its root and its logarithm."""

import numpy as np
from scipy.special import boxcox, inv_boxcox

POWERS = np.array([1.0, 0.5, 0.0])  # of Box and Cox
_REACH = 5.0  # how far a prediction may go beyond the targets on a curved scale, in their ranges


class TargetScales:
    """Each scale is standardised. The targets must not all be equal."""

    def __init__(self, y: np.ndarray) -> None:
        low, high = np.quantile(y, [0.1, 0.9], method="nearest")
        self.unit = max(high - low or np.ptp(y), 1e-9 * np.ptp(y))
        # Amounts are best measured from 0, unless that is too far away to matter.
        is_amount = 1e-3 * self.unit < y.min() < self.unit
        self.origin = 0 if is_amount else y.min() - 0.2 * self.unit
        self.largest = (y.max() + _REACH * np.ptp(y) - self.origin) / self.unit
        values = boxcox((y - self.origin) / self.unit, POWERS[:, None])
        self.means, self.deviations = values.mean(1), values.std(1)
        self.targets = (values.T - self.means) / self.deviations  # (n, scales)
        self.plainest = int(np.abs((self.targets**3).mean(0)).argmin())  # the least skewed scale
        self.least = y.min()

    def on_plainest(self, y: np.ndarray) -> np.ndarray:
        """Below the least target, the scale goes on in a straight line."""
        power, (values, least) = (
            POWERS[self.plainest],
            ((x - self.origin) / self.unit for x in (y, self.least)),
        )
        return boxcox(values.clip(least), power) + (values - least).clip(None, 0) * least ** (
            power - 1
        )

    def restored(self, values: np.ndarray, scale: int) -> np.ndarray:
        """Return values of one scale in the target's units."""
        values, power = values * self.deviations[scale] + self.means[scale], POWERS[scale]
        if power == 1:
            return (values + 1) * self.unit + self.origin
        values = values.clip(boxcox(1e-9, power), boxcox(self.largest, power))
        return inv_boxcox(values, power) * self.unit + self.origin
