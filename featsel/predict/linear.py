"""The linear search of `rsr select --preserve labels`, at any strength of its ridge."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from featsel.linalg.matrices import Scaled
from featsel.rsr.solvers.forward import Path, forward_select
from featsel.rsr.solvers.shrinkage import leverages, prediction_ridge
from featsel.rsr.solvers.swap import Search, Swap, rank_columns
from featsel.rsr.solvers.targets import Target
from featsel.selection.rules import Rules
from featsel.selection.solution import Solution


@dataclass(frozen=True)
class LinearSearch:
    """Its products are made once, and serve every strength."""

    swap: Swap
    leverage: np.ndarray

    @classmethod
    def of(cls, x: Scaled, target: np.ndarray, rules: Rules) -> LinearSearch:
        swap = Swap(x, Target(target), rules, robust=False)
        return cls(swap, leverages(x, swap.products.gram_diagonal))

    def choose(self, k: int, strength: float, in_order: bool) -> np.ndarray:
        """The features of `solve`, without the cost of scores, or of an order that is not asked for."""
        swap, (start, found, ridge) = self.swap, self._search(k, strength)
        features = swap.rules.features_of(found.columns)
        if np.isin(features, start.chosen).all():
            return start.chosen
        return rank_columns(swap.products, found.columns, ridge, swap.rules)[0] if in_order else features

    def solve(self, k: int, strength: float) -> Solution:
        swap, (_, found, ridge) = self.swap, self._search(k, strength)
        order, scores, unexplained = rank_columns(swap.products, found.columns, ridge, swap.rules)
        history = {"objective": found.losses, "unexplained": unexplained.tolist()}
        return Solution(order, scores, found.losses[-1], len(found.losses) - 1, found.converged, history)

    def _search(self, k: int, strength: float) -> tuple[Path, Search, np.ndarray]:
        swap, ridge = self.swap, prediction_ridge(strength, self.leverage)
        start = forward_select(swap.products, k, ridge, rules=swap.rules)
        return start, swap.improve(start, ridge), ridge
