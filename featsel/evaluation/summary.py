"""From the folds' tallies to one line for each method and k."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from scipy.special import stdtrit

from featsel.evaluation.measures import TITLES, Estimate, Tallies, estimate, kind_of, range_of

BASELINES = ("majority", "mean")
"""The lines that use no column, for classes and for numbers."""
_DECIDING = ("auc", "balanced_accuracy", "r2", "reconstruction")
_CONFIDENCE = 0.95

Estimates = dict[str, list[Estimate]]
"""For each measure, its estimate in every draw."""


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
        return {name: TITLES[kind_of(name)] + name.removeprefix(kind_of(name)) for name in names}


def estimates(draws: list[list[Tallies]]) -> Estimates:
    found = {name: [estimate(name, [fold[name] for fold in draw]) for draw in draws] for name in draws[0][0]}
    return {name: list(filter(None, each)) for name, each in found.items() if None not in each}


def means_and_spreads(found: Estimates) -> dict[str, float | None]:
    line: dict[str, float | None] = {}
    for name in sorted(TITLES | found, key=lambda name: list(TITLES).index(kind_of(name))):
        line[name] = line[f"{name}_sd"] = None
        if name in found:
            low, high = range_of(name)
            mean = np.clip(np.mean([each.value for each in found[name]]), low, high)
            # A pseudo-value, unlike a fold's own figure, can leave the range.
            spread = np.clip([each.by_fold for each in found[name]], low, high).std(ddof=1)
            for key, value in ((name, mean), (f"{name}_sd", spread)):
                line[key] = float(f"{value:.7g}") if high > 1 else round(float(value), 6) + 0.0
    return line


def stability(choices: list[np.ndarray], width: int) -> float:
    """Kuncheva's index: the share that two folds' choices have in common, with chance at 0."""
    sets = [set(each.tolist()) for each in choices]
    chance = len(sets[0]) / width
    shared = np.mean([len(one & other) / len(one) for one, other in combinations(sets, 2)])
    return round(float((shared - chance) / (1 - chance)), 6) if chance < 1 else 1.0


def deciding_measure(found: Estimates) -> str:
    """What the verdict rests on. Never accuracy, which always naming the largest class can win."""
    return next(name for name in _DECIDING if name in found)


def versus(found: list[Estimate], random: list[Estimate]) -> str:
    """Whether a measure differs from random's by more than the folds' noise.

    A one-sided paired t-test, widened as Nadeau and Bengio's is, because the folds share training rows.
    """
    leads = found[0].by_fold - np.mean([each.by_fold for each in random], axis=0)
    folds = len(leads)
    margin = stdtrit(folds - 1, _CONFIDENCE) * leads.std(ddof=1) * np.sqrt(1 / folds + 1 / (folds - 1))
    if abs(leads.mean()) <= max(margin, 1e-6):
        return "unclear"
    return "better" if leads.mean() > 0 else "worse"
