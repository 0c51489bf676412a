"""A matrix that is still in its file, and the choice between loading it and visiting it in blocks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from featsel.compute.memory import require_memory
from featsel.compute.runner import Runner, ThreadRunner
from featsel.data.matrix import Block, Matrix, RowBlocks, is_sparse
from featsel.errors import FeatselError, counted
from featsel.io.blocks import fits_with_copy, rows_per_block
from featsel.io.formats.guards import check_declared_size, decoding
from featsel.io.formats.protocol import Request
from featsel.io.source import Source
from featsel.io.table import Table

_LARGE_BYTES = 2**28
_BYTES_PER_SPARSE_LINE = 64
"""What any job keeps for each row and each column, however few the entries."""
_BYTES_PER_ENTRY = 12
_NARROW = 2000
"""Up to this width, several blocks' Gram matrices at once cost little memory."""
_ALL = slice(None)


@dataclass(frozen=True)
class DiskMatrix:
    """A matrix that is still in its file. A `flipped` one is the transpose of what is stored."""

    part: Callable[[slice, slice], Matrix]
    """Reads these rows and columns, as stored. It can be pickled."""
    stored_shape: tuple[int, ...]
    itemsize: int
    chunks: tuple[int, ...] = (1, 1)
    entries: int | None = None
    """How many entries a sparse matrix has. It is stored by rows."""
    pointers: Callable[[], np.ndarray] | None = None
    """Reads where each row of a sparse matrix starts among its entries, and where the last one ends."""
    flipped: bool = False
    sequential: bool = False
    """Its blocks are slow to unpack, and quickest one after another."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and columns, after any flip."""
        return self.stored_shape[::-1] if self.flipped else self.stored_shape

    @property
    def T(self) -> DiskMatrix:
        """The transpose. Nothing is read."""
        return replace(self, flipped=not self.flipped)

    def rows(self, rows: slice = _ALL) -> Matrix:
        """Read these rows."""
        return self.part(_ALL, rows).T if self.flipped else self.part(rows, _ALL)


def opened(table: Table, source: Source, request: Request) -> Table:
    """The table with its matrix loaded, or cut into blocks that are read on demand."""
    if request.cells_only:
        return table
    for side, count, noun in zip((table.obs, table.var), table.x.shape, ("sample", "feature"), strict=True):
        for values in (side.index, *side.columns.values()) if side else ():
            if values is not None and values.shape != (count,):
                raise FeatselError(
                    f"{source.name} is damaged: it has {counted(count, noun)}, and describes {values.size:,}"
                )
    return replace(table, x=_open_matrix(table.x, source, request.stream))


def _open_matrix(x: Matrix, source: Source, stream: bool) -> Matrix:
    """An array, a canonical CSR array or RowBlocks, from whatever a format's reader found."""
    n, d = x.shape
    what = f"{source.name}: its {n:,} × {d:,} matrix"
    on_disk = isinstance(x, DiskMatrix)
    sparse = x.entries is not None if on_disk else is_sparse(x)
    if sparse:
        check_declared_size(_BYTES_PER_SPARSE_LINE * (n + d), what, source.path)
        require_memory(8 * (n + d), what)
    if not on_disk:
        return _canonical(x)
    values = x.entries if sparse else n * d
    size = values * (x.itemsize + 4 * sparse)
    check_declared_size(size, what, source.path)
    can_stream = values and not source.temporary and not (sparse and x.flipped)
    tall = not (sparse or x.sequential) and n > d and size > _LARGE_BYTES
    if can_stream and (stream or tall or not fits_with_copy(size, values)):
        require_memory(8 * values / n, f"{what}, even one row at a time,")
        return _in_blocks(x, source.name, _sparse_cuts(x, source.name) if sparse else _dense_cuts(x))
    cure = "in a file on disk, dense or stored by rows, it could be read in blocks"
    require_memory(2 * size if sparse and x.flipped else size, what, cure)
    return _read(x, source.name, _ALL)


def raw_part(
    path: str, offset: int, dtype: np.dtype, shape: tuple[int, ...], rows: slice, columns: slice
) -> np.ndarray:
    """Read part of a matrix stored row after row. A memory map's pages would count as memory in use."""
    row_range, column_range = range(shape[0])[rows], range(shape[1])[columns]
    x = np.empty((len(row_range), len(column_range)), dtype)
    with open(path, "rb") as file:
        for row, run in enumerate(x.reshape(1, -1) if len(column_range) == shape[1] else x, row_range.start):
            file.seek(offset + (row * shape[1] + column_range.start) * dtype.itemsize)
            if file.readinto(run.view(np.uint8).data) != run.nbytes:
                raise EOFError("it ends early")
    return x


def checked_sparse(x: Matrix) -> Matrix:
    """The sparse matrix, once its indices are checked: scipy writes out of bounds on wrong ones."""
    if x.format in ("csr", "csc"):
        x.check_format(full_check=True)
        if (np.diff(x.indptr) < 0).any():
            raise ValueError("the sparse matrix's pointers are out of order")
    return x


def _dense_cuts(x: DiskMatrix) -> list[int]:
    """The first row of each block."""
    step, chunk = rows_per_block(8 * x.shape[1]), x.chunks[x.flipped]
    if chunk <= step:  # whole chunks, or each would be unpacked for two blocks
        step -= step % chunk
    return list(range(0, x.shape[0], step))


def _sparse_cuts(x: DiskMatrix, name: str) -> list[int]:
    """The first row of each block, by entries: the rows of a raw count matrix differ a thousandfold."""
    assert x.pointers is not None
    with decoding(name):
        before = x.pointers()[:-1].astype(np.int64) + np.arange(x.shape[0])  # an empty row takes room too
    return np.flatnonzero(np.diff(before // rows_per_block(_BYTES_PER_ENTRY), prepend=-(2**62))).tolist()


def _in_blocks(x: DiskMatrix, name: str, cuts: list[int]) -> RowBlocks:
    spans = (slice(start, stop) for start, stop in pairwise([*cuts, x.shape[0]]))
    blocks = tuple(Block(rows.stop - rows.start, partial(_read, x, name, rows)) for rows in spans)
    in_threads = x.shape[1] <= _NARROW and not x.sequential
    return RowBlocks(blocks, x.shape[1], ThreadRunner() if in_threads else Runner())


def _read(x: DiskMatrix, name: str, rows: slice) -> Matrix:
    with decoding(name), np.errstate(all="ignore"):
        return _canonical(x.rows(rows))


def _canonical(x: Matrix) -> Matrix:
    dtype = {"b": np.dtype(np.uint8)}.get(x.dtype.kind, x.dtype.newbyteorder("="))
    x = x.astype(np.float64 if dtype.itemsize > 8 else dtype, copy=False)
    if not is_sparse(x):
        return x
    from scipy import sparse

    x = sparse.csr_array(x)
    x.sum_duplicates()
    return x
