"""Column counts, means, spreads and ranges, merged over blocks of rows."""

from dataclasses import dataclass, fields
from functools import reduce

import numpy as np

from featsel.data.matrix import Matrix, RowBlocks, for_arithmetic, is_sparse

_TILE_CELLS = 2**17  # a float64 tile that stays in the processor's cache
_TILE_SIDE = 512


@dataclass(frozen=True)
class Moments:
    """Of the finite values in each column."""

    count: np.ndarray
    mean: np.ndarray
    scatter: np.ndarray
    """Squared deviations from the mean, summed. Unlike raw squares, these survive a mean of 1e8."""
    low: np.ndarray
    high: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        return self.scatter / np.maximum(self.count, 1)

    @property
    def constant(self) -> np.ndarray:
        """Columns that vary by rounding at most, which scaling would blow up into a feature."""
        rounding = 4 * np.finfo(np.float64).eps * np.abs(self.mean)
        return (self.high - self.low <= rounding) | (self.scatter == 0)

    def of(self, columns: slice | np.ndarray) -> Moments:
        return Moments(*(getattr(self, each.name)[columns] for each in fields(self)))

    def merge(self, other: Moments) -> Moments:
        count = self.count + other.count
        share, step = other.count / np.maximum(count, 1), other.mean - self.mean
        return Moments(
            count,
            self.mean + share * step,
            self.scatter + other.scatter + self.count * share * step * step,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
        )


@np.errstate(invalid="ignore", over="ignore")
def column_moments(x: Matrix) -> Moments:
    if isinstance(x := for_arithmetic(x), RowBlocks):
        return reduce(Moments.merge, x.map(column_moments))
    if is_sparse(x):
        return _sparse_moments(x)
    n, d = x.shape
    rows = max(_TILE_SIDE, _TILE_CELLS // max(d, 1))
    width = _TILE_CELLS // max(min(rows, n), 1)
    strips = [
        reduce(Moments.merge, (_tile_moments(x[i : i + rows, j : j + width]) for i in range(0, n, rows)))
        for j in range(0, max(d, 1), width)
    ]
    return Moments(*(np.concatenate([getattr(s, each.name) for s in strips]) for each in fields(Moments)))


def column_medians(values: np.ndarray) -> np.ndarray:
    """Each column's finite values are sorted to the front, since nanmedian would loop over the columns."""
    finite = np.isfinite(values)
    ordered, count = np.sort(np.where(finite, values, np.inf), axis=0), finite.sum(axis=0)
    return np.take_along_axis(ordered, np.stack([(count - 1) // 2, count // 2]), axis=0).mean(axis=0)


def _tile_moments(tile: np.ndarray) -> Moments:
    low, high = tile.min(axis=0).astype(np.float64), tile.max(axis=0).astype(np.float64)
    values = tile.astype(np.float64)
    if np.isfinite(low).all() and np.isfinite(high).all():
        count, mean = np.full(tile.shape[1], len(tile)), values.mean(axis=0)
        values -= mean
    else:
        finite = np.isfinite(values)
        low, high = values.min(0, where=finite, initial=np.inf), values.max(0, where=finite, initial=-np.inf)
        count = finite.sum(axis=0)
        mean = values.sum(axis=0, where=finite) / np.maximum(count, 1)
        values = np.where(finite, values - mean, 0)
    return Moments(count, mean, np.einsum("ij,ij->j", values, values), low, high)


def _sparse_moments(x: Matrix) -> Moments:
    n, d = x.shape
    finite = np.isfinite(x.data)
    values, columns = x.data[finite].astype(np.float64), x.indices[finite]
    zeros = n - np.bincount(x.indices, minlength=d)
    count = zeros + np.bincount(columns, minlength=d)
    mean = np.bincount(columns, values, d) / np.maximum(count, 1)
    scatter = np.bincount(columns, (values - mean[columns]) ** 2, d) + zeros * mean**2
    low, high = np.where(zeros, 0, np.inf), np.where(zeros, 0, -np.inf)
    np.minimum.at(low, columns, values)
    np.maximum.at(high, columns, values)
    return Moments(count, mean, scatter, low, high)
