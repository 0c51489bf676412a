"""Some rows of a scaled matrix, held as the whole was."""

from functools import partial

import numpy as np

from featsel.compute.memory import fits_in_memory
from featsel.data.matrix import RowBlocks, in_pieces
from featsel.data.splits import Fold
from featsel.linalg.matrices import Adjusted, Dense, Scaled, Sparse, Streamed, held

_COPIES = 4  # the rows, those of a fold, and the products of a search


def keep_rows(x: Scaled, rows: np.ndarray) -> Scaled:
    """These rows, given by their numbers in rising order. With no room for a copy, each pass takes them."""
    if isinstance(x, Dense) and not fits_in_memory(2 * 8 * len(rows) * x.shape[1]):
        pieces = in_pieces(x.x, 16)
        x = Streamed(pieces.then(Dense)) if isinstance(pieces, RowBlocks) else x
    if isinstance(x, Dense | Sparse):
        return held(_taken(x, rows))
    if isinstance(x, Adjusted):
        return Adjusted(keep_rows(x.x, rows), x.left[rows], x.right)
    wanted = np.zeros(x.shape[0], dtype=bool)
    wanted[rows] = True
    return Streamed(x.blocks.keep_rows(wanted, _taken))


def _taken(x: Dense | Sparse, rows: np.ndarray) -> Scaled:
    return Dense(x.x[rows]) if isinstance(x, Dense) else Sparse(x.stored[rows], x.shift)


def loaded(x: Scaled) -> Scaled:
    """The same matrix in memory if it fits, and sparse if it was."""
    if isinstance(x, Adjusted):
        return Adjusted(loaded(x.x), x.left, x.right)
    if not isinstance(x, Streamed):
        return x
    first = x.blocks.blocks[0].read()
    row_bytes = 24 * first.stored.nnz / first.shape[0] if isinstance(first, Sparse) else 8 * x.shape[1]
    if not fits_in_memory(_COPIES * row_bytes * x.shape[0]):
        return x
    return Sparse(x.points(), first.shift) if isinstance(first, Sparse) else Dense(x.points())


def sample_centered(x: Scaled, rows: np.ndarray) -> Scaled:
    """These rows, in memory if they fit, less their own mean."""
    sample = loaded(keep_rows(x, rows))
    return _shifted(sample, _mean(sample))


def _mean(x: Scaled) -> np.ndarray:
    return x.cross(np.full((x.shape[0], 1), 1 / x.shape[0]))


def split_centered(x: Scaled, fold: Fold) -> tuple[Scaled, Scaled]:
    """The training and the test rows, less the training rows' mean.

    Centred on all rows, the training rows would give away the sum of the held-out ones.
    """
    train, test = keep_rows(x, fold.train), keep_rows(x, fold.test)
    mean = _mean(train)
    return _shifted(train, mean), _shifted(test, mean)


def _shifted(x: Scaled, mean: np.ndarray) -> Scaled:
    """Of rows that have just been taken, so a dense copy is changed in place."""
    if isinstance(x, Dense):
        return Dense(np.subtract(x.x, mean, out=x.x))
    if isinstance(x, Sparse):
        return Sparse(x.stored, x.shift + mean[0])
    if isinstance(x, Streamed):
        return Streamed(x.blocks.then(partial(_shifted, mean=mean)))
    return Adjusted(x, np.ones((x.shape[0], 1)), mean)
