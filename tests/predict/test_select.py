import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from featsel.compute.memory import limited_to
from featsel.data.dataset import Dataset
from featsel.predict.select import select
from featsel.predict.settings import SelectSettings
from tests import reference
from tests.synthetic import blobs, in_blocks, mixed_table, save_csv

RULES = {
    "xor": (2, lambda x: (x[:, 0] * x[:, 1] > 0).astype(int)),
    "sphere": (4, lambda x: (np.sum(x[:, :4] ** 2, axis=1) > 3.36).astype(int)),
    "curve": (3, lambda x: 2 * x[:, 0] + 2 * x[:, 1] + 0.5 * x[:, 2] ** 2),
    "product": (2, lambda x: x[:, 0] * x[:, 1]),
}


def labelled(x, y):
    return Dataset(x, labels=y, label_kind="numbers" if y.dtype.kind == "f" else "classes")


def chosen(x, y, k=None, **settings):
    return select(labelled(x, y), SelectSettings(k, **settings)).indices.tolist()


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize("seed", range(2))
def test_interactions_are_found_among_500_columns(name, seed):
    k, rule = RULES[name]
    x, shuffle = (
        np.random.default_rng(seed).normal(size=(2000, 500)),
        np.random.default_rng(9).permutation(500),
    )
    assert sorted(shuffle[chosen(x[:, shuffle], rule(x), k)]) == list(range(k))


@pytest.mark.parametrize("name", RULES)
def test_without_k_it_takes_the_columns_that_matter_and_no_others(name):
    k, rule = RULES[name]
    x = np.random.default_rng(0).normal(size=(1000, 30))
    assert sorted(chosen(x, rule(x))) == list(range(k))


@pytest.mark.parametrize("shape", [(80, 300), (400, 20)])
def test_without_k_noise_gives_nothing(shape):
    draws = (np.random.default_rng(seed).normal(size=shape) for seed in range(5))
    assert sum(not chosen(x, np.arange(len(x)) % 2) for x in draws) >= 4


def test_a_weak_ridge_is_picked_where_only_differences_of_columns_predict():
    left, places = [], np.linspace(0, 1, 60)
    for rng in map(np.random.default_rng, range(3)):
        amounts = rng.normal(size=(200, 6)) * [30, 10, 3, 1, 1, 1]
        x = amounts @ np.exp(-((places - np.linspace(0, 1, 6)[:, None]) ** 2) / 0.3)
        x, y = (
            reference.standardise(x + 1e-4 * rng.normal(size=x.shape)),
            amounts[:, 4] - amounts[:, 4].mean(),
        )
        selection = select(labelled(x, y), SelectSettings(6))
        assert (selection.params["search"], selection.params["ridge"]) == ("linear", 1e-8)
        left.append(np.sum(reference.residual(x, selection.indices, y) ** 2) / np.sum(y**2))
    assert np.median(left) < 0.05 and max(left) < 0.25


@pytest.mark.parametrize("method", ["auto", "linear", "kernel"])
@pytest.mark.parametrize(("label", "other"), [("price", "sold"), ("sold", "price")])
def test_categories_are_chosen_whole_and_meaningless_levels_lose(cli, method, label, other):
    mixed_table(600).to_csv("data.csv", index=False)
    found = cli(
        "select", "data.csv", "--label", label, "--exclude", other, "--method", method, "--print", "names"
    )
    assert sorted(found.stdout.split()) == ["area", "district", "garden"]
    assert "on held-out rows" in found.stderr
    assert "gives the label away" not in found.stderr


def test_an_interaction_of_categories_is_found(cli):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"c{j}": rng.choice(["a", "b", "c"], 600) for j in range(12)})
    frame.assign(label=np.where(frame["c3"] == frame["c8"], "same", "other")).to_csv("data.csv", index=False)
    assert sorted(cli("select", "data.csv", "-k", 2, "--print", "names").stdout.split()) == ["c3", "c8"]


@pytest.mark.parametrize("leak", [lambda y: 7.0 * y, lambda y: np.array([3.0, 1, 4, 0, 2])[y], "abcde"])
def test_a_column_that_gives_the_label_away_is_pointed_out(cli, tmp_path, leak):
    x, y = blobs(100, 6, classes=5, apart=0.5)
    frame = pd.DataFrame(x).add_prefix("f").assign(label=y)
    frame.assign(late=leak(y) if callable(leak) else np.array(list(leak))[y]).to_csv("data.csv", index=False)
    assert "'late' alone gives the label away" in cli("select", "data.csv", "-k", 2).stderr


@pytest.mark.parametrize("method", ["auto", "linear", "kernel"])
def test_included_forbidden_and_adjusted_columns(method):
    x = np.random.default_rng(0).normal(size=(400, 12))
    x[:, 5], x[:, 6] = x[:, 0] + 0.3 * x[:, 5], x[:, 2] + 0.3 * x[:, 6]
    y = x[:, 0] + x[:, 1] + 2 * x[:, 2]
    found = chosen(x, y, 3, method=method, include=("x9",), forbid=("x0",), adjust=("x2",))
    assert (found[0], sorted(found[1:])) == (9, [1, 5])


@pytest.mark.parametrize("form", [sparse.csr_array, in_blocks])
def test_the_choice_is_the_same_however_the_data_is_held(form):
    x = np.maximum(np.random.default_rng(0).normal(size=(400, 20)), 0)
    y = x[:, 3] * x[:, 11] + x[:, 7]
    assert chosen(form(x), y, 3) == chosen(x, y, 3)
    assert sorted(chosen(x, y, 3)) == [3, 7, 11]


def test_rows_of_one_subject_do_not_make_noise_look_useful():
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(30), 10)
    x = rng.normal(size=(30, 40))[subjects] + 0.05 * rng.normal(size=(300, 40))
    data = Dataset(x, labels=subjects % 2)
    assert select(data, SelectSettings()).features
    assert not select(Dataset(x, labels=subjects % 2, ids=subjects.astype(str)), SelectSettings()).features


def test_many_rows_are_sampled_within_the_memory_allowed():
    x = np.random.default_rng(0).normal(size=(60_000, 40)).astype(np.float32)
    chosen(x[:50], x[:50, 0], 1)  # so that imports do not count
    data = labelled(in_blocks(x), (x[:, 4] * x[:, 9] > 0).astype(int))
    tracemalloc.start()
    with limited_to(40 * 2**20):
        selection = select(data, SelectSettings(2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (sorted(selection.indices), peak < 40 * 2**20) == ([4, 9], True)
    assert "to fit in memory, a random" in selection.notes[0]


@pytest.mark.parametrize("settings", [SelectSettings(2, "kernel"), SelectSettings(None, "kernel")])
def test_a_notice_says_when_memory_narrows_the_kernel_search(settings):
    x = np.random.default_rng(0).normal(size=(100, 6000))
    data = labelled(x, x[:, 4] + x[:, 9])
    with limited_to(24 * 2**20):
        assert sum("the kernel search read only" in note for note in select(data, settings).notes) == 1
    assert not any("memory" in note for note in select(data, settings).notes)


def test_without_a_label_it_is_rsr_select(cli, tmp_path):
    save_csv(tmp_path / "data.csv", blobs(60, 10)[0])
    ours, theirs = (cli(*command, "data.csv", "-k", 3) for command in (["select"], ["rsr", "select"]))
    assert (ours.stdout, "there is no label" in ours.stderr) == (theirs.stdout, True)
    assert "needs labels" in cli("select", "data.csv", "--method", "kernel", status=1).stderr


def test_an_empty_selection_is_saved_and_refuses_to_be_applied(cli, tmp_path):
    save_csv(tmp_path / "data.csv", np.random.default_rng(0).normal(size=(100, 10)), np.arange(100) % 2)
    assert "none is chosen" in cli("select", "data.csv", "-o", "none.json").stderr
    assert json.loads((tmp_path / "none.json").read_text())["features"] == []
    assert "empty" in cli("apply", "none.json", "data.csv", status=1).stderr
