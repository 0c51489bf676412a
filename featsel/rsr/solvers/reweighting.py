"""The two iterations on the IRLS weights, and when to stop them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from featsel.rsr.solvers.quasi_newton import QuasiNewton
from featsel.rsr.solvers.ridge import RidgeFit

_CHECK_EVERY = 4  # iterations between looks at the dropped columns
_DEAD = 1e-6  # of the largest ‖wⱼ‖. For p < 1 such a row cannot come back
_SETTLED = 0.01  # of tol: the change in one iteration that ends a run with no certificate


class Iterate(NamedTuple):
    norms: np.ndarray
    """‖wⱼ‖"""
    residuals: np.ndarray
    """The norm of each row's residual."""
    bound: float = 0.0
    """The optimum is at least this."""


class Standing(NamedTuple):
    best: Iterate
    objective: float
    distance: float
    """What `tol` limits: the duality gap for p = 1, and otherwise a multiple of the last change."""


@dataclass(frozen=True)
class Reweighting:
    fit: Callable[[float, np.ndarray, np.ndarray, np.ndarray, bool], RidgeFit]
    """Takes λ, the active columns, their D, the rows' e, and whether every column's pull is wanted."""
    lam: float
    p: float
    floor: float
    """The least e, since a row that is fitted exactly has 1/e = ∞."""

    def weights_at(self, point: Iterate) -> tuple[np.ndarray, np.ndarray]:
        """The D and e under which ridge regression has the objective's slope at `point`."""
        return point.norms ** (2 - self.p) / self.p, np.maximum(point.residuals, self.floor)

    def steps(self, d: np.ndarray, e: np.ndarray) -> Iterator[Iterate]:
        return self.accelerated(d, e) if self.p == 1 else self.published(d, e)

    def published(self, d: np.ndarray, e: np.ndarray) -> Iterator[Iterate]:
        """The paper's iteration, less the columns that have died."""
        while True:
            active, norms = np.flatnonzero(d), np.zeros(len(d))
            fit = self.fit(self.lam, active, d[active], e, False)
            norms[active] = d[active] * fit.pulls
            norms[norms < _DEAD * max(norms.max(), _DEAD)] = 0
            yield (point := Iterate(norms, fit.residuals))
            d, e = self.weights_at(point)

    def accelerated(self, d: np.ndarray, e: np.ndarray) -> Iterator[Iterate]:
        """For p = 1: quasi-Newton steps on the same weights, with a dual bound."""
        width, weights = len(d), np.concatenate([self.lam * d, e])
        steps = QuasiNewton(width, self.floor)
        for iteration in count():
            active, e = np.flatnonzero(weights[:width]), weights[width:]
            d = weights[active] / self.lam
            fit = self.fit(self.lam, active, d, e, iteration % _CHECK_EVERY == 0)
            pulls, norms = np.concatenate([np.full(width, np.nan), fit.residuals / e]), np.zeros(width)
            pulls[active], norms[active], bound = fit.pulls, d * fit.pulls, 0.0
            if fit.all_pulls is not None:
                pulls[:width] = fit.all_pulls
                bound = fit.alignment / pulls.max()  # Θ, shrunk until it is feasible
            yield Iterate(norms, fit.residuals, bound)
            weights = steps.step(weights, pulls, fit.alignment)

    def objective(self, point: Iterate) -> float:
        return float(point.residuals.sum() + self.lam * np.sum(point.norms**self.p))

    def until(self, tol: float, points: Iterator[Iterate]) -> Iterator[Standing]:
        """How matters stand after each of `points`, up to the first that is within `tol`."""
        best, least, bound = None, np.inf, 0.0
        for point in points:
            objective, previous, bound = self.objective(point), least, max(bound, point.bound)
            if best is None or objective <= least:
                best, least = point, objective
            distance = max(1 - bound / least, 0) if self.p == 1 else abs(previous / objective - 1) / _SETTLED
            yield Standing(best, least, distance)
            if distance <= tol:
                return
