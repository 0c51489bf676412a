from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.feature_selection import f_classif

from featsel.compute.memory import limited_to
from featsel.data.dataset import Dataset
from featsel.linalg.matrices import Dense, Sparse
from featsel.linalg.neighbors import nearest_neighbors, neighbor_graph
from featsel.linalg.scatter import Scatter, best_trace_ratio, graph_scatter
from featsel.rank.scores import rank
from featsel.rank.settings import RankSettings
from tests import reference
from tests.synthetic import blobs, correlated


def ranked(x, method, k=1, labels=None, **settings):
    return rank(Dataset(x, labels=labels), RankSettings(method, k, **settings))


@pytest.mark.parametrize("shape", [(50, 20), (20, 50), (4100, 3)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_neighbors_match_all_pairs(shape, form):
    x = correlated(*shape)
    neighbors, distances = nearest_neighbors(form(x), 4)
    pairs = cdist(x[:50], x, "sqeuclidean")
    np.testing.assert_array_equal(neighbors[:50], np.argsort(pairs, axis=1)[:, 1:5])
    np.testing.assert_allclose(distances[:50], np.sort(pairs, axis=1)[:, 1:5])


@pytest.mark.parametrize("copies", [3, 1400])
def test_a_repeated_row_is_never_its_own_neighbor(copies):
    neighbors, distances = nearest_neighbors(np.tile(correlated(3, 2), (copies, 1)), 2)
    assert not (neighbors == np.arange(len(neighbors))[:, None]).any()
    assert not distances.any()


def test_heat_weights_do_not_depend_on_the_units():
    x = correlated(40, 30)
    graph = neighbor_graph(x, 5)
    np.testing.assert_allclose(neighbor_graph(255 * x, 5).toarray(), graph.toarray())
    assert 0.2 < graph.data.mean() < 0.6


def test_fisher_is_the_anova_ratio():
    x, labels = blobs(61, 15)
    np.testing.assert_allclose(ranked(x, "fisher", labels=labels).scores, f_classif(x, labels)[0] * 2 / 58)


def test_laplacian_is_the_reciprocal_of_the_published_score():
    x = reference.standardise(correlated(40, 12))
    weights = neighbor_graph(x, 5).toarray()
    degrees = np.diag(weights.sum(axis=1))
    centred = x - degrees.diagonal() @ x / degrees.sum()
    published = np.diag(centred.T @ (degrees - weights) @ centred) / np.diag(centred.T @ degrees @ centred)
    np.testing.assert_allclose(ranked(x, "laplacian").scores, 1 / published)


@pytest.mark.parametrize("seed", range(10))
def test_trace_ratio_matches_brute_force(seed):
    within, between = np.random.default_rng(seed).lognormal(size=(2, 10))
    best = min(map(list, combinations(range(10), 4)), key=lambda s: within[s].sum() / between[s].sum())
    found = best_trace_ratio(Scatter(within, between), 4)
    assert sorted(found.chosen) == best
    assert found.gamma == pytest.approx(within[best].sum() / between[best].sum())


def test_ranked_trace_ratio_is_the_best_subset_in_the_given_units():
    x, labels = blobs(45, 9, apart=0.7)
    x *= np.random.default_rng(0).lognormal(size=9)
    within = sum(np.sum((x[labels == c] - x[labels == c].mean(axis=0)) ** 2, axis=0) for c in range(3))
    between = 45 * x.var(axis=0) - within
    best = min(map(list, combinations(range(9), 4)), key=lambda s: within[s].sum() / between[s].sum())
    assert sorted(ranked(x, "trace-ratio", 4, labels, scale="none").indices) == best


def test_variance_is_in_the_files_units():
    x = correlated(30, 6) * [1, 10, 100, 0.1, 5, 2] + 1e8
    np.testing.assert_allclose(ranked(x, "variance").scores, x.var(axis=0), rtol=1e-9)


def test_sparse_columns_taken_by_strips_have_the_scatter_of_dense_ones():
    x = sparse.random_array((200, 900), density=0.1, format="csr", rng=0)
    graph = neighbor_graph(x, 5)
    with limited_to(2**20):
        scatter = graph_scatter(Sparse(x, np.zeros(900)), graph)
    np.testing.assert_allclose(scatter, graph_scatter(Dense(x.toarray()), graph))
