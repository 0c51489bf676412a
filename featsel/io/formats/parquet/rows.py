"""Runs of a Parquet file's rows as arrays, in memory that does not grow with its row groups."""

from __future__ import annotations

import threading
import weakref
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from featsel.compute.memory import memory_budget
from featsel.io.blocks import rows_per_block

_MOST_COLUMNS = 256  # Arrow keeps buffers for each column that it reads, however short the column is
_SHARE_OF_BUDGET = 1 / 8
_last = threading.local()
"""Each thread keeps its reader until a pass ends, since the next run of rows is often in the same group."""


def read_part(
    path: str, names: tuple[str, ...], count: int, dtype: np.dtype, rows: slice, columns: slice
) -> np.ndarray:
    """These rows and columns of the matrix that the columns `names` make, which has `count` rows."""
    span, key = range(count)[rows], (path, names[columns], dtype)
    known, reader = vars(_last).pop("reader", (None, None))
    if known != key or not span.start:
        reader = _Reader(*key)
    if span.stop < count:
        _last.reader = key, reader
    return reader.rows(span.start, span.stop)


class _Reader:
    """A row group can only be unpacked whole. One that a run of rows cuts is kept, on disk if it is large."""

    def __init__(self, path: str, names: tuple[str, ...], dtype: np.dtype) -> None:
        self._file, self._names, self._dtype = pq.ParquetFile(path), names, dtype
        sizes = (self._file.metadata.row_group(at).num_rows for at in range(self._file.num_row_groups))
        self._starts: list[int] = np.cumsum([0, *sizes]).tolist()
        self._kept_group = -1
        self._kept = SpooledTemporaryFile(int(_SHARE_OF_BUDGET * memory_budget()))  # noqa: SIM115
        weakref.finalize(self, self._kept.close)

    def rows(self, start: int, stop: int) -> np.ndarray:
        if stop > self._starts[-1]:
            raise EOFError("it ends early")
        x = np.empty((stop - start, len(self._names)), self._dtype, order="F")
        for group in range(bisect_right(self._starts, start) - 1, bisect_left(self._starts, stop)):
            first, last = self._starts[group : group + 2]
            part = x[max(first - start, 0) : last - start]
            if len(part) == last - first:
                for column, values in zip(part.T, self._unpack(group), strict=True):
                    column[:] = values
            else:
                self._keep(group)
                for at, column in enumerate(part.T):
                    self._kept.seek((at * (last - first) + max(start - first, 0)) * x.itemsize)
                    self._kept.readinto(column.view(np.uint8).data)
        return x

    def _keep(self, group: int) -> None:
        if group != self._kept_group:
            self._kept.seek(0)
            for values in self._unpack(group):
                self._kept.write(values.astype(self._dtype, copy=False).view(np.uint8).data)
            self._kept_group = group

    def _unpack(self, group: int) -> Iterator[np.ndarray]:
        """Each column of a row group, read a few at a time."""
        count = self._starts[group + 1] - self._starts[group]
        step = min(rows_per_block(8 * count), _MOST_COLUMNS)
        for start in range(0, len(self._names), step):
            names = list(self._names[start : start + step])
            table = self._file.read_row_group(group, names, use_threads=False)
            if len(table) != count:
                raise EOFError("a row group ends early")
            yield from map(_numbers, table.select(names).columns)


def _numbers(column: pa.ChunkedArray) -> np.ndarray:
    if pa.types.is_decimal(column.type):  # Arrow's direct cast does not round correctly
        column = column.cast(pa.string()).cast(pa.float64())
    elif column.null_count:
        column = column.cast(pa.float64())
    return column.to_numpy()
