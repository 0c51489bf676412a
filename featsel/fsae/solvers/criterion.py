"""The Laplacians L_w and L_b of Eq. 5, as functions h ↦ L h. None is ever held as a dense matrix.

Each is scaled like a centring matrix, so that hᵀ L h / n compares with the variance of h.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from featsel.linalg.matrices import dot_columns, spans, squared_rows
from featsel.linalg.neighbors import neighbor_graph, symmetric_graph
from featsel.linalg.scatter import Scatter
from featsel.linalg.settings import NEIGHBORS

Laplacian = Callable[[np.ndarray], np.ndarray]

KIN = 3
RIVALS = 10
_ROWS_PER_STEP = 100
_LONGEST_WALK = 16


@dataclass(frozen=True)
class Criterion:
    within: Laplacian
    between: Laplacian

    def scatter(self, hidden: np.ndarray) -> Scatter:
        """For each unit, per row."""
        centered = hidden - hidden.mean(axis=0)  # or float32 loses a small scatter beside a large mean
        sums = (dot_columns(centered, laplacian(centered)) for laplacian in (self.within, self.between))
        return Scatter(*(np.maximum(each, 0, dtype=np.float64) / len(hidden) for each in sums))


def build_criterion(points: np.ndarray, classes: np.ndarray | None, graph: str) -> Criterion:
    """Fisher's criterion, or with no classes the Laplacian one. Rows of class −1 take no part."""
    if classes is None:
        return _smoothness(points, _walk_length(len(points)) if graph == "walks" else 0)
    return _class_means(classes) if graph == "class-means" else _class_neighbors(points, classes)


def _class_means(classes: np.ndarray) -> Criterion:
    """Rows against their class mean, and class means against the mean of all."""
    rows = np.flatnonzero(classes >= 0)
    _, codes, sizes = np.unique(classes[rows], return_inverse=True, return_counts=True)
    members = sparse.csr_array((np.ones(len(rows), np.float32), (rows, codes)), (len(classes), len(sizes)))
    summing, labelled = members.T.tocsr(), (classes >= 0)[:, None]

    def means(hidden: np.ndarray) -> np.ndarray:
        return summing @ hidden / sizes.astype(hidden.dtype)[:, None]

    def between(hidden: np.ndarray) -> np.ndarray:
        each = means(hidden)
        return members @ (each - (sizes / len(rows)).astype(hidden.dtype) @ each)

    return Criterion(lambda hidden: labelled * hidden - members @ means(hidden), between)


def _class_neighbors(points: np.ndarray, classes: np.ndarray) -> Criterion:
    """Each row against its nearest kin, and against its nearest rivals from other classes."""
    n, labelled = len(points), classes >= 0
    kin, rivals = ((np.zeros((n, k), np.intp), np.zeros((n, k))) for k in (min(KIN, n), min(RIVALS, n)))
    half_squares = np.where(labelled, squared_rows(points) / 2, np.inf)
    for rows in spans(n, 2**20 // n):
        farness = half_squares - points[rows] @ points.T
        np.fill_diagonal(farness[:, rows], np.inf)
        same = classes[rows, None] == classes
        for (neighbors, weights), allowed in ((kin, same), (rivals, ~same)):
            neighbors[rows], found = _least(np.where(allowed, farness, np.inf), neighbors.shape[1])
            weights[rows] = found & labelled[rows, None]
    within, between = (_laplacian(symmetric_graph(*edges), int(labelled.sum())) for edges in (kin, rivals))
    return Criterion(within, between)


def _least(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each row's least values are, and which are finite. Among ties argpartition is far slower."""
    rows, places, finite = np.arange(len(values)), [], []
    for _ in range(count):
        places.append(values.argmin(axis=1))
        finite.append(np.isfinite(values[rows, places[-1]]))
        values[rows, places[-1]] = np.inf
    return np.column_stack(places), np.column_stack(finite)


def _walk_length(n: int) -> int:
    """More rows put neighbours closer together, so it takes more steps to cross a cluster."""
    return int(np.clip(n // _ROWS_PER_STEP, 1, _LONGEST_WALK))


def _smoothness(points: np.ndarray, walk: int) -> Criterion:
    """The Laplacian score: rows against their neighbours, and against the mean weighted by degree.

    With `walk`, a row's neighbours are where a lazy random walk of so many steps would end.
    """
    graph = neighbor_graph(points, NEIGHBORS)
    graph = graph + sparse.eye_array(len(points)) * 1e-6  # an outlier's heat weights can all vanish
    degrees = graph.sum(axis=1)
    weights = (degrees / degrees.mean()).astype(np.float32)[:, None]
    step = ((sparse.diags_array(1 / degrees) @ graph + sparse.eye_array(len(points))) / 2).astype(np.float32)

    def along_walks(hidden: np.ndarray) -> np.ndarray:
        ends = hidden
        for _ in range(walk):
            ends = step @ ends
        return weights * (hidden - ends)

    def between(hidden: np.ndarray) -> np.ndarray:
        return weights * (hidden - weights.T @ hidden / len(hidden))

    return Criterion(along_walks if walk else _laplacian(graph, len(points)), between)


def _laplacian(graph: Any, total_degree: int) -> Laplacian:
    graph = graph * (total_degree / (graph.sum() or 1))
    return (sparse.diags_array(graph.sum(axis=1)) - graph).tocsr().astype(np.float32).__matmul__
