"""The one rule for k and for the choice of a search, where a label is predicted: a race on held-out rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from featsel.compute.memory import how_many_fit
from featsel.compute.runner import Progress, Runner, ThreadRunner
from featsel.data.splits import Fold, sample_rows
from featsel.errors import FeatselError
from featsel.linalg.kernel import kernel_bytes
from featsel.linalg.subsets import loaded
from featsel.selection.method import Method
from featsel.selection.problem import Problem
from featsel.selection.solution import Solution
from featsel.validation.judges import held_out_predictions

SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 14, 20, 30, 45, 70, 100)
"""Values of k tried by -k auto."""
MOST_CELLS = 2**23
"""Rows × columns of the sample that searches are compared on, which bounds their memory and time."""
_FEWEST_COLUMNS = 1024  # rows give way before the columns fall below this
_SAMPLE_BYTES = 48  # for each cell: the sample, a fold of it, and a search's own copies
_FOLDS = 4
_LEAST_ROWS = 8  # to hold some out
_TEST_ROWS, _TEST_ROWS_FOR_K = 250, 1400  # two searches that differ by less than 250 rows show are alike
_MOST_TEST_ROWS = 1500  # in one fold
_SMALL_TASK = 2**24  # bytes; on less, threads mostly wait for Python's lock, and lose a tenth
_MARGIN = 1.0  # standard errors, by which a candidate must beat the first
_NOISE = 1.5  # standard errors, within which a smaller k is as good
_CHANCE = 9
"""On n independent rows noise gains a share of z² / n at most. The best of many entries needs z = 3."""


class Entry(NamedTuple):
    """One method at one k."""

    candidate: Method
    k: int


@dataclass(frozen=True)
class Race:
    """The losses of some methods, at some sizes, on the same held-out rows."""

    losses: dict[Entry, np.ndarray]
    """For each entry, the losses of the two judges (rows) on the held-out rows (columns)."""
    baseline: np.ndarray
    """Each row's loss with no feature."""
    units: np.ndarray
    """For each held-out row, the number of its subject. Rows of one subject err together."""
    solutions: list[dict[Method, Solution]]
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
        return beats_chance(self.share(entry), self.units.max() + 1)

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


def beats_chance(share: float, units: int) -> bool:
    """Whether noise would seldom predict this share of the label on so many independent held-out samples."""
    return bool(share * units >= _CHANCE)


def sizes_to_try(problem: Problem, k: int | None) -> list[int]:
    """How many features a search is to supply: for the given k, or for each that -k auto tries."""
    if k is not None:
        return [problem.searched(k)]
    least = max(len(problem.rules.included), 1)
    most = min(problem.searched(SIZES[-1] + len(problem.included)), SIZES[-1], problem.x.shape[0] // 3)
    return sorted({least, max(least, most), *(size for size in SIZES if least < size < most)})


def sampled_rows(problem: Problem, seed: int) -> tuple[np.ndarray, bool]:
    """The numbers of the rows that searches are compared on, and whether it is memory that allows no more."""
    n, width = problem.x.shape[0], min(problem.x.shape[1], _FEWEST_COLUMNS)
    usual = min(n, MOST_CELLS // width)
    count = how_many_fit(usual, _SAMPLE_BYTES * width, reserved=kernel_bytes(n))
    rows = np.arange(n) if count == n else np.flatnonzero(sample_rows(problem.splitter.strata, count, seed))
    return rows, count < usual


def race_sample(problem: Problem, seed: int) -> tuple[Problem, tuple[str, ...]]:
    """The problem on its `sampled_rows`, in memory if they fit, and a notice if they are not all."""
    (rows, lacks_memory), n = sampled_rows(problem, seed), problem.x.shape[0]
    if len(rows) == n:
        return replace(problem.detached(), x=loaded(problem.x)), ()
    note = f"a random {len(rows):,} of the {n:,} rows chose the search, and serve the kernel search"
    return problem.subset(rows), ("to fit in memory, " * lacks_memory + note,)


def run_race(
    candidates: Sequence[Method], sample: Problem, k: int | None, runner: Runner | None, progress: Progress
) -> Race | None:
    """Race the candidates at k, or at every size. With no rows to hold out it is None, and needs a k."""
    (n, d), seed, sizes = sample.x.shape, candidates[0].settings.seed, sizes_to_try(sample, k)
    folds = sample.splitter.last_folds(_FOLDS, _TEST_ROWS if k else _TEST_ROWS_FOR_K, seed)
    if n < _LEAST_ROWS or not folds:
        if k is None:
            raise FeatselError(f"{n} samples are too few, or too closely related, to hold some out; give -k")
        return None
    random = np.random.default_rng(seed)
    folds = [Fold(train, np.sort(random.permutation(test)[:_MOST_TEST_ROWS])) for train, test in folds]

    # The variants of one method share their work, so they are one task.
    methods = [list(variants) for _, variants in groupby(candidates, lambda each: each.name)]
    tasks = [partial(_run_fold, variants, sample, sizes, fold) for fold in folds for variants in methods]
    task_bytes = kernel_bytes(n) + _SAMPLE_BYTES * n * d
    runner = runner or (ThreadRunner(task_bytes=task_bytes) if task_bytes > _SMALL_TASK else Runner())
    losses: dict[Entry, list[np.ndarray]] = {}
    solutions: list[dict[Method, Solution]] = [{} for _ in folds]
    for number, (found, measured) in enumerate(runner.collect(tasks, "comparing searches", progress)):
        solutions[number // len(methods)] |= found
        for entry, values in measured.items():
            losses.setdefault(entry, []).append(values)

    target, y, groups = sample.target, sample.y, sample.splitter.groups
    assert target is not None and y is not None
    baseline = np.concatenate([target.loss(y[test], y[train].mean(axis=0)) for train, test in folds])
    tested = np.concatenate([fold.test for fold in folds])
    units = np.arange(len(tested)) if groups is None else np.unique(groups[tested], return_inverse=True)[1]
    return Race({entry: np.hstack(parts) for entry, parts in losses.items()}, baseline, units, solutions)


def _run_fold(
    variants: Sequence[Method], sample: Problem, sizes: Sequence[int], fold: Fold
) -> tuple[dict[Method, Solution], dict[Entry, np.ndarray]]:
    train, test = sample.split(fold)
    drafts = variants[0].drafts(variants, train, sizes[-1], in_order=len(sizes) > 1)
    solutions = dict(zip(variants, drafts, strict=True))
    judged = cache(partial(_held_out_losses, train, test, variants[0].settings.seed))
    return solutions, {
        Entry(variant, k): judged(frozenset(solution.order[:k].tolist()))
        for variant, solution in solutions.items()
        for k in sizes
    }


def _held_out_losses(train: Problem, test: Problem, seed: int, features: frozenset[int]) -> np.ndarray:
    """Judges × test rows. Each feature is scaled to a variance of 1 on the training rows."""
    assert test.target is not None and train.y is not None and test.y is not None
    columns = train.rules.columns_of(sorted(features))
    x = train.x.columns(columns)
    variances = x.var(axis=0)
    for own in train.rules.among(columns).groups.values():
        variances[own] = variances[own].sum()
    spreads = np.where(variances > 1e-12 * variances.max(initial=0), np.sqrt(variances), np.inf)
    predictions = held_out_predictions(x / spreads, train.y, test.x.columns(columns) / spreads, seed)
    return np.stack([test.target.loss(test.y, each) for each in predictions])
