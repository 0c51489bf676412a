import re
from functools import partial
from itertools import islice

import numpy as np
import pytest
from scipy.io import loadmat

from featsel.data.dataset import Dataset
from featsel.errors import FeatselError
from featsel.linalg.matrices import Dense
from featsel.rsr.select import select
from featsel.rsr.settings import RsrSettings
from featsel.rsr.solvers.alm import Splitting, robust_fit
from featsel.rsr.solvers.irls import Irls, Reweighting, fit_ridge
from featsel.rsr.solvers.response import data_target
from tests import reference
from tests.synthetic import blobs, correlated, planted

TALL, WIDE = (60, 14), (15, 50)
SOLVERS = [{"solver": "irls"}, {"p": 0.5}, {"solver": "alm"}]


def problem(shape, seed=0):
    x = reference.standardise(correlated(*shape, seed))
    return x, Dense(x), data_target(Dense(x), 0, 0)


def reweighted(x, lam, p, iterations):
    steps = Reweighting(partial(fit_ridge, Dense(x), data_target(Dense(x), 0, 0)), lam, p, floor=1e-7)
    *_, last = islice(steps.published(np.ones(x.shape[1]), np.ones(len(x))), iterations)
    return last.norms, steps.objective(last)


def test_reference_and_solver_give_the_authors_objective(shared):
    x = reference.standardise(loadmat(shared("data/warpAR10P.mat"))["X"].astype(float))
    slow_scores, slow_objective = reference.published_irls(x, 15)
    scores, objective = reweighted(x, 15, 1, 50)
    assert slow_objective == pytest.approx(4425.1502, abs=1e-4)
    assert objective == pytest.approx(slow_objective, rel=1e-6)
    np.testing.assert_allclose(scores, slow_scores, atol=1e-4)


@pytest.mark.parametrize("shape", [TALL, WIDE])
@pytest.mark.parametrize("p", [1, 0.7, 0.3])
def test_cheap_algebra_follows_the_published_iteration(shape, p):
    x, scaled, target = problem(shape)
    lam = 0.6 * Irls(scaled, target).lambda_max()
    scores, objective = reweighted(x, lam, p, 12)
    slow_scores, slow_objective = reference.published_irls(x, lam, p, 12)
    np.testing.assert_allclose(scores, slow_scores, atol=1e-4)
    assert objective == pytest.approx(slow_objective, rel=5e-3 if p < 0.5 else 1e-4)


@pytest.mark.parametrize("shape", [TALL, WIDE])
@pytest.mark.parametrize("ratio", [0.1, 0.3, 0.8])
@pytest.mark.parametrize("seed", range(2))
def test_gap_certifies_the_distance_to_the_optimum(shape, ratio, seed):
    x, scaled, target = problem(shape, seed)
    lam = ratio * Irls(scaled, target).lambda_max()
    optimum = min(islice(reference.plain_irls(x, x, lam), 1500))
    solution = Irls(scaled, target).solve(lam)
    assert solution.converged
    assert solution.details["gap"] <= 1e-3
    assert solution.objective == pytest.approx(optimum, rel=1e-3)
    for objective, gap in zip(solution.history["objective"], solution.history["gap"], strict=True):
        assert objective * (1 - gap) <= optimum * (1 + 1e-6)


@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_lambda_max_is_where_w_becomes_zero(shape):
    x, scaled, target = problem(shape)
    top, empty = Irls(scaled, target).lambda_max(), reference.row_norms(x).sum()
    assert reference.published_irls(x, 1.05 * top, iterations=400)[0].max() < 1e-6
    assert reference.published_irls(x, 0.95 * top, iterations=400)[1] < empty


def test_a_run_that_is_cut_short_says_so():
    selection = select(Dataset(correlated(*WIDE)), RsrSettings(3, lambda_ratio=0.3, max_iter=2))
    assert (selection.converged, selection.iterations) == (False, 2)
    assert "has not converged" in selection.notes[-1]


@pytest.mark.parametrize("shape", [TALL, WIDE])
@pytest.mark.parametrize("mu", [0.1, 30.0])
def test_alm_follows_the_four_published_steps(monkeypatch, shape, mu):
    x, _, target = problem(shape)
    start, w = np.array([0, 3, 5]), np.zeros((shape[1], shape[1]))
    w[start], slope = robust_fit(x[:, start], x)
    monkeypatch.setattr("featsel.rsr.solvers.alm.FIRST_MU", mu)
    state = Splitting(x, x if target.matrix is None else target.matrix, 2.0, start)
    mu, second = state.mu, -x.T @ slope / 2.0
    second[start] = 0
    for _ in range(40):
        state.step()
    w, v = reference.published_alm(x, 2.0, w, mu, 40, slope, second)
    np.testing.assert_allclose(state.norms, reference.row_norms(w), atol=1e-5)
    assert state.kept.tolist() == v.any(axis=1).tolist()
    assert state.loss() == pytest.approx(reference.row_norms(x - x @ v).sum(), rel=1e-5)


@pytest.mark.parametrize("shape", [(200, 30), (40, 200)])
def test_alm_needs_few_steps_and_improves_on_least_squares(shape):
    x = reference.standardise(correlated(*shape, rank=3, noise=2))
    selection = select(Dataset(x), RsrSettings(4, solver="alm"))
    assert selection.converged
    assert selection.iterations < 20
    assert selection.details["loss"] < reference.subset_loss(x, reference.forward(x, 4))


@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_columns_revive_after_a_step_that_drops_them_all(shape):
    x, scaled, target = problem(shape)
    lam = 0.8 * Irls(scaled, target).lambda_max()
    steps = Reweighting(partial(fit_ridge, scaled, target), lam, 1, floor=1e-7)
    *_, last = islice(steps.until(1e-3, steps.accelerated(np.zeros(shape[1]), reference.row_norms(x))), 200)
    assert last.objective == pytest.approx(Irls(scaled, target).solve(lam).objective, rel=1e-3)


@pytest.mark.parametrize("shape", [TALL, (400, 20), WIDE])
def test_each_lambda_gets_its_own_optimum_whatever_came_before(shape):
    _, scaled, target = problem(shape)
    warm = Irls(scaled, target)
    for lam in warm.lambda_max() * np.array([0.3, 0.001, 0.8, 2, 0.05, 0.4]):
        solution = warm.solve(lam)
        assert solution.converged
        assert solution.objective == pytest.approx(Irls(scaled, target).solve(lam).objective, rel=1e-3)


def test_tall_data_needs_few_passes():
    _, scaled, target = problem((3000, 30))
    irls = Irls(scaled, target)
    solution = irls.solve(0.4 * irls.lambda_max())
    assert solution.converged
    assert solution.iterations <= 4


@pytest.mark.parametrize("shape", [(300, 30), (40, 200)])
@pytest.mark.parametrize("solver", SOLVERS)
def test_a_chosen_lambda_ranks_better_than_chance(shape, solver):
    x = reference.standardise(planted(*shape, 5)[0])
    selection = select(Dataset(x), RsrSettings(6, **solver))
    scores = [feature.score for feature in selection.features]
    assert len(set(np.round(scores, 4))) == 6
    assert selection.params["lambda"] > 0
    rng = np.random.default_rng(0)
    chance = np.mean([reference.subset_loss(x, rng.permutation(shape[1])[:6]) for _ in range(30)])
    assert reference.subset_loss(x, selection.indices) < chance


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_chosen_lambda_does_not_favour_columns_of_pure_noise(solver):
    rng = np.random.default_rng(0)
    grouped = np.tile(rng.normal(size=(500, 5)), 8) + 0.3 * rng.normal(size=(500, 40))
    assert (
        select(
            Dataset(np.hstack([grouped, rng.normal(size=(500, 20))])), RsrSettings(5, **solver)
        ).indices.max()
        < 40
    )


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("lam", "effect"), [(1e-3, "W ≈ I"), (1e5, "W = 0")])
def test_a_useless_lambda_is_refused_with_a_range_that_works(solver, lam, effect):
    data = Dataset(correlated(*TALL))
    with pytest.raises(FeatselError, match=effect) as refusal:
        select(data, RsrSettings(3, lam=lam, **solver))
    low, high = map(float, re.search(r"--lambda (\S+) to (\S+)", str(refusal.value)).groups())
    assert select(data, RsrSettings(1, lam=(low * high) ** 0.5, **solver)).features[0].score > 0


def test_a_given_lambda_never_fills_up_from_zeros():
    selection = select(Dataset(correlated(*WIDE)), RsrSettings(40, p=0.5, lambda_ratio=0.5))
    assert 0 < len(selection.features) < 40
    assert selection.features[-1].score > 0
    assert f"keeps only {len(selection.features)} of the 40" in selection.notes[0]


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_chosen_lambda_always_gives_k_features(solver):
    selection = select(Dataset(correlated(*WIDE)), RsrSettings(45, **solver))
    assert len(set(selection.indices.tolist())) == 45
    assert "forward selection adds" in selection.notes[0]


@pytest.mark.parametrize("solver", SOLVERS)
def test_penalised_solvers_take_other_targets(solver):
    x, labels = blobs(120, 20)
    selection = select(Dataset(x, labels=labels), RsrSettings(2, preserve="labels", **solver))
    assert set(selection.indices) <= {0, 1, 2, 3}
