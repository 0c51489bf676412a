from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import sparse

from featsel.compute.runner import Runner, ThreadRunner, silent
from featsel.data.dataset import Dataset, Kind
from featsel.data.matrix import Block, RowBlocks
from featsel.data.splits import splitter_for
from featsel.errors import FeatselError
from featsel.predict.select import select
from featsel.predict.settings import SelectSettings
from featsel.predict.stability import resampled_choices, with_stability
from featsel.rank.scores import rank
from featsel.rank.settings import RankSettings
from featsel.rsr import select as rsr
from featsel.rsr.settings import RsrSettings
from featsel.selection.problem import Needs, Problem
from featsel.selection.settings import SelectionSettings

METHODS = {
    "linear": partial(select, settings=SelectSettings(4, "linear")),
    "data": partial(rsr.select, settings=RsrSettings(4)),
    "labels": partial(rsr.select, settings=RsrSettings(4, preserve="labels")),
    "clusters": partial(rsr.select, settings=RsrSettings(4, preserve="clusters")),
    "irls": partial(rsr.select, settings=RsrSettings(4, lambda_ratio=0.1, tol=1e-3, preserve="labels")),
    **{
        name: partial(rank, settings=RankSettings(name, 4))
        for name in ("fisher", "variance", "laplacian", "trace-ratio")
    },
}


def table(n, d=20, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 3)) @ rng.normal(size=(3, d)) * 0.5 + rng.normal(size=(n, d))
    return Dataset(x, labels=x[:, 0] + x[:, 1] + 0.5 * rng.normal(size=n) > 0)


def frequencies(selection, data, resamples=20, **options):
    return [feature.frequency for feature in with_stability(selection, data, resamples, **options).features]


@pytest.mark.parametrize(
    ("method", "rows"),
    [*((name, 120) for name in METHODS), ("data", 400), ("labels", 400), ("clusters", 400)],
)
def test_frequencies_are_near_those_of_whole_runs_on_the_same_halves(method, rows):
    data, choose = table(rows), METHODS[method]
    selection = choose(data)

    def whole_runs(both):
        return [choose(data.keep_rows(np.isin(np.arange(rows), half))).indices for half in both]

    problem = Problem.of(data, SelectionSettings(), Needs("a test" if selection.origin.used_labels else None))
    choices = resampled_choices(problem, whole_runs, 20, 0, Runner(), silent)
    literal = [np.mean([index in each for each in choices]) for index in selection.indices]
    tolerance = 1e-12 if method in ("fisher", "variance") else 0.15
    assert np.abs(np.subtract(frequencies(selection, data), literal)).mean() <= tolerance


@pytest.mark.parametrize("method", ["labels", "fisher"])
def test_true_columns_recur_and_those_of_shuffled_labels_do_not(method):
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=(100, 1000)), np.arange(100) % 2
    noise = Dataset(x, labels=labels)
    assert np.mean(frequencies(METHODS[method](noise), noise)) < 0.35
    real = Dataset(x + 2 * np.outer(labels, np.arange(1000) < 4), labels=labels)
    assert min(frequencies(METHODS[method](real), real)) > 0.9


@pytest.mark.parametrize("choose", [METHODS["labels"], partial(select, settings=SelectSettings(fdr=0.1))])
def test_a_group_recurs_though_its_members_take_turns(choose):
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(400, 4))
    x = np.repeat(hidden, 8, axis=1) + 0.05 * rng.normal(size=(400, 32))
    data = Dataset(x, labels=hidden.sum(axis=1) + rng.normal(size=400) > 0)
    features = with_stability(choose(data), data, 20).features
    assert [feature.group_frequency > 0.9 for feature in features] == [True] * 4
    assert np.mean([feature.frequency for feature in features]) < 0.7


def test_halves_are_complementary_keep_subjects_whole_and_vary():
    whose = np.repeat(np.arange(12), np.arange(2, 14))
    data = replace(table(len(whose)), labels=whose % 2, carried={"s": whose}, kinds={"s": Kind.SUBJECT})
    splitter, seen = splitter_for(data), set()
    for seed in range(20):
        first, second = splitter.halves(seed)
        assert sorted([*first, *second]) == list(range(len(whose)))
        assert set(whose[first]).isdisjoint(whose[second])
        assert np.bincount(np.unique(whose[first]) % 2).tolist() == [3, 3]
        seen.add(tuple(first))
    assert len(seen) > 15
    with pytest.raises(FeatselError, match="3 subjects"):
        with_stability(METHODS["data"](data), replace(data, carried={"s": whose % 3}), 2)


def test_ordered_rows_are_halved_in_stretches():
    first, second = splitter_for(replace(table(160), ordered=True)).halves(0)
    assert len(first) == len(second) == 80
    assert np.count_nonzero(np.diff(first) > 1) <= 4


@pytest.mark.parametrize("rows", [120, 400])
@pytest.mark.parametrize("method", ["data", "labels", "fisher", "variance"])
def test_every_form_of_the_matrix_and_every_runner_agree(method, rows):
    data = table(rows)
    data = replace(data, x=np.maximum(data.x, 0))
    selection = METHODS[method](data)
    expected = frequencies(selection, data, 7)
    blocks = RowBlocks(tuple(Block(len(part), part.copy) for part in np.split(data.x, 4)), 20)
    for x in (sparse.csr_array(data.x), blocks):
        assert frequencies(selection, replace(data, x=x), 7) == expected
    assert frequencies(selection, data, 7, runner=ThreadRunner(task_bytes=1)) == expected


@pytest.mark.parametrize("rows", [60, 400])
@pytest.mark.parametrize("method", ["labels", "fisher"])
def test_a_column_or_a_class_that_one_row_holds_counts_only_in_its_half(method, rows):
    data = table(rows)
    data.x[:, 5] = np.arange(rows) == 0
    data = replace(data, labels=np.arange(rows) == 0)
    best = with_stability(METHODS[method](data), data, 10).features[0]
    assert (best.index, best.frequency) == (5, 0.5)


@pytest.mark.parametrize("rows", [120, 400])
def test_rules_and_categories_hold_in_every_resample(rows):
    data = table(rows)
    site = np.where(data.labels, "a", np.random.default_rng(0).choice(["b", "c"], rows)).astype(object)
    data = replace(data, carried={"site": site}, kinds={"site": Kind.CATEGORY})
    rules = {"include": ("x9",), "forbid": ("x0",), "adjust": ("x4",)}
    for selection in (
        rsr.select(data, RsrSettings(2, preserve="labels", **rules)),
        rank(data, RankSettings("fisher", 2, **rules)),
    ):
        features = with_stability(selection, data, 6).features
        assert [(feature.name, feature.frequency) for feature in features] == [("x9", 1), ("site", 1)]


def test_the_kernel_search_is_the_one_repeated_where_it_won():
    x = np.random.default_rng(0).normal(size=(600, 12))
    data = Dataset(x, labels=x[:, 3] * x[:, 8] > 0)
    features = with_stability(select(data, SelectSettings(2)), data, 4).features
    assert {feature.index: feature.frequency for feature in features} == {3: 1, 8: 1}


def test_other_data_is_refused():
    with pytest.raises(FeatselError, match="other columns"):
        with_stability(METHODS["data"](table(50)), table(50, 21), 4)
