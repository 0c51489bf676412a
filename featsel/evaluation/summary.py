"""From the folds' tallies to one line for each method and k."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from featsel.validation.scores import Estimates, all_measures, kind_of

BASELINES = ("majority", "mean")
"""The lines that use no column, for classes and for numbers."""
_DECIDING = ("auc", "balanced_accuracy", "r2", "reconstruction")


@dataclass(frozen=True)
class Evaluation:
    results: list[dict]
    """`method`, `k`, each measure and its `_sd` (None if not measured), `stability`, `vs_random`, `note`."""
    params: dict
    notes: tuple[str, ...]
    estimates: dict[tuple[str, int], Estimates] = field(default_factory=dict, compare=False)
    """What each line was summed up from, by its method and k."""

    @property
    def measures(self) -> dict[str, str]:
        """Those that were measured, with their titles. Several targets have an RMSE each."""
        names = [name for name, value in self.results[0].items() if value is not None]
        names = [name for name in names if f"{name}_sd" in names]
        if any(name.startswith("rmse[") for name in names):
            names.remove("rmse")
        return {
            name: all_measures()[kind_of(name)].title + name.removeprefix(kind_of(name)) for name in names
        }


def stability(choices: list[np.ndarray], width: int) -> float:
    """Kuncheva's index: the share that two folds' choices have in common, with chance at 0."""
    sets = [set(each.tolist()) for each in choices]
    chance = len(sets[0]) / width
    shared = np.mean([len(one & other) / len(one) for one, other in combinations(sets, 2)])
    return round(float((shared - chance) / (1 - chance)), 6) if chance < 1 else 1.0


def deciding_measure(found: Estimates) -> str:
    """What the verdict rests on. Never accuracy, which always naming the largest class can win."""
    return next(name for name in _DECIDING if name in found)
