"""The response T that the chosen columns of X should reconstruct, and the products that a search needs.

With row weights Ω, G = XᵀΩX and C = TᵀΩX, the columns S leave the weighted squared residual
‖T‖² − tr(G_SS⁻¹ M_SS), where M = CᵀC. The search asks for the diagonals of G and M and for a few
of their rows. Tall data keeps G and C; for wide data each row is a pass over X, and neither is formed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featsel.compute.memory import fits_in_memory, hold, how_many_fit, require_memory
from featsel.linalg.low_rank import leading_eigenvectors, sketch
from featsel.linalg.matrices import (
    ALL,
    Columns,
    Dense,
    Scaled,
    Streamed,
    dot_columns,
    gram_factor,
    squared_rows,
    strips,
    weigh,
)

GRAM_LIMIT = 5000
"""The longest side of a Gram matrix: 200 MB."""
SKETCH_RANK = 256  # the loss is then within 1% of that with the exact response
_ROUGH_SIDE = 1200  # up to here the exact response costs little more
_ROUGH_MARGIN = 50
_LEAST_SKETCH_RANK = 32  # where memory is short
_GRAM_BYTES = 40  # for each cell: a search keeps three such matrices, and making one takes two more
_SMOOTHING_STEPS = 2  # one step leaves much noise, and many merge the clusters
_GRAPH_COMPONENTS = 30
"""Among counts, the noise in the later components would decide who is near. From 15 to 50 do alike."""

_KEPT_CELLS = 2**22
_THIN = 4  # times as many rows as response columns, from which keeping C saves more than it costs


@dataclass(frozen=True)
class Response:
    """The n × m matrix T. Only row norms of residuals matter, so any T with the same T Tᵀ will do."""

    matrix: np.ndarray | None
    """None stands for X itself, which tall data never needs in memory."""
    sketched: bool = False
    """`matrix` only approximates X: it guides the search, and losses are still measured on X."""

    def __post_init__(self) -> None:
        hold(self.matrix)

    @property
    def measured(self) -> np.ndarray | None:
        """The matrix that losses are measured on, or None for X itself."""
        return None if self.sketched else self.matrix

    def row_norms(self, x: Scaled) -> np.ndarray:
        """The norm of each row's residual before any fit."""
        return np.sqrt(x.row_squares() if self.measured is None else squared_rows(self.measured))

    def residual_norms(self, x: Scaled, chosen: Columns, coefficients: np.ndarray) -> np.ndarray:
        """The norm of each row's residual, after the fit X[:, chosen] @ coefficients."""
        if self.measured is None:
            return np.sqrt(x.residual_squares(chosen, coefficients))
        residual = x.columns(chosen) @ coefficients
        residual -= self.measured
        return np.sqrt(squared_rows(residual))


def has_gram(x: Scaled) -> bool:
    """Whether XᵀX is the smaller Gram matrix, and small enough to form."""
    n, d = x.shape
    return d <= min(n, GRAM_LIMIT) and fits_in_memory(_GRAM_BYTES * d * d)


def data_target(x: Scaled, k: int, seed: int, rough: bool = False) -> Response:
    """X as its own response: exactly where a Gram matrix fits, and otherwise as a sketch.

    A `rough` search is one under a ridge, which cannot use the weak directions that a sketch lacks.
    """
    rank = k + _ROUGH_MARGIN
    if rough and min(x.shape) > max(_ROUGH_SIDE, 8 * rank) and not isinstance(x, Streamed):
        return Response(sketch(x, rank, seed, power_steps=1), sketched=True)
    if has_gram(x):
        return Response(None)
    if x.shape[0] <= GRAM_LIMIT and fits_in_memory(32 * x.shape[0] ** 2):
        return Response(gram_factor(x.row_gram()))
    return Response(sketch(x, max(_sketch_rank(x), 2 * k), seed), sketched=True)


def _sketch_rank(x: Scaled) -> int:
    each = 64 * sum(x.shape)  # the sketch's own arrays, and the products of a block beside them
    return how_many_fit(SKETCH_RANK, each, _LEAST_SKETCH_RANK)


def cluster_target(x: Scaled, neighbors: int, seed: int) -> Response:
    """X with each row replaced by the mean of its graph neighbours, twice: what sets groups apart stays."""
    from featsel.linalg.neighbors import neighbor_graph

    n, d = x.shape
    if min(n, d) > 2 * SKETCH_RANK:  # smoothing leaves little in the later components
        smooth = sketch(x, _sketch_rank(x), seed)
    else:
        require_memory(24 * n * min(n, d), "--preserve clusters")
        smooth = x.columns(ALL) if d <= n else gram_factor(x.row_gram())
    hold(smooth)
    axes = leading_eigenvectors(smooth.T @ smooth, _GRAPH_COMPONENTS)[0]
    graph = neighbor_graph(smooth @ axes, neighbors, heat=False)
    for _ in range(_SMOOTHING_STEPS):
        smooth = graph @ smooth / graph.sum(axis=1)[:, None]
    return Response(smooth)


def column_strips(columns: int, cells_each: int) -> Iterator[slice]:
    """Strips of columns, so that no temporary array of wide data is as large as X."""
    return strips(columns, cells_each, max(4096, 2**20 // cells_each))


class GramProducts:
    """The products of tall data, from G and C in memory."""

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
        """Both sides of the least-squares fit of the response by these columns."""
        return self.gram[np.ix_(chosen, chosen)], self.cross[:, chosen].T


class ColumnProducts:
    """The products of wide data, computed on demand, so a pool of a few columns costs no pass over X."""

    def __init__(self, x: Scaled, target: Response, weights: np.ndarray | None) -> None:
        assert target.matrix is not None
        self.x, self.target, self.weights, self.samples = x, target, weights, x.shape[0]
        self.weighted_target = weigh(target.matrix, weights)
        hold(target.matrix, self.weighted_target)

    @cached_property
    def total(self) -> float:
        """The weighted ‖T‖²."""
        measured = self.target.measured
        return float(self.gram_diagonal.sum()) if measured is None else _total(measured, self.weights)

    @cached_property
    def gram_diagonal(self) -> np.ndarray:
        """The diagonal of G."""
        return self.x.column_squares(self.weights)

    @cached_property
    def energy_diagonal(self) -> np.ndarray:
        """The diagonal of M."""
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
        """G[chosen, among] and M[chosen, among]"""
        columns = self.x.columns(chosen)
        cross = self.weighted_target.T @ columns
        if among is chosen:
            return weigh(columns, self.weights).T @ columns, cross.T @ cross
        if self.cross is not None:
            return self.x.cross(weigh(columns, self.weights), among), cross.T @ self.cross[:, among]
        both = self.x.cross(np.hstack([weigh(columns, self.weights), self.weighted_target @ cross]), among)
        return both[: len(chosen)], both[len(chosen) :]

    def normal_equations(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both sides of the least-squares fit of the response by these columns."""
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
    """The products of X and the response under these row weights, in the cheaper form."""
    by_gram = target.matrix is None or (has_gram(x) and not target.sketched)
    return (GramProducts if by_gram else ColumnProducts)(x, target, weights)


def _total(target: np.ndarray, weights: np.ndarray | None) -> float:
    return float(np.sum(squared_rows(target) * (1 if weights is None else weights)))


class Pool:
    """G and M among a few columns, which it numbers from 0."""

    def __init__(self, products: Products, members: np.ndarray, measured: bool = False) -> None:
        """`measured` goes by X itself where the response is a sketch of it."""
        if measured:
            self.gram, cross = products.normal_equations(members)
            self.energy = cross @ cross.T
        else:
            self.gram, self.energy = products.rows(members, members)
        self.gram_diagonal, self.energy_diagonal = self.gram.diagonal().copy(), self.energy.diagonal()
        self.total, self.samples = products.total, products.samples

    def rows(self, chosen: np.ndarray, among: Columns = ALL) -> tuple[np.ndarray, np.ndarray]:
        """G[chosen, among] and M[chosen, among]"""
        return self.gram[chosen][:, among], self.energy[chosen][:, among]
