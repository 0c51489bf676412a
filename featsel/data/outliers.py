"""Outlying cells and rows, such as a typo or a code of -9999, which would otherwise decide every answer.

A value or a row is an outlier if it holds a real share of the scatter, and a wide gap parts it from the rest.
A heavy tail has no such gap. A rare class has one, so values that single out a class are left alone.
Notices call the outliers wild.
"""

from collections.abc import Container, Iterable
from dataclasses import replace
from functools import partial
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from featsel.compute.memory import strip_length
from featsel.data.dataset import Dataset
from featsel.data.matrix import (
    Matrix,
    RowBlocks,
    for_arithmetic,
    in_memory,
    is_sparse,
    take_columns,
    take_rows,
    to_dense,
)
from featsel.data.moments import Moments, column_medians, column_moments
from featsel.errors import counted
from featsel.targets.numbers import TYPICAL_ROWS, robust_spread

_MATERIAL = 0.1  # of the scatter; less than this hardly moves a choice
_FEWEST_ROWS = 10  # fewer have no shape to stand out from
_MOST_CELLS = 3  # in a column, and one for each 200 rows: more are a group of their own
_CELL_GAP = 4  # times the next distance from the median, where the tail is flat
_TAIL = 4  # the values after the next, whose spread shows how heavy the tail is
_MOST_ROWS = 0.2
_FAR_ROW = 4  # times the median row's norm
_ROW_GAP = 1.5  # times the next row's norm
_TILE_CELLS = 2**17
_BYTES_A_CELL = 16  # a strip of suspect columns is sorted and partitioned in a few copies
_LISTED = 5
_FENCE = 8  # robust standard deviations


class Screened(NamedTuple):
    """Data without its outliers, its moments, and what was done."""

    data: Dataset
    moments: Moments
    notes: tuple[str, ...]


def without_outliers(
    data: Dataset, moments: Moments, counts: bool = False, spared: Container[str] = ()
) -> Screened:
    """Leave out the outlying rows, and give each outlying cell its column's median. Gaps stay as they are.

    Among `counts`, rows differ in depth and a gene may be on in one cell alone. So every row is kept,
    and a cell must stand out from the whole matrix. `spared` may hold "rows", which are then clipped and
    not left out, and with it "cells", so that no value changes.
    """
    if data.n_samples < _FEWEST_ROWS:
        return Screened(data, moments, ())
    notes = []
    if not counts and "cells" not in spared and (rows := _outlying_rows(data, moments)).size:
        action = f"{'clipped' if 'rows' in spared else 'left out'} {counted(len(rows), 'wild row')}"
        notes.append(outlier_note(action, map(data.row_place, rows), len(rows)))
        others = data.keep_rows(~np.isin(np.arange(data.n_samples), rows))
        data = _in_range_of(others, data) if "rows" in spared else others
        moments = column_moments(data.x)
    if "cells" not in spared and (cells := _outlying_cells(data, moments, counts)):
        places = (f"{value:g} at {data.place(row, index)}" for row, index, value, _ in cells)
        notes.append(
            outlier_note(
                f"took the column's median for {counted(len(cells), 'wild cell')}", places, len(cells)
            )
        )
        rows, indices, _, medians = map(np.array, zip(*cells, strict=True))
        data = replace(data, x=_patched(data.x, rows, indices, medians))
        moments = column_moments(data.x)
    measured = None if data.target is None else data.target.measurements
    if measured is not None and (found := _outlying(measured))[0].size:
        (rows, targets, _), labels = found, measured.copy()
        action = f"took the nearest other value for {counted(len(rows), 'wild label')}"
        notes.append(outlier_note(action, map(data.row_place, rows), len(rows)))
        labels[rows, targets] = np.nan
        labels = np.clip(measured, np.nanmin(labels, axis=0), np.nanmax(labels, axis=0))
        data = replace(data, labels=labels if labels.shape[1] > 1 else labels[:, 0])
    return Screened(data, moments, tuple(notes))


def clipped(x: Matrix, columns: int) -> Matrix:
    """The matrix with far values of its first `columns` drawn in to a bound, however many there are.

    It leaves every row in, and a code such as -999, or the rows of a rare class, still at one extreme.
    """
    n, d = x.shape
    sample = in_memory(take_rows(x, np.arange(n) % (1 + n // TYPICAL_ROWS) == 0))
    low, high, step = np.full(d, -np.inf), np.full(d, np.inf), strip_length(_BYTES_A_CELL * sample.shape[0])
    for part in (slice(start, min(start + step, columns)) for start in range(0, columns, step)):
        median, spread = robust_spread(to_dense(sample[:, part]).astype(np.float64))
        reach = np.where(spread > 0, _FENCE * spread, np.inf)
        low[part], high[part] = median - reach, median + reach
    return _within(x, low, high)


def _in_range_of(others: Dataset, data: Dataset) -> Dataset:
    """The data with no number beyond those of the `others`, in the columns where those vary."""
    moments = column_moments(others.x)
    is_free = moments.constant | np.isin(np.arange(data.n_features), list(data.levels))
    low, high = np.where(is_free, -np.inf, moments.low), np.where(is_free, np.inf, moments.high)
    return replace(data, x=_within(data.x, low, high))


def _within(x: Matrix, low: np.ndarray, high: np.ndarray) -> Matrix:
    if isinstance(x, RowBlocks):
        return x.then(partial(_within, low=low, high=high))
    if is_sparse(x):  # its zeros stay
        return type(x)((_bounded(x.data, low[x.indices], high[x.indices]), x.indices, x.indptr), x.shape)
    return x if (x.min(axis=0) >= low).all() and (x.max(axis=0) <= high).all() else _bounded(x, low, high)


def _bounded(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """An infinite value is a gap, and stays one."""
    bounded = np.clip(values, low, high)
    bounded[np.isinf(values)] = np.nan
    return bounded


def outlier_note(action: str, places: Iterable[str], count: int) -> str:
    """A notice of what was done about `count` outliers, with the places of the first few."""
    listed = "; ".join(islice(places, _LISTED)) + ("; ..." if count > _LISTED else "")
    return f"{action} ({listed}); --keep-outliers counts {'it' if count == 1 else 'them'}"


@np.errstate(all="ignore")
def _outlying_rows(data: Dataset, moments: Moments) -> np.ndarray:
    factor = np.where(moments.constant, 0, 1 / np.sqrt(moments.variance))
    factor[list(data.levels)] = 0
    squares = _row_squares(data.x, moments.mean, factor)
    order = np.argsort(-squares, kind="stable")[: int(_MOST_ROWS * len(squares)) + 1]
    far, following = squares[order[:-1]], squares[order[1:]]
    stand_apart = (
        (far > _FAR_ROW**2 * np.median(squares))
        & (far > _ROW_GAP**2 * following)
        & (np.cumsum(far) > _MATERIAL * squares.sum())
    )
    if not stand_apart.any():
        return order[:0]
    rows = np.sort(order[: np.flatnonzero(stand_apart)[-1] + 1])
    rows = rows[~_single_out_a_class(data, rows)]
    if rows.size:
        # A row that is far out in a few columns only has outlying cells, or markers, and is otherwise sound.
        part = take_rows(data.x, np.isin(np.arange(len(squares)), rows))
        breadth = squares[rows] ** 2 / _row_squares(part, moments.mean, factor, power=4)
        rows = rows[breadth > max(1.5, np.count_nonzero(factor) / 10)]
    return rows


@np.errstate(all="ignore")
def _row_squares(x: Matrix, mean: np.ndarray, factor: np.ndarray, power: int = 2) -> np.ndarray:
    """Each row's sum of its standardised values to the `power`. A gap counts as the mean."""
    if isinstance(x := for_arithmetic(x), RowBlocks):
        return np.concatenate(list(x.map(partial(_row_squares, mean=mean, factor=factor, power=power))))
    if is_sparse(x):
        at_zero = (mean * factor) ** power
        stored = np.nan_to_num(((x.data - mean[x.indices]) * factor[x.indices]) ** power, posinf=0)
        changes = type(x)((stored - at_zero[x.indices], x.indices, x.indptr), x.shape)
        return changes.sum(axis=1) + at_zero.sum()
    n, d = x.shape
    sums, height = np.zeros(n), max(256, _TILE_CELLS // d)
    width = _TILE_CELLS // min(n, height)
    for top, left in product(range(0, n, height), range(0, d, width)):
        rows, columns = slice(top, top + height), slice(left, left + width)
        tile = x[rows, columns] - mean[columns]
        tile *= tile
        weights = factor[columns] ** 2
        if power == 4:
            tile *= weights
            tile *= tile
            weights = np.ones_like(weights)
        part = tile @ weights
        sums[rows] += part if np.isfinite(part).all() else np.nan_to_num(tile, posinf=0) @ weights
    return sums


@np.errstate(all="ignore")
def _outlying_cells(data: Dataset, moments: Moments, counts: bool) -> list[tuple[int, int, float, float]]:
    """The row, the column, the value and the column's median of each."""
    n, reach = data.n_samples, np.maximum(moments.high - moments.mean, moments.mean - moments.low)
    least = np.sort(moments.high)[-min(1 + _MOST_CELLS, len(reach))] if counts else 0
    # A cell beyond the gap holds this share of the scatter at the least, so most columns need no look.
    share = max(_MATERIAL, 0.5 / (_MOST_CELLS + n / _CELL_GAP**2))
    suspect = (reach**2 > share * moments.scatter) & ~moments.constant & (reach > _CELL_GAP * least / 2)
    suspect[list(data.levels)] = False
    suspects, cells = np.flatnonzero(suspect), []
    step = strip_length(_BYTES_A_CELL * n, _BYTES_A_CELL * 2**21)
    for indices in (suspects[start : start + step] for start in range(0, len(suspects), step)):
        values = to_dense(in_memory(take_columns(data.x, indices))).astype(np.float64)
        rows, places, medians = _outlying(values, least)
        for place in np.unique(places):
            own = rows[places == place]
            own = own[~_single_out_a_class(data, own)].tolist()
            cells += [(row, int(indices[place]), values[row, place], medians[place]) for row in own]
    return sorted(cells)


@np.errstate(all="ignore")
def _outlying(values: np.ndarray, least: float = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows and columns of the cells beyond the gap, and each column's median."""
    most, medians = min(_MOST_CELLS, 1 + len(values) // 200), column_medians(values)
    distances = np.nan_to_num(np.abs(values - medians), posinf=0)
    top = -np.sort(np.partition(-distances, most + _TAIL, axis=0)[: most + _TAIL + 1], axis=0)
    following = top[1 : most + 1]
    gap = _CELL_GAP * np.maximum(following * (following / top[1 + _TAIL :]) ** 2, least)
    bound = np.where(top[:most] > gap, top[:most], np.inf).min(axis=0)
    rows, columns = np.nonzero(distances >= bound)
    return rows, columns, medians


def _single_out_a_class(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Which of these rows are in a class that they make up at least half of."""
    codes = data.classes()[0] + 1
    share = np.bincount(codes[rows], minlength=codes.max() + 1) / np.maximum(np.bincount(codes), 1)
    return (codes[rows] > 0) & (share[codes[rows]] >= 0.5)


def _patched(x: Matrix, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> Matrix:
    if isinstance(x, RowBlocks):
        return x.then(partial(_patch_block, rows, columns, values), None, np.arange(x.shape[0]))
    patched = x.astype(np.result_type(x.dtype, np.float32))
    patched[rows, columns] = values
    return patched


def _patch_block(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, block: Matrix, numbers: np.ndarray
) -> Matrix:
    here = np.isin(rows, numbers)
    return _patched(block, rows[here] - numbers[0], columns[here], values[here]) if here.any() else block
