import numpy as np
import pytest

from featsel.data.splits import Splitter, autocorrelation
from featsel.linalg.matrices import Dense, orthonormal_span
from featsel.validation.null import Design


def design_of(labels, groups=None, ordered=False, covariates=None):
    y = (labels - labels.mean())[:, None]
    return Design.of(y, Splitter(np.unique(labels, return_inverse=True)[1], groups, ordered), covariates)


def draws(design, count=50):
    return design.rearranged(design.y, count, np.random.default_rng(1))[..., 0]


def test_a_subject_keeps_one_label():
    who = np.repeat(np.arange(20), np.arange(20) % 3 + 2)
    found = draws(design_of(who % 2, who))
    assert all(np.ptp(found[:, who == each], axis=1).max() < 1e-9 for each in range(20))
    assert len(np.unique(found.round(6), axis=0)) > 45


@pytest.mark.parametrize("pairs", [6, 30])
def test_paired_rows_stay_pairs_in_a_new_order(pairs):
    found = draws(design_of(np.arange(2 * pairs) % 2, np.arange(2 * pairs) // 2)).reshape(50, pairs, 2)
    np.testing.assert_allclose(np.sort(found), np.broadcast_to([-0.5, 0.5], found.shape), atol=1e-9)
    assert np.mean(found[..., 0] > 0) == pytest.approx(0.5, abs=0.1)


def test_labels_stay_in_their_batch():
    batch = np.arange(60) % 3
    basis = orthonormal_span(np.eye(3)[batch] - 1 / 3)
    design = design_of(np.random.default_rng(0).normal(size=60) * 10**batch, covariates=basis)
    found = draws(design)
    for rows in np.eye(3, dtype=bool)[:, batch]:
        assert np.allclose(np.sort(found[:, rows]), np.sort(design.y[rows, 0]))
    assert np.mean(found == design.y.T) < 0.1


def test_a_series_is_rotated_and_no_cycle_stays_in_step():
    design = design_of(np.sin(np.arange(280) * 2 * np.pi / 7).round(6), ordered=True)
    found = draws(design, 200)
    assert np.mean([autocorrelation(each) for each in found]) == pytest.approx(0.62, abs=0.03)
    assert np.mean(found @ design.y[:, 0] > 0.9 * np.sum(design.y**2)) < 0.02


def test_related_rows_become_independent_ones():
    rng, who = np.random.default_rng(0), np.repeat(np.arange(10), 2)
    x = rng.normal(size=(20, 3))
    means, design = design_of(who % 2, who).independent(Dense(x))
    np.testing.assert_allclose(means.x, (x[::2] + x[1::2]) / 2 - x.mean(axis=0))
    assert design.splitter.groups is None
    differences = design_of(np.arange(20) % 2, who).independent(Dense(x))[0].x
    np.testing.assert_allclose(differences[::2], (x[::2] - x[1::2]) / 2)
    walk = rng.normal(size=400).cumsum()
    assert abs(autocorrelation(design_of(walk, ordered=True).independent(Dense(walk[:, None]))[1].y)) < 0.15
