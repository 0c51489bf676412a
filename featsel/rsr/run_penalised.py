"""`irls` and `alm`: the solvers that have a λ."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.compute.memory import hold, require_memory
from featsel.compute.runner import Progress
from featsel.linalg.matrices import ALL, Dense, Scaled, adjusted
from featsel.rsr.goal import Goal
from featsel.rsr.penalty import Penalised
from featsel.rsr.solvers.response import Response
from featsel.selection.problem import Problem
from featsel.selection.solution import Solution, by_score

_CURE = "use the default solver, which needs less"


def solve(problem: Problem, goal: Goal, k: int, progress: Progress) -> Solution:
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
