from itertools import product

import numpy as np
import pytest
from scipy import sparse

from featsel.data.dataset import Dataset, Kind
from featsel.data.splits import Splitter, related_rows, sample_rows, splitter_for


def random_splitter(seed, ordered):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, 200))
    strata = rng.geometric(rng.uniform(0.1, 0.9), n) - 1 - (rng.random(n) < 0.2)
    groups = np.unique(rng.zipf(rng.uniform(1.1, 2), n), return_inverse=True)[1]
    return Splitter(strata, (None, groups, np.sort(groups))[seed % 3], ordered), int(rng.integers(2, 9))


@pytest.mark.parametrize("ordered", [False, True])
def test_no_split_leaks(ordered):
    for seed in range(300):
        splitter, count = random_splitter(seed, ordered)
        folds, labelled = splitter.folds(count, seed), np.flatnonzero(splitter.strata >= 0)
        groups = np.arange(len(splitter.strata)) if splitter.groups is None else splitter.groups
        tested = [row for fold in folds for row in fold.test]
        assert len(tested) == len(set(tested)) and set(tested) <= set(labelled)
        for train, test in folds:
            assert len(test) and np.isin(train, labelled).any()
            assert not set(groups[train]) & set(groups[test])
            if ordered:
                assert train.max() < test.min()
            else:
                assert set(train) == set(np.flatnonzero(~np.isin(groups, groups[test])))
        if not ordered and (apart := len(set(groups[labelled]))) > 1:
            assert (len(folds), sorted(tested)) == (min(count, apart), labelled.tolist())


def test_single_rows_are_shared_out_to_within_one():
    for seed in range(0, 300, 3):
        splitter, count = random_splitter(seed, False)
        if folds := splitter.folds(count, seed):
            held = np.array([np.bincount(splitter.strata[test], minlength=200) for _, test in folds])
            assert np.ptp(held, axis=0).max() <= 1
            assert np.ptp(held.sum(axis=1)) <= 1


@pytest.mark.parametrize("pure", [False, True])
def test_groups_of_very_unequal_size_make_even_folds(pure):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        sizes = [400, 300, 200, 150, 90, *rng.integers(1, 40, 60), *[1] * 700]
        groups = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
        strata = groups % 2 if pure else (rng.random(len(groups)) < 0.1).astype(int)
        tests = [test for _, test in Splitter(strata, groups).folds(5, seed)]
        assert [len(test) for test in tests] == pytest.approx([len(groups) / 5] * 5, rel=0.1)
        assert [strata[test].mean() for test in tests] == pytest.approx([strata.mean()] * 5, rel=0.25)


def test_the_seed_alone_decides_the_folds():
    splitter = Splitter(np.arange(60) % 3, np.arange(60) // 2)
    one, same, other = (splitter.folds(3, seed)[0].test.tolist() for seed in (1, 1, 2))
    assert one == same != other


def test_subjects_who_are_followed_throughout_can_still_be_split_in_time():
    folds = Splitter(np.zeros(600, int), np.arange(600) % 10, ordered=True).folds(5, 0)
    assert [(len(train), len(test)) for train, test in folds] == [(50 * n, 50) for n in range(1, 6)]


def test_a_million_rows_are_split_evenly():
    rng = np.random.default_rng(0)
    folds = Splitter(rng.integers(10, size=10**6), rng.integers(300_000, size=10**6)).folds(5, 0)
    assert [len(test) for _, test in folds] == pytest.approx([200_000] * 5, rel=1e-3)


def test_every_fold_gets_the_extremes_of_a_numeric_target():
    y = np.random.default_rng(0).lognormal(size=100)
    data = Dataset(y[:, None] + [0, 1], labels=y, label_kind="numbers")
    assert [np.sum(y[test] >= np.sort(y)[90]) for _, test in splitter_for(data).folds(5, 0)] == [2] * 5


def test_ids_subjects_and_copies_join_in_a_chain():
    x = np.random.default_rng(0).normal(size=(8, 4))
    x[3] = x[2]
    ids, subjects = np.array([*"aabcdef", ""], object), np.array(["", "s", "s", "", "", "t", "t", ""], object)
    data = Dataset(x, ids=ids, carried={"who": subjects}, kinds={"who": Kind.SUBJECT})
    assert related_rows(data).tolist() == [0, 0, 0, 0, 1, 2, 2, 3]
    assert related_rows(Dataset(x[3:], ids=np.array([np.nan, np.nan, 1, 2, 3]))) is None


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_copies_stay_together(form):
    rng = np.random.default_rng(0)
    measured = rng.normal(size=(1000, 3)).round(2)
    holed = np.where(rng.random((1000, 9)) < 0.1, np.nan, rng.normal(size=(1000, 9)))
    for x in (measured, holed, rng.integers(2, size=(1000, 60)), 1e9 + measured):
        for rows in (np.arange(180) % 60, np.r_[np.arange(1000), np.arange(1000) % 20]):
            groups = related_rows(Dataset(form(x[rows])))
            assert len(set(zip(groups, rows, strict=True))) == len(set(rows)) == len(set(groups))


def test_rows_that_repeat_by_chance_are_not_copies():
    rng = np.random.default_rng(0)
    words = sparse.random_array((500, 2000), density=0.02, rng=0).toarray()
    tables = [
        np.array([*product((0, 1), repeat=3)] * 40),
        rng.integers(5, size=(2000, 4)),
        np.eye(5)[rng.integers(5, size=(5000, 4))].reshape(5000, 20),
        rng.integers(50, size=(500, 1)),
        sparse.csr_array(words * (np.arange(500) % 20 > 0)[:, None]),
        np.where(np.arange(300)[:, None] % 3, rng.normal(size=(300, 5)), 7),
    ]
    assert [related_rows(Dataset(x)) for x in tables] == [None] * len(tables)


def test_a_sample_keeps_the_shares_and_the_rare_class():
    strata = np.repeat([-1, 0, 1, 2], [1000, 6000, 2995, 5])
    assert np.bincount(strata[sample_rows(strata, 1000, 0)] + 1).tolist() == [100, 600, 300, 5]
