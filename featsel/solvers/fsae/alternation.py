"""The training loop of both recipes: select units exactly, take gradient steps, and repeat."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from featsel.errors import FeatselError
from featsel.solvers.fsae.objective import AutoEncoder, Batch, Guide, gradient
from featsel.solvers.scores import Scatter, TraceRatio, best_trace_ratio

_STEPS_PER_SELECTION = 10
_SETTLED = 1e-7
_MOMENTUM = 0.9
_ADAM_RATE = 0.003
_ADAM_MEMORY = 0.99


class Units(NamedTuple):
    """A layer's units on some rows, and the best of them."""

    hidden: np.ndarray
    scatter: Scatter
    best: TraceRatio
    noise_unit: float
    """What floors are shares of: the scatter within of all units, over the copies of a direction."""


class Checkpoint(NamedTuple):
    step: int
    reconstruction: float
    """The squared error, as a share of the inputs' variance."""
    gamma: float


def select_units(coder: AutoEncoder, rows: Batch, kept: int, noise_floor: float) -> Units:
    hidden = coder.encode(rows.inputs)
    scatter = rows.criterion.scatter(hidden)
    if not np.isfinite(scatter).all():
        raise _divergence()
    width, units = coder.encoder.shape
    # The trace of the scatter between keeps this above zero where every class is a single point.
    noise_unit = float(scatter.within.sum() + 1e-4 * scatter.between.sum()) * min(1, width / units)
    floored = Scatter(scatter.within + noise_floor * noise_unit, scatter.between)
    return Units(hidden, scatter, best_trace_ratio(floored, kept), noise_unit)


@np.errstate(over="ignore", invalid="ignore")
def alternate(
    coder: AutoEncoder,
    sample: Batch,
    batches: Iterator[Batch],
    *,
    lam: float,
    kept: int,
    noise_floor: float,
    steps: int,
    watch: Callable[[Checkpoint], None] = lambda _: None,
) -> Units:
    """Algorithm 2. Trains `coder` in place on `batches`, and selects its units on `sample`.

    With λ = 0 this is the plain auto-encoder. It ends early once neither the reconstruction error
    nor γ moves: just after a selection the second term of Eq. 9 is zero, and would show nothing.
    """
    descend = _momentum(coder, lam) if coder.decoder is None else _adam(coder, steps)
    variance = float(sample.inputs.var(axis=0).sum()) * len(sample.inputs) or 1
    step, last = 0, np.full(2, np.inf)
    while True:
        units = select_units(coder, sample, kept, noise_floor)
        residual = coder.decode(units.hidden) - sample.inputs
        now = Checkpoint(step, float(np.vdot(residual, residual)) / variance, units.best.gamma)
        if not np.isfinite(now).all() or not all(np.isfinite(each).all() for each in coder.parameters):
            raise _divergence()
        watch(now)
        if step == steps or np.abs(last - now[1:]).max() < _SETTLED:
            return units
        guide, last = Guide(lam, now.gamma, np.sort(units.best.chosen)), np.array(now[1:])
        for _ in range(min(_STEPS_PER_SELECTION, steps - step)):
            step += 1
            descend(gradient(coder, next(batches), guide), step)


Descent = Callable[[list[np.ndarray], int], None]


def _momentum(coder: AutoEncoder, lam: float) -> Descent:
    """Unlike Adam, this leaves directions of little variance where the linear start put them."""
    rate = 2 / (3 + lam)  # inputs have a total variance of 1, which bounds the curvature by about 4 + λ
    velocities = [np.zeros_like(each) for each in coder.parameters]

    def descend(gradients: list[np.ndarray], step: int) -> None:
        for values, velocity, change in zip(coder.parameters, velocities, gradients, strict=True):
            velocity *= _MOMENTUM
            velocity += change
            values -= rate * velocity

    return descend


def _adam(coder: AutoEncoder, steps: int) -> Descent:
    averages = [(np.zeros_like(each), np.zeros_like(each)) for each in coder.parameters]
    full_rate = _ADAM_RATE * max(1, (1000 / sum(coder.encoder.shape)) ** 0.5)  # weights grow as layers shrink

    def descend(gradients: list[np.ndarray], step: int) -> None:
        unbiased = (1 - _ADAM_MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
        rate = full_rate * unbiased * min(1, step / 10, 3 * (steps + 1 - step) / steps)
        for values, (mean, square), change in zip(coder.parameters, averages, gradients, strict=True):
            mean += (1 - _MOMENTUM) * (change - mean)
            square += (1 - _ADAM_MEMORY) * (change * change - square)
            values -= rate * mean / (np.sqrt(square) + 1e-8)

    return descend


def _divergence() -> FeatselError:
    return FeatselError("training diverged, so there is no model; try a smaller --lambda or --scale standard")
