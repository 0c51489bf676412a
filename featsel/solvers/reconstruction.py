"""How much of the data some columns reconstruct, on rows that had no part in the fit."""

from __future__ import annotations

import numpy as np

from featsel.solvers.linalg import Scaled

_LEAST_RIDGE = 1e-8


def held_out_shares(
    train: Scaled,
    test: Scaled,
    order: np.ndarray,
    ridge: float = 0,
    targets: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """For each prefix of `order`, the share of the test rows' sum of squares that it reconstructs.

    The fit is by least squares on `train`. It aims at the data itself, or at the train and test
    `targets`. A share below zero means that the columns predict worse than zeros do.
    """
    columns = train.columns(order)
    gram = columns.T @ columns
    squares = np.where(gram.diagonal() > 0, gram.diagonal(), 1)
    # A Cholesky factor's leading blocks are those of the prefixes, so one factor serves them all.
    whiten = np.linalg.inv(np.linalg.cholesky(gram + np.diag(max(ridge, _LEAST_RIDGE) * squares))).T
    seen, unseen = columns @ whiten, test.columns(order) @ whiten
    if targets is None:
        loadings, found, total = train.cross(seen), test.cross(unseen), test.row_squares().sum()
    else:
        loadings, found, total = seen.T @ targets[0], unseen.T @ targets[1], np.sum(targets[1] ** 2)
    overlap = (unseen.T @ unseen) * (loadings @ loadings.T)
    steps = 2 * np.einsum("ij,ij->i", loadings, found) - 2 * np.tril(overlap).sum(axis=1) + overlap.diagonal()
    return np.cumsum(steps) / (total or 1)
