"""Ridge regression from products, and the share of held-out rows that some columns reconstruct by it."""

from __future__ import annotations

import numpy as np

from featsel.data.checksums import row_checksums
from featsel.linalg.matrices import Dense, Scaled, gram_factor
from featsel.linalg.regression import RidgeRegression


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
        fit = RidgeRegression(gram, len(seen)).weights(cross, self.totals[0])
        gain = np.sum(fit * (2 * self.test.cross(unseen) - unseen.T @ unseen @ fit))
        return float(np.clip(gain / (self.totals[1] or 1), 0, 1))
