"""The default search, with its ridge, and guarded against rows that follow no pattern.

Preparation has left out the rows that are far from the others. A row of ordinary size can still be so
unlike the rest that it pays for a column of its own, and only its residual shows that. Where a few such
rows hold much of the residual, the search is made again without them.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.compute.runner import Progress
from featsel.data.outliers import outlier_note
from featsel.data.splits import Fold
from featsel.errors import counted
from featsel.linalg.subsets import split_centered
from featsel.rsr.goal import Goal, own_target
from featsel.rsr.solvers.forward import ridge_of
from featsel.rsr.solvers.swap import NOTHING_LEFT, Swap
from featsel.selection.problem import Problem
from featsel.selection.solution import Solution

_FAR = 4  # times the median residual
_LEAST_SHARE = 1 / 3  # of the squared residual, which the far rows must hold to matter
_MOST_ROWS = 0.2  # more are a part of the data
_CLEARLY = 0.04  # a smaller gain is what any refit on fewer rows would show


def solve(problem: Problem, goal: Goal, k: int, progress: Progress) -> Solution:
    solution, residuals = _search(goal, k, progress)
    settings, far = goal.settings, residuals > _FAR * np.median(residuals)
    if (
        settings.keep_outliers
        or settings.preserve != "data"
        or solution.details["relative_loss"] < NOTHING_LEFT
        or np.sum(residuals[far] ** 2) <= _LEAST_SHARE * np.sum(residuals**2)
        or far.mean() > _MOST_ROWS
        or np.count_nonzero(~far) <= 2 * k
    ):
        return solution
    rows = np.flatnonzero(far)
    x = split_centered(problem.x, Fold(np.flatnonzero(~far), rows))[0]
    regular = Goal(Swap(x, own_target(x, settings, k), problem.rules), settings)
    second, left = _search(regular, k, progress)
    if left.sum() >= (1 - _CLEARLY) * regular.swap.residuals(problem.rules.columns_of(solution.order)).sum():
        return solution
    action = f"left out {counted(len(rows), 'row')} that the others' pattern does not fit"
    note = outlier_note(action, map(problem.prepared.data.row_place, rows.tolist()), len(rows))
    return replace(second, notes=(note, *second.notes))


def _search(goal: Goal, k: int, progress: Progress) -> tuple[Solution, np.ndarray]:
    ridge = goal.ridge(k)
    solution, residuals = goal.swap.solve(k, ridge, progress=progress, **goal.settings.limits())
    typical = float(np.median(ridge_of(ridge, solution.order)))
    return replace(solution, details=solution.details | {"ridge": typical}), residuals
