"""A matrix that is dense, sparse or in blocks of rows, and taking its rows and columns."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from featsel.compute.memory import fits_in_memory, strip_length
from featsel.compute.runner import Runner, Task

_COPY_BYTES = 12  # for a dense cell: its float64 copy, and half as much for the work on it
_SPARSE_COPY_BYTES = 64  # for an entry: its logarithm, scaled by row and by column, and their temporaries
_COLUMN_BYTES = 400  # moments, scalings, gains and scores: some fifty numbers for each column
_ENTRY_WORK_BYTES = 32  # the temporaries of arithmetic on one entry


@dataclass(frozen=True)
class Block:
    rows: int
    read: Task
    """Returns the rows as an array or a CSR array. It can be pickled, so a worker reads for itself."""


@dataclass(frozen=True)
class RowBlocks:
    blocks: tuple[Block, ...]
    width: int
    runner: Runner = field(default_factory=Runner)

    @property
    def shape(self) -> tuple[int, int]:
        return sum(block.rows for block in self.blocks), self.width

    def map(self, function: Callable[..., Any], *per_row: Any) -> Iterator[Any]:
        """One pass: `function(block, *that block's part of each per-row array)`, in row order."""
        self.runner.passes += 1
        return self.runner.run(
            partial(_call, function, block.read, *(None if each is None else each[rows] for each in per_row))
            for block, rows in self._spans()
        )

    def then(self, function: Callable[..., Any], width: int | None = None, *per_row: Any) -> RowBlocks:
        """The matrix whose blocks are `function(block, *its part of each array)`. Nothing is read yet."""
        blocks = tuple(
            Block(block.rows, partial(_call, function, block.read, *(each[rows] for each in per_row)))
            for block, rows in self._spans()
        )
        return replace(self, blocks=blocks, width=self.width if width is None else width)

    def keep_rows(self, wanted: np.ndarray, take: Callable[..., Any] = operator.getitem) -> RowBlocks:
        """The rows where the mask `wanted` is true. Nothing is read yet."""
        blocks = tuple(
            Block(int(wanted[rows].sum()), partial(_call, take, block.read, wanted[rows]))
            for block, rows in self._spans()
            if wanted[rows].any()
        )
        return replace(self, blocks=blocks)

    def load(self) -> Any:
        """The whole matrix, in memory."""
        parts = list(self.map(_whole))
        if isinstance(parts[0], np.ndarray):
            return np.concatenate(parts)
        from scipy import sparse

        return sparse.vstack(parts, format="csr")

    def _spans(self) -> Iterator[tuple[Block, slice]]:
        start = 0
        for block in self.blocks:
            yield block, slice(start, start + block.rows)
            start += block.rows


def _call(function: Callable[..., Any], read: Task, *arguments: Any) -> Any:
    return function(read(), *arguments)


def _whole(block: Any) -> Any:
    return block


Matrix = Any
"""Samples × features: a numpy array in its stored type, a scipy CSR array, or RowBlocks."""


def is_sparse(x: Matrix) -> bool:
    """Asked without importing scipy.sparse, which costs more than many whole jobs."""
    return hasattr(x, "tocsr")


def to_dense(x: Matrix) -> np.ndarray:
    """Of a matrix that is in memory."""
    return x.toarray() if is_sparse(x) else x


def in_memory(x: Matrix) -> Matrix:
    return x.load() if isinstance(x, RowBlocks) else x


def take_columns(x: Matrix, indices: np.ndarray) -> Matrix:
    if isinstance(x, RowBlocks):
        return x.then(partial(take_columns, indices=indices), len(indices))
    # take is the faster on rows that lie together, but would first copy all of MATLAB's column-major data.
    return x.take(indices, axis=1) if not is_sparse(x) and x.flags.c_contiguous else x[:, indices]


def take_rows(x: Matrix, wanted: np.ndarray) -> Matrix:
    """The rows where the mask `wanted` is true."""
    return x.keep_rows(wanted) if isinstance(x, RowBlocks) else x[wanted]


def append_columns(x: Matrix, extra: np.ndarray) -> Matrix:
    """`x`, held as it was, with the dense columns `extra` on its right."""
    if isinstance(x, RowBlocks):
        return x.then(append_columns, x.shape[1] + extra.shape[1], extra)
    if not is_sparse(x):
        return np.hstack([x, extra])
    from scipy import sparse

    return sparse.hstack([x, sparse.csr_array(extra)], format="csr")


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
