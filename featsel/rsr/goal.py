"""What --preserve asks of the search: a target, and the ridge that suits it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featsel.linalg.matrices import Scaled
from featsel.linalg.settings import NEIGHBORS
from featsel.rsr.settings import RsrSettings
from featsel.rsr.solvers.forward import Ridge, leverages, prediction_ridge, reconstruction_ridge
from featsel.rsr.solvers.response import Response, cluster_target, data_target
from featsel.rsr.solvers.swap import Swap
from featsel.selection.problem import Problem

_STRENGTHS = {"clusters": 0.3, "labels": 1.0}
"""Distances treat all chosen columns alike, so these two goals want columns that carry the signal
themselves, not ones that only cancel another's noise."""


def own_target(x: Scaled, settings: RsrSettings, k: int) -> Response:
    """The data as its own target. A k of 0 is one that is yet to be found."""
    return data_target(x, k, settings.seed, rough=settings.solver == "swap" and settings.ridge != 0 and k > 0)


@dataclass(frozen=True)
class Goal:
    swap: Swap
    """Holds the matrix, the target and the rules, and their products once they are needed."""
    settings: RsrSettings

    @classmethod
    def of(cls, problem: Problem, settings: RsrSettings, k: int) -> Goal:
        if problem.target is not None:
            target = Response(problem.target)
        elif settings.preserve == "clusters":
            target = cluster_target(problem.x, NEIGHBORS, settings.seed)
        else:
            target = own_target(problem.x, settings, k)
        return cls(Swap(problem.x, target, problem.rules, robust=problem.target is None), settings)

    def ridge(self, k: int) -> Ridge:
        if self.settings.ridge is not None:
            return self.settings.ridge
        if self.settings.preserve == "data":
            return reconstruction_ridge(self.swap.products, self._leverages, k, self.swap.rules)
        return prediction_ridge(_STRENGTHS[self.settings.preserve], self._leverages)

    @cached_property
    def _leverages(self) -> np.ndarray:
        return leverages(self.swap.x, self.swap.products.gram_diagonal)
