"""`irls` and `alm`, the solvers that have a λ: its choice, and the refusal of one that ranks by noise."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache, cached_property

import numpy as np

from featsel.compute.memory import hold, require_memory
from featsel.compute.runner import Progress, silent
from featsel.errors import FeatselError
from featsel.linalg.matrices import ALL, Dense, Scaled, adjusted
from featsel.rsr.goal import Goal
from featsel.rsr.solvers.alm import solve_alm
from featsel.rsr.solvers.forward import SLIGHT_RIDGE, forward_select
from featsel.rsr.solvers.irls import Irls
from featsel.rsr.solvers.response import Pool, Products, Response, weighted_products
from featsel.selection.problem import Problem
from featsel.selection.solution import Rules, Solution, by_score

_CURE = "use the default solver, which needs less"

FIRST_RATIO = 0.3
_USUAL_TRIES, _MOST_TRIES = 5, 9
_RATIOS = (0.001, 0.003, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 0.85, 0.95)
_RATIOS_PAST_ONE = (1.5, 3, 10, 30, 100)  # for p < 1, whose W need not be 0 there
_PROBE_ITERATIONS = 12  # iterations, which are enough to tell the regime


def solve_penalised(problem: Problem, goal: Goal, k: int, progress: Progress) -> Solution:
    """Run `irls` or `alm`, with the λ that was given or with one that keeps k features."""
    # A sketch is all that these solvers see of X, so their losses are measured on it too.
    x, target = problem.x, replace(goal.swap.target, sketched=False)
    if problem.rules:
        return _solve_under_rules(goal, target, k, progress)
    if goal.settings.solver == "alm" or target.matrix is not None:
        x = x if isinstance(x, Dense) else _dense_copy(goal)
    return _solve(goal, x, target, k, progress)


def _solve(goal: Goal, x: Scaled, target: Response, k: int, progress: Progress) -> Solution:
    settings = goal.settings
    if settings.solver == "irls":
        require_memory(_irls_bytes(x, target), "--solver irls", _CURE)
    problem = Penalised(x, target, settings.p or 0, settings.limits(), settings.preserve == "data", progress)
    if settings.lambda_ratio is not None:
        return problem.solve_at(settings.lambda_ratio * problem.lambda_max, k)
    return problem.solve_for(k) if settings.lam is None else problem.solve_at(settings.lam, k)


def _irls_bytes(x: Scaled, target: Response) -> int:
    """The arrays of one ridge regression."""
    n, d = x.shape
    if target.matrix is None:
        return 8 * 7 * d * d
    return 8 * (3 * n * min(n, d) + 3 * target.matrix.size)


def _solve_under_rules(goal: Goal, target: Response, k: int, progress: Progress) -> Solution:
    """Included columns have no penalty, so they are regressed out. Forbidden ones stay in the target."""
    rules, x = goal.swap.rules, _dense_copy(goal)
    wanted = x if target.matrix is None else Dense(target.matrix.copy())
    if rules.included:
        axes, values, _ = np.linalg.svd(x.columns(rules.columns_of(rules.included)), full_matrices=False)
        for each in (x,) if wanted is x else (x, wanted):
            adjusted(each, axes[:, values > 1e-10 * values[0]])
    scores, order = np.zeros(x.shape[1]), np.array(rules.included, dtype=np.intp)
    if k == len(order):
        return Solution(order, scores, float(np.sqrt(wanted.row_squares()).sum()))
    open_ = np.delete(np.arange(x.shape[1]), rules.columns_of([*rules.included, *rules.forbidden]))
    solution = _solve(goal, Dense(x.columns(open_)), Response(wanted.x), k - len(order), progress)
    scores[open_], features = solution.scores, np.arange(x.shape[1])
    for feature, own in rules.groups.items():
        scores[feature], features[own] = np.linalg.norm(scores[own]), feature
    ranked = [*order, *features[by_score(scores)], *features[open_[solution.order]]]
    return replace(solution, order=np.array(list(dict.fromkeys(ranked))), scores=scores)


def _dense_copy(goal: Goal) -> Dense:
    x = goal.swap.x
    require_memory(32 * x.shape[0] * x.shape[1], f"--solver {goal.settings.solver}", _CURE)
    hold(copy := np.array(x.columns(ALL)))
    return Dense(copy)


class Regime(IntEnum):
    """What kind of W a λ gives, in the order of a rising λ."""

    IDENTITY = 0
    USEFUL = 1
    ZERO = 2


@dataclass
class Penalised:
    """The penalised problem for one p, at any λ. `limits` holds any `tol` and `max_iter` that were given."""

    x: Scaled
    target: Response
    p: float
    limits: dict[str, float]
    is_self: bool = True
    """The response is the data, so W = I is possible."""
    progress: Progress = silent

    @cached_property
    def lambda_max(self) -> float:
        """The least λ that gives W = 0 at p = 1."""
        return self._irls.lambda_max()

    def solve_at(self, lam: float, k: int) -> Solution:
        """Solve at the user's λ, or refuse it if it gives W ≈ I or W = 0. Fewer than k rows may survive."""
        is_hopeless = self.p == 1 and lam >= self.lambda_max
        solution = None if is_hopeless else self._solve(lam)
        regime = Regime.ZERO if solution is None else self._regime(solution)
        if solution is None or regime != Regime.USEFUL:
            effect = "W = 0: no feature is kept" if regime == Regime.ZERO else "W ≈ I: every score is 1"
            raise FeatselError(f"λ = {lam:.4g} gives {effect}. {self._useful_range()}")
        if (kept := _support(solution)) < k:
            note = f"λ = {lam:.4g} keeps only {kept} of the {k} features asked for; lower it, or leave it out"
            return replace(solution, notes=(note,))
        return solution

    def solve_for(self, k: int) -> Solution:
        """Find a λ that keeps k rows, or for p < 1 about k, without W becoming I."""
        found = self._search_sizes(k) if self.p == 0 else self._search_ratios(k)
        if found is None:
            raise FeatselError(
                "no λ tells these features apart: each gives W ≈ I or W = 0; use --solver swap"
            )
        return found if _support(found) >= k else self._extend(found, k)

    def _search_ratios(self, k: int) -> Solution | None:
        """Close in on the λ that keeps about k rows, and take the try whose best k reconstruct most.

        No one ratio is safe: where it is too small, columns of pure noise come first, since only
        they can stand for themselves.
        """
        ratio, too_dense, too_sparse = FIRST_RATIO, 0.0, 1.0 if self.p == 1 else 0.0
        enough: list[Solution] = []
        too_few: list[Solution] = []
        for attempt in range(1, _MOST_TRIES + 1):
            solution = self._solve(ratio * self.lambda_max, start_small=True)
            regime, kept = self._regime(solution), _support(solution)
            if regime == Regime.USEFUL:
                (enough if kept >= k else too_few).append(solution)
                is_exact = solution.details["loss"] < 1e-3 * self._empty_loss  # a smaller λ keeps no more
                if kept == k or (kept < k and is_exact and not too_dense):
                    break
            if enough and attempt >= _USUAL_TRIES:
                break
            if regime == Regime.IDENTITY or (regime == Regime.USEFUL and kept >= k):
                too_dense = ratio
            else:
                too_sparse = ratio
            if too_dense and too_sparse:
                ratio = (too_dense * too_sparse) ** 0.5
            else:
                ratio *= 2 if too_dense else 0.4
        if enough:
            return max(enough, key=lambda solution: self._explained(np.sort(solution.order[:k])))
        return max(too_few, key=_support, default=None)

    def _explained(self, chosen: np.ndarray) -> float:
        return float(forward_select(Pool(self._products, chosen), len(chosen)).gains.sum())

    def _search_sizes(self, k: int) -> Solution | None:
        """For p = 0, λ is the price of a column: set it to what the k-th one is worth."""
        order, losses = self._forward(k)
        for size in sorted({len(order), len(order) - 1} - {0}, reverse=True):
            solution = self._solve(max(losses[size - 1] - losses[size], 1e-9 * losses[0]), order[:size])
            if self._regime(solution) == Regime.USEFUL:
                return solution
        return None

    def _solve(self, lam: float, start: np.ndarray | None = None, **special: float) -> Solution:
        options: dict = {"progress": self.progress, **self.limits, **special}
        if self.p:
            solution = self._irls.solve(lam, **options)
        else:
            x = self.x.columns(ALL)
            target = x if self.target.matrix is None else self.target.matrix
            solution = solve_alm(x, target, lam, self._start(lam) if start is None else start, **options)
        details = {"lambda": float(lam), "lambda_ratio": float(lam / self.lambda_max)}
        return replace(solution, details=details | solution.details)

    def _regime(self, solution: Solution) -> Regime:
        scores, left = solution.scores[solution.scores > 0], solution.details["loss"] / self._empty_loss
        if not scores.size or left > 1 - 1e-4:
            return Regime.ZERO
        is_identity = self.is_self and left < 0.02 and np.median(np.abs(scores - 1)) < 0.01
        return Regime.IDENTITY if is_identity else Regime.USEFUL

    def _useful_range(self) -> str:
        ratios = _RATIOS + _RATIOS_PAST_ONE * (self.p < 1)
        regime = cache(
            lambda ratio: self._regime(self._solve(ratio * self.lambda_max, max_iter=_PROBE_ITERATIONS))
        )
        n, d = self.x.shape
        first = bisect_left(ratios, Regime.USEFUL, key=regime) if n >= d else ratios.index(0.1)
        end = len(ratios) if self.p == 1 else bisect_left(ratios, Regime.ZERO, key=regime)
        if first >= end:
            return "No useful range of λ was found for this data; use --solver swap"
        low, high = ratios[first], ratios[end - 1]
        return (
            f"The useful range is about --lambda {low * self.lambda_max:.3g} to {high * self.lambda_max:.3g} "
            f"(--lambda-ratio {low:g} to {high:g}); leave both out to have λ chosen"
        )

    def _extend(self, solution: Solution, k: int) -> Solution:
        """Rows that are zero tie, so forward selection ranks as many of them as are needed."""
        kept = Rules(tuple(solution.order.tolist()))
        order = forward_select(self._products, k, SLIGHT_RIDGE, rules=kept).chosen
        note = f"no useful λ keeps {k} features, so forward selection adds to the {_support(solution)} kept"
        return replace(solution, order=order, notes=(note,))

    def _start(self, lam: float) -> np.ndarray:
        """The prefix of forward selection with the least loss + λ × size."""
        size = 32
        while True:
            order, losses = self._forward(size)
            best = int(np.argmin(losses + lam * np.arange(len(losses))))
            if best < size:
                return order[:best]
            size *= 4

    def _forward(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Forward selection's order, and the ℓ2,1 loss of each prefix as its squared residual suggests."""
        path = forward_select(self._products, min(size, *self.x.shape))
        if path.exhausted:  # any column would do for the last step, and most make W huge
            earlier = Rules(tuple(path.chosen[:-1]))
            redone = forward_select(self._products, len(path.chosen), SLIGHT_RIDGE, rules=earlier)
            path = path._replace(chosen=redone.chosen)
        left = 1 - np.cumsum([0, *path.gains]) / self._products.total
        return path.chosen, self._empty_loss * np.sqrt(np.maximum(left, 0))

    @cached_property
    def _irls(self) -> Irls:
        return Irls(self.x, self.target, self.p)

    @cached_property
    def _products(self) -> Products:
        return weighted_products(self.x, self.target)

    @cached_property
    def _empty_loss(self) -> float:
        return float(self._irls.rows.sum())


def _support(solution: Solution) -> int:
    return int(np.count_nonzero(solution.scores))
