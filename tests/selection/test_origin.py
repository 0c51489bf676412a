from dataclasses import replace

import numpy as np
import pytest

from featsel.data.categories import with_categories
from featsel.data.dataset import Dataset, Kind
from featsel.selection.origin import origin_of
from tests.synthetic import blobs, correlated


def recognised(train, other, k, labels=(None, None)):
    """With only the chosen columns left, in another order, so that no checksum helps."""
    origin = origin_of(Dataset(train, labels=labels[0]), np.arange(k), True)
    return origin.is_recognised(Dataset(other[:, :k][:, ::-1], labels=labels[1]), np.arange(k)[::-1])


@pytest.mark.parametrize("n", [40, 500, 20_000])
@pytest.mark.parametrize("k", [1, 3, 20])
def test_rows_are_known_in_any_order_and_rounded(n, k):
    rng = np.random.default_rng(n + k)
    for x in (rng.normal(size=(n, 20)), rng.lognormal(size=(n, 20)), rng.poisson(3, (n, 20))):
        for decimals in (8, 2, 1):
            assert recognised(x, rng.permutation(x).round(decimals), k)


def test_columns_that_rounding_wipes_out_do_not_hide_the_rest():
    x = np.random.default_rng(0).normal(size=(300, 6)) * [1e-3, 0.02, 0.05, 0.1, 5, 1e-4]
    assert recognised(x, x.round(1), 6)


def test_rows_are_known_among_others_and_in_part():
    x = np.random.default_rng(0).normal(size=(600, 8))
    assert recognised(x[:300], x.round(2), 8)
    assert recognised(x, x[:300].round(2), 8)


def test_a_few_exact_rows_are_known():
    x = np.random.default_rng(0).normal(size=(1000, 20))
    assert origin_of(Dataset(x[:500]), np.arange(3), True).is_recognised(Dataset(x[400:]), np.arange(3))


def test_other_rows_of_the_same_kind_are_not_taken_for_them():
    alarms = []
    for seed in range(40):
        apart, labels = blobs(240, 12, seed=seed, apart=8)
        ratings = np.random.default_rng(seed).integers(5, size=(240, 12))
        for x in (apart, correlated(240, 12, seed, rank=1, noise=0.01), ratings):
            for cut, k in ((120, 2), (120, 10), (180, 4)):
                alarms.append(recognised(x[:cut], x[cut:], k, (labels[:cut], labels[cut:])))
    assert np.mean(alarms) < 0.01


def test_categories_are_known_by_their_text():
    rng = np.random.default_rng(0)
    texts = {name: rng.choice([*"bcdefg"], 400).astype(object) for name in "uvw"}
    data = Dataset(rng.normal(size=(400, 1)), carried=texts, kinds=dict.fromkeys(texts, Kind.CATEGORY))
    origin = origin_of(with_categories(data), np.arange(1, 4), True)
    other = replace(data, carried={name: np.array(["a", *each[1:]], object) for name, each in texts.items()})
    assert origin.is_recognised(with_categories(other), np.arange(1, 4))


def test_the_record_cannot_tell_which_values_share_a_row():
    rng = np.random.default_rng(0)
    x = rng.integers(100, size=(200, 3))
    one, other = (origin_of(Dataset(each), np.arange(3), True) for each in (x, rng.permuted(x, axis=0)))
    assert one == other and not one.row_marks


def test_a_few_rows_leave_too_few_numbers_to_solve_for():
    x = np.random.default_rng(0).normal(size=(12, 2))
    x[1:, 1] = 0
    assert {
        rank: len(each) for rank, each in origin_of(Dataset(x), np.arange(2), False).fingerprint.items()
    } == {"1": 6}
