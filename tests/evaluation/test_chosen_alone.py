"""A score is of what the chosen columns tell by themselves: no less, and no more."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from featsel.data.categories import with_categories
from featsel.data.dataset import Dataset, Kind
from featsel.evaluation.run import evaluate
from featsel.evaluation.settings import CLASSIFIERS, EvaluateSettings
from featsel.predict.settings import SelectSettings
from featsel.report.study import study
from tests.synthetic import save_csv

LABELS = np.arange(400) % 2


def lines(data, *methods, **settings):
    results = evaluate(data, EvaluateSettings(methods, **settings)).results
    return {line["method"]: line for line in results}


@pytest.fixture
def reads():
    """The label raises the first column alone, and with it each row's total."""
    x = np.random.default_rng(0).poisson(20, (400, 12)).astype(float)
    x[:, 0] *= 1 + 30 * LABELS
    return x


@pytest.mark.parametrize("gaps", [0, 20])
def test_the_totals_of_other_counts_are_hidden_from_a_saved_selection(cli, tmp_path, reads, gaps):
    reads[:gaps, 3] = np.nan
    save_csv(tmp_path / "data.csv", reads, LABELS)
    for name, auc in (("f3", 0.5), ("f0", 1)):
        Path("names.txt").write_text(name)
        options = "--selection", "names.txt", "--scale", "log-counts", "--print", "json"
        line = json.loads(cli("evaluate", "data.csv", *options).stdout)["results"][0]
        assert line["auc"] == pytest.approx(auc, abs=0.1)
        assert (line["reconstruction"] > 0.5) == (name == "f0")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_nor_do_they_help_a_method_or_a_report(reads, form):
    data, rules = Dataset(form(reads), labels=LABELS), {"scale": "log-counts", "forbid": ("x0",)}
    found = lines(data, "select", "fisher", ks=(2,), **rules)
    for method in ("select", "fisher", "random", "all"):
        assert found[method]["auc"] == pytest.approx(0.5, abs=0.1), method
    assert study(data, SelectSettings(2, **rules)).quality.own.score == pytest.approx(0.5, abs=0.1)


@pytest.fixture
def refunds():
    """Its third column is a constant in one class, and a gap in the other."""
    x = np.random.default_rng(0).normal(size=(400, 4))
    x[:, 2] = np.where(LABELS, 5000, np.nan)
    return x


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("judge", CLASSIFIERS)
def test_every_judge_sees_the_gaps_of_a_chosen_column(refunds, judge, form):
    found = lines(Dataset(form(refunds), labels=LABELS), "select", ks=(1,), classifier=judge)
    assert (found["select"]["accuracy"], found["select"]["stability"]) == (1, 1)
    assert found["all"]["accuracy"] > 0.9


@pytest.mark.parametrize("scale", ["center", "minmax", "none"])
def test_gaps_weigh_as_much_in_any_unit(refunds, scale):
    found = lines(Dataset(1e4 * refunds, labels=LABELS), "select", ks=(2,), scale=scale)
    assert min(found["select"]["accuracy"], found["all"]["accuracy"]) > 0.9


@pytest.mark.parametrize("settings", [{"missing": "mean"}, {"forbid": ("x2",)}])
def test_gaps_that_are_filled_or_forbidden_tell_nothing(refunds, settings):
    found = lines(Dataset(refunds, labels=LABELS), "select", ks=(1,), **settings)
    assert [found[name]["auc"] for name in ("select", "all")] == pytest.approx([0.5, 0.5], abs=0.1)


def test_a_report_sees_the_gaps_too(refunds):
    found = study(Dataset(refunds, labels=LABELS), SelectSettings())
    assert (found.giveaways, found.quality.own.score) == (["x2"], 1)


def test_both_sides_of_a_fold_are_on_one_scale():
    x = np.random.default_rng(0).normal(size=(400, 3))
    y = x[:, 0].copy()
    x[::20, 0] *= 300  # which `select` clips for itself
    data = Dataset(x, labels=y, label_kind="numbers")
    found = [lines(data, method, ks=(3,))["all"]["r2"] for method in ("select", "variance")]
    assert found[0] == pytest.approx(found[1])


def test_a_category_of_thousands_of_levels_takes_little_memory():
    rng, n = np.random.default_rng(0), 6000
    x, codes = rng.normal(size=(n, 3)), pd.Series(rng.integers(0, 5000, n)).astype(str).to_numpy(object)
    data = Dataset(x, labels=x[:, 1] > 0, carried={"zip": codes}, kinds={"zip": Kind.CATEGORY})
    levels = len(with_categories(data).levels[3])
    tracemalloc.start()
    found = lines(data, "select", ks=(1,), folds=2, classifier="linear")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (levels > 3000, found["all"]["k"], found["select"]["auc"] > 0.99) == (True, 4, True)
    assert peak < 4 * n * levels
