"""How many features reconstruct enough: --explain, and -k auto where no label is predicted."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from featsel.compute.memory import OverBudgetError, how_many_fit
from featsel.compute.runner import Progress
from featsel.data.splits import Fold, sample_rows
from featsel.errors import FeatselError, Remark
from featsel.linalg.matrices import Dense
from featsel.linalg.regression import held_out_shares
from featsel.linalg.subsets import split_centered
from featsel.rsr.goal import NOMINAL_K, Goal
from featsel.rsr.solvers.forward import forward_select, ridge_of
from featsel.rsr.solvers.response import Pool, Response, data_target
from featsel.rsr.solvers.swap import Swap
from featsel.selection.problem import Problem
from featsel.selection.solution import Rules, Solution

MOST_FEATURES = 1000
_SHORT_PATHS = (64, 256)  # tried first, since most answers are far under that limit
_SHARE_ROUNDING = 1e-7
_FOLDS = 5
_ENOUGH_TEST_ROWS = {"labels": 2000, "data": 200, "clusters": 200}  # a row says little of a label
_MOST_ROWS = 20_000  # for holding out; more would not move k
_LEAST_ROWS = 10
_STEP_BYTES = (
    48  # for each column: a step of forward selection gets a third of the memory, and a fold the rest
)
_CLIFF = 3  # one column gains this many times what the next does
_BEFORE_CLIFF = 0.88  # of the share, which must be in hand by then


def solve_for_share(
    problem: Problem, goal: Goal, solve: Callable[[int], Solution], progress: Progress
) -> Solution:
    """Find k, and `solve` for it.

    Any n columns fit n rows, and any label can be fitted in part, so wide data and labels are judged on
    held-out rows.
    """
    (n, d), wanted, solve = problem.x.shape, goal.settings.explain, cache(solve)
    held_out, least = n < d or problem.target is not None, max(1, len(problem.rules.included))
    usual = min(MOST_FEATURES // 2 if held_out else MOST_FEATURES, n, d)
    most = how_many_fit(usual, _STEP_BYTES * d, NOMINAL_K)
    # The test against chance and a held-out elbow both rest on the best share of the whole path.
    needs_whole = problem.target is not None or (held_out and wanted is None)
    lengths = [] if needs_whole else [short for short in _SHORT_PATHS if 2 * short < most]
    for steps in (*lengths, most):
        if held_out:
            shares = _held_out_shares(problem, goal, steps, progress)
        else:
            shares = _training_shares(problem, goal, goal.forward_order(steps, progress))
        # An average dimension holds this much. Of the training rows, all of them hold everything.
        average = (shares.max() if held_out else 1) / min(n, d)
        if _is_long_enough(shares, wanted, average, least):
            break
    is_cut = most < usual and len(shares) >= most
    if is_cut and wanted is not None and shares.max() < wanted - _SHARE_ROUNDING:
        raise OverBudgetError(
            f"--explain {wanted:g} is not reached by the {most} columns that there is memory to try; "
            "ask for less, or raise --memory"
        )

    @cache
    def share(k: int) -> float:
        return float(shares[k - 1] if held_out else _training_shares(problem, goal, solve(k).order[:k])[-1])

    k = max(least, _elbow(shares, average) if wanted is None else _fewest(shares, wanted, held_out))
    if wanted is not None and not held_out:  # exchanges often reach the share with fewer columns
        while k < len(shares) and share(k) < wanted - _SHARE_ROUNDING:
            k += 1
        k = bisect_left(range(k), wanted - _SHARE_ROUNDING, lo=max(least, int(0.8 * k) - 1), key=share)
    limit = f"; there was memory to try only {most} columns" * is_cut
    return with_share(solve(k), problem, k, share(k), held_out, limit)


def with_share(
    solution: Solution, problem: Problem, k: int, share: float, held_out: bool, remark: str = ""
) -> Solution:
    """The solution with the k that was found for it, and a notice of the share that it reconstructs."""
    subject = "the data" if problem.target is None else "the labels"
    rows = "held-out rows" if held_out else "the training rows"
    note = Remark(f"k = {k} reconstructs {share:.1%} of {subject} on {rows}{remark}")
    details = solution.details | {"explained": share, "explained_is_held_out": held_out}
    return replace(solution, notes=(note, *solution.notes), details=details, k=k)


def require_proof(
    problem: Problem, seed: int, rows: np.ndarray | None = None, predicted: np.ndarray | None = None
) -> None:
    """Refuse to find a k for a label that the features are not shown to predict."""
    from featsel.validation.chance import ChanceTest, too_few

    if not (verdict := ChanceTest(problem, seed).verdict(rows, predicted)).is_testable:
        raise FeatselError(f"{too_few(problem.splitter)}; give -k to take the best columns regardless")
    if not verdict.is_proven:
        raise FeatselError(
            f"no column predicts {problem.data.label_name!r} better than chance does; "
            "`featsel select` also looks for interactions, and -k takes the best regardless"
        )


def too_few_to_hold_out(rows: int) -> FeatselError:
    return FeatselError(f"{rows} samples are too few, or too closely related, to hold some out; give -k")


def _is_long_enough(shares: np.ndarray, wanted: float | None, average: float, least: int) -> bool:
    """Whether the first half of a path already holds the answer."""
    if (half := len(shares) // 2) < least:
        return False
    if wanted is not None:
        return bool(shares[:half].max() >= wanted)
    return bool(np.diff(shares[half - 1 :]).max() < average)


def _elbow(shares: np.ndarray, average: float) -> int:
    """Stop where a column adds less than `average`, or at a cliff shortly before."""
    if shares.max() <= 0:
        raise FeatselError("no column predicts held-out rows, so no k is better than another; give -k")
    k = 1 + int(np.argmax(shares - average * np.arange(len(shares))))
    gains = np.diff(shares, prepend=0)
    for size in range(1, min(k, len(shares) - 1)):
        if (
            shares[size - 1] >= _BEFORE_CLIFF * shares[k - 1]
            and gains[size - 1] > _CLIFF * gains[size:].max()
        ):
            return size
    return k


def _fewest(shares: np.ndarray, wanted: float, held_out: bool) -> int:
    reached = np.flatnonzero(shares >= wanted - _SHARE_ROUNDING)
    if not reached.size:
        raise FeatselError(
            f"--explain {wanted:g} is out of reach: the most that columns reconstruct of "
            f"{'held-out' if held_out else 'the training'} rows is {np.floor(100 * shares.max()) / 100:.0%}, "
            f"with {shares.argmax() + 1} of them; ask for less, or use -k auto"
        )
    return int(reached[0]) + 1


def _training_shares(problem: Problem, goal: Goal, features: np.ndarray) -> np.ndarray:
    """The share of the data that each prefix reconstructs by least squares."""
    swap = goal.swap
    if goal.settings.preserve != "data":
        swap = Swap(problem.x, data_target(problem.x, 0, goal.settings.seed))
    columns = problem.rules.columns_of(features)
    groups = problem.rules.among(columns).groups
    in_turn = Rules(tuple(np.flatnonzero(np.isin(columns, features)).tolist()), (), groups)
    gains = forward_select(Pool(swap.products, columns), len(features), rules=in_turn).gains
    return np.cumsum(gains) / (
        swap.products.total if not swap.target.sketched else problem.x.row_squares().sum()
    )


def _held_out_shares(problem: Problem, goal: Goal, most: int, progress: Progress) -> np.ndarray:
    """The mean over folds of the share of the held-out rows that 1, 2, ... features reconstruct."""
    splitter, settings = problem.splitter, goal.settings
    rows = np.flatnonzero(sample_rows(splitter.strata, _MOST_ROWS, settings.seed))
    folds = splitter.keep_rows(rows).last_folds(_FOLDS, _ENOUGH_TEST_ROWS[settings.preserve], settings.seed)
    if len(rows) < _LEAST_ROWS or not folds:
        raise too_few_to_hold_out(len(rows))
    if problem.target is not None:
        require_proof(problem, settings.seed)
    curves = [
        _fold_shares(problem, goal, Fold(rows[train], rows[test]), most, progress) for train, test in folds
    ]
    return np.mean([curve[: min(map(len, curves))] for curve in curves], axis=0)


def _fold_shares(problem: Problem, goal: Goal, fold: Fold, most: int, progress: Progress) -> np.ndarray:
    train, test = split_centered(problem.x, fold)
    targets, target = None, goal.swap.target
    if target.matrix is not None:
        y, test_y = (part.points() for part in split_centered(Dense(target.matrix), fold))
        targets, target = (y, test_y) if problem.target is not None else None, Response(y)
    inner = Goal(Swap(train, target, problem.rules), goal.settings)
    features = inner.forward_order(most, progress)
    columns = problem.rules.columns_of(features)
    ridge = 0 if goal.settings.preserve == "data" else ridge_of(inner.ridge(NOMINAL_K), columns)
    shares = held_out_shares(train, test, train.columns(columns), test.columns(columns), ridge, targets)
    return shares[np.cumsum([len(problem.rules.columns_of([each])) for each in features]) - 1]
