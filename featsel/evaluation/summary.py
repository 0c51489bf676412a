"""From the folds' measures to one line for each method and k."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import stdtrit
from sklearn.metrics import normalized_mutual_info_score

from featsel.evaluation.measures import Measured

MEASURES = {
    "accuracy": "accuracy",
    "cluster_accuracy": "k-means accuracy",
    "nmi": "NMI",
    "reconstruction": "share reconstructed",
}
_CONFIDENCE = 0.95

Series = dict[str, np.ndarray]
"""For each measure, its value in every draw (rows) and fold (columns)."""


@dataclass(frozen=True)
class Evaluation:
    results: list[dict]
    """`method`, `k`, each measure and its `_sd` (None without labels), `stability`, `vs_random`, `note`."""
    params: dict
    notes: tuple[str, ...]

    @property
    def measures(self) -> dict[str, str]:
        """Those that were measured, with their titles."""
        return {name: title for name, title in MEASURES.items() if self.results[0][name] is not None}


def series(draws: list[list[Measured]], truths: list[np.ndarray]) -> Series:
    found = {"reconstruction": np.array([[fold.reconstruction for fold in draw] for draw in draws])}
    if draws[0][0].classified is None:
        return found
    for name, field in (("accuracy", "classified"), ("cluster_accuracy", "clustered")):
        hits = [
            [np.mean(getattr(f, field) == t) for f, t in zip(draw, truths, strict=True)] for draw in draws
        ]
        found[name] = np.array(hits)
    found["nmi"] = np.array([_nmi([fold.clustered for fold in draw], truths) for draw in draws])
    return found


def _nmi(clustered: list, truths: list[np.ndarray]) -> np.ndarray:
    """Values whose mean is the NMI of all test rows together, and whose spread is the jackknife's.

    Within one small fold NMI is far above zero even for noise.
    """

    def without(fold: int | None) -> float:
        kept = [number for number in range(len(truths)) if number != fold]
        pooled = (np.concatenate([each[number] for number in kept]) for each in (truths, clustered))
        return normalized_mutual_info_score(*pooled)

    partial = np.array([without(fold) for fold in range(len(truths))])
    return without(None) + (len(truths) - 1) * (partial.mean() - partial)


def means_and_spreads(found: Series) -> dict[str, float | None]:
    line: dict[str, float | None] = {}
    for name in MEASURES:
        values = found.get(name)
        line[name] = None if values is None else round(float(values.mean()), 6) + 0.0
        line[f"{name}_sd"] = None if values is None else round(float(values.std(ddof=1)), 6)
    return line


def stability(folds: list[Measured], width: int) -> float | None:
    """Kuncheva's index: the share that two folds' choices have in common, with chance at 0."""
    choices = [set(fold.chosen.tolist()) for fold in folds if fold.chosen is not None]
    if not choices:
        return None
    chance = len(choices[0]) / width
    shared = np.mean([len(one & other) / len(one) for one, other in combinations(choices, 2)])
    return round(float((shared - chance) / (1 - chance)), 6) if chance < 1 else 1.0


def versus(found: Series, random: Series) -> str:
    """Whether the main measure differs from random's by more than the folds' noise.

    A one-sided paired t-test, widened as Nadeau and Bengio's is, because the folds share training rows.
    """
    measure = "accuracy" if "accuracy" in found else "reconstruction"
    leads = found[measure].mean(axis=0) - random[measure].mean(axis=0)
    folds = len(leads)
    margin = stdtrit(folds - 1, _CONFIDENCE) * leads.std(ddof=1) * np.sqrt(1 / folds + 1 / (folds - 1))
    if abs(leads.mean()) <= max(margin, 1e-6):
        return "unclear"
    return "better" if leads.mean() > 0 else "worse"
