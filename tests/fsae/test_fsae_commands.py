import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

QUICK = ("--layers", "6,4", "--steps", 20)


@pytest.fixture
def table(cli, planted):
    data = planted(n=60, d=6)
    frame = pd.DataFrame(data.x, columns=data.names).assign(label=[f"k{label:.0f}" for label in data.labels])
    frame.insert(0, "id", [f"s{row}" for row in range(60)])
    frame.to_csv("data.csv", index=False)
    cli("fsae", "train", "data.csv", "-o", "model.h5", *QUICK)
    return frame


def transform(cli, frame, *options, status=0):
    result = cli(
        "fsae", "transform", "model.h5", "-", *options, stdin=frame.to_csv(index=False), status=status
    )
    return result.stderr if status else pd.read_csv(io.StringIO(result.stdout))


def test_output_has_the_units_with_ids_and_labels(cli, table):
    output = transform(cli, table)
    assert [name[:2] for name in output] == ["id", "h1", "h1", "h1", "h2", "h2", "la"]
    pd.testing.assert_frame_equal(output[["id", "label"]], table[["id", "label"]])
    assert list(transform(cli, table, "--layer", 2).filter(like="h")) == list(output.filter(like="h2"))
    assert "2 layers" in transform(cli, table, "--layer", 3, status=2)


def test_columns_are_matched_by_name_and_labels_are_not_needed(cli, table):
    shuffled = table[["c3", "c0", "c5", "c1", "c4", "c2"]].assign(extra=1.5)
    pd.testing.assert_frame_equal(transform(cli, shuffled), transform(cli, table).filter(like="h"), atol=1e-6)
    assert "'c2', 'c4'" in transform(cli, table.drop(columns=["c2", "c4"]), status=1)
    np.save("narrow.npy", np.ones((3, 5)))
    assert "5 features" in cli("fsae", "transform", "model.h5", "narrow.npy", status=1).stderr


def test_gaps_take_the_stored_fill_or_are_refused(cli, table):
    holed = table.assign(c1=table.c1.mask(table.index == 3))
    pd.testing.assert_frame_equal(transform(cli, holed), transform(cli, holed.fillna(table.c1.mean())))
    assert "line 5" in transform(cli, holed, "--missing", "error", status=1)
    cli("fsae", "train", "data.csv", "-o", "model.h5", "--missing", "error", *QUICK)
    assert "line 5" in transform(cli, holed, status=1)
    assert len(transform(cli, holed, "--missing", "drop-rows")) == 59
    cli("fsae", "train", "data.csv", "-o", "model.h5", "--missing", "median", *QUICK)
    pd.testing.assert_frame_equal(transform(cli, holed), transform(cli, holed.fillna(table.c1.median())))


def test_dropped_columns_score_zero_and_are_not_needed(cli, table):
    table.assign(c4=table.c4.mask(table.index == 3)).to_csv("holed.csv", index=False)
    cli(
        "fsae",
        "train",
        "holed.csv",
        "-o",
        "model.h5",
        "--missing",
        "drop-columns",
        "--scores",
        "s.tsv",
        *QUICK,
    )
    scores = pd.read_csv("s.tsv", sep="\t", index_col="name")
    assert scores.score["c4"] == 0 and scores.column["c5"] == 7 and scores.score.idxmax() < "c4"
    assert len(transform(cli, table.drop(columns="c4"))) == 60


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_the_same_seed_gives_the_same_bytes(cli, table, recipe):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        cli("fsae", "train", "data.csv", "-o", name, "--recipe", recipe, "--seed", seed, *QUICK)
    assert Path("a").read_bytes() == Path("b").read_bytes() != Path("c").read_bytes()


def test_the_reported_choices_give_the_same_output(cli, table):
    result = cli("fsae", "train", "data.csv", "-o", "model.h5")
    chosen, before = result.stderr.split("; chose ")[1].splitlines()[0].split(), transform(cli, table)
    assert {"--layers", "--graph", "--scale", "--output-scale"} < set(chosen) and not result.stdout
    assert "chose" not in cli("fsae", "train", "data.csv", "-o", "model.h5", *chosen).stderr
    pd.testing.assert_frame_equal(transform(cli, table), before)


@pytest.mark.parametrize(
    "options, status",
    [
        (("-o", "data.csv"), 1),
        (("-o", "absent/model.h5"), 1),
        (("-o", "new.h5", "--layers", "3,x"), 2),
        (("-o", "new.h5", "--keep", 2), 2),
        (("-o", "new.h5", "--criterion", "laplacian", "--ordered"), 2),
        (("-o", "new.h5", "--lambda", 1e300), 1),
    ],
)
def test_a_refusal_writes_nothing(cli, table, options, status):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    cli("fsae", "train", "data.csv", *options, status=status)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_model_goes_through_a_pipe(cli, spawn, table):
    training = spawn("fsae", "train", "data.csv", "-o", "-", "-q", *QUICK)
    output, errors = spawn("fsae", "transform", "-", "data.csv", "-q", stdin=training.stdout).communicate()
    assert training.communicate()[1] == errors == b""
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(output)), transform(cli, table), atol=1e-5)


def test_the_held_out_score_stands_beside_that_of_the_raw_columns(cli, table):
    report = cli("fsae", "train", "data.csv", "-o", "model.h5", "--ordered", *QUICK).stderr
    assert re.search(
        r"1-NN accuracy on 50 held-out rows: [\d.]+% for the output.* [\d.]+% for the raw", report
    )


@pytest.mark.parametrize("factor", [255, 1 / 255])
def test_rows_on_another_scale_are_refused_unless_asked_for(cli, table, factor):
    scaled = table.assign(**(factor * table.filter(like="c")))
    assert "--any-scale" in transform(cli, scaled, status=1)
    assert len(transform(cli, scaled, "--any-scale")) == 60
    assert all(len(transform(cli, table[row : row + 1])) == 1 for row in range(5))


def test_counts_and_their_logarithms_are_not_taken_for_each_other(cli):
    random = np.random.default_rng(0)
    rates = random.gamma(0.5, 1, (80, 60)) * np.exp(random.normal(1, 1.5, 60))
    counts = random.poisson(rates * random.lognormal(0, 0.7, (80, 1)))
    for name, x in {"counts": counts, "deeper": 20 * counts, "logs": np.log1p(counts)}.items():
        np.save(f"{name}.npy", x)
    for trained, other in (("logs", "counts"), ("counts", "logs")):
        cli("fsae", "train", f"{trained}.npy", "-o", "model.h5", *QUICK)
        assert (
            "not on the model's scale"
            in cli("fsae", "transform", "model.h5", f"{other}.npy", status=1).stderr
        )
    for name in ("counts", "deeper"):
        cli("fsae", "transform", "model.h5", f"{name}.npy", "-o", f"{name}_out.npy")
    np.testing.assert_allclose(np.load("counts_out.npy"), np.load("deeper_out.npy"), atol=1e-4)


def test_a_category_keeps_its_kind_in_new_rows(cli, table):
    table = table.assign(ward=np.arange(60) % 4 + 10, site=list("xyz") * 20)
    table.to_csv("data.csv", index=False)
    cli("fsae", "train", "data.csv", "-o", "model.h5", "--categories", "ward", "--scores", "s.tsv", *QUICK)
    assert {"ward", "site"} < set(pd.read_csv("s.tsv", sep="\t").name)
    every, few = (transform(cli, rows).filter(like="h") for rows in (table, table[1:3]))
    np.testing.assert_allclose(few, every[1:3], atol=1e-5)


def test_transform_imports_nothing_that_only_training_needs(cli, samples, tmp_path):
    model, data = tmp_path / "model.h5", samples / "wine.h5"
    cli("fsae", "train", data, "--steps", 0, "-o", model)
    command = [sys.executable, "-X", "importtime", "-m", "featsel", "fsae", "transform", model, data]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.split("|")[-1].strip() for line in lines}
    assert "featsel.fsae.model" in imported and not imported & {"scipy", "featsel.fsae.solvers.criterion"}
