from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Solution:
    """What every solver returns."""

    scores: np.ndarray
    """One for each column. Higher is better, and 0 is a column that plays no part."""
    objective: float | None = None
    iterations: int = 0
    converged: bool = True
    history: dict[str, list[float]] = field(default_factory=dict)
    details: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def ranking(self) -> np.ndarray:
        return np.argsort(-self.scores, kind="stable")
