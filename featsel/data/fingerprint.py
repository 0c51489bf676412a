"""Checksums of rows, by which `evaluate` knows the rows whose labels a selection has seen."""

from __future__ import annotations

import numpy as np

from featsel.data.blocks import RowBlocks
from featsel.data.matrix import Matrix, is_sparse

_ODD = 0x9E3779B97F4A7C15


def row_marks(x: Matrix) -> np.ndarray:
    """The distinct checksums, sorted. Saved selections hold these, so the rule must never change."""
    return np.unique(row_checksums(x))


def row_checksums(x: Matrix) -> np.ndarray:
    """A 48-bit checksum of each row, alike in every file format."""
    if isinstance(x, RowBlocks):
        return np.concatenate(list(x.map(row_checksums)))
    keys = _mix(np.arange(1, x.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    if is_sparse(x):
        sums = type(x)((_bits(x.data), x.indices, x.indptr), x.shape) @ keys
    else:
        parts = np.array_split(x, min(len(x), 1 + x.size // 2**18))
        sums = np.concatenate([_bits(part) @ keys for part in parts])
    return _mix(sums) >> np.uint64(16)


@np.errstate(over="ignore")
def _bits(values: np.ndarray) -> np.ndarray:
    single = values.astype(np.float32) + np.float32(0)  # −0 becomes 0
    single[~np.isfinite(single)] = 0
    return single.view(np.uint32).astype(np.uint64)


def _mix(numbers: np.ndarray) -> np.ndarray:
    for _ in range(2):
        numbers = numbers * np.uint64(_ODD)
        numbers ^= numbers >> np.uint64(32)
    return numbers
