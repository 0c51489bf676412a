import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from featsel import Selector
from featsel.io.saved.selection import load_selection, selection_json
from featsel.selection.result import Mark

FDR = ("select", "data.csv", "--fdr", 0.05)


@pytest.fixture
def frame(tmp_path):
    """`gene` and its near copy `twin` mark the cases, and so does a site."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 8)).round(3), columns=["gene", *"bcdefgh"])
    is_case = np.arange(200) % 2 == 0
    frame["gene"] += 2 * is_case
    frame["twin"] = (0.4 * rng.normal(size=200) - frame["gene"]).round(3)
    frame["site"] = np.where(is_case & (rng.random(200) < 0.6), "north", rng.choice(["east", "west"], 200))
    frame["label"] = np.where(is_case, "case", "control")
    frame.to_csv(tmp_path / "data.csv", index=False)
    return frame


@pytest.fixture
def shuffled(frame, tmp_path):
    labels = np.random.default_rng(1).permutation(frame["label"])
    frame.assign(label=labels).to_csv(tmp_path / "data.csv", index=False)


def test_discoveries_come_with_groups_marks_and_frequencies(cli, frame):
    result = cli(*FDR, "--stability", 10, "-o", "chosen.tsv", "--reduced", "small.csv")
    assert "discovered 2 columns at a false discovery rate of 0.05" in result.stderr
    table = pd.read_csv("chosen.tsv", sep="\t", keep_default_na=False).set_index("name")
    assert table[["stands_for", "marks", "group_frequency"]].T.to_dict("list") == {
        "gene": ["twin", "high in case", 1],
        "site": ["", "north: high in case", 1],
    }
    assert sorted(pd.read_csv("small.csv")) == ["gene", "label", "site"]


def test_the_estimator_agrees(frame):
    selector = Selector(fdr=0.05, stability=4).fit(frame.drop(columns="label"), frame["label"])
    assert selector.get_feature_names_out().tolist() == ["gene", "site"]
    assert [feature.group_frequency for feature in selector.selection_.features] == [1, 1]
    noise = Selector(fdr=0.05).fit(frame[[*"bcd"]], frame["label"])
    assert not noise.get_support().any()


def test_none_is_an_answer_and_deletes_no_file(cli, shuffled):
    for name in ("chosen.json", "small.csv"):
        Path(name).write_text("earlier")
    result = cli(*FDR, "--stability", 4, "-o", "chosen.json", "--reduced", "small.csv", "--scores", "all.csv")
    assert "no column is discovered at a false discovery rate of 0.05" in result.stderr
    assert result.stdout == "rank\tindex\tcolumn\tname\tscore\n"
    assert (load_selection("chosen.json").features, Path("small.csv").read_text()) == ((), "earlier")
    assert "small.csv is left as it was" in result.stderr
    assert len(pd.read_csv("all.csv")) == 10
    assert "the selection is empty" in cli("apply", "chosen.json", "data.csv", status=1).stderr
    cli("inspect", "chosen.json")


@pytest.mark.parametrize("options", ["--print names", "--print indices", "--print columns", "--reduced -"])
def test_none_prints_nothing(cli, shuffled, options):
    assert cli(*FDR, *options.split()).stdout == ""


@pytest.mark.parametrize("name", ["chosen.csv", "chosen.mat", "chosen.h5"])
def test_an_empty_table_replaces_an_earlier_one(cli, shuffled, name):
    Path(name).write_text("earlier")
    cli(*FDR, "-o", name)
    assert b"score" in Path(name).read_bytes() or name.endswith(".mat")
    assert Path(name).read_bytes() != b"earlier"


@pytest.mark.parametrize("options", ["0", "1", "10", "nan", "0.1 -k 3", "0.1 --method kernel"])
def test_wrong_usage(cli, frame, options):
    assert "--fdr" in cli("select", "data.csv", "--fdr", *options.split(), status=2).stderr


def test_a_label_is_needed(cli, frame):
    frame.drop(columns=["label", "site"]).to_csv("data.csv", index=False)
    assert "--fdr needs labels" in cli(*FDR, status=1).stderr


def test_a_version_2_selection_opens_whole(cli, frame):
    saved = Path(__file__).with_name("selection_v2.json")
    selection = load_selection(str(saved))
    assert json.loads(selection_json(selection)) == json.loads(saved.read_text())
    features = {feature.name: feature for feature in selection.features}
    assert (features["site"].is_category, features["site"].marks) == (True, Mark("case", "high", "north"))
    assert (features["gene"].stands_for[0].name, features["gene"].group_frequency) == ("twin", 1)
    cli("apply", saved, "data.csv", "-o", "small.csv")
    pd.testing.assert_frame_equal(pd.read_csv("small.csv"), frame[[*features, "label"]])
