"""The choice of a search, and of k, on held-out training rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from featsel.compute.runner import Progress, Runner
from featsel.data.splits import Fold
from featsel.linalg.matrices import Scaled
from featsel.linalg.subsets import split_centered
from featsel.predict.candidates import Candidate, run_candidates
from featsel.predict.linear import LinearSearch
from featsel.selection.rules import Rules
from featsel.selection.solution import Solution
from featsel.validation.judges import held_out_predictions

FOLDS = 4
AMPLE_ROWS = 1500
"""From here on a kernel search on a fold is as good as one on all rows, and can be the result."""
_MOST_TEST_ROWS = 1500
_MARGIN = 1.0  # standard errors, by which a candidate must beat the first
_NOISE = 1.5  # standard errors, within which a smaller k is as good
_CHANCE = 9
"""On n independent rows noise gains a share of z² / n at most. The best of many entries needs z = 3."""


class Entry(NamedTuple):
    candidate: Candidate
    k: int


@dataclass(frozen=True)
class Race:
    losses: dict[Entry, np.ndarray]
    """For each entry, the squared errors of the two judges (rows) on the held-out rows (columns)."""
    baseline: np.ndarray
    """The squared errors with no feature."""
    units: np.ndarray
    """For each held-out row, the number of its subject. Rows of one subject err together."""
    solutions: list[dict[Candidate, Solution]]
    """What each candidate found in each fold. Most are drafts, which have no scores."""

    def share(self, entry: Entry) -> float:
        """The share of the label's variance that the better judge predicts."""
        return float(1 - self.losses[entry].sum(axis=1).min() / (self.baseline.sum() or 1))

    def winner(self) -> Entry:
        """Each candidate enters with its best size. The first wins, unless another is clearly ahead."""
        candidates = dict.fromkeys(entry.candidate for entry in self.losses)
        first, *others = (
            min((e for e in self.losses if e.candidate == c), key=self._cost) for c in candidates
        )
        leads = {entry: self._lead(entry, first) for entry in others}
        margins = {first: 0.0} | {entry: lead - _MARGIN * error for entry, (lead, error) in leads.items()}
        return max(margins, key=margins.__getitem__)

    def fewest(self, best: Entry) -> Entry | None:
        """The smallest size of this candidate that beats chance and is within noise of its best, if any."""
        if not self._beats_chance(best):
            return None
        smaller = (entry for entry in self.losses if entry.candidate == best.candidate and entry.k < best.k)
        useful = filter(self._beats_chance, smaller)  # with few subjects, even nothing is within noise
        return next((e for e in useful if (lead := self._lead(best, e))[0] <= _NOISE * lead[1]), best)

    def _beats_chance(self, entry: Entry) -> bool:
        return bool(self.share(entry) * (self.units.max() + 1) >= _CHANCE)

    def _cost(self, entry: Entry) -> float:
        """The mean logarithm of the judges' losses, so that halving either counts alike."""
        return float(np.log(self._totals(entry)).mean())

    def _totals(self, entry: Entry) -> np.ndarray:
        return self.losses[entry].sum(axis=1) + 1e-6 * self.baseline.sum() + 1e-30

    def _lead(self, entry: Entry, other: Entry) -> tuple[float, float]:
        """How much lower the cost of `entry` is, and the standard error of that."""
        relative = [(self.losses[each] / self._totals(each)[:, None]).mean(axis=0) for each in (other, entry)]
        return self._cost(other) - self._cost(entry), self._summed(relative[0] - relative[1])[1]

    def _summed(self, values: np.ndarray) -> tuple[float, float]:
        sums = np.bincount(self.units, values)
        return float(sums.sum()), float(np.sqrt(len(sums) * sums.var()))


def enough_folds(folds: list[Fold], rows: int, seed: int) -> list[Fold]:
    """As few as hold out so many rows. In time order the last trains on the most, so they come first."""
    folds, random = folds[::-1], np.random.default_rng(seed)
    folds = folds[: 1 + np.searchsorted(np.cumsum([len(fold.test) for fold in folds]), rows)]
    return [Fold(train, np.sort(random.permutation(test)[:_MOST_TEST_ROWS])) for train, test in folds]


def run_race(
    candidates: Sequence[Candidate],
    x: Scaled,
    target: np.ndarray,
    rules: Rules,
    sizes: Sequence[int],
    folds: list[Fold],
    groups: np.ndarray | None,
    seed: int,
    runner: Runner,
    progress: Progress,
) -> Race:
    """One task for each method in each fold."""
    methods = [
        [c for c in candidates if c.method == name] for name in dict.fromkeys(c.method for c in candidates)
    ]
    tasks = [
        partial(_run_fold, own, x, target, rules, sizes, fold, seed) for fold in folds for own in methods
    ]
    results = runner.collect(tasks, "comparing searches", progress)
    losses: dict[Entry, list[np.ndarray]] = {}
    solutions: list[dict[Candidate, Solution]] = [{} for _ in folds]
    for number, (found, measured) in enumerate(results):
        solutions[number // len(methods)] |= found
        for entry, values in measured.items():
            losses.setdefault(entry, []).append(values)
    tested = np.concatenate([fold.test for fold in folds])
    baseline = np.concatenate(
        [np.sum((target[test] - target[train].mean(axis=0)) ** 2, axis=1) for train, test in folds]
    )
    units = np.arange(len(tested)) if groups is None else np.unique(groups[tested], return_inverse=True)[1]
    return Race({entry: np.hstack(parts) for entry, parts in losses.items()}, baseline, units, solutions)


def _run_fold(
    candidates: Sequence[Candidate],
    x: Scaled,
    target: np.ndarray,
    rules: Rules,
    sizes: Sequence[int],
    fold: Fold,
    seed: int,
) -> tuple[dict[Candidate, Solution], dict[Entry, np.ndarray]]:
    train, test = split_centered(x, fold)
    targets = [target[rows] - target[fold.train].mean(axis=0) for rows in fold]
    if candidates[0].method == "linear":
        linear = LinearSearch.of(train, targets[0], rules)
        chosen = (linear.draft(sizes[-1], each.ridge or 0, len(sizes) > 1) for each in candidates)
        found = [Solution(features, np.empty(0)) for features in chosen]
    else:
        is_draft = len(sizes) > 1 or len(fold.train) < AMPLE_ROWS
        found = run_candidates(candidates, train, targets[0], rules, sizes[-1], seed, is_draft=is_draft)
    solutions = dict(zip(candidates, found, strict=True))
    losses, by_features = {}, {}
    for candidate, solution in solutions.items():
        for k in sizes:
            if (features := frozenset(solution.order[:k].tolist())) not in by_features:
                seen, unseen = _standardised(train, test, sorted(features), rules)
                by_features[features] = np.stack(
                    [
                        ((each - targets[1]) ** 2).sum(axis=1)
                        for each in held_out_predictions(seen, targets[0], unseen, seed)
                    ]
                )
            losses[Entry(candidate, k)] = by_features[features]
    return solutions, losses


def _standardised(
    train: Scaled, test: Scaled, features: list[int], rules: Rules
) -> tuple[np.ndarray, np.ndarray]:
    """The features' columns, with a variance of 1 for each feature on the training rows."""
    columns = rules.columns_of(features)
    seen, unseen = train.columns(columns), test.columns(columns)
    variances = seen.var(axis=0)
    for own in rules.among(columns).groups.values():
        variances[own] = variances[own].sum()
    spreads = np.where(variances > 1e-12 * variances.max(initial=0), np.sqrt(variances), np.inf)
    return seen / spreads, unseen / spreads
