from itertools import combinations, repeat

import numpy as np
import pytest
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from featsel.data.moments import column_moments
from featsel.data.splits import Fold
from featsel.fsae.choices import neighbor_scores
from featsel.fsae.solvers import projection, tuned
from featsel.fsae.solvers.criterion import (
    DIFFERENCE,
    DISCRIMINANT,
    HITS,
    MISSES,
    Batch,
    Supervision,
    build_criterion,
    linear_start,
    scatter_matrices,
)
from featsel.fsae.solvers.descent import Adam, Diverged, draw_batches
from featsel.fsae.solvers.paper import AutoEncoder, SelectionTerm, alternate, gradient, objective
from featsel.linalg import low_rank
from featsel.linalg.matrices import Dense
from featsel.linalg.neighbors import neighbor_graph
from featsel.linalg.scatter import class_scatter, graph_scatter
from featsel.targets.numbers import Numbers

N, D, UNITS = 45, 6, 8
CLASSES = np.arange(N) % 3
PARTLY = np.where(np.arange(N) % 4 == 0, -1, CLASSES)


def numbers(values):
    return Supervision.of(Numbers.of(values, "y", ("y",)))


CRITERIA = {
    "class means": (Supervision(CLASSES), "class-means"),
    "class neighbours": (Supervision(CLASSES), "neighbors"),
    "class means, partly labelled": (Supervision(PARTLY), "class-means"),
    "class neighbours, partly labelled": (Supervision(PARTLY), "neighbors"),
    "like values, partly labelled": (numbers(np.where(PARTLY < 0, np.nan, np.arange(N) // 2)), "neighbors"),
    "laplacian": (None, "neighbors"),
    "laplacian walks": (None, "walks"),
}


def batch_for(criterion):
    inputs = np.random.default_rng(0).random((N, D)) + 0.3 * np.eye(D)[CLASSES]
    return Batch(inputs, build_criterion(inputs, *CRITERIA[criterion]))


def coder_for():
    random = np.random.default_rng(1)
    return AutoEncoder(*(random.normal(0, 0.5, shape) for shape in [(D, UNITS), UNITS, D, (UNITS, D)]))


def equation_9(coder, batch, term):
    """From the definition, with n × n Laplacians."""
    hidden = 1 / (1 + np.exp(-batch.inputs @ coder.encoder - coder.bias))
    rebuilt = 1 / (1 + np.exp(-hidden @ coder.decoder - coder.output_bias))
    difference = batch.criterion.within(np.eye(N)) - term.gamma * batch.criterion.between(np.eye(N))
    chosen = hidden[:, term.selected]
    return (((batch.inputs - rebuilt) ** 2).sum() + term.lam * np.trace(chosen.T @ difference @ chosen)) / 2


@pytest.mark.parametrize("criterion", CRITERIA)
def test_gradient_agrees_with_finite_differences(criterion):
    coder, batch, term = coder_for(), batch_for(criterion), SelectionTerm(1.7, 0.4, np.array([0, 3, 4]))
    for values, found in zip(coder, gradient(coder, batch, term), strict=True):
        for place in np.ndindex(values.shape):
            kept, ends = values[place], []
            for step in (1e-5, -1e-5):
                values[place] = kept + step
                ends.append(equation_9(coder, batch, term))
            values[place] = kept
            assert N * found[place] == pytest.approx((ends[0] - ends[1]) / 2e-5, rel=1e-5, abs=1e-5)
    hidden = coder.encode(batch.inputs)
    value = objective(coder.squared_error(hidden, batch.inputs), batch.criterion.scatter(hidden), term)
    assert N * value == pytest.approx(equation_9(coder, batch, term), rel=1e-5)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("kept", [1, 3, 6])
def test_selected_units_are_the_best_subset(criterion, kept):
    coder, batch = coder_for(), batch_for(criterion)
    best = alternate(coder, batch, repeat(batch), lam=1, kept=kept, steps=0)
    within, between = batch.criterion.scatter(coder.encode(batch.inputs))
    ratios = {
        each: within[list(each)].sum() / between[list(each)].sum()
        for each in combinations(range(UNITS), kept)
    }
    assert tuple(sorted(best.chosen)) == min(ratios, key=ratios.get)
    assert best.gamma == pytest.approx(min(ratios.values()))


@pytest.mark.parametrize("criterion", CRITERIA)
def test_laplacians_are_symmetric_and_never_negative(criterion):
    operators = batch_for(criterion).criterion
    for matrix in (operators.within(np.eye(N)), operators.between(np.eye(N))):
        np.testing.assert_allclose(matrix, matrix.T, atol=1e-6)
        np.testing.assert_allclose(matrix.sum(axis=1), 0, atol=1e-5)
        assert np.linalg.eigvalsh(matrix).min() > -1e-5
        assert "partly" not in criterion or not matrix[PARTLY < 0].any()


def test_criteria_agree_with_those_of_rank():
    inputs, fisher = batch_for("class means, partly labelled")
    expected = class_scatter(Dense(inputs), PARTLY)
    np.testing.assert_allclose(N * np.array(fisher.scatter(inputs)), expected, rtol=1e-5)
    expected = graph_scatter(Dense(inputs), neighbor_graph(inputs, 5))
    found = batch_for("laplacian").criterion.scatter(inputs)
    np.testing.assert_allclose(found.ratios(), expected.ratios(), rtol=1e-4)


def test_neighbour_graphs_join_the_nearest_hits_and_misses():
    inputs, criterion = batch_for("class neighbours")
    distances = ((inputs[:, None] - inputs) ** 2).sum(axis=2) + np.diag(np.full(N, np.inf))
    same = CLASSES[:, None] == CLASSES
    for laplacian, allowed, count in ((criterion.within, same, HITS), (criterion.between, ~same, MISSES)):
        edges = np.where(allowed, distances, np.inf).argsort(axis=1).argsort(axis=1) < count
        np.testing.assert_array_equal(laplacian(np.eye(N)) < 0, edges | edges.T)


def test_the_difference_start_has_the_least_trace_difference():
    batch = batch_for("class neighbours")
    spread = scatter_matrices(*batch)
    gamma = DIFFERENCE.gamma_share * np.trace(spread.within) / np.trace(spread.between)

    def difference(directions):
        within, between = batch.criterion.scatter(batch.inputs @ directions)
        return (within - gamma * between).sum()

    others = np.linalg.qr(np.random.default_rng(0).standard_normal((200, D, 2)))[0]
    assert difference(linear_start(spread, DIFFERENCE, 2)[0]) < min(map(difference, others))


def test_the_discriminant_start_is_fishers():
    batch = batch_for("class means")
    found = linear_start(scatter_matrices(*batch), DISCRIMINANT, 2)[0]
    expected = LinearDiscriminantAnalysis(solver="eigen").fit(batch.inputs, CLASSES).scalings_[:, :2]
    np.testing.assert_allclose(np.abs(found), np.abs(expected / np.linalg.norm(expected, axis=0)), atol=0.01)


def tuned_objective(coder, step, term):
    """From the definition, a row at a time."""
    total, units, output = 0.0, step.noisy, []
    for layer, linear in enumerate(coder.linear):
        units = units @ coder.weights[layer] + coder.biases[layer]
        units = np.hstack([units[:, :linear], np.maximum(units[:, linear:], 0)])
        output.append(units[:, : len(term.gains[layer])] * term.gains[layer])
        errors = (units @ coder.decoders[layer] - step.clean)[-(N // tuned.REBUILT_SHARE) :]
        total += tuned.RECONSTRUCTION[layer > 0] * tuned.REBUILT_SHARE / D * (errors**2).sum() / 2
    points = np.hstack(output)[: len(step.affinity)]
    points /= np.sqrt((points**2).sum(axis=1, keepdims=True) + tuned.LENGTH_FLOOR)
    for row, point in enumerate(points):
        picks = np.delete(np.exp(-term.precision / 2 * ((points - point) ** 2).sum(axis=1)), row)
        picks, alike = picks / picks.sum(), np.delete(step.affinity[row], row)
        if alike.any():
            total -= term.lam * (
                alike @ np.log(picks) / alike.sum() if step.attracts_all else np.log(alike @ picks)
            )
    return total


@pytest.mark.parametrize("attracts_all", [False, True])
@pytest.mark.parametrize("labels", [Supervision(np.append(CLASSES[:30], 7)), numbers(np.arange(N))])
def test_the_tuned_gradient_agrees_with_finite_differences(labels, attracts_all):
    random, sizes = np.random.default_rng(0), (7, 5, 4)
    coder = tuned.DenoisingAutoEncoder(
        [random.normal(0, 0.5, shape) for shape in zip((D, *sizes), sizes, strict=False)],
        [random.normal(0, 0.5, size) for size in sizes],
        [random.normal(0, 0.5, (size, D)) for size in sizes],
        linear=[2, 0, 4],
    )
    step = tuned.NoisyBatch(*random.standard_normal((2, N, D)), labels.affinity(), attracts_all)
    term = tuned.NeighborTerm(1.7, [random.random(count) for count in (3, 0, 2)], precision=5.0)
    for values, found in zip(coder.parameters, tuned.tuned_gradient(coder, step, term), strict=True):
        direction, ends = random.standard_normal(values.shape), []
        for move in (1e-6, -2e-6):
            values += move * direction
            ends.append(tuned_objective(coder, step, term))
        assert (found * direction).sum() == pytest.approx((ends[0] - ends[1]) / 2e-6, rel=1e-4)


def test_adam_is_the_published_rule():
    gradients = np.random.default_rng(0).standard_normal((20, 5))
    found, expected, mean, square = np.zeros(5), np.zeros(5), 0, 0
    adam = Adam([found])
    for age, each in enumerate(gradients, 1):
        mean, square = 0.9 * mean + 0.1 * each, 0.99 * square + 0.01 * each**2
        expected -= 0.01 * mean / (1 - 0.9**age) / np.sqrt(square / (1 - 0.99**age))
        adam.move([each.copy()], 0.01)
    np.testing.assert_allclose(found, expected)


def test_held_out_rows_are_judged_as_scikit_learn_would():
    train, test = np.random.default_rng(0).standard_normal((2, N, D)) + np.eye(D)[CLASSES]
    labelled, points, fold = PARTLY >= 0, np.vstack([train, test]), Fold(np.arange(N), np.arange(N, 2 * N))
    expected = KNeighborsClassifier(1).fit(train[labelled], PARTLY[labelled]).score(test, CLASSES)
    classes = Supervision(np.append(PARTLY, CLASSES))
    assert neighbor_scores(points, classes, fold)[1] / N == pytest.approx(expected)
    targets = numbers(np.tile(CLASSES, 2))
    expected = KNeighborsRegressor(5).fit(train, CLASSES).score(test, CLASSES)
    assert neighbor_scores(points, targets, fold)[1] / N == pytest.approx(expected, abs=1e-5)


def test_a_new_kind_of_target_guides_by_its_outputs():
    class Durations(Numbers):
        @property
        def outputs(self):
            assert self.known.all()
            return np.log(self.values)

    times = np.where(PARTLY < 0, np.nan, 1.0 + np.arange(N))
    found, expected = Supervision.of(Durations.of(times, "t", ("t",))), numbers(np.log(times))
    np.testing.assert_array_equal(found.outputs, expected.outputs)
    np.testing.assert_array_equal(found.strata < 0, PARTLY < 0)
    assert not found.outputs[PARTLY < 0].any() and found.outputs[PARTLY >= 0].std() == pytest.approx(1)


def test_joint_training_lowers_gamma_and_plain_training_the_error():
    batch, traces = batch_for("class means"), {0: [], 2: []}
    for lam, trace in traces.items():
        alternate(
            coder_for(),
            batch,
            repeat(batch),
            lam=lam,
            kept=3,
            steps=100,
            report=trace.append,
        )
    errors = [each.reconstruction for each in traces[0]]
    assert errors == sorted(errors, reverse=True) and errors[-1] < errors[0] / 2
    assert traces[2][-1].gamma < 0.7 * min(traces[2][0].gamma, traces[0][-1].gamma)


def test_divergence_is_an_error():
    batch = batch_for("class means")
    huge = Batch(batch.inputs * np.nan, batch.criterion)
    with pytest.raises(Diverged):
        alternate(coder_for(), batch, repeat(huge), lam=1, kept=3, steps=20)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape, exact_side", [((80, 30), 100), ((30, 80), 100), ((70, 60), 10)])
def test_projection_gives_the_principal_components(monkeypatch, form, shape, exact_side):
    monkeypatch.setattr(low_rank, "EXACT_SIDE", exact_side)
    x = np.random.default_rng(0).standard_normal(shape) * 0.8 ** np.arange(shape[1]) + 1e6
    fitted = projection.fit_projection(form(x), column_moments(x), "center", 5, 0)
    left, values, _ = np.linalg.svd(x - x.mean(axis=0))
    expected = left[:, :5] * values[:5] * np.sqrt(len(x) / (values[:5] ** 2).sum())
    np.testing.assert_allclose(np.abs(projection.project(fitted, form(x))), np.abs(expected), atol=1e-4)


@pytest.mark.parametrize("labelled", [0, 12, 990, 1000])
def test_batches_cover_every_row_and_always_hold_labels(labelled):
    classes = np.where(np.arange(1000) < labelled, np.arange(1000) % 4, -1) if labelled else None
    batches = draw_batches(1000, classes, 64, 10**6, seed=0)
    assert set(np.concatenate(batches)) == set(range(1000))
    assert all(len(set(rows)) == len(rows) <= 64 for rows in batches)
    assert not labelled or all((classes[rows] >= 0).sum() >= 12 for rows in batches)


def test_a_rare_class_reaches_the_sample():
    classes = (np.arange(10_000) >= 9_997).astype(int)
    (rows,) = draw_batches(len(classes), classes, 100, 1, seed=0)
    assert classes[rows].sum() == 3
