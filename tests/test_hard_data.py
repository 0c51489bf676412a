"""Data that breaks other selectors, through every method."""

import json
import tracemalloc

import numpy as np
import pytest

from featsel.data.dataset import Dataset
from featsel.data.settings import SCALES
from featsel.errors import FeatselError
from featsel.io.saved.selection import selection_json
from featsel.rank.scores import rank
from featsel.rank.settings import RANK_METHODS, RankSettings
from featsel.rsr.select import select
from featsel.rsr.settings import RsrSettings
from tests.synthetic import blobs, correlated

RSR = {
    "swap": {},
    "clusters": {"preserve": "clusters"},
    "labels": {"preserve": "labels"},
    "irls": {"p": 1},
    "irls-half": {"p": 0.5},
    "alm": {"solver": "alm"},
}
METHODS = [*RSR, *RANK_METHODS]
every_method = pytest.mark.parametrize("method", METHODS)


def run(method, x, k, labels=None, names=None, **settings):
    data = Dataset(x, names, labels=np.arange(len(x)) % 2 if labels is None else labels)
    if method in RSR:
        return select(data, RsrSettings(k, **RSR[method], **settings))
    return rank(data, RankSettings(method, k, **settings))


@every_method
@pytest.mark.parametrize("scale", (*(each for each in SCALES[1:] if each != "log-counts"), None))
def test_a_constant_column_scores_zero_and_comes_last(method, scale):
    x = correlated(10, 6)
    x[:, 2] = -0.13725701
    selection = run(method, x, 6, **({"scale": scale} if scale else {}))
    assert (selection.features[-1].index, selection.features[-1].score) == (2, 0)
    assert np.isfinite(selection.scores).all()


@every_method
@pytest.mark.parametrize("shape", [(40, 15), (14, 40)])
def test_order_follows_the_scores_whatever_the_order_of_columns(method, shape):
    x = correlated(*shape)
    before, shuffle = x.copy(), np.random.default_rng(1).permutation(shape[1])
    selection = run(method, x, 5)
    assert selection.indices.tolist() == selection.order[:5].tolist()
    assert (np.diff(selection.scores[selection.order]) <= 0).all()
    assert shuffle[run(method, x[:, shuffle], 5).indices].tolist() == selection.indices.tolist()
    assert selection_json(run(method, x, 5)) == selection_json(selection)
    np.testing.assert_array_equal(x, before)


@every_method
@pytest.mark.parametrize(
    ("x", "k", "cause"),
    [
        (np.full((6, 3), 0.1), 1, "every column is constant"),
        (np.arange(3.0)[None], 1, "1 sample"),
        (np.empty((0, 3)), 1, "0 samples"),
        (correlated(6, 3), 4, "k is 4, but the data has only 3 features"),
        (correlated(6, 3) * 1e200, 1, "too large"),
    ],
)
def test_refusals_name_the_cause(method, x, k, cause):
    with pytest.raises(FeatselError, match=cause):
        run(method, x, k)


@pytest.mark.parametrize("method", ["labels", "fisher", "trace-ratio"])
@pytest.mark.parametrize(("labels", "cause"), [(np.arange(8), "distinct"), (np.ones(8), "only one class")])
def test_class_methods_need_classes(method, labels, cause):
    with pytest.raises(FeatselError, match=cause):
        run(method, correlated(8, 4), 2, labels)


@pytest.mark.parametrize("method", ["labels", "fisher", "trace-ratio"])
@pytest.mark.parametrize("k", [1, 3])
def test_a_copy_of_the_label_comes_first(method, k):
    x, labels = blobs(30, 6, classes=2)
    x[:, 5] = labels
    first = json.loads(selection_json(run(method, x, k, labels)))["features"][0]
    assert first["index"] == 5
    assert 0 < first["score"] <= 1e12


@every_method
@pytest.mark.parametrize("x", [correlated(5, 8), np.tile(correlated(3, 8), (7, 1)), correlated(4, 3)])
def test_few_or_repeated_rows_work(method, x):
    selection = run(method, x, 2)
    assert len(set(selection.indices)) == 2
    assert np.isfinite(selection.scores).all()


@every_method
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
def test_storage_type_changes_nothing(method, dtype):
    x = np.clip(np.round(128 + 30 * correlated(30, 10)), 0, 255)
    assert run(method, x.astype(dtype), 3).features == run(method, x, 3).features


@every_method
@pytest.mark.parametrize("shape", [(50_000, 5), (8, 160_000)])
def test_memory_follows_the_data(method, shape):
    x, names = correlated(*shape, rank=3), [f"g{j}" for j in range(shape[1])]
    tracemalloc.start()
    selection = run(method, x, 2, names=names, **({"max_iter": 3} if method in RSR else {}))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(selection.features) == 2
    assert peak < 100 * 2**20


@pytest.mark.parametrize("method", ["swap", "clusters", "labels", "laplacian"])
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_units_do_not_matter_until_they_are_refused(method, unit):
    x = correlated(60, 400 if method == "swap" else 20)
    assert (
        run(method, x * unit, 4, scale="center").indices.tolist()
        == run(method, x, 4, scale="center").indices.tolist()
    )
    with pytest.raises(FeatselError, match="too extreme"):
        run(method, x * unit**3, 4, scale="center")


@pytest.mark.parametrize("shape", [(5, 50), (30, 50), (80, 3)])
def test_unscaled_columns_of_wildly_mixed_size_still_give_k(shape):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=shape) * 10.0 ** rng.integers(-8, 9, shape[1]) + 10.0 ** rng.integers(
            -3, 6, shape[1]
        )
        k = int(rng.integers(1, shape[1]))
        assert len(set(run("swap", x, k, scale="center").indices)) == k
