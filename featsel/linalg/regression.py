"""Ridge regression from sums over rows, with the ridge that generalised cross-validation picks."""

from typing import Any, NamedTuple

import numpy as np

from featsel.compute.memory import strip_length
from featsel.linalg.matrices import Scaled, dot_columns, spans, squared_rows

_RIDGES = np.logspace(3, -12, 46)  # falling, so that the stronger wins a tie
_ROUNDING = 1e-14  # of a sum of squares
_CONSTANT = 1e-9  # of a predictor's square: well above what rounding leaves of a constant over many rows
_FREEDOM_COST = 1.2
"""At 1, with about as many predictors as rows, some targets would be interpolated and predicted wildly."""
_STRIP_CELLS = 2**16

_LEAST_RIDGE = 1e-8
_ODDS_RIDGE = 0.01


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
    """A fitted linear model of several targets."""

    weights: np.ndarray
    intercept: np.ndarray
    mean: np.ndarray
    """Of each target: the guess of one who has no predictors."""

    def predict(self, z: np.ndarray) -> np.ndarray:
        predicted = z @ self.weights
        predicted += self.intercept
        return predicted


class LogisticFit(NamedTuple):
    """How well a logistic regression fits, and each predictor's squared weight over its variance."""

    deviance: float
    walds: np.ndarray
    residuals: np.ndarray
    inverse: np.ndarray
    """Of the Fisher information."""


def logistic_fit(z: np.ndarray, is_case: np.ndarray) -> LogisticFit:
    """By Newton's method, on predictors of unit size. A slight ridge keeps separated classes finite."""
    signed, weights = z * np.where(is_case, 1, -1)[:, None], np.zeros(z.shape[1])

    def deviance(weights: np.ndarray) -> float:
        return float(2 * np.logaddexp(0, -signed @ weights).sum() + _ODDS_RIDGE * weights @ weights)

    while True:
        misses = np.exp(-np.logaddexp(0, signed @ weights))
        inverse = np.linalg.inv(
            z.T @ (z * (misses * (1 - misses))[:, None]) + _ODDS_RIDGE * np.eye(len(weights))
        )
        step, before = inverse @ (misses @ signed - _ODDS_RIDGE * weights), deviance(weights)
        while deviance(weights + step) > before:
            step /= 2
        if not before - deviance(weights := weights + step) > 1e-3:
            residuals = np.where(is_case, misses, -misses)
            return LogisticFit(deviance(weights), weights**2 / inverse.diagonal(), residuals, inverse)


class TargetSums(NamedTuple):
    """Sums over rows of targets T and predictors Z. T must lie near its mean, or the squares lose digits."""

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


class RidgeRegression:
    """The decomposition of some predictors Z, which all targets and all ridges share."""

    def __init__(self, gram: np.ndarray, rows: int, total: Any = 0.0, length: float | None = None) -> None:
        """From ZᵀZ, the number of rows and, unless Z is centred, its sum.

        Each predictor is scaled by its own length, or else all are by the one `length`.
        """
        self.rows, self.mean = rows, total / rows
        centred = gram - np.outer(total, self.mean)
        varies = centred.diagonal() > _CONSTANT * gram.diagonal()
        lengths = np.where(varies, length or np.sqrt(centred.diagonal().clip(0)), np.inf)[:, None]
        values, axes = np.linalg.eigh(centred / lengths / lengths.T)
        real = values > _ROUNDING * values.sum()
        self.values, self.axes = values[real, None], axes[:, real] / lengths

    def weights(self, cross: np.ndarray, squares: np.ndarray | float) -> np.ndarray:
        """From centred ZᵀT, and the sum of squares of each target, or of all if they share one ridge."""
        turned = self.axes.T @ cross
        energies = turned**2 / self.values if np.ndim(squares) else squared_rows(turned) / self.values[:, 0]
        turned /= self.values + best_ridges(self.values[:, 0], energies, squares, self.rows)
        return self.axes @ turned

    def fit(self, sums: TargetSums) -> Linear:
        """A model with an intercept, in which each target has a ridge of its own."""
        weights, mean = np.empty(sums.cross.shape), sums.total / self.rows
        for strip in spans(len(mean), max(256, _STRIP_CELLS // len(weights))):
            total, squares, cross = (each[..., strip] for each in sums)
            weights[:, strip] = self.weights(
                cross - np.outer(self.mean, total), squares - total**2 / self.rows
            )
        return Linear(weights, mean - self.mean @ weights, mean)


def dual_ridge(row_gram: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, float]:
    """A with W = XᵀA, and its ridge, from XXᵀ: the cheaper form where columns outnumber rows."""
    unit = row_gram.diagonal().mean() or 1  # the mean eigenvalue, as in the other form
    values, axes = np.linalg.eigh(row_gram / unit)
    values, turned = np.maximum(values, 0), axes.T @ targets
    ridge = best_ridges(values, squared_rows(turned), float(np.sum(targets**2)), len(targets))
    return axes / (unit * (values + ridge)) @ turned, float(unit * ridge)


def held_out_shares(
    train: Scaled,
    test: Scaled,
    columns: np.ndarray,
    test_columns: np.ndarray,
    ridge: float | np.ndarray = 0,
    targets: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """For each prefix of the columns, the share of the test rows' sum of squares that it reconstructs.

    The fit is by least squares on `train`. It aims at the data itself, or at the train and test
    `targets`. A share below zero means that the columns predict worse than zeros do.
    """
    gram = columns.T @ columns
    squares = np.where(gram.diagonal() > 0, gram.diagonal(), 1)
    # A Cholesky factor's leading blocks are those of the prefixes, so one factor serves them all.
    whiten = np.linalg.inv(np.linalg.cholesky(gram + np.diag(np.maximum(ridge, _LEAST_RIDGE) * squares))).T
    seen, unseen = columns @ whiten, test_columns @ whiten
    if targets is None:
        parts = spans(train.shape[1], strip_length(16 * len(gram)))
        strips = ((train.cross(seen, part), test.cross(unseen, part)) for part in parts)
        total = test.row_squares().sum()
    else:
        strips = (pair for pair in [(seen.T @ targets[0], unseen.T @ targets[1])])
        total = np.sum(targets[1] ** 2)
    overlap, matched = np.zeros_like(gram), np.zeros(len(gram))
    for loadings, found in strips:
        overlap += loadings @ loadings.T
        matched += np.einsum("ij,ij->i", loadings, found)
    overlap *= unseen.T @ unseen
    steps = 2 * matched - 2 * np.tril(overlap).sum(axis=1) + overlap.diagonal()
    return np.cumsum(steps) / (total or 1)
