"""Forward selection, and the ridge under which its choice holds on new rows.

With k coefficients fitted on n rows, the best ridge is about k / n times the ratio of noise to signal.
A column that a few rows dominate is in effect fitted on those rows alone, and gets more.
"""

from typing import NamedTuple

import numpy as np

from featsel.compute.memory import hold, require_memory
from featsel.compute.runner import Progress, silent
from featsel.linalg.matrices import Scaled, settled_order
from featsel.rsr.solvers.response import Pool, Products
from featsel.selection.solution import NO_RULES, Rules

type Ridge = float | np.ndarray
"""A share of each column's square: one for all columns, or one for each."""

DEPENDENT = 1e-9
"""A column with less than this share of its square outside the chosen ones adds nothing."""
SLIGHT_RIDGE = 1e-4
"""Enough to tell apart sets that all span the response, and too little to give up any of it."""
_UNUSABLE = 1e-3  # of the ridge, which shrinks away a difference like that of minutes and their price
_TIE = 1e-9  # gains this close differ by rounding
_EXHAUSTED = 1e-10  # of the response; so little is rounding
LEVEL_CHARGE = 2  # Akaike's price for a further degree of freedom, in residual variances

# Halving or doubling either weight moves the mean held-out share by under half a point.
_PER_COEFFICIENT = 1.5
_PER_LEVERAGE = 6.0
_PILOT = 3.0  # times k / n: the ridge under which the noise is first measured
_PILOT_POOL = 200  # columns beyond k
_MOST_NOISE = 50  # times the signal; beyond it the ridge would only drown the differences in rounding


class Path(NamedTuple):
    """The steps of a forward selection."""

    chosen: np.ndarray
    """The features, in the order taken."""
    gains: np.ndarray
    """The squared residual that each step removed."""
    exhausted: bool
    """No residual, or no independent column, was left. Rounding may have made the last choice."""


def first_best(gains: np.ndarray) -> int:
    """The index of the first of the largest gains, so that rounding never decides between equal columns."""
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
    """The ridge of these columns."""
    return ridge[columns] if isinstance(ridge, np.ndarray) else ridge


def forward_select(
    products: Products | Pool, k: int, ridge: Ridge = 0, progress: Progress = silent, rules: Rules = NO_RULES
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
    """The state of a forward selection: G − basisᵀ basis, and M − basisᵀ partner − partnerᵀ basis."""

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
        """Add a feature, and return the squared residual that it removes."""
        self.blocks.pop(feature, None)
        columns, before = self.rules.columns_of([feature]), self.left
        for column, gram_row, energy_row in zip(columns, *self.products.rows(columns), strict=True):
            self.free[column] = False
            if self.outside[column] > self.least[column]:
                self._add(column, gram_row, energy_row)
        return before - self.left

    def _add(self, column: int, gram_row: np.ndarray, energy_row: np.ndarray) -> None:
        squares = self.products.gram_diagonal
        basis, partner = self.basis[: self.rank], self.partner[: self.rank]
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


def leverages(x: Scaled, squares: np.ndarray) -> np.ndarray:
    """Σx⁴ / (Σx²)² for each column: 1 where one row holds it all, and 3 / n for a normal one."""
    return np.divide(x.column_fourths(), squares**2, out=np.zeros_like(squares), where=squares**2 > 0)


def reconstruction_ridge(products: Products, leverage: np.ndarray, k: int, rules: Rules) -> np.ndarray:
    """Each column's ridge for rebuilding X from k columns, by the noise that a pilot selection leaves."""
    members = _pilot_columns(products, k, rules)
    pilot = forward_select(
        Pool(products, members), k, _PILOT * k / products.samples, rules=rules.among(members)
    )
    explained = min(float(pilot.gains.sum()) / products.total, 1)
    noise = min((1 - explained) / max(explained, 1e-9), _MOST_NOISE)
    return np.maximum(
        noise * (_PER_COEFFICIENT * k / products.samples + _PER_LEVERAGE * leverage), SLIGHT_RIDGE**2
    )


def _pilot_columns(products: Products, k: int, rules: Rules) -> np.ndarray:
    """Enough columns to measure the noise by: those that explain most alone, and ever fewer of the others."""
    squares = products.gram_diagonal
    free = np.flatnonzero(rules.free(len(squares)) & (squares > 0))
    if len(free) > (count := k + _PILOT_POOL):
        ranks = np.arange(count) + np.geomspace(1, len(free) - count + 1, count).astype(np.intp) - 1
        free = free[settled_order(-products.energy_diagonal[free] / squares[free])[ranks]]
    return np.union1d(free, rules.columns_of([*rules.included, *rules.groups]))


def prediction_ridge(strength: float, leverage: np.ndarray) -> np.ndarray:
    """A ridge of this strength, and more for a column, or a category's level, that few rows hold."""
    return strength + min(strength, 1) * _PER_LEVERAGE * leverage
