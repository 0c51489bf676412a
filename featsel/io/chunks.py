"""A Dataset as runs of rows, each small enough to hold in memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from featsel.data.dataset import Dataset
from featsel.data.matrix import RowBlocks
from featsel.io.sizes import rows_per_block


def split_rows(data: Dataset) -> Iterator[Dataset]:
    if isinstance(data.x, RowBlocks):
        parts = (block.read() for block in data.x.blocks)
    else:
        step = rows_per_block(8 * max(data.x.size, 1) / data.n_samples)
        if step >= data.n_samples:
            yield data
            return
        parts = (data.x[start : start + step] for start in range(0, data.n_samples, step))
    numbers = np.arange(1, data.n_samples + 1) if data.rows is None else data.rows
    rows = slice(0, 0)
    for x in parts:
        rows = slice(rows.stop, rows.stop + x.shape[0])
        yield replace(
            data,
            x=x,
            rows=numbers[rows],
            labels=_part(data.labels, rows),
            ids=_part(data.ids, rows),
            carried={name: values[rows] for name, values in data.carried.items()},
            lines=data.lines if data.transposed else _part(data.lines, rows),
        )


def _part(values: np.ndarray | None, rows: slice) -> Any:
    return None if values is None else values[rows]
