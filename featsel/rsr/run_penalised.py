"""`irls` and `alm`: the solvers that have a λ."""

from __future__ import annotations

from dataclasses import replace

from featsel.compute.memory import require_memory
from featsel.compute.progress import Progress
from featsel.data.gaps import Cleaned
from featsel.linalg.matrices import ALL, Dense
from featsel.rsr.goal import Goal
from featsel.rsr.settings import RsrSettings
from featsel.rsr.solvers.penalty import Penalised
from featsel.selection.solution import Solution


def solve(cleaned: Cleaned, goal: Goal, k: int, settings: RsrSettings, progress: Progress) -> Solution:
    x, (n, d) = goal.x, goal.x.shape
    if not isinstance(x, Dense) and (settings.solver == "alm" or goal.target.matrix is not None):
        require_memory(32 * n * d, f"--solver {settings.solver}", "use the default solver, which needs less")
        x = Dense(x.columns(ALL))
    # A sketch is all that these solvers see of X, so their losses are measured on it too.
    target = replace(goal.target, sketched=False)
    problem = Penalised(x, target, settings.p or 0, settings.limits(), settings.preserve == "data", progress)
    if settings.lambda_ratio is not None:
        return problem.solve_at(settings.lambda_ratio * problem.lambda_max, k)
    return problem.solve_for(k) if settings.lam is None else problem.solve_at(settings.lam, k)
