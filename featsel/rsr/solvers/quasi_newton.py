"""Faster steps on the IRLS weights for p = 1.

With z = (λD, e), the problem is to minimise the smooth convex F(z) = (⟨Θ, T⟩ + Σ z) / 2 over z ≥ 0.
Each weight's slope is (1 − pull²) / 2, and plain IRLS is the step z ← z × pull: a gradient step in
the metric diag(z). It needs hundreds of steps, never reaches zero, and is slow to revive a weight.
Here that metric, with a floor, starts a projected L-BFGS, so dead columns drop out exactly.
"""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import numpy as np

_MEMORY = 10
_BACKTRACK = 0.3
_MOST_SHRINK = 0.2  # of a row's weight in one step: F is steep as it nears zero


class _Point(NamedTuple):
    weights: np.ndarray
    value: float
    slope: np.ndarray
    """1 − pull; NaN for a dropped column that was not looked at."""


class QuasiNewton:
    def __init__(self, columns: int, row_floor: float) -> None:
        self._columns, self._row_floor = columns, row_floor
        self._pairs: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_MEMORY)
        self._last: _Point | None = None
        self._rejections = 0

    def step(self, weights: np.ndarray, pulls: np.ndarray, alignment: float) -> np.ndarray:
        """The next weights to try, given the pulls and ⟨Θ, T⟩ at these."""
        here, last = _Point(weights, alignment + weights.sum(), 1 - pulls), self._last
        if last is not None and here.value > last.value and self._rejections < 2:
            self._rejections += 1
            if self._rejections == 1:
                return last.weights + _BACKTRACK * (weights - last.weights)
            self._pairs.clear()
            return self._plain_step(last)  # which cannot go uphill
        self._last, self._rejections = here, 0
        if last is None:
            return self._plain_step(here)
        self._pairs.append((weights - last.weights, np.nan_to_num(here.slope - last.slope)))
        return self._projected_step(here)

    def _plain_step(self, point: _Point) -> np.ndarray:
        weights = point.weights * np.nan_to_num(1 - point.slope)
        weights[self._columns :] = np.maximum(weights[self._columns :], self._row_floor)
        return weights

    def _projected_step(self, point: _Point) -> np.ndarray:
        weights, slope, d = point.weights, np.nan_to_num(point.slope), self._columns
        lowest, metric = np.zeros_like(weights), weights.copy()
        lowest[d:] = np.maximum(_MOST_SHRINK * weights[d:], self._row_floor)
        alive = np.count_nonzero(weights[:d])
        metric[:d] += weights[:d].sum() / alive if alive else weights.sum() / d  # or none could revive
        # A weight that a plain gradient step would take to its bound goes there, outside the model.
        free = np.flatnonzero(weights - metric * slope / 2 > lowest)
        stepped = lowest.copy()
        stepped[free] = weights[free] - self._direction(slope[free], metric[free], free)
        return np.maximum(stepped, lowest)

    def _direction(self, slope: np.ndarray, metric: np.ndarray, free: np.ndarray) -> np.ndarray:
        """The two-loop recursion, on the free weights."""
        pairs = [(move[free], change[free]) for move, change in self._pairs]
        curved = [(move, change, curve) for move, change in pairs if (curve := move @ change) > 0]
        shares = []
        for move, change, curve in reversed(curved):
            shares.append(move @ slope / curve)
            slope = slope - shares[-1] * change
        length = curved[-1][2] / (curved[-1][1] ** 2 @ metric) if curved else 0.5
        direction = length * metric * slope
        for (move, change, curve), share in zip(curved, reversed(shares), strict=True):
            direction += (share - change @ direction / curve) * move
        return direction
