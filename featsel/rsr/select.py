"""`rsr select`, for the command and the estimator alike."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np

from featsel.compute.runner import Progress, Runner, silent
from featsel.data.dataset import Dataset
from featsel.errors import UsageError, check_choice
from featsel.rsr.goal import Goal
from featsel.rsr.settings import PRESERVE, SOLVERS, RsrSettings
from featsel.rsr.size import require_proof, solve_for_share, too_few_to_hold_out, with_share
from featsel.selection.method import Method, Refit
from featsel.selection.problem import Needs, Problem
from featsel.selection.result import Selection
from featsel.selection.settings import TOLERANCE, parse_k
from featsel.selection.solution import Solution


def select(data: Dataset, settings: RsrSettings, progress: Progress = silent) -> Selection:
    """The features of `data` that best reconstruct it, its clusters or its label."""
    method = Rsr("rsr", resolve(settings))
    return method.select(method.problem(data), progress)


class Rsr(Method[RsrSettings]):
    """Regularised self-representation, by any of its solvers. Its settings have been through `resolve`."""

    settings_type = RsrSettings

    @classmethod
    def of(cls, name: str, params: Mapping[str, Any], labelled: bool) -> Method:
        preserve = name.partition("-")[2] or PRESERVE[0]
        settings = cls.settings_from({"k": "auto", "preserve": preserve, **params, "explain": None})
        return cls("rsr", resolve(settings))

    @property
    def needs(self) -> Needs:
        preserve = self.settings.preserve
        return Needs("--preserve labels" if preserve == "labels" else None, graph=preserve == "clusters")

    def fit(
        self, problem: Problem, k: int | None, progress: Progress = silent, runner: Runner | None = None
    ) -> Solution:
        settings = self.settings
        if k is None and settings.explain is None and problem.target is not None:
            return self._fit_fewest(problem, progress, runner)
        goal = Goal.of(problem, settings, k or 0)
        solve = partial(resolve_name(SOLVERS[str(settings.solver)]), problem, goal, progress=progress)
        if k is None:
            solution = solve_for_share(problem, goal, solve, progress)
        else:
            solution = replace(solve(problem.searched(k)), k=k)
        if settings.lam is not None or settings.lambda_ratio is not None:
            solution = replace(solution, k=min(solution.k or 0, len(solution.order)))

        notes, response = list(solution.notes), goal.swap.target
        if response.sketched and response.matrix is not None:
            rank = response.matrix.shape[1]
            notes.insert(0, f"both sides are large, so the search aims at a randomised rank-{rank} target")
        if not solution.converged:
            notes.append(f"{settings.solver} has not converged; raise --max-iter or --tol")
        penalty = {"lam": None} | {name: solution.details.get(name) for name in ("lambda", "lambda_ratio")}
        return replace(solution, notes=tuple(notes), params=penalty)

    def drafts(self, variants: Sequence[Self], problem: Problem, k: int, in_order: bool) -> list[Solution]:
        return [Solution(Goal.of(problem, self.settings, k).forward_order(k), np.empty(0))]

    def refitter(self, problem: Problem, k: int) -> Refit:
        """With the ridge, or the λ, that the whole was given."""
        if self.settings.solver != "swap":
            return super().refitter(problem, k)
        from featsel.rsr.refit import swap_refitter

        return swap_refitter(problem, self.settings, k, Goal.of(problem, self.settings, k).ridge(k))

    def _fit_fewest(self, problem: Problem, progress: Progress, runner: Runner | None) -> Solution:
        """-k auto for a label, by the rule of `select`."""
        from featsel.validation.size import judged_folds, race_folds, run_race, sizes_to_try

        seed = self.settings.seed
        if not (folds := judged_folds(race_folds(problem, None, seed), None, seed)):
            raise too_few_to_hold_out(problem.n_samples)
        race = run_race([self], problem, sizes_to_try(problem, None), folds, runner, progress)
        require_proof(problem, seed, race.rows, race.nested(TOLERANCE))
        fewest = race.standings.choice(TOLERANCE)
        k, share = problem.with_idle_included(fewest.k), race.standings.share(fewest)
        return with_share(self.fit(problem, k, progress), problem, k, share, held_out=True)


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
