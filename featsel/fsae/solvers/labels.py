"""What FSAE is told about the rows: their classes or their numeric targets."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from featsel.data.matrix import Matrix
from featsel.linalg.neighbors import distance_blocks, smallest

_SOFTNESS = 0.4  # of the mean margin: within this, a miss counts for nearly as much as a hit
_LIKE_VALUES = 0.2  # standard deviations of the target, within which two rows count as alike
_VOTERS = 5  # one neighbour's value is too noisy a prediction


@dataclass(frozen=True)
class Classes:
    strata: np.ndarray
    """Each row's class, or −1 where it is unknown."""

    measure = "1-NN accuracy"

    def take(self, rows: np.ndarray) -> Classes:
        return Classes(self.strata[rows])

    def columns(self, most: int) -> np.ndarray:
        """Indicators of the largest classes. The last class follows from the others, and is left out."""
        sizes = np.bincount(self.strata[self.strata >= 0])
        largest = np.argsort(-sizes, kind="stable")[: min(most, len(sizes) - 1)]
        return (self.strata[:, None] == largest).astype(np.float64)

    def affinity(self) -> np.ndarray:
        """How alike each pair of rows is, from 0 to 1."""
        return self.strata[:, None] == self.strata

    def judge(self, known: Matrix, truth: Classes, new: Matrix) -> tuple[float, float]:
        """How many `new` rows 1-NN on the `known` gets right: with near misses counted in part, and exactly.

        The soft count is the steadier guide over few rows.
        """
        order = np.argsort(self.strata, kind="stable")[np.count_nonzero(self.strata < 0) :]
        present, starts = np.unique(self.strata[order], return_index=True)
        blocks = distance_blocks(known[order], new)
        nearest = np.vstack([np.minimum.reduceat(block, starts, axis=1) for _, block in blocks])
        is_own = truth.strata[:, None] == present
        hit, miss = (np.where(each, nearest, 1e30).min(axis=1).clip(0) for each in (is_own, ~is_own))
        margins = (miss - hit) / (miss + hit + 1e-20)
        width = _SOFTNESS * float(np.abs(margins).mean()) + 1e-20
        right = present[nearest.argmin(axis=1)] == truth.strata
        return float((0.5 + 0.5 * np.tanh(margins / width)).sum()), float(right.sum())


@dataclass(frozen=True)
class Targets:
    strata: np.ndarray
    """The range that each row's target lies in, or −1 where it is unknown."""
    values: np.ndarray
    """Rows × targets, standardised, and 0 where unknown."""

    measure = f"{_VOTERS}-NN R²"

    @classmethod
    def standardized(cls, strata: np.ndarray, targets: np.ndarray) -> Targets:
        known = targets[strata >= 0]
        spreads = known.std(axis=0)
        values = (targets - known.mean(axis=0)) / np.where(spreads > 0, spreads, 1)
        return cls(strata, np.where(strata[:, None] >= 0, values, 0).astype(np.float32))

    def take(self, rows: np.ndarray) -> Targets:
        return Targets(self.strata[rows], self.values[rows])

    def columns(self, most: int) -> np.ndarray:
        return self.values[:, :most].astype(np.float64)

    def affinity(self) -> np.ndarray:
        gaps = np.square(self.values[:, None] - self.values).mean(axis=2)
        return np.exp(np.maximum(gaps / (-2 * _LIKE_VALUES**2), -20))

    def judge(self, known: Matrix, truth: Targets, new: Matrix) -> tuple[float, float]:
        """R² times the number of `new` rows, twice over, in the form that classes give."""
        rows = np.flatnonzero(self.strata >= 0)
        blocks = distance_blocks(known[rows], new)
        voters = np.vstack([smallest(block, min(_VOTERS, len(rows))) for _, block in blocks])
        errors = self.values[rows[voters]].mean(axis=1) - truth.values
        explained = float(len(errors) - np.square(errors).mean(axis=1).sum())
        return explained, explained


Labels = Classes | Targets


def rows_per_class(labels: Labels | None, n: int) -> float:
    """On average. A range of a target counts as a class, and so do all `n` rows without labels."""
    if labels is None:
        return n
    return float(np.unique(labels.strata[labels.strata >= 0], return_counts=True)[1].mean())
