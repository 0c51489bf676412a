"""Scaling, learnt from the training rows, and the two kinds of data that call for a scale of their own.

Raw counts, of reads or of words, are taken to logarithms. The channels of a spectrum share one unit, and
are only centred.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from featsel.data.matrix import (
    Matrix,
    RowBlocks,
    for_arithmetic,
    in_pieces,
    is_sparse,
    take_columns,
    to_dense,
)
from featsel.data.moments import Moments

_FEWEST_COLUMNS = 50  # a narrower table is likelier a set of tallies, whose total means nothing
_MANY_COLUMNS = 500  # no ordinary table has so many tallies
_MOST_OF_TOTAL = 0.25
_DEPTH_CORRELATION = 0.5
_NEAR_TOP = 0.75
_FAR_TOO_EVEN = -5  # standard errors of the variance, below a Poisson count's
_MOST_TOO_EVEN = 0.02

_FEWEST_CHANNELS = 10
_UNEVEN = 3  # times the median step; sorted gene numbers are far less even than any instrument's channels
_CHANNEL = re.compile(
    r"(?:x|w|(?P<axis>wl|nm|wavelength|wavenumber|mz|m/z|λ))?[_ ]?(?P<position>\d+(?:[.,]\d+)?)[_ ]?"
    r"(?P<unit>nm|µm|um|cm-1|cm⁻¹|1/cm|k?hz|k?ev|ppm)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Scaling:
    """x becomes (x - offset) * factor, and then, with `unit_rows`, each row gets length 1."""

    offset: np.ndarray
    factor: np.ndarray
    unit_rows: bool = False

    @classmethod
    def fit(cls, moments: Moments, mode: str) -> Scaling:
        """Constant columns become zero under every mode."""
        zeros, ones = np.zeros_like(moments.mean), np.ones_like(moments.mean)
        offset, spread = {
            "standard": (moments.mean, np.sqrt(moments.variance)),
            "center": (moments.mean, ones),
            "log-counts": (moments.mean, ones),  # preparation has taken the logarithms
            "minmax": (moments.low, moments.high - moments.low),
            "unit-rows": (zeros, ones),
            "none": (zeros, ones),
        }[mode]
        factor = np.divide(1, spread, out=np.zeros_like(spread), where=~moments.constant)
        return cls(offset, factor, unit_rows=mode == "unit-rows")

    def apply(self, x: Matrix) -> np.ndarray:
        """A new dense float64 array. Give sparse rows a batch at a time."""
        scaled = np.subtract(to_dense(x), self.offset, dtype=np.float64)
        scaled *= self.factor
        return to_unit_rows(scaled) if self.unit_rows else scaled


def to_unit_rows(x: np.ndarray) -> np.ndarray:
    """Scale each row to length 1, in place. A row of zeros stays."""
    lengths = np.sqrt(np.einsum("ij,ij->i", x, x))
    x /= np.where(lengths > 0, lengths, 1)[:, None]
    return x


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
    if has_ceiling or too_even.mean() > _MOST_TOO_EVEN or not _is_whole(x := matrix()):
        return False
    largest = float(moments.mean.max() / moments.mean.sum())
    if varying.sum() >= _MANY_COLUMNS:  # one gene may have most of the reads, but an income follows no depth
        return largest <= 2 * _MOST_OF_TOTAL or _share_a_depth(x, moments)
    return largest <= _MOST_OF_TOTAL and _share_a_depth(x, moments)


def _share_a_depth(x: Matrix, moments: Moments) -> bool:
    """Whether a row's total is a depth that all its columns follow."""
    by_size = np.argsort(moments.mean)
    halves = [np.log1p(np.nan_to_num(_row_totals(take_columns(x, by_size[at::2])))) for at in (0, 1)]
    spreads = np.cov(halves)
    return bool(spreads[0, 1] > _DEPTH_CORRELATION * np.sqrt(spreads[0, 0] * spreads[1, 1]))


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


def are_channels(names: Sequence[str] | None) -> bool:
    """Headings that are evenly spaced positions, such as wavelengths, and not a bare count of columns."""
    if names is None or len(names) < _FEWEST_CHANNELS or not _CHANNEL.fullmatch(names[0]):
        return False
    found = [match for name in names if (match := _CHANNEL.fullmatch(name))]
    if len(found) < len(names):
        return False
    positions = np.array([float(match["position"].replace(",", ".")) for match in found])
    steps = np.diff(positions) * np.sign(positions[-1] - positions[0])
    is_named = found[0]["axis"] or found[0]["unit"]
    is_count = not is_named and positions[0] < _FEWEST_CHANNELS and np.median(steps) == 1
    return bool(not is_count and steps.min() > 0 and np.quantile(steps, 0.9) <= _UNEVEN * np.median(steps))
