"""The kernel criterion against its literal form and finite differences."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from featsel.linalg.kernel import KernelFit, solve
from featsel.validation.judges import held_out_predictions
from tests.synthetic import correlated


def literal_kernel(rows, others):
    reach = np.sqrt(3) * cdist(rows, others)
    return (1 + reach) * np.exp(-reach)


def literal_loss(rows, target):
    target = target - target.mean(axis=0)
    return np.trace(target.T @ np.linalg.solve(literal_kernel(rows, rows) + 0.5 * np.eye(len(rows)), target))


def test_the_regression_is_that_of_materns_kernel():
    rows, others = correlated(250, 5) / 5, correlated(130, 5, seed=1) / 5
    target = correlated(250, 2, seed=2)
    dual = np.linalg.solve(literal_kernel(rows, rows) + 2 * np.eye(250), target)
    predicted = KernelFit(rows, target, 2, 1e-10).predict(others)
    np.testing.assert_allclose(predicted, literal_kernel(others, rows) @ dual, atol=1e-6)


@pytest.mark.parametrize("targets", [1, 2, 5])
def test_conjugate_gradients_solve_the_system(targets):
    rows, target = correlated(80, 6) / 6, correlated(80, targets, seed=1)
    kernel = literal_kernel(rows, rows)
    expected = np.linalg.solve(kernel + 0.3 * np.eye(80), target)
    np.testing.assert_allclose(solve(kernel, target, 0.3, 1e-10), expected, atol=1e-6)


@pytest.mark.parametrize("targets", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_pulls_price_every_direction_as_finite_differences_do(targets, seed):
    rows, target = correlated(200, 4, seed) / 5, correlated(200, targets, seed + 9)
    direction = np.random.default_rng(seed).normal(size=4)
    stretched = np.column_stack(
        [rows, 1e-3 * rows @ direction]
    )  # adds 1e-6 (v · difference)² to each distance²
    fall = (literal_loss(rows, target) - literal_loss(stretched, target)) / 1e-6
    fit = KernelFit(rows, target - target.mean(axis=0), 0.5, 1e-10)
    prices = rows.T @ fit.pulls()
    assert 3 * direction @ prices @ direction == pytest.approx(fall, rel=1e-3)
    np.testing.assert_allclose(fit.falls(), prices.diagonal(), rtol=1e-8)


def test_only_the_kernel_judge_sees_a_product():
    x = np.random.default_rng(0).normal(size=(900, 2))
    y = x[:, :1] * x[:, 1:]
    linear, kernel = (
        np.sum((each - y[600:]) ** 2) / np.sum(y[600:] ** 2)
        for each in held_out_predictions(x[:600], y[:600], x[600:], 0)
    )
    assert kernel < 0.2 < 0.9 < linear
