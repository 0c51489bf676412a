from dataclasses import replace

import numpy as np
import pytest

from featsel.data.dataset import Dataset, Kind
from featsel.data.splits import splitter_for
from featsel.evaluation.fold import _shuffled
from featsel.evaluation.plan import Contender, plan_evaluation
from featsel.evaluation.run import carry_out
from featsel.evaluation.settings import EvaluateSettings
from featsel.validation.null import donors
from tests.synthetic import blobs


def shuffled(labels, **more):
    data = Dataset(np.random.default_rng(0).normal(size=(len(labels), 3)), labels=labels, **more)
    return labels[donors(labels, splitter_for(data), np.random.default_rng(1))]


def subjects(names):
    return {"carried": {"who": names}, "kinds": {"who": Kind.SUBJECT}}


def test_shuffled_labels_score_chance():
    x, labels = blobs(150, 20, classes=2)
    plan = plan_evaluation(Dataset(x, labels=labels), EvaluateSettings(("fisher",), (4,)))
    plan = replace(plan, shuffled=tuple(Contender("fisher", 4, draw) for draw in range(6)))
    scores = [each["auc"][0].value for each in carry_out(plan).shuffled]
    assert len(set(scores)) > 3
    assert np.mean(scores) == pytest.approx(0.5, abs=0.06)


def test_a_subject_keeps_one_label():
    who = np.repeat(np.arange(20), np.arange(20) % 3 + 2)
    found = shuffled(who % 2, **subjects(who))
    assert all(len(set(found[who == each])) == 1 for each in range(20))
    assert (found != who % 2).any()


def test_paired_rows_stay_pairs_in_a_new_order():
    found = shuffled(np.arange(60) % 2, **subjects(np.arange(60) // 2)).reshape(30, 2)
    assert (found.sum(axis=1) == 1).all()
    assert 5 < found[:, 0].sum() < 25


def test_ordered_labels_move_in_stretches():
    labels = np.arange(400) // 10 % 2
    found = shuffled(labels, ordered=True)
    assert np.count_nonzero(np.diff(found)) < 60
    assert abs(np.corrcoef(found, labels)[0, 1]) < 0.5


def test_a_fold_keeps_its_classes_on_each_side_and_its_unlabelled_rows():
    x, labels = blobs(90, 4, classes=3)
    labels = np.where(np.arange(90) == 7, np.nan, labels)
    plan = plan_evaluation(Dataset(x, labels=labels), EvaluateSettings())
    codes = plan.data.target.codes
    for fold in plan.folds:
        found = _shuffled(plan, fold, 0).codes
        assert found[7] == -1 and np.mean(found != codes) > 0.4
        assert all(sorted(found[side]) == sorted(codes[side]) for side in fold)
