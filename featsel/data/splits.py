"""The one splitter: which rows are held out together, for every fold, inner ones too."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np


class Fold(NamedTuple):
    """Row numbers, in rising order."""

    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Splitter:
    strata: np.ndarray
    """Each row's class, or range of the target, which folds share evenly. Rows at -1 only ever train."""
    groups: np.ndarray | None = None
    """Rows with the same number here stay on one side of every split."""
    ordered: bool = False
    """Test rows come after their training rows."""

    def folds(self, count: int, seed: int) -> list[Fold]:
        """Up to `count` folds, whose test rows do not overlap. Fewer, or none, where groups are too few."""
        places = self._in_time(count) if self.ordered else self._dealt(count, seed)
        tested, found = self.strata >= 0, []
        for number in range(count):
            train = places < number if self.ordered else places != number
            test = (places == number) & tested
            if test.any() and (train & tested).any():
                found.append(Fold(np.flatnonzero(train), np.flatnonzero(test)))
        return found

    def keep_rows(self, rows: np.ndarray) -> Splitter:
        """The splitter of these rows, given as a mask or as row numbers."""
        groups = None if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1]
        return replace(self, strata=self.strata[rows], groups=groups)

    def _dealt(self, count: int, seed: int) -> np.ndarray:
        """Each row's fold: shuffled groups are dealt out in turn, a stratum at a time and largest first."""
        groups = np.arange(len(self.strata)) if self.groups is None else self.groups
        sizes = np.bincount(groups)
        strata = np.full(len(sizes), -1)
        np.maximum.at(strata, groups, self.strata)
        order = np.random.default_rng(seed).permutation(len(sizes))
        order = order[np.lexsort((-sizes[order], strata[order]))]
        order, places = order[strata[order] >= 0], np.full(len(sizes), -1)
        places[order] = np.arange(len(order)) % count
        return places[groups]

    def _in_time(self, count: int) -> np.ndarray:
        """Each row's stretch of the file, from -1. A group goes where its last row is."""
        n = len(self.strata)
        last = np.arange(n)
        if self.groups is not None:
            ends = np.zeros(self.groups.max() + 1, np.intp)
            np.maximum.at(ends, self.groups, last)
            last = ends[self.groups]
        return last * (count + 1) // n - 1
