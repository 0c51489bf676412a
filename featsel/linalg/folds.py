"""Some rows of a scaled matrix, held as the whole was."""

from __future__ import annotations

import numpy as np

from featsel.compute.memory import require_memory
from featsel.data.splits import Fold
from featsel.linalg.matrices import Adjusted, Dense, Scaled, Sparse, Streamed


def keep_rows(x: Scaled, rows: np.ndarray) -> Scaled:
    """These rows, given by their numbers in rising order."""
    if isinstance(x, Dense):
        require_memory(8 * (len(rows) + x.shape[0]) * x.shape[1], "holding rows out")
        return Dense(x.x[rows])
    if isinstance(x, Sparse):
        return Sparse(x.stored[rows], x.shift)
    if isinstance(x, Adjusted):
        return Adjusted(keep_rows(x.x, rows), x.left[rows], x.right)
    wanted = np.zeros(x.shape[0], dtype=bool)
    wanted[rows] = True
    return Streamed(x.blocks.keep_rows(wanted, _keep_masked))


def _keep_masked(block: Scaled, wanted: np.ndarray) -> Scaled:
    return keep_rows(block, np.flatnonzero(wanted))


def split_centered(x: Scaled, fold: Fold) -> tuple[Scaled, Scaled]:
    """The training and the test rows, less the training rows' mean.

    Centred on all rows, the training rows would give away the sum of the held-out ones.
    """
    train, test = keep_rows(x, fold.train), keep_rows(x, fold.test)
    mean = train.cross(np.full((len(fold.train), 1), 1 / len(fold.train)))
    return _shifted(train, mean), _shifted(test, mean)


def _shifted(x: Scaled, mean: np.ndarray) -> Scaled:
    if isinstance(x, Dense):
        return Dense(np.subtract(x.x, mean, out=x.x))
    if isinstance(x, Sparse):
        return Sparse(x.stored, x.shift + mean[0])
    return Adjusted(x, np.ones((x.shape[0], 1)), mean)
