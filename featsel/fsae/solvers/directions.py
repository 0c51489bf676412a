"""Directions that predict the label, but have too little variance to show in the principal components."""

from __future__ import annotations

import numpy as np

from featsel.data.splits import Fold
from featsel.fsae.model import Projection
from featsel.fsae.solvers.labels import Labels
from featsel.fsae.solvers.projection import with_basis
from featsel.fsae.solvers.start import DISCRIMINANT
from featsel.linalg.low_rank import EXACT_SIDE
from featsel.linalg.matrices import Dense, Sparse, dot_columns

MOST_DIRECTIONS = 16
_LEAST_SHARE = 0.1  # of what the components leave unexplained, on held-out rows
_LEAST_Z = 5  # so that chance adds a direction about once in a million tries
_SPREAD = 0.3  # of a new input, which is then like a leading component


def label_directions(x: Dense | Sparse, inputs: np.ndarray, labels: Labels, fold: Fold) -> np.ndarray:
    """Weights on the centred columns `x`, with a column for each direction that proves itself.

    What `inputs` leave of each class or target is regressed on the columns, over the fold's training
    rows: a column at a time, and all together where the rows suffice. Neither depends on a column's
    variance. The better of the two is kept if it predicts that remainder on the fold's test rows.
    """
    (n, d), fit = x.shape, fold.train[labels.strata[fold.train] >= 0]
    targets, known = labels.columns(MOST_DIRECTIONS), inputs[fit].astype(np.float64)
    targets -= targets[fit].mean(axis=0)
    ridge = DISCRIMINANT.floor * len(fit) * np.eye(inputs.shape[1])  # what lies below, no start can see
    left = targets - inputs @ np.linalg.solve(known.T @ known + ridge, known.T @ targets[fit])
    is_fit = np.bincount(fit, minlength=n).astype(np.float64)
    lengths = np.sqrt(np.maximum(x.column_squares(is_fit), 0))[:, None]
    lengths[lengths <= 1e-12 * lengths.max()] = np.inf
    products = x.cross(left * is_fit[:, None]).T / lengths
    by_chance = np.sqrt(2 * np.log(d + 1)) * left[fit].std(axis=0)
    candidates = [(products - products.clip(-by_chance, by_chance)) / lengths]
    if d <= min(EXACT_SIDE, len(fit) / 1.2):
        correlations = x.gram(is_fit) / lengths / lengths.T + 1e-8 * np.eye(d)
        candidates.append(np.linalg.solve(correlations, products) / lengths)
    values = [x.dot(each) for each in candidates]
    merits = np.array([_correlations(each[fold.test], left[fold.test]) for each in values])
    least = max(_LEAST_SHARE**0.5, _LEAST_Z / len(fold.test) ** 0.5)
    found = [
        candidates[kind][:, target] * _SPREAD / values[kind][:, target].std()
        for target, kind in enumerate(merits.argmax(axis=0))
        if merits[kind, target] > least
    ]
    return np.array(found, np.float32).reshape(-1, d).T


def with_directions(projection: Projection, directions: np.ndarray, mean: np.ndarray) -> Projection:
    """The projection with these inputs too, and still a total variance of 1."""
    assert projection.basis is not None
    basis = np.hstack([projection.basis, directions])
    basis /= np.sqrt(1 + directions.shape[1] * _SPREAD**2)
    return with_basis(projection, basis, mean)


def _correlations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    return dot_columns(a, b) / (np.sqrt(dot_columns(a, a) * dot_columns(b, b)) + 1e-300)
