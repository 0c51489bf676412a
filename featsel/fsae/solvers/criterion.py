"""The Laplacians L_w and L_b of Eq. 5, as functions h ↦ L h. None is ever held as a dense matrix.

Each is scaled like a centring matrix, so that hᵀ L h / n compares with the variance of h.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from featsel.fsae.solvers.labels import Labels, Targets
from featsel.linalg.matrices import Dense, dot_columns
from featsel.linalg.neighbors import (
    distance_blocks,
    nearest_neighbors,
    neighbor_graph,
    smallest,
    symmetric_graph,
)
from featsel.linalg.scatter import Scatter, class_means
from featsel.selection.settings import NEIGHBORS

Laplacian = Callable[[np.ndarray], np.ndarray]

HITS = 3  # nearest rows of the same class
MISSES = 10  # nearest rows of other classes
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


def build_criterion(points: np.ndarray, labels: Labels | None, graph: str) -> Criterion:
    """Fisher's criterion, or with no labels the Laplacian one. Rows without a label take no part."""
    if labels is None:
        return _smoothness(points, walk_length(len(points)) if graph == "walks" else 0)
    if isinstance(labels, Targets):
        return _like_values(labels)
    return _class_means(labels.strata) if graph == "class-means" else _class_neighbors(points, labels.strata)


def _like_values(labels: Targets) -> Criterion:
    """Each row against the rows whose targets are nearest its own, and against the mean of all."""
    labelled = labels.strata >= 0
    rows = np.flatnonzero(labelled)
    # Without a jitter, every row of a tied value would pick the same few neighbours.
    jitter = np.random.default_rng(0).normal(0, 1e-3, labels.values[rows].shape)
    nearest = nearest_neighbors(labels.values[rows] + jitter, MISSES)[0]
    neighbors = np.zeros((len(labelled), nearest.shape[1]), np.intp)
    neighbors[rows] = rows[nearest]
    graph = symmetric_graph(neighbors, np.broadcast_to(labelled[:, None], neighbors.shape).astype(float))
    return Criterion(_laplacian(graph, len(rows)), _class_means(labelled - 1).within)


def _class_means(classes: np.ndarray) -> Criterion:
    """Rows against their class mean, and class means against the mean of all."""
    labelled = (classes >= 0)[:, None]

    def within(hidden: np.ndarray) -> np.ndarray:
        return labelled * (hidden - class_means(Dense(hidden), classes)[1].astype(hidden.dtype)[classes])

    def between(hidden: np.ndarray) -> np.ndarray:
        return labelled * class_means(Dense(hidden), classes)[2].astype(hidden.dtype)[classes]

    return Criterion(within, between)


def _class_neighbors(points: np.ndarray, classes: np.ndarray) -> Criterion:
    """Each row against its nearest rows of the same class, and against its nearest of other classes."""
    n, labelled = len(points), classes >= 0
    hits, misses = ((np.zeros((n, k), np.intp), np.zeros((n, k))) for k in (min(HITS, n), min(MISSES, n)))
    for rows, distances in distance_blocks(points):
        distances[:, ~labelled] = np.inf
        same = classes[rows, None] == classes
        for (neighbors, weights), allowed in ((hits, same), (misses, ~same)):
            among = np.where(allowed, distances, np.inf)
            neighbors[rows] = smallest(among, neighbors.shape[1])
            weights[rows] = np.isfinite(np.take_along_axis(among, neighbors[rows], 1)) & labelled[rows, None]
    within, between = (_laplacian(symmetric_graph(*edges), int(labelled.sum())) for edges in (hits, misses))
    return Criterion(within, between)


def walk_length(n: int) -> int:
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
