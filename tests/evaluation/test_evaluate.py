import json
import tracemalloc
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from featsel.compute.memory import limited_to
from featsel.data.dataset import Dataset
from featsel.data.splits import splitter_for
from featsel.evaluation.run import evaluate
from featsel.evaluation.settings import CLASSIFIERS, EVALUATE_METHODS, EvaluateSettings
from tests.synthetic import blobs, correlated, planted, save_csv


def results(cli, *arguments):
    lines = json.loads(cli("evaluate", *arguments, "--print", "json").stdout)["results"]
    return {line["method"]: line for line in lines}


def test_pure_noise_scores_chance_for_every_method():
    data = Dataset(np.random.default_rng(0).normal(size=(160, 300)), labels=np.arange(160) % 2)
    lines = evaluate(data, EvaluateSettings(EVALUATE_METHODS, (10,))).results[:-1]
    assert [line["method"] for line in lines] == list(EVALUATE_METHODS)
    for line in lines:
        assert line["accuracy"] == pytest.approx(0.5, abs=0.12)
        assert line["cluster_accuracy"] == pytest.approx(0.5, abs=0.12)
        assert line["auc"] == pytest.approx(0.5, abs=0.15)
        assert line["nmi"] < 0.04
        assert line["vs_random"] != "better"


def test_accuracy_is_that_of_a_pipeline_refitted_in_each_fold():
    x, labels = blobs(90, 40, apart=0.8)
    x[np.random.default_rng(1).random(x.shape) < 0.1] = np.nan
    data = Dataset(x, labels=labels)
    found = evaluate(data, EvaluateSettings(("fisher",), (6,), missing="mean")).results[0]
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), SelectKBest(k=6), KNeighborsClassifier(1))
    names = ["accuracy", "balanced_accuracy"]
    scores = cross_validate(pipeline, x, labels, cv=splitter_for(data).folds(5, 0), scoring=names)
    for name in names:
        folds = scores[f"test_{name}"]
        assert (found[name], found[f"{name}_sd"]) == pytest.approx(
            (folds.mean(), folds.std(ddof=1)), abs=1e-6
        )


def test_real_signal_is_better_than_random_and_stable(cli, tmp_path):
    save_csv(tmp_path / "data.csv", *blobs(120, 60, apart=5))
    found = results(cli, "data.csv", "--method", "fisher", "-k", 4, "--clusters")
    assert list(found) == ["fisher", "random", "all", "majority"]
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
        "low",
        "high",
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
    assert note("train.csv", "unlabelled.json").startswith("reconstruction is optimistic")
    assert note("test.csv", "unlabelled.json") is None
    chosen = [each["index"] for each in json.loads(Path("labelled.json").read_text())["features"]][::-1]
    save_csv(tmp_path / "cut.csv", x[59::-1, chosen].round(1), labels[59::-1], [f"f{j}" for j in chosen])
    line = results(cli, "cut.csv", "--selection", "labelled.json")["selection"]
    assert (line["note"], line["vs_random"]) == ("optimistic: made with the labels of these rows", None)


@pytest.mark.parametrize("judge", CLASSIFIERS)
def test_a_rare_class_decides_the_verdict_though_the_majority_is_as_accurate(judge):
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=(1000, 30)), (np.arange(1000) < 30).astype(int)
    x[:30, :3] += 1.5
    done = evaluate(Dataset(x, labels=labels), EvaluateSettings(("fisher",), (3,), classifier=judge))
    fisher, _, _, majority = done.results
    assert (majority["accuracy"], majority["balanced_accuracy"], majority["auc"]) == (0.97, 0.5, 0.5)
    assert abs(fisher["accuracy"] - 0.97) < 0.02 and fisher["auc"] > 0.85
    assert (fisher["vs_random"], done.params["vs_random"], fisher["nmi"]) == ("better", "auc", None)


def repeated_noise(subjects=40, repeats=6, noise=0.2):
    rng, who = np.random.default_rng(0), np.random.default_rng(1).permutation(subjects * repeats) % subjects
    return rng.normal(size=(subjects, 20))[who] + noise * rng.normal(size=(len(who), 20)), who % 2, who


def test_copies_and_subjects_do_not_flatter_noise(cli, tmp_path):
    x, labels, who = repeated_noise()
    save_csv(tmp_path / "copies.csv", *repeated_noise(noise=0)[:2])
    save_csv(tmp_path / "twins.csv", np.c_[x, who], labels)
    assert results(cli, "twins.csv", "--exclude", "f20")["all"]["accuracy"] > 0.95
    for arguments in (["copies.csv"], ["twins.csv", "--subject", "f20"], ["twins.csv", "--id", "f20"]):
        done = cli("evaluate", *arguments, "-k", 3, "--print", "json")
        assert json.loads(done.stdout)["results"][-2]["accuracy"] < 0.7
        assert "in 40 groups" in done.stderr and "near twins" not in done.stderr


def has_twins(x, labels):
    notes = evaluate(Dataset(x, labels=labels), EvaluateSettings(("random",), (1,), folds=2)).notes
    return any("near twins" in note for note in notes)


@pytest.mark.parametrize("repeats", [2, 3, 6, 25])
def test_near_twins_are_pointed_out(repeats):
    assert has_twins(*repeated_noise(repeats=repeats)[:2])


def test_twins_are_found_in_a_sample_of_very_many_columns():
    rng, labels = np.random.default_rng(0), np.arange(80) // 40
    noise = rng.normal(size=(80, 11_000))
    assert has_twins(np.repeat(rng.normal(size=(20, 11_000)), 4, axis=0) + noise / 2, labels)
    assert not has_twins(noise, labels)


def test_ordinary_rows_have_no_twins():
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    tables = [rng.normal(size=(400, d)) for d in (1, 2, 3, 50)]
    tables += [rng.integers(2, size=(400, d)) for d in (4, 12, 20, 40)]
    assert not any(has_twins(x, labels) for x in (*tables, rng.lognormal(size=(400, 5)), correlated(400, 30)))
    assert not has_twins(*blobs(400, 10, classes=25, apart=10))


def test_a_drifting_series_is_judged_on_later_rows(cli, tmp_path):
    walks = np.random.default_rng(0).normal(size=(400, 11)).cumsum(axis=0)
    save_csv(tmp_path / "walk.csv", walks[:, 1:], walks[:, 0])
    mixed, later = (results(cli, "walk.csv", "--classifier", "1nn", *flag) for flag in ([], ["--ordered"]))
    assert mixed["all"]["r2"] > 0.9 > 0.5 > later["all"]["r2"]


def test_a_column_that_starts_late_is_constant_in_the_early_folds():
    x, labels = blobs(120, 6, apart=6)
    x[:60, 5] = np.nan
    done = evaluate(
        Dataset(x, labels=labels, ordered=True), EvaluateSettings(("fisher",), (3,), missing="mean")
    )
    assert (done.params["folds"], done.results[0]["accuracy"]) == (5, 1)


def test_classes_in_too_few_groups_still_get_a_verdict_or_one_line(cli, tmp_path):
    x, labels = blobs(60, 10, classes=2, apart=6)
    save_csv(tmp_path / "four.csv", np.c_[x, np.arange(60) % 4], labels)
    done = json.loads(cli("evaluate", "four.csv", "--subject", "f10", "-k", 2, "--print", "json").stdout)
    assert (done["params"]["folds"], done["params"]["vs_random"]) == (4, "balanced_accuracy")
    save_csv(tmp_path / "two.csv", np.c_[x, labels], labels)
    assert "the same 'f10'" in cli("evaluate", "two.csv", "--subject", "f10", status=1).stderr


@pytest.mark.parametrize("judge", CLASSIFIERS)
def test_numbers_are_judged_in_their_own_units(judge):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 3))
    y = (x[:, :2] + 0.1 * rng.normal(size=(300, 2))) * [1, 1000]
    y[::50, 0] = np.nan
    data = Dataset(x, labels=y, label_name="a,b", label_kind="numbers")
    random, every, mean = evaluate(data, EvaluateSettings(("all",), (1,), classifier=judge)).results
    assert every["r2"] > 0.85 > random["r2"] and every["accuracy"] is None
    assert (mean["method"], mean["r2"]) == ("mean", pytest.approx(0, abs=0.02))
    assert [mean["rmse[a]"], mean["rmse[b]"]] == pytest.approx(np.nanstd(y, axis=0), rel=0.03)


def save_table(path, n, seed):
    """The label follows the colour, in a way that no order of the colours shows."""
    rng = np.random.default_rng(seed)
    colours, others = rng.integers(4, size=n), rng.integers(3, size=n)
    rows = [
        f"{rng.normal():.3f},{rng.normal():.3f},c{colour},o{other},{'yes' if colour in (0, 3) else 'no'}\n"
        for colour, other in zip(colours, others, strict=True)
    ]
    path.write_text("".join(["u,v,colour,other,label\n", *rows]))


@pytest.mark.parametrize("judge", CLASSIFIERS)
def test_a_category_is_one_feature_that_the_judges_see_whole(cli, tmp_path, judge):
    save_table(tmp_path / "table.csv", 200, 0)
    cli("rank", "table.csv", "--method", "variance", "-k", 1, "-o", "chosen.json")
    saved = json.loads(Path("chosen.json").read_text())
    saved["features"][0] |= {"name": "colour", "is_category": True}
    Path("chosen.json").write_text(json.dumps(saved))
    found = results(cli, "table.csv", "--selection", "chosen.json", "--method", "rsr", "--classifier", judge)
    assert (found["selection"]["k"], found["selection"]["accuracy"], found["all"]["k"]) == (1, 1, 4)
    assert found["rsr"]["accuracy"] < 0.65 and found["rsr"]["accuracy"] < found["random"]["accuracy"]


@pytest.mark.parametrize("method", ["select", "rsr-labels", "fisher", "trace-ratio"])
def test_methods_with_labels_take_categories_and_numeric_targets(cli, tmp_path, method):
    save_table(tmp_path / "table.csv", 120, 0)
    assert results(cli, "table.csv", "--method", method, "-k", 1)[method]["accuracy"] == 1
    x = np.random.default_rng(0).normal(size=(120, 12))
    save_csv(tmp_path / "numbers.csv", x, x[:, 3] - x[:, 7])
    line = results(cli, "numbers.csv", "--method", method, "-k", 2)[method]
    assert (line["r2"], line["vs_random"]) == (pytest.approx(1), "better")


def test_a_wild_cell_among_the_test_rows_decides_nothing():
    x = correlated(200, 10)
    data = Dataset(x[:, 1:].copy(), labels=x[:, 0], label_kind="numbers")
    clean = evaluate(data, EvaluateSettings(ks=(6,))).results[-2]["r2"]
    data.x[17, 2] = 9999
    screened, kept = (evaluate(data, EvaluateSettings(ks=(6,), keep_outliers=keep)) for keep in (False, True))
    assert kept.results[-2]["r2"] < 0 < screened.results[-2]["r2"] == pytest.approx(clean, abs=0.02)
    assert "9999 at row 18" in screened.notes[0]


def test_a_method_that_ignores_labels_runs_out_of_numbers(cli, tmp_path):
    save_table(tmp_path / "table.csv", 100, 0)
    assert results(cli, "table.csv", "-k", 3, "--method", "rsr")["rsr"]["k"] == 2
    assert results(cli, "table.csv", "-k", 1, "--exclude", "u,v", "--method", "all")["all"]["accuracy"] == 1


def test_raw_counts_get_their_logarithms_once():
    rng = np.random.default_rng(0)
    data = Dataset(
        rng.poisson(rng.lognormal(size=80) * rng.lognormal(size=(90, 1))), labels=np.arange(90) % 2
    )
    found, asked = (evaluate(data, EvaluateSettings(ks=(3,), scale=scale)) for scale in (None, "log-counts"))
    assert (found.params["scale"], found.results) == ("log-counts", asked.results)
    assert sum("raw counts" in note for note in found.notes) == 1


def test_sampled_rows_keep_the_rare_class_and_the_true_accuracy():
    x, labels = (
        np.random.default_rng(0).normal(size=(150_000, 3)),
        (np.arange(150_000) % 1000 == 0).astype(int),
    )
    x[:, 0] += 5 * labels
    done = evaluate(Dataset(x, labels=labels), EvaluateSettings(("fisher",), (1,), classifier="linear"))
    assert (done.results[-1]["accuracy"], done.results[0]["auc"]) == pytest.approx((0.999, 1), abs=1e-3)
    assert sum("to save time" in note for note in done.notes) == 2


@pytest.mark.parametrize("method", ["select", "rsr"])
def test_rows_are_sampled_to_stay_within_memory(method):
    data = Dataset(correlated(10_000, 100), labels=np.arange(10_000) % 2)
    evaluate(data.keep_rows(np.arange(10_000) < 50), EvaluateSettings((method,)))  # for the imports
    tracemalloc.start()
    with limited_to(24 * 2**20):
        notes = evaluate(data, EvaluateSettings((method,), (10,), folds=3)).notes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak + data.x.nbytes < 24 * 2**20 and "to fit in memory" in notes[0]


@pytest.mark.parametrize("option", [("--classifier", "1nn"), ("--clusters",)])
def test_options_for_labels_are_refused_without_them(cli, tmp_path, option):
    save_csv(tmp_path / "data.csv", correlated(20, 4))
    assert option[0] in cli("evaluate", "data.csv", *option, status=2).stderr


@pytest.mark.parametrize("width", [80, 100])
def test_the_table_has_the_documented_names_and_folds_nothing(cli, samples, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    arguments = ("evaluate", samples / "wine.h5", "--method", "rsr-clusters", "-k", 2)
    names = {name for name in cli(*arguments).stdout.splitlines()[0].split() if not name.endswith("_sd")}
    table = cli(*arguments, "--print", "table").stdout
    assert names <= set(table.split()) and table.count("rsr-clusters") == table.count("method")
    assert max(map(len, table.splitlines())) <= width


def svg_text(path):
    return {element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")}


def test_quality_is_drawn_over_the_random_band(cli, samples):
    table = cli(
        "evaluate", samples / "wine.h5", "--clusters", "--plot", "quality.svg", "--print", "table"
    ).stdout
    assert {"accuracy", "NMI", "AUC", "majority", "select", "random, ± 1 sd", "all 13 features"} <= svg_text(
        "quality.svg"
    )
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


@pytest.mark.parametrize(("shape", "better"), [(np.sum, "linear"), (np.prod, "5nn")])
def test_the_blend_comes_near_the_better_of_its_judges(shape, better):
    x = np.random.default_rng(0).normal(size=(300, 2))
    data = Dataset(x, labels=shape(x, axis=1), label_kind="numbers")
    own, other = (
        evaluate(data, EvaluateSettings(("all",), (1,), classifier=judge)).results[-2]["r2"]
        for judge in ("blend", better)
    )
    assert own > max(other - 0.02, 0.7)


def test_a_saved_selection_keeps_the_kinds_of_its_columns(cli):
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    # As a number, the new grade could not be split by a line.
    for name, grades in (("old.csv", "A1B2"), ("new.csv", "1353")):
        rows = (f"{rng.normal()},{grades[at % 4]},{'ny'[labels[at]]}" for at in range(80))
        Path(name).write_text("\n".join(["size,grade,sick", *rows]))
    cli("select", "old.csv", "--label", "sick", "--categories", "grade", "-k", 1, "-o", "chosen.json")
    found = results(cli, "new.csv", "--selection", "chosen.json", "--classifier", "linear")
    assert found["selection"]["accuracy"] == 1
