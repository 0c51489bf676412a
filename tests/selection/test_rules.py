"""--include, --forbid and --adjust, and lists of names."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from featsel.data.dataset import Dataset
from featsel.linalg.matrices import ALL, Adjusted, Dense
from featsel.rsr.select import select
from featsel.rsr.settings import RsrSettings
from tests import reference
from tests.synthetic import blobs, correlated, in_blocks, mixed_table, planted, save_csv

METHODS = [
    "rsr select",
    "rsr select --ridge 0",
    "rsr select --preserve labels",
    "rsr select --preserve clusters",
    "rsr select --p 1",
    "rsr select --p 0.5",
    "rsr select --solver alm",
    "rank --method fisher",
    "rank --method trace-ratio",
    "rank --method laplacian",
]


def names(cli, *arguments):
    return cli(*arguments, "--print", "names").stdout.split()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(90, 20), (30, 60)])
def test_included_come_first_and_forbidden_never(cli, tmp_path, method, shape):
    save_csv(tmp_path / "data.csv", *blobs(*shape, informative=6))
    free = names(cli, *method.split(), "data.csv", "-k", 2)
    given = [name for name in ("f17", "f12", "f11", "f10") if name not in free][:2]
    Path("never.txt").write_text("\n".join([*free, "absent"]))
    result = cli(*method.split(), "data.csv", "-k", 5, "--include", ",".join(given), "--forbid", "@never.txt")
    chosen = [line.split("\t")[3] for line in result.stdout.splitlines()[1:]]
    assert (chosen[:2], len(set(chosen)), set(chosen) & set(free)) == (given, 5, set())
    assert "found nothing for 1 name in --forbid" in result.stderr


@pytest.mark.parametrize("solver", [{}, {"ridge": 0}, {"p": 1}, {"solver": "alm"}], ids=str)
def test_completing_given_columns_beats_ignoring_them(solver):
    rng = np.random.default_rng(0)
    x = np.repeat(rng.normal(size=(300, 10)), np.arange(13, 3, -1), axis=1)
    x = reference.standardise(x + 0.3 * rng.normal(size=x.shape))
    given = [0, 13, 25, 36, 46]
    completed = select(Dataset(x), RsrSettings(10, include=tuple(f"x{j}" for j in given), **solver)).indices
    ignoring = select(Dataset(x), RsrSettings(5, **solver)).indices
    assert reference.subset_loss(x, completed) < 0.8 * reference.subset_loss(x, {*given, *ignoring.tolist()})


def test_forbidden_columns_are_still_reconstructed():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 200, 1))
    x = np.hstack([np.tile(a, 9), np.tile(b, 3)]) + 0.3 * rng.normal(size=(200, 12))
    assert select(Dataset(x), RsrSettings(1, forbid=tuple(f"x{j}" for j in range(8)))).indices.tolist() == [8]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("covariate", ["site", "age"])
def test_adjusting_takes_out_a_confounder(cli, method, covariate):
    rng = np.random.default_rng(0)
    site, own = rng.integers(0, 2, 400), rng.integers(0, 2, 400)
    label = np.where(rng.random(400) < 0.8, site, own)
    frame = pd.DataFrame({f"batch{j}": 9 * site + rng.normal(size=400) for j in range(8)})
    for j in range(4):
        frame[f"real{j}"] = 2 * own + 2 * label + 0.8 * rng.normal(size=400) - 1.6 * site
    frame[covariate] = np.array(["north", "south"])[site] if covariate == "site" else 30.5 + 20 * site
    frame.assign(label=label).to_csv("data.csv", index=False)
    assert names(cli, *method.split(), "data.csv", "-k", 1, "--exclude", covariate)[0].startswith("batch")
    chosen = names(cli, *method.split(), "data.csv", "-k", 3, "--adjust", covariate)
    assert chosen[0].startswith("real")
    assert covariate not in chosen


@pytest.mark.parametrize("form", [sparse.csr_array, in_blocks])
@pytest.mark.parametrize("shape", [(60, 12), (20, 40)])
def test_adjusting_is_the_same_however_the_data_is_held(form, shape):
    x, carried = (
        np.maximum(correlated(*shape), 0),
        {"site": (np.arange(shape[0]) % 3).astype(str).astype(object)},
    )
    found, expected = (
        select(Dataset(each, carried=carried), RsrSettings(4, adjust=("site",))) for each in (form(x), x)
    )
    assert found.indices.tolist() == expected.indices.tolist()
    assert found.objective == pytest.approx(expected.objective)


def test_an_adjusted_matrix_has_the_products_of_the_difference():
    rng = np.random.default_rng(0)
    x, left, right, weights = (
        rng.normal(size=(9, 6)),
        rng.normal(size=(9, 2)),
        rng.normal(size=(2, 6)),
        rng.random(9),
    )
    calls = {
        "columns": (ALL,),
        "dot": (rng.normal(size=(6, 3)),),
        "cross": (rng.normal(size=(9, 3)), np.array([4, 1])),
        "gram": (weights,),
        "row_gram": (),
        "column_squares": (weights,),
        "column_fourths": (),
        "class_sums": (np.arange(9) % 2, 2),
        "row_squares": (),
        "residual_squares": (np.array([0, 3]), rng.normal(size=(2, 6))),
    }
    for product, arguments in calls.items():
        found, expected = (
            getattr(each, product)(*arguments)
            for each in (Adjusted(Dense(x), left, right), Dense(x - left @ right))
        )
        np.testing.assert_allclose(found, expected, atol=1e-9, err_msg=product)


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ("--include f1,g7", 1, "no column 'g7' for --include"),
        ("--forbid 'g*'", 1, "--forbid"),
        ("--adjust nothing", 1, "--adjust"),
        ("--include f1,f2,f3", 1, "--include alone names 3"),
        ("--include f1 --forbid f1", 2, "both name 'f1'"),
        ("--forbid f?", 1, "leave no column"),
    ],
)
def test_impossible_lists_are_refused(cli, tmp_path, options, status, cause):
    save_csv(tmp_path / "data.csv", correlated(20, 5))
    assert cause in cli("rsr", "select", "data.csv", "-k", 2, *options.split(), status=status).stderr


def test_a_list_of_names_may_name_a_category(cli):
    (frame := mixed_table(50)).to_csv("data.csv", index=False)
    Path("panel.txt").write_text("garden\narea\n")
    cli("apply", "panel.txt", "data.csv", "-o", "small.csv")
    pd.testing.assert_frame_equal(pd.read_csv("small.csv").iloc[:, -2:], frame[["garden", "area"]])
    frame.assign(area=["broken", *frame["area"][1:]]).to_csv("data.csv", index=False)
    assert "'broken'" in cli("apply", "panel.txt", "data.csv").stderr


def test_a_list_of_names_is_a_selection(cli, tmp_path):
    x, _ = planted(60, 8, 2)
    save_csv(tmp_path / "data.csv", x, np.arange(60) % 2)
    Path("panel.txt").write_text("\ufefff5\r\n\r\nF2\r\n")
    cli("apply", "panel.txt", "data.csv", "-o", "small.csv")
    np.testing.assert_allclose(pd.read_csv("small.csv")[["f5", "f2"]], x[:, [5, 2]])
    lines = json.loads(cli("evaluate", "data.csv", "--selection", "panel.txt", "--print", "json").stdout)
    assert (lines["results"][0]["method"], lines["results"][0]["k"]) == ("selection", 2)
