"""Without a calendar, find a cycle of a whole number of gaps in the echoes of the changes."""

import numpy as np

from ..._tables.order import elapsed
from .forecaster import Stretch
from .timeline import BLOCK

_LEAST_ECHO = 0.15  # the autocorrelation that makes a cycle
_STRIDES = (1, 5)  # in one step, a long smooth cycle changes less than the noise does
_SMOOTH = 0.6  # the echo beside a cycle's own, over that


def find_cycles(rows: Stretch, unit: float) -> list[float]:
    is_step = np.isclose(elapsed(rows.times[:-1], rows.times[1:]) / unit, 1, atol=0.05)
    runs = np.r_[0, np.cumsum(~is_step | (rows.place[1:] == 0))]  # of rows without a gap
    for stride in _STRIDES:
        echoes = _echoes(rows.values, runs, stride)
        # A trend echoes at every lag. A cycle's echo fades before it returns, at once or smoothly.
        rises = echoes[1:-1] - np.minimum.accumulate(echoes)[:-2].clip(min=0)
        is_top = echoes[1:-1] >= np.maximum(echoes[:-2], echoes[2:])
        tops = np.where(is_top & (rises > _LEAST_ECHO * stride**0.3), echoes[1:-1], 0)
        if tops.any():
            lag = int((tops > 0.7 * tops.max()).argmax()) + 2
            if min(echoes[lag - 2], echoes[lag]) > _SMOOTH * echoes[lag - 1]:  # no sharp top
                near = range(int(0.8 * lag), min(int(1.25 * lag) + 1, BLOCK - 1))
                lag = max(near, key=lambda each: _explained(rows.values, runs, each))
            return [float(lag)]
    return []


def _echoes(values: np.ndarray, runs: np.ndarray, stride: int) -> np.ndarray:
    """Return how well the signs of changes agree at each lag from 1, shrunk if there are few."""
    echoes, within = np.zeros(BLOCK - 1), runs[stride:] == runs[:-stride]
    if within.any():
        changes, runs = (values[stride:] - values[:-stride])[within], runs[stride:][within]
        signs = np.sign(changes - np.median(changes, axis=0))
        for lag in range(1, min(BLOCK, len(signs))):
            same_run = runs[lag:] == runs[:-lag]
            later, earlier = signs[lag:][same_run], signs[:-lag][same_run]
            echoes[lag - 1] = (later * earlier).sum() / ((later**2).sum() + 500)
    return echoes


def _explained(values: np.ndarray, runs: np.ndarray, period: int) -> float:
    """Return the squares of the changes that a sinusoid of each run's own explains."""
    within = runs[1:] == runs[:-1]
    changes, starts = np.diff(values, axis=0)[within], np.unique(runs[1:][within], True)[1]
    phases = 2 * np.pi * np.flatnonzero(within) / period
    waves = np.c_[np.ones(len(phases)), np.sin(phases), np.cos(phases)]
    grams = np.add.reduceat(waves[:, :, None] * waves[:, None], starts) + 0.01 * np.eye(3)
    sums = np.add.reduceat(waves[:, :, None] * changes[:, None], starts)
    return float((sums * np.linalg.solve(grams, sums)).sum())
