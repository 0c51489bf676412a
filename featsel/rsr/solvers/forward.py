"""Forward selection: the start of the search, and the order of its result."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from featsel.compute.memory import require_memory
from featsel.compute.progress import Progress, silent
from featsel.rsr.solvers.products import Pool, Products

DEPENDENT = 1e-9
"""A column with less than this share of its square outside the chosen ones adds nothing."""
SLIGHT_RIDGE = 1e-4
_TIE = 1e-9
_EXHAUSTED = 1e-10


class Path(NamedTuple):
    chosen: np.ndarray
    gains: np.ndarray
    """The squared residual that each step removed."""
    exhausted: bool
    """No residual, or no independent column, was left. Rounding may have made the last choice."""


def first_best(gains: np.ndarray) -> int:
    """The first of the largest, so that rounding never decides between equal columns."""
    best = gains.max()
    return int((gains >= best - _TIE * abs(best)).argmax())


def are_copies(products: np.ndarray, squares: np.ndarray, other_squares: np.ndarray) -> np.ndarray:
    """Which pairs of columns are the same but for scale, from their inner products."""
    return products**2 >= np.multiply.outer(squares * (1 - DEPENDENT), other_squares)


def forward_select(
    products: Products | Pool,
    k: int,
    ridge: float = 0,
    progress: Progress = silent,
    given: np.ndarray | None = None,
) -> Path:
    """Add the column that most lowers ‖T − X_S W‖² + ridge Σⱼ ‖xⱼ‖² ‖wⱼ‖², k times.

    Every candidate's gain is kept by rank-one updates, so a step costs one row of G and of M, and
    O(k d) besides. Without a ridge it stops early when nothing is left to explain. The columns
    `given` are taken first.
    """
    squares = products.gram_diagonal
    require_memory(16 * k * len(squares), f"choosing {k:,} of {len(squares):,} features")
    # What is left of G is G − basisᵀ basis, and of M, M − basisᵀ partner − partnerᵀ basis.
    basis, partner = np.empty((2, k, len(squares)))
    outside, energy = squares * (1 + ridge), products.energy_diagonal.copy()
    untaken, copies = np.ones(len(squares), dtype=bool), np.zeros(len(squares), dtype=bool)
    chosen, gains, left = np.empty(k, dtype=np.intp), np.empty(k), products.total
    least = DEPENDENT * squares
    for step in range(k):
        usable = untaken & (outside > least)
        if not usable.any():
            return Path(chosen[:step], gains[:step], True)
        if (fresh := usable & ~copies).any():  # a ridge rewards copies, but they tell the user nothing
            usable = fresh
        candidates = np.divide(energy, outside, out=np.full_like(energy, -np.inf), where=usable)
        chosen[step] = best = (
            given[step] if given is not None and step < len(given) else first_best(candidates)
        )
        gains[step] = gain = max(candidates[best], 0)
        left -= gain
        if not ridge and left <= _EXHAUSTED * products.total:
            return Path(chosen[: step + 1], gains[: step + 1], True)
        progress("forward", step / k, {"unexplained": left / products.total})

        (gram_row,), (energy_row,) = products.rows(chosen[step : step + 1])
        untaken[best] = False
        copies |= are_copies(gram_row, squares[best], squares)
        length, at_best = np.sqrt(outside[best]), basis[:step, best].copy()
        basis[step] = (gram_row - at_best @ basis[:step]) / length
        energy_row = energy_row - at_best @ partner[:step] - partner[:step, best].copy() @ basis[:step]
        partner[step] = energy_row / length - gain / 2 * basis[step]
        outside -= basis[step] ** 2
        energy -= 2 * basis[step] * partner[step]
    return Path(chosen, gains, False)
