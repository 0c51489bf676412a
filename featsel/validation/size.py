"""The one rule for k and for the choice of a search, where a label is predicted: a race on held-out rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from featsel.compute.memory import how_many_fit
from featsel.compute.runner import Progress, Runner, ThreadRunner
from featsel.data.encoding import COMMON_LEVELS
from featsel.data.gaps import fill_gaps
from featsel.data.moments import column_medians
from featsel.data.outliers import clipped
from featsel.data.splits import Fold, sample_rows
from featsel.linalg.kernel import kernel_bytes
from featsel.linalg.matrices import dot_columns, orthonormal_span
from featsel.selection.method import Method
from featsel.selection.problem import Problem
from featsel.selection.solution import Solution
from featsel.targets.base import Target
from featsel.targets.numbers import Numbers
from featsel.validation.judges import held_out_predictions
from featsel.validation.scores import interval, kind_of, mean_ratio, overlap_of

MOST_FEATURES = 100
"""The largest k that -k auto tries."""
SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 14, 20, 30, 45, 70, MOST_FEATURES)
"""Values of k tried by -k auto, where each needs a fit of its own."""
MOST_CELLS = 2**23
"""Rows × columns of the sample that searches are compared on, which bounds their memory and time."""
_FEWEST_COLUMNS = 1024  # rows give way before the columns fall below this
_SAMPLE_BYTES = 48  # for each cell: the sample, a fold of it, and a search's own copies
FOLDS = 5
_MOST_STRAY = 0.1  # of the rows. With more, small classes are what the data is about
_LEAST_ROWS = 6  # to hold some out
FEW_ROWS = 200  # these are split twice over, since the luck of one split would decide
_TEST_ROWS = 250, 1400  # that the judges need, with a given k and without
_TEST_CELLS = 200_000  # of the label, to settle k by: a weak signal or a rare class needs many rows
_MOST_TEST_ROWS = 1500  # that the judges predict in one fold
_SMALL_TASK = 2**24  # bytes; on less, threads mostly wait for Python's lock, and lose a tenth
_MARGIN = 1.0  # standard errors, by which a candidate must beat the first
_DRAWS = 200
_NOISE = 1.25  # standard errors, within which a smaller k is as good


class Score(NamedTuple):
    """A measure on held-out rows, with its 95% interval."""

    measure: str
    value: float
    low: float
    high: float
    figures: dict[str, float]
    """It and the target's other measures."""


class Entry(NamedTuple):
    """One method at one k."""

    candidate: Method
    k: int


@dataclass(frozen=True)
class Standings:
    """The losses of some entries on the same held-out rows, and the rules that choose among them."""

    losses: dict[Entry, np.ndarray]
    """For each entry, models × blocks of rows that err together."""
    baseline: np.ndarray
    """Each block's loss with no feature."""
    is_tested: bool
    """Each feature had to show its evidence, so that the larger sizes hold little noise."""

    def among(self, blocks: np.ndarray) -> Standings:
        losses = {entry: each[:, blocks] for entry, each in self.losses.items()}
        return Standings(losses, self.baseline[blocks], self.is_tested)

    def share(self, entry: Entry) -> float:
        """The share of the label's variance that the best model predicts."""
        return float(1 - self.losses[entry].sum(axis=1).min() / (self.baseline.sum() or 1))

    def winner(self) -> Method:
        """Each candidate enters with its best size. The first wins, unless another is clearly ahead."""
        best: dict[Method, np.ndarray] = {}
        for entry in sorted(self.losses, key=lambda entry: np.log(self._totals(self.losses[entry])).mean()):
            best.setdefault(entry.candidate, self.losses[entry])
        first, *others = dict.fromkeys(entry.candidate for entry in self.losses)
        leads = {first: 0.0} | {each: self.lead(best[each], best[first], _MARGIN) for each in others}
        return max(leads, key=leads.__getitem__)

    def choice(self, tolerance: float) -> Entry:
        """The winner's smallest size within `tolerance` of its best.

        Unless the race `is_tested`, noise may have made the best. A size may then be further behind, and the
        choice is averaged over draws of that noise, which keeps the seed from deciding.
        """
        if len(self.losses) == 1:
            return next(iter(self.losses))
        winner = self.winner()
        entries = [entry for entry in self.losses if entry.candidate == winner]
        losses = np.array([min(self.losses[entry], key=np.sum) for entry in entries], ndmin=2)
        totals, errors = losses.sum(axis=1)[None], np.zeros((len(entries),) * 2)
        if not self.is_tested:
            noise = losses - losses.mean(axis=1, keepdims=True)
            shared = noise @ noise.T
            errors = np.sqrt(np.maximum(shared.diagonal()[:, None] + shared.diagonal() - 2 * shared, 0))
            values, axes = np.linalg.eigh(shared)
            draws = np.random.default_rng(0).standard_normal((_DRAWS, len(entries)))
            totals = totals + draws * np.sqrt(values.clip(0)) @ axes.T
        least = totals.min(axis=1, keepdims=True)
        allowed = tolerance * (self.baseline.sum() - least).clip(0) + _NOISE * errors[totals.argmin(axis=1)]
        logs = np.log([entry.k for entry in entries])
        return entries[np.abs(logs - logs[(totals <= least + allowed).argmax(axis=1)].mean()).argmin()]

    def lead(self, losses: np.ndarray, others: np.ndarray, margin: float) -> float:
        """How much lower these losses are than the others, as a log ratio, less `margin` standard errors."""
        own, theirs = self._totals(losses), self._totals(others)
        error = _error((others / theirs).mean(axis=0) - (losses / own).mean(axis=0))
        return float(np.log(theirs).mean() - np.log(own).mean() - margin * error)

    def _totals(self, losses: np.ndarray) -> np.ndarray:
        return losses.sum(axis=1, keepdims=True) + 1e-6 * (self.baseline.sum() or 1)


def _error(values: np.ndarray) -> float:
    """The standard error of the sum of independent values."""
    return float(np.sqrt(len(values) * values.var()))


@dataclass(frozen=True)
class Race:
    """What some methods, at some sizes, predict of the same held-out rows."""

    problem: Problem
    folds: list[Fold]
    predictions: dict[Entry, np.ndarray]
    """For each entry, models × test rows × the columns of the regression matrix."""
    solutions: list[dict[Method, Solution]]
    """What each candidate found in each fold. Most are drafts, which have no scores."""
    is_tested: bool = False

    @cached_property
    def rows(self) -> np.ndarray:
        """The test rows of each fold in turn."""
        return np.concatenate([fold.test for fold in self.folds])

    @cached_property
    def y(self) -> np.ndarray:
        """The regression matrix of the test rows, less the mean of their folds' training rows."""
        y = self.problem.y
        assert y is not None
        return np.vstack([y[test] - y[train].mean(axis=0) for train, test in self.folds])

    @cached_property
    def blocks(self) -> np.ndarray:
        return self.problem.splitter.blocks(self.rows)

    @cached_property
    def standings(self) -> Standings:
        losses = {entry: self.losses_of(each) for entry, each in self.predictions.items()}
        return Standings(losses, self.losses_of(np.zeros((1, *self.y.shape)))[0], self.is_tested)

    def predictions_for(self, entry: Entry, folds: list[Fold]) -> np.ndarray:
        """An entry's predictions of the test rows of `folds`, which are parts of the first folds here."""
        tested = [np.isin(own.test, part.test) for own, part in zip(self.folds, folds, strict=False)]
        return self.predictions[entry][:, np.flatnonzero(np.concatenate(tested))]

    def losses_of(self, predictions: np.ndarray) -> np.ndarray:
        """Models × blocks, for any predictions of the test rows."""
        target = self.problem.target
        assert target is not None
        return np.array([np.bincount(self.blocks, target.loss(self.y, self._fit(p))) for p in predictions])

    def best_of(self, predictions: np.ndarray) -> np.ndarray:
        """The predictions of the best of these models."""
        return self._fit(predictions[self.losses_of(predictions).sum(axis=1).argmin()], least=1)

    def nested(self, tolerance: float) -> np.ndarray:
        """Predictions for which the search, the size and the model were chosen on the other test rows."""
        count, found = self.blocks.max() + 1, np.empty_like(self.y)
        parts = np.arange(count) % FOLDS
        fitted = cache(lambda entry, model: self._fit(self.predictions[entry][model], least=1))
        for part in range(min(FOLDS, count)):
            others = self.standings.among(parts != part) if count > 1 else self.standings
            entry, is_own = others.choice(tolerance), parts[self.blocks] == part
            found[is_own] = fitted(entry, others.losses[entry].sum(axis=1).argmin())[is_own]
        return found

    def _fit(self, predicted: np.ndarray, least: float = 0) -> np.ndarray:
        """Less what the covariates explain, and times the one factor that undoes a ridge's shrinkage.

        A score takes a factor of at `least` 1, since only the test rows could say that a model overfits.
        """
        if self.problem.covariates is not None:
            predicted = predicted - self._covariates @ (self._covariates.T @ predicted)
        predicted = predicted.astype(np.float64)
        return predicted * max(np.vdot(predicted, self.y) / (np.vdot(predicted, predicted) or 1), least)

    @cached_property
    def _covariates(self) -> np.ndarray:
        assert self.problem.covariates is not None
        return orthonormal_span(self.problem.covariates[self.rows])

    def score(self, predicted: np.ndarray, entry: Entry | None = None) -> Score:
        """The main measure of these predictions, which is NaN for an AUC of one class.

        It has an interval if the `entry` that chose the features is given.
        """
        tested, outputs, kept = self._scored(predicted)
        figures = {
            key: mean_ratio(tally) ** tested.measures[kind_of(key)].power
            for key, tally in tested.tallies(outputs, tested.reference(None)).items()
            if tally[1].any()
        }
        value, bounds = figures.get(tested.main_measure, np.nan), (np.nan, np.nan)
        if entry is not None and np.isfinite(value):
            overlap = overlap_of([each[entry.candidate].order[: entry.k] for each in self.solutions])
            blocks = self.problem.splitter.blocks(self.rows[kept])
            bounds = interval(value, tested, outputs, blocks, self.folds, overlap)
        return Score(tested.main_measure, value, *bounds, figures)

    def _scored(self, predicted: np.ndarray) -> tuple[Target, np.ndarray, np.ndarray]:
        """The label and the outputs of the test rows that count, and a mask of those.

        Under --adjust the label is what the covariates leave, as numbers.
        """
        target, y = self.problem.target, self.problem.y
        assert target is not None and y is not None
        kept = ~(is_stray := strays(target))[self.rows]
        if self.problem.splitter.ordered:  # the early folds had far fewer rows to learn from than a user has
            sizes = np.concatenate([np.full(len(test), len(train)) for train, test in self.folds])
            kept &= 2 * sizes > sizes.max()
        if self.problem.covariates is not None:
            return Numbers(self.y[kept]), predicted[kept], kept
        # Classes are ranked across folds, where the mean of a fold's training rows would mislead.
        means = 0 if target.classes.size else y[self.rows] - self.y
        outputs = target.estimates(predicted + means)[kept]
        outputs[:, np.unique(target.codes[is_stray])] = -np.inf
        return target.subset(self.rows[kept]), outputs, kept


def strays(target: Target) -> np.ndarray:
    """A mask of a few rows whose classes some folds lack. Counted as classes, they would drown a score."""
    sizes = np.bincount(target.codes + 1)
    is_stray = sizes[target.codes + 1] < FOLDS
    return is_stray & (np.count_nonzero(sizes >= FOLDS) >= 2 and is_stray.mean() < _MOST_STRAY)


def sizes_to_try(problem: Problem, k: int | None, usual: Sequence[int] = SIZES) -> list[int]:
    """How many features a search is to supply: for the given k, or for each that -k auto tries."""
    if k is not None:
        return [problem.searched(k)]
    least = max(len(problem.rules.included), 1)
    most = min(problem.searched(MOST_FEATURES + len(problem.included)), MOST_FEATURES, problem.n_samples)
    return sorted({least, max(least, most), *(size for size in usual if least < size < most)})


def race_folds(problem: Problem, k: int | None, seed: int) -> list[Fold]:
    """The folds that settle k, or fewer that only give a score. There may be none."""
    assert problem.y is not None
    n, outputs = problem.y.shape
    test_rows = _TEST_ROWS[0] if k else max(_TEST_CELLS // max(outputs, 10), _TEST_ROWS[1])
    seeds = (seed, seed + 1) if n < FEW_ROWS and not problem.splitter.ordered else (seed,)
    folds = [fold for each in seeds for fold in problem.splitter.last_folds(FOLDS, test_rows, each)]
    folds = [fold for fold in folds if np.ptp(problem.y[fold.train], axis=0).any()]  # or nothing is learnt
    return folds if n >= _LEAST_ROWS else []


def judged_folds(folds: list[Fold], k: int | None, seed: int) -> list[Fold]:
    """The first of these folds, with as few test rows as show which of two searches is better."""
    count = 1 + np.searchsorted(np.cumsum([len(fold.test) for fold in folds]), _TEST_ROWS[k is None])
    random, most = np.random.default_rng(seed), _MOST_TEST_ROWS // (2 if k else 1)
    return [Fold(train, np.sort(random.permutation(test)[:most])) for train, test in folds[:count]]


def sampled_rows(problem: Problem, seed: int) -> tuple[np.ndarray, bool]:
    """The numbers of the rows that searches are compared on, and whether it is memory that allows no more."""
    n, width = (
        problem.n_samples,
        min(len(problem.rules.columns_of(problem.rules.groups)) + len(problem.idle), _FEWEST_COLUMNS),
    )
    usual = min(n, MOST_CELLS // width)
    count = how_many_fit(usual, _SAMPLE_BYTES * width, reserved=kernel_bytes(n))
    rows = np.arange(n) if count == n else np.flatnonzero(sample_rows(problem.splitter.strata, count, seed))
    return rows, count < usual


def fold_runner(runner: Runner | None, tasks: int, task_bytes: float) -> Runner:
    """The given runner, or else the one that suits so many tasks of this size."""
    return runner or (
        ThreadRunner(task_bytes=task_bytes) if tasks > 1 and task_bytes > _SMALL_TASK else Runner()
    )


def run_race(
    candidates: Sequence[Method],
    problem: Problem,
    sizes: Sequence[int],
    folds: list[Fold],
    runner: Runner | None,
    progress: Progress,
    drafted: Sequence[Mapping[Method, Solution]] = (),
) -> Race:
    """Let each candidate choose in each fold, unless it has `drafted` there, and the two judges predict."""
    seed = candidates[0].settings.seed
    is_sampled = np.isin(np.arange(problem.n_samples), sampled_rows(problem, seed)[0])
    # The variants of one method share their work, so they are one task.
    methods = [list(variants) for _, variants in groupby(candidates, lambda each: each.name)]
    tasks = [
        partial(_run_fold, variants, problem, sizes, Fold(train[is_sampled[train]], test), known)
        for (train, test), known in zip(folds, drafted or [{}] * len(folds), strict=False)
        for variants in methods
    ]
    rows = int(is_sampled.sum())
    runner = fold_runner(runner, len(tasks), kernel_bytes(rows) + _SAMPLE_BYTES * rows * len(problem.idle))
    predictions: dict[Entry, list[np.ndarray]] = {}
    solutions: list[dict[Method, Solution]] = [{} for _ in folds]
    for number, (found, predicted) in enumerate(runner.collect(tasks, "comparing searches", progress)):
        solutions[number // len(methods)] |= found
        for entry, values in predicted.items():
            predictions.setdefault(entry, []).append(values)
    return Race(problem, folds, {entry: np.hstack(parts) for entry, parts in predictions.items()}, solutions)


def _run_fold(
    variants: Sequence[Method],
    problem: Problem,
    sizes: Sequence[int],
    fold: Fold,
    known: Mapping[Method, Solution],
) -> tuple[dict[Method, Solution], dict[Entry, np.ndarray]]:
    if variants[0] in known:
        drafts = [known[each] for each in variants]
    else:
        drafts = variants[0].drafts(variants, problem.sample(fold.train), sizes[-1], in_order=len(sizes) > 1)
    solutions = dict(zip(variants, drafts, strict=True))
    features = np.unique(np.concatenate([each.order[: sizes[-1]] for each in drafts]))
    judged = cache(Judges(problem, fold, features, variants[0].settings.seed).predict)
    return solutions, {
        Entry(variant, k): judged(frozenset(solution.order[:k].tolist()))
        for variant, solution in solutions.items()
        for k in sizes
    }


class Judges:
    """The linear and the kernel judge of one fold, for any of some features. They know no other column."""

    def __init__(self, problem: Problem, fold: Fold, features: np.ndarray, seed: int) -> None:
        assert problem.y is not None
        rows, self.count, self.seed = np.concatenate(fold), len(fold.train), seed
        self.y = problem.y[fold.train] - problem.y[fold.train].mean(axis=0)
        values, is_number = (
            problem.prepared.alone(features, rows),
            ~np.isin(features, list(problem.prepared.data.levels)),
        )
        numbers, blocks, owners = values[:, is_number], [], [features[is_number]]
        if (is_holed := (is_gap := ~np.isfinite(numbers)).any(axis=0)).any():
            numbers = fill_gaps(numbers, np.nan_to_num(column_medians(numbers), posinf=0))
            blocks, owners = [is_gap[:, is_holed]], [*owners, owners[0][is_holed]]
        for feature, codes in zip(features[~is_number], values[:, ~is_number].T.astype(np.intp), strict=True):
            blocks.append(codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[:COMMON_LEVELS])
            owners.append(np.full(blocks[-1].shape[1], feature))
        numbers = clipped(numbers, numbers.shape[1])
        numbers = numbers / np.where((spread := numbers[: self.count].std(axis=0)) > 0, 2 * spread, 1)
        x, self.owners = np.hstack([numbers, *blocks]), np.concatenate(owners)
        x -= x[: self.count].mean(axis=0)
        spread = np.sqrt(np.bincount(self.owners, dot_columns(x[: self.count], x[: self.count]) / self.count))
        x /= np.where(spread > 0, spread, np.inf)[self.owners]
        if problem.covariates is not None:
            covariates = problem.covariates[rows] - problem.covariates[fold.train].mean(axis=0)
            x -= covariates @ np.linalg.lstsq(covariates[: self.count], x[: self.count])[0]
        self.x = x

    def predict(self, features: Iterable[int]) -> np.ndarray:
        """Judges × test rows × the columns of the regression matrix. Each feature has a variance of 1."""
        x = self.x[:, np.isin(self.owners, list(features))]
        return held_out_predictions(x[: self.count], self.y, x[self.count :], self.seed)


def score_of_all(race: Race, seed: int) -> float:
    """What the judges score with every feature, or with as many as a sample may hold."""
    problem, parts = race.problem, []
    features = np.flatnonzero(problem.candidates & ~problem.idle)
    for train, test in race.folds:
        fold = Fold(np.sort(np.random.default_rng(seed).permutation(train)[:_MOST_TEST_ROWS]), test)
        rows = len(fold.train) + len(test)
        count = how_many_fit(MOST_CELLS // rows, _SAMPLE_BYTES * rows, reserved=kernel_bytes(rows))
        some = features[:: 1 + (len(features) - 1) // count]
        parts.append(Judges(problem, fold, some, seed).predict(some))
    return race.score(race.best_of(np.hstack(parts))).value
