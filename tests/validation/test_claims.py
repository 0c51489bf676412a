"""What `select` and `evaluate` claim, with no signal and with an obvious one."""

import json
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import norm

from featsel.data.dataset import Dataset, Kind
from featsel.evaluation.run import evaluate
from featsel.evaluation.settings import EvaluateSettings
from featsel.io.saved.selection import load_selection
from featsel.predict.select import method_for, select
from featsel.predict.settings import SelectSettings
from featsel.targets.classes import Classes
from featsel.targets.numbers import Numbers
from featsel.validation.chance import ChanceTest
from featsel.validation.scores import mean_ratio
from tests.synthetic import save_csv


def dataset(x, y, who=None, **more):
    carried = {} if who is None else {"carried": {"who": who}, "kinds": {"who": Kind.SUBJECT}}
    return Dataset(x, labels=y, label_kind="numbers" if y.dtype.kind == "f" else "classes", **carried | more)


def related(rng, who, width=30):
    return rng.normal(size=(who.max() + 1, width))[who] + 0.4 * rng.normal(size=(len(who), width))


def design(name, rng):
    """Columns, a label that has nothing to do with them, what else is known, and the options."""
    if name == "rare":
        return rng.lognormal(size=(100, 30)), (np.arange(100) < 5).astype(int), {}, {}
    if name == "classes":
        return rng.normal(size=(48, 30)), np.arange(48) % 6, {}, {}
    if name == "walks":
        both = rng.normal(size=(200, 31)).cumsum(axis=0)
        return both[:, 1:], both[:, 0], {"ordered": True}, {}
    if name == "batches":
        batch = np.arange(90) % 3
        both = rng.normal(size=(90, 31)) * (1 + batch[:, None]) + 4 * (batch == 1)[:, None]
        return both[:, 1:], both[:, 0], {"carried": {"batch": batch}}, {"adjust": ("batch",)}
    who = np.repeat(*{"subjects": (range(12), 5), "mice": (range(6), 30), "pairs": (range(12), 2)}[name])
    y = {"subjects": who % 2, "mice": related(rng, who)[:, 0], "pairs": np.arange(len(who)) % 2}[name]
    return related(rng, who), y, {"who": who}, {}


DESIGNS = ("rare", "classes", "walks", "batches", "subjects", "mice", "pairs")


@pytest.mark.parametrize("name", DESIGNS)
def test_noise_seldom_passes_the_test_of_chance(name):
    passed = 0
    for seed in range(60):
        x, y, known, options = design(name, np.random.default_rng(seed))
        data = dataset(x, y, **known)
        passed += ChanceTest(method_for(data, SelectSettings(**options)).problem(data), 0).verdict().is_proven
    assert passed <= 6


@pytest.mark.parametrize("name", DESIGNS)
def test_an_obvious_column_is_found_and_noise_is_not(name):
    x, y, known, options = design(name, np.random.default_rng(0))
    assert not select(dataset(x, y, **known), SelectSettings(**options)).features
    x[:, 3] += 6 * x[:, 3].std() * (y / y.std() if y.dtype.kind == "f" else y)
    found = select(dataset(x, y, **known), SelectSettings(**options))
    assert (found.indices[0], found.unproven, found.held_out.p_value <= 0.05) == (3, False, True)


def test_the_p_value_is_that_of_every_split_of_the_labels():
    x, y = np.random.default_rng(2).uniform(size=(12, 5)), np.arange(12) % 2
    x[:, 0] += 0.5 * y
    z, data = (x - x.mean(axis=0)) / x.std(axis=0), dataset(x, y)
    best = np.array([np.abs(z[list(rows)].sum(axis=0)).max() for rows in combinations(range(12), 6)])
    exact = np.mean(best >= np.abs(y @ z).max() - 1e-9)
    found = ChanceTest(method_for(data, SelectSettings()).problem(data), 0).verdict().p_value
    assert 0.015 < exact < 0.08 and 0.8 * found == pytest.approx(exact, abs=0.015)


@pytest.mark.parametrize("rows", [4, 6, 8])
def test_too_few_samples_give_the_best_columns_as_unproven(cli, tmp_path, rows):
    x, y = np.random.default_rng(0).normal(size=(rows, 12)), np.arange(rows) % 2
    x[:, :3] += 100 * y[:, None]
    save_csv(tmp_path / "data.csv", x, y)
    assert "too few" in cli("select", "data.csv", "-o", "chosen.json").stderr
    saved = load_selection("chosen.json")
    assert saved.unproven and {*saved.indices} <= {0, 1, 2} and len(saved.indices) == 3


def test_a_given_k_on_noise_is_unproven_and_saves_its_figures(cli, tmp_path):
    save_csv(tmp_path / "data.csv", np.random.default_rng(0).normal(size=(60, 40)), np.arange(60) % 2)
    result = cli("select", "data.csv", "-k", 3, "--print", "json")
    saved = json.loads(result.stdout)
    assert list(saved["held_out"]) == ["measure", "score", "low", "high", "all_columns", "p_value"]
    assert saved["held_out"]["low"] < 0.5 < saved["held_out"]["high"]
    assert (saved["unproven"], len(saved["features"]), "unproven" in result.stderr) == (True, 3, True)


def test_pairs_are_compared_within_subjects_and_scored_as_single_rows():
    rng, who, y = np.random.default_rng(0), np.repeat(np.arange(15), 2), np.arange(30) % 2
    x = rng.normal(size=(30, 100))
    x[:, 0] = 20 * rng.normal(size=15)[who] + y + 0.1 * rng.normal(size=30)
    found = select(dataset(x, y, who), SelectSettings())
    assert (found.indices[0], found.unproven) == (0, False)
    assert found.held_out.score < 0.75


def test_the_question_is_what_columns_add_to_the_included_ones():
    x = np.random.default_rng(0).normal(size=(300, 10))
    y, settings = x[:, 0] ** 2 + x[:, 9] / 2, SelectSettings(include=("x0",))
    alone, beside = select(dataset(x[:, :9], y), settings), select(dataset(x, y), settings)
    assert (list(alone.indices), alone.held_out.p_value > 0.05, alone.held_out.score > 0.5) == (
        [0],
        True,
        True,
    )
    assert (list(beside.indices), beside.held_out.p_value <= 0.01) == ([0, 9], True)


@pytest.mark.parametrize("k", [None, 5])
def test_the_interval_covers_the_score_on_new_rows(k):
    y, covered, errors = np.arange(40) % 2, [], []
    for seed in range(20):
        x = np.random.default_rng(seed).normal(size=(40, 100))
        x[:, :10] += 0.9 * y[:, None]
        if (found := select(dataset(x, y), SelectSettings(k))).features:
            weights = x[y == 1].mean(axis=0)[found.indices] - x[y == 0].mean(axis=0)[found.indices]
            truth = norm.cdf(0.9 * weights[found.indices < 10].sum() / np.sqrt(2 * weights @ weights))
            covered.append(found.held_out.low <= truth <= found.held_out.high)
            errors.append(found.held_out.score - truth)
    assert len(covered) >= 10 and np.mean(covered) >= 0.9 and abs(np.mean(errors)) < 0.06


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_a_rows_influence_is_what_leaving_it_out_changes(classes):
    rng = np.random.default_rng(0)
    target = (
        Classes.of(rng.integers(classes, size=400), "y", ("y",))
        if classes
        else Numbers(rng.normal(size=(400, 2)))
    )
    predicted = target.outputs + rng.normal(size=target.outputs.shape)
    predicted -= predicted.mean(axis=1, keepdims=True) * bool(classes)

    def score(rows):
        part = target.subset(rows)
        return mean_ratio(part.tallies(predicted[rows], part.reference(None))[target.main_measure])

    changes = [score(np.arange(400)) - score(np.arange(400) != row) for row in range(20)]
    np.testing.assert_allclose(target.influences(predicted)[:20], changes, rtol=0.05, atol=2e-5)


def test_the_seed_and_the_order_of_rows_seldom_change_the_choice():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    x = rng.normal(size=(60, 400)) + np.outer(y, 2 / np.arange(1, 401) ** 0.5 * (np.arange(400) < 30))
    orders = [rng.permutation(60) for _ in range(4)]
    chosen = [set(select(dataset(x[at], y[at]), SelectSettings(seed=int(at[0]))).indices) for at in orders]
    assert np.mean([len(a & b) / len(a | b) for a, b in combinations(chosen, 2)]) >= 0.7


def test_evaluate_asks_what_columns_add_to_a_batch():
    x, y, known, options = design("batches", np.random.default_rng(0))

    def line(**more):
        return evaluate(dataset(x, y, **known), EvaluateSettings(("select",), (3,), **more)).results[0]

    assert line()["p_value"] < 0.01 and line(**options)["p_value"] > 0.05
    x[:, 0] += 2 * y
    found = line(**options)
    assert found["p_value"] < 0.01 and found["low"] < found["r2"] < found["high"]
