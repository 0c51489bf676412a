"""Iteratively reweighted least squares, for 0 < p ≤ 1."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from featsel.compute.progress import Progress, silent
from featsel.linalg.matrices import Scaled, squared_rows, weigh
from featsel.rsr.solvers.quasi_newton import QuasiNewton
from featsel.rsr.solvers.ridge import column_pulls, fit_ridge
from featsel.rsr.solvers.targets import Target
from featsel.selection.solution import Solution, by_score

TOL = 1e-3
MAX_ITER = 500
_ROW_FLOOR = 1e-7  # of the mean row norm: the least e, since a row that is fitted exactly has 1/e = ∞
_CHECK_EVERY = 4  # iterations between looks at the dropped columns
_SMALL_START = 0.1
_DEAD = 1e-6  # of the largest ‖wⱼ‖. For p < 1 such a row cannot come back
_SETTLED = 0.01  # of tol: the change in one iteration that ends a run with no certificate


class Iterate(NamedTuple):
    norms: np.ndarray
    """‖wⱼ‖"""
    loss: float
    bound: float = 0.0
    """The optimum is at least this."""


@dataclass(frozen=True)
class Problem:
    x: Scaled
    target: Target
    lam: float
    p: float

    def reweighted(self, start_small: bool = False) -> Iterator[Iterate]:
        """The published iteration, less the columns that have died.

        It starts from D = G = I as published. For p < 1 that favours columns that stand only for
        themselves; from a small W, those that stand for many others grow first.
        """
        n, width = self.x.shape
        active, d, e = np.arange(width), np.ones(width), np.ones(n)
        guess, floor = self._guess()
        if start_small:
            d, e = _SMALL_START * guess[:width] / self.lam, guess[width:]
        while True:
            fit = fit_ridge(self.x, self.target, self.lam, active, d, e, check_all=False)
            norms = np.zeros(width)
            norms[active] = d * fit.pulls
            norms[norms < _DEAD * max(norms.max(), _DEAD)] = 0
            yield Iterate(norms, float(fit.residuals.sum()))
            active = np.flatnonzero(norms)
            d, e = norms[active] ** (2 - self.p) / self.p, np.maximum(fit.residuals, floor)

    def accelerated(self) -> Iterator[Iterate]:
        """For p = 1: quasi-Newton steps on the same weights, with a dual bound."""
        width = self.x.shape[1]
        weights, floor = self._guess()
        steps = QuasiNewton(width, floor)
        for iteration in count():
            active, e = np.flatnonzero(weights[:width]), weights[width:]
            d = weights[active] / self.lam
            fit = fit_ridge(self.x, self.target, self.lam, active, d, e, iteration % _CHECK_EVERY == 0)
            pulls, norms = np.concatenate([np.full(width, np.nan), fit.residuals / e]), np.zeros(width)
            pulls[active], norms[active], bound = fit.pulls, d * fit.pulls, 0.0
            if fit.all_pulls is not None:
                pulls[:width] = fit.all_pulls
                bound = fit.alignment / pulls.max()  # Θ, shrunk until it is feasible
            yield Iterate(norms, float(fit.residuals.sum()), bound)
            weights = steps.step(weights, pulls, fit.alignment)

    def _guess(self) -> tuple[np.ndarray, float]:
        """(λD, e) if half of each row were left and the penalty took the other half; and the least e."""
        width, rows = self.x.shape[1], self.target.row_norms(self.x)
        floor = _ROW_FLOOR * float(rows.mean())
        return np.concatenate([np.full(width, rows.sum() / 2 / width), np.maximum(rows / 2, floor)]), floor


def lambda_max(x: Scaled, target: Target) -> float:
    """The least λ that gives W = 0 at p = 1."""
    norms = Target(target.matrix).row_norms(x)
    weights = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
    if target.matrix is None:
        return float(np.sqrt(squared_rows(x.gram(weights)).max()))
    return float(column_pulls(x, weigh(target.matrix, weights)).max())


def solve_irls(
    x: Scaled,
    target: Target,
    lam: float,
    p: float = 1,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    progress: Progress = silent,
    start_small: bool = False,
) -> Solution:
    """Minimise ‖T − XW‖₂,₁ + λ Σⱼ ‖wⱼ‖ᵖ, and score column j by ‖wⱼ‖.

    For p = 1 it ends when the duality gap is at most `tol` of the objective. For p < 1 there is no
    certificate, and it ends when an iteration gains less than `tol` / 100 of it. An iteration costs
    O(n a min(n, a)) for a active columns, and no d × d matrix is formed for wide data.
    """
    problem = Problem(x, target, lam, p)
    objectives: list[float] = []
    gaps: list[float] = []
    best, bound, converged = None, 0.0, False
    for iterate in islice(problem.accelerated() if p == 1 else problem.reweighted(start_small), max_iter):
        objective = iterate.loss + lam * float(np.sum(iterate.norms**p))
        previous = objectives[-1] if objectives else np.inf
        if objective <= previous:
            best = iterate
        objectives.append(min(objective, previous))
        bound = max(bound, iterate.bound)
        if p == 1:
            gaps.append(distance := max(1 - bound / objectives[-1], 0))
        else:
            distance = abs(previous / objective - 1) / _SETTLED
        if converged := bool(distance <= tol):
            break
        done = max(len(objectives) / max_iter, np.log(min(distance, 1)) / np.log(np.clip(tol, 1e-16, 0.5)))
        progress(f"irls, λ = {lam:.4g}", done, {"loss": objectives[-1]} | ({"gap": gaps[-1]} if gaps else {}))
    assert best is not None
    history, details = {"objective": objectives}, {"loss": best.loss}
    if gaps:
        history["gap"], details["gap"] = gaps, gaps[-1]
    return Solution(
        by_score(best.norms), best.norms, objectives[-1], len(objectives), converged, history, details
    )
