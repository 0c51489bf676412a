"""A matrix in memory, visited in blocks where there is no room for copies of the whole."""

from __future__ import annotations

import operator
from functools import partial
from itertools import pairwise

import numpy as np

from featsel.compute.memory import fits_in_memory, strip_length
from featsel.data.blocks import Block, RowBlocks
from featsel.data.matrix import Matrix, is_sparse

_COPY_BYTES = 12  # for a dense cell: its float64 copy, and half as much for the work on it
_SPARSE_COPY_BYTES = 64  # for an entry: its logarithm, scaled by row and by column, and their temporaries
_COLUMN_BYTES = 400  # moments, scalings, gains and scores: some fifty numbers for each column
_ENTRY_WORK_BYTES = 32  # the temporaries of arithmetic on one entry


def row_runs(x: Matrix, bytes_a_cell: int) -> list[slice]:
    """Runs of rows whose stored cells, at so many bytes each, make a strip: one run, if memory is ample."""
    n = x.shape[0]
    before = x.indptr[:-1] if is_sparse(x) else np.arange(n) * x.shape[1]
    step = strip_length(bytes_a_cell, bytes_a_cell * (x.size + 1))
    starts = np.flatnonzero(np.diff(before // step, prepend=-1)).tolist()
    return [slice(start, stop) for start, stop in pairwise([*starts, n])]


def in_pieces(x: Matrix, bytes_a_cell: int) -> Matrix:
    """As blocks that each make a strip, unless the whole does."""
    if len(runs := row_runs(x, bytes_a_cell)) <= 1:
        return x
    blocks = (Block(rows.stop - rows.start, partial(operator.getitem, x, rows)) for rows in runs)
    return RowBlocks(tuple(blocks), x.shape[1])


def for_arithmetic(x: Matrix) -> Matrix:
    """Arithmetic on a sparse matrix takes all its entries at once, so a large one goes in pieces."""
    return in_pieces(x, _ENTRY_WORK_BYTES) if is_sparse(x) else x


def for_copying(x: Matrix) -> Matrix:
    """As it is if its scaled copy fits. Otherwise in pieces, which are copied anew in each pass."""
    each = _SPARSE_COPY_BYTES if is_sparse(x) else _COPY_BYTES
    if isinstance(x, RowBlocks) or fits_in_memory(each * x.size + _COLUMN_BYTES * x.shape[1]):
        return x
    return in_pieces(x, each)
