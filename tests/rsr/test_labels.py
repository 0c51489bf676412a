"""--preserve labels and the scores by label: rare classes, numeric targets and categories."""

import json

import numpy as np
import pandas as pd
import pytest

from featsel.data.dataset import Dataset
from featsel.errors import FeatselError
from featsel.linalg.matrices import Dense
from featsel.predict import select as predict
from featsel.predict.settings import SelectSettings
from featsel.rank.scores import rank
from featsel.rank.settings import RankSettings
from featsel.rsr.select import select
from featsel.rsr.settings import RsrSettings
from featsel.rsr.solvers.forward import forward_select
from featsel.rsr.solvers.response import Response, weighted_products
from featsel.selection.solution import Rules
from tests import reference
from tests.synthetic import correlated, mixed_table

BY_LABEL = ["rsr select --preserve labels", "rank --method fisher"]


def with_target(x, target):
    return Dataset(x, labels=target, label_kind="numbers")


@pytest.mark.parametrize("seed", range(5))
def test_a_rare_class_gets_its_marker_before_a_large_one_gets_its_fifth(seed):
    rng = np.random.default_rng(seed)
    labels, x = np.where(np.arange(1000) < 20, 3, np.arange(1000) % 3), rng.normal(size=(1000, 40))
    for label in range(3):
        x[labels == label, 8 * label : 8 * label + 8] += 2.5
    x[labels == 3, 39] += 2.5
    order = select(Dataset(x, labels=labels), RsrSettings(20, preserve="labels")).indices.tolist()
    assert np.bincount(np.array(order[: order.index(39)], int) // 8, minlength=1).max() < 5


@pytest.mark.parametrize("shape", [(60, 400), (600, 30)])
def test_auto_finds_nothing_in_noise(shape):
    refused = 0
    for seed in range(20):
        data = Dataset(
            np.random.default_rng(seed).normal(size=shape), labels=np.arange(shape[0]) % (2 + seed % 2)
        )
        try:
            select(data, RsrSettings("auto", preserve="labels"))
        except FeatselError as error:
            refused += "no column predicts" in str(error)
    assert refused >= 18


def test_a_few_large_prices_do_not_decide():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 30))
    price = np.exp(1.5 * (x[:, 0] + x[:, 1] + x[:, 2]))
    x[np.argsort(price)[-3:], 3:8] += 6
    assert set(select(with_target(x, price), RsrSettings(3, preserve="labels")).indices) == {0, 1, 2}
    assert set(rank(with_target(x, price), RankSettings("fisher", 3)).indices) == {0, 1, 2}


def test_a_rounded_copy_is_not_taken_beside_its_original():
    x = np.random.default_rng(0).normal(size=(300, 6))
    x[:, 5] = np.round(17 * x[:, 0], 2)
    chosen = select(with_target(x, x[:, 0] + 0.2 * x[:, 1]), RsrSettings(2, preserve="labels")).indices
    assert (chosen[0] in (0, 5), chosen[1]) == (True, 1)


def test_several_targets_count_alike_whatever_their_units():
    x = np.random.default_rng(0).normal(size=(200, 20))
    targets = np.column_stack([1e6 * (x[:, 4] + 0.5 * x[:, 5]), 1e-3 * x[:, 9]])
    assert set(select(with_target(x, targets), RsrSettings(2, preserve="labels")).indices) == {4, 9}


def test_a_category_gains_what_a_refit_of_all_its_indicators_would():
    x, target = correlated(50, 8), correlated(50, 2, seed=1)
    x[:, 6:] += target
    rules = Rules(groups={1: np.array([1, 6, 7])})
    path = forward_select(weighted_products(Dense(x), Response(target)), 3, 0.1, rules=rules)
    assert path.chosen[0] == 1
    left = reference.ridge_loss(x, rules.columns_of(path.chosen), target, 0.1)
    assert np.sum(target**2) - path.gains.sum() == pytest.approx(left)


@pytest.mark.parametrize("method", BY_LABEL)
@pytest.mark.parametrize("label", ["price", "sold"])
@pytest.mark.parametrize("seed", range(3))
def test_many_meaningless_levels_do_not_beat_a_real_column(cli, method, label, seed):
    mixed_table(600, seed).to_csv("data.csv", index=False)
    other = {"price": "sold", "sold": "price"}[label]
    found = cli(
        *method.split(), "data.csv", "-k", 3, "--label", label, "--exclude", other, "--print", "names"
    )
    assert set(found.stdout.split()) == {"district", "area", "garden"}


def test_apply_writes_a_category_as_its_text_and_drops_the_others(cli):
    frame = mixed_table(200).drop(columns="sold")
    frame.to_csv("data.csv", index=False)
    options = ("--label", "price", "--preserve", "labels", "-o", "chosen.json", "--reduced", "same.csv")
    features = json.loads(cli("rsr", "select", "data.csv", "-k", 2, *options, "--print", "json").stdout)[
        "features"
    ]
    names = [feature["name"] for feature in features]
    assert [frame.columns[feature["column"] - 1] for feature in features] == names
    pd.testing.assert_frame_equal(pd.read_csv("same.csv"), frame[[*names, "price"]])
    frame.loc[0, "district"], frame.loc[1, "district"] = "unseen", np.nan
    frame.to_csv("new.csv", index=False)
    cli("apply", "chosen.json", "new.csv", "-o", "small.csv")
    pd.testing.assert_frame_equal(pd.read_csv("small.csv"), frame[[*names, "price"]])


@pytest.mark.parametrize("seed", range(3))
def test_auto_takes_the_k_that_select_takes_for_the_same_search(seed, monkeypatch):
    monkeypatch.setattr("featsel.predict.linear._STRENGTHS", (1,))
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(300, 40))
    data = with_target(x, x[:, :8] @ 0.7 ** np.arange(8) + rng.normal(size=300))
    ours = select(data, RsrSettings("auto", preserve="labels")).indices
    assert 1 < len(ours) < 8
    assert ours.tolist() == predict.select(data, SelectSettings(method="linear")).indices.tolist()
