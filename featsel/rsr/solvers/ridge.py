"""The weighted ridge regression inside each IRLS step, by whichever algebra is cheapest.

    minimise  Σᵢ ‖tᵢ − xᵢW‖² / eᵢ + λ Σⱼ ‖wⱼ‖² / Dⱼ

Its multipliers are Θ = diag(1/e) (T − XW), and wⱼ = Dⱼ xⱼᵀΘ / λ.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from featsel.linalg.matrices import ALL, Scaled, squared_rows, weigh
from featsel.rsr.solvers.products import column_strips
from featsel.rsr.solvers.targets import Response


class RidgeFit(NamedTuple):
    pulls: np.ndarray
    """‖xⱼᵀΘ‖ / λ for the active columns: the factor from Dⱼ to ‖wⱼ‖."""
    residuals: np.ndarray
    """The norm of each row's residual."""
    alignment: float
    """⟨Θ, T⟩"""
    all_pulls: np.ndarray | None
    """The pull on every column, if it was asked for."""


def column_pulls(x: Scaled, multipliers: np.ndarray) -> np.ndarray:
    """‖xⱼᵀΘ‖ for every column."""
    strips = (x.cross(multipliers, part) for part in column_strips(x.shape[1], multipliers.shape[1]))
    return np.sqrt(np.concatenate([squared_rows(strip.T) for strip in strips]))


def fit_ridge(
    x: Scaled, target: Response, lam: float, active: np.ndarray, d: np.ndarray, e: np.ndarray, check_all: bool
) -> RidgeFit:
    """Solve with only the `active` columns, whose Dⱼ are `d`."""
    if target.matrix is None:  # two passes over the rows, and nothing of size n × d is kept
        coefficients, every, alignment = fit_gram(x.gram(1 / e), lam, active, d)
        return RidgeFit(every[active], own_residuals(x, active, coefficients), alignment, every)
    t, root, pulls = target.matrix, np.sqrt(d), None
    if len(active) < len(t):
        columns = x.columns(active) * root
        weighted = weigh(columns, 1 / np.sqrt(e))
        shrunk = _solve(weighted.T @ weighted, lam, weighted.T @ weigh(t, 1 / np.sqrt(e)))
        multipliers = weigh(t - columns @ shrunk, 1 / e)
        pulls = np.sqrt(squared_rows(shrunk)) / root
    else:
        kernel = np.zeros((len(t), len(t)))
        for part in column_strips(len(active), len(t)):
            columns = x.columns(part if len(active) == x.shape[1] else active[part]) * root[part]
            kernel += columns @ columns.T
        multipliers = lam * _solve(kernel, lam * e, t)
        if columns.shape[1] == len(active) and not check_all:
            pulls = np.sqrt(squared_rows(columns.T @ multipliers)) / (lam * root)
    residuals, alignment = e * np.sqrt(squared_rows(multipliers)), float(np.vdot(multipliers, t))
    if pulls is not None and not check_all:
        return RidgeFit(pulls, residuals, alignment, None)
    all_pulls = column_pulls(x, multipliers) / lam
    return RidgeFit(all_pulls[active] if pulls is None else pulls, residuals, alignment, all_pulls)


def fit_pooled(
    scatter: np.ndarray, lam: float, active: np.ndarray, d: np.ndarray, e: np.ndarray, check_all: bool
) -> RidgeFit:
    """`fit_ridge` with all rows under the one weight `e`, from their `scatter` alone."""
    _, pulls, alignment = fit_gram(scatter / e[0], lam, active, d)
    left = max(alignment - lam * float(d @ pulls[active] ** 2), 0)
    return RidgeFit(pulls[active], np.sqrt(e * left), alignment, pulls)


def fit_gram(
    gram: np.ndarray, lam: float, active: np.ndarray, d: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The active rows of W, every column's pull and ⟨Θ, X⟩, from Xᵀ diag(1/e) X."""
    root, rows = np.sqrt(d)[:, None], gram[active]
    coefficients = root * _solve(root * rows[:, active] * root.T, lam, root * rows)
    pulls, dropped = np.empty(len(gram)), np.delete(np.arange(len(gram)), active)
    pulls[active] = np.sqrt(squared_rows(coefficients)) / d
    pulls[dropped] = np.sqrt(squared_rows(gram[dropped] - rows[:, dropped].T @ coefficients)) / lam
    return coefficients, pulls, float(np.trace(gram) - np.vdot(rows, coefficients))


def own_residuals(x: Scaled, active: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return np.sqrt(x.residual_squares(ALL if len(active) == x.shape[1] else active, coefficients))


def _solve(matrix: np.ndarray, diagonal: np.ndarray | float, right: np.ndarray) -> np.ndarray:
    matrix[np.diag_indices_from(matrix)] += diagonal
    return np.linalg.solve(matrix, right)
