"""A new kind of target, or a new search, is one class and one line in a registry."""

from typing import ClassVar

import numpy as np
import pytest

from featsel.data import prepare as preparation
from featsel.data.dataset import Dataset
from featsel.evaluation.run import evaluate
from featsel.evaluation.settings import EvaluateSettings
from featsel.predict.search import Search
from featsel.predict.select import select
from featsel.predict.settings import SelectSettings
from featsel.predict.stability import with_stability
from featsel.rank.scores import rank
from featsel.rank.settings import RankSettings
from featsel.report.page import render
from featsel.report.study import study
from featsel.selection.settings import METHODS
from featsel.selection.solution import Solution
from featsel.targets import TARGETS
from featsel.targets.base import Measure, Target, ratio


class Angles(Target):
    measures: ClassVar = {"cosine": Measure("mean cosine", low=-1)}
    deciding = ("cosine",)

    @classmethod
    def of(cls, labels, name, names):
        return cls(labels, name, names)

    @property
    def known(self):
        return ~np.isnan(self.values)

    @property
    def strata(self):
        return np.where(self.known, np.nan_to_num(self.values) > 0, -1)

    def fault(self, purpose):
        return None

    def matrix(self):
        points = np.column_stack([np.cos(self.values), np.sin(self.values)])
        return points - points.mean(axis=0)

    def tallies(self, predicted, reference):
        errors = np.arctan2(predicted[:, 1], predicted[:, 0]) - self.values
        return {"cosine": ratio(np.cos(errors).sum(), len(errors))}


class BySquares(Search):
    def fit(self, problem, k, progress=None, runner=None):
        scores = np.sum((problem.y.T @ problem.x.columns(slice(None)) ** 2) ** 2, axis=0)
        return Solution(np.argsort(-scores)[:k], scores)


@pytest.fixture
def angles(monkeypatch):
    monkeypatch.setitem(TARGETS, "angles", f"{__name__}:Angles")
    x = np.random.default_rng(0).normal(size=(300, 12))
    return Dataset(x, labels=np.arctan2(x[:, 2], x[:, 7]), label_kind="angles")


def test_a_new_target_serves_every_way_of_selecting(angles):
    for selection in (
        select(angles, SelectSettings()),
        select(angles, SelectSettings(fdr=0.1)),
        rank(angles, RankSettings("fisher", 2)),
    ):
        features = with_stability(selection, angles, 4).features
        assert {feature.index: feature.frequency for feature in features} == {2: 1, 7: 1}


def test_a_new_target_is_evaluated_and_reported_in_its_own_measure(angles):
    line = evaluate(angles, EvaluateSettings(("select",), (2,))).results[0]
    assert (line["cosine"] > 0.95, line["vs_random"]) == (True, "better")
    page = render(study(angles, SelectSettings()), "featsel report")
    assert "mean cosine" in page and "clearly more than luck" in page


def test_a_new_search_races_and_is_refitted(monkeypatch):
    monkeypatch.setitem(METHODS, "squares", ("select", f"{__name__}:BySquares"))
    monkeypatch.delitem(METHODS, "kernel")
    x = np.random.default_rng(0).normal(size=(400, 900))  # so wide that the others seek only trends
    data = Dataset(x, labels=x[:, 5] ** 2 + x[:, 9] ** 2 > 1.4)
    selection = with_stability(select(data, SelectSettings()), data, 4)
    assert selection.params["search"] == "squares"
    assert {feature.index: feature.frequency for feature in selection.features} == {5: 1, 9: 1}


def test_a_report_prepares_the_rows_once(monkeypatch):
    prepared, original = [], preparation.usable_data

    def counting(data, *others):
        prepared.append(data.n_samples)
        return original(data, *others)

    monkeypatch.setattr(preparation, "usable_data", counting)
    x = np.random.default_rng(0).normal(size=(100, 12))
    study(Dataset(x, labels=x[:, 0] > 0), SelectSettings())
    assert prepared == [100]
