"""The ridge of each column, chosen from the data so that the choice holds on new rows.

With k coefficients fitted on n rows, the best ridge is about k / n times the ratio of noise to signal.
A column that a few rows dominate is in effect fitted on those rows alone, and gets more.
"""

from __future__ import annotations

import numpy as np

from featsel.linalg.matrices import Scaled, settled_order
from featsel.rsr.solvers.forward import SLIGHT_RIDGE, forward_select
from featsel.rsr.solvers.products import Pool, Products
from featsel.selection.solution import Rules

# Halving or doubling either weight moves the mean held-out share by under half a point.
_PER_COEFFICIENT = 1.5
_PER_LEVERAGE = 6.0
_PILOT = 3.0  # times k / n: the ridge under which the noise is first measured
_PILOT_POOL = 200  # columns beyond k
_MOST_NOISE = 50  # times the signal; beyond it the ridge would only drown the differences in rounding


def leverages(x: Scaled, squares: np.ndarray) -> np.ndarray:
    """Σx⁴ / (Σx²)² for each column: 1 where one row holds it all, and 3 / n for a normal one."""
    return np.divide(x.column_fourths(), squares**2, out=np.zeros_like(squares), where=squares**2 > 0)


def reconstruction_ridge(products: Products, leverage: np.ndarray, k: int, rules: Rules) -> np.ndarray:
    members = _pilot_columns(products, k, rules)
    pilot = forward_select(
        Pool(products, members), k, _PILOT * k / products.samples, rules=rules.among(members)
    )
    explained = min(float(pilot.gains.sum()) / products.total, 1)
    noise = min((1 - explained) / max(explained, 1e-9), _MOST_NOISE)
    return np.maximum(
        noise * (_PER_COEFFICIENT * k / products.samples + _PER_LEVERAGE * leverage), SLIGHT_RIDGE**2
    )


def _pilot_columns(products: Products, k: int, rules: Rules) -> np.ndarray:
    """Enough columns to measure the noise by: those that explain most alone, and ever fewer of the others."""
    squares = products.gram_diagonal
    free = np.flatnonzero(rules.free(len(squares)) & (squares > 0))
    if len(free) > (count := k + _PILOT_POOL):
        ranks = np.arange(count) + np.geomspace(1, len(free) - count + 1, count).astype(np.intp) - 1
        free = free[settled_order(-products.energy_diagonal[free] / squares[free])[ranks]]
    return np.union1d(free, rules.columns_of([*rules.included, *rules.groups]))


def prediction_ridge(strength: float, leverage: np.ndarray) -> np.ndarray:
    """A ridge of this strength, and more for a column, or a category's level, that few rows hold."""
    return strength + min(strength, 1) * _PER_LEVERAGE * leverage
