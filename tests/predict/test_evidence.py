"""The incremental arithmetic of the additive search, against ridge regressions that are solved afresh."""

import numpy as np
import pytest

from featsel.data.encoding import encode
from featsel.predict.evidence import Regression, rank_by_evidence, term_columns

N, D = 400, 8


def example(outputs=1, seed=0, is_smooth=True):
    """Correlated columns with a trend, a curve and a product, and a covariate beside the intercept."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(N, D)) + 0.5 * rng.normal(size=(N, 1))
    effects = np.column_stack([x[:, 0], x[:, 1] ** 2, x[:, 2] * x[:, 3], x[:, 4], x[:, 5]])
    y = effects @ rng.uniform(0.4, 1.5, (5, outputs)) + rng.normal(size=(N, outputs))
    fixed = np.vstack([np.ones(N), rng.normal(size=N)]).astype(np.float32)
    return encode(x, np.arange(D), set(), outputs, is_smooth), y, fixed


class Literal:
    """The ridge regression on some terms, in which the fixed columns are free."""

    def __init__(self, encoding, y, fixed, terms, ridge):
        self.terms = [term for term in dict.fromkeys(terms) if term]
        design = self.design(encoding, fixed)
        penalties = np.where(np.arange(len(design)) < len(fixed), 0, ridge)
        gram = design @ design.T + np.diag(penalties)
        self.weights = np.linalg.solve(gram, design @ y)
        self.residual = y - design.T @ self.weights
        self.left = np.sum(self.residual**2) + penalties @ np.sum(self.weights**2, axis=1)
        self.charge = y.shape[1] * np.linalg.slogdet(gram / ridge)[1]

    def design(self, encoding, fixed):
        return np.vstack([fixed, *(term_columns(encoding, term) for term in self.terms)]).astype(np.float64)


def grown(encoding, y, fixed, *steps):
    model = Regression(encoding, y, fixed)
    for terms in steps:
        model.add({term: term_columns(encoding, term) for term in terms})
    return model


def ranked(encoding, y, fixed, included=(), least=1, most=D, candidates=None):
    model, candidates = Regression(encoding, y, fixed), np.ones(D, bool) if candidates is None else candidates
    return model, rank_by_evidence(model, candidates, included, least, most, False)


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_model_that_grows_in_steps_is_the_ridge_regression_on_its_terms(outputs):
    data = example(outputs)
    products = [(one, other) for one in range(D) for other in range(one)]  # these outgrow its first arrays
    model = grown(*data, [(0,)], [(1,), (1, 1)], products[:9], products[9:])
    literal = Literal(*data, model.terms, model.ridge)
    assert model.left == pytest.approx(literal.left, rel=1e-4)
    assert model.total == pytest.approx(Literal(*data, [], model.ridge).left, rel=1e-4)
    np.testing.assert_allclose(model.residual().T, literal.residual, atol=1e-3)


@pytest.mark.parametrize("outputs", [1, 3])
def test_the_price_of_a_trend_is_the_ratio_of_marginal_likelihoods(outputs):
    encoding, y, fixed = example(outputs)
    model = grown(encoding, y, fixed, [(0,)], [(1,), (1, 1), (2, 3)])
    noise, (gains, charges) = model.noise(), model.prices(D)

    def twice_log_likelihood(terms):
        """y is normal, with the covariance that the noise and the weights' prior give it."""
        columns = np.vstack([term_columns(encoding, term) for term in terms], dtype=np.float64)
        free = fixed.astype(np.float64)
        covariance = noise * (np.eye(N) + columns.T @ columns / model.ridge + 1e4 * free.T @ free)
        return -np.vdot(y, np.linalg.solve(covariance, y)) - outputs * np.linalg.slogdet(covariance)[1]

    terms = [(0,), (1,), (1, 1), (2, 3)]
    for feature in range(2, D):
        evidence = twice_log_likelihood([*terms, (feature,)]) - twice_log_likelihood(terms)
        assert gains[feature, 0] / noise - charges[feature, 0] == pytest.approx(evidence, abs=0.01)


def test_before_anything_is_chosen_the_price_of_a_whole_block_is_exact():
    encoding, y, fixed = example()
    data = encoding, y, fixed[:1]
    model = grown(*data)
    (gains, charges), empty = model.prices(D), Literal(*data, [], model.ridge)
    for feature in range(D):
        whole = Literal(*data, [(feature,), (feature, feature)], model.ridge)
        assert gains[feature].sum() == pytest.approx(empty.left - whole.left, rel=1e-3)
        assert charges[feature].sum() == pytest.approx(whole.charge - empty.charge, rel=1e-3)


@pytest.mark.parametrize("is_smooth", [True, False])
@pytest.mark.parametrize("outputs", [1, 3])
def test_each_prefix_predicts_new_rows_as_its_own_regression_would(outputs, is_smooth):
    encoding, y, fixed = example(outputs, is_smooth=is_smooth)
    train, new = (encoding.rows(np.arange(300)), y[:300], fixed[:, :300]), encoding.rows(np.arange(300, N))
    model, ranking = ranked(*train, least=D)
    predictions = list(ranking.predictions(new, fixed[:, 300:]))
    assert (sorted(ranking.order), len(predictions)) == (list(range(D)), D + 1)
    # The last entry of the Gram matrix, less that column's squares, is the ridge that the prefixes share.
    last = np.vstack([term_columns(train[0], term) for term in ranking.terms[1:]], dtype=np.float64)[-1]
    ridge = np.sum(np.linalg.inv(ranking.whiten)[-1] ** 2) - last @ last
    assert 0 < ridge < model.ridge + 0.01
    for size, predicted in enumerate(predictions):
        terms = [term for term in model.terms if set(term) <= set(ranking.order[:size])]
        literal = Literal(*train, terms, ridge)
        np.testing.assert_allclose(
            predicted, literal.design(new, fixed[:, 300:]).T @ literal.weights, atol=2e-3
        )
        assert [0, *ranking.shares][size] == pytest.approx(1 - literal.left / model.total, abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_the_order_is_that_of_backward_elimination_by_brute_force(seed):
    data = example(2, seed)
    model, ranking = ranked(*data, most=6)
    assert sorted(ranking.order) == list(range(6))

    def fit(features):
        return Literal(*data, [term for term in model.terms if set(term) <= features], model.ridge)

    def evidence(feature):
        whole, rest = fit(kept), fit(kept - {feature})
        return (rest.left - whole.left) / model.noise(whole.left) - (whole.charge - rest.charge)

    kept = set(range(6))
    for dropped in ranking.order[:0:-1].tolist():  # the two of a pure product may all but tie
        assert evidence(dropped) == pytest.approx(min(map(evidence, kept)), abs=1e-2)
        kept.remove(dropped)


def test_a_proxy_that_is_best_alone_ends_behind_the_columns_that_it_mixes():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, D))
    x[:, 2] = x[:, 0] + x[:, 1] + 0.8 * x[:, 2]
    y = x[:, [0]] + x[:, [1]] + 0.3 * rng.normal(size=(4000, 1))
    data = encode(x, np.arange(D), set(), 1, True), y, np.ones((1, 4000), np.float32)
    assert Regression(*data).prices(D)[0].sum(axis=1).argmax() == 2
    assert sorted(ranked(*data)[1].order[:2]) == [0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_a_pure_product_is_found_though_neither_factor_has_a_trend(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(1000, 60))
    y = x[:, [17]] * x[:, [42]] + rng.normal(size=(1000, 1))
    model = Regression(encode(x, np.arange(60), set(), 1, True), y, np.ones((1, 1000), np.float32))
    ranking = rank_by_evidence(model, np.ones(60, bool), (), 1, 20, True)
    assert sorted(ranking.order[:2]) == [17, 42]
    assert ranking.shares[0] < 0.03 < 0.35 < ranking.shares[1]


def test_included_features_lead_and_only_candidates_follow():
    order = ranked(*example(), included=(7, 6), least=D, candidates=np.arange(D) != 0)[1].order.tolist()
    assert (order[:2], sorted(order[2:])) == ([7, 6], [1, 2, 3, 4, 5])
