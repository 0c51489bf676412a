"""What is measured on test rows. Each fold gives a tally, and a measure is taken over all folds' tallies.

A fold alone may lack a rare class, or hold only one. Pooled, every class still counts once.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featsel.data.dataset import Dataset

TITLES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "auc": "AUC",
    "r2": "R²",
    "rmse": "RMSE",
    "cluster_accuracy": "k-means accuracy",
    "nmi": "NMI",
    "reconstruction": "share reconstructed",
}
_RANGES = {"r2": (-np.inf, 1.0), "rmse": (0.0, np.inf)}

Tallies = dict[str, np.ndarray]
"""For each measure, two rows: numerators and denominators. For NMI they are classes and clusters."""


def kind_of(measure: str) -> str:
    """The name without its target: rmse, for rmse[fat]."""
    return measure.partition("[")[0]


def range_of(measure: str) -> tuple[float, float]:
    return _RANGES.get(kind_of(measure), (0.0, 1.0))


def ratio(top: np.ndarray | float, bottom: np.ndarray | float) -> np.ndarray:
    return np.array([np.atleast_1d(top), np.atleast_1d(bottom)], np.float64)


@dataclass(frozen=True)
class Classes:
    values: np.ndarray
    """Each row's class number."""
    weights: np.ndarray
    """How many of the file's rows each class's test rows stand for, where rows were sampled."""

    def tallies(self, rows: np.ndarray, scores: np.ndarray) -> Tallies:
        codes, count = self.values[rows], len(self.weights)
        sizes, hits = (
            np.bincount(codes, minlength=count),
            np.bincount(codes, scores.argmax(axis=1) == codes, count),
        )
        return {
            "accuracy": ratio(hits @ self.weights, sizes @ self.weights),
            "balanced_accuracy": ratio(hits, sizes),
            "auc": ratio(_wins(scores, codes, sizes), sizes * (len(codes) - sizes)),
        }

    def cluster_tallies(self, rows: np.ndarray, clustered: np.ndarray) -> Tallies:
        codes = self.values[rows]
        hits = ratio(self.weights[codes] @ (clustered == codes), self.weights[codes].sum())
        return {"cluster_accuracy": hits, "nmi": np.array([codes, clustered])}


@dataclass(frozen=True)
class Numbers:
    values: np.ndarray
    """Rows × targets."""
    center: np.ndarray
    """The mean of all folds' test rows."""
    names: tuple[str, ...]

    def tallies(self, rows: np.ndarray, predicted: np.ndarray) -> Tallies:
        errors, squares = (
            np.sum((self.values[rows] - each) ** 2, axis=0) for each in (predicted, self.center)
        )
        found = {"r2": ratio(squares - errors, squares), "rmse": ratio(errors.mean(), len(rows))}
        if len(self.names) > 1:
            found |= {
                f"rmse[{name}]": ratio(each, len(rows)) for name, each in zip(self.names, errors, strict=True)
            }
        return found


def truth_of(data: Dataset, tested: np.ndarray, whole: Dataset) -> Classes | Numbers | None:
    """The label of `data`, which was sampled from `whole`, and of whose rows the folds test `tested`."""
    if (targets := data.targets()) is not None:
        return Numbers(targets, targets[tested].mean(axis=0), tuple(data.label_columns()))
    if data.labels is None:
        return None
    codes, all_codes = data.classes()[0], whole.classes()[0]
    sizes = np.bincount(all_codes[all_codes >= 0])
    if data.ordered:  # the classes of the first rows, which are never tested, may differ
        return Classes(codes, np.ones(len(sizes)))
    return Classes(codes, sizes / np.maximum(np.bincount(codes[tested], minlength=len(sizes)), 1))


def _wins(scores: np.ndarray, codes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each class, the pairs in which a row of its own has the higher score for it. A tie is a half."""
    ranked, order = scores.T.copy(), np.argsort(codes)
    ranked.sort()
    own, ends = scores[order, codes[order]], np.cumsum(sizes).tolist()
    below = np.zeros(len(codes))
    for row, start, end in zip(ranked, [0, *ends], ends, strict=False):
        if start < end:
            below[start:end] = row.searchsorted(own[start:end]) + row.searchsorted(own[start:end], "right")
    wins = np.bincount(codes[order], below, len(sizes))
    return (wins - sizes**2) / 2


class Estimate(NamedTuple):
    value: float
    by_fold: np.ndarray
    """The jackknife's pseudo-values. Where folds are alike in size and classes, each is its fold's own."""


def estimate(measure: str, tallies: list[np.ndarray]) -> Estimate | None:
    """None where too few folds could measure it, as with an AUC of folds that each hold one class."""
    if measure == "nmi":
        value = _nmi(np.hstack(tallies))
        without = np.array([_nmi(np.hstack(tallies[:at] + tallies[at + 1 :])) for at in range(len(tallies))])
    else:
        each = np.array(tallies)
        if np.count_nonzero(each[:, 1].any(axis=1)) < 2:
            return None
        total, power = each.sum(axis=0), 0.5 if kind_of(measure) == "rmse" else 1
        value = _mean_ratio(total) ** power
        without = np.array([_mean_ratio(total - fold) for fold in each]) ** power
    return Estimate(value, value + (len(tallies) - 1) * (without.mean() - without))


def _mean_ratio(tally: np.ndarray) -> float:
    top, bottom = tally[:, tally[1] > 0]
    return float(np.mean(top / bottom))


def _nmi(pairs: np.ndarray) -> float:
    """Mutual information over the mean of the two entropies."""

    def entropy(codes: np.ndarray) -> float:
        shares = np.unique(codes, return_counts=True)[1] / len(codes)
        return float(-shares @ np.log(shares))

    apart = entropy(pairs[0]) + entropy(pairs[1])
    return 2 - 2 * entropy(pairs[0] * (pairs.max() + 1) + pairs[1]) / apart if apart else 0.0
