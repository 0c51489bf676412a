"""Runs of a Parquet file's rows as arrays, in memory that does not grow with its row groups."""

from __future__ import annotations

import threading
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from featsel.io.sizes import rows_per_block

_BUFFER_BYTES = 2**16
_paused = threading.local()
"""A row group can be read only from its start, so each thread keeps its place for the next run of rows."""


def open_file(path: str) -> pq.ParquetFile:
    return pq.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False)


def read_part(
    path: str, names: tuple[str, ...], count: int, dtype: np.dtype, rows: slice, columns: slice
) -> np.ndarray:
    """These rows and columns of the matrix that the columns `names` make, which has `count` rows."""
    span, names = range(count)[rows], names[columns]
    x = np.empty((len(span), len(names)), dtype, order="F")
    if not x.size:
        return x
    place, batch, batches = vars(_paused).pop("place", (None, (), None))
    if place != (path, names, span.start):
        batch, batches = (), _batches(path, names, span.start)
    filled = 0
    while filled < len(x):
        if not len(batch) and (batch := next(batches, None)) is None:
            raise EOFError("it ends early")
        used, batch = batch[: len(x) - filled], batch[len(x) - filled :]
        for at, column in enumerate(used.columns):
            x[filled : filled + len(used), at] = _numbers(column)
        filled += len(used)
    if span.stop < count:
        _paused.place = (path, names, span.stop), batch, batches
    return x


def _batches(path: str, names: tuple[str, ...], start: int) -> Iterator[pa.RecordBatch]:
    """The rows from `start` on, one row group after another."""
    size = rows_per_block(8 * len(names))
    with open_file(path) as file:
        for group in range(file.num_row_groups):
            if start >= (rows := file.metadata.row_group(group).num_rows):
                start -= rows
                continue
            for batch in file.iter_batches(size, [group], list(names), use_threads=False):
                if start < len(batch):
                    yield batch.select(names)[start:]
                start = max(start - len(batch), 0)


def _numbers(column: pa.Array) -> np.ndarray:
    if pa.types.is_decimal(column.type):  # Arrow's direct cast does not round correctly
        column = column.cast(pa.string()).cast(pa.float64())
    elif column.null_count:
        column = column.cast(pa.float64())
    return column.to_numpy(zero_copy_only=False)
