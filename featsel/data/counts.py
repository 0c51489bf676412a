"""Raw counts, of reads or of words: telling them from other whole numbers, and taking their logarithms."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from featsel.data.blocks import RowBlocks
from featsel.data.matrix import Matrix, is_sparse
from featsel.data.moments import Moments
from featsel.data.pieces import for_arithmetic, in_pieces

_FEWEST_COLUMNS = 50  # a narrower table is likelier a set of tallies, whose total means nothing
_NEAR_TOP = 0.75
_FAR_TOO_EVEN = -5  # standard errors of the variance, below a Poisson count's
_MOST_TOO_EVEN = 0.02


def are_counts(matrix: Callable[[], Matrix], moments: Moments) -> bool:
    """Many columns of whole numbers from 0 up, which have no common ceiling and vary as counts do.

    Pixels, 0/1 columns and ratings reach one ceiling in most columns. Years, grades and indicators,
    in a table of mixed columns, vary less than a Poisson count with their mean would.
    """
    varying = ~moments.constant
    if varying.sum() < _FEWEST_COLUMNS or moments.low.min() < 0 or (moments.high[varying] % 1).any():
        return False
    highs = np.sort(moments.high[varying])
    has_ceiling = highs[3 * len(highs) // 4] >= _NEAR_TOP * highs[-3]  # not the very top: it may be a typo
    dispersion = moments.variance[varying] / moments.mean[varying]
    too_even = (dispersion - 1) * np.sqrt(moments.count[varying] / 2) < _FAR_TOO_EVEN
    return not has_ceiling and too_even.mean() <= _MOST_TOO_EVEN and _is_whole(matrix())


def typical_total(x: Matrix) -> float:
    """The median sum of the rows that hold anything."""
    totals = _row_totals(x)
    return float(np.median(totals[totals > 0])) if (totals > 0).any() else 1.0


def log_counts(x: Matrix, total: float) -> Matrix:
    """log(1 + x) after each row is scaled to sum to `total`. Zeros stay zeros, so sparse stays sparse."""
    if isinstance(x, RowBlocks):
        return x.then(partial(log_counts, total=total))
    totals = _row_totals(x)
    factors = total / np.where(totals > 0, totals, 1)
    if is_sparse(x):
        values = np.log1p(np.maximum(x.data, 0) * np.repeat(factors, np.diff(x.indptr)))
        return type(x)((values, x.indices, x.indptr), x.shape)
    scaled = np.maximum(x, 0, dtype=np.float64)
    scaled *= factors[:, None]
    return np.log1p(scaled, out=scaled)


def _row_totals(x: Matrix) -> np.ndarray:
    if isinstance(x := for_arithmetic(x), RowBlocks):
        return np.concatenate(list(x.map(_row_totals)))
    return x.astype(np.float64).sum(axis=1) if is_sparse(x) else x.sum(axis=1, dtype=np.float64)


def _is_whole(x: Matrix) -> bool:
    if isinstance(x, RowBlocks) or isinstance(x := in_pieces(x, 16), RowBlocks):
        return all(list(x.map(_is_whole)))
    values = x.data if is_sparse(x) else x
    return values.dtype.kind != "f" or np.array_equal(np.rint(values), values, equal_nan=True)
