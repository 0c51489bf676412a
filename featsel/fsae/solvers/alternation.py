"""The paper's training loop: select units exactly, take gradient steps, and repeat."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from featsel.fsae.solvers.descent import Adam, Checkpoint, Diverged
from featsel.fsae.solvers.objective import AutoEncoder, Batch, Guide, gradient, objective
from featsel.linalg.scatter import Scatter, TraceRatio, best_trace_ratio

_RATE = 0.003  # for a layer of 1,000 inputs and units together; a smaller one takes longer steps
_STEPS_PER_ROUND = 20
_SETTLED = 1e-7


@np.errstate(over="ignore", invalid="ignore")
def alternate(
    coder: AutoEncoder,
    sample: Batch,
    batches: Iterator[Batch],
    *,
    lam: float,
    kept: int,
    steps: int,
    watch: Callable[[Checkpoint], None] = lambda _: None,
) -> TraceRatio:
    """Algorithm 2. Trains `coder` in place on `batches`, and selects its units on `sample`.

    With λ = 0 this is the plain auto-encoder. A round of steps that raises Eq. 9 is undone, and the
    steps shrink. It ends early once neither the reconstruction error nor γ moves: just after a
    selection the second term of Eq. 9 is zero, and would show nothing.
    """
    adam, rate = Adam(coder.parameters), _RATE * max(1, (1000 / sum(coder.encoder.shape)) ** 0.5)
    variance = float(sample.inputs.var(axis=0).sum()) or 1

    def measure(step: int) -> tuple[Scatter, TraceRatio, Checkpoint]:
        hidden = coder.encode(sample.inputs)
        scatter = sample.criterion.scatter(hidden)
        best = best_trace_ratio(scatter, kept)
        return (
            scatter,
            best,
            Checkpoint(step, coder.squared_error(hidden, sample.inputs) / variance, best.gamma),
        )

    scatter, best, now = measure(0)
    watch(now)
    has_been_finite = not steps
    for first in range(0, steps, _STEPS_PER_ROUND):
        guide, before = Guide(lam, now.gamma, np.sort(best.chosen)), coder.copy()
        for step in range(first + 1, min(first + _STEPS_PER_ROUND, steps) + 1):
            pace = min(1, step / 10, 3 * (steps + 1 - step) / steps)  # warms up, and ends at rest
            adam.move(gradient(coder, next(batches), guide), rate * pace)
        new_scatter, new_best, new = measure(step)
        rise = objective(variance * new.reconstruction, new_scatter, guide) - objective(
            variance * now.reconstruction, scatter, guide
        )
        is_finite = np.isfinite(rise) and all(np.isfinite(each).all() for each in coder.parameters)
        has_been_finite |= bool(is_finite)
        if not is_finite or rise > _SETTLED:
            for values, saved in zip(coder.parameters, before.parameters, strict=True):
                values[...] = saved
            adam, rate = Adam(coder.parameters), rate / 3
            watch(now._replace(step=step))
            continue
        is_settled = np.abs(np.subtract(new[1:], now[1:])).max() < _SETTLED
        scatter, best, now = new_scatter, new_best, new
        watch(now)
        if is_settled:
            break
    if not has_been_finite or not np.isfinite(now).all():
        raise Diverged
    return best
