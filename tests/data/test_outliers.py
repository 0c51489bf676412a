import json

import numpy as np
import pytest
from scipy import sparse

from featsel.data.dataset import Dataset
from featsel.data.prepare import prepare
from tests.synthetic import blobs, correlated, in_blocks, planted, save_csv

COMMANDS = [
    "rsr select -k 3",
    "rsr select -k auto",
    "rsr select --explain 0.85",
    "rsr select -k 3 --groups",
    "rsr select -k 3 --preserve labels",
    "rsr select -k 3 --preserve clusters",
    "rsr select -k 3 --p 1",
    "rank -k 3 --method fisher",
    "rank -k 3 --method laplacian",
    "rank -k 3 --method variance",
]


def answer(cli, command, path):
    result = cli(*command.split(), path, "--print", "json")
    features = json.loads(result.stdout)["features"]
    return {f["name"]: {m["name"] for m in f.get("stands_for", ())} for f in features}, result.stderr


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("where", "named"), [((5, 0), "9999 at line 7, column 1 ('f0')"), (5, "1 wild row (line 7)")]
)
def test_one_wild_cell_or_row_changes_no_answer(cli, tmp_path, command, where, named):
    rng = np.random.default_rng(0)
    sources, labels = blobs(240, 3, classes=4, informative=3, apart=4)
    x = np.hstack([sources * [3, 2.5, 2], np.tile(sources, 3) * 0.3 + 0.7 * rng.normal(size=(240, 9))])
    x[5, 0] = np.median(x[:, 0])
    kept = np.arange(240) != where if where == 5 else slice(None)
    expected, notices = answer(cli, command, save_csv(tmp_path / "clean.csv", x[kept], labels[kept]))
    assert "--keep-outliers" not in notices
    x[where] = 9999
    found, notices = answer(cli, command, save_csv(tmp_path / "wild.csv", x, labels))
    assert (found, named in notices) == (expected, True)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, in_blocks])
def test_wild_values_are_found_however_the_data_is_held(form):
    x = correlated(400, 12)
    x[[7, 300], 2], x[350] = [-500, 800], 1e6
    prepared = prepare(Dataset(form(x)), "error")
    assert "1 wild row (row 351)" in prepared.notes[0]
    assert "-500 at row 8, column 3; 800 at row 301, column 3" in prepared.notes[1]
    assert prepared.moments.high.max() < 20
    assert x[7, 2] == -500


def test_a_wild_cell_does_not_reach_the_fill_value():
    x = correlated(100, 5)
    x[3, 1], x[10:30, 1] = 1e6, np.nan
    assert abs(prepare(Dataset(x), "mean").fill[1]) < 1


@pytest.mark.parametrize("rows", [1, 2, 4])
@pytest.mark.parametrize("columns", [1, 8])
def test_a_rare_class_keeps_its_markers(rows, columns):
    x, labels = blobs(400, 10)
    x[:rows, -columns:], labels[:rows] = x[:rows, -columns:] + 200, 9
    assert prepare(Dataset(x, labels=labels), "error").notes == ()


def test_a_small_cluster_keeps_its_marker_without_labels():
    x = correlated(200, 5)
    x[:4, 0] += 500
    assert prepare(Dataset(x), "error").notes == ()


@pytest.mark.parametrize("draw", ["normal", "lognormal", "exponential"])
@pytest.mark.parametrize("shape", [(30, 40), (200, 20), (3000, 10)])
def test_ordinary_and_skewed_data_has_nothing_wild(draw, shape):
    tables = (getattr(np.random.default_rng(seed), draw)(size=shape) for seed in range(10))
    assert sum(bool(prepare(Dataset(x), "error").notes) for x in tables) <= (2 if draw == "lognormal" else 0)


def test_a_wild_label_takes_the_nearest_other_value():
    x, _ = planted(100, 6, 2)
    target = np.where(np.arange(100) == 9, 1e7, x[:, 0])
    prepared = prepare(Dataset(x, labels=target, label_kind="numbers"), "error")
    np.testing.assert_array_equal(prepared.data.labels, np.minimum(target, np.delete(target, 9).max()))
    assert "1 wild label (row 10)" in prepared.notes[0]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, in_blocks])
def test_labelled_wild_rows_are_clipped_and_stay(form):
    x, labels = blobs(240, 12)
    x[:6], x[50, 3] = 9999, np.inf
    prepared = prepare(Dataset(form(x), labels=labels), "keep", spared=("rows",))
    assert "clipped 6 wild rows" in prepared.notes[0] and prepared.notes[1] == "kept 1 gap"
    x[50, 3] = np.nan
    np.testing.assert_array_equal(prepared.alone(np.arange(12)), np.minimum(x, np.nanmax(x[6:], axis=0)))


def test_keep_outliers_keeps_them():
    x = correlated(100, 5)
    x[3, 1] = 1e6
    assert prepare(Dataset(x), "error", keep_outliers=True).moments.high[1] == 1e6


def test_the_only_row_that_differs_is_not_wild():
    x = np.array([[1.0, 2.0]] * 11 + [[3.0, 4.0]])
    prepared = prepare(Dataset(x), "error")
    assert not prepared.notes
    np.testing.assert_array_equal(prepared.data.x, x)
