"""When a matrix stays on disk, and how it is cut into runs of rows that fit in memory."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from featsel.compute.memory import fits_in_memory, memory_limit, strip_length
from featsel.data.dataset import Dataset
from featsel.data.matrix import RowBlocks

_BLOCK_BYTES = 16 * 2**20  # from 32 MiB up, the allocator maps fresh pages for every temporary array


def rows_per_block(row_bytes: float) -> int:
    """The rows in a block. Solvers hold a few float64 copies of one, so it takes little of the budget."""
    if memory_limit.get() is None:  # asking what is free would cost every small file the import of psutil
        return max(1, int(_BLOCK_BYTES / max(row_bytes, 1)))
    return strip_length(2 * row_bytes, 2 * _BLOCK_BYTES)


def fits_with_copy(stored_bytes: float, values: float) -> bool:
    """Whether there is room for a matrix, for the float64 copy that scaling makes, and for work on that."""
    return fits_in_memory(stored_bytes + 12 * values)


def split_rows(data: Dataset) -> Iterator[Dataset]:
    """The dataset as runs of rows, each small enough to hold in memory."""
    if isinstance(data.x, RowBlocks):
        parts = (block.read() for block in data.x.blocks)
    else:
        step = rows_per_block(8 * max(data.x.size, 1) / data.n_samples)
        if step >= data.n_samples:
            yield data
            return
        parts = (data.x[start : start + step] for start in range(0, data.n_samples, step))
    if data.rows is None:
        data = replace(data, rows=np.arange(1, data.n_samples + 1))
    rows = slice(0, 0)
    for x in parts:
        rows = slice(rows.stop, rows.stop + x.shape[0])
        yield data.part(x, rows)
