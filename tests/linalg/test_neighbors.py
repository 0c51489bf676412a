import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from featsel.compute.memory import memory_limit
from featsel.linalg import neighbors
from featsel.linalg.neighbors import affordable_rows, is_exact, nearest_neighbors, smallest


def true_distances(points, count, queries=None):
    distances = cdist(points if queries is None else queries, points, "sqeuclidean")
    if queries is None:
        np.fill_diagonal(distances, np.inf)
    return np.sort(distances, axis=1)[:, :count]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("own", [True, False])
@pytest.mark.parametrize("shape", [(700, 3), (700, 20), (30, 90)])
def test_every_exact_search_agrees_with_brute_force(monkeypatch, form, own, shape):
    monkeypatch.setattr(neighbors, "_TREE_ROWS", 100)
    random = np.random.default_rng(0)
    points, queries = random.normal(50, 1, shape), None if own else random.normal(50, 1, (40, shape[1]))
    points[10:25] = points[0]
    found, distances = nearest_neighbors(form(points), 4, None if own else form(queries))
    np.testing.assert_allclose(distances, true_distances(points, 4, queries), atol=1e-9)
    asking = points if own else queries
    np.testing.assert_allclose(((points[found] - asking[:, None]) ** 2).sum(axis=2), distances, atol=1e-9)
    assert not own or not (found == np.arange(len(found))[:, None]).any()


@pytest.mark.parametrize("width, count", [(5, 5), (97, 1), (1003, 7), (5000, 2)])
def test_smallest_finds_the_least_values_among_ties(width, count):
    values = np.random.default_rng(0).integers(0, width, (20, width)).astype(float)
    places = smallest(values, count)
    assert all(len(set(row)) == count for row in places.tolist())
    np.testing.assert_array_equal(np.sort(np.take_along_axis(values, places, 1)), np.sort(values)[:, :count])


@pytest.mark.parametrize("own", [True, False])
def test_the_approximate_search_finds_most_true_neighbours(monkeypatch, own):
    for name, value in {"_EXACT_ROWS": 0, "_EXACT_COST": 0, "_COMPARED_ROWS": 800, "_CELL_ROWS": 32}.items():
        monkeypatch.setattr(neighbors, name, value)
    random = np.random.default_rng(0)
    rows = random.standard_normal((6000, 4)) @ random.standard_normal((4, 20))
    points, queries = rows[:4000], None if own else rows[4000:]
    assert not is_exact(points, 4000)
    assert (
        np.isclose(nearest_neighbors(points, 3, queries)[1], true_distances(points, 3, queries)).mean() > 0.9
    )


def test_only_a_costly_graph_is_sampled():
    narrow, wide = (np.broadcast_to(0.0, (200_000, width)) for width in (30, 5000))
    assert affordable_rows(narrow) == 200_000 and affordable_rows(wide) < 30_000


def test_the_search_holds_to_the_memory_limit():
    points, token = np.random.default_rng(0).random((4000, 20)), memory_limit.set(3 * 2**20)
    tracemalloc.start()
    try:
        nearest_neighbors(points, 5)
        assert tracemalloc.get_traced_memory()[1] < 3 * 2**20
    finally:
        tracemalloc.stop()
        memory_limit.reset(token)
