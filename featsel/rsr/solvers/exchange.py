"""Exchange chosen columns for others while the weighted squared residual falls."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from featsel.linalg.matrices import Columns, dot_columns, settled_order
from featsel.rsr.solvers.forward import DEPENDENT, are_copies, first_best
from featsel.rsr.solvers.products import Pool, Products, column_strips

_POOL_SIZE = 300
_ROUNDING = 1e-14
_SLOT_REST, _COLUMN_REST = 5, 20  # steps for which a new column must stay, and an old one stay out
_PATIENCE = 30  # steps without a new best
_WORTHWHILE = 1e-7  # of what a chosen column explains on average
_SWAPS_PER_COLUMN = 4  # then the updates are rebuilt, before rounding builds up


class Fit:
    """The fit of the target and of some candidate columns by the chosen ones.

    Let zₛ be the dual basis of the chosen columns, x̃ⱼ the part of candidate j outside them, and
    K = T Tᵀ. Kept are `inverse` = zᵀz, `worth` = zᵀKz, `loadings` = zᵀx, `mixed` = zᵀKx̃,
    `outside` = ‖x̃‖² and `energy` = x̃ᵀKx̃. They price all k × candidates exchanges at once.
    """

    def __init__(self, products: Products | Pool, chosen: np.ndarray, ridge: float) -> None:
        self.products, self.chosen, self.ridge = products, chosen.copy(), ridge
        gram, self._chosen_energy = products.rows(chosen, chosen)
        self.inverse = np.linalg.inv(with_ridge(gram, ridge))
        self.worth = self.inverse @ self._chosen_energy @ self.inverse

    def consider(self, among: Columns) -> Fit:
        gram, energy = self.products.rows(self.chosen, among)
        all_squares = self.products.gram_diagonal
        self.squares = all_squares[among]
        self.barred = np.any(are_copies(gram, all_squares[self.chosen], self.squares), axis=0)
        self.loadings = self.inverse @ gram
        remainder = energy - self._chosen_energy @ self.loadings
        self.mixed = self.inverse @ remainder
        self.outside = self.squares * (1 + self.ridge) - dot_columns(gram, self.loadings)
        self.energy = self.products.energy_diagonal[among] - dot_columns(self.loadings, energy + remainder)
        return self

    def addition_gains(self) -> np.ndarray:
        usable = ~self.barred & (self.outside > DEPENDENT * self.squares)
        return np.divide(self.energy, self.outside, out=np.zeros_like(self.energy), where=usable)

    def exchange_gains(self) -> np.ndarray:
        """How far the residual falls if candidate j takes slot s."""
        inverse, worth = self.inverse.diagonal()[:, None], self.worth.diagonal()[:, None]
        # (energy + 2 t mixed + t² worth) / (outside + t² inverse) − worth / inverse, t = loadings / inverse
        gains = 2 * self.loadings * self.mixed
        gains += inverse * self.energy - worth * self.outside
        room = self.loadings**2
        room += inverse * self.outside
        usable = room > np.abs(inverse) * np.where(self.barred, np.inf, DEPENDENT * self.squares)
        return np.divide(gains, room, out=np.full_like(gains, -np.inf), where=usable)

    def remove(self, slot: int) -> None:
        inverse, worth = self.inverse[slot, slot], self.worth[slot, slot]
        share, freed = self.inverse[slot] / inverse, self.loadings[slot] / inverse
        pull = self.worth[slot] - share * worth
        self.outside += freed**2 * inverse
        self.energy += freed * (2 * self.mixed[slot] + freed * worth)
        self.mixed += _outer_sum([-share, pull], [self.mixed[slot], freed])
        self.loadings -= np.outer(share, self.loadings[slot])
        self.worth -= _outer_sum([share, pull], [self.worth[slot], share])
        self.inverse -= np.outer(share, self.inverse[slot])
        self.barred[self.chosen[slot]] = False

    def add(self, slot: int, column: int) -> None:
        """Fill an emptied slot. The candidates must be the whole of a pool."""
        pool = self.products
        assert isinstance(pool, Pool)
        loading, mixed = self.loadings[:, column].copy(), self.mixed[:, column].copy()
        outside, energy = self.outside[column], self.energy[column]
        along = (pool.gram[column] - pool.gram[column, self.chosen] @ self.loadings) / outside
        energy_row = pool.energy[column] - loading @ pool.energy[self.chosen]
        overlap = energy_row - energy_row[self.chosen] @ self.loadings
        loading[slot] = -1
        step = loading / outside
        self.outside -= along**2 * outside
        self.energy -= along * (2 * overlap - along * energy)
        self.mixed -= _outer_sum([mixed, step], [along, overlap - along * energy])
        self.loadings -= np.outer(loading, along)
        self.worth -= _outer_sum([step, mixed - step * energy], [mixed, step])
        self.inverse += np.outer(step, loading)
        self.chosen[slot], self.barred[column] = column, True


def with_ridge(gram: np.ndarray, ridge: float) -> np.ndarray:
    return gram + np.diag(max(ridge, _ROUNDING) * gram.diagonal())


def strip_fits(products: Products, chosen: np.ndarray, ridge: float) -> Iterator[Fit]:
    """The fit of every column, a strip at a time."""
    fit = Fit(products, chosen, ridge)
    strips = column_strips(len(products.gram_diagonal), 4 * len(chosen))
    return (fit.consider(strip) for strip in strips)


def exchange(products: Products, chosen: np.ndarray, ridge: float, thorough: bool) -> np.ndarray:
    """Price every exchange once, then make the best ones among the most promising columns.

    Within that pool an exchange costs O(k × pool), whatever the size of X.
    """
    promise = np.concatenate(
        [fit.exchange_gains().max(axis=0) for fit in strip_fits(products, chosen, ridge)]
    )
    best = settled_order(-promise)[: max(_POOL_SIZE * thorough, len(chosen))]
    members = np.concatenate([chosen, np.sort(best[np.isfinite(promise[best])])])
    pool = Pool(products, members)
    repeated = np.any(np.triu(are_copies(pool.gram, pool.gram_diagonal, pool.gram_diagonal), 1), axis=0)
    np.fill_diagonal(pool.gram, pool.gram_diagonal * (1 + ridge))
    fit = Fit(pool, np.arange(len(chosen)), 0).consider(slice(None))
    return np.sort(members[_descend(fit, repeated, _PATIENCE if thorough else 0)])


def _descend(fit: Fit, repeated: np.ndarray, patience: int) -> np.ndarray:
    """Make the best exchange again and again, and return the best set seen.

    At a local optimum it walks on uphill for `patience` steps, with its recent moves tabu so that it cannot
    step straight back. That finds the gains which take two or three exchanges together.
    """
    k = len(fit.chosen)
    worthwhile = _WORTHWHILE * np.mean(fit.worth.diagonal() / fit.inverse.diagonal())
    slot_free_at, column_free_at = np.zeros(k), np.zeros(len(repeated))
    slot_rest, column_rest = min(_SLOT_REST, k // 2), min(_COLUMN_REST, (len(repeated) - k) // 2)
    best, lead, last_gain = fit.chosen.copy(), 0.0, 0
    for step in range(_SWAPS_PER_COLUMN * k + patience):
        gains = fit.exchange_gains()
        tabu = (slot_free_at > step)[:, None] | (column_free_at > step)
        gains[(tabu & (gains <= worthwhile - lead)) | repeated] = -np.inf
        slot, column = divmod(first_best(gains.ravel()), len(repeated))
        if not np.isfinite(gains[slot, column]) or step > last_gain + max(patience, 1):
            break
        slot_free_at[slot], column_free_at[fit.chosen[slot]] = step + 1 + slot_rest, step + 1 + column_rest
        fit.remove(slot)
        if fit.outside[column] <= DEPENDENT * fit.squares[column]:  # rounding made it look useful
            break
        fit.add(slot, column)
        lead += gains[slot, column]
        if lead > worthwhile:
            best, lead, last_gain = fit.chosen.copy(), 0.0, step
    return best


def _outer_sum(lefts: list[np.ndarray], rights: list[np.ndarray]) -> np.ndarray:
    return np.array(lefts).T @ np.array(rights)
