"""Gaps, from the choice through to the files that it cuts and the scores that it gets."""

import numpy as np
import pandas as pd
import pytest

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
