"""Gaps, from the choice through to the files that it cuts and the scores that it gets."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from featsel import RSRSelector, ScoreSelector, Selector

ROWS = 3000


@pytest.fixture
def houses(cli):
    """Its pool is NA until far down the file, and its cellar is empty."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=["area", "age", "noise"])
    table = table.assign(cellar=np.nan, pool=["NA"] * (ROWS - 9) + ["good"] * 9, price=table["area"] * 2)
    table.loc[3, "area"] = np.nan
    table.to_csv("houses.csv", index=False)
    options = ("--label", "price", "--missing", "median", "--method", "linear", "-k", 1)
    return table, cli("select", "houses.csv", *options, "-o", "chosen.json")


def test_a_column_with_no_values_is_left_out(houses):
    assert "left out 1 column with no values: 'cellar'" in houses[1].stderr
    assert houses[1].stdout.splitlines()[1].split("\t")[3] == "area"


def test_apply_says_what_it_did_about_gaps(houses, cli):
    filled = cli("apply", "chosen.json", "houses.csv")
    assert "filled gaps" in filled.stderr
    assert float(filled.stdout.splitlines()[4].split(",")[0]) == houses[0]["area"].median()
    assert "left out the rows" in cli("apply", "chosen.json", "houses.csv", "--missing", "drop-rows").stderr
    houses[0][4:].to_csv("whole.csv", index=False)
    assert "gaps" not in cli("apply", "chosen.json", "whole.csv").stderr


def test_a_saved_selection_is_scored_on_the_data_as_it_was_read(houses, cli):
    scored = cli("evaluate", "houses.csv", "--selection", "chosen.json")
    assert scored.stderr.splitlines()[0] == houses[1].stderr.splitlines()[0]
    refused = cli("evaluate", "houses.csv", "--selection", "chosen.json", "--missing", "error", status=1)
    assert "'cellar'" in refused.stderr


def test_a_second_column_that_is_named_like_a_label_is_pointed_out(cli):
    table = "a,label,kind\n" + "".join(f"{row / 7},{row % 2},{'xy'[row % 2]}\n" for row in range(12))
    assert "'label' is a feature here" in cli("inspect", "-", "--label", "kind", stdin=table).stderr
    assert "is a feature here" not in cli("inspect", "-", stdin=table).stderr


@pytest.fixture
def survey(cli):
    """Gaps in numbers and in a category, a column whose gaps tell the label, and one of very many levels."""
    rng, n = np.random.default_rng(0), 1500
    table = pd.DataFrame(rng.normal(size=(n, 4)).round(3), columns=["a", "b", "c", "d"])
    region, declined = rng.integers(0, 3, n), rng.random(n) < 0.3
    worth = table["a"] + region + 2 * declined + 0.3 * rng.normal(size=n)
    table = table.assign(
        a=table["a"].mask(rng.random(n) < 0.05),
        b=table["b"].mask(declined),
        region=np.array(["north", "south", ""])[region],
        street=[f"s{each}" for each in rng.integers(0, 400, n)],
        label=np.where(worth > 1.6, "yes", "no"),
    )
    table.to_csv("survey.csv", index=False)
    cli("select", "survey.csv", "-k", 3, "-o", "chosen.json", "--reduced", "reduced.csv")
    return pd.read_csv("survey.csv")


def test_by_default_gaps_stay_gaps_in_what_is_cut(cli, survey):
    cli("apply", "chosen.json", "survey.csv", "-o", "applied.csv")
    for path in ("reduced.csv", "applied.csv"):
        found = pd.read_csv(path).sort_index(axis=1)
        pd.testing.assert_frame_equal(found, survey[["a", "b", "label", "region"]])
    assert "line" in cli("apply", "chosen.json", "survey.csv", "--missing", "error", status=1).stderr


def test_by_default_a_reconstruction_takes_the_mean_for_a_gap(cli, survey):
    cli("reconstruct", "chosen.json", "reduced.csv", "--from", "survey.csv", "-o", "whole.csv")
    whole = pd.read_csv("whole.csv")
    assert set(whole) == set(survey)
    pd.testing.assert_frame_equal(whole[["a", "b"]], survey[["a", "b"]].fillna(survey[["a", "b"]].mean()))


@pytest.mark.parametrize(
    "command",
    [
        "select --stability 4 --groups",
        "select --fdr 0.1",
        "select -k 2 --method linear",
        "select -k 2 --method kernel",
        "select -k 2 --adjust b",
        "rsr select -k 2",
        "rsr select -k 2 --preserve labels",
        "rsr select -k 2 --preserve clusters",
        "rank -k 2 --method fisher",
        "rank -k 2 --method laplacian",
        "evaluate -k 2 --method rsr --method fisher --folds 2",
        "evaluate --selection chosen.json --folds 2",
    ],
)
def test_every_command_keeps_gaps_and_says_so(cli, survey, command):
    result = cli(*command.split(), "survey.csv")
    gaps = survey[["a"] if "--adjust" in command else ["a", "b"]].isna().sum().sum()
    assert f"kept {gaps} gaps" in result.stderr


def test_inspect_counts_the_gaps_that_are_kept(cli, survey):
    for missing, gaps in (("keep", survey[["a", "b"]].isna().sum().sum()), ("mean", 0)):
        facts = json.loads(cli("inspect", "survey.csv", "--missing", missing, "--print", "json").stdout)
        assert facts["missing_values"] == gaps


@pytest.mark.parametrize("tick", [1, 0, -3.5])
@pytest.mark.parametrize(
    "command",
    [
        "select",
        "select --fdr 0.1",
        "select -k 1 --method kernel",
        "select -k 1 --method linear",
        "rsr select -k 1 --preserve labels",
        "rank -k 1 --method fisher",
    ],
)
def test_boxes_that_are_ticked_or_blank_vary_for_every_method(cli, command, tick):
    is_ticked = np.random.default_rng(0).random((200, 5)) < 0.5
    table = pd.DataFrame(np.where(is_ticked, tick, np.nan)).add_prefix("box")
    table.assign(label=is_ticked[:, 3] ^ (np.arange(200) % 10 == 0)).to_csv("form.csv", index=False)
    assert cli(*command.split(), "form.csv", "--print", "names").stdout.split() == ["box3"]
    assert "constant" in cli(*command.split(), "form.csv", "--missing", "mean", status=1).stderr


def test_rows_with_gaps_are_drawn_reported_and_encoded(cli, survey):
    cli("plot", "survey.csv", "-o", "rows.svg")
    assert "<svg" in Path("rows.svg").read_text()
    cli("plot", "survey.csv", "-o", "rows.svg", "--missing", "error", status=1)
    cli("report", "survey.csv", "-k", 3, "-o", "page.html")
    assert "clearly more than luck" in Path("page.html").read_text(encoding="utf-8")
    cli("fsae", "train", "survey.csv", "-o", "model.h5", "--layers", 4)
    cli("fsae", "transform", "model.h5", "survey.csv", "-o", "units.csv")
    units = pd.read_csv("units.csv")
    assert (len(units), units.isna().any().any()) == (len(survey), False)


@pytest.mark.parametrize("columns", [["a", "b", "c", "d"], ["a", "b", "c", "d", "region", "street"]])
def test_a_selector_hands_gaps_on(survey, columns):
    x, chosen = survey[columns], [name for name in columns if name in ("a", "b", "region")]
    selector = Selector(len(chosen)).set_output(transform="pandas").fit(x, survey["label"])
    pd.testing.assert_frame_equal(reduced := selector.transform(x), x[chosen])
    assert np.isfinite(selector.inverse_transform(reduced)[:, :4].astype(float)).all()


@pytest.mark.parametrize("estimator", [RSRSelector(4), ScoreSelector("fisher", 4)])
def test_the_other_selectors_do_too(survey, estimator):
    x = survey[["a", "b", "c", "d"]].to_numpy()
    np.testing.assert_array_equal(estimator.fit_transform(x, survey["label"]), x)
