"""The tuned recipe: denoising layers that are trained together, on small batches.

The first layer opens with linear units, which start in closed form. Its other units are ReLU, and the
layers above read those. The top layer of several is linear again. These learnt units start at random,
and all are pushed to discriminate during a warm-up. The best by trace ratio are then selected, and only
they are pushed on. The two kinds of unit train apart, so that each finds its own way to the labels.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from featsel.fsae.model import Layer, Network
from featsel.fsae.solvers.batches import draw_sample
from featsel.fsae.solvers.criterion import build_criterion
from featsel.fsae.solvers.descent import Adam, Checkpoint, Diverged, Watch
from featsel.fsae.solvers.joint_objective import joint_gradient
from featsel.fsae.solvers.labels import Labels, rows_per_class
from featsel.fsae.solvers.noise import noisy_steps
from featsel.fsae.solvers.objective import Batch
from featsel.fsae.solvers.parts import Part, learnt_part, linear_part
from featsel.fsae.solvers.recipe import Plan
from featsel.linalg.scatter import Scatter, best_trace_ratio

_START_ROWS = 3000
_PROBE_ROWS = 1000
_CHECKPOINTS = 5
_WARM_UP = 0.05  # of the steps
_IDLE_FLOOR = (
    0.1  # of a typical unit's scatter within; without it units that hardly vary cost nothing and win
)


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def train_jointly(
    plan: Plan,
    inputs: np.ndarray,
    labels: Labels | None,
    watch: Watch | None = None,
    basis: np.ndarray | None = None,
) -> Network:
    """The layers, with gains that give the linear units and the learnt ones a total variance of 1 each.

    With the `basis` that made the inputs, noise follows the columns: see `noisy_steps`.
    """
    probe = _sample(plan, inputs, labels, _PROBE_ROWS)
    sample = probe if len(inputs) <= _PROBE_ROWS else _sample(plan, inputs, labels, _START_ROWS)
    linear = linear_part(plan, sample)
    for _ in _descend(linear, plan, inputs, labels):
        pass
    learnt = learnt_part(plan, linear, sample.inputs, rows_per_class(labels, len(inputs)), basis)
    selecting = int(np.ceil(_WARM_UP * learnt.steps)) if plan.lam else learnt.steps
    for done in _descend(learnt, plan, inputs, labels):
        if done == selecting:
            _select(learnt, probe)
        if watch and (learnt.steps - done) % max(1, learnt.steps // _CHECKPOINTS) == 0:
            for layer, now in enumerate(_measure(linear, learnt, probe, done), 1):
                watch(layer, now)
    if not all(np.isfinite(each).all() for part in (linear, learnt) for each in part.coder.parameters):
        raise Diverged
    return _merged(linear, learnt, probe, plan)


def rebalanced(network: Network, balance: float) -> Network:
    """The network with its learnt units `balance` times as large, beside the first layer's linear units."""
    first, *others = network.layers
    first = replace(first, gain=np.where(first.selected < first.linear, first.gain, balance * first.gain))
    return replace(network, layers=(first, *(replace(each, gain=balance * each.gain) for each in others)))


def _sample(plan: Plan, inputs: np.ndarray, labels: Labels | None, size: int) -> Batch:
    rows = draw_sample(len(inputs), labels, size, plan.seed)
    return Batch(inputs[rows], build_criterion(inputs[rows], labels and labels.take(rows), plan.graph))


def _descend(part: Part, plan: Plan, inputs: np.ndarray, labels: Labels | None) -> Iterator[int]:
    """Trains `part`, and pauses before each step and after the last with the number taken."""
    coder, adam = part.coder, Adam(part.coder.parameters)
    batches = noisy_steps(plan, part, inputs, labels)
    for done in range(part.steps):
        pull = part.pull
        yield done
        if part.pull is not pull:  # the units have changed places
            adam = Adam(coder.parameters)
        rate = part.rate * min((done + 1) / (_WARM_UP * part.steps), 1 - done / part.steps)
        adam.move(joint_gradient(coder, next(batches), part.pull), rate)
        for weights in coder.weights:
            weights *= 1 - rate * part.decay
    yield part.steps


def _select(part: Part, probe: Batch) -> None:
    """Moves the best units of each layer to its front, and leaves the pull on those alone."""
    coder = part.coder
    for layer, hidden in enumerate(part.encode(probe.inputs)):
        chosen = np.sort(_best(probe.criterion.scatter(hidden), part.kept[layer]))
        order = np.concatenate([chosen, np.delete(np.arange(hidden.shape[1]), chosen)])
        above = coder.weights[layer + 1 : layer + 2]
        for by_unit in (coder.weights[layer].T, coder.biases[layer], coder.decoders[layer], *above):
            by_unit[...] = by_unit[order]
    part.pull = part.pull._replace(
        gains=[gain[:kept] for gain, kept in zip(part.pull.gains, part.kept, strict=True)]
    )


def _best(scatter: Scatter, count: int) -> np.ndarray:
    if not count:
        return np.arange(0)
    floored = Scatter(scatter.within + _IDLE_FLOOR * scatter.within.mean(), scatter.between)
    return best_trace_ratio(floored, count).chosen


def _pulled_units(linear: Part, learnt: Part, probe: Batch) -> list[np.ndarray]:
    """For each layer, the units that have a gain."""
    (straight,), units = linear.encode(probe.inputs), learnt.encode(probe.inputs)
    first, *others = (each[:, : len(gain)] for each, gain in zip(units, learnt.pull.gains, strict=True))
    return [np.hstack([straight, first]), *others]


def _gamma(scatter: Scatter) -> float:
    return best_trace_ratio(scatter, len(scatter.within)).gamma


def _measure(linear: Part, learnt: Part, probe: Batch, step: int) -> Iterator[Checkpoint]:
    part = learnt if any(learnt.kept) else linear
    inputs, pulled = probe.inputs @ part.view, _pulled_units(linear, learnt, probe)
    for hidden, decoder, units in zip(part.coder.encode(inputs), part.coder.decoders, pulled, strict=True):
        error = float(np.square(hidden @ decoder - inputs).sum() / (np.square(inputs).sum() or 1))
        yield Checkpoint(step, error, _gamma(probe.criterion.scatter(units)))


def _merged(linear: Part, learnt: Part, probe: Batch, plan: Plan) -> Network:
    """Both parts as one network that reads the inputs as they are."""
    (straight,), hidden = linear.encode(probe.inputs), learnt.encode(probe.inputs)
    count, weights, biases = straight.shape[1], list(learnt.coder.weights), list(learnt.coder.biases)
    gains = learnt.sized_gains(hidden)
    weights[0] = np.hstack([linear.view @ linear.coder.weights[0], learnt.view @ weights[0]])
    weights[1:2] = (np.pad(each, ((count, 0), (0, 0))) for each in weights[1:2])
    biases[0] = np.hstack([linear.coder.biases[0], biases[0]])
    hidden[0], gains[0] = (
        np.hstack([straight, hidden[0]]),
        np.hstack([*linear.sized_gains([straight]), gains[0]]),
    )
    layers = []
    for layer, (units, gain) in enumerate(zip(hidden, gains, strict=True)):
        within, between = probe.criterion.scatter(units)
        # Only with λ = 0 are there more linear units than places, and then they compete for them.
        chosen = _best(Scatter(within[: len(gain)], between[: len(gain)]), plan.kept(plan.layers[layer]))
        scores = _gamma(Scatter(within[chosen], between[chosen])) * between - within
        chosen = chosen[np.argsort(-scores[chosen], kind="stable")]
        center, straight_units = units.mean(axis=0)[chosen], learnt.coder.linear[layer] if layer else count
        layers.append(
            Layer(weights[layer], biases[layer], chosen, scores, center, gain[chosen], straight_units)
        )
    return Network(tuple(layers), "relu", feeds_all_units=True, unit_rows=False)
