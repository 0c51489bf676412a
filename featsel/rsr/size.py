"""How many features are needed: -k auto and --explain."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.compute.progress import Progress
from featsel.data.gaps import Cleaned
from featsel.data.moments import column_moments
from featsel.errors import FeatselError
from featsel.linalg.prepared import scaled_matrix
from featsel.linalg.reconstruction import held_out_shares
from featsel.rsr.goal import Goal, make_goal
from featsel.rsr.settings import RsrSettings
from featsel.rsr.solvers.forward import forward_select
from featsel.rsr.solvers.products import weighted_products

MOST_FEATURES = 1000
SHARE_ROUNDING = 1e-7
_FOLDS = 5
_ENOUGH_TEST_ROWS = 200
_LEAST_ROWS = 10
_CLIFF = 3  # one column gains this many times what the next does
_BEFORE_CLIFF = 0.88  # of the share, which must be in hand by then


def is_wide(goal: Goal) -> bool:
    return goal.x.shape[0] < goal.x.shape[1]


def explained_shares(cleaned: Cleaned, goal: Goal, settings: RsrSettings, progress: Progress) -> np.ndarray:
    """The share that 1, 2, ... columns reconstruct; for wide data, of rows that were held out."""
    n = goal.x.shape[0]
    if not is_wide(goal):
        # A ridge is part of the choice, not of the share, so the share is measured afresh.
        order = _forward_order(goal, MOST_FEATURES, progress)
        return _shares(goal, goal, order, settings)
    if n < _LEAST_ROWS:
        raise FeatselError(f"{n} samples are too few to hold some out and judge k; give a number with -k")
    fold = np.random.default_rng(settings.seed).permutation(n) % _FOLDS
    folds = min(_FOLDS, -(-_ENOUGH_TEST_ROWS * _FOLDS // n))
    curves = [_held_out(cleaned, goal, settings, fold == number, progress) for number in range(folds)]
    length = min(map(len, curves))
    return np.mean([curve[:length] for curve in curves], axis=0)


def elbow(shares: np.ndarray, dimensions: int) -> int:
    """Stop where a column adds less than an average dimension holds, or at a cliff shortly before."""
    if shares.max() <= 0:
        raise FeatselError("no column predicts held-out rows, so no k is better than another; give -k")
    k = 1 + int(np.argmax(shares - shares.max() / dimensions * np.arange(len(shares))))
    gains = np.diff(shares, prepend=0)
    for size in range(1, min(k, len(shares) - 1)):
        if (
            shares[size - 1] >= _BEFORE_CLIFF * shares[k - 1]
            and gains[size - 1] > _CLIFF * gains[size:].max()
        ):
            return size
    return k


def fewest(shares: np.ndarray, wanted: float, held_out: bool) -> int:
    reached = np.flatnonzero(shares >= wanted - SHARE_ROUNDING)
    if not reached.size:
        raise FeatselError(
            f"--explain {wanted:g} is out of reach: the most that columns reconstruct"
            f"{' of held-out rows' if held_out else ''} is {np.floor(100 * shares.max()) / 100:.0%}, "
            f"with {shares.argmax() + 1} of them; ask for less, or use -k auto"
        )
    return int(reached[0]) + 1


def training_share(goal: Goal, chosen: np.ndarray, settings: RsrSettings) -> float:
    return float(_shares(goal, goal, chosen, settings)[-1])


def _forward_order(goal: Goal, most: int, progress: Progress) -> np.ndarray:
    products = weighted_products(goal.x, goal.target)
    return forward_select(products, min(most, *goal.x.shape), goal.ridge, progress).chosen


def _shares(train: Goal, test: Goal, order: np.ndarray, settings: RsrSettings) -> np.ndarray:
    targets = None
    if settings.preserve == "labels":
        assert train.target.matrix is not None and test.target.matrix is not None
        targets = train.target.matrix, test.target.matrix
    ridge = 0 if train is test else train.ridge
    return held_out_shares(train.x, test.x, train.x.columns(order), test.x.columns(order), ridge, targets)


def _held_out(
    cleaned: Cleaned, goal: Goal, settings: RsrSettings, held: np.ndarray, progress: Progress
) -> np.ndarray:
    seen, unseen = (replace(cleaned, data=cleaned.data.keep_rows(rows)) for rows in (~held, held))
    # Centred on all rows, the training rows would give away the sum of the held-out ones.
    moments = replace(cleaned.moments, mean=column_moments(seen.data.x).mean)
    train_x, test_x = (
        scaled_matrix(replace(part, moments=moments), settings.scale) for part in (seen, unseen)
    )
    if settings.preserve == "labels":
        assert goal.target.matrix is not None
        indicators = goal.target.matrix - goal.target.matrix[~held].mean(axis=0)
        train = Goal(train_x, replace(goal.target, matrix=indicators[~held]), goal.ridge)
        test = Goal(test_x, replace(goal.target, matrix=indicators[held]), goal.ridge)
    else:
        train = make_goal(seen, train_x, settings, 0)
        test = train._replace(x=test_x)
    return _shares(train, test, _forward_order(train, MOST_FEATURES // 2, progress), settings)
