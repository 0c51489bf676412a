"""--include, --forbid and --adjust in `evaluate`."""

from pathlib import Path

import numpy as np
import pytest

from featsel.data.dataset import Dataset
from featsel.evaluation.run import evaluate
from featsel.evaluation.settings import EvaluateSettings
from tests.evaluation.test_evaluate import results, save_table
from tests.synthetic import save_csv


@pytest.fixture
def telling(tmp_path):
    """f0 gives the label away, and the other columns are noise."""
    x, labels = np.random.default_rng(0).normal(size=(200, 20)), np.arange(200) % 2
    x[:, 0] += 10 * labels
    save_csv(tmp_path / "data.csv", x, labels)
    return "data.csv"


@pytest.mark.parametrize("method", ["rsr", "select", "fisher"])
def test_an_included_column_is_no_merit_of_the_method(cli, telling, method):
    found = results(cli, telling, "--method", method, "-k", 3, "--include", "f0", "--classifier", "linear")
    assert found[method]["auc"] == found["random"]["auc"] == 1
    assert found[method]["vs_random"] == "unclear" and abs(found["random"]["stability"]) < 0.2


def test_the_usual_sizes_leave_room_for_the_included(cli, telling):
    lines = cli("evaluate", telling, "--include", "f1?").stdout.splitlines()
    assert [line.split("\t")[1] for line in lines if line.startswith("select")] == ["11"]


@pytest.mark.parametrize("option", ["--forbid", "--adjust"])
def test_a_barred_column_reaches_no_line(cli, telling, option):
    found = results(cli, telling, "--method", "fisher", "-k", "100%", option, "f0")
    assert found["fisher"]["k"] == found["all"]["k"] == 19
    assert max(line["auc"] for line in found.values()) < 0.65


def test_forbidden_columns_are_still_to_be_reconstructed():
    x = np.random.default_rng(0).normal(size=(400, 10))
    x[:, 0] = x[:, 5]
    lines = evaluate(Dataset(x), EvaluateSettings(ks=(2,), forbid=("x0", "x1", "x2"))).results
    assert (lines[-1]["method"], lines[-1]["reconstruction"]) == ("all", pytest.approx(0.8, abs=0.01))


@pytest.mark.parametrize("method", ["rsr", "fisher"])
def test_a_category_can_be_a_covariate(cli, tmp_path, method):
    save_table(tmp_path / "table.csv", 200, 0)
    found = results(cli, "table.csv", "--method", method, "-k", 1, "--adjust", "other")
    assert found["all"]["k"] == 3 and (found[method]["accuracy"] == 1) == (method == "fisher")


def test_a_saved_selection_keeps_its_columns_beside_a_covariate(cli, tmp_path):
    x, labels = np.random.default_rng(0).normal(size=(100, 5)), np.arange(100) % 2
    x[:, 3] += 20 * labels
    x[0, 0] = np.nan  # a covariate's gap needs no --missing
    save_csv(tmp_path / "data.csv", x, labels)
    Path("names.txt").write_text("f3\n")
    assert results(cli, "data.csv", "--selection", "names.txt", "--adjust", "f0")["selection"]["auc"] == 1


@pytest.mark.parametrize(
    "options, status, message",
    [
        ("--include u,v -k 1", 1, "k is 1, but --include alone names 2"),
        ("--include u --forbid u", 2, "--include and --forbid both name"),
        ("--include u --adjust u", 2, "--include and --adjust both name"),
        ("--include colour --method rsr", 1, "rsr uses only numbers, and --include names 'colour'"),
        ("--include u --method all", 2, "--include has no effect"),
        ("--forbid u --method fsae", 2, "fsae chooses no columns"),
        ("--forbid u -k 4", 1, "without what --forbid names, has only 3"),
        ("--forbid *", 1, "leave no column"),
        ("--forbid u --selection names.txt", 1, "the selection has 'u'"),
    ],
)
def test_rules_that_cannot_hold_get_one_line(cli, tmp_path, options, status, message):
    save_table(tmp_path / "table.csv", 60, 0)
    Path("names.txt").write_text("u\n")
    done = cli("evaluate", "table.csv", *options.split(), status=status)
    assert message in done.stderr.splitlines()[-1]


def test_excluded_columns_stay_out_and_others_that_a_selection_never_saw_are_pointed_out(cli, telling):
    cli("select", telling, "-k", 2, "--exclude", "f0", "-o", "chosen.json")
    scoring = "evaluate", telling, "--selection", "chosen.json"
    assert "more than the selection" not in cli(*scoring).stderr
    assert "1 column more than the selection was chosen from" in cli(*scoring, "--exclude", "").stderr
