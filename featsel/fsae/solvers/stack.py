"""Layers trained one on top of another, once every choice is made."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat

import numpy as np

from featsel.fsae.model import Layer, Network
from featsel.fsae.solvers.alternation import Checkpoint, Units, alternate
from featsel.fsae.solvers.network import next_inputs
from featsel.fsae.solvers.objective import AutoEncoder, Batch
from featsel.fsae.solvers.recipe import Recipe
from featsel.fsae.solvers.start import Start, linear_start, measure_spread, principal_axes, random_start
from featsel.fsae.solvers.weighting import Weighting, unit_gains

Advance = Callable[[np.ndarray], np.ndarray]
"""From the first layer's inputs to those of the layer in training."""

Watch = Callable[[int, Checkpoint], None]
"""Called with the layer's number. Steps of pre-training count up to 0 from below."""


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    layers: tuple[int, ...]
    keep: float
    steps: int
    seed: int
    lam: float
    graph: str
    start: Start
    weighting: Weighting | None
    unit_rows: bool

    def kept(self, units: int) -> int:
        return max(1, round(self.keep * units))


def train_stack(
    plan: Plan,
    sample: Batch,
    batches: Callable[[Advance], Iterator[Batch]] | None = None,
    watch: Watch = lambda *_: None,
) -> Network:
    """Train on `batches`, or on `sample` alone without them. Starts and selections come from `sample`."""
    recipe = plan.recipe
    network = Network((), recipe.activation, recipe.feeds_all_units, plan.unit_rows)
    for number, size in enumerate(plan.layers, 1):
        inputs = next_inputs(network, sample.inputs)
        center, factor = _standardizer(inputs) if recipe.tied else (np.zeros_like(inputs[0]), 1.0)
        rows = Batch((inputs - center) * factor, sample.criterion)
        stream = batches(partial(_advance, network, center, factor)) if batches else repeat(rows)
        coder, units = _train_layer(plan, size, rows, stream, partial(watch, number))
        weights, chosen = coder.encoder * factor, units.best.chosen
        is_raw = plan.weighting is None and not plan.unit_rows
        layer = Layer(
            weights,
            coder.bias - center @ weights,
            chosen,
            units.best.margins,
            np.zeros(len(chosen), np.float32) if is_raw else units.hidden.mean(axis=0)[chosen],
            next(unit_gains(units, rows.criterion, [plan.weighting])),
        )
        network = replace(network, layers=(*network.layers, layer))
    return network


def _train_layer(
    plan: Plan, size: int, rows: Batch, stream: Iterator[Batch], watch: Callable[[Checkpoint], None]
) -> tuple[AutoEncoder, Units]:
    recipe, kept = plan.recipe, plan.kept(size)
    train = partial(alternate, sample=rows, batches=stream, kept=kept, noise_floor=recipe.noise_floor)
    if recipe.tied:
        spread = measure_spread(rows, *principal_axes(rows.inputs))
        coder = linear_start(spread, size, kept, plan.start, plan.seed)
    else:
        coder, lead = (
            random_start(rows.inputs, size, np.random.default_rng(plan.seed)),
            recipe.pretraining_steps,
        )
        train(coder, lam=0, steps=lead, watch=lambda now: watch(now._replace(step=now.step - lead)))
    return coder, train(coder, lam=plan.lam, steps=plan.steps, watch=watch)


def _standardizer(inputs: np.ndarray) -> tuple[np.ndarray, float]:
    """The centre and the factor that give a total variance of 1."""
    return inputs.mean(axis=0), 1 / (float(inputs.var(axis=0).sum()) ** 0.5 or 1)


def _advance(below: Network, center: np.ndarray, factor: float, inputs: np.ndarray) -> np.ndarray:
    return (next_inputs(below, inputs) - center) * factor
