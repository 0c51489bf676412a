"""Ridge regression of many targets from sums over rows, each target under a ridge of its own."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from featsel.linalg.matrices import dot_columns, spans

_RIDGES = np.logspace(3, -12, 46)  # falling, so that the stronger wins a tie
_ROUNDING = 1e-14  # of a sum of squares
_CONSTANT = 1e-9  # of a predictor's square: well above what rounding leaves of a constant over many rows
_FREEDOM_COST = 1.2
"""At 1, with about as many predictors as rows, some targets would be interpolated and predicted wildly."""
_STRIP_CELLS = 2**16


def best_ridges(
    values: np.ndarray, energies: np.ndarray, totals: np.ndarray | float, rows: int
) -> np.ndarray:
    """The ridge that generalised cross-validation picks, for one sum of targets or for each of several.

    `values` are the eigenvalues of the predictors' correlations, and `energies` what each axis explains of
    the `totals` sums of squares. The ridge is next to nothing for tall data.
    """
    kept = values / (values + _RIDGES[:, None])
    left = np.maximum(totals - (kept * (2 - kept)) @ energies, _ROUNDING * totals)
    freedom = rows - 1 - _FREEDOM_COST * kept.sum(axis=1)
    allowed = max(1, np.count_nonzero(freedom >= 1))
    return _RIDGES[np.argmin(left[:allowed].T / np.maximum(freedom[:allowed], 1) ** 2, axis=-1)]


class Linear(NamedTuple):
    weights: np.ndarray
    intercept: np.ndarray
    mean: np.ndarray
    """Of each target: the guess of one who has no predictors."""

    def predict(self, z: np.ndarray) -> np.ndarray:
        predicted = z @ self.weights
        predicted += self.intercept
        return predicted


class TargetSums(NamedTuple):
    """Of targets T, beside predictors Z. T lies near its mean, or the squares would lose their digits."""

    total: np.ndarray
    squares: np.ndarray
    cross: np.ndarray
    """ZᵀT"""

    @classmethod
    def of(cls, z: np.ndarray, targets: np.ndarray) -> TargetSums:
        return cls(targets.sum(axis=0), dot_columns(targets, targets), z.T @ targets)

    def merge(self, other: TargetSums) -> TargetSums:
        """Adds the sums of other rows to these, in place."""
        for own, more in zip(self, other, strict=True):
            own += more
        return self


class Ridges:
    """The decomposition of the predictors, which all targets and all ridges share."""

    def __init__(self, rows: int, total: np.ndarray, gram: np.ndarray) -> None:
        """From the count, the sum and ZᵀZ of the predictors."""
        self.rows, self.mean = rows, total / rows
        centred = gram - np.outer(total, self.mean)
        varies = centred.diagonal() > _CONSTANT * gram.diagonal()
        lengths = np.sqrt(np.where(varies, centred.diagonal(), np.inf))[:, None]
        values, axes = np.linalg.eigh(centred / lengths / lengths.T)
        real = values > _ROUNDING * values.sum()
        self.values, self.axes = values[real, None], axes[:, real] / lengths

    def fit(self, sums: TargetSums) -> Linear:
        """Each target takes the ridge that generalised cross-validation picks for it."""
        weights, mean = np.empty(sums.cross.shape), sums.total / self.rows
        for strip in spans(len(mean), max(256, _STRIP_CELLS // len(weights))):
            weights[:, strip] = self._weights(TargetSums(*(each[..., strip] for each in sums)))
        return Linear(weights, mean - self.mean @ weights, mean)

    def _weights(self, sums: TargetSums) -> np.ndarray:
        turned = self.axes.T @ (sums.cross - np.outer(self.mean, sums.total))
        scatter = sums.squares - sums.total**2 / self.rows
        ridges = best_ridges(self.values[:, 0], turned**2 / self.values, scatter, self.rows)
        return self.axes @ (turned / (self.values + ridges))
