"""Checksums of rows, and how likely two rows are to be equal by chance."""

from collections.abc import Callable
from functools import partial

import numpy as np

from featsel.compute.memory import strip_length
from featsel.data.matrix import Matrix, RowBlocks, for_arithmetic, in_memory, is_sparse, take_rows

_ODD = 0x9E3779B97F4A7C15
_TILE_CELLS = 2**16  # stays in the processor's cache
_BYTES_A_PAIR = 16  # for each column
_PAIRS = 500  # tell each column's chance of agreeing to within a few percent


def row_checksums(x: Matrix) -> np.ndarray:
    """A 64-bit checksum of each row's exact values, however they are held. A row of zeros has 0."""
    return _checksums(x, _double_bits)


def row_marks(x: Matrix) -> np.ndarray:
    """Distinct 48-bit checksums in single precision, sorted. Saved selections hold these: never change it."""
    return np.unique(_checksums(x, _single_bits) >> np.uint64(16))


def chance_of_equal_rows(x: Matrix, patterns: np.ndarray) -> float:
    """The chance that two rows are equal, were the columns independent.

    It is learnt from pairs of rows that differ in `patterns`, so that copies do not raise it.
    """
    n, d = x.shape
    pairs = np.random.default_rng(0).integers(n, size=(min(_PAIRS, 20 + 2**20 // max(d, 1)), 2))
    pairs = pairs[patterns[pairs[:, 0]] != patterns[pairs[:, 1]]]
    if not len(pairs):
        return 1.0
    step = strip_length(_BYTES_A_PAIR * d, _BYTES_A_PAIR * d * len(pairs))
    differences = sum(_differences(x, pairs[start : start + step]) for start in range(0, len(pairs), step))
    return float(np.prod(np.maximum(1 - differences / len(pairs), 1 / n)))


def _differences(x: Matrix, pairs: np.ndarray) -> np.ndarray:
    """For each column, how many of these pairs of rows differ in it."""
    rows, places = np.unique(pairs, return_inverse=True)
    wanted = np.zeros(x.shape[0], bool)
    wanted[rows] = True
    sample = in_memory(take_rows(x, wanted))
    one, other = (sample[side] for side in places.reshape(-1, 2).T)
    return (one != other).sum(axis=0)


def _checksums(x: Matrix, bits: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    if isinstance(x := for_arithmetic(x), RowBlocks):
        return np.concatenate(list(x.map(partial(_checksums, bits=bits))))
    keys = _mix(np.arange(1, x.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    if is_sparse(x):
        return _mix(type(x)((bits(x.data), x.indices, x.indptr), x.shape) @ keys)
    parts = np.array_split(x, max(1, min(len(x), x.size // _TILE_CELLS)))
    return _mix(np.concatenate([bits(part) @ keys for part in parts]))


@np.errstate(over="ignore")
def _single_bits(values: np.ndarray) -> np.ndarray:
    single = values.astype(np.float32) + np.float32(0)  # −0 becomes 0
    single[~np.isfinite(single)] = 0
    return single.view(np.uint32).astype(np.uint64)


def _double_bits(values: np.ndarray) -> np.ndarray:
    double = np.add(values, 0.0, dtype=np.float64)
    double[np.isnan(double)] = np.inf  # NaN has many bit patterns
    bits = double.view(np.uint64)
    return bits ^ (bits >> np.uint64(32))  # a small whole number has only high bits, which products lose


def _mix(numbers: np.ndarray) -> np.ndarray:
    for _ in range(2):
        numbers = numbers * np.uint64(_ODD)
        numbers ^= numbers >> np.uint64(32)
    return numbers
