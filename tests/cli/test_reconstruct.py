import io
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from featsel.data.dataset import Dataset
from featsel.io.write import write_chunks

CHOSEN = ["c4", "c0", "c2"]
COMMAND = ("reconstruct", "panel.txt", "new.csv", "--from", "train.csv")


def mixed(rows, seed, noise=0.0):
    """Eight columns of rank three, in units far apart."""
    rng, loadings = np.random.default_rng(seed), np.random.default_rng(99).normal(size=(3, 8))
    x = rng.normal(size=(rows, 3)) @ loadings + noise * rng.normal(size=(rows, 8))
    return pd.DataFrame((x + 20) * np.logspace(-3, 4, 8), columns=[f"c{at}" for at in range(8)])


def table(result):
    return pd.read_csv(io.StringIO(result.stdout))


@pytest.fixture
def rebuild(cli):
    def run(train, new, *options, chosen=CHOSEN, status=0):
        train.to_csv("train.csv", index=False)
        new.to_csv("new.csv", index=False)
        Path("panel.txt").write_text("\n".join(chosen))
        return cli(*COMMAND, *options, status=status)

    return run


def test_every_column_comes_back_in_its_own_units_and_order(rebuild):
    new = mixed(20, 1)
    found = table(rebuild(mixed(100, 0), new[sorted(CHOSEN)]))
    pd.testing.assert_frame_equal(found, new, rtol=1e-6)
    pd.testing.assert_frame_equal(found[CHOSEN], new[CHOSEN], rtol=1e-15, atol=0)


def test_other_columns_of_the_new_rows_play_no_part(rebuild):
    train, new = mixed(100, 0, 0.1), mixed(20, 1, 0.1)
    assert rebuild(train, new.assign(c1="n/a", c3=5.5)).stdout == rebuild(train, new[CHOSEN]).stdout


def test_the_errors_are_those_of_new_rows(rebuild):
    new = mixed(3000, 1, 0.3)
    result = rebuild(mixed(1000, 0, 0.3), new[CHOSEN], "--errors", "errors.csv")
    errors, misses = pd.read_csv("errors.csv", index_col="name"), (table(result) - new) ** 2
    np.testing.assert_allclose(errors["rmse"], np.sqrt(misses.mean()), rtol=0.1)
    np.testing.assert_allclose(errors["r2"], 1 - misses.mean() / new.var(), atol=0.05)
    assert set(errors.index[errors["chosen"] == 1]) == set(CHOSEN)
    assert "on held-out rows" in result.stderr


def test_noise_is_not_rebuilt_even_from_nearly_as_many_columns_as_rows(rebuild):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(240, 90))).add_prefix("c")
    chosen = list(noise.columns[:30])
    found = table(rebuild(noise[:40], noise[40:], "--errors", "errors.csv", chosen=chosen))
    assert np.mean((found.to_numpy() - noise[40:].to_numpy())[:, 30:] ** 2) < 1.3
    assert pd.read_csv("errors.csv")["r2"][30:].median() < 0.02


@pytest.mark.parametrize("option", [("--subject", "who"), ("--ordered",)])
def test_related_rows_are_held_out_together(rebuild, option):
    rng = np.random.default_rng(0)
    twins = np.repeat(rng.normal(size=(15, 40)), 10, axis=0) + 0.01 * rng.normal(size=(150, 40))
    train = pd.DataFrame(twins).add_prefix("c")
    chosen, r2 = list(train.columns[:20]), []
    for rows, options in (train, ()), (train.assign(who=np.arange(150) // 10), option):
        excluded = ("--exclude", "who") if options == ("--ordered",) else ()
        rebuild(rows, train[chosen], "--errors", "errors.csv", *options, *excluded, chosen=chosen)
        r2.append(pd.read_csv("errors.csv")["r2"][20:].median())
    assert r2[0] > 0.99
    assert r2[1] < 0.3


@pytest.mark.parametrize("column", ["c0", "c5", slice(None)])
def test_a_wild_cell_or_row_spoils_neither_the_fit_nor_its_errors(rebuild, column):
    train, new = mixed(100, 0), mixed(20, 1)
    train.loc[7, column] *= -1000
    result = rebuild(train, new[CHOSEN], "--errors", "errors.csv")
    pd.testing.assert_frame_equal(table(result), new, rtol=1e-4)
    assert pd.read_csv("errors.csv")["r2"].min() > 0.9999
    assert "wild" in result.stderr


@pytest.mark.parametrize("options", [(), ("--missing", "keep"), ("--missing", "mean")])
def test_gaps_are_fitted_around_or_refused(rebuild, options):
    train, new = mixed(200, 0), mixed(20, 1)
    train.loc[::3, "c5"], train.loc[::7, "c0"] = np.nan, np.nan
    assert "choose --missing keep" in rebuild(train, new[CHOSEN], "--missing", "error", status=1).stderr
    new.loc[0, "c2"] = np.nan
    found = table(rebuild(train, new[CHOSEN], *options))
    pd.testing.assert_frame_equal(found[1:], new[1:], rtol=1e-3)
    assert found["c2"][0] == pytest.approx(train["c2"].mean())
    assert len(table(rebuild(train, new[CHOSEN], "--missing", "drop-rows"))) == 19


def test_the_label_and_id_travel_and_need_not_be_there(cli, rebuild):
    train = mixed(60, 0).assign(price=np.arange(60) * 1.5, id=[f"s{at}" for at in range(60)])
    rebuild(train, train[CHOSEN], "--label", "price")
    cli("rsr", "select", "train.csv", "--label", "price", "-k", 3, "-o", "chosen.json")
    cli("apply", "chosen.json", "train.csv", "-o", "small.csv")
    found = table(cli("reconstruct", "chosen.json", "small.csv", "--from", "train.csv"))
    pd.testing.assert_frame_equal(found[train.columns], train, rtol=1e-6)


def test_categories_predict_and_are_predicted(rebuild):
    rng = np.random.default_rng(0)
    site, size = rng.choice(["north", "south", "west"], 300), rng.normal(size=300)
    rows = pd.DataFrame({"site": site, "size": size, "band": np.where(size > 0, "high", "low")})
    rows["rent"] = size + rows["site"].map({"north": 5, "south": -2, "west": 0})
    new = rows[200:].query("site != 'north'").reset_index(drop=True)
    new.loc[0, "site"] = "east"
    options = "--categories", "band", "--errors", "errors.csv"
    found = table(rebuild(rows[:200], new[["site", "size"]], *options, chosen=["site", "size"]))
    assert list(found["site"]) == list(new["site"])
    np.testing.assert_allclose(found["rent"][1:], new["rent"][1:], atol=1e-5)
    assert found["rent"][0] == pytest.approx(new["size"][0] + (rows["rent"] - size)[:200].mean(), abs=1e-5)
    assert np.mean(found["band"] == new["band"]) > 0.9
    assert pd.read_csv("errors.csv", index_col="name")["accuracy"]["band"] > 0.9


def test_raw_counts_come_back_as_expected_counts_whether_sparse_or_not(cli):
    rng = np.random.default_rng(0)
    means = rng.lognormal(0, 1.5, (3, 80))[rng.integers(3, size=900)] * rng.lognormal(0, 0.5, (900, 1))
    counts, names = rng.poisson(means), [f"g{at}" for at in range(80)]
    write_chunks([Dataset(sparse.csr_array(counts[:600]), names)], "train.h5ad")
    write_chunks([Dataset(counts[:600], names)], "train.csv")
    write_chunks([Dataset(sparse.csr_array(counts[600:]), names)], "new.h5ad")
    cli("rsr", "select", "train.h5ad", "-k", 15, "-o", "panel.json")
    cli("apply", "panel.json", "new.h5ad", "-o", "small.h5ad")
    one, other = (
        table(cli("reconstruct", "panel.json", "small.h5ad", "--from", name))[names].to_numpy()
        for name in ("train.h5ad", "train.csv")
    )
    np.testing.assert_allclose(one, other, atol=1e-6)
    assert one.min() >= 0
    assert np.sum((one - means[600:]) ** 2) < 0.15 * np.sum((means[600:] - means.mean(axis=0)) ** 2)


@pytest.mark.parametrize("small", ["small.npy", "small.csv", "train.npy"])
def test_files_without_names_are_matched_by_position(cli, small):
    x = mixed(50, 0).to_numpy()
    np.save("train.npy", x)
    cli("rsr", "select", "train.npy", "-k", 3, "-o", "chosen.json")
    for name in ("small.npy", "small.csv"):
        cli("apply", "chosen.json", "train.npy", "-o", name)
    cli("reconstruct", "chosen.json", small, "--from", "train.npy", "-o", "whole.npy")
    np.testing.assert_allclose(np.load("whole.npy"), x, rtol=1e-6)


@pytest.mark.parametrize("new", ["genes.csv", "small.csv"])
def test_new_rows_are_laid_out_as_the_training_file_or_as_apply_wrote_them(cli, new):
    x = mixed(30, 0)
    x.rename(index="s{}".format).T.to_csv("genes.csv", index_label="gene")
    cli("rsr", "select", "genes.csv", "--transpose", "-k", 3, "-o", "chosen.json")
    cli("apply", "chosen.json", "genes.csv", "--transpose", "-o", "small.csv")
    found = table(cli("reconstruct", "chosen.json", new, "--from", "genes.csv", "--transpose"))
    pd.testing.assert_frame_equal(found[x.columns], x, rtol=1e-6)


def test_both_files_stream_within_the_memory(cli, monkeypatch):
    monkeypatch.setattr("featsel.io.saved.selection._LARGEST", 1000)  # its buffer is never touched
    rng = np.random.default_rng(0)
    x = rng.normal(size=(12_000, 4)) @ rng.normal(size=(4, 200))
    np.save("train.npy", x)
    np.save("new.npy", x[:, :4])
    Path("panel.txt").write_text("x0\nx1\nx2\nx3")
    command = "reconstruct", "panel.txt", "new.npy", "--from", "train.npy", "-o", "whole.npy"
    cli(*command)  # imports what it needs
    tracemalloc.start()
    cli(*command, "--memory", "8M")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2**20 < x.nbytes / 2
    np.testing.assert_allclose(np.load("whole.npy"), x, atol=1e-4)


def test_mistakes_get_one_line_and_leave_no_file(rebuild, cli):
    lacking = rebuild(mixed(30, 0), mixed(5, 1)[CHOSEN[:2]], "-o", "out.csv", "--errors", "e.csv", status=1)
    assert "new.csv lacks 1 column that the selection needs: 'c2'" in lacking.stderr
    assert not Path("out.csv").exists()
    assert not Path("e.csv").exists()
    assert "standard output" in cli(*COMMAND, "--errors", "-", status=2).stderr
    assert "standard input" in cli("reconstruct", "panel.txt", "-", "--from", "-", status=2).stderr
    one_subject = mixed(30, 0).assign(who="a")
    assert "error is unknown" in rebuild(one_subject, mixed(5, 1), "--subject", "who").stderr
