import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from featsel.compute.memory import memory_limit
from featsel.linalg import neighbors
from featsel.linalg.neighbors import affordable_rows, distance_blocks, nearest_neighbors, smallest


def true_distances(points, count):
    distances = cdist(points, points, "sqeuclidean")
    np.fill_diagonal(distances, np.inf)
    return np.sort(distances, axis=1)[:, :count]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(700, 3), (700, 20), (30, 90)])
def test_every_exact_search_agrees_with_brute_force(monkeypatch, form, shape):
    monkeypatch.setattr(neighbors, "_TREE_ROWS", 100)
    points = np.random.default_rng(0).normal(50, 1, shape)
    points[10:25] = points[0]
    found, distances = nearest_neighbors(form(points), 4)
    np.testing.assert_allclose(distances, true_distances(points, 4), atol=1e-9)
    np.testing.assert_allclose(((points[found] - points[:, None]) ** 2).sum(axis=2), distances, atol=1e-9)
    assert not (found == np.arange(len(found))[:, None]).any()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("width", [3, 90])
def test_distances_to_queries_are_true_but_for_their_unit(form, width):
    points, queries = np.split(np.random.default_rng(0).normal(50, 1, (80, width)), [60])
    found = np.vstack([block for _, block in distance_blocks(form(points), form(queries))])
    expected = cdist(queries, points, "sqeuclidean")
    np.testing.assert_allclose(found / found.max(), expected / expected.max(), atol=1e-6)


@pytest.mark.parametrize("width, count", [(5, 5), (97, 1), (1003, 7), (5000, 2)])
def test_smallest_finds_the_least_values_among_ties(width, count):
    values = np.random.default_rng(0).integers(0, width, (20, width)).astype(float)
    places = smallest(values, count)
    assert all(len(set(row)) == count for row in places.tolist())
    np.testing.assert_array_equal(np.sort(np.take_along_axis(values, places, 1)), np.sort(values)[:, :count])


def test_the_approximate_search_finds_most_true_neighbours(monkeypatch):
    for name, value in {"_EXACT_ROWS": 0, "_EXACT_COST": 0, "_COMPARED_ROWS": 800, "_CELL_ROWS": 32}.items():
        monkeypatch.setattr(neighbors, name, value)
    random = np.random.default_rng(0)
    points = random.standard_normal((4000, 4)) @ random.standard_normal((4, 20))
    assert 0.9 < np.isclose(nearest_neighbors(points, 3)[1], true_distances(points, 3)).mean() < 1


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
