"""The paper's recipe: sigmoid layers, each trained by Eq. 9 on the selected units of the one below."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from featsel.fsae.model import Layer, Network, activate, slope
from featsel.fsae.solvers.criterion import (
    PRINCIPAL,
    Batch,
    Supervision,
    build_criterion,
    unit_gains,
)
from featsel.fsae.solvers.descent import (
    Adam,
    Checkpoint,
    Diverged,
    Reporter,
    TrainingPlan,
    draw_batches,
    draw_sample,
)
from featsel.linalg.matrices import squared_rows
from featsel.linalg.scatter import Scatter, TraceRatio, best_trace_ratio

_SELECTION_ROWS = 2000

_RATE = 0.003  # for a layer of 1,000 inputs and units together; a smaller one takes longer steps
_STEPS_PER_ROUND = 20
_SETTLED = 1e-7


class SelectionTerm(NamedTuple):
    """The selection term: λ/2 · tr(Hᵀ (L_w − γ L_b) H), over the selected units."""

    lam: float
    gamma: float
    selected: np.ndarray


class AutoEncoder(NamedTuple):
    """A sigmoid encoder and a sigmoid decoder."""

    encoder: np.ndarray
    bias: np.ndarray
    output_bias: np.ndarray
    decoder: np.ndarray

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        """The hidden units."""
        return activate(inputs, self.encoder, self.bias, "sigmoid")

    def decode(self, hidden: np.ndarray) -> np.ndarray:
        """The inputs as the hidden units rebuild them."""
        return activate(hidden, self.decoder, self.output_bias, "sigmoid")

    def squared_error(self, hidden: np.ndarray, inputs: np.ndarray) -> float:
        """The squared error of the reconstruction from `hidden`, per row."""
        return float(squared_rows(self.decode(hidden) - inputs).mean(dtype=np.float64))


def objective(squared_error: float, scatter: Scatter, term: SelectionTerm) -> float:
    """Eq. 9, divided by the number of rows."""
    differences = scatter.within - term.gamma * scatter.between
    return (squared_error + term.lam * float(differences[term.selected].sum())) / 2


def gradient(coder: AutoEncoder, batch: Batch, term: SelectionTerm) -> list[np.ndarray]:
    """The gradient of `objective`, for each of the coder's arrays."""
    inputs, criterion = batch
    hidden = coder.encode(inputs)
    rebuilt = coder.decode(hidden)
    at_output = (rebuilt - inputs) * slope(rebuilt, "sigmoid")
    at_hidden = at_output @ coder.decoder.T
    if term.lam:
        chosen = hidden.take(term.selected, axis=1)
        slopes = criterion.within(chosen) - term.gamma * criterion.between(chosen)
        at_hidden[:, term.selected] += term.lam * slopes
    at_hidden *= slope(hidden, "sigmoid") / len(inputs)
    at_output /= len(inputs)
    return [inputs.T @ at_hidden, at_hidden.sum(axis=0), at_output.sum(axis=0), hidden.T @ at_output]


def train_paper(
    plan: TrainingPlan, inputs: np.ndarray, labels: Supervision | None, report: Reporter | None = None
) -> Network:
    """Train one layer after another. Their gains weight the selected units."""
    n, strata = len(inputs), None if labels is None else labels.strata
    drawn = [
        draw_sample(n, labels, _SELECTION_ROWS, plan.seed),
        *draw_batches(n, strata, plan.batch_rows, plan.pretraining_steps + plan.steps, plan.seed),
    ]
    criteria = [build_criterion(inputs[rows], labels and labels.subset(rows), plan.graph) for rows in drawn]
    layers = []
    for number, size in enumerate(plan.layers, 1):
        sample = Batch(inputs[drawn[0]], criteria[0])
        batches = map(Batch, map(partial(inputs.take, axis=0), cycle(drawn[1:])), cycle(criteria[1:]))
        coder = _random_start(sample.inputs, size, np.random.default_rng(plan.seed))
        report_layer = partial(report or (lambda *_: None), number)
        train = partial(alternate, coder, sample, batches, kept=plan.kept(size), report=report_layer)
        train(lam=0, steps=plan.pretraining_steps, first_step=-plan.pretraining_steps)
        best = train(lam=plan.lam, steps=plan.steps)
        inputs = activate(inputs, coder.encoder[:, best.chosen], coder.bias[best.chosen], "sigmoid")
        hidden = inputs[drawn[0]]
        scatter = sample.criterion.scatter(hidden)
        floor = PRINCIPAL.floor * float(scatter.within.sum()) or 1.0
        gains = unit_gains(scatter, hidden.var(axis=0), floor, PRINCIPAL.emphasis)
        layers.append(Layer(coder.encoder, coder.bias, best.chosen, best.margins, hidden.mean(axis=0), gains))
    return Network(tuple(layers), "sigmoid", feeds_all_units=False, unit_rows=False)


def _random_start(inputs: np.ndarray, units: int, random: np.random.Generator) -> AutoEncoder:
    """Glorot's weights, and biases that start the output at the mean row."""
    width, mean = inputs.shape[1], inputs.mean(axis=0)
    encoder = random.standard_normal((width, units), np.float32) * (2 / (width + units)) ** 0.5
    inside = np.clip(mean, 0.01, 0.99)
    output_bias = np.log(inside / (1 - inside)) - encoder.sum(axis=1) / 2
    return AutoEncoder(encoder, -mean @ encoder, output_bias, encoder.T.copy())


@np.errstate(over="ignore", invalid="ignore")
def alternate(
    coder: AutoEncoder,
    sample: Batch,
    batches: Iterator[Batch],
    *,
    lam: float,
    kept: int,
    steps: int,
    first_step: int = 0,
    report: Callable[[Checkpoint], None] = lambda _: None,
) -> TraceRatio:
    """Algorithm 2. Trains `coder` in place on `batches`, and selects its units on `sample`.

    With λ = 0 this is the plain auto-encoder. A round of steps that raises Eq. 9 is undone, and the
    steps shrink. It ends early once neither the reconstruction error nor γ moves: just after a
    selection the second term of Eq. 9 is zero, and would show nothing.
    """
    adam, rate = Adam(coder), _RATE * max(1, (1000 / sum(coder.encoder.shape)) ** 0.5)
    variance = float(sample.inputs.var(axis=0).sum()) or 1

    def measure(step: int) -> tuple[Scatter, TraceRatio, Checkpoint]:
        hidden = coder.encode(sample.inputs)
        scatter = sample.criterion.scatter(hidden)
        best = best_trace_ratio(scatter, kept)
        error = coder.squared_error(hidden, sample.inputs) / variance
        return scatter, best, Checkpoint(first_step + step, error, best.gamma)

    scatter, best, now = measure(0)
    report(now)
    has_been_finite = not steps
    for first in range(0, steps, _STEPS_PER_ROUND):
        term, before = SelectionTerm(lam, now.gamma, np.sort(best.chosen)), [each.copy() for each in coder]
        for step in range(first + 1, min(first + _STEPS_PER_ROUND, steps) + 1):
            pace = min(1, step / 10, 3 * (steps + 1 - step) / steps)  # warms up, and ends at rest
            adam.move(gradient(coder, next(batches), term), rate * pace)
        new_scatter, new_best, new = measure(step)
        rise = objective(variance * new.reconstruction, new_scatter, term)
        rise -= objective(variance * now.reconstruction, scatter, term)
        is_finite = np.isfinite(rise) and all(np.isfinite(each).all() for each in coder)
        has_been_finite |= bool(is_finite)
        if not is_finite or rise > _SETTLED:
            for values, saved in zip(coder, before, strict=True):
                values[...] = saved
            adam, rate = Adam(coder), rate / 3
            report(now._replace(step=new.step))
            continue
        is_settled = np.abs(np.subtract(new[1:], now[1:])).max() < _SETTLED
        scatter, best, now = new_scatter, new_best, new
        report(now)
        if is_settled:
            break
    if not has_been_finite or not np.isfinite(now).all():
        raise Diverged
    return best
