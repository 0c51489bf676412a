"""A label as the columns that a regression aims at."""

from __future__ import annotations

import numpy as np

from featsel.compute.memory import require_memory

_LINEAR_REACH = 2  # robust standard deviations, within which a numeric target is left nearly as it is
_MAD_TO_SD = 1.4826


def class_indicators(codes: np.ndarray) -> np.ndarray:
    """Centred, and each divided by the root of its size, so that a rare class counts as a large one does."""
    classes = int(codes.max()) + 1
    require_memory(24 * len(codes) * classes, f"a target of {classes:,} classes")
    shares = np.bincount(codes) / len(codes)
    indicators = (codes[:, None] == np.arange(classes)) - shares
    indicators /= np.sqrt(classes * np.maximum(shares, 1 / len(codes)))
    return indicators


def compressed_targets(values: np.ndarray) -> np.ndarray:
    """Standardised, with the tails drawn in as a logarithm would, so that a few rows cannot decide."""
    deviations = values - np.median(values, axis=0)
    spreads = np.array([_MAD_TO_SD * np.median(np.abs(each[each != 0])) for each in deviations.T])
    compressed = np.arcsinh(deviations / (_LINEAR_REACH * spreads))
    compressed -= compressed.mean(axis=0)
    return compressed / compressed.std(axis=0)
