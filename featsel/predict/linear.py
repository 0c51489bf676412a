"""The linear search of `rsr select --preserve labels`, at any strength of its ridge."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from featsel.compute.runner import Progress, Runner, silent
from featsel.linalg.matrices import Scaled
from featsel.predict.search import Search
from featsel.rsr.refit import swap_refitter
from featsel.rsr.settings import RsrSettings
from featsel.rsr.solvers.forward import forward_select, leverages, prediction_ridge
from featsel.rsr.solvers.response import Response
from featsel.rsr.solvers.swap import Swap, rank_columns
from featsel.selection.method import Refit
from featsel.selection.problem import Problem
from featsel.selection.solution import Rules, Solution
from featsel.validation.judges import LINEAR_JUDGE

_STRENGTHS = (1, 0.1, 1e-3, 1e-8)
_ROWS_A_COEFFICIENT = 5  # with fewer, least squares with next to no ridge only fits noise
_WEAK = 0.01  # under a weaker ridge, columns work by their differences, which forward selection misses


class LinearSearch(Search):
    """Forward selection and exchanges, under a ridge whose strength is `ridge`."""

    judge = LINEAR_JUDGE

    def variants(self, k: int, rows: int) -> list[Self]:
        strengths = _STRENGTHS if rows >= _ROWS_A_COEFFICIENT * k else _STRENGTHS[:2]
        return [replace(self, ridge=each) for each in strengths]

    def fit(
        self, problem: Problem, k: int | None, progress: Progress = silent, runner: Runner | None = None
    ) -> Solution:
        assert k is not None and problem.y is not None
        return RidgeSearch(problem.x, problem.y, problem.rules).solve(problem.searched(k), self.ridge or 0)

    def drafts(self, variants: Sequence[Self], problem: Problem, k: int, in_order: bool) -> list[Solution]:
        assert problem.y is not None
        search = RidgeSearch(problem.x, problem.y, problem.rules)
        supported = min(k, max(problem.n_samples // _ROWS_A_COEFFICIENT, len(problem.rules.included), 1))
        ridges = [each.ridge or 0 for each in variants]
        sizes = [supported if in_order and ridge <= _WEAK else k for ridge in ridges]
        return [
            Solution(search.draft(*each, in_order), np.empty(0)) for each in zip(sizes, ridges, strict=True)
        ]

    def refitter(self, problem: Problem, k: int) -> Refit:
        ridge = prediction_ridge(self.ridge or 0, leverages(problem.x, problem.column_squares))
        return swap_refitter(problem, RsrSettings(k, solver="swap", preserve="labels"), k, ridge)


class RidgeSearch:
    """The linear search on arrays. Its products are made once, and serve every strength of ridge."""

    def __init__(self, x: Scaled, y: np.ndarray, rules: Rules) -> None:
        self.swap = Swap(x, Response(y), rules, robust=False)
        self.leverage = leverages(x, self.swap.products.gram_diagonal)

    def draft(self, k: int, strength: float, in_order: bool) -> np.ndarray:
        """Features that are near enough to those of `solve` to compare searches by, for less work."""
        swap, ridge = self.swap, prediction_ridge(strength, self.leverage)
        start = forward_select(swap.products, k, ridge, rules=swap.rules)
        if strength > _WEAK:
            return start.chosen
        columns = swap.improve(start, ridge).columns
        if np.isin(features := swap.rules.features_of(columns), start.chosen).all():
            return start.chosen
        return rank_columns(swap.products, columns, ridge, swap.rules)[0] if in_order else features

    def solve(self, k: int, strength: float) -> Solution:
        """The k features, best first, and every column's score."""
        swap, ridge = self.swap, prediction_ridge(strength, self.leverage)
        found = swap.improve(forward_select(swap.products, k, ridge, rules=swap.rules), ridge)
        order, scores, unexplained = rank_columns(swap.products, found.columns, ridge, swap.rules)
        history = {"objective": found.losses, "unexplained": unexplained.tolist()}
        return Solution(order, scores, found.losses[-1], len(found.losses) - 1, found.converged, history)
