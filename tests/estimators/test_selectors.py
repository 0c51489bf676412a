import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.estimator_checks import check_estimator

from featsel import FSAE, RSRSelector, ScoreSelector, Selector
from featsel.errors import FeatselWarning
from tests.synthetic import blobs, mixed_table


@pytest.fixture
def cancer(samples):
    frame = pd.read_csv(samples / "breast_cancer.csv")
    return frame.drop(columns="label"), frame["label"]


@pytest.mark.parametrize(
    "estimator",
    [
        Selector(),
        Selector(k=2),
        RSRSelector(),
        RSRSelector(k=2, preserve="labels"),
        *(ScoreSelector(method, k=2) for method in ("fisher", "laplacian", "trace-ratio", "variance")),
        FSAE(steps=10),
    ],
    ids=str,
)
def test_passes_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 30
    assert [(each["check_name"], each["exception"]) for each in results if each["status"] == "failed"] == []


@pytest.mark.parametrize(
    ("estimator", "command"),
    [
        (Selector(), "select"),
        (RSRSelector(k=6), "rsr select -k 6"),
        (RSRSelector(k=0.2, preserve="labels"), "rsr select -k 20% --preserve labels"),
        (RSRSelector(k=np.int64(4), p=0.5), "rsr select -k 4 --p 0.5"),
        (RSRSelector(explain=0.9), "rsr select --explain 0.9"),
        (ScoreSelector("fisher", 5), "rank -k 5 --method fisher"),
        (ScoreSelector("laplacian", 5), "rank -k 5 --method laplacian"),
    ],
    ids=str,
)
def test_selectors_agree_with_their_commands(cli, samples, cancer, estimator, command):
    x, y = cancer
    before = x.copy()
    reduced = estimator.set_output(transform="pandas").fit_transform(x, y)
    names = cli(*command.split(), samples / "breast_cancer.csv", "--print", "names").stdout.split()
    assert list(x.columns[estimator.indices_]) == names
    pd.testing.assert_frame_equal(reduced, x[[name for name in x if name in names]])
    pd.testing.assert_frame_equal(x, before)


def test_fsae_agrees_with_its_commands(cli, samples, cancer):
    x, y = cancer
    cli("fsae", "train", samples / "breast_cancer.csv", "-o", "model.h5", "--layers", 12)
    cli("fsae", "transform", "model.h5", samples / "breast_cancer.csv", "-o", "encoded.csv")
    expected = pd.read_csv("encoded.csv").drop(columns="label")
    found = FSAE((12,)).set_output(transform="pandas").fit(x, y).transform(x)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-5)


@pytest.mark.parametrize(
    ("step", "name", "values"),
    [
        (RSRSelector(preserve="labels"), "k", [30, 4]),
        (ScoreSelector(), "k", [30, 4]),
        (FSAE(lam=1), "layers", [(2,), (12,)]),
    ],
)
def test_a_grid_search_picks_the_better_setting(step, name, values):
    pipeline = Pipeline([("step", step), ("knn", KNeighborsClassifier(1))])
    search = GridSearchCV(pipeline, {f"step__{name}": values}, cv=3).fit(*blobs(200, 30, classes=5, apart=2))
    assert search.best_params_ == {f"step__{name}": values[1]}


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize(
    "selector", [Selector(), RSRSelector(3, preserve="labels"), ScoreSelector(k=3)], ids=str
)
def test_frames_may_hold_categories(library, selector):
    frame = mixed_table(400).drop(columns="sold").astype({"garden": "category"})
    price = frame.pop("price")
    frame.loc[3, "district"] = None
    if library == "polars":
        frame = pytest.importorskip("polars").from_pandas(frame)
    reduced = selector.fit(frame, price).transform(frame)
    assert (type(reduced), list(reduced.columns)) == (type(frame), ["district", "area", "garden"])
    assert list(selector.get_feature_names_out()) == list(reduced.columns)
    assert list(reduced["garden"]) == list(frame["garden"])
    assert sorted(np.argsort(-selector.scores_, kind="stable")[:2]) == sorted(selector.indices_[:2]) == [2, 3]


def test_columns_are_included_by_name_or_by_position():
    frame = mixed_table(200).drop(columns="sold")
    price = frame.pop("price")
    assert Selector(3, include=[4, "age"], forbid="area").fit(frame, price).indices_.tolist() == [4, 6, 2]


def test_importing_the_package_imports_nothing_heavy():
    code = "import featsel, sys; print('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


@pytest.mark.parametrize("given", ["x2", 2, [-2], {"x2"}, np.arange(4) == 2], ids=str)
def test_columns_are_given_by_name_position_or_mask(given):
    x = np.random.default_rng(0).normal(size=(30, 4))
    assert ScoreSelector("variance", 1, include=given).fit(x).indices_.tolist() == [2]


@pytest.mark.parametrize("parameter", ["include", "forbid", "adjust"])
@pytest.mark.parametrize("given", ["typo", [4], [True, False]], ids=str)
def test_a_column_that_is_not_there_is_refused(parameter, given):
    with pytest.raises(ValueError, match=f"{parameter} .* X"):
        ScoreSelector("variance", 1, **{parameter: given}).fit(np.eye(4))


@pytest.mark.parametrize("gap", [np.nan, None])
def test_rows_without_a_group_are_unrelated(gap):
    x = np.random.default_rng(0).normal(size=(100, 4))
    assert Selector().fit(x, x[:, 1], groups=[gap] * 100).indices_.tolist() == [1]


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_a_polars_frame_of_numbers_keeps_its_names(output):
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame(np.random.default_rng(0).normal(size=(40, 4)), schema=list("abcd"))
    selector = RSRSelector(2, include=["d", "b"]).set_output(transform=output).fit(frame)
    assert list(selector.get_feature_names_out()) == ["b", "d"]
    np.testing.assert_array_equal(np.asarray(selector.transform(frame)), frame["b", "d"].to_numpy())
    with pytest.raises(ValueError, match="same order"):
        selector.transform(frame["d", "c", "b", "a"])


def test_an_empty_choice_stops_a_pipeline_with_its_cause():
    x, y = np.random.default_rng(1).normal(size=(100, 8)), np.arange(100) % 2
    with pytest.raises(ValueError, match=r"no column predicts y.*give k"):
        Pipeline([("select", Selector()), ("predict", KNeighborsClassifier())]).fit(x, y)
    beside = FeatureUnion([("select", Selector()), ("first", ScoreSelector("variance", 1))])
    with pytest.warns(UserWarning, match="No features"):
        assert Pipeline([("both", beside), ("end", "passthrough")]).fit_transform(x, y).shape == (100, 1)


def test_notices_are_warnings_but_a_plain_result_is_none(cancer):
    x, y = cancer
    with pytest.warns(FeatselWarning, match="'copy' alone gives the label away") as caught:
        Selector().fit(x.assign(copy=pd.factorize(y)[0]), y)
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        Selector().fit(x, y)
