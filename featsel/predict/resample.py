"""`select` again, on halves of the rows: only the search that won, with its k."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from featsel.data.dataset import Dataset
from featsel.data.splits import sample_rows
from featsel.predict.candidates import Candidate, run_candidates
from featsel.predict.inputs import sampled_rows
from featsel.rsr.resample import GramRepeat, RowRepeat, swap_repeat
from featsel.rsr.settings import RsrSettings
from featsel.rsr.solvers.forward import SLIGHT_RIDGE, leverages, prediction_ridge
from featsel.selection.halves import Halves
from featsel.selection.problem import pose
from featsel.selection.result import Selection


def select_repeat(selection: Selection, data: Dataset) -> KernelRepeat | RowRepeat | GramRepeat:
    """Discoveries get a linear search, since half of the rows would discover less, however sound they are."""
    settings, k = selection.shared_settings(), len(selection.features)
    problem = pose(data, settings, "--stability")
    if selection.params.get("search") == "kernel":
        strata = problem.prepared.data.strata()
        sampled = sample_rows(strata, sampled_rows(*problem.x.shape)[0], settings.seed)
        return KernelRepeat(Halves(problem), sampled, k, settings.seed)
    strength = selection.params.get("ridge", SLIGHT_RIDGE)
    ridge = prediction_ridge(strength, leverages(problem.x, problem.x.column_squares()))
    return swap_repeat(problem, RsrSettings(k, solver="swap", preserve="labels"), k, ridge)


@dataclass(frozen=True)
class KernelRepeat:
    halves: Halves
    sampled: np.ndarray
    """A mask of the rows that the kernel search read."""
    k: int
    seed: int

    def __call__(self, *both: np.ndarray) -> list[np.ndarray]:
        return [self._search(rows[self.sampled[rows]]) for rows in both]

    def _search(self, rows: np.ndarray) -> np.ndarray:
        if (half := self.halves.of(rows)) is None or half.target is None:
            return np.empty(0, np.intp)
        k, seed = max(half.searched(self.k), 1), self.seed + int(rows.sum())  # its own luck for each half
        (solution,) = run_candidates([Candidate("kernel")], half.x, half.target, half.rules, k, seed)
        return solution.order[:k]
