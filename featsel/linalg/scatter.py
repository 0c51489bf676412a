"""How much each column varies within and between groups of rows, and the choices that follow."""

from typing import Any, NamedTuple

import numpy as np

from featsel.data.matrix import is_sparse
from featsel.linalg.matrices import Scaled, dot_columns, strips

MAX_RATIO = 1e12
"""The score of a column with no scatter within, such as a copy of the label. JSON has no infinity."""


class Scatter(NamedTuple):
    """For each column x, xᵀ L_w x and xᵀ L_b x."""

    within: np.ndarray
    between: np.ndarray

    def ratios(self) -> np.ndarray:
        """Between over within: the Fisher score, or the reciprocal of the Laplacian score."""
        floored = np.maximum(self.within, self.between / MAX_RATIO)
        return np.divide(self.between, floored, out=np.zeros_like(floored), where=floored > 0)


class TraceRatio(NamedTuple):
    chosen: np.ndarray
    """Best first."""
    gamma: float
    margins: np.ndarray
    """γ bⱼ − wⱼ for every column. The chosen have the largest."""
    iterations: int


def class_means(x: Scaled, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each class's size, its mean, and that less the mean of all labelled rows."""
    sizes = np.bincount(codes[codes >= 0], minlength=1)
    means = x.class_sums(codes, len(sizes)) / np.maximum(sizes, 1)[:, None]
    return sizes, means, means - sizes @ means / max(sizes.sum(), 1)


def class_scatter(x: Scaled, codes: np.ndarray) -> Scatter:
    """Fisher's scatter about and among the class means, over the labelled rows, from class sums."""
    sizes, means, offsets = class_means(x, codes)
    squares = x.column_squares(None if codes.min() >= 0 else (codes >= 0).astype(np.float64))
    return Scatter(np.maximum(squares - sizes @ means**2, 0), sizes @ offsets**2)


def graph_scatter(x: Scaled, graph: Any) -> Scatter:
    """Scatter along the edges of `graph`, and about the mean with rows weighted by their degree."""
    degrees = graph.sum(axis=1)
    between = x.column_squares(degrees) - x.cross(degrees[:, None])[0] ** 2 / degrees.sum()
    points, (n, d) = x.points(), x.shape
    if is_sparse(points):
        # The product with the graph has up to one entry for each stored value and each of its row's edges.
        filled = min(n, 1 + points.nnz * graph.nnz // (n * d))
        by_column = points.tocsc()
        parts = (by_column[:, part].tocsr() for part in strips(d, 2 * filled, max(1, 2**20 // filled)))
        sums = [s.power(2).T @ degrees - s.multiply(graph @ s).sum(axis=0) for s in parts]
    else:
        parts = (points[:, part] for part in strips(d, n, max(64, 2**18 // n)))
        sums = [dot_columns(s, degrees[:, None] * s - graph @ s) for s in parts]
    within = np.concatenate(sums)
    return Scatter(np.maximum(within, 0), np.maximum(between, 0))


def best_trace_ratio(scatter: Scatter, k: int) -> TraceRatio:
    """The k columns with the least γ = Σ within / Σ between. Exact, by Dinkelbach's iteration.

    Columns with no scatter at all would cost nothing and add nothing, so they come last.
    """
    within, between = scatter
    flat = (within == 0) & (between == 0)
    chosen = np.lexsort((-scatter.ratios(), flat))[:k]
    iterations = 0
    while True:
        iterations += 1
        gamma = _ratio(scatter, chosen)
        margins = gamma * between - within
        chosen = np.lexsort((-between, -margins, flat))[:k]
        if not _ratio(scatter, chosen) < gamma * (1 - 1e-12):
            return TraceRatio(chosen, gamma, margins, iterations)


def _ratio(scatter: Scatter, chosen: np.ndarray) -> float:
    within, between = float(scatter.within[chosen].sum()), float(scatter.between[chosen].sum())
    return within / between if between * MAX_RATIO > within else MAX_RATIO
