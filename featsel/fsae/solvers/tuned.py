"""The tuned recipe: denoising layers that are trained together, on small batches.

The first layer opens with linear units, which start in closed form. Its other units are ReLU, and the
layers above read those. The top layer of several is linear again. These learnt units start at random,
and all are pushed to discriminate during a warm-up. The best by trace ratio are then selected, and only
they are pushed on. The two kinds of unit train apart, so that each finds its own way to the labels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featsel.fsae.model import Layer, Network, activate, slope
from featsel.fsae.solvers.criterion import (
    DISCRIMINANT,
    Batch,
    Supervision,
    build_criterion,
    linear_start,
    rows_per_class,
    scatter_matrices,
    walk_length,
)
from featsel.fsae.solvers.descent import (
    Adam,
    Checkpoint,
    Diverged,
    Reporter,
    TrainingPlan,
    draw_sample,
    shuffled_batches,
)
from featsel.fsae.solvers.projection import on_grid
from featsel.linalg.matrices import squared_rows
from featsel.linalg.neighbors import nearest_neighbors
from featsel.linalg.scatter import Scatter, best_trace_ratio
from featsel.selection.settings import NEIGHBORS

LENGTH_FLOOR = 0.1  # added to a row's squared length, so that an output of one unit is more than its sign
RECONSTRUCTION = 3.0, 0.2  # c times the inputs, for the first layer and for those above, which are narrower
REBUILT_SHARE = 4  # one row in so many is reconstructed, which nearly halves a step's products

MOST_LINEAR = 160  # later directions hold little but noise
_LINEAR_STEPS = 100  # at most: the start is good, and more or longer steps only fit the training rows
_LINEAR_RATE = 0.02  # of a typical weight
_LINEAR_PRECISION = 10.0
_LINEAR_NOISE = 0.04

_RATE = 0.01
_DECAY = 0.3
_PRECISION = 16.0
_LOWER_GAIN = 0.1  # of the selected units below the top layer, which are less finished
_LEAST_NOISE = 0.08
_SCARCE_NOISE = 0.7  # over the root of the rows in a class, as the error of a class mean is
_READ_SHARE = 0.9  # of the variance. The components past it would be drowned by the noise
_FEWEST_READ = 100
_WHITENING = 0.3
_FEW_ROWS, _MANY_ROWS = 3, 8  # for each input

_NOISE_ROWS = 1024  # of noise that is drawn once, since fresh noise would take as long as the step
_NOISE_REFRESH = 25
_NOISE_POWER = 1.5

_START_ROWS = 3000
_PROBE_ROWS = 1000
_CHECKPOINTS = 5
_WARM_UP = 0.05  # of the steps
_IDLE_FLOOR = 0.1  # of a typical scatter within; without it, units that hardly vary cost nothing and win


class DenoisingAutoEncoder(NamedTuple):
    """Layers that each read all units of the one below, and each have a linear decoder."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    decoders: list[np.ndarray]
    linear: list[int]
    """How many units of each layer, from the first, have no activation. The others are ReLU."""

    @property
    def parameters(self) -> list[np.ndarray]:
        """The arrays that training changes."""
        return [*self.weights, *self.biases, *self.decoders]

    def encode(self, inputs: np.ndarray) -> list[np.ndarray]:
        """The units of each layer."""
        units = []
        for weights, bias, linear in zip(self.weights, self.biases, self.linear, strict=True):
            units.append(inputs := activate(inputs, weights, bias, "relu", linear))
        return units


class NeighborTerm(NamedTuple):
    """The selection term, which rewards a row for picking a neighbour like itself."""

    lam: float
    gains: list[np.ndarray]
    """The factors of the selected units of each layer, which are its first."""
    precision: float
    """The inverse of the softmax's temperature."""

    def gather(self, hidden: list[np.ndarray]) -> np.ndarray:
        """The selected units of all layers side by side, times their gains."""
        return np.hstack([each[:, : len(gain)] * gain for each, gain in zip(hidden, self.gains, strict=True)])


class NoisyBatch(NamedTuple):
    """The rows of one step, with and without noise, and which of them should be alike."""

    noisy: np.ndarray
    clean: np.ndarray
    affinity: np.ndarray
    """aᵢⱼ among the leading rows. The rows after them have no label."""
    attracts_all: bool
    """Whether a row is drawn to all rows like it, with −Σⱼ aᵢⱼ log pᵢⱼ / Σⱼ aᵢⱼ, or to the nearest."""


def tuned_gradient(coder: DenoisingAutoEncoder, batch: NoisyBatch, term: NeighborTerm) -> list[np.ndarray]:
    """The gradient on one batch, for each of `coder.parameters`, of

        Σ over layers  c/2 ‖clean inputs − units @ decoder‖²  −  λ Σᵢ log Σⱼ aᵢⱼ pᵢⱼ

    aᵢⱼ says how alike rows i and j should be. pᵢⱼ is the chance that i picks j as its neighbour: a softmax
    of −distance² between their selected units H, as rows of length about 1. The gradient of that term at H
    is (L_w − L_b) H, as in Eq. 9, on graphs with weights aᵢⱼ pᵢⱼ and pᵢⱼ that follow the units as they learn.
    """
    hidden, labelled = coder.encode(batch.noisy), len(batch.affinity)
    at_output = term.gather(hidden)[:labelled]
    at_output = (
        _neighbor_gradient(at_output, batch, term.precision) if term.lam and labelled > 1 else 0 * at_output
    )
    rebuilt = slice(-max(1, len(batch.clean) // REBUILT_SHARE), None)
    gradients, at_units = [], np.zeros_like(hidden[-1])
    for layer in reversed(range(len(hidden))):
        units, decoder, gains = hidden[layer], coder.decoders[layer], term.gains[layer]
        weight = RECONSTRUCTION[layer > 0] * REBUILT_SHARE / batch.clean.shape[1]
        error = weight * (units[rebuilt] @ decoder - batch.clean[rebuilt])
        at_units[rebuilt] += error @ decoder.T
        below_count = at_output.shape[1] - len(gains)
        at_units[:labelled, : len(gains)] += at_output[:, below_count:] * (term.lam * gains)
        at_output = at_output[:, :below_count]
        at_units *= slope(units, "relu", coder.linear[layer])
        below = hidden[layer - 1] if layer else batch.noisy
        gradients.append((below.T @ at_units, at_units.sum(axis=0), units[rebuilt].T @ error))
        if layer:
            at_units = at_units @ coder.weights[layer].T
    return [each for kind in zip(*reversed(gradients), strict=True) for each in kind]


def _neighbor_gradient(output: np.ndarray, batch: NoisyBatch, precision: float) -> np.ndarray:
    lengths = np.sqrt(squared_rows(output) + LENGTH_FLOOR)[:, None]
    points = output / lengths
    # Every distance is under 2, so these exponentials stay within float32 without a shift.
    chances = (points * precision) @ points.T
    chances -= precision / 2 * (squared_rows(points) + 1)
    np.exp(chances, out=chances)
    np.fill_diagonal(chances, 0)
    alike = batch.affinity.astype(chances.dtype) if batch.attracts_all else chances * batch.affinity
    np.fill_diagonal(alike, 0)
    totals = alike.sum(axis=1, keepdims=True)
    alike /= totals + 1e-30
    chances *= (totals > 0) / chances.sum(axis=1, keepdims=True)
    alike -= chances
    # Each row of these weights sums to zero, so the Laplacian's degrees are the column sums alone.
    at_points = alike.sum(axis=0)[:, None] * points - alike @ points - alike.T @ points
    at_points -= points * np.einsum("ij,ij->i", at_points, points)[:, None]
    return at_points * (precision / lengths)


@dataclass
class UnitGroup:
    """The linear or the learnt units: what they read, and how they are trained."""

    coder: DenoisingAutoEncoder
    """Each layer's selected units come first."""
    term: NeighborTerm
    kept: list[int]
    """How many units of each layer are to be selected."""
    view: np.ndarray
    """The coder reads inputs @ view, whose columns have a mean variance of 1."""
    columns: np.ndarray | None
    """From the data's columns to what the coder reads, where the noise is to follow the columns."""
    noise: float
    """The noise on each input of the coder, as a share of their total spread."""
    steps: int
    rate: float
    decay: float = 0.0

    def encode(self, inputs: np.ndarray) -> list[np.ndarray]:
        """The units of each layer, from the inputs of the whole network."""
        return self.coder.encode(inputs @ self.view)

    def sized_gains(self, hidden: list[np.ndarray]) -> list[np.ndarray]:
        """The gains under which the selected of these units have a total variance of 1."""
        size = float(self.term.gather(hidden).var(axis=0).sum()) ** 0.5 or 1
        return [gain / size for gain in self.term.gains]


def linear_count(plan: TrainingPlan, rank: int) -> int:
    """How many units of the first layer are linear.

    They leave half of it to feed any layer above, and are all selected unless λ is 0.
    """
    first = plan.layers[0]
    room = first // 2 if plan.layers[1:] else first
    return min(rank, room, plan.kept(first), MOST_LINEAR) if plan.lam else min(rank, room)


def _linear_group(plan: TrainingPlan, sample: Batch) -> UnitGroup:
    rank, matrices = sample.inputs.shape[1], scatter_matrices(*sample)
    directions, gains = linear_start(matrices, plan.start, count := linear_count(plan, rank))
    # Each input is scaled by its typical weight. Steps of one size would otherwise undo what a start ignores.
    sizes = np.sqrt(np.square(directions).sum(axis=1) / max(count, 1) + 1e-3 / rank)
    view = _to_mean_variance(np.diag(sizes), sample.inputs)
    weights = directions / sizes[:, None]
    gains = gains * (sizes[0] / view[0, 0])
    products = weights.T @ view @ matrices.total @ view
    decoder = np.linalg.solve(products @ weights + 1e-6 * np.eye(count), products).astype(np.float32)
    return UnitGroup(
        DenoisingAutoEncoder([weights], [np.zeros(count, np.float32)], [decoder], [count]),
        NeighborTerm(plan.lam, [gains], _LINEAR_PRECISION),
        [count],
        view,
        None,
        _LINEAR_NOISE,
        steps=min(plan.steps, _LINEAR_STEPS) if plan.lam and count else 0,  # principal axes reconstruct best
        rate=_LINEAR_RATE,
    )


def _learnt_group(
    plan: TrainingPlan, linear: UnitGroup, inputs: np.ndarray, rows_per_class: float, basis: np.ndarray | None
) -> UnitGroup:
    count = linear.kept[0]
    if plan.start == DISCRIMINANT and count and len(inputs) < _FEW_ROWS * inputs.shape[1]:
        # So few rows cannot teach the learnt units what the discriminant found, so they start from it.
        view, basis = linear.view @ linear.coder.weights[0] * linear.term.gains[0], None
    else:
        view = _leading_inputs(inputs, reads_all=basis is not None)
    random, sizes = np.random.default_rng(plan.seed), [plan.layers[0] - count, *plan.layers[1:]]
    shapes = zip((view.shape[1], *sizes), sizes, strict=False)
    coder = DenoisingAutoEncoder(
        [random.standard_normal(shape, np.float32) * (0.5 / shape[0] ** 0.5) for shape in shapes],
        [np.zeros(size, np.float32) for size in sizes],
        [np.zeros((size, view.shape[1]), np.float32) for size in sizes],
        [0] * (len(sizes) - 1) + [sizes[-1] if sizes[1:] else 0],
    )
    kept = [max(plan.kept(plan.layers[0]) - count, 0), *map(plan.kept, plan.layers[1:])]
    gains = [
        np.full(size if some else 0, _LOWER_GAIN, np.float32) for size, some in zip(sizes, kept, strict=True)
    ]
    gains[-1][:] = 1
    return UnitGroup(
        coder,
        NeighborTerm(plan.lam, gains, _PRECISION),
        kept,
        _to_mean_variance(view, inputs),
        basis,
        max(_LEAST_NOISE, _SCARCE_NOISE / rows_per_class**0.5),
        steps=plan.steps if any(kept) else 0,
        rate=_RATE,
        decay=_DECAY,
    )


def _leading_inputs(inputs: np.ndarray, reads_all: bool) -> np.ndarray:
    """A view of the inputs of most variance, partly whitened where rows are plentiful."""
    variances = inputs.var(axis=0)
    whitening = _WHITENING * (not reads_all and len(inputs) >= _MANY_ROWS * inputs.shape[1])
    order = np.argsort(-variances, kind="stable")
    enough = int(np.searchsorted(np.cumsum(variances[order]), _READ_SHARE * variances.sum())) + 1
    read = np.sort(order if reads_all else order[: max(enough, _FEWEST_READ)])
    return np.diag((variances + 1e-5) ** (-whitening / 2))[:, read]


def _to_mean_variance(view: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    view = view.astype(np.float32)
    return view / (float((inputs @ view).var(axis=0).mean()) ** 0.5 or 1)


def _noisy_batches(
    plan: TrainingPlan, group: UnitGroup, inputs: np.ndarray, labels: Supervision | None
) -> Iterator[NoisyBatch]:
    """Batches for `group`, for ever. Half of the rows stay clean, as 1-NN will meet them so.

    Where the group knows the columns, a column's noise grows as its weights shrink, so that one which
    the network hardly uses is drowned. That acts as a group lasso on the columns.
    """
    random, width = np.random.default_rng(plan.seed), group.view.shape[1]
    bank = random.standard_normal((_NOISE_ROWS + plan.batch_rows, width), np.float32)
    noise = bank = bank * group.noise * width**0.5
    batches = _walk_batches(plan, inputs, random) if labels is None else _label_batches(plan, labels)
    inputs = inputs @ group.view
    for number, (rows, affinity) in enumerate(batches):
        if group.columns is not None and number % _NOISE_REFRESH == 0:
            noise = bank @ _noise_shape(group.columns, group.coder.weights[0])
        clean = inputs[rows]
        noisy, first = clean.copy(), random.integers(_NOISE_ROWS)
        noisy[::2] += noise[first : first + (len(rows) + 1) // 2]
        yield NoisyBatch(noisy, clean, affinity, plan.graph == "class-means")


def _noise_shape(basis: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What turns even noise on the inputs into noise that moves the units as far through every column."""
    axes = basis / np.linalg.norm(basis.astype(np.float64), axis=0)
    uses = np.linalg.norm(axes @ weights, axis=1)
    typical = np.sqrt(np.mean(uses**2))
    shaped = axes * ((typical / (uses + 0.1 * typical)) ** _NOISE_POWER)[:, None]
    return on_grid(np.linalg.cholesky(shaped.T @ shaped + 1e-6 * np.eye(axes.shape[1]))).T.astype(np.float32)


def _label_batches(plan: TrainingPlan, labels: Supervision) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for rows in shuffled_batches(len(labels.strata), labels.strata, plan.batch_rows, plan.seed):
        yield rows, labels.subset(rows[labels.strata[rows] >= 0]).affinity()


def _walk_batches(
    plan: TrainingPlan, inputs: np.ndarray, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pairs of rows: the two ends of a random walk among nearest neighbours."""
    n, neighbors = len(inputs), nearest_neighbors(inputs, NEIGHBORS)[0]
    for starts in shuffled_batches(n, None, plan.batch_rows // 2, plan.seed):
        ends = starts
        for _ in range(walk_length(n) if plan.graph == "walks" else 1):
            ends = neighbors[ends, random.integers(neighbors.shape[1], size=len(ends))]
        pairs = np.arange(2 * len(starts)) // 2
        yield np.column_stack([starts, ends]).ravel(), pairs[:, None] == pairs


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def train_tuned(
    plan: TrainingPlan,
    inputs: np.ndarray,
    labels: Supervision | None,
    report: Reporter | None = None,
    basis: np.ndarray | None = None,
) -> Network:
    """Train all layers. Their gains give the linear units and the learnt ones a total variance of 1 each.

    With the `basis` that made the inputs, noise follows the columns: see `_noisy_batches`.
    """
    probe = _sampled_batch(plan, inputs, labels, _PROBE_ROWS)
    sample = probe if len(inputs) <= _PROBE_ROWS else _sampled_batch(plan, inputs, labels, _START_ROWS)
    linear = _linear_group(plan, sample)
    for _ in _descend(linear, plan, inputs, labels):
        pass
    learnt = _learnt_group(plan, linear, sample.inputs, rows_per_class(labels, len(inputs)), basis)
    selecting = int(np.ceil(_WARM_UP * learnt.steps)) if plan.lam else learnt.steps
    for done in _descend(learnt, plan, inputs, labels):
        if done == selecting:
            _select(learnt, probe)
        if report and (learnt.steps - done) % max(1, learnt.steps // _CHECKPOINTS) == 0:
            for layer, now in enumerate(_measure(linear, learnt, probe, done), 1):
                report(layer, now)
    if not all(np.isfinite(each).all() for group in (linear, learnt) for each in group.coder.parameters):
        raise Diverged
    return _merged(linear, learnt, probe, plan)


def _sampled_batch(plan: TrainingPlan, inputs: np.ndarray, labels: Supervision | None, size: int) -> Batch:
    rows = draw_sample(len(inputs), labels, size, plan.seed)
    return Batch(inputs[rows], build_criterion(inputs[rows], labels and labels.subset(rows), plan.graph))


def _descend(
    group: UnitGroup, plan: TrainingPlan, inputs: np.ndarray, labels: Supervision | None
) -> Iterator[int]:
    """Trains `group`, and pauses before each step and after the last with the number taken."""
    coder, adam = group.coder, Adam(group.coder.parameters)
    batches = _noisy_batches(plan, group, inputs, labels)
    for done in range(group.steps):
        term = group.term
        yield done
        if group.term is not term:  # the units have changed places
            adam = Adam(coder.parameters)
        rate = group.rate * min((done + 1) / (_WARM_UP * group.steps), 1 - done / group.steps)
        adam.move(tuned_gradient(coder, next(batches), group.term), rate)
        for weights in coder.weights:
            weights *= 1 - rate * group.decay
    yield group.steps


def _select(group: UnitGroup, probe: Batch) -> None:
    """Moves the best units of each layer to its front, and leaves only those in the selection term."""
    coder = group.coder
    for layer, hidden in enumerate(group.encode(probe.inputs)):
        chosen = np.sort(_best(probe.criterion.scatter(hidden), group.kept[layer]))
        order = np.concatenate([chosen, np.delete(np.arange(hidden.shape[1]), chosen)])
        above = coder.weights[layer + 1 : layer + 2]
        for by_unit in (coder.weights[layer].T, coder.biases[layer], coder.decoders[layer], *above):
            by_unit[...] = by_unit[order]
    gains = [gain[:kept] for gain, kept in zip(group.term.gains, group.kept, strict=True)]
    group.term = group.term._replace(gains=gains)


def _best(scatter: Scatter, count: int) -> np.ndarray:
    if not count:
        return np.arange(0)
    floored = Scatter(scatter.within + _IDLE_FLOOR * scatter.within.mean(), scatter.between)
    return best_trace_ratio(floored, count).chosen


def _output_units(linear: UnitGroup, learnt: UnitGroup, probe: Batch) -> list[np.ndarray]:
    """For each layer, the units that have a gain."""
    (linear_units,), units = linear.encode(probe.inputs), learnt.encode(probe.inputs)
    first, *others = (each[:, : len(gain)] for each, gain in zip(units, learnt.term.gains, strict=True))
    return [np.hstack([linear_units, first]), *others]


def _gamma(scatter: Scatter) -> float:
    return best_trace_ratio(scatter, len(scatter.within)).gamma


def _measure(linear: UnitGroup, learnt: UnitGroup, probe: Batch, step: int) -> Iterator[Checkpoint]:
    group = learnt if any(learnt.kept) else linear
    inputs, outputs = probe.inputs @ group.view, _output_units(linear, learnt, probe)
    for hidden, decoder, units in zip(group.coder.encode(inputs), group.coder.decoders, outputs, strict=True):
        error = float(np.square(hidden @ decoder - inputs).sum() / (np.square(inputs).sum() or 1))
        yield Checkpoint(step, error, _gamma(probe.criterion.scatter(units)))


def _merged(linear: UnitGroup, learnt: UnitGroup, probe: Batch, plan: TrainingPlan) -> Network:
    """Both groups as one network that reads the inputs as they are."""
    (linear_units,), hidden = linear.encode(probe.inputs), learnt.encode(probe.inputs)
    count, weights, biases = linear_units.shape[1], list(learnt.coder.weights), list(learnt.coder.biases)
    gains = learnt.sized_gains(hidden)
    weights[0] = np.hstack([linear.view @ linear.coder.weights[0], learnt.view @ weights[0]])
    weights[1:2] = (np.pad(each, ((count, 0), (0, 0))) for each in weights[1:2])
    biases[0] = np.hstack([linear.coder.biases[0], biases[0]])
    hidden[0] = np.hstack([linear_units, hidden[0]])
    gains[0] = np.hstack([*linear.sized_gains([linear_units]), gains[0]])
    layers = []
    for layer, (units, gain) in enumerate(zip(hidden, gains, strict=True)):
        within, between = probe.criterion.scatter(units)
        # Only with λ = 0 are there more linear units than places, and then they compete for them.
        chosen = _best(Scatter(within[: len(gain)], between[: len(gain)]), plan.kept(plan.layers[layer]))
        scores = _gamma(Scatter(within[chosen], between[chosen])) * between - within
        chosen = chosen[np.argsort(-scores[chosen], kind="stable")]
        center, plain = units.mean(axis=0)[chosen], learnt.coder.linear[layer] if layer else count
        layers.append(Layer(weights[layer], biases[layer], chosen, scores, center, gain[chosen], plain))
    return Network(tuple(layers), "relu", feeds_all_units=True, unit_rows=False)
