"""Exchange chosen columns for others while the weighted squared residual falls."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from featsel.linalg.matrices import Columns, dot_columns, settled_order
from featsel.rsr.solvers.forward import DEPENDENT, Ridge, are_copies, first_best, ridge_of
from featsel.rsr.solvers.products import Pool, Products, column_strips
from featsel.selection.rules import Rules

_POOL_SIZE = 300  # a step among so many costs about as much as its own bookkeeping
_ROUNDING = 1e-14  # a ridge that keeps a singular matrix invertible, and changes nothing else
_SLOT_REST, _COLUMN_REST = 5, 20  # steps for which a new column must stay, and an old one stay out
_PATIENCE = 30  # steps without a new best; with none, the loss is 1% higher on average
_LEAST_GAIN = 1e-7  # of what a chosen column explains on average
_SWAPS_PER_COLUMN = 4  # then the updates are rebuilt, before rounding builds up


class Fit:
    """The fit of the target and of some candidate columns by the chosen ones.

    Let zₛ be the dual basis of the chosen columns, x̃ⱼ the part of candidate j outside them, and
    K = T Tᵀ. Kept are `inverse` = zᵀz, `explained` = zᵀKz, `loadings` = zᵀx, `mixed` = zᵀKx̃,
    `outside` = ‖x̃‖² and `energy` = x̃ᵀKx̃. They price all k × candidates exchanges at once.
    """

    def __init__(self, products: Products | Pool, chosen: np.ndarray, ridge: Ridge) -> None:
        self.products, self.chosen, self.ridge = products, chosen.copy(), ridge
        gram, self._chosen_energy = products.rows(chosen, chosen)
        self.inverse = np.linalg.inv(with_ridge(gram, ridge_of(ridge, chosen)))
        self.explained = self.inverse @ self._chosen_energy @ self.inverse

    def consider(self, among: Columns) -> Fit:
        gram, energy = self.products.rows(self.chosen, among)
        all_squares = self.products.gram_diagonal
        self.squares = all_squares[among]
        self.barred = np.any(
            are_copies(gram, all_squares[self.chosen], self.squares, ridge_of(self.ridge, self.chosen)),
            axis=0,
        )
        self.loadings = self.inverse @ gram
        remainder = energy - self._chosen_energy @ self.loadings
        self.mixed = self.inverse @ remainder
        self.outside = self.squares * (1 + ridge_of(self.ridge, among)) - dot_columns(gram, self.loadings)
        self.energy = self.products.energy_diagonal[among] - dot_columns(self.loadings, energy + remainder)
        return self

    def addition_gains(self) -> np.ndarray:
        usable = ~self.barred & (self.outside > DEPENDENT * self.squares)
        return np.divide(self.energy, self.outside, out=np.zeros_like(self.energy), where=usable)

    def exchange_gains(self) -> np.ndarray:
        """How far the residual falls if candidate j takes slot s."""
        inverse, explained = self.inverse.diagonal()[:, None], self.explained.diagonal()[:, None]
        # With t = loadings / inverse, the gain is
        # (energy + 2 t mixed + t² explained) / (outside + t² inverse) − explained / inverse.
        gains = 2 * self.loadings * self.mixed
        gains += inverse * self.energy - explained * self.outside
        room = self.loadings**2
        room += inverse * self.outside
        usable = room > np.abs(inverse) * np.where(self.barred, np.inf, DEPENDENT * self.squares)
        return np.divide(gains, room, out=np.full_like(gains, -np.inf), where=usable)

    def remove(self, slot: int) -> None:
        inverse, explained = self.inverse[slot, slot], self.explained[slot, slot]
        share, freed = self.inverse[slot] / inverse, self.loadings[slot] / inverse
        pull = self.explained[slot] - share * explained
        self.outside += freed**2 * inverse
        self.energy += freed * (2 * self.mixed[slot] + freed * explained)
        self.mixed += _outer_sum([-share, pull], [self.mixed[slot], freed])
        self.loadings -= np.outer(share, self.loadings[slot])
        self.explained -= _outer_sum([share, pull], [self.explained[slot], share])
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
        self.explained -= _outer_sum([step, mixed - step * energy], [mixed, step])
        self.inverse += np.outer(step, loading)
        self.chosen[slot], self.barred[column] = column, True


def with_ridge(gram: np.ndarray, ridge: Ridge) -> np.ndarray:
    return gram + np.diag(np.maximum(ridge, _ROUNDING) * gram.diagonal() + (gram.diagonal() == 0))


def strip_fits(products: Products, chosen: np.ndarray, ridge: Ridge) -> Iterator[Fit]:
    """The fit of every column, a strip at a time."""
    fit = Fit(products, chosen, ridge)
    strips = column_strips(len(products.gram_diagonal), 4 * len(chosen))
    return (fit.consider(strip) for strip in strips)


def exchange(
    products: Products, chosen: np.ndarray, ridge: Ridge, rules: Rules, walks_uphill: bool
) -> tuple[np.ndarray, float]:
    """Price every exchange once, then make the best ones among the most promising columns.

    Within that pool an exchange costs O(k × pool), whatever the size of X. Included features and
    categories stay where they are. Returns the columns, and how far the residual fell.
    """
    free = rules.free(len(products.gram_diagonal))
    movable = free[chosen]
    if not movable.any():
        return chosen, 0.0
    if not movable.all():  # a category's indicators, or included columns, may depend on each other
        ridge = np.maximum(ridge, np.where(free, 0, DEPENDENT * 10))
    fits = strip_fits(products, chosen, ridge)
    promise = np.where(
        free, np.concatenate([fit.exchange_gains()[movable].max(axis=0) for fit in fits]), -np.inf
    )
    best = settled_order(-promise)[: max(_POOL_SIZE if walks_uphill else _POOL_SIZE // 3, len(chosen))]
    members = np.concatenate([chosen, np.sort(best[np.isfinite(promise[best])])])
    pool = Pool(products, members)
    repeated = np.any(
        np.triu(are_copies(pool.gram, pool.gram_diagonal, pool.gram_diagonal, ridge_of(ridge, members)), 1),
        axis=0,
    )
    pool.gram_diagonal *= 1 + ridge_of(ridge, members)
    np.fill_diagonal(pool.gram, pool.gram_diagonal)
    fit = Fit(pool, np.arange(len(chosen)), 0).consider(slice(None))
    places, gain = _descend(fit, repeated | ~movable[:, None], _PATIENCE if walks_uphill else 0)
    return np.sort(members[places]), gain


def _descend(fit: Fit, barred: np.ndarray, patience: int) -> tuple[np.ndarray, float]:
    """Make the best exchange again and again, and return the best set seen with its gain.

    At a local optimum it walks on uphill for `patience` steps, with its recent moves tabu so that it cannot
    step straight back. That finds the gains which take two or three exchanges together.
    """
    k, width = barred.shape
    least_gain = _LEAST_GAIN * np.mean(fit.explained.diagonal() / fit.inverse.diagonal())
    slot_free_at, column_free_at = np.zeros(k), np.zeros(width)
    slot_rest, column_rest = min(_SLOT_REST, k // 2), min(_COLUMN_REST, (width - k) // 2)
    best, gained, lead, last_gain = fit.chosen.copy(), 0.0, 0.0, 0
    for step in range(_SWAPS_PER_COLUMN * k + patience):
        gains = fit.exchange_gains()
        tabu = (slot_free_at > step)[:, None] | (column_free_at > step)
        gains[(tabu & (gains <= least_gain - lead)) | barred] = -np.inf
        slot, column = divmod(first_best(gains.ravel()), width)
        if gains[slot, column] <= (-np.inf if patience else least_gain) or step > last_gain + max(
            patience, 1
        ):
            break
        slot_free_at[slot], column_free_at[fit.chosen[slot]] = step + 1 + slot_rest, step + 1 + column_rest
        fit.remove(slot)
        if fit.outside[column] <= DEPENDENT * fit.squares[column]:  # rounding made it look useful
            break
        fit.add(slot, column)
        lead += gains[slot, column]
        if lead > least_gain:
            best, gained, lead, last_gain = fit.chosen.copy(), gained + lead, 0.0, step
    return best, gained


def _outer_sum(lefts: list[np.ndarray], rights: list[np.ndarray]) -> np.ndarray:
    return np.array(lefts).T @ np.array(rights)
