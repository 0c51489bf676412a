import numpy as np
import pytest
from scipy import sparse

from featsel.data.encoding import encode
from featsel.predict.evidence import term_columns

N = 600


def encoded(x, categories=(), is_smooth=True):
    return encode(x, np.arange(x.shape[1]), set(categories), 1, is_smooth)


def block(encoding, feature):
    return encoding.columns[encoding.parts // 2 == feature].astype(np.float64)


def explained(columns, values):
    """The share of the variance of `values` that these rows span."""
    values = values - values.mean()
    return 1 - np.sum((values - np.linalg.lstsq(columns.T, values)[0] @ columns) ** 2) / np.sum(values**2)


@pytest.fixture
def table():
    """A normal, a skewed, a mostly zero, a holed and a binary column, and a category of five levels."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=(5, N))
    holed = np.where(rng.random(N) < 0.2, np.nan, z[3])
    return np.column_stack(
        [z[0], np.exp(3 * z[1]), np.maximum(z[2], 1) - 1, holed, z[4] > 1, np.arange(N) % 5]
    )


@pytest.mark.parametrize("feature", range(6))
def test_the_columns_of_a_block_are_centred_and_orthogonal(table, feature):
    columns = block(encoded(table, [5]), feature)
    gram = columns @ columns.T / N
    assert np.diag(gram).min() > 0
    np.testing.assert_allclose(columns.mean(axis=1), 0, atol=1e-5)
    np.testing.assert_allclose(gram, np.diag(np.diag(gram)), atol=1e-4)


def test_a_block_spans_a_trend_a_curve_the_gaps_and_the_levels(table):
    encoding = encoded(table, [5])
    assert explained(term_columns(encoding, (0,)), table[:, 0]) > 0.9
    assert explained(block(encoding, 0), np.abs(table[:, 0])) > 0.85
    assert explained(block(encoding, 1), np.log(table[:, 1])) > 0.9
    assert explained(block(encoding, 3), np.isnan(table[:, 3])) == pytest.approx(1)
    assert explained(block(encoding, 4), table[:, 4]) == pytest.approx(1)
    assert explained(block(encoding, 5), np.array([3, 1, 4, 1, 5])[np.arange(N) % 5]) == pytest.approx(1)
    assert [len(block(encoding, feature)) for feature in (4, 5)] == [1, 4]


@pytest.mark.parametrize("is_smooth", [True, False])
def test_units_and_the_form_of_the_matrix_do_not_matter(table, is_smooth):
    def products(x):
        columns = encoded(x, is_smooth=is_smooth).columns
        return columns.T @ columns  # which the signs of the axes leave alone

    for other in (1e9 + 1024 * table, table * 2.0**-60, sparse.csr_array(table)):
        np.testing.assert_allclose(products(other), products(table), atol=0.02)


@pytest.mark.parametrize("is_smooth", [True, False])
@pytest.mark.parametrize("wild", [1e300, -999])
def test_one_wild_cell_hardly_moves_the_other_rows(table, wild, is_smooth):
    spoilt = table[:, :1].copy()
    spoilt[0] = wild
    columns = block(encoded(spoilt, is_smooth=is_smooth), 0)
    assert np.abs(columns).max() < 10
    assert explained(columns[:, 1:], table[1:, 0]) > 0.97


def test_a_constant_has_no_column_unless_it_has_gaps():
    is_gap = np.arange(N) % 3 == 0
    encoding = encoded(np.column_stack([np.full(N, 7.0), np.where(is_gap, np.nan, 7)]))
    assert (len(block(encoding, 0)), len(block(encoding, 1))) == (0, 1)
    assert explained(block(encoding, 1), is_gap) == pytest.approx(1)


def with_means(codes, y, groups=None):
    encoding = encoded(codes[:, None].astype(float), [0])
    encoding.learn_means(y[:, None], groups)
    return block(encoding, 0)


def test_the_means_of_rare_levels_carry_their_effects():
    rng, codes = np.random.default_rng(0), np.arange(3000) % 300
    effects = rng.normal(size=300)[codes]
    columns = with_means(codes, effects + 0.5 * rng.normal(size=3000))
    assert len(columns) < 30
    assert explained(columns, effects) > 0.9


def test_a_level_mean_leaves_out_the_label_of_its_own_row():
    rng = np.random.default_rng(0)
    codes, y = rng.integers(0, 5000, 8000), rng.normal(size=8000)
    assert explained(with_means(codes, y), y) < 0.01


def test_a_level_mean_leaves_out_the_labels_of_its_own_subject():
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(1000), 4)
    codes, y = rng.integers(0, 500, 1000)[subjects], rng.normal(size=1000)[subjects]
    assert explained(with_means(codes, y), y) > 0.2
    assert explained(with_means(codes, y, subjects), y) < 0.04


def test_new_rows_get_the_means_of_the_training_rows():
    rng, codes = np.random.default_rng(0), np.arange(3000) % 300
    effects, whole = rng.normal(size=300)[codes], encoded(codes[:, None].astype(float), [0])
    train, test = whole.rows(np.arange(2400)), whole.rows(np.arange(2400, 3000))
    train.learn_means(effects[:2400, None], None, test)
    weights = np.linalg.lstsq(block(train, 0).T, effects[:2400])[0]
    assert np.corrcoef(weights @ block(test, 0), effects[2400:])[0, 1] > 0.98
