import numpy as np
import pytest

from featsel.data.dataset import Dataset
from featsel.errors import FeatselError
from featsel.linalg.matrices import Dense
from featsel.linalg.regression import held_out_shares
from featsel.rsr.select import select
from featsel.rsr.settings import RsrSettings
from tests import reference
from tests.synthetic import blobs, correlated, planted


def test_held_out_shares_match_a_fit_for_each_prefix():
    train, test, order = correlated(40, 9), correlated(15, 9, seed=1), [4, 0, 7]
    expected = []
    for k in (1, 2, 3):
        w = np.linalg.lstsq(train[:, order[:k]], train)[0]
        expected.append(1 - np.sum((test - test[:, order[:k]] @ w) ** 2) / np.sum(test**2))
    found = held_out_shares(Dense(train), Dense(test), train[:, order], test[:, order])
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(400, 60), (1000, 400), (80, 600)])
@pytest.mark.parametrize("rank", [3, 8])
def test_auto_finds_the_planted_number(shape, rank):
    x, truth = planted(*shape, rank)
    assert set(select(Dataset(x), RsrSettings("auto")).indices.tolist()) == truth


def test_auto_with_labels_keeps_few_columns_and_the_right_ones():
    x, labels = blobs(90, 300)
    chosen = select(Dataset(x, labels=labels), RsrSettings("auto", preserve="labels")).indices
    assert len(chosen) <= 6
    assert len(set(chosen) & {0, 1, 2, 3}) >= 2


@pytest.mark.parametrize("wanted", [0.5, 0.9, 0.97, 1.0])
def test_explain_gives_the_fewest_that_reach_the_share(wanted):
    x = reference.standardise(correlated(200, 25, noise=1))

    def share(selection):
        return 1 - np.sum(reference.residual(x, selection.indices) ** 2) / np.sum(x**2)

    selection = select(Dataset(x), RsrSettings(explain=wanted))
    assert share(selection) >= wanted - 1e-9
    assert share(select(Dataset(x), RsrSettings(len(selection.features) - 1))) < wanted
    assert selection.details["explained"] == pytest.approx(share(selection), abs=1e-6)


def test_explain_on_wide_data_is_judged_on_held_out_rows():
    noise = np.random.default_rng(0).normal(size=(40, 500))
    with pytest.raises(FeatselError, match=r"out of reach.*held-out rows"):
        select(Dataset(noise), RsrSettings(explain=0.5))
    selection = select(Dataset(planted(60, 500, 4, noise=0.1)[0]), RsrSettings(explain=0.95))
    assert len(selection.features) == 4
    assert "held-out rows" in selection.notes[0]


@pytest.mark.parametrize("shape", [(600, 200), (200, 300)])
@pytest.mark.parametrize("asked", [{"k": "auto"}, {"explain": 0.3}, {"explain": 0.8}], ids=str)
def test_a_short_path_gives_the_answer_of_the_longest(shape, asked, monkeypatch):
    rng = np.random.default_rng(0)
    data = Dataset(rng.normal(size=(shape[0], 25)) @ rng.normal(size=(25, shape[1])) + rng.normal(size=shape))
    short = select(data, RsrSettings(**asked)).indices
    monkeypatch.setattr("featsel.rsr.size._SHORT_PATHS", ())
    assert short.tolist() == select(data, RsrSettings(**asked)).indices.tolist()
