import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from featsel.data.dataset import Dataset
from featsel.evaluation.run import evaluate
from featsel.evaluation.settings import EVALUATE_METHODS, EvaluateSettings
from tests.synthetic import blobs, planted, save_csv


def results(cli, *arguments):
    lines = json.loads(cli("evaluate", *arguments, "--print", "json").stdout)["results"]
    return {line["method"]: line for line in lines}


def test_pure_noise_scores_chance_for_every_method():
    data = Dataset(np.random.default_rng(0).normal(size=(160, 300)), labels=np.arange(160) % 2)
    lines = evaluate(data, EvaluateSettings(EVALUATE_METHODS, (10,))).results
    assert [line["method"] for line in lines] == list(EVALUATE_METHODS)
    for line in lines:
        assert line["accuracy"] == pytest.approx(0.5, abs=0.12)
        assert line["cluster_accuracy"] == pytest.approx(0.5, abs=0.12)
        assert line["nmi"] < 0.04
        assert line["vs_random"] != "better"


def test_accuracy_is_that_of_a_pipeline_refitted_in_each_fold():
    x, labels = blobs(90, 40, apart=0.8)
    x[np.random.default_rng(1).random(x.shape) < 0.1] = np.nan
    found = evaluate(Dataset(x, labels=labels), EvaluateSettings(("fisher",), (6,), missing="mean")).results[
        0
    ]
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), SelectKBest(k=6), KNeighborsClassifier(1))
    scores = cross_val_score(pipeline, x, labels, cv=StratifiedKFold(5, shuffle=True, random_state=0))
    assert (found["accuracy"], found["accuracy_sd"]) == pytest.approx(
        (scores.mean(), scores.std(ddof=1)), abs=1e-6
    )


def test_real_signal_is_better_than_random_and_stable(cli, tmp_path):
    save_csv(tmp_path / "data.csv", *blobs(120, 60, apart=5))
    found = results(cli, "data.csv", "--method", "fisher", "-k", 4)
    assert list(found) == ["fisher", "random", "all"]
    assert (found["fisher"]["vs_random"], found["fisher"]["stability"]) == ("better", 1)
    assert min(found["fisher"][key] for key in ("accuracy", "cluster_accuracy", "nmi")) > 0.95
    assert abs(found["random"]["stability"]) < 0.2


def test_without_labels_it_measures_reconstruction(cli, tmp_path):
    save_csv(tmp_path / "data.csv", planted(100, 30, 4)[0])
    found = results(cli, "data.csv", "-k", 4)
    assert (found["rsr"]["accuracy"], found["rsr"]["vs_random"]) == (None, "better")
    assert (
        found["random"]["reconstruction"]
        < 0.85
        < found["rsr"]["reconstruction"]
        < found["all"]["reconstruction"]
    )
    header = cli("evaluate", "data.csv", "-k", 4).stdout.splitlines()[0]
    assert header.split("\t") == [
        "method",
        "k",
        "reconstruction",
        "reconstruction_sd",
        "stability",
        "vs_random",
    ]


def test_sparse_and_partly_labelled_data_score_as_dense():
    x, labels = blobs(90, 20)
    x, labels = np.maximum(x - 1, 0), np.where(np.arange(90) % 7, labels, np.nan)
    settings = EvaluateSettings(("rsr", "rsr-labels"), (4,))
    dense, found = (
        evaluate(Dataset(each, labels=labels), settings).results for each in (x, sparse.csr_array(x))
    )
    assert [line["accuracy"] for line in found] == pytest.approx([line["accuracy"] for line in dense])


def test_a_selection_that_saw_these_labels_is_called_optimistic(cli, tmp_path):
    x, labels = blobs(120, 20)
    for name, rows in (("train", slice(60)), ("test", slice(60, None)), ("both", slice(None))):
        save_csv(tmp_path / f"{name}.csv", x[rows], labels[rows])
    cli("rank", "train.csv", "-k", 3, "--method", "fisher", "-o", "labelled.json")
    cli("rsr", "select", "train.csv", "-k", 3, "-o", "unlabelled.json")

    def note(data, selection):
        return results(cli, data, "--selection", selection, "-q")["selection"]["note"]

    assert "optimistic" in note("train.csv", "labelled.json")
    assert "optimistic" in note("both.csv", "labelled.json")
    assert note("test.csv", "labelled.json") is None
    assert note("train.csv", "unlabelled.json") is None


def svg_text(path):
    return {element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")}


def test_quality_is_drawn_over_the_random_band(cli, samples):
    table = cli("evaluate", samples / "wine.h5", "--plot", "quality.svg", "--print", "table").stdout
    assert {"accuracy", "NMI", "rsr", "random, ± 1 sd", "all 13 features"} <= svg_text("quality.svg")
    assert "100.0±0.0" in table


def test_plots_keep_names_as_text_and_repeat_to_the_byte(cli, tmp_path):
    names = ["$x^2$", r"a$\frac$", "<b>&", "基因"]
    save_csv(tmp_path / "data.csv", *blobs(30, 4), names=names)
    cli("rsr", "select", "data.csv", "-k", 4, "-o", "chosen.json")
    for suffix, start in (("svg", b"<?xml"), ("png", b"\x89PNG"), ("pdf", b"%PDF")):
        cli("plot", "chosen.json", "-o", f"one.{suffix}")
        cli("plot", "chosen.json", "-o", f"two.{suffix}")
        assert Path(f"one.{suffix}").read_bytes() == Path(f"two.{suffix}").read_bytes()
        assert Path(f"one.{suffix}").read_bytes().startswith(start)
    assert {*names, "Loss against k", "Convergence: objective"} <= svg_text("one.svg")


@pytest.mark.parametrize(("flags", "place"), [((), (1, 2)), (("--column-major",), (1, 3))])
def test_a_pixel_lands_in_its_place(cli, tmp_path, monkeypatch, flags, place):
    np.save(
        tmp_path / "data.npy",
        np.random.default_rng(0).normal(size=(20, 10)) * np.where(np.arange(10) == 7, 9, 1),
    )
    cli("rank", "data.npy", "-k", 1, "--method", "variance", "-o", "chosen.json")
    assert "9 pixels" in cli("plot", "chosen.json", "-o", "p.png", "--image-shape", "3x3", status=1).stderr
    drawn = []
    monkeypatch.setattr("featsel.io.picture.save_picture", lambda figure, _: drawn.append(figure))
    cli("plot", "chosen.json", "-o", "p.png", "--image-shape", "2x5", *flags)
    assert np.argwhere(~drawn[0].axes[0].images[0].get_array().mask).tolist() == [list(place)]


def test_a_model_is_drawn_with_its_output_by_class(cli, samples):
    cli("fsae", "train", samples / "wine.h5", "-o", "model.h5", "--lambda", 1)
    assert "--data" in cli("plot", "model.h5", "-o", "m.svg", "--kind", "embedding", status=1).stderr
    cli("plot", "model.h5", "--data", samples / "wine.h5", "-o", "m.svg")
    assert {"class_0", "class_2", "proline", "Convergence: γ"} <= svg_text("m.svg")
