"""Kernel ridge regression on a weighted distance, and what each column or direction is worth to it.

With K the Matérn 3/2 kernel of the rows Z, the loss is tr(Tᵀ (K + λI)⁻¹ T): the criterion of Chen,
Stern, Wainwright and Jordan (2017), and RSR's Eq. 1 with a kernel regression in place of W. With
A = (K + λI)⁻¹ T and B = A Aᵀ ∘ exp(−√3 distance), stretching the distance along v lowers the loss at
the rate 3 vᵀ Zᵀ (B − diag(B1)) Z v. So one matrix product prices every column. All is in float32.
"""

from __future__ import annotations

import numpy as np

from featsel.linalg.matrices import Dense, dot_columns, squared_rows

_TOLERANCE = 3e-2  # of the solve; a ranking of the columns needs no more
_MOST_STEPS = 50


def matern(rows: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """K = (1 + r) e⁻ʳ with r = √3 × distance, and e⁻ʳ, which is −∂K/∂(distance²) but for a factor of 1.5."""
    ones, squares = np.ones((len(others), 1), rows.dtype), squared_rows(others)[:, None]
    left = np.hstack([-6 * rows, 3 * squared_rows(rows)[:, None], np.full((len(rows), 1), 3, rows.dtype)])
    reach = left @ np.hstack([others, ones, squares]).T
    np.sqrt(np.abs(reach, out=reach), out=reach)
    slope = np.negative(reach)
    np.exp(slope, out=slope)
    reach += 1
    reach *= slope
    return reach, slope


def solve(kernel: np.ndarray, target: np.ndarray, ridge: float, tolerance: float = _TOLERANCE) -> np.ndarray:
    """(K + λI)⁻¹ T by conjugate gradients. A smooth kernel has few large eigenvalues, so ten steps do."""
    solution, residual, direction = np.zeros_like(target), target.copy(), target.copy()
    squares = dot_columns(residual, residual)
    enough = tolerance**2 * squares.sum()
    for _ in range(_MOST_STEPS):
        if squares.sum() <= enough:
            break
        image = _times(kernel, direction) + ridge * direction
        step = squares / np.maximum(dot_columns(direction, image), 1e-30)
        solution += step * direction
        residual -= step * image
        before, squares = squares, dot_columns(residual, residual)
        direction = residual + squares / np.maximum(before, 1e-30) * direction
    return solution


def _times(kernel: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return Dense(kernel).cross(columns).T  # K is symmetric, and this form is quick for one or two columns


def pulls(
    scaled: np.ndarray, target: np.ndarray, ridge: float, tolerance: float = _TOLERANCE
) -> tuple[np.ndarray, np.ndarray]:
    """(B − diag(B1)) Z for the weighted rows Z, and A. The first prices every direction.

    Its row i is also the slope of the regression at that row, times the row's own error.
    """
    kernel, slope = matern(scaled, scaled)
    dual = solve(kernel, target - target.mean(axis=0), ridge, tolerance)
    slope *= dual * dual.T if dual.shape[1] == 1 else dual @ dual.T.copy()
    np.fill_diagonal(slope, 0)
    np.fill_diagonal(slope, -slope.sum(axis=1))
    return slope @ scaled, dual
