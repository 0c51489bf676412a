"""A label as the columns that a regression aims at."""

from __future__ import annotations

import numpy as np

from featsel.compute.memory import require_memory

TARGET_REACH, FEATURE_REACH = 4, 2
"""A target must stay linear in the columns wherever it is not skewed. A kernel needs no such care."""
_MAD_TO_SD = 1.4826
_TYPICAL_ROWS = 500  # enough for a median and a spread


def class_indicators(codes: np.ndarray) -> np.ndarray:
    """Centred, and each divided by the root of its size, so that a rare class counts as a large one does."""
    classes = int(codes.max()) + 1
    require_memory(24 * len(codes) * classes, f"a target of {classes:,} classes")
    shares = np.bincount(codes) / len(codes)
    indicators = (codes[:, None] == np.arange(classes)) - shares
    indicators /= np.sqrt(classes * np.maximum(shares, 1 / len(codes)))
    return indicators


def compressed(values: np.ndarray, reach: float, dtype: type = np.float64) -> np.ndarray:
    """Standardised, with the tails drawn in as a logarithm would, so that a few rows cannot decide.

    Values within `reach` robust standard deviations of the median stay nearly as they are.
    """
    typical = np.sort(values[:: 1 + len(values) // _TYPICAL_ROWS], axis=0)
    median = typical[len(typical) // 2]
    distances = np.sort(np.abs(typical - median), axis=0)
    # The median of the distances that are not 0, since counts and indicators are mostly at their median.
    middle = np.minimum((np.count_nonzero(distances == 0, axis=0) + len(distances)) // 2, len(distances) - 1)
    spreads = _MAD_TO_SD * np.take_along_axis(distances, middle[None], axis=0)[0]
    result = values - median
    if not spreads.all():
        spreads = np.where(spreads > 0, spreads, np.abs(result).max(axis=0))
    result /= reach * np.where(spreads > 0, spreads, 1)
    result = np.arcsinh(result, dtype=dtype)
    result -= result.mean(axis=0, dtype=np.float64)
    lengths = np.sqrt(np.einsum("ij,ij->j", result, result) / len(result))
    result /= np.where(lengths > 0, lengths, 1)
    return result
