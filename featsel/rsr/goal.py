"""What --preserve asks of the search, and the default search for it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from featsel.compute.runner import Progress, silent
from featsel.data.outliers import outlier_note
from featsel.data.splits import Fold
from featsel.errors import counted
from featsel.linalg.matrices import Scaled
from featsel.linalg.subsets import split_centered
from featsel.rsr.settings import RsrSettings
from featsel.rsr.solvers.forward import (
    Ridge,
    forward_select,
    leverages,
    prediction_ridge,
    reconstruction_ridge,
    ridge_of,
)
from featsel.rsr.solvers.response import Response, cluster_target, data_target
from featsel.rsr.solvers.swap import NOTHING_LEFT, Swap
from featsel.selection.problem import Problem
from featsel.selection.settings import NEIGHBORS
from featsel.selection.solution import Solution

NOMINAL_K = 10
"""The k whose ridge serves a path of a length that is yet to be found."""
_STRENGTHS = {"clusters": 0.3, "labels": 1.0}
"""Distances treat all chosen columns alike, so these two goals want columns that carry the signal
themselves, not ones that only cancel another's noise."""

_FAR = 4  # times the median residual
_LEAST_SHARE = 1 / 3  # of the squared residual, which the far rows must hold to matter
_MOST_ROWS = 0.2  # more are a part of the data
_CLEARLY = 0.04  # a smaller gain is what any refit on fewer rows would show


def _own_response(x: Scaled, settings: RsrSettings, k: int) -> Response:
    """The data as its own response."""
    return data_target(x, k, settings.seed, rough=settings.solver == "swap" and settings.ridge != 0 and k > 0)


@dataclass(frozen=True)
class Goal:
    """What --preserve asks of the search: a response to reconstruct, and the ridge that suits it."""

    swap: Swap
    """Holds the matrix, the response and the rules, and their products once they are needed."""
    settings: RsrSettings

    @classmethod
    def of(cls, problem: Problem, settings: RsrSettings, k: int) -> Goal:
        """The goal for k features. A k of 0 is one that is yet to be found."""
        if problem.y is not None:
            response = Response(problem.y)
        elif settings.preserve == "clusters":
            response = cluster_target(problem.x, NEIGHBORS, settings.seed)
        else:
            response = _own_response(problem.x, settings, k)
        return cls(Swap(problem.x, response, problem.rules, robust=problem.target is None), settings)

    def ridge(self, k: int) -> Ridge:
        """The ridge that was given, or that the data calls for at this k."""
        if self.settings.ridge is not None:
            return self.settings.ridge
        if self.settings.preserve == "data":
            return reconstruction_ridge(self.swap.products, self._leverages, k, self.swap.rules)
        return prediction_ridge(_STRENGTHS[self.settings.preserve], self._leverages)

    def forward_order(self, most: int, progress: Progress = silent) -> np.ndarray:
        """Up to `most` features by forward selection, whose prefixes stand for the choices at smaller k."""
        swap = self.swap
        most = max(min(most, *swap.x.shape), len(swap.rules.included))
        return forward_select(
            swap.products, most, self.ridge(min(most, NOMINAL_K)), progress, swap.rules
        ).chosen

    @cached_property
    def _leverages(self) -> np.ndarray:
        return leverages(self.swap.x, self.swap.products.gram_diagonal)


def solve_by_swaps(problem: Problem, goal: Goal, k: int, progress: Progress) -> Solution:
    """The default search, guarded against rows that follow no pattern.

    Preparation has left out the rows that are far from the others. A row of ordinary size can still be so
    unlike the rest that it pays for a column of its own, and only its residual shows that. Where a few such
    rows hold much of the residual, the search is made again without them.
    """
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
    regular = Goal(Swap(x, _own_response(x, settings, k), problem.rules), settings)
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
