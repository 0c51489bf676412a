"""Nearest neighbours and the sparse graph that they make. No n × n matrix is formed."""

from __future__ import annotations

from typing import Any

import numpy as np

from featsel.data.matrix import Matrix, is_sparse, to_dense
from featsel.linalg.matrices import settled_order, spans, squared_rows

TREE_WIDTH = 10  # above this a k-d tree visits most points anyway
_TREE_ROWS = 4000  # below this the tree's import costs more than comparing every pair
_SPARE = 3  # candidates beyond those asked for, in case float32 misorders them


def nearest_neighbors(points: Matrix, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the `count` nearest other rows and their squared distances, nearest first.

    `points` is an array or a CSR array. With too few rows, all the others are given.
    """
    n, d = points.shape
    count = min(count, n - 1)
    if d <= TREE_WIDTH and n > _TREE_ROWS:
        points = to_dense(points)
        candidates = _candidates_by_tree(points, count)
    else:
        candidates = _candidates_by_products(points, min(count + _SPARE, n - 1))
    candidates.sort(axis=1)
    distances = _squared_distances(points, candidates)
    order = settled_order(distances)[:, :count]
    return np.take_along_axis(candidates, order, axis=1), np.take_along_axis(distances, order, axis=1)


def neighbor_graph(points: Matrix, count: int, heat: bool = True) -> Any:
    """Symmetric CSR weights that join each row to its `count` nearest.

    Heat weights are exp(−distance² / t), with t the mean squared distance to a neighbour, so they
    neither vanish nor all reach 1, whatever the units. Otherwise each edge weighs 1.
    """
    neighbors, distances = nearest_neighbors(points, count)
    weights = np.exp(-distances / (distances.mean() or 1)) if heat else np.ones_like(distances)
    return symmetric_graph(neighbors, weights)


def symmetric_graph(neighbors: np.ndarray, weights: np.ndarray) -> Any:
    """CSR weights with an edge wherever either end lists the other."""
    from scipy import sparse

    n, count = neighbors.shape
    directed = sparse.csr_array((weights.ravel(), neighbors.ravel(), np.arange(n + 1) * count), (n, n))
    return directed.maximum(directed.T).tocsr()


def _candidates_by_tree(points: np.ndarray, count: int) -> np.ndarray:
    from scipy.spatial import KDTree

    found = KDTree(points).query(points, count + 1)[1]
    # Among repeated rows a point need not come first in its own list, or appear at all.
    itself_last = np.argsort(found == np.arange(len(found))[:, None], axis=1, kind="stable")
    return np.take_along_axis(found, itself_last[:, :count], axis=1)


def _candidates_by_products(points: Matrix, count: int) -> np.ndarray:
    n, d = points.shape
    if is_sparse(points):
        half_squares, transposed = points.power(2).sum(axis=1) / 2, points.T.tocsr()
    else:
        if n > d:  # the products dominate, so a float32 copy pays
            points = points - points.mean(axis=0)
            points = np.divide(points, max(points.max(), -points.min()) or 1, dtype=np.float32)
        half_squares, transposed = squared_rows(points) / 2, points.T
    found = np.empty((n, count), dtype=np.intp)
    for rows in spans(n, max(64, 2**22 // n)):
        products = points[rows] @ transposed
        farness = to_dense(products)
        np.subtract(half_squares, farness, out=farness)
        np.fill_diagonal(farness[:, rows], np.inf)
        found[rows] = np.argpartition(farness, count - 1, axis=1)[:, :count]
    return found


def _squared_distances(points: Matrix, others: np.ndarray) -> np.ndarray:
    if is_sparse(points):
        return np.column_stack([(points[other] - points).power(2).sum(axis=1) for other in others.T])
    points, distances = np.ascontiguousarray(points), np.empty(others.shape)
    for rows in spans(len(points), 2**16 // (points.shape[1] * max(others.shape[1], 1))):
        steps = points[others[rows]]
        steps -= points[rows, None]
        distances[rows] = np.einsum("ijk,ijk->ij", steps, steps)
    return distances
