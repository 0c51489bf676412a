"""Training rows set aside, and how well 1-NN would label them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featsel.linalg.matrices import squared_rows

_FOLDS = 5
_SOFTNESS = 0.4


@dataclass(frozen=True)
class Fold:
    fit: np.ndarray
    held: np.ndarray
    classes: np.ndarray

    @cached_property
    def _barriers(self) -> tuple[np.ndarray, ...]:
        """Added to distances, these leave only a held row's kin, and only its rivals."""
        known = self.classes[self.fit]
        same = self.classes[self.held, None] == known
        return tuple(np.where(each, np.float32(0), np.inf) for each in (same, ~same & (known >= 0)))

    def score(self, fit: np.ndarray, held: np.ndarray) -> tuple[float, float]:
        """How many held rows 1-NN gets right: as they are, and with rows scaled to length 1."""
        products, fit_squares, held_squares = held @ fit.T, squared_rows(fit), squared_rows(held)
        plain = self._soft_count(fit_squares / 2 - products, held_squares / 2)
        products /= -np.sqrt(fit_squares + 1e-20)
        return plain, self._soft_count(products, np.sqrt(held_squares))

    def _soft_count(self, farness: np.ndarray, offset: np.ndarray) -> float:
        """A near miss counts nearly as much as a near hit, which steadies the count over few rows."""
        kin, rival = (np.maximum((farness + barrier).min(axis=1) + offset, 0) for barrier in self._barriers)
        margins = (rival - kin) / (rival + kin + 1e-20)
        width = _SOFTNESS * float(np.abs(margins).mean()) + 1e-20
        return float((0.5 + 0.5 * np.tanh(margins / width)).sum())


def make_folds(classes: np.ndarray, enough: int, seed: int) -> list[Fold]:
    """Stratified folds, until `enough` rows have been held out. Every class keeps a row to fit on."""
    order = np.random.default_rng(seed).permutation(len(classes))
    order = order[np.argsort(classes[order], kind="stable")]
    sizes = np.bincount(classes + 1)
    order = order[(classes[order] >= 0) & (sizes[classes[order] + 1] > 1)]
    if np.count_nonzero(sizes[1:]) < 2:
        return []
    folds: list[Fold] = []
    for first in range(min(_FOLDS, len(order))):
        if sum(len(fold.held) for fold in folds) < enough:
            held = order[first::_FOLDS]
            folds.append(Fold(np.delete(np.arange(len(classes)), held), held, classes))
    return folds
