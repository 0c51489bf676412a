"""The ridge of each column, chosen from the data so that the choice holds on new rows.

With k coefficients fitted on n rows, the best ridge is about k / n times the ratio of noise to signal.
A column that a few rows dominate is in effect fitted on those rows alone, and gets more.
"""

from __future__ import annotations

import numpy as np

from featsel.linalg.matrices import Scaled
from featsel.rsr.solvers.forward import SLIGHT_RIDGE, forward_select
from featsel.rsr.solvers.products import Products
from featsel.selection.rules import Rules

# Halving or doubling either weight moves the mean held-out share by under half a point.
_PER_COEFFICIENT = 1.5
_PER_LEVERAGE = 6.0
_PILOT = 3.0  # times k / n: the ridge under which the noise is first measured
_MOST_NOISE = 50  # times the signal; beyond it the ridge would only drown the differences in rounding


def leverages(x: Scaled, squares: np.ndarray) -> np.ndarray:
    """Σx⁴ / (Σx²)² for each column: 1 where one row holds it all, and 3 / n for a normal one."""
    return np.divide(x.column_fourths(), squares**2, out=np.zeros_like(squares), where=squares**2 > 0)


def reconstruction_ridge(products: Products, leverage: np.ndarray, k: int, rules: Rules) -> np.ndarray:
    pilot = forward_select(products, k, _PILOT * k / products.samples, rules=rules)
    explained = min(float(pilot.gains.sum()) / products.total, 1)
    noise = min((1 - explained) / max(explained, 1e-9), _MOST_NOISE)
    return np.maximum(
        noise * (_PER_COEFFICIENT * k / products.samples + _PER_LEVERAGE * leverage), SLIGHT_RIDGE**2
    )


def prediction_ridge(strength: float, leverage: np.ndarray) -> np.ndarray:
    """A ridge of this strength, and more for a column, or a category's level, that few rows hold."""
    return strength + min(strength, 1) * _PER_LEVERAGE * leverage
