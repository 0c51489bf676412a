"""Iteratively reweighted least squares, for 0 < p ≤ 1."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from featsel.compute.runner import Progress, silent
from featsel.linalg.matrices import Scaled, squared_rows, weigh
from featsel.rsr.solvers.reweighting import Iterate, Reweighting
from featsel.rsr.solvers.ridge import column_pulls, fit_gram, fit_pooled, fit_ridge, own_residuals
from featsel.rsr.solvers.targets import Response
from featsel.selection.solution import Solution, by_score

TOL = 1e-3
MAX_ITER = 500
ROW_FLOOR = 1e-7  # of the mean row norm: the least e
_SMALL_START = 0.1
_LEAST_WARM_ROW = 0.1  # of the cold start's e: a weight near zero is slow to grow back
_POOLED_TOL = 0.5  # of tol, which leaves the other half to the row weights
_MOST_POOLED_STEPS = 100


class Irls:
    """Minimises ‖T − XW‖₂,₁ + λ Σⱼ ‖wⱼ‖ᵖ at one λ after another, each helped by those before."""

    def __init__(self, x: Scaled, target: Response, p: float = 1) -> None:
        self.x, self.target, self.p = x, target, p
        self.rows = Response(target.matrix).row_norms(x)
        self._floor = ROW_FLOOR * float(self.rows.mean())
        self._solved: dict[float, Iterate] = {}
        self._scatter: np.ndarray | None = None

    def lambda_max(self) -> float:
        """The least λ that gives W = 0 at p = 1."""
        e = self._floored(self.rows)
        if self.target.matrix is not None:
            return float(column_pulls(self.x, weigh(self.target.matrix, 1 / e)).max())
        self._scatter = self._scatter_under(e)
        return float(np.sqrt(squared_rows(self._scatter).max()) / e.sum())

    def solve(
        self,
        lam: float,
        tol: float = TOL,
        max_iter: int = MAX_ITER,
        progress: Progress = silent,
        start_small: bool = False,
    ) -> Solution:
        """Column j scores ‖wⱼ‖. No d × d matrix is formed for wide data.

        For p = 1 it ends when the duality gap is at most `tol` of the objective. For p < 1 there is no
        certificate, and it ends when an iteration gains less than `tol` / 100 of it.
        """
        problem = Reweighting(partial(fit_ridge, self.x, self.target), lam, self.p, self._floor)
        history: dict[str, list[float]] = {"objective": [], **({"gap": []} if self.p == 1 else {})}
        standings = islice(problem.until(tol, self._points(problem, tol, start_small)), max_iter)
        for steps, (self._solved[lam], objective, distance) in enumerate(standings, 1):
            history["objective"].append(objective)
            history.get("gap", []).append(distance)
            done = np.log(np.clip(distance, 1e-16, 1)) / np.log(np.clip(tol, 1e-16, 0.5))
            shown = {"loss": objective} | ({"gap": distance} if self.p == 1 else {})
            progress(f"irls, λ = {lam:.4g}", min(max(steps / max_iter, done), 1), shown)
        norms, details = self._solved[lam].norms, {"loss": float(self._solved[lam].residuals.sum())}
        details |= {"gap": distance} if self.p == 1 else {}
        return Solution(by_score(norms), norms, objective, steps, bool(distance <= tol), history, details)

    def _points(self, problem: Reweighting, tol: float, start_small: bool) -> Iterator[Iterate]:
        """The published start is D = G = I. For p < 1 that favours columns that stand only for
        themselves; from a small W, those that stand for many others grow first."""
        n, width = self.x.shape
        if self.p < 1 and not start_small:
            return problem.published(np.ones(width), np.ones(n))
        # As if half of each row were left, and the penalty took the other half.
        d, e = np.full(width, self.rows.sum() / 2 / width / problem.lam), self._floored(self.rows / 2)
        if self.p < 1:
            d *= _SMALL_START
        elif denser := [
            lam for lam in self._solved if lam < problem.lam
        ]:  # columns die faster than they revive
            near = self._solved[max(denser)]
            d, e = near.norms, np.maximum(near.residuals, _LEAST_WARM_ROW * e)
        return self._alternating(problem, d, e, tol) if self.target.matrix is None else problem.steps(d, e)

    def _alternating(
        self, problem: Reweighting, d: np.ndarray, e: np.ndarray, tol: float
    ) -> Iterator[Iterate]:
        """For tall data, where only new row weights cost a pass over X.

        With the rows' weights fixed up to a factor, the loss is bounded by one norm that the scatter gives.
        That bound is minimised, and then made tight again. Where rows are fitted exactly this stalls,
        and the iteration on all the weights takes over.
        """
        lam, gap = problem.lam, np.inf
        if self._scatter is None:  # any row weights will do to begin with, and the latest are free
            self._scatter = self._scatter_under(e)
        while True:
            pooled = replace(problem, fit=partial(fit_pooled, self._scatter), floor=len(e) * self._floor)
            points = pooled.steps(d, e.sum(keepdims=True))
            *_, inner = islice(pooled.until(_POOLED_TOL * tol, points), _MOST_POOLED_STEPS)
            (d, total), norms = pooled.weights_at(inner.best), np.zeros(len(d))
            active = np.flatnonzero(d)
            coefficients = fit_gram(self._scatter / total, lam, active, d[active])[0]
            norms[active] = np.sqrt(squared_rows(coefficients))
            point = Iterate(norms, own_residuals(self.x, active, coefficients))
            d, e = problem.weights_at(point)
            self._scatter = self._scatter_under(e)
            if self.p < 1:
                yield point
                continue
            slopes = (self._scatter - self._scatter[active].T @ coefficients) / e.sum()  # XᵀΘ
            bound = np.trace(slopes) / max(np.sqrt(squared_rows(slopes).max()) / lam, 1)
            yield point._replace(bound=float(bound))
            before, gap = gap, 1 - bound / problem.objective(point)
            if gap > before / 2:
                yield from problem.steps(d, np.maximum(e, _LEAST_WARM_ROW * self.rows / 2))

    def _scatter_under(self, e: np.ndarray) -> np.ndarray:
        return self.x.gram(e.sum() / e)

    def _floored(self, residuals: np.ndarray) -> np.ndarray:
        return np.maximum(residuals, self._floor)
