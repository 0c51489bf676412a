"""All that a subset search needs to know of X and T under row weights Ω.

With G = XᵀΩX and C = TᵀΩX, the columns S leave the weighted squared residual
‖T‖² − tr(G_SS⁻¹ M_SS), where M = CᵀC. The search asks for the diagonals of G and M and for a few
of their rows. Tall data keeps G and C; for wide data each row is a pass over X, and neither is formed.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from featsel.compute.memory import fits_in_memory, hold, require_memory
from featsel.linalg.matrices import ALL, Columns, Dense, Scaled, dot_columns, squared_rows, strips, weigh
from featsel.rsr.solvers.targets import Response, has_gram

STRIP_CELLS = 2**20
"""Work on wide data goes by strips of columns, so that no temporary array is as large as X."""
_KEPT_CELLS = 2**22
_THIN = 4  # times as many rows as target columns, from which keeping C saves more than it costs


def column_strips(columns: int, cells_each: int) -> Iterator[slice]:
    return strips(columns, cells_each, max(4096, STRIP_CELLS // cells_each))


class GramProducts:
    def __init__(self, x: Scaled, target: Response, weights: np.ndarray | None) -> None:
        require_memory(16 * x.shape[1] ** 2, "the Gram matrix of the features")
        self.gram, self.samples = x.gram(weights), x.shape[0]
        self.gram_diagonal = self.gram.diagonal()
        if target.matrix is None:
            self.cross, self.total = self.gram, float(self.gram_diagonal.sum())
        else:
            self.cross, self.total = x.cross(weigh(target.matrix, weights)), _total(target.matrix, weights)
        self.energy_diagonal = dot_columns(self.cross, self.cross)
        hold(self.gram, self.cross)

    def rows(self, chosen: np.ndarray, among: Columns = ALL) -> tuple[np.ndarray, np.ndarray]:
        """G[chosen, among] and M[chosen, among]"""
        return self.gram[chosen][:, among], self.cross[:, chosen].T @ self.cross[:, among]

    def normal_equations(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both sides of the least-squares fit of the target by these columns."""
        return self.gram[np.ix_(chosen, chosen)], self.cross[:, chosen].T


class ColumnProducts:
    """Nothing is computed until it is asked for, so a pool of a few columns costs no pass over X."""

    def __init__(self, x: Scaled, target: Response, weights: np.ndarray | None) -> None:
        assert target.matrix is not None
        self.x, self.target, self.weights, self.samples = x, target, weights, x.shape[0]
        self.weighted_target = weigh(target.matrix, weights)
        hold(target.matrix, self.weighted_target)

    @cached_property
    def total(self) -> float:
        measured = self.target.measured
        return float(self.gram_diagonal.sum()) if measured is None else _total(measured, self.weights)

    @cached_property
    def gram_diagonal(self) -> np.ndarray:
        return self.x.column_squares(self.weights)

    @cached_property
    def energy_diagonal(self) -> np.ndarray:
        parts = self._cross_strips() if self.cross is None else [self.cross]
        return np.concatenate([dot_columns(part, part) for part in parts])

    @cached_property
    def cross(self) -> np.ndarray | None:
        """C, where it is small. It saves half of each pass."""
        (n, d), m = self.x.shape, self.weighted_target.shape[1]
        if _THIN * m > n or d * m > _KEPT_CELLS or not fits_in_memory(4 * 8 * d * m):
            return None
        hold(cross := np.hstack(list(self._cross_strips())))
        return cross

    def _cross_strips(self) -> Iterator[np.ndarray]:
        parts = column_strips(self.x.shape[1], self.weighted_target.shape[1])
        return (self.x.cross(self.weighted_target, part) for part in parts)

    def rows(self, chosen: np.ndarray, among: Columns = ALL) -> tuple[np.ndarray, np.ndarray]:
        columns = self.x.columns(chosen)
        cross = self.weighted_target.T @ columns
        if among is chosen:
            return weigh(columns, self.weights).T @ columns, cross.T @ cross
        if self.cross is not None:
            return self.x.cross(weigh(columns, self.weights), among), cross.T @ self.cross[:, among]
        both = self.x.cross(np.hstack([weigh(columns, self.weights), self.weighted_target @ cross]), among)
        return both[: len(chosen)], both[len(chosen) :]

    def normal_equations(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns = self.x.columns(chosen)
        weighted, measured = weigh(columns, self.weights), self.target.measured
        return weighted.T @ columns, self.x.cross(weighted) if measured is None else weighted.T @ measured

    def among(self, members: np.ndarray) -> ColumnProducts:
        """The same problem with only these columns, which it numbers from 0."""
        require_memory(8 * self.samples * len(members), f"choosing among {len(members):,} features")
        fewer = ColumnProducts(Dense(self.x.columns(members)), self.target, self.weights)
        fewer.total = self.total
        return fewer


Products = GramProducts | ColumnProducts


def weighted_products(x: Scaled, target: Response, weights: np.ndarray | None = None) -> Products:
    by_gram = target.matrix is None or (has_gram(x) and not target.sketched)
    return (GramProducts if by_gram else ColumnProducts)(x, target, weights)


def _total(target: np.ndarray, weights: np.ndarray | None) -> float:
    return float(np.sum(squared_rows(target) * (1 if weights is None else weights)))


class Pool:
    """G and M among a few columns, which it numbers from 0."""

    def __init__(self, products: Products, members: np.ndarray, measured: bool = False) -> None:
        """`measured` goes by X itself where the target is a sketch of it."""
        if measured:
            self.gram, cross = products.normal_equations(members)
            self.energy = cross @ cross.T
        else:
            self.gram, self.energy = products.rows(members, members)
        self.gram_diagonal, self.energy_diagonal = self.gram.diagonal().copy(), self.energy.diagonal()
        self.total, self.samples = products.total, products.samples

    def rows(self, chosen: np.ndarray, among: Columns = ALL) -> tuple[np.ndarray, np.ndarray]:
        return self.gram[chosen][:, among], self.energy[chosen][:, among]
