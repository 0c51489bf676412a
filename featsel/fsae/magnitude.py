"""Telling when new rows are plainly on another scale than the rows that a model was trained on."""

from __future__ import annotations

import numpy as np

from featsel.data.matrix import Matrix, RowBlocks, is_sparse, to_dense

_ROWS = 1000
_MANY_ROWS = 10
_MARGINS = 10, 2  # beyond the training rows' range, for a few rows and for many: one row may just be odd


def peak_range(numbers: Matrix) -> tuple[float, float] | None:
    """Between what sizes lies the largest value of a row, in all but the oddest rows."""
    peaks = _peaks(numbers)
    return (float(np.quantile(peaks, 0.01)), float(np.quantile(peaks, 0.99))) if len(peaks) else None


def scale_mismatch(numbers: Matrix, peaks: tuple[float, float] | None, are_counts: bool) -> str | None:
    """What is wrong with most of these rows, if anything. Counts may come at any depth, but are whole."""
    if are_counts:
        return None if are_whole(numbers) else "it was trained on raw counts, and these are not whole numbers"
    if peaks is None or not len(found := _peaks(numbers)):
        return None
    (low, high), typical, margin = peaks, float(np.median(found)), _MARGINS[len(found) >= _MANY_ROWS]
    if low / margin <= typical <= high * margin:
        return None
    return f"a row's largest value is typically {typical:.3g}, against {low:.3g} to {high:.3g} in training"


def are_whole(x: Matrix) -> bool:
    """Whether most values in the first rows, zeros aside, are whole numbers."""
    rows = (x.blocks[0].read() if isinstance(x, RowBlocks) else x)[:_MANY_ROWS]
    values = rows.data if is_sparse(rows) else rows.ravel()
    values = values[np.isfinite(values) & (values != 0)]
    return bool(2 * np.count_nonzero(values % 1) <= len(values))


def _peaks(numbers: Matrix) -> np.ndarray:
    """Of evenly spaced rows, less those that are empty."""
    rows = numbers[:: 1 + numbers.shape[0] // _ROWS]
    if not rows.shape[1] or not rows.shape[0]:
        return np.empty(0)
    ends = [to_dense(end).astype(np.float64).ravel() for end in (rows.max(axis=1), rows.min(axis=1))]
    peaks = np.abs(ends).max(axis=0)
    return peaks[peaks > 0]
