"""The searches that `select` picks among, and running some of them on some rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from featsel.compute.runner import Progress, silent
from featsel.linalg.matrices import Scaled
from featsel.predict.inputs import kernel_inputs
from featsel.predict.linear import LinearSearch
from featsel.predict.nonlinear import kernel_search, pool_size
from featsel.predict.settings import SELECT_METHODS
from featsel.selection.rules import Rules
from featsel.selection.solution import Solution

_ROWS_A_COEFFICIENT = 5  # with fewer, least squares with next to no ridge only fits noise


class Candidate(NamedTuple):
    method: str
    """linear or kernel. The candidates of one method share their work."""
    ridge: float | None = None

    @property
    def name(self) -> str:
        return f"the {self.method} search" + (
            "" if self.ridge is None else f" with a ridge of {self.ridge:g}"
        )


CANDIDATES = (Candidate("kernel"), *(Candidate("linear", ridge) for ridge in (1, 0.1, 1e-3, 1e-8)))
"""The first of those that run is the safest, and another must beat it by a margin."""


def candidates_for(method: str, k: int, rows: int) -> list[Candidate]:
    worthwhile = CANDIDATES if rows >= _ROWS_A_COEFFICIENT * k else CANDIDATES[:-2]
    return [each for each in worthwhile if method in (SELECT_METHODS[0], each.method)]


def run_candidates(
    candidates: Sequence[Candidate],
    x: Scaled,
    target: np.ndarray,
    rules: Rules,
    k: int,
    seed: int,
    progress: Progress = silent,
    is_draft: bool = False,
) -> list[Solution]:
    """Run candidates of one method on centred rows. `is_draft` is for the kernel search."""
    if candidates[0].method == "linear":
        linear = LinearSearch.of(x, target, rules)
        return [linear.solve(k, each.ridge or 0) for each in candidates]
    inputs, scores = kernel_inputs(x, target, rules, pool_size(k)), np.zeros(x.shape[1])
    found = kernel_search(inputs, target, k, seed, progress, is_draft)
    scores[inputs.columns] = found.scores
    return [Solution(inputs.columns[found.order], scores, notes=inputs.notes)]
