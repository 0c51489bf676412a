import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from featsel.data.dataset import Dataset
from featsel.io.saved.selection import load_selection
from featsel.rank.scores import rank
from featsel.rank.settings import RankSettings
from featsel.selection.marks import with_marks
from featsel.selection.result import Mark


@pytest.fixture
def cells(tmp_path):
    rng = np.random.default_rng(0)
    kind = np.repeat(["T", "B", "rare"], [140, 140, 20])
    frame = pd.DataFrame(rng.normal(size=(300, 6)), columns=[*"abcdef"])
    frame["a"] += 4 * (kind == "rare")
    frame["b"] -= 3 * (kind == "T")
    frame["site"] = np.where(kind == "B", rng.choice(["lymph", "lymph", "gut"], 300), "gut")
    frame.loc[::3, "site"] = np.where(kind == "B", "lymph", "blood")[::3]
    frame["label"] = kind
    frame.to_csv(tmp_path / "data.csv", index=False)
    return frame


@pytest.mark.parametrize("method", ["rsr select --preserve labels", "rank --method fisher"])
def test_methods_that_use_classes_say_what_each_feature_marks(cli, cells, method):
    table = cli(*method.split(), "data.csv", "-k", 3, "--groups", "-o", "chosen.json").stdout
    header, *rows = (line.split("\t") for line in table.splitlines())
    assert header == ["rank", "index", "column", "name", "score", "stands_for", "marks"]
    assert {row[3]: row[6] for row in rows} == {
        "a": "high in rare",
        "b": "low in T",
        "site": "lymph: high in B",
    }
    with open("chosen.json") as file:
        saved = {each["name"]: each["marks"] for each in json.load(file)["features"]}
    assert saved["site"] == {"class": "B", "direction": "high", "level": "lymph"}
    assert Mark("T", "low") in [feature.marks for feature in load_selection("chosen.json").features]


def test_there_are_no_marks_for_numbers_or_for_an_unused_label(cli, cells):
    assert "marks" not in cli("rsr", "select", "data.csv", "-k", 2).stdout
    assert "marks" not in cli("rank", "data.csv", "-k", 2, "--method", "fisher", "--label", "a").stdout


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 5])
def test_marks_are_the_strongest_correlation_with_a_class(form, classes):
    rng = np.random.default_rng(classes)
    x, labels = rng.normal(size=(90, 12)) + 3, rng.integers(classes, size=90).astype(float)
    data = Dataset(form(x), labels=labels)
    ranked, unmarked = rank(data, RankSettings("fisher", 12)), rank(data, RankSettings("variance", 12))
    assert with_marks(unmarked, Dataset(form(x))) == unmarked
    for feature in (*ranked.features, *with_marks(unmarked, data).features):
        r = np.array([np.corrcoef(x[:, feature.index], labels == c)[0, 1] for c in range(classes)])
        best = r.argmax() if classes == 2 else np.abs(r).argmax()
        assert feature.marks == Mark(str(best), "high" if r[best] > 0 else "low")
