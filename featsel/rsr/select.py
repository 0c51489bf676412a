"""`rsr select`, for the command and the estimator alike."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np

from featsel.compute.runner import Progress, silent
from featsel.data.dataset import Dataset
from featsel.errors import UsageError, check_choice
from featsel.rsr.goal import Goal
from featsel.rsr.settings import PRESERVE, SOLVERS, RsrSettings
from featsel.selection.count import parse_k
from featsel.selection.problem import Problem, pose
from featsel.selection.result import Selection
from featsel.selection.solution import Solution
from featsel.selection.wrap import to_selection


def select(data: Dataset, settings: RsrSettings, progress: Progress = silent) -> Selection:
    settings = resolve(settings)
    purpose = "--preserve labels" if settings.preserve == "labels" else None
    problem = pose(data, settings, purpose, for_graph=settings.preserve == "clusters")
    k, solution = solve(problem, settings, progress)
    penalty = {"lam": None} | {name: solution.details.get(name) for name in ("lambda", "lambda_ratio")}
    return to_selection("rsr", settings, penalty, solution, k, problem)


def solve(problem: Problem, settings: RsrSettings, progress: Progress = silent) -> tuple[int, Solution]:
    """k and the solution, for `settings` that have been resolved."""
    k = 0 if settings.k is None or settings.k == "auto" else problem.count(settings.k)
    goal = Goal.of(problem, settings, k)
    run = partial(import_module(SOLVERS[str(settings.solver)]).solve, problem, goal, progress=progress)
    if k:
        solution = run(max(problem.searched(k), 1))
    else:
        from featsel.rsr.size import solve_for_share

        k, solution = solve_for_share(problem, goal, run, progress)
    if settings.lam is not None or settings.lambda_ratio is not None:
        k = min(k, len(solution.order))
    return k, _with_remarks(solution, goal)


def resolve(settings: RsrSettings) -> RsrSettings:
    """Fill in the solver and p from each other, and refuse options that contradict."""
    solver, p = settings.solver, settings.p
    has_lambda = settings.lam is not None or settings.lambda_ratio is not None
    if solver is None:
        solver = ("alm" if p == 0 else "irls") if has_lambda or p else "swap"
    if p is None:
        p = 1 if solver == "irls" else 0
    check_choice("--solver", solver, list(SOLVERS))
    check_choice("--preserve", settings.preserve, PRESERVE)
    positive = {
        "--lambda": settings.lam,
        "--lambda-ratio": settings.lambda_ratio,
        "--max-iter": settings.max_iter,
    }
    faults = {
        "give either -k or --explain": (settings.k is None) == (settings.explain is None),
        "--explain must be above 0 and at most 1": settings.explain is not None
        and not 0 < settings.explain <= 1,
        "--explain needs --solver swap": settings.explain is not None and solver != "swap",
        "--p must be from 0 to 1": not 0 <= p <= 1,
        "--solver irls needs 0 < p ≤ 1; for p = 0 use swap or alm": solver == "irls" and p == 0,
        f"--solver {solver} is for p = 0; for 0 < p ≤ 1 use irls": solver in ("swap", "alm") and p != 0,
        "--solver swap takes exactly k columns and has no λ; use irls or alm": solver == "swap"
        and has_lambda,
        "give --lambda or --lambda-ratio, not both": None not in (settings.lam, settings.lambda_ratio),
        "--ridge must be a number from 0 up": settings.ridge is not None and not 0 <= settings.ridge < np.inf,
        f"--ridge has no effect with --solver {solver}": settings.ridge is not None and solver != "swap",
        "--tol must be from 0 to below 1": settings.tol is not None and not 0 <= settings.tol < 1,
        **{f"{name} must be above 0": n is not None and not 0 < n < np.inf for name, n in positive.items()},
    }
    for message, applies in faults.items():
        if applies:
            raise UsageError(message)
    if settings.k is not None and settings.k != "auto":
        parse_k(settings.k)
    return replace(settings, solver=solver, p=float(p))


def _with_remarks(solution: Solution, goal: Goal) -> Solution:
    notes, target = list(solution.notes), goal.swap.target
    if target.sketched and target.matrix is not None:
        rank = target.matrix.shape[1]
        notes.insert(0, f"both sides are large, so the search aims at a randomised rank-{rank} target")
    if not solution.converged:
        notes.append(f"{goal.settings.solver} has not converged; raise --max-iter or --tol")
    return replace(solution, notes=tuple(notes))
