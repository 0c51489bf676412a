"""The linear search of `rsr select --preserve labels`, at any strength of its ridge."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from featsel.linalg.matrices import Scaled
from featsel.rsr.solvers.forward import forward_select, leverages, prediction_ridge
from featsel.rsr.solvers.response import Response
from featsel.rsr.solvers.swap import Swap, rank_columns
from featsel.selection.rules import Rules
from featsel.selection.solution import Solution

_WEAK = 0.01  # under a weaker ridge, columns work by their differences, which forward selection misses


@dataclass(frozen=True)
class LinearSearch:
    """Its products are made once, and serve every strength."""

    swap: Swap
    leverage: np.ndarray

    @classmethod
    def of(cls, x: Scaled, target: np.ndarray, rules: Rules) -> LinearSearch:
        swap = Swap(x, Response(target), rules, robust=False)
        return cls(swap, leverages(x, swap.products.gram_diagonal))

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
        swap, ridge = self.swap, prediction_ridge(strength, self.leverage)
        found = swap.improve(forward_select(swap.products, k, ridge, rules=swap.rules), ridge)
        order, scores, unexplained = rank_columns(swap.products, found.columns, ridge, swap.rules)
        history = {"objective": found.losses, "unexplained": unexplained.tolist()}
        return Solution(order, scores, found.losses[-1], len(found.losses) - 1, found.converged, history)
