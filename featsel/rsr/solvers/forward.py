"""Forward selection: the start of the search, and the order of its result."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from featsel.compute.memory import hold, require_memory
from featsel.compute.runner import Progress, silent
from featsel.rsr.solvers.products import Pool, Products
from featsel.selection.solution import NO_RULES, Rules

Ridge = float | np.ndarray
"""A share of each column's square: one for all columns, or one for each."""

DEPENDENT = 1e-9
"""A column with less than this share of its square outside the chosen ones adds nothing."""
SLIGHT_RIDGE = 1e-4
"""Enough to tell apart sets that all span the target, and too little to give up any of it."""
_UNUSABLE = 1e-3  # of the ridge, which shrinks away a difference like that of minutes and their price
_TIE = 1e-9  # gains this close differ by rounding
_EXHAUSTED = 1e-10  # of the target; so little is rounding
LEVEL_CHARGE = 2  # Akaike's price for a further degree of freedom, in residual variances


class Path(NamedTuple):
    chosen: np.ndarray
    """The features, in the order taken."""
    gains: np.ndarray
    """The squared residual that each step removed."""
    exhausted: bool
    """No residual, or no independent column, was left. Rounding may have made the last choice."""


def first_best(gains: np.ndarray) -> int:
    """The first of the largest, so that rounding never decides between equal columns."""
    best = gains.max()
    return int((gains >= best - _TIE * abs(best)).argmax())


def are_copies(
    products: np.ndarray, squares: np.ndarray, other_squares: np.ndarray, ridge: Ridge = 0
) -> np.ndarray:
    """Which pairs of columns are the same but for scale, and for less than the first one's ridge can use."""
    return products**2 >= np.multiply.outer(
        squares * (1 - DEPENDENT - _UNUSABLE * np.minimum(ridge, 1)), other_squares
    )


def ridge_of(ridge: Ridge, columns: np.ndarray | slice | int) -> Ridge:
    return ridge[columns] if isinstance(ridge, np.ndarray) else ridge


def forward_select(
    products: Products | Pool,
    k: int,
    ridge: Ridge = 0,
    progress: Progress = silent,
    rules: Rules = NO_RULES,
) -> Path:
    """Add the feature that most lowers ‖T − X_S W‖² + Σⱼ ridgeⱼ ‖xⱼ‖² ‖wⱼ‖², k times.

    Every candidate's gain is kept by rank-one updates, so a step costs one row of G and of M, and
    O(k d) besides. Without a ridge it stops early when nothing is left to explain.
    """
    search = Forward(products, k, ridge, rules)
    chosen, gains, has_ridge = [], [], bool(np.any(ridge))
    for step in range(k):
        if step < len(rules.included):
            best = rules.included[step]
        elif np.isfinite((candidates := search.gains()).max()):
            best = first_best(candidates)
        else:
            break
        chosen.append(best)
        gains.append(search.take(best))
        if not has_ridge and search.left <= _EXHAUSTED * products.total and step >= len(rules.included) - 1:
            return Path(np.array(chosen, dtype=np.intp), np.array(gains), True)
        progress("forward", step / k, {"unexplained": search.left / products.total})
    return Path(np.array(chosen, dtype=np.intp), np.array(gains), len(chosen) < k)


class Forward:
    """What is left of G, G − basisᵀ basis, and of M, M − basisᵀ partner − partnerᵀ basis."""

    def __init__(self, products: Products | Pool, k: int, ridge: Ridge, rules: Rules) -> None:
        self.products, self.rules, squares = products, rules, products.gram_diagonal
        room = k + sum(sorted((len(own) - 1 for own in rules.groups.values()), reverse=True)[:k])
        require_memory(16 * room * len(squares), f"choosing {k:,} of {len(squares):,} features")
        self.basis, self.partner = np.empty((2, room, len(squares)))
        hold(self.basis)
        self.ridge, self.rank, self.left = ridge, 0, products.total
        self.penalties, self.least = squares * ridge, DEPENDENT * squares
        self.outside, self.energy = squares + self.penalties, products.energy_diagonal.copy()
        self.free, self.copies = rules.free(len(squares)), np.zeros(len(squares), dtype=bool)
        barred = {*rules.included, *rules.forbidden}
        self.blocks = {
            each: products.rows(own, own) for each, own in rules.groups.items() if each not in barred
        }

    def gains(self) -> np.ndarray:
        """What each feature would remove next, and −∞ for one that cannot be taken."""
        usable = self.free & (self.outside > self.least)
        if (fresh := usable & ~self.copies).any() or self.blocks:  # a ridge rewards copies
            usable = fresh
        gains = np.divide(self.energy, self.outside, out=np.full_like(self.energy, -np.inf), where=usable)
        for feature in self.blocks:
            gains[feature] = self._category_gain(feature)
        return gains

    def take(self, feature: int) -> float:
        self.blocks.pop(feature, None)
        columns, before = self.rules.columns_of([feature]), self.left
        for column, gram_row, energy_row in zip(columns, *self.products.rows(columns), strict=True):
            self.free[column] = False
            if self.outside[column] > self.least[column]:
                self._add(column, gram_row, energy_row)
        return before - self.left

    def _add(self, column: int, gram_row: np.ndarray, energy_row: np.ndarray) -> None:
        squares, basis, partner = (
            self.products.gram_diagonal,
            self.basis[: self.rank],
            self.partner[: self.rank],
        )
        self.copies |= are_copies(gram_row, squares[column], squares, ridge_of(self.ridge, column))
        gain = max(self.energy[column] / self.outside[column], 0)
        length, along = np.sqrt(self.outside[column]), basis[:, column].copy()
        self.basis[self.rank] = new = (gram_row - along @ basis) / length
        energy_row = energy_row - along @ partner - partner[:, column].copy() @ basis
        self.partner[self.rank] = energy_row / length - gain / 2 * new
        self.outside -= new**2
        self.energy -= 2 * new * self.partner[self.rank]
        self.rank, self.left = self.rank + 1, self.left - gain

    def _category_gain(self, feature: int) -> float:
        """The gain of all its indicators, less what so many would gain by chance."""
        own, (gram, energy) = self.rules.groups[feature], self.blocks[feature]
        basis, partner = self.basis[: self.rank, own], self.partner[: self.rank, own]
        gram, mixed = gram - basis.T @ basis, basis.T @ partner
        inverse = np.linalg.inv(
            gram + np.diag(self.penalties[own] + self.least[own] + (self.least[own] == 0))
        )
        freedom = max(float(np.vdot(inverse, gram)) - 1, 0)
        gain = float(np.vdot(inverse, energy - mixed - mixed.T))
        return gain - LEVEL_CHARGE * freedom * self.left / self.products.samples
