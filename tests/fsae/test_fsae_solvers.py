from itertools import combinations, repeat

import numpy as np
import pytest
from scipy import sparse

from featsel.data.moments import column_moments
from featsel.fsae.solvers import projection
from featsel.fsae.solvers.alternation import Diverged, alternate, select_units
from featsel.fsae.solvers.batches import draw_batches
from featsel.fsae.solvers.criterion import HITS, MISSES, build_criterion
from featsel.fsae.solvers.objective import AutoEncoder, Batch, Guide, gradient, objective
from featsel.fsae.solvers.start import Start, linear_start, measure_spread, principal_axes
from featsel.fsae.solvers.weighting import Weighting, unit_gains
from featsel.linalg import low_rank
from featsel.linalg.matrices import Dense
from featsel.linalg.neighbors import neighbor_graph
from featsel.linalg.scatter import class_scatter, graph_scatter

N, D, UNITS = 45, 6, 8
CLASSES = np.arange(N) % 3
PARTLY = np.where(np.arange(N) % 4 == 0, -1, CLASSES)
CRITERIA = {
    "class means": (CLASSES, "class-means"),
    "class neighbours": (CLASSES, "neighbors"),
    "class means, partly labelled": (PARTLY, "class-means"),
    "class neighbours, partly labelled": (PARTLY, "neighbors"),
    "laplacian": (None, "neighbors"),
    "laplacian walks": (None, "walks"),
}


def batch_for(criterion):
    inputs = np.random.default_rng(0).random((N, D)) + 0.3 * np.eye(D)[CLASSES]
    return Batch(inputs, build_criterion(inputs, *CRITERIA[criterion]))


def coder_for(recipe):
    random = np.random.default_rng(1)
    shapes = [(D, UNITS), UNITS, D] + [(UNITS, D)] * (recipe == "paper")
    return AutoEncoder(
        "sigmoid" if recipe == "paper" else "tanh", *(random.normal(0, 0.5, s) for s in shapes)
    )


def equation_9(coder, batch, guide):
    """From the definition, with n × n Laplacians."""
    before = batch.inputs @ coder.encoder + coder.bias
    if coder.decoder is None:
        hidden = np.tanh(before)
        rebuilt = hidden @ coder.encoder.T + coder.output_bias
    else:
        hidden = 1 / (1 + np.exp(-before))
        rebuilt = 1 / (1 + np.exp(-hidden @ coder.decoder - coder.output_bias))
    difference = batch.criterion.within(np.eye(N)) - guide.gamma * batch.criterion.between(np.eye(N))
    chosen = hidden[:, guide.selected]
    return (((batch.inputs - rebuilt) ** 2).sum() + guide.lam * np.trace(chosen.T @ difference @ chosen)) / 2


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_gradient_agrees_with_finite_differences(recipe, criterion):
    coder, batch, guide = coder_for(recipe), batch_for(criterion), Guide(1.7, 0.4, np.array([0, 3, 4]))
    for values, found in zip(coder.parameters, gradient(coder, batch, guide), strict=True):
        for place in np.ndindex(values.shape):
            kept, ends = values[place], []
            for step in (1e-5, -1e-5):
                values[place] = kept + step
                ends.append(equation_9(coder, batch, guide))
            values[place] = kept
            assert N * found[place] == pytest.approx((ends[0] - ends[1]) / 2e-5, rel=1e-5, abs=1e-5)
    hidden = coder.encode(batch.inputs)
    value = objective(coder.squared_error(hidden, batch.inputs), batch.criterion.scatter(hidden), guide)
    assert N * value == pytest.approx(equation_9(coder, batch, guide), rel=1e-5)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("kept", [1, 3, 6])
def test_selected_units_are_the_best_subset(criterion, kept):
    units = select_units(coder_for("tuned"), batch_for(criterion), kept, noise_floor=0)
    within, between = units.scatter
    ratios = {
        each: within[list(each)].sum() / between[list(each)].sum()
        for each in combinations(range(UNITS), kept)
    }
    assert tuple(sorted(units.best.chosen)) == min(ratios, key=ratios.get)
    assert units.best.gamma == pytest.approx(min(ratios.values()))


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


@pytest.mark.parametrize("start", [Start(0.5, True), Start(0.5, False), Start(None, True)])
@pytest.mark.parametrize("units", [D, 2 * D, 5 * D])
def test_linear_start_reconstructs_exactly(start, units):
    batch = batch_for("class means")
    encoder = linear_start(
        measure_spread(batch, *principal_axes(batch.inputs)), units, units // 2, start, 0
    ).encoder
    np.testing.assert_allclose(encoder @ encoder.T, np.eye(D), atol=1e-6)


def test_linear_start_has_the_least_trace_difference():
    batch = batch_for("class neighbours")
    spread = measure_spread(batch, *principal_axes(batch.inputs))
    gamma = 0.5 * np.trace(spread.within) / np.trace(spread.between)

    def difference(directions):
        within, between = batch.criterion.scatter(batch.inputs @ directions)
        return (within - gamma * between).sum()

    best = difference(linear_start(spread, 4, 2, Start(0.5, True), 0).encoder[:, :2])
    others = np.linalg.qr(np.random.default_rng(0).standard_normal((200, D, 2)))[0]
    assert best < min(map(difference, others))


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_joint_training_lowers_gamma_and_plain_training_the_error(recipe):
    batch, traces = batch_for("class means"), {0: [], 2: []}
    for lam, trace in traces.items():
        alternate(
            coder_for(recipe),
            batch,
            repeat(batch),
            lam=lam,
            kept=3,
            noise_floor=0,
            steps=100,
            watch=trace.append,
        )
    errors = [each.reconstruction for each in traces[0]]
    assert errors == sorted(errors, reverse=True) and errors[-1] < errors[0] / 2
    assert traces[2][-1].gamma < 0.7 * min(traces[2][0].gamma, traces[0][-1].gamma)


def test_divergence_is_an_error():
    batch = batch_for("class means")
    huge = Batch(batch.inputs * 1e200, batch.criterion)
    with pytest.raises(Diverged):
        alternate(coder_for("tuned"), batch, repeat(huge), lam=1, kept=3, noise_floor=0, steps=20)


def test_a_copy_of_a_unit_adds_nothing_to_distances():
    batch, coder = batch_for("class means"), coder_for("tuned")
    coder = AutoEncoder(
        "tanh", 0.1 * principal_axes(batch.criterion.within(batch.inputs))[0], np.zeros(D), coder.output_bias
    )
    which = [0, 0, 0, *range(1, D)]
    lengths = []
    for each in (coder, AutoEncoder("tanh", coder.encoder[:, which], coder.bias[which], coder.output_bias)):
        units = select_units(each, batch, len(each.bias), 0)
        output = units.hidden[:, units.best.chosen] * next(
            unit_gains(units, batch.criterion, [Weighting(0, 0.5)])
        )
        lengths.append(np.linalg.norm(output - output[0], axis=1))
    np.testing.assert_allclose(*lengths, rtol=0.01)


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
