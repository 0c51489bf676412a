"""What every solver returns."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Solution:
    order: np.ndarray
    """The features that the solver ranks, best first. Any others follow by their scores."""
    scores: np.ndarray
    """One for each column. Higher is better, and 0 is a column that plays no part."""
    objective: float | None = None
    iterations: int = 0
    converged: bool = True
    history: dict[str, list[float]] = field(default_factory=dict)
    details: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def by_score(scores: np.ndarray) -> np.ndarray:
    """The columns that score above 0, best first."""
    return np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]
