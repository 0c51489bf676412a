"""The training loop of both recipes: select units exactly, take gradient steps, and repeat."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from featsel.fsae.solvers.descent import Adam, Momentum
from featsel.fsae.solvers.objective import AutoEncoder, Batch, Guide, gradient, objective
from featsel.linalg.scatter import Scatter, TraceRatio, best_trace_ratio

_STEPS_PER_ROUND = 10
_SETTLED = 1e-7


class Diverged(ArithmeticError):
    """No round of steps stayed finite."""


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

    With λ = 0 this is the plain auto-encoder. A round of steps that raises Eq. 9 is undone, and the
    steps shrink. It ends early once neither the reconstruction error nor γ moves: just after a
    selection the second term of Eq. 9 is zero, and would show nothing.
    """
    descent = Momentum(coder, lam) if coder.decoder is None else Adam(coder, steps)
    variance = float(sample.inputs.var(axis=0).sum()) or 1

    def measure(step: int) -> tuple[Units, float, Checkpoint]:
        units = select_units(coder, sample, kept, noise_floor)
        error = coder.squared_error(units.hidden, sample.inputs)
        return units, error, Checkpoint(step, error / variance, units.best.gamma)

    units, error, now = measure(0)
    watch(now)
    has_been_finite = not steps
    for first in range(0, steps, _STEPS_PER_ROUND):
        guide, before = Guide(lam, now.gamma, np.sort(units.best.chosen)), coder.copy()
        for step in range(first + 1, min(first + _STEPS_PER_ROUND, steps) + 1):
            descent.move(gradient(coder, next(batches), guide), step)
        new_units, new_error, new = measure(step)
        rise = objective(new_error, new_units.scatter, guide) - objective(error, units.scatter, guide)
        is_finite = np.isfinite(rise) and all(np.isfinite(each).all() for each in coder.parameters)
        has_been_finite |= bool(is_finite)
        if not is_finite or rise > _SETTLED:
            descent.back_off(before)
            watch(now._replace(step=step))
            continue
        is_settled = np.abs(np.subtract(new[1:], now[1:])).max() < _SETTLED
        units, error, now = new_units, new_error, new
        watch(now)
        if is_settled:
            break
    if not has_been_finite or not np.isfinite(now).all():
        raise Diverged
    return units
