"""`rsr select`, for the command and the estimator alike."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from featsel.compute.progress import Progress, silent
from featsel.data.blocks import RowBlocks
from featsel.data.dataset import Dataset
from featsel.data.gaps import Cleaned
from featsel.data.prepare import labelled_rows, usable_data
from featsel.errors import UsageError, check_choice, counted
from featsel.linalg.prepared import compacted, graph_rows, scaled_matrix
from featsel.rsr import size
from featsel.rsr.goal import Goal, make_goal
from featsel.rsr.settings import PRESERVE, SOLVERS, RsrSettings
from featsel.selection.count import feature_count, parse_k
from featsel.selection.result import Selection
from featsel.selection.solution import Solution
from featsel.selection.wrap import to_selection


def select(data: Dataset, settings: RsrSettings, progress: Progress = silent) -> Selection:
    settings = resolve(settings)
    cleaned = usable_data(compacted(data), settings.missing)
    is_given = settings.k not in (None, "auto")
    k = feature_count(settings.k, cleaned.data) if settings.k is not None and is_given else 0
    if settings.preserve == "labels":
        cleaned = labelled_rows(cleaned, "--preserve labels")
    elif settings.preserve == "clusters":
        cleaned = graph_rows(cleaned, settings.seed)
    goal = make_goal(cleaned, scaled_matrix(cleaned, settings.scale), settings, k)

    if is_given:
        varying = int(np.count_nonzero(~cleaned.moments.constant))
        solution = _solve(cleaned, goal, min(k, varying), settings, progress)
    else:
        k, solution = _solve_for_share(cleaned, goal, settings, progress)
    if settings.lam is not None or settings.lambda_ratio is not None:
        k = min(k, int(np.count_nonzero(solution.scores)))
    solution = _with_remarks(solution, goal, data, settings)
    return to_selection(
        "rsr", _params(settings, k, solution), solution, k, data, cleaned, settings.preserve == "labels"
    )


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
        "--tol must be from 0 to below 1": settings.tol is not None and not 0 <= settings.tol < 1,
        **{f"{name} must be above 0": n is not None and not 0 < n < np.inf for name, n in positive.items()},
    }
    for message, applies in faults.items():
        if applies:
            raise UsageError(message)
    if settings.k is not None and settings.k != "auto":
        parse_k(settings.k)
    return replace(settings, solver=solver, p=float(p))


def _solve(cleaned: Cleaned, goal: Goal, k: int, settings: RsrSettings, progress: Progress) -> Solution:
    solver = import_module(SOLVERS[str(settings.solver)])
    return solver.solve(cleaned, goal, k, settings, progress)


def _solve_for_share(
    cleaned: Cleaned, goal: Goal, settings: RsrSettings, progress: Progress
) -> tuple[int, Solution]:
    """-k auto and --explain"""
    solve = cache(lambda k: _solve(cleaned, goal, k, settings, progress))
    shares, held_out = size.explained_shares(cleaned, goal, settings, progress), size.is_wide(goal)

    @cache  # each costs passes over the data
    def share(k: int) -> float:
        return (
            float(shares[k - 1]) if held_out else size.training_share(goal, solve(k).ranking()[:k], settings)
        )

    if (wanted := settings.explain) is None:
        k = size.elbow(shares, min(goal.x.shape))
    else:
        k = size.fewest(shares, wanted, held_out)
        if not held_out:  # exchanges often reach the share with fewer columns than forward selection
            while k < len(shares) and share(k) < wanted - size.SHARE_ROUNDING:
                k += 1
            k = bisect_left(range(k), wanted - size.SHARE_ROUNDING, lo=max(1, int(0.8 * k) - 1), key=share)
    subject = "the labels" if settings.preserve == "labels" else "the data"
    note = f"k = {k} reconstructs {share(k):.1%} of {subject}{' on held-out rows' if held_out else ''}"
    solution = solve(k)
    return k, replace(
        solution, notes=(note, *solution.notes), details=solution.details | {"explained": share(k)}
    )


def _with_remarks(solution: Solution, goal: Goal, data: Dataset, settings: RsrSettings) -> Solution:
    notes, details = list(solution.notes), dict(solution.details)
    if goal.target.sketched and goal.target.matrix is not None:
        rank = goal.target.matrix.shape[1]
        notes.insert(0, f"both sides are large, so the search aims at a randomised rank-{rank} target")
    if isinstance(data.x, RowBlocks):
        details["passes"] = data.x.runner.passes
        notes.insert(
            0, f"streamed {counted(len(data.x.blocks), 'block')} in {counted(data.x.runner.passes, 'pass')}"
        )
    if not solution.converged:
        notes.append(f"{settings.solver} has not converged; raise --max-iter or --tol")
    return replace(solution, notes=tuple(notes), details=details)


def _params(settings: RsrSettings, k: int, solution: Solution) -> dict[str, Any]:
    names = (
        "solver",
        "p",
        "preserve",
        "explain",
        "keep_outliers",
        "tol",
        "max_iter",
        "scale",
        "missing",
        "seed",
    )
    given = {name: getattr(settings, name) for name in names if getattr(settings, name) is not None}
    penalty: dict[str, float] = {
        name: solution.details[name] for name in ("lambda", "lambda_ratio") if name in solution.details
    }
    return {"k": k, **given, **penalty}
