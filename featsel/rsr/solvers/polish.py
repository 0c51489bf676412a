"""For small problems: try subsets on the ℓ2,1 loss itself, where the exchanges use a quadratic stand-in."""

from __future__ import annotations

from itertools import combinations
from math import comb

import numpy as np

from featsel.linalg.matrices import ALL, Scaled, settled_order, spans
from featsel.rsr.solvers.exchange import Fit
from featsel.rsr.solvers.forward import first_best
from featsel.rsr.solvers.products import Products
from featsel.rsr.solvers.targets import Response

_SMALL = 20_000  # cells of X. On such data this lowers the loss by 0.4% on average
_CELLS_A_ROUND = 4_000_000  # of all the residuals that are tried: some twenty milliseconds
_MOST_SUBSETS = 4000  # on very few rows, each subset's inverse costs more than its residual
_ROUNDS = 5  # a descent seldom takes more than two


def polish(x: Scaled, target: Response, products: Products, chosen: np.ndarray) -> np.ndarray:
    """The best of all subsets if they are few, or else the end of a descent by single exchanges."""
    (n, d), k = x.shape, len(chosen)
    if n * d > _SMALL:
        return chosen
    columns = x.columns(ALL)
    wanted = columns if target.matrix is None else target.matrix
    affordable = min(_MOST_SUBSETS, _CELLS_A_ROUND // (n * max(wanted.shape[1], k)))
    if comb(d, k) <= affordable:
        return _best(columns, wanted, np.array([chosen, *combinations(range(d), k)]))
    for _ in range(_ROUNDS):
        gains = Fit(products, chosen, 0).consider(ALL).exchange_gains().ravel()
        likely = settled_order(-gains)[: min(affordable, 10 * k)]
        slots, newcomers = np.divmod(likely[np.isfinite(gains[likely])], d)
        subsets = np.tile(chosen, (1 + len(slots), 1))
        subsets[1 + np.arange(len(slots)), slots] = newcomers
        before, chosen = chosen, np.sort(_best(columns, wanted, subsets))
        if np.array_equal(before, chosen):
            break
    return chosen


def _best(x: np.ndarray, target: np.ndarray, subsets: np.ndarray) -> np.ndarray:
    """The first subset with the least loss. One whose columns depend on each other is passed over."""
    lengths = np.linalg.norm(x, axis=0)
    units, losses = (x / np.where(lengths > 0, lengths, 1)).T, np.empty(len(subsets))
    for part in spans(len(subsets), 2**17 // target.size):
        rows = units[subsets[part]]
        inverses = np.linalg.inv(rows @ rows.mT + 1e-12 * np.eye(subsets.shape[1]))
        residuals = rows.mT @ (inverses @ (rows @ target)) - target
        is_sound = inverses.max(axis=(1, 2)) < 1e9
        losses[part] = np.where(
            is_sound, np.sqrt(np.einsum("sij,sij->si", residuals, residuals)).sum(1), np.inf
        )
    return subsets[first_best(-losses)]
