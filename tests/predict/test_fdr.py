from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from featsel.data.dataset import Dataset, Kind
from featsel.data.matrix import Block, RowBlocks
from featsel.data.splits import Splitter
from featsel.linalg.matrices import Dense
from featsel.predict.dummies import Dummies
from featsel.predict.select import select
from featsel.predict.settings import SelectSettings
from featsel.selection.solution import NO_RULES, Rules
from featsel.validation.null import Design


def numbers(x, y, **more):
    return Dataset(x, labels=y, label_kind="numbers", **more)


def found(data, q=0.1, **settings):
    return {feature.name for feature in select(data, SelectSettings(fdr=q, **settings)).features}


def three_true(n=200, d=60, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, d))
    return x, x[:, :3] @ [1, -1, 1] + 0.5 * rng.normal(size=n), rng


def share_with_any(draw, draws=20):
    return np.mean([bool(found(draw(np.random.default_rng(seed)))) for seed in range(draws)])


@pytest.mark.parametrize("subjects", [None, np.repeat(np.arange(8), [1, 2, 3, 4, 5, 5, 4, 6])])
def test_a_dummy_gains_what_least_squares_says(subjects):
    rng, splitter = np.random.default_rng(0), Splitter(np.zeros(30, int), subjects)
    x, target = rng.normal(size=(30, 7)), rng.normal(size=(30, 2))
    basis, ranks = np.linalg.qr(np.column_stack([np.ones(30), x[:, :3]]))[0], np.array([1, 2, 4])
    design = Design.of(target, splitter, None)
    shares = next(Dummies(Dense(x), NO_RULES, design, 5).shares(basis, ranks, 1))
    (moved,) = design.rearranged(np.hstack([basis, design.y]), 1, np.random.default_rng(5))

    def left(columns):
        return np.linalg.lstsq(columns, moved[:, 4:])[1].sum()

    literal = [
        [1 - left(np.column_stack([moved[:, :r], c])) / left(moved[:, :r]) for c in x.T] for r in ranks
    ]
    np.testing.assert_allclose(shares, literal, atol=1e-10)


def test_a_dummy_category_gains_what_its_levels_do_less_their_charge():
    rng = np.random.default_rng(0)
    x, target = np.eye(4)[rng.integers(4, size=50)], rng.normal(size=(50, 1))
    x, target, rules = x - x.mean(axis=0), target - target.mean(), Rules(groups={0: np.arange(4)})
    design = Design.of(target, Splitter(np.zeros(50, int)), None)
    (share,) = next(Dummies(Dense(x), rules, design, 1).shares(np.ones((50, 1)), np.array([1]), 1))
    (moved,) = design.rearranged(target, 1, np.random.default_rng(1))
    assert share == pytest.approx(1 - np.linalg.lstsq(x[:, 1:], moved)[1] / np.sum(moved**2) - 2 * 2 / 50)


def test_the_false_share_holds_and_most_true_columns_are_found():
    false, power = [], []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(200, 150))
        chosen = found(numbers(x, 0.4 * x[:, :10].sum(axis=1) + rng.normal(size=200)))
        true = chosen & {f"x{j}" for j in range(10)}
        false.append(1 - len(true) / len(chosen))
        power.append(len(true) / 10)
    assert np.mean(false) <= 0.1
    assert np.mean(power) >= 0.9


def test_a_column_that_only_follows_a_factor_is_not_discovered():
    def draw(rng):
        x = rng.normal(size=(100, 3)) @ rng.normal(size=(3, 500)) * 0.4 + rng.normal(size=(100, 500))
        loadings = np.linalg.svd(x, full_matrices=False)[2][0]
        return numbers(x, x @ np.sign(loadings) / 150 + rng.normal(size=100))

    assert select(draw(np.random.default_rng(0)), SelectSettings(fdr=0.1)).details["beat_chance"]
    assert share_with_any(draw) <= 0.15


def test_rare_values_that_meet_a_rare_class_by_chance_are_not_discovered():
    def draw(rng):
        x = rng.exponential(size=(150, 300)) * (rng.random((150, 300)) < 0.02)
        return Dataset(x, labels=rng.permutation(150) < 8)

    assert share_with_any(draw) <= 0.2


@pytest.mark.parametrize("named_by", ["subject", "id"])
def test_rows_of_one_subject_count_once(named_by):
    def draw(rng, named=True, effect=0):
        whose = np.repeat(np.arange(24), rng.integers(3, 12, 24))
        x = rng.normal(size=(24, 40))[whose] + 0.5 * rng.normal(size=(len(whose), 40))
        x[:, 0] += effect * (whose % 2)
        subject = {"carried": {"s": whose}, "kinds": {"s": Kind.SUBJECT}}
        naming = {"ids": whose} if named_by == "id" else subject
        return Dataset(x, labels=whose % 2, **(naming if named else {}))

    assert share_with_any(draw) <= 0.15
    assert share_with_any(lambda rng: draw(rng, named=False), 5) == 1
    assert "x0" in found(draw(np.random.default_rng(0), effect=4))


def test_an_effect_within_subjects_is_discovered():
    rng, whose = np.random.default_rng(0), np.repeat(np.arange(30), 2)
    x, after = 5 * rng.normal(size=(30, 50))[whose] + rng.normal(size=(60, 50)), np.arange(60) % 2
    x[:, 7] += 3 * after
    data = Dataset(x, labels=after, carried={"s": whose.astype(str)}, kinds={"s": Kind.SUBJECT})
    assert found(data, adjust=("s",)) == {"x7"}


def test_series_that_drift_by_chance_are_not_discovered_when_ordered():
    def draw(rng, ordered=True):
        noise = rng.normal(size=(330, 31))
        series = np.lib.stride_tricks.sliding_window_view(noise, 30, axis=0).mean(axis=2)
        return numbers(series[:, 1:], series[:, 0], ordered=ordered)

    assert share_with_any(draw) <= 0.2
    assert share_with_any(lambda rng: draw(rng, ordered=False), 5) == 1


def test_near_copies_are_one_discovery():
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(1000, 8))
    x = np.repeat(hidden, 5, axis=1) + 0.3 * rng.normal(size=(1000, 40))
    selection = select(
        numbers(x, hidden[:, 0] - hidden[:, 3] + rng.normal(size=1000)),
        SelectSettings(
            fdr=0.1,
        ),
    )
    groups = sorted(sorted([f.index, *(m.index for m in f.stands_for)]) for f in selection.features)
    assert groups == [[0, 1, 2, 3, 4], [15, 16, 17, 18, 19]]


def test_many_classes_several_targets_and_an_exact_fit():
    x, y, rng = three_true(300)
    true = {"x0", "x1", "x2"}
    assert found(Dataset(x, labels=x[:, :3].argmax(axis=1)), 0.02) == true
    assert found(numbers(x, np.column_stack([y, x[:, 9] + rng.normal(size=300)])), 0.02) == {*true, "x9"}
    x[:, 5] = y > 0
    assert found(Dataset(x, labels=y > 0)) == {"x5"}


@pytest.mark.parametrize("scale", ["standard", "minmax", "none"])
def test_dense_sparse_and_streamed_rows_agree(scale):
    x, y, _ = three_true()
    x = np.maximum(x, 0)
    blocks = RowBlocks(tuple(Block(50, part.copy) for part in np.split(x, 4)), 60)
    for form in (x, sparse.csr_array(x), blocks):
        assert found(numbers(form, y), 0.02, scale=scale) == {"x0", "x1", "x2"}


def test_categories_compete_and_many_levels_do_not_win_by_chance():
    x, y, rng = three_true(400, 10)
    levels = {name: rng.integers(count, size=400) for name, count in (("site", 4), ("town", 60), ("sex", 2))}
    carried = {name: codes.astype(str).astype(object) for name, codes in levels.items()}
    data = numbers(x, y + (levels["site"] == 2), carried=carried, kinds=dict.fromkeys(carried, Kind.CATEGORY))
    assert found(data, 0.02) == {"x0", "x1", "x2", "site"}
    assert found(replace(data, x=x[:, :0])) == {"site"}
    assert found(data, 0.02, include=("town",), forbid=("site",)) == {"town", "x0", "x1", "x2"}


def test_include_forbid_and_adjust():
    x, y, rng = three_true()
    x[:, 3] = x[:, 0] + 0.3 * rng.normal(size=200)
    data = numbers(x, y)
    assert found(data, 0.02, forbid=("x0",)) == {"x1", "x2", "x3"}
    assert found(data, 0.02, adjust=("x0",)) == {"x1", "x2"}
    selection = select(data, SelectSettings(fdr=0.02, include=("x9", "x1")))
    assert [feature.name for feature in selection.features][:2] == ["x9", "x1"]
    assert (len(selection.features), selection.details["discoveries"]) == (4, 2)


@pytest.mark.parametrize("shape", [(3, 1), (3, 9), (4, 2), (6, 40), (40, 1)])
def test_tiny_tables_of_noise_give_nothing(shape):
    rng = np.random.default_rng(1)
    assert not found(numbers(rng.normal(size=shape), rng.normal(size=shape[0])))


def test_a_wider_spread_in_a_small_class_is_no_discovery():
    labels, false = np.arange(100) < 20, []
    for seed in range(20):
        x = np.random.default_rng(seed).normal(size=(100, 200)) * (1 + 2 * labels[:, None])
        x[:, 0] += 7 * labels
        names = found(Dataset(x, labels=labels))
        assert "x0" in names
        false.append(1 - 1 / len(names))
    assert np.mean(false) <= 0.12


def test_replicates_give_what_their_means_do():
    who = np.repeat(np.arange(20), 3)
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(20, 200))[who] + 0.3 * rng.normal(size=(60, 200))
        x[:, 0] += 5 * (who % 2)
        replicates = Dataset(x, labels=who % 2, carried={"s": who}, kinds={"s": Kind.SUBJECT})
        means = Dataset(x.reshape(20, 3, -1).mean(axis=1), labels=np.arange(20) % 2)
        assert "x0" in found(replicates) & found(means)
