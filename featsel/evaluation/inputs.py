"""What the judges see of a fold: scaled numbers and indicators of levels, learnt from its training rows."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from featsel.data.categories import level_codes, without_categories
from featsel.data.dataset import Dataset
from featsel.data.moments import column_moments
from featsel.data.prepare import Prepared, prepare
from featsel.linalg.matrices import Dense, Scaled, Sparse
from featsel.linalg.prepared import scaled_matrix

MOST_LEVELS = 100
"""Of a category, that get an indicator. Rarer ones hold under 1% of the rows each."""


class Inputs(NamedTuple):
    train: Scaled
    test: Scaled
    owners: np.ndarray
    """The feature that each column comes from."""
    kept: np.ndarray
    """The places of the training rows that preparation left in."""

    def columns_of(self, features: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(self.owners, features))


def judged_inputs(train: Dataset, test: Dataset, missing: str, scale: str) -> Inputs:
    inputs = _numbers(train, test, missing, scale)
    if not train.levels:
        return inputs
    seen, unseen, owners = [], [], [inputs.owners]
    for (index, codes), test_codes in zip(
        level_codes(train).items(), level_codes(test).values(), strict=True
    ):
        sizes = np.bincount(codes[inputs.kept])
        levels = np.argsort(-sizes, kind="stable")[: min(MOST_LEVELS, np.count_nonzero(sizes))]
        seen.append(codes[inputs.kept, None] == levels)
        unseen.append(test_codes[:, None] == levels)
        owners.append(np.full(len(levels), index))
    # Unscaled, two levels are √2 apart, as two rows typically are in a standardised column.
    indicators = np.hstack(seen)
    shares = indicators.mean(axis=0)
    both = _beside(inputs.train, indicators, shares), _beside(inputs.test, np.hstack(unseen), shares)
    return Inputs(*both, np.concatenate(owners), inputs.kept)


def prepared_numbers(data: Dataset, missing: str, scale: str | None) -> Prepared | None:
    """The features but for the categories, or None if nothing else varies."""
    numbers = without_categories(data)
    if data.levels and (not numbers.n_features or column_moments(numbers.x).constant.all()):
        return None
    return prepare(numbers, missing, scale)


def _numbers(train: Dataset, test: Dataset, missing: str, scale: str) -> Inputs:
    rows, owners = np.arange(train.n_samples), np.delete(np.arange(train.n_features), list(train.levels))
    if (prepared := prepared_numbers(replace(train, rows=rows), missing, scale)) is None:
        seen, unseen = (Dense(np.zeros((part.n_samples, len(owners)))) for part in (train, test))
        return Inputs(seen, unseen, owners, rows)
    both = scaled_matrix(prepared, scale), scaled_matrix(prepared.new_rows(without_categories(test)), scale)
    return Inputs(*both, owners, np.asarray(prepared.data.rows))


def _beside(x: Scaled, indicators: np.ndarray, shares: np.ndarray) -> Scaled:
    if not isinstance(x, Sparse):
        return Dense(np.hstack([x.points(), indicators - shares]))
    from scipy import sparse

    stored = sparse.hstack([x.stored, sparse.csr_array(indicators)], format="csr")
    return Sparse(stored, np.concatenate([x.shift, shares]))
