import numpy as np
import pytest
from scipy.optimize import minimize

from featsel.linalg.regression import _FREEDOM_COST, _RIDGES, RidgeRegression, TargetSums, logistic_fit


def fit(z, targets):
    return RidgeRegression(z.T @ z, len(z), z.sum(axis=0)).fit(TargetSums.of(z, targets))


def literal(z, target):
    """Generalised cross-validation with the hat matrix written out."""
    centred, left = z - z.mean(axis=0), target - target.mean()
    gram = centred.T @ centred

    def solver(ridge):
        return np.linalg.solve(gram + ridge * np.diag(gram.diagonal()), centred.T)

    def score(ridge):
        hat = centred @ solver(ridge)
        return np.sum((left - hat @ left) ** 2) / (len(z) - 1 - _FREEDOM_COST * np.trace(hat)) ** 2

    return solver(min(_RIDGES, key=score)) @ left


@pytest.mark.parametrize("seed", range(3))
def test_each_target_gets_the_ridge_that_the_hat_matrix_picks(seed):
    rng = np.random.default_rng(seed)
    z = rng.normal(1, 1, (40, 6)) * np.logspace(-3, 3, 6)
    targets = z / z.std(axis=0) @ rng.normal(size=(6, 4)) + rng.normal(size=(40, 4)) * [0.1, 1, 5, 50]
    found = fit(z, targets)
    np.testing.assert_allclose(found.weights.T, [literal(z, each) for each in targets.T], rtol=1e-6)
    np.testing.assert_allclose(found.predict(z).mean(axis=0), targets.mean(axis=0))


def test_constant_and_repeated_predictors_do_no_harm():
    values = np.random.default_rng(0).normal(size=(30, 1))
    z = np.hstack([values, values, np.full_like(values, 0.1)])
    np.testing.assert_allclose(fit(z, 3 * values + 2).predict(z), 3 * values + 2, atol=1e-5)
    np.testing.assert_allclose(fit(z[:, 2:], values).predict(z[:, 2:]), values.mean())


@pytest.mark.parametrize("value", [1 / 2930, 0.3, 1 / 7])
def test_a_level_that_no_training_row_has_gets_no_weight(value):
    rng = np.random.default_rng(0)
    z = np.column_stack([rng.normal(size=2300), np.full(2300, -value)])
    assert not fit(z, rng.normal(size=(2300, 3)) + z[:, :1]).weights[1].any()


def test_about_as_many_predictors_as_rows_do_not_interpolate():
    rng = np.random.default_rng(0)
    z, noise = rng.normal(size=(545, 41)), rng.normal(size=(45, 500))
    assert np.mean(fit(z[:45], noise).predict(z[45:]) ** 2) < 0.25


@pytest.mark.parametrize("noise", [0, 1])
def test_the_logistic_fit_reaches_the_least_deviance(noise):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(80, 3))
    is_case = z[:, 0] + noise * rng.normal(size=80) > 0.5

    def deviance(weights):
        return 2 * np.logaddexp(0, np.where(is_case, -1, 1) * (z @ weights)).sum() + 0.01 * weights @ weights

    assert logistic_fit(z, is_case).deviance == pytest.approx(minimize(deviance, np.zeros(3)).fun, abs=1e-3)
