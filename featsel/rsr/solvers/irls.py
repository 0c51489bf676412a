"""Iteratively reweighted least squares, for 0 < p ≤ 1. Each step is the weighted ridge regression

    minimise  Σᵢ ‖tᵢ − xᵢW‖² / eᵢ + λ Σⱼ ‖wⱼ‖² / Dⱼ

Its multipliers are Θ = diag(1/e) (T − XW), and wⱼ = Dⱼ xⱼᵀΘ / λ. A column's dual norm is ‖xⱼᵀΘ‖ / λ, and
a row's is ‖θᵢ‖. At the optimum for p = 1 none is above 1.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from featsel.compute.runner import Progress, silent
from featsel.linalg.matrices import ALL, Scaled, squared_rows, weigh
from featsel.rsr.solvers.response import Response, column_strips
from featsel.selection.solution import Solution, by_score

TOL = 1e-3
MAX_ITER = 500
ROW_FLOOR = 1e-7  # of the mean row norm: the least e
_SMALL_START = 0.1
_LEAST_WARM_ROW = 0.1  # of the cold start's e: a weight near zero is slow to grow back
_POOLED_TOL = 0.5  # of tol, which leaves the other half to the row weights

_CHECK_EVERY = 4  # iterations between looks at the dropped columns
_NEGLIGIBLE = 1e-6  # of the largest ‖wⱼ‖. For p < 1 such a row cannot come back
_SETTLED = 0.01  # of tol: the change in one iteration that ends a run with no certificate

_LBFGS_PAIRS = 10
_BACKTRACK = 0.3
_MOST_SHRINK = 0.2  # of a row's weight in one step: F is steep as it nears zero


class Irls:
    """Minimises ‖T − XW‖₂,₁ + λ Σⱼ ‖wⱼ‖ᵖ at one λ after another, each helped by those before."""

    def __init__(self, x: Scaled, response: Response, p: float = 1) -> None:
        self.x, self.response, self.p = x, response, p
        self.rows = Response(response.matrix).row_norms(x)
        self._floor = ROW_FLOOR * float(self.rows.mean())
        self._solved: dict[float, Iterate] = {}
        self._scatter: np.ndarray | None = None

    def lambda_max(self) -> float:
        """The least λ that gives W = 0 at p = 1."""
        e = np.maximum(self.rows, self._floor)
        if self.response.matrix is not None:
            return float(column_dual_norms(self.x, weigh(self.response.matrix, 1 / e)).max())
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
        """Solve at one λ, and score column j by ‖wⱼ‖. No d × d matrix is formed for wide data.

        For p = 1 it ends when the duality gap is at most `tol` of the objective. For p < 1 there is no
        certificate, and it ends when an iteration gains less than `tol` / 100 of it.
        """
        problem = Reweighting(partial(fit_ridge, self.x, self.response), lam, self.p, self._floor)
        history: dict[str, list[float]] = {"objective": [], **({"gap": []} if self.p == 1 else {})}
        states = islice(problem.until(tol, self._points(problem, tol, start_small)), max_iter)
        for steps, (self._solved[lam], objective, distance) in enumerate(states, 1):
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
        d, e = (
            np.full(width, self.rows.sum() / 2 / width / problem.lam),
            np.maximum(self.rows / 2, self._floor),
        )
        if self.p < 1:
            d *= _SMALL_START
        elif denser := [lam for lam in self._solved if lam < problem.lam]:
            # Columns drop out faster than they come back, so only a smaller λ gives a warm start.
            near = self._solved[max(denser)]
            d, e = near.norms, np.maximum(near.residuals, _LEAST_WARM_ROW * e)
        return self._alternating(problem, d, e, tol) if self.response.matrix is None else problem.steps(d, e)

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
            *_, inner = islice(pooled.until(_POOLED_TOL * tol, points), MAX_ITER)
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


class Iterate(NamedTuple):
    """One W, as far as the objective depends on it."""

    norms: np.ndarray
    """‖wⱼ‖"""
    residuals: np.ndarray
    """The norm of each row's residual."""
    bound: float = 0.0
    """The optimum is at least this."""


class Convergence(NamedTuple):
    """The best iterate so far, and how near the optimum it is."""

    best: Iterate
    objective: float
    distance: float
    """What `tol` limits: the duality gap for p = 1, and otherwise a multiple of the last change."""


@dataclass(frozen=True)
class Reweighting:
    """The two iterations on the weights D and e at one λ, and the rule that stops them."""

    fit: Callable[[float, np.ndarray, np.ndarray, np.ndarray, bool], RidgeFit]
    """Takes λ, the active columns, their D, the rows' e, and whether to give every column's dual norm."""
    lam: float
    p: float
    floor: float
    """The least e, since a row that is fitted exactly has 1/e = ∞."""

    def weights_at(self, point: Iterate) -> tuple[np.ndarray, np.ndarray]:
        """The D and e under which ridge regression has the objective's slope at `point`."""
        return point.norms ** (2 - self.p) / self.p, np.maximum(point.residuals, self.floor)

    def steps(self, d: np.ndarray, e: np.ndarray) -> Iterator[Iterate]:
        """The iterates from these weights, by the faster iteration that p allows."""
        return self.accelerated(d, e) if self.p == 1 else self.published(d, e)

    def published(self, d: np.ndarray, e: np.ndarray) -> Iterator[Iterate]:
        """The paper's iteration, less the columns that have dropped out."""
        while True:
            active, norms = np.flatnonzero(d), np.zeros(len(d))
            fit = self.fit(self.lam, active, d[active], e, False)
            norms[active] = d[active] * fit.dual_norms
            norms[norms < _NEGLIGIBLE * max(norms.max(), _NEGLIGIBLE)] = 0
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
            dual_norms, norms = np.append(np.full(width, np.nan), fit.residuals / e), np.zeros(width)
            dual_norms[active], norms[active], bound = fit.dual_norms, d * fit.dual_norms, 0.0
            if fit.all_dual_norms is not None:
                dual_norms[:width] = fit.all_dual_norms
                bound = fit.dual_objective / dual_norms.max()  # Θ, shrunk until it is feasible
            yield Iterate(norms, fit.residuals, bound)
            weights = steps.step(weights, dual_norms, fit.dual_objective)

    def objective(self, point: Iterate) -> float:
        """‖T − XW‖₂,₁ + λ Σⱼ ‖wⱼ‖ᵖ"""
        return float(point.residuals.sum() + self.lam * np.sum(point.norms**self.p))

    def until(self, tol: float, points: Iterator[Iterate]) -> Iterator[Convergence]:
        """The convergence after each of `points`, up to the first that is within `tol`."""
        best, least, bound = None, np.inf, 0.0
        for point in points:
            objective, previous, bound = self.objective(point), least, max(bound, point.bound)
            if best is None or objective <= least:
                best, least = point, objective
            distance = max(1 - bound / least, 0) if self.p == 1 else abs(previous / objective - 1) / _SETTLED
            yield Convergence(best, least, distance)
            if distance <= tol:
                return


class _SearchPoint(NamedTuple):
    weights: np.ndarray
    value: float
    slope: np.ndarray
    """1 − dual norm; NaN for a dropped column that was not looked at."""


class QuasiNewton:
    """Projected L-BFGS on the IRLS weights z = (λD, e), for p = 1.

    The problem is to minimise the smooth convex F(z) = (⟨Θ, T⟩ + Σ z) / 2 over z ≥ 0. Each weight's slope
    is (1 − dual norm²) / 2, and plain IRLS multiplies z by the dual norms: a gradient step in the metric
    diag(z). It needs hundreds of steps, never reaches zero, and is slow to revive a weight. Here that
    metric, with a floor, starts L-BFGS, so unused columns drop out exactly.
    """

    def __init__(self, columns: int, row_floor: float) -> None:
        self._columns, self._row_floor = columns, row_floor
        self._pairs: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_LBFGS_PAIRS)
        self._last: _SearchPoint | None = None
        self._rejections = 0

    def step(self, weights: np.ndarray, dual_norms: np.ndarray, dual_objective: float) -> np.ndarray:
        """The next weights to try, given the dual norms and ⟨Θ, T⟩ at these."""
        here, last = _SearchPoint(weights, dual_objective + weights.sum(), 1 - dual_norms), self._last
        if last is not None and here.value > last.value and self._rejections < 2:
            self._rejections += 1
            if self._rejections == 1:
                return last.weights + _BACKTRACK * (weights - last.weights)
            self._pairs.clear()
            return self._plain_step(last)  # which cannot go uphill
        self._last, self._rejections = here, 0
        if last is None:
            return self._plain_step(here)
        self._pairs.append((weights - last.weights, np.nan_to_num(here.slope - last.slope)))
        return self._projected_step(here)

    def _plain_step(self, point: _SearchPoint) -> np.ndarray:
        weights = point.weights * np.nan_to_num(1 - point.slope)
        weights[self._columns :] = np.maximum(weights[self._columns :], self._row_floor)
        return weights

    def _projected_step(self, point: _SearchPoint) -> np.ndarray:
        weights, slope, d = point.weights, np.nan_to_num(point.slope), self._columns
        lowest, metric = np.zeros_like(weights), weights.copy()
        lowest[d:] = np.maximum(_MOST_SHRINK * weights[d:], self._row_floor)
        alive = np.count_nonzero(weights[:d])
        metric[:d] += weights[:d].sum() / alive if alive else weights.sum() / d  # or none could revive
        # A weight that a plain gradient step would take to its bound goes there, outside the model.
        free = np.flatnonzero(weights - metric * slope / 2 > lowest)
        stepped = lowest.copy()
        stepped[free] = weights[free] - self._direction(slope[free], metric[free], free)
        return np.maximum(stepped, lowest)

    def _direction(self, slope: np.ndarray, metric: np.ndarray, free: np.ndarray) -> np.ndarray:
        """The two-loop recursion, on the free weights."""
        pairs = [(move[free], change[free]) for move, change in self._pairs]
        curved = [(move, change, curve) for move, change in pairs if (curve := move @ change) > 0]
        shares = []
        for move, change, curve in reversed(curved):
            shares.append(move @ slope / curve)
            slope = slope - shares[-1] * change
        length = curved[-1][2] / (curved[-1][1] ** 2 @ metric) if curved else 0.5
        direction = length * metric * slope
        for (move, change, curve), share in zip(curved, reversed(shares), strict=True):
            direction += (share - change @ direction / curve) * move
        return direction


class RidgeFit(NamedTuple):
    """What IRLS needs of one weighted ridge regression."""

    dual_norms: np.ndarray
    """‖xⱼᵀΘ‖ / λ for the active columns: the factor from Dⱼ to ‖wⱼ‖."""
    residuals: np.ndarray
    """The norm of each row's residual."""
    dual_objective: float
    """⟨Θ, T⟩"""
    all_dual_norms: np.ndarray | None
    """The dual norm of every column, if it was asked for."""


def column_dual_norms(x: Scaled, multipliers: np.ndarray) -> np.ndarray:
    """‖xⱼᵀΘ‖ for every column."""
    strips = (x.cross(multipliers, part) for part in column_strips(x.shape[1], multipliers.shape[1]))
    return np.sqrt(np.concatenate([squared_rows(strip.T) for strip in strips]))


def fit_ridge(
    x: Scaled,
    response: Response,
    lam: float,
    active: np.ndarray,
    d: np.ndarray,
    e: np.ndarray,
    check_all: bool,
) -> RidgeFit:
    """The weighted ridge regression on the `active` columns, whose Dⱼ are `d`, in the cheapest form."""
    if response.matrix is None:  # two passes over the rows, and nothing of size n × d is kept
        coefficients, every, dual_objective = fit_gram(x.gram(1 / e), lam, active, d)
        return RidgeFit(every[active], own_residuals(x, active, coefficients), dual_objective, every)
    t, root, dual_norms = response.matrix, np.sqrt(d), None
    if len(active) < len(t):
        columns = x.columns(active) * root
        weighted = weigh(columns, 1 / np.sqrt(e))
        shrunk = _solve(weighted.T @ weighted, lam, weighted.T @ weigh(t, 1 / np.sqrt(e)))
        multipliers = weigh(t - columns @ shrunk, 1 / e)
        dual_norms = np.sqrt(squared_rows(shrunk)) / root
    else:
        kernel = np.zeros((len(t), len(t)))
        for part in column_strips(len(active), len(t)):
            columns = x.columns(part if len(active) == x.shape[1] else active[part]) * root[part]
            kernel += columns @ columns.T
        multipliers = lam * _solve(kernel, lam * e, t)
        if columns.shape[1] == len(active) and not check_all:
            dual_norms = np.sqrt(squared_rows(columns.T @ multipliers)) / (lam * root)
    residuals, dual_objective = e * np.sqrt(squared_rows(multipliers)), float(np.vdot(multipliers, t))
    if dual_norms is not None and not check_all:
        return RidgeFit(dual_norms, residuals, dual_objective, None)
    every = column_dual_norms(x, multipliers) / lam
    return RidgeFit(every[active] if dual_norms is None else dual_norms, residuals, dual_objective, every)


def fit_pooled(
    scatter: np.ndarray, lam: float, active: np.ndarray, d: np.ndarray, e: np.ndarray, check_all: bool
) -> RidgeFit:
    """`fit_ridge` with all rows under the one weight `e`, from their `scatter` alone."""
    _, dual_norms, dual_objective = fit_gram(scatter / e[0], lam, active, d)
    left = max(dual_objective - lam * float(d @ dual_norms[active] ** 2), 0)
    return RidgeFit(dual_norms[active], np.sqrt(e * left), dual_objective, dual_norms)


def fit_gram(
    gram: np.ndarray, lam: float, active: np.ndarray, d: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The active rows of W, every column's dual norm and ⟨Θ, X⟩, from Xᵀ diag(1/e) X."""
    root, rows = np.sqrt(d)[:, None], gram[active]
    coefficients = root * _solve(root * rows[:, active] * root.T, lam, root * rows)
    dual_norms, dropped = np.empty(len(gram)), np.delete(np.arange(len(gram)), active)
    dual_norms[active] = np.sqrt(squared_rows(coefficients)) / d
    dual_norms[dropped] = np.sqrt(squared_rows(gram[dropped] - rows[:, dropped].T @ coefficients)) / lam
    return coefficients, dual_norms, float(np.trace(gram) - np.vdot(rows, coefficients))


def own_residuals(x: Scaled, active: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """The norm of each row's residual, where X is its own response."""
    return np.sqrt(x.residual_squares(ALL if len(active) == x.shape[1] else active, coefficients))


def _solve(matrix: np.ndarray, diagonal: np.ndarray | float, right: np.ndarray) -> np.ndarray:
    matrix[np.diag_indices_from(matrix)] += diagonal
    return np.linalg.solve(matrix, right)
