"""Ridge regression from products, and the share of held-out rows that some columns reconstruct by it."""

from __future__ import annotations

import numpy as np

from featsel.data.checksums import row_checksums
from featsel.linalg.matrices import Dense, Scaled, gram_factor, squared_rows
from featsel.linalg.regression import best_ridges


def ridge_coefficients(gram: np.ndarray, cross: np.ndarray, total: float, rows: int) -> np.ndarray:
    """W from XᵀX, XᵀT and ‖T‖², with the ridge that generalised cross-validation picks."""
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))[:, None]
    values, axes = np.linalg.eigh(gram / lengths / lengths.T)
    values, turned = np.maximum(values, 1e-12), axes.T @ (cross / lengths)
    ridge = best_ridges(values, squared_rows(turned) / values, total, rows)
    return axes / lengths / (values + ridge) @ turned


def dual_ridge(row_gram: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, float]:
    """A with W = XᵀA, and its ridge, from XXᵀ: the cheaper form where columns outnumber rows."""
    unit = row_gram.diagonal().mean() or 1  # the mean eigenvalue, as in the other form
    values, axes = np.linalg.eigh(row_gram / unit)
    values, turned = np.maximum(values, 0), axes.T @ targets
    ridge = best_ridges(values, squared_rows(turned), float(np.sum(targets**2)), len(targets))
    return axes / (unit * (values + ridge)) @ turned, float(unit * ridge)


def condensed(train: Dense, test: Dense) -> tuple[Dense, Dense]:
    """Wide rows in as many columns as there are rows, with the same products and so the same distances."""
    between, n = train.dot(test.x.T), train.shape[0]
    factor = gram_factor(np.block([[train.row_gram(), between], [between.T, test.row_gram()]]))
    _, first, patterns = np.unique(row_checksums(train.x), return_index=True, return_inverse=True)
    return Dense(factor[first[patterns]]), Dense(factor[n:])  # equal rows stay exactly equal


class Reconstruction:
    """One fold's products, which every set of columns shares. Wide `train` and `test` may be `condensed`."""

    def __init__(self, train: Scaled, test: Scaled, asked: int) -> None:
        """`asked` is the number of columns in all the sets, which tells whether a Gram matrix pays."""
        (n, d), m = train.shape, test.shape[0]
        self.train, self.test, self.gram = train, test, None
        if isinstance(train, Dense) and isinstance(test, Dense) and min(d, n + m) <= 2 * asked:
            if d <= n + m:
                self.gram = train.gram()
            else:
                self.train, self.test = condensed(train, test)
        self.totals = float(self.train.row_squares().sum()), float(self.test.row_squares().sum())

    def share(self, seen: np.ndarray, unseen: np.ndarray, columns: np.ndarray | None) -> float:
        """Of the test rows' sum of squares, from 0 up. `columns` are the places of `seen`, if it has any."""
        if self.gram is None or columns is None:
            gram, cross = seen.T @ seen, self.train.cross(seen)
        else:
            gram, cross = self.gram[np.ix_(columns, columns)], self.gram[columns]
        fit = ridge_coefficients(gram, cross, self.totals[0], len(seen))
        gain = np.sum(fit * (2 * self.test.cross(unseen) - unseen.T @ unseen @ fit))
        return float(np.clip(gain / (self.totals[1] or 1), 0, 1))
