"""Nearest neighbours and the sparse graph that they make. No n × n matrix is formed.

One rule, by cost, says how to search: exactly where that is quick, among nearby cells of rows where it
is not, and on a sample (see `affordable_rows`) where even that is slow. Work is done in short calls,
so that a signal is acted on at once.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from featsel.compute.memory import require_memory, strip_length
from featsel.data.matrix import Matrix, is_sparse, to_dense
from featsel.linalg.matrices import settled_order, spans, squared_rows

_TREE_WIDTH = 6  # above this a k-d tree is slower than matrix products
_TREE_ROWS = 10_000  # below this the tree's import costs more than comparing every pair
_SPARE = 3  # candidates beyond those asked for, in case float32 misorders them
_BLOCK_CELLS = 2**21

_PAIR_COST = 20  # multiply-adds that take as long as sorting out one pair
_EXACT_COST = 10**11  # multiply-adds: about two seconds
_LARGEST_COST = 10**12
_EXACT_ROWS = 20_000  # up to here an approximate search would save little
_COMPARED_ROWS = 8192  # by an approximate search, for each row
_CELL_ROWS = 128


def nearest_neighbors(points: Matrix, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the `count` nearest other rows and their squared distances, nearest first.

    With too few rows, all are given. Dense rows that are too many to compare can miss a neighbour.
    """
    n, d = points.shape
    count, wanted = min(count, n - 1), min(count + _SPARE, n - 1)
    copies = 12 * points.nnz if is_sparse(points) else 4 * d * n
    require_memory(copies * (n > d) + 48 * n * (count + _SPARE), "the search for neighbours")
    if d <= _TREE_WIDTH and n > _TREE_ROWS:
        candidates = _candidates_by_tree(to_dense(points), count)
    elif is_sparse(points) or n <= _EXACT_ROWS or n * n * (d + _PAIR_COST) <= _EXACT_COST:
        candidates = np.vstack([smallest(block, wanted) for _, block in distance_blocks(points)])
    else:
        candidates = _candidates_by_cells(points, wanted)
    candidates.sort(axis=1)
    distances = _squared_distances(points, candidates)
    order = settled_order(distances)[:, :count]
    return np.take_along_axis(candidates, order, axis=1), np.take_along_axis(distances, order, axis=1)


def affordable_rows(points: Matrix) -> int:
    """How many of these rows a graph can join in some twenty seconds. Callers sample the rest away."""
    n, d = points.shape
    if is_sparse(points):  # searched exactly, and a sparse product is far slower for each pair
        return min(n, _EXACT_ROWS)
    return min(n, max(_EXACT_ROWS, _LARGEST_COST // (_COMPARED_ROWS * (d + _PAIR_COST))))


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


def distance_blocks(points: Matrix, queries: Matrix | None = None) -> Iterator[tuple[slice, np.ndarray]]:
    """Runs of queries, with their squared distances to every point, in a unit of their own.

    Without queries the points are their own, and a point is infinitely far from itself.
    """
    n, d = points.shape
    asking = points if queries is None else queries
    is_tall = not is_sparse(points) and n > d  # the products dominate, so a float32 copy pays
    if is_tall:
        left, right = _lifted(points, asking)
    else:
        left, right = asking, points.T.tocsr() if is_sparse(points) else points.T
        left_squares, right_squares = _row_squares(asking), _row_squares(points)
    most = min(asking.shape[0], max(64, _BLOCK_CELLS // n, min(d, 512)))  # each block repacks the points
    for rows in spans(asking.shape[0], strip_length(16 * n, 16 * n * most)):
        if is_tall:
            block = _as_queries(left[rows]) @ right.T
        else:
            block = to_dense(left[rows] @ right) * -2.0
            block += right_squares
            block += left_squares[rows, None]
        if queries is None:
            np.fill_diagonal(block[:, rows], np.inf)
        yield rows, block


def smallest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of each row's `count` least values, in no order."""
    rows, width = values.shape
    depth = int((width / max(count, 1)) ** 0.5 / 2)
    if depth < 2:
        return np.argpartition(values, count - 1, axis=1)[:, :count].copy()
    # The least values lie in the groups with the least minima, and a minimum is far cheaper than a partition.
    groups = width // depth
    minima = values[:, : depth * groups].reshape(rows, depth, groups).min(axis=1)
    members = (smallest(minima, count)[:, :, None] + groups * np.arange(depth)).reshape(rows, -1)
    places = np.hstack([members, np.tile(np.arange(depth * groups, width), (rows, 1))])
    best = np.argpartition(np.take_along_axis(values, places, axis=1), count - 1, axis=1)[:, :count]
    return np.take_along_axis(places, best, axis=1)


def _lifted(points: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The queries and the points as float32 rows (x, ‖x‖², 1), centred and scaled so that none overflows."""
    center = points.mean(axis=0, dtype=np.float64)
    sides = (points,) if queries is points else (points, queries)
    reach = max(max((x.max(axis=0) - center).max(), (center - x.min(axis=0)).max()) for x in sides)

    def lift(x: np.ndarray) -> np.ndarray:
        lifted = np.ones((len(x), x.shape[1] + 2), np.float32)
        for rows in spans(len(x), 2**17 // x.shape[1]):
            lifted[rows, :-2] = (x[rows] - center) / (reach or 1)
        lifted[:, -2] = squared_rows(lifted[:, :-2])
        return lifted

    right = lift(points)
    return right if queries is points else lift(queries), right


def _as_queries(lifted: np.ndarray) -> np.ndarray:
    """(−2x, 1, ‖x‖²), whose product with a lifted row is their squared distance."""
    return np.hstack([-2 * lifted[:, :-2], lifted[:, :-3:-1]])


def _row_squares(x: Matrix) -> np.ndarray:
    return x.power(2).sum(axis=1) if is_sparse(x) else squared_rows(x)


def _candidates_by_tree(points: np.ndarray, count: int) -> np.ndarray:
    from scipy.spatial import KDTree

    # A tree compares all copies of a row with each other, so only as many as can be neighbours go in.
    order = np.lexsort(points.T)
    is_spare = (points[order[count + 1 :]] == points[order[: -count - 1]]).all(axis=1)
    kept = np.sort(np.delete(order, count + 1 + np.flatnonzero(is_spare)))
    tree, ranks = KDTree(points[kept]), np.arange(count + 1) + 1
    found = kept[np.vstack([tree.query(points[rows], ranks)[1] for rows in spans(len(points), 2048)])]
    # Among repeated rows a point need not come first in its own list, or appear at all.
    itself_last = np.argsort(found == np.arange(len(found))[:, None], axis=1, kind="stable")
    return np.take_along_axis(found, itself_last[:, :count], axis=1)


def _candidates_by_cells(points: np.ndarray, count: int) -> np.ndarray:
    """The points are cut into compact cells, and each cell is compared with those nearest it."""
    lifted = _lifted(points, points)[0]
    cells = _cells(lifted[:, :-2])
    centers = np.array([lifted[cell, :-2].mean(axis=0) for cell in cells])
    reach = min(len(cells), max(_COMPARED_ROWS, 4 * count) * len(cells) // len(points))
    center_squares, found = squared_rows(centers), np.empty((len(points), count), np.intp)
    for number, cell in enumerate(cells):
        gaps = center_squares - 2 * (centers @ centers[number])
        gaps[number] = -np.inf  # a cell's own rows come first, and so lie on the diagonal
        near = np.concatenate([cells[each] for each in np.argsort(gaps)[:reach].tolist()])
        block = _as_queries(lifted[cell]) @ lifted.take(near, axis=0).T
        np.fill_diagonal(block, np.inf)
        found[cell] = near[smallest(block, count)]
    return found


def _cells(points: np.ndarray) -> list[np.ndarray]:
    """Row numbers, halved again and again across the direction in which the rows spread most."""
    cells, random = [np.arange(len(points))], np.random.default_rng(0)
    while len(cells[0]) > 1.5 * _CELL_ROWS:
        halves = []
        for cell in cells:
            sample = points[cell[:: 1 + len(cell) // 512]]
            sample -= sample.mean(axis=0)
            direction = random.standard_normal(len(sample), np.float32) @ sample
            for _ in range(3):
                direction = sample @ (direction / (np.linalg.norm(direction) or 1)) @ sample
            along = np.concatenate([points[cell[rows]] @ direction for rows in spans(len(cell), 4096)])
            halves += np.array_split(cell[np.argsort(along)], 2)
        cells = halves
    return cells


def _squared_distances(points: Matrix, others: np.ndarray) -> np.ndarray:
    distances = np.empty(others.shape)
    if is_sparse(points):
        for place, other in enumerate(others.T):
            distances[:, place] = _row_squares(points[other] - points)
        return distances
    points = np.ascontiguousarray(points)
    for rows in spans(len(others), 2**16 // (points.shape[1] * max(others.shape[1], 1))):
        steps = np.subtract(points[others[rows]], points[rows, None], dtype=np.float64)
        distances[rows] = np.einsum("ijk,ijk->ij", steps, steps)
    return distances
