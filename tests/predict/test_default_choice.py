"""`select DATA --label y`, with nothing else, on the tables that people have."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from featsel import Selector
from featsel.data.dataset import Dataset
from featsel.predict.select import select
from featsel.predict.settings import SelectSettings


def noise(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def selected(x, y, k=None, **settings):
    data = Dataset(x, labels=y, label_kind="numbers" if y.dtype.kind == "f" else "classes")
    return select(data, SelectSettings(k, **settings))


def chosen(x, y, k=None, **settings):
    return sorted(selected(x, y, k, **settings).indices.tolist())


@pytest.fixture
def run(cli):
    """Selects from a frame whose label is `y`, and gives the names and the notices."""

    def run(frame, *options):
        frame.to_csv("data.csv", index=False)
        result = cli("select", "data.csv", "--label", "y", "--print", "names", *options)
        return result.stdout.split(), result.stderr

    return run


def frame_of(x, **columns):
    return pd.DataFrame(x).add_prefix("x").assign(**columns)


SPOILT = {
    "skew": lambda values: np.exp(3 * values),
    "a code for unknown": lambda values: np.where(np.arange(len(values)) % 50 == 0, -999, values),
    "one wild cell": lambda values: np.where(np.arange(len(values)) == 7, 1e12, values),
    "gaps": lambda values: np.where(np.arange(len(values)) % 10 == 0, np.nan, values),
}


@pytest.mark.parametrize("k", [None, 3])
@pytest.mark.parametrize("shape", [(600, 20), (150, 400)])
@pytest.mark.parametrize("name", SPOILT)
def test_the_form_of_a_column_does_not_change_the_choice(name, shape, k):
    x = noise(*shape)
    y = x[:, :3].sum(axis=1) + 0.5 * noise(len(x), 1, 1)[:, 0]
    x[:, 0], x[::-1, 5] = SPOILT[name](x[:, 0]), SPOILT[name](x[:, 5])
    assert chosen(x, y, k) == [0, 1, 2]


def test_a_code_for_unknown_hides_no_discovery():
    x = noise(1000, 8)
    y = x[:, 0] + x[:, 1] + noise(1000, 1, 1)[:, 0]
    x[::50, 0] = -999
    assert chosen(x, y, fdr=0.1)[:2] == [0, 1]


def test_a_constant_whose_gaps_are_the_label_is_chosen_and_flagged(run):
    y = np.arange(300) % 2
    names, notices = run(frame_of(noise(300, 5), refund=np.where(y, 1, np.nan), y=y))
    assert names == ["refund"]
    assert "'refund' alone gives the label away" in notices


def test_a_protein_that_is_absent_in_one_class_is_found_among_many(run):
    x, y = 22 + noise(60, 201), np.arange(60) % 2
    assert run(frame_of(x[:, 1:], onoff=np.where(y, x[:, 0], np.nan), y=y))[0] == ["onoff"]


def test_gaps_predict_unless_they_are_filled():
    x, y = noise(1000, 10), np.arange(1000) % 2
    x[np.random.default_rng(1).random(1000) < np.where(y, 0.5, 0.1), 4] = np.nan
    assert chosen(x, y) == [4]
    assert chosen(x, y, missing="drop-rows") == []


@pytest.mark.parametrize("k", [None, 2])
def test_thousands_of_levels_are_chosen_for_their_effects_and_not_for_their_number(k):
    rng, x = np.random.default_rng(0), noise(12_000, 4)
    shop, ticket = rng.integers(0, 2000, 12_000), rng.integers(0, 5000, 12_000)
    y = 0.3 * x[:, 0] + rng.normal(size=2000)[shop] + rng.normal(size=12_000)
    frame = frame_of(x, shop=pd.Categorical(shop), ticket=pd.Categorical(ticket))
    assert Selector(k).fit(frame, y).get_feature_names_out().tolist() == ["x0", "shop"]


def test_a_rare_class_gets_its_weaker_column_too():
    x = noise(30_000, 10)
    y = np.random.default_rng(1).random(30_000) < 1 / (1 + np.exp(6.5 - 1.5 * x[:, 0] - 0.8 * x[:, 1]))
    assert y.mean() < 0.01
    assert chosen(x, y.astype(int)) == [0, 1]


@pytest.mark.parametrize(("n", "rare"), [(2000, 40), (200, 20)])
def test_the_far_rows_of_a_rare_class_all_count(run, n, rare):
    x, y = noise(n, 16), (np.arange(n) < rare).astype(int)
    x[: rare // 3, :8] += 40  # too few to single the class out
    x[rare // 3 : rare, :8] += 3
    names, notices = run(frame_of(x, y=y))
    assert names and set(names) <= {f"x{at}" for at in range(8)}
    assert "wild row" not in notices


def test_a_weak_signal_is_found_in_many_rows():
    x = noise(20_000, 20)
    assert chosen(x, 0.06 * x[:, :3].sum(axis=1) + noise(20_000, 1, 1)[:, 0]) == [0, 1, 2]


@pytest.mark.parametrize("shape", [(60, 10), (500, 30), (3000, 10), (80, 500)])
@pytest.mark.parametrize("kind", [int, float])
def test_noise_gives_nothing_and_a_plain_signal_is_found(shape, kind):
    empty = 0
    for seed in range(10):
        x, y = noise(*shape, seed), noise(shape[0], 1, 100 + seed)[:, 0]
        labels = [(each > 0).astype(int) if kind is int else each for each in (y, 4 * x[:, 3] + y)]
        empty += not chosen(x, labels[0])
        assert seed > 1 or selected(x, labels[1]).indices[0] == 3
    assert empty >= 8


def test_one_large_column_among_tallies_is_not_taken_for_depth(run):
    rng = np.random.default_rng(0)
    income = rng.lognormal(10.5, 0.5, 800).round()
    buys = rng.poisson(rng.uniform(5, 200, 55) * rng.lognormal(0, 0.3, (800, 55)))
    names, notices = run(frame_of(buys, income=income, y=income / 100 + rng.normal(0, 50, 800)))
    assert (names, "raw counts" in notices) == (["income"], False)


def test_a_larger_tolerance_gives_fewer_columns(run):
    x = noise(3000, 12)
    frame = frame_of(x, y=x[:, :6] @ [3, 2, 1, 0.7, 0.6, 0.5] + noise(3000, 1, 1)[:, 0])
    # The first columns hold 60%, 86%, 93% and 96% of what can be predicted.
    for options, k in [((), 6), (("--tolerance", 0.1), 3), (("--tolerance", 0.5), 1)]:
        assert run(frame, *options)[0] == [f"x{at}" for at in range(k)]
    assert Selector(tolerance=0.2).fit(x, frame["y"]).indices_.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--label", "y", "--tolerance", 1), "from 0 to below 1"),
        (("--label", "y", "--tolerance", -0.1), "from 0 to below 1"),
        (("--label", "y", "--tolerance", "nan"), "--tolerance"),
        (("--label", "y", "--tolerance", 0.1, "-k", 2), "cannot go with -k or --fdr"),
        (("--label", "y", "--tolerance", 0.1, "--fdr", 0.1), "cannot go with -k or --fdr"),
        (("--exclude", "y", "--tolerance", 0.1), "needs a label"),
    ],
)
def test_a_tolerance_that_means_nothing_is_refused(cli, options, words):
    frame_of(noise(40, 3), y=np.arange(40) % 2).to_csv("data.csv", index=False)
    assert words in cli("select", "data.csv", *options, status=2).stderr


@pytest.mark.parametrize(
    ("title", "label", "of_one", "of_both"),
    [
        ("R²", lambda x: x[:, 0] + x[:, 1] + 2**0.5 * x[:, 9], 25, 50),
        ("AUC", lambda x: (x[:, 0] + x[:, 1] > 0).astype(int), 83.3, 100),
        ("balanced accuracy", lambda x: np.array(list("abcd"))[2 * (x[:, 0] > 0) + (x[:, 1] > 0)], 50, 97),
    ],
)
def test_the_notice_gives_the_known_score_beside_that_of_all_columns(run, title, label, of_one, of_both):
    x = noise(4000, 10)
    notices = run(frame_of(x[:, :6], y=label(x)), "-k", 1)[1]
    figures = re.search(rf"the {title} is ([\d.]+)% \(.*p ≤ 0.001\), and ([\d.]+)% with all columns", notices)
    assert figures, notices
    assert list(map(float, figures.groups())) == pytest.approx([of_one, of_both], abs=5)


def test_with_a_label_evaluate_measures_select(cli):
    x = noise(300, 8)
    frame_of(x, y=(x[:, 2] * x[:, 5] > 0).astype(int)).to_csv("data.csv", index=False)
    lines = json.loads(cli("evaluate", "data.csv", "--label", "y", "-k", 2, "--print", "json").stdout)
    assert [line["method"] for line in lines["results"]] == ["select", "random", "all", "majority"]
    assert lines["results"][0]["accuracy"] > 0.9
