from itertools import combinations

import numpy as np
import pytest

from featsel.compute.runner import silent
from featsel.data.dataset import Dataset
from featsel.linalg.matrices import ALL, Dense
from featsel.linalg.regression import held_out_shares
from featsel.rsr.select import select
from featsel.rsr.settings import RsrSettings
from featsel.rsr.solvers.exchange import SubsetFit, addition_gains
from featsel.rsr.solvers.forward import forward_select
from featsel.rsr.solvers.response import Pool, Response, data_target, weighted_products
from featsel.rsr.solvers.swap import forward_in_batches
from featsel.selection.solution import Rules
from tests import reference
from tests.synthetic import blobs, correlated, planted

SHAPES = [(40, 12), (12, 30)]


def choose(x, k, labels=None, **settings):
    return select(Dataset(x, labels=labels), RsrSettings(k, **settings))


def products_of(x, weights=None):
    return weighted_products(Dense(x), data_target(Dense(x), 0, 0), weights)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("ridge", [0, 0.3])
def test_forward_matches_refitting_every_candidate(shape, ridge):
    x = correlated(*shape)
    path = forward_select(products_of(x), 6, ridge)
    assert path.chosen.tolist() == reference.forward(x, 6, ridge=ridge)
    assert np.sum(x**2) - path.gains.sum() == pytest.approx(reference.ridge_loss(x, path.chosen, x, ridge))


@pytest.mark.parametrize("shape", SHAPES)
def test_forward_serves_another_target(shape):
    x, target = correlated(*shape), correlated(shape[0], 3, seed=1)
    path = forward_select(weighted_products(Dense(x), Response(target)), 5)
    assert path.chosen.tolist() == reference.forward(x, 5, target)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("ridge", [0, 0.3, np.linspace(0.1, 2, 30)])
def test_each_exchange_is_priced_as_a_refit_would(shape, ridge):
    x, weights = correlated(*shape), np.random.default_rng(0).uniform(0.2, 2, shape[0])
    chosen, ridge = [1, 4, 7], np.broadcast_to(ridge, 30)[: shape[1]]
    gains = SubsetFit(products_of(x, weights), np.array(chosen), ridge).consider(ALL).exchange_gains()
    before = reference.ridge_loss(x, chosen, x, ridge, weights)
    assert np.isneginf(gains[:, chosen]).all()
    for slot, column in np.argwhere(np.isfinite(gains)):
        after = reference.ridge_loss(x, [*chosen[:slot], column, *chosen[slot + 1 :]], x, ridge, weights)
        assert gains[slot, column] == pytest.approx(before - after, abs=1e-7)


@pytest.mark.parametrize("count", [5, 70])
def test_each_addition_is_priced_as_a_refit_would(count):
    x, ridge, chosen = correlated(20, 90), np.linspace(0.1, 2, 90), list(range(count))
    gains = addition_gains(products_of(x), np.array(chosen), ridge)
    before = reference.ridge_loss(x, chosen, x, ridge)
    after = [reference.ridge_loss(x, [*chosen, column], x, ridge) for column in range(count, 90)]
    np.testing.assert_allclose(gains, [0] * count + [before - loss for loss in after], atol=1e-7)


@pytest.mark.parametrize(
    ("shape", "k", "included", "forbidden"),
    [((60, 1500), 220, (3, 9), range(10, 400)), ((40, 25_000), 20, (3,), range(10, 9000))],
    ids=["late", "early"],
)
def test_batches_come_close_to_single_steps_and_keep_the_rules(shape, k, included, forbidden):
    x, rules = correlated(*shape, noise=2), Rules(included, tuple(forbidden))
    path = forward_in_batches(products_of(x), k, 0.5, silent, rules)
    assert len(set(path.chosen)) == k
    assert [each for each in path.chosen if each in (*included, *forbidden)] == list(included)
    loss = reference.ridge_loss(x, path.chosen, x, 0.5)
    assert np.sum(x**2) - path.gains.sum() == pytest.approx(loss)
    assert loss < 1.01 * (np.sum(x**2) - forward_select(products_of(x), k, 0.5, rules=rules).gains.sum())


@pytest.mark.parametrize("ridge", [None, 0])
@pytest.mark.parametrize("k", [6, 20])
def test_very_wide_data_of_low_rank_is_spanned(ridge, k):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 6)) @ rng.normal(size=(6, 25_000))
    chosen = choose(x, k, ridge=ridge).indices
    assert (len(set(chosen)), np.linalg.matrix_rank(x[:, chosen])) == (k, 6)


@pytest.mark.parametrize("ridge", [None, 0])
def test_hundreds_of_columns_past_the_rank(ridge):
    selection = choose(correlated(120, 1200), 260, ridge=ridge)
    assert len(set(selection.indices.tolist())) == 260
    assert selection.details["relative_loss"] < 1e-6
    assert any("119 columns already reconstruct" in note for note in selection.notes)


def test_rank_one_updates_agree_with_a_fresh_fit():
    pool = Pool(products_of(correlated(30, 15)), np.arange(15))
    fit = SubsetFit(pool, np.arange(4), 0).consider(ALL)
    for slot, column in [(0, 9), (2, 0), (0, 12), (3, 9)]:
        assert fit.replace(slot, column)
    np.testing.assert_allclose(
        fit.exchange_gains(), SubsetFit(pool, fit.chosen, 0).consider(ALL).exchange_gains()
    )


def excess_over_brute_force(seed):
    x = reference.standardise(correlated(*[(30, 11), (9, 12)][seed % 2], seed))
    best = min(reference.subset_loss(x, subset) for subset in combinations(range(x.shape[1]), 4))
    return reference.subset_loss(x, choose(x, 4, ridge=0).indices) / best - 1


@pytest.mark.parametrize("seed", range(6))
def test_a_tiny_problem_gets_its_optimum(seed):
    assert excess_over_brute_force(seed) == pytest.approx(0, abs=1e-9)


def test_the_search_alone_comes_close_to_brute_force(monkeypatch):
    monkeypatch.setattr("featsel.rsr.solvers.swap._MOST_SUBSETS", 40)
    excess = [excess_over_brute_force(seed) for seed in range(20)]
    assert np.median(excess) < 1e-9
    assert np.mean(excess) < 0.005
    assert max(excess) < 0.05


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("shape", SHAPES)
def test_objective_is_the_loss_and_never_above_forward(seed, shape):
    raw = correlated(*shape, seed) * np.arange(1, shape[1] + 1) + 50
    x, selection = reference.standardise(raw), choose(raw, 5, ridge=0)
    assert selection.objective == pytest.approx(reference.subset_loss(x, selection.indices))
    assert selection.objective <= reference.subset_loss(x, reference.forward(x, 5)) * (1 + 1e-9)
    assert selection.converged


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", [(200, 40), (100, 300)])
@pytest.mark.parametrize("outlier_size", [0, 2, 5, 20, 1000])
def test_finds_planted_columns_despite_gross_outliers(seed, shape, outlier_size):
    x, truth = planted(*shape, 5, seed)
    if outlier_size:
        x[::20] = outlier_size * np.random.default_rng(seed).normal(size=x[::20].shape)
    assert set(choose(x, 5).indices.tolist()) == truth


def test_outliers_that_were_set_aside_are_named():
    x, _ = planted(200, 40, 5)
    x[[6, 49]] = 100 * np.random.default_rng(1).normal(size=(2, 40))
    assert "2 wild rows (row 7; row 50)" in choose(x, 5).notes[0]
    assert not choose(x, 5, keep_outliers=True).notes
    x, _ = planted(100, 300, 5)
    x[::20] = 2 * np.random.default_rng(0).normal(size=(5, 300))
    assert "5 rows that the others' pattern does not fit (row 1; row 21;" in choose(x, 5).notes[0]


@pytest.mark.parametrize("k", [10, 40])
def test_the_default_reconstructs_new_rows_of_wide_gene_data(k):
    shares = {"default": [], "no ridge": [], "random": []}
    for seed in range(3):
        rng = np.random.default_rng(seed)  # arrays of uneven brightness, and genes that are mostly at a floor
        x = correlated(150, 1500, seed, rank=4, noise=2) * rng.lognormal(0, 0.3, (150, 1))
        x = np.maximum(x / x.std(axis=0), np.where(np.arange(1500) % 4, -9, rng.uniform(0, 2, 1500)))
        x = x[:, x[:50].std(axis=0) > 0.01]
        train, test = (Dense((part - x[:50].mean(axis=0)) / x[:50].std(axis=0)) for part in (x[:50], x[50:]))
        choices = choose(x[:50], k).indices, choose(x[:50], k, ridge=0).indices, np.arange(k)
        for found, chosen in zip(shares.values(), choices, strict=True):
            found.append(held_out_shares(train, test, train.columns(chosen), test.columns(chosen), 0.3)[-1])
    assert np.mean(shares["default"]) > max(np.mean(shares["no ridge"]), np.mean(shares["random"]))


def test_prefixes_are_forward_selection_within_the_set():
    x = reference.standardise(correlated(50, 30))
    selection = choose(x, 6, ridge=0)
    order = selection.indices
    assert reference.forward(x[:, order], 6, x) == list(range(6))
    left = [np.sum(reference.residual(x, order[:k]) ** 2) / np.sum(x**2) for k in range(1, 7)]
    np.testing.assert_allclose(selection.history["unexplained"], left, atol=1e-6)


@pytest.mark.parametrize("k", [9, 10, 15, 40])
@pytest.mark.parametrize("ridge", [None, 0])
def test_carries_on_past_the_rank(k, ridge):
    x = correlated(10, 40)
    selection = choose(x, k, ridge=ridge)
    assert len(set(selection.indices.tolist())) == k
    assert selection.details["relative_loss"] < 1e-6
    assert any("9 columns already reconstruct" in note for note in selection.notes) == (k > 9)
    shuffle = np.random.default_rng(0).permutation(40)
    assert set(shuffle[choose(x[:, shuffle], k, ridge=ridge).indices]) == set(selection.indices)


def test_past_the_rank_a_weak_direction_is_not_given_up():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 30))
    x[:, 7] += 0.02 * rng.normal(size=40)
    assert choose(x, 5, ridge=0).details["relative_loss"] < 1e-6


@pytest.mark.parametrize("preserve", ["data", "clusters", "labels"])
@pytest.mark.parametrize("n", [9, 60])
def test_takes_one_of_two_identical_columns(preserve, n):
    x, labels = blobs(n, 12)
    chosen = choose(np.hstack([x, x]), 12, labels, preserve=preserve).indices
    assert sorted(chosen % 12) == list(range(12))
    assert sorted(choose(np.hstack([x, x]), 24, labels, preserve=preserve).indices) == list(range(24))


@pytest.mark.parametrize("preserve", ["clusters", "labels"])
def test_other_targets_find_the_columns_that_separate_groups(preserve):
    x, labels = blobs(150, 30, informative=8)
    assert set(choose(x, 4, labels, preserve=preserve).indices) <= set(range(8))


def test_rows_without_a_label_take_no_part_in_preserving_labels():
    x, labels = blobs(90, 20)
    partial = np.where(np.arange(90) < 60, labels, np.nan)
    selection = choose(x, 6, partial, preserve="labels")
    assert selection.features == choose(x[:60], 6, labels[:60], preserve="labels").features
    assert "30 rows with no label" in selection.notes[0]
