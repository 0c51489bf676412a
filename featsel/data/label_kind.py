"""Whether a label's values are classes or numbers."""

from __future__ import annotations

import numpy as np

_FEW_VALUES = 10  # digits and ratings are classes, whatever their shares
_FILLED_RANGE = 0.75  # classes are numbered in a run, from which a sample may lack a few
_EVEN_SIZES = 1.25  # only a design gives every value nearly as many rows as the commonest
_UNEVEN_SIZES = 5  # chance alone does not make one class this many times as large as another
_SMOOTH = 0.6  # the correlation between the sizes of neighbouring values; about 0 for class numbers


def holds_numbers(labels: np.ndarray) -> bool:
    """True for measurements, prices and counts, even where they tie. False for text and class numbers.

    Several targets are always numbers. Values that are not finite are ignored.
    """
    if labels.dtype.kind not in "iuf":
        return False
    if labels.ndim > 1 and labels.shape[1] > 1:
        return True
    values, sizes = np.unique(labels[np.isfinite(labels)].astype(np.float64), return_counts=True)
    if len(values) <= 2:
        return False
    if (values != np.rint(values)).any():
        return True
    in_a_run = len(values) >= _FILLED_RANGE * (np.ptp(values) + 1)
    from_the_start = in_a_run and values[0] in (-1, 0, 1)
    repeated = sizes.sum() >= 2 * len(values)
    if len(values) <= _FEW_VALUES:
        return not (from_the_start or (repeated and (in_a_run or np.median(sizes) > 1)))
    if not (repeated and in_a_run):
        return True
    return _is_histogram(sizes) if from_the_start else bool(sizes.max() > _EVEN_SIZES * sizes.min())


def _is_histogram(sizes: np.ndarray) -> bool:
    """Whether the sizes rise and fall smoothly with the value, as those of ages and counts do."""
    if sizes.max() < _UNEVEN_SIZES * sizes.min():
        return False
    if sizes.min() > 2 and (np.diff(sizes) <= 0).all():  # clusters, numbered from the largest down
        return False
    logs = np.log(sizes) - np.log(sizes).mean()
    return bool(logs[1:] @ logs[:-1] > _SMOOTH * (logs[1:-1] @ logs[1:-1] + abs(logs[0] * logs[-1])))
