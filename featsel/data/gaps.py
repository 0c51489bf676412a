"""Gaps: kept, refused, dropped, or filled with values that are learnt from the training rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from featsel.data.dataset import Dataset
from featsel.data.matrix import Matrix, RowBlocks, in_memory, is_sparse, take_columns, to_dense
from featsel.data.moments import Moments, column_medians, column_moments
from featsel.errors import FeatselError, Remark, counted, some_of

_LISTED_COLUMNS = 30
GAPS_FILLED = "filled gaps with the values that were stored from the training rows"
ROWS_DROPPED = "left out the rows with gaps"
"""The notes of `settle_gaps`. They hold no count, since new rows come a run at a time."""


@dataclass(frozen=True)
class Cleaned:
    """Rows whose gaps have been dealt with."""

    data: Dataset
    """The rows, without gaps."""
    moments: Moments
    """The moments of `data`."""
    kept: np.ndarray
    """The index in the original of each feature of `data`."""
    fill: np.ndarray | None
    """What a gap becomes in each feature of `data`, under `keep`, `mean` and `median`."""
    notes: tuple[str, ...]
    holed: Matrix | None = None
    """Under `keep`, the matrix with its gaps, if it has any."""


def clean(data: Dataset, missing: str, moments: Moments | None = None) -> Cleaned:
    """Refuse, fill or drop the gaps, as --missing says. Those that are kept are filled for the arithmetic."""
    moments = moments or column_moments(data.x)
    gaps = data.n_samples - moments.count
    kept, total = np.arange(data.n_features), int(gaps.sum())
    fills = missing in ("keep", "mean", "median")
    if fills and not moments.count.all():
        return _without_empty_columns(data, missing, moments)
    fill = _fill_values(data, moments, missing) if fills else None
    if not total:
        return Cleaned(data, moments, kept, fill, ())
    if missing == "keep" and fill is not None:
        filled = replace(data, x=fill_gaps(data.x, fill))
        return Cleaned(
            filled, column_moments(filled.x), kept, fill, (Remark(f"kept {counted(total, 'gap')}"),), data.x
        )
    if fill is not None:
        data = replace(data, x=fill_gaps(data.x, fill))
        note = f"filled {counted(total, 'gap')} with the column's {missing}"
    elif missing == "drop-rows":
        whole = ~_rows_with_gaps(data.x)
        data, note = data.keep_rows(whole), f"left out {counted(int((~whole).sum()), 'row')} with gaps"
    elif missing == "drop-columns":
        kept, dropped = (
            np.flatnonzero(gaps == 0),
            [data.name(index) for index in np.flatnonzero(gaps).tolist()],
        )
        data = data.keep_features(kept)
        note = f"left out {counted(len(dropped), 'column')} with gaps: {some_of(dropped)}"
    else:
        raise _gap_error(data, total)
    if not data.n_samples or not data.n_features:
        raise FeatselError(f"{data.source}: --missing {missing} leaves nothing; try --missing mean")
    return Cleaned(data, column_moments(data.x), kept, fill, (note,))


def settle_gaps(data: Dataset, missing: str | None, fill: np.ndarray | None) -> Dataset:
    """Deal with gaps in new rows: drop those rows if asked, else use the stored `fill`, else refuse."""
    holed = _rows_with_gaps(data.x)
    if not holed.any():
        return data
    if missing == "drop-rows":
        return replace(data.keep_rows(~holed), notes=(*data.notes, ROWS_DROPPED))
    if fill is None or missing in ("error", "drop-columns"):
        total = int((data.n_samples - column_moments(data.x).count).sum())
        # New rows are never filled from themselves: that would make a row's values depend on its batch.
        again = "keep or drop-rows, or select or train again with --missing mean, which stores fill values"
        raise _gap_error(data, total, again if fill is None else "mean or drop-rows")
    return replace(data, x=fill_gaps(data.x, fill), notes=(*data.notes, GAPS_FILLED))


def fill_gaps(x: Matrix, fill: np.ndarray) -> Matrix:
    if isinstance(x, RowBlocks):
        return x.then(partial(fill_gaps, fill=fill))
    if not is_sparse(x):
        return np.where(np.isfinite(x), x, fill)
    filled = x.astype(np.float64)
    gaps = ~np.isfinite(filled.data)
    filled.data[gaps] = fill[filled.indices[gaps]]
    return filled


def _without_empty_columns(data: Dataset, missing: str, moments: Moments) -> Cleaned:
    """A column with no value has no mean, and tells nothing. Most tables of proteins have some."""
    kept = np.flatnonzero(moments.count)
    if not kept.size:
        raise FeatselError(f"{data.source}: every column is empty")
    empty = [data.name(index) for index in np.flatnonzero(moments.count == 0).tolist()]
    cleaned = clean(data.keep_features(kept), missing)
    note = f"left out {counted(len(empty), 'column')} with no values: {some_of(empty)}"
    return replace(cleaned, kept=kept, notes=(note, *cleaned.notes))


def _fill_values(data: Dataset, moments: Moments, missing: str) -> np.ndarray:
    """Under `keep`, only the columns with gaps pay for a median. The others have their mean for new rows."""
    fill = moments.mean.copy()
    wanted = np.flatnonzero((moments.count < data.n_samples) | (missing == "median"))
    if missing != "mean" and wanted.size:
        for part in np.array_split(wanted, min(len(wanted), 1 + data.n_samples * len(wanted) // 2**24)):
            fill[part] = column_medians(to_dense(in_memory(take_columns(data.x, part))).astype(np.float64))
    if missing == "keep":  # a box that is ticked or left blank would otherwise become a constant
        is_tick = moments.constant & (moments.count < data.n_samples)
        fill[is_tick] = fill[is_tick] == 0
    return fill


def _rows_with_gaps(x: Matrix) -> np.ndarray:
    if isinstance(x, RowBlocks):
        return np.concatenate(list(x.map(_rows_with_gaps)))
    if not is_sparse(x):
        return ~np.isfinite(x).all(axis=1)
    holed = np.zeros(x.shape[0], dtype=bool)
    holed[np.searchsorted(x.indptr, np.flatnonzero(~np.isfinite(x.data)), side="right") - 1] = True
    return holed


def _gap_error(
    data: Dataset, total: int, cures: str = "keep, mean, median, drop-rows or drop-columns"
) -> FeatselError:
    row = int(_rows_with_gaps(data.x).argmax())
    first = data.keep_rows(np.arange(data.n_samples) == row)
    index = int(column_moments(first.x).count.argmin())
    holed = [data.name(at) for at in np.flatnonzero(column_moments(data.x).count < data.n_samples).tolist()]
    columns = f", in the columns {some_of(holed, _LISTED_COLUMNS)}" if len(holed) > 1 else ""
    return FeatselError(
        f"{data.source}: {counted(total, 'missing or infinite value')}, the first at "
        f"{data.place(row, index)}{columns}; choose --missing {cures}"
    )
