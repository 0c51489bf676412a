"""`rank` again, on halves of the rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from featsel.data.dataset import Dataset
from featsel.rank.scores import solve
from featsel.selection.halves import Halves
from featsel.selection.problem import Problem, pose
from featsel.selection.result import Selection


@dataclass(frozen=True)
class RankRepeat:
    halves: Halves
    method: str
    k: int
    neighbors: int | None

    @classmethod
    def of(cls, selection: Selection, data: Dataset) -> RankRepeat:
        settings, neighbors = selection.shared_settings(), selection.params.get("neighbors")
        settings = replace(settings, scale="center") if settings.scale == "none" else settings
        purpose = "--stability" if selection.origin.used_labels else None
        problem = pose(data, settings, purpose, for_graph=neighbors is not None)
        return cls(Halves(problem), selection.method, len(selection.features), neighbors)

    def __call__(self, *both: np.ndarray) -> list[np.ndarray]:
        return [self._best(half) if (half := self.halves.of(rows)) else np.empty(0, np.intp) for rows in both]

    def _best(self, half: Problem) -> np.ndarray:
        scores = np.where(
            half.candidates & ~half.idle, solve(half, self.method, self.k, self.neighbors).scores, 0
        )
        scores[list(half.included)] = 0
        best = np.flatnonzero(scores > 0)
        if 0 < (count := self.k - len(half.included)) < len(best):  # sorting all would take most of the time
            best = best[scores[best] >= np.partition(scores, -count)[-count]]
        return best[np.argsort(-scores[best], kind="stable")[:count]]
