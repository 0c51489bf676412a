import numpy as np
import pytest

from featsel.data.dataset import Dataset, Kind
from featsel.evaluation.fold import Entry
from featsel.evaluation.run import plan_evaluation
from featsel.evaluation.settings import EvaluateSettings
from featsel.evaluation.shuffles import donors, with_shuffled_labels
from tests.synthetic import blobs


def shuffled(labels, **more):
    data = Dataset(np.random.default_rng(0).normal(size=(len(labels), 3)), labels=labels, **more)
    return labels[donors(plan_evaluation(data, EvaluateSettings()).job, np.random.default_rng(1))]


def subjects(names):
    return {"carried": {"who": names}, "kinds": {"who": Kind.SUBJECT}}


def test_shuffled_labels_score_chance():
    x, labels = blobs(150, 20, classes=2)
    job = plan_evaluation(Dataset(x, labels=labels), EvaluateSettings(("fisher",), (4,))).job
    scores = [each["auc"][0].value for each in with_shuffled_labels(job, Entry("fisher", 4), 6)]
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


def test_ordered_labels_move_in_stretches_and_unlabelled_rows_stay():
    labels = np.arange(400) // 10 % 2 + 0.0
    labels[7] = np.nan
    found, known = np.delete(whole := shuffled(labels, ordered=True), 7), np.delete(labels, 7)
    assert np.isnan(whole[7])
    assert np.count_nonzero(np.diff(found)) < 60
    assert abs(np.corrcoef(found, known)[0, 1]) < 0.5
