"""Scaling: learnt from the training rows, then applied to any rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from featsel.data.matrix import Matrix, to_dense
from featsel.data.moments import Moments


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
