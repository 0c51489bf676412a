"""Each column's error on rows that had no part in the fit."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from featsel.data.splits import splitter_for
from featsel.selection.reconstruction.model import Reconstruction
from featsel.selection.reconstruction.training import Training

_FOLDS = 5


class Errors(NamedTuple):
    """Sums over the held-out cells of each column. A category's miss is 1 where its level is wrong."""

    cells: np.ndarray
    squares: np.ndarray
    baseline: np.ndarray
    """The squares that the training rows' mean, or their commonest level, would leave."""

    @np.errstate(invalid="ignore", divide="ignore")
    def r2(self) -> np.ndarray:
        """NaN for a column that does not vary."""
        return np.where(self.baseline > 0, 1 - self.squares / self.baseline, np.nan)

    @np.errstate(invalid="ignore")
    def mean_squares(self) -> np.ndarray:
        return self.squares / self.cells


def held_out_errors(training: Training, seed: int) -> Errors | None:
    """None where no rows can be held out. Gaps and wild values are not scored."""
    data = training.data
    errors = Errors(*np.zeros((3, data.n_features)))
    for fold in splitter_for(data, by_label=False).folds(_FOLDS, seed):
        train, test = (training.rows & np.isin(np.arange(data.n_samples), side) for side in fold)
        if train.any():
            _score(training.fit(train), training.runs(training.complete(test)), errors)
    errors.baseline[training.moments.constant] = 0
    return errors if errors.cells.any() else None


def _score(model: Reconstruction, runs: Iterable[np.ndarray], errors: Errors) -> None:
    usual, categories = model.outputs.decode(model.linear.mean[None].copy()), list(model.outputs.levels)
    for x in runs:
        errors.cells[:] += np.count_nonzero(~np.isnan(x), axis=0)
        for sums, guess in (errors.squares, model.rebuild(x[:, model.chosen])), (errors.baseline, usual):
            misses = guess - x
            misses[:, categories] = misses[:, categories] != 0
            sums += np.nansum(np.square(misses, out=misses), axis=0)
