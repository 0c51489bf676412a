"""Training rows set aside, and how well 1-NN would label them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from featsel.data.scaling import to_unit_rows
from featsel.data.splits import Splitter
from featsel.linalg.neighbors import distance_blocks

_FOLDS = 5
_SOFTNESS = 0.4


@dataclass(frozen=True)
class Fold:
    fit: np.ndarray
    held: np.ndarray
    classes: np.ndarray

    def score(self, fit: np.ndarray, held: np.ndarray) -> tuple[float, float]:
        """How many held rows 1-NN gets right: as they are, and with rows scaled to length 1."""
        return self._soft_count(fit, held), self._soft_count(
            to_unit_rows(fit.copy()), to_unit_rows(held.copy())
        )

    def _soft_count(self, fit: np.ndarray, held: np.ndarray) -> float:
        """A near miss counts nearly as much as a near hit, which steadies the count over few rows."""
        known, nearest = self.classes[self.fit], np.empty((2, len(held)))
        for rows, distances in distance_blocks(fit, held):
            same = self.classes[self.held[rows], None] == known
            for found, allowed in zip(nearest, (same, ~same & (known >= 0)), strict=True):
                found[rows] = np.where(allowed, distances, np.inf).min(axis=1)
        hit, miss = np.clip(nearest, 0, 1e30)
        margins = (miss - hit) / (miss + hit + 1e-20)
        width = _SOFTNESS * float(np.abs(margins).mean()) + 1e-20
        return float((0.5 + 0.5 * np.tanh(margins / width)).sum())


def make_folds(splitter: Splitter, classes: np.ndarray, enough: int, seed: int) -> list[Fold]:
    """Folds, until `enough` rows have been held out."""
    folds: list[Fold] = []
    for train, test in splitter.folds(_FOLDS, seed):
        if sum(len(fold.held) for fold in folds) < enough:
            folds.append(Fold(train, test, classes))
    return folds
