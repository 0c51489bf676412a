"""How much of the data some columns reconstruct, on rows that had no part in the fit."""

from __future__ import annotations

import numpy as np

from featsel.compute.memory import strip_length
from featsel.linalg.matrices import Scaled, spans

_LEAST_RIDGE = 1e-8


def held_out_shares(
    train: Scaled,
    test: Scaled,
    columns: np.ndarray,
    test_columns: np.ndarray,
    ridge: float | np.ndarray = 0,
    targets: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """For each prefix of the columns, the share of the test rows' sum of squares that it reconstructs.

    The fit is by least squares on `train`. It aims at the data itself, or at the train and test
    `targets`. A share below zero means that the columns predict worse than zeros do.
    """
    gram = columns.T @ columns
    squares = np.where(gram.diagonal() > 0, gram.diagonal(), 1)
    # A Cholesky factor's leading blocks are those of the prefixes, so one factor serves them all.
    whiten = np.linalg.inv(np.linalg.cholesky(gram + np.diag(np.maximum(ridge, _LEAST_RIDGE) * squares))).T
    seen, unseen = columns @ whiten, test_columns @ whiten
    if targets is None:
        parts = spans(train.shape[1], strip_length(16 * len(gram)))
        strips = ((train.cross(seen, part), test.cross(unseen, part)) for part in parts)
        total = test.row_squares().sum()
    else:
        strips = (pair for pair in [(seen.T @ targets[0], unseen.T @ targets[1])])
        total = np.sum(targets[1] ** 2)
    overlap, matched = np.zeros_like(gram), np.zeros(len(gram))
    for loadings, found in strips:
        overlap += loadings @ loadings.T
        matched += np.einsum("ij,ij->i", loadings, found)
    overlap *= unseen.T @ unseen
    steps = 2 * matched - 2 * np.tril(overlap).sum(axis=1) + overlap.diagonal()
    return np.cumsum(steps) / (total or 1)
