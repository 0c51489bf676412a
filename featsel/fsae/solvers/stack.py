"""The paper's recipe: sigmoid layers, each trained on the selected units of the one below."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import cycle

import numpy as np

from featsel.fsae.model import Layer, Network
from featsel.fsae.solvers.alternation import alternate
from featsel.fsae.solvers.batches import draw_batches, draw_sample
from featsel.fsae.solvers.criterion import build_criterion
from featsel.fsae.solvers.descent import Watch
from featsel.fsae.solvers.labels import Labels
from featsel.fsae.solvers.network import activate
from featsel.fsae.solvers.objective import AutoEncoder, Batch
from featsel.fsae.solvers.recipe import Plan
from featsel.fsae.solvers.start import PRINCIPAL, unit_gains

_SAMPLE_ROWS = 2000


def train_stack(plan: Plan, inputs: np.ndarray, labels: Labels | None, watch: Watch | None = None) -> Network:
    """The layers, with gains that weight their selected units."""
    n, strata = len(inputs), None if labels is None else labels.strata
    drawn = [
        draw_sample(n, labels, _SAMPLE_ROWS, plan.seed),
        *draw_batches(n, strata, plan.batch_rows, plan.pretraining_steps + plan.steps, plan.seed),
    ]
    criteria = [build_criterion(inputs[rows], labels and labels.take(rows), plan.graph) for rows in drawn]
    layers = []
    for number, size in enumerate(plan.layers, 1):
        sample = Batch(inputs[drawn[0]], criteria[0])
        batches = map(partial(_batch, inputs), cycle(zip(drawn[1:], criteria[1:], strict=True)))
        coder = random_start(sample.inputs, size, np.random.default_rng(plan.seed))
        train = partial(alternate, coder, sample, batches, kept=plan.kept(size))
        train(lam=0, steps=plan.pretraining_steps, watch=_reporter(watch, number, plan.pretraining_steps))
        best = train(lam=plan.lam, steps=plan.steps, watch=_reporter(watch, number, 0))
        inputs = activate(inputs, coder.encoder[:, best.chosen], coder.bias[best.chosen], "sigmoid")
        hidden = inputs[drawn[0]]
        scatter = sample.criterion.scatter(hidden)
        floor = PRINCIPAL.floor * float(scatter.within.sum()) or 1.0
        gains = unit_gains(scatter, hidden.var(axis=0), floor, PRINCIPAL.emphasis)
        layers.append(Layer(coder.encoder, coder.bias, best.chosen, best.margins, hidden.mean(axis=0), gains))
    return Network(tuple(layers), "sigmoid", feeds_all_units=False, unit_rows=False)


def _batch(inputs: np.ndarray, drawn: tuple) -> Batch:
    rows, criterion = drawn
    return Batch(inputs[rows], criterion)


def _reporter(watch: Watch | None, layer: int, lead: int) -> Callable:
    return lambda now: watch and watch(layer, now._replace(step=now.step - lead))


def random_start(inputs: np.ndarray, units: int, random: np.random.Generator) -> AutoEncoder:
    """Glorot's weights, and biases that start the output at the mean row."""
    width, mean = inputs.shape[1], inputs.mean(axis=0)
    encoder = random.standard_normal((width, units), np.float32) * (2 / (width + units)) ** 0.5
    inside = np.clip(mean, 0.01, 0.99)
    output_bias = np.log(inside / (1 - inside)) - encoder.sum(axis=1) / 2
    return AutoEncoder(encoder, -mean @ encoder, output_bias, encoder.T.copy())
