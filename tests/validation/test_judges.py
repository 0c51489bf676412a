import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

from featsel.evaluation.fold import HeldOutReconstruction, condensed
from featsel.linalg.matrices import Dense
from featsel.linalg.regression import RidgeRegression, dual_ridge
from featsel.targets.classes import Classes
from featsel.targets.numbers import Numbers
from featsel.validation import judges
from featsel.validation.judges import predict
from featsel.validation.scores import cluster_tallies, estimate, estimates, means_and_spreads
from tests.synthetic import correlated


def in_classes(codes, count):
    return Classes(codes, classes=np.arange(count))


def test_measures_of_classes_are_scikit_learns():
    rng = np.random.default_rng(0)
    codes, scores = np.arange(120) % 6 % 4, rng.integers(4, size=(120, 4)).astype(float)
    truth, folds, given = in_classes(codes, 4), np.split(np.arange(120), 4), scores.argmax(axis=1)
    tallies = [
        truth.subset(rows).tallies(scores[rows], np.ones(4))
        | cluster_tallies(codes[rows], given[rows], np.ones(4))
        for rows in folds
    ]
    expected = {
        "accuracy": metrics.accuracy_score(codes, given),
        "balanced_accuracy": metrics.balanced_accuracy_score(codes, given),
        "auc": np.mean([metrics.roc_auc_score(np.eye(4)[codes[rows]], scores[rows]) for rows in folds]),
        "nmi": metrics.normalized_mutual_info_score(codes, given),
    }
    assert {name: estimate(name, [t[name] for t in tallies]).value for name in expected} == pytest.approx(
        expected
    )


def test_measures_of_numbers_are_scikit_learns():
    y, predicted = np.random.default_rng(0).normal(size=(2, 50, 2)) * [1, 100]
    truth = Numbers(y, names=("a", "b"))
    tallies = [
        truth.subset(rows).tallies(predicted[rows], truth.mean) for rows in np.split(np.arange(50), [5, 30])
    ]
    found = [estimate(name, [each[name] for each in tallies]).value for name in ("r2", "rmse[b]")]
    expected = [metrics.r2_score(y, predicted), metrics.root_mean_squared_error(y[:, 1], predicted[:, 1])]
    assert found == pytest.approx(expected)


def test_a_spread_stays_within_the_range():
    for seed in range(50):
        pairs = np.random.default_rng(seed).integers(2, size=(8, 2, 1))
        line = means_and_spreads(estimates([[{"nmi": each} for each in pairs]]))
        assert 0 <= line["nmi"] <= 1 and line["nmi_sd"] <= np.std([0, 1] * 4, ddof=1) + 1e-6


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("count", [1, 5])
def test_neighbours_are_scikit_learns(form, count):
    x = correlated(100, 8)
    expected = KNeighborsRegressor(count).fit(x[:80, 2:], x[:80, :2]).predict(x[80:, 2:])
    found = predict(f"{count}nn", form(x[:80, 2:]), Numbers(x[:80, :2]), form(x[80:, 2:]), 0)
    np.testing.assert_allclose(found, expected)


def test_equal_rows_vote_together():
    x, codes = np.array([[0.0], [1], [0], [1], [1]]), np.array([0, 0, 1, 1, 1])
    found = predict("1nn", x, in_classes(codes, 2), x[:2], 0)
    np.testing.assert_allclose(found, [[1 / 2, 1 / 2], [1 / 3, 2 / 3]], atol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_trees_find_an_interaction_among_many_classes(form):
    x = np.random.default_rng(0).random((1500, 2))
    codes = ((x * [5, 4]).astype(int) @ [4, 1]) * 7 % 20
    order = np.argsort(codes[:1200])
    scores = predict("trees", form(x[order]), in_classes(codes[order], 20), form(x[1200:]), 0)
    assert np.mean(scores.argmax(axis=1) == codes[1200:]) > 0.9


def test_the_ridge_is_the_best_by_generalised_cross_validation():
    x, y = np.hsplit(correlated(30, 22, noise=2), [20])
    x /= np.linalg.norm(x, axis=0)

    def error(ridge):
        hat = x @ np.linalg.solve(x.T @ x + ridge * np.eye(20), x.T)
        return np.sum((y - hat @ y) ** 2) / (29 - 1.2 * np.trace(hat)) ** 2

    def best(unit):
        ridge = min(unit * np.logspace(-8, 3, 34), key=error)
        return Ridge(ridge, fit_intercept=False).fit(x, y).coef_.T

    np.testing.assert_allclose(RidgeRegression(x.T @ x, 30).weights(x.T @ y, np.sum(y**2)), best(1))
    np.testing.assert_allclose(x.T @ dual_ridge(x @ x.T, y)[0], best(20 / 30))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_data_too_large_to_decompose_gets_a_fitting_ridge(monkeypatch, form):
    """With about as many columns as rows, a slight ridge predicts far worse than the mean."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(800, 280))
    y = x[:, :4].sum(axis=1, keepdims=True) + 2 * rng.normal(size=(800, 1))

    def error():
        return np.mean((predict("linear", form(x[:300]), Numbers(y[:300]), form(x[300:]), 0) - y[300:]) ** 2)

    direct = error()
    monkeypatch.setattr(judges, "_DIRECT_SIDE", 10)
    monkeypatch.setattr(judges, "_RIDGE_ROWS", 150)
    assert error() < 1.15 * direct


def test_the_ridge_can_be_strong_however_wide_the_rows_are():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(60, 5)) @ rng.normal(size=(5, 20_000)), rng.normal(size=(40, 30))
    x += rng.normal(size=x.shape)
    assert np.std(predict("linear", x[:40], Numbers(noise), x[40:], 0) - noise.mean(axis=0)) < 0.1


@pytest.mark.parametrize("judge", ["1nn", "5nn", "linear"])
def test_condensed_rows_are_judged_as_the_wide_ones_are(judge):
    x, target = np.random.default_rng(0).normal(size=(40, 300)), in_classes(np.arange(30) // 10, 3)
    x[[15, 30]] = x[0]
    train, test = condensed(Dense(x[:30]), Dense(x[30:]))
    assert train.shape == (30, 40)
    expected = predict(judge, x[:30], target, x[30:], 0)
    np.testing.assert_allclose(predict(judge, train.x, target, test.x, 0), expected, atol=1e-6)


@pytest.mark.parametrize("classes", [3, 40])
@pytest.mark.parametrize("count", [1, 5])
def test_votes_are_scikit_learns_where_a_class_is_absent(classes, count):
    x, codes = correlated(200, 6), np.sort(np.arange(160) % (classes - 1)) + 1
    expected = KNeighborsRegressor(count).fit(x[:160], np.eye(classes)[codes]).predict(x[160:])
    found = predict(f"{count}nn", x[:160], in_classes(codes, classes), x[160:], 0)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(80, 20), (30, 200)])
def test_shared_products_reconstruct_as_a_plain_fit_does(shape):
    (train, test), columns = np.split(correlated(*shape), [24]), np.array([1, 4, 5, 9])
    seen, unseen = train[:, columns], test[:, columns]
    fit = RidgeRegression(seen.T @ seen, 24).weights(seen.T @ train, np.sum(train**2))
    expected = 1 - np.sum((test - unseen @ fit) ** 2) / np.sum(test**2)
    for asked in (1, 1000):
        found = HeldOutReconstruction(Dense(train), Dense(test), asked).share(seen, unseen, columns)
        assert found == pytest.approx(expected)
