"""What the chosen columns should reconstruct: the data, its clusters, or its labels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from featsel.compute.memory import fits_in_memory, hold, how_many_fit, require_memory
from featsel.linalg.low_rank import leading_eigenvectors, sketch
from featsel.linalg.matrices import ALL, Columns, Scaled, Streamed, gram_factor, squared_rows

GRAM_LIMIT = 5000
"""The longest side of a Gram matrix: 200 MB."""
SKETCH_RANK = 256  # the loss is then within 1% of that with the exact target
_ROUGH_SIDE = 1200  # up to here the exact target costs little more
_ROUGH_MARGIN = 50
_LEAST_SKETCH_RANK = 32  # where memory is short
_GRAM_BYTES = 40  # for each cell: a search keeps three such matrices, and making one takes two more
_SMOOTHING_STEPS = 2  # one step leaves much noise, and many merge the clusters
_GRAPH_COMPONENTS = 30
"""Among counts, the noise in the later components would decide who is near. From 15 to 50 do alike."""


@dataclass(frozen=True)
class Response:
    """An n × m matrix T. Only row norms of residuals matter, so any T with the same T Tᵀ will do."""

    matrix: np.ndarray | None
    """None stands for X itself, which tall data never needs in memory."""
    sketched: bool = False
    """`matrix` only approximates X: it guides the search, and losses are still measured on X."""

    def __post_init__(self) -> None:
        hold(self.matrix)

    @property
    def measured(self) -> np.ndarray | None:
        return None if self.sketched else self.matrix

    def row_norms(self, x: Scaled) -> np.ndarray:
        return np.sqrt(x.row_squares() if self.measured is None else squared_rows(self.measured))

    def residual_norms(self, x: Scaled, chosen: Columns, coefficients: np.ndarray) -> np.ndarray:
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
    """A `rough` search is one under a ridge, which cannot use the weak directions that a sketch lacks."""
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
