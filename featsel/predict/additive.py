"""The additive search: features are encoded as blocks, and blocks and their products enter by evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from featsel.compute.memory import how_many_fit, require_memory
from featsel.compute.runner import Progress, Runner, silent
from featsel.data.categories import level_days
from featsel.data.encoding import COMMON_LEVELS, SMOOTH_WIDTH, Encoding, encode
from featsel.data.matrix import Matrix, RowBlocks, in_memory, is_sparse, take_rows, to_dense
from featsel.data.splits import Fold, sample_rows
from featsel.linalg.low_rank import leading_eigenvectors
from featsel.linalg.matrices import squared_rows
from featsel.predict.evidence import MODEL_COLUMNS, Ranking, Regression, rank_by_evidence, thin_product
from featsel.predict.search import Search
from featsel.selection.method import NO_FEATURES, Refit
from featsel.selection.problem import ROUNDING, Problem
from featsel.selection.solution import Solution
from featsel.validation.size import MOST_FEATURES, Entry, Race, fold_runner, sizes_to_try

_SIZES = (*range(1, 21), 22, 24, 26, 28, 30, 33, 36, 40, 45, 50, 60, 70, 85)  # all come from one fit
_MOST_SMOOTH = 2000  # features
_MOST_SPARSE_CELLS = 2**26  # beyond these, filling in the zeros costs more than the search gains
_FEWEST_ROWS = 1000  # of a sample that is taken to fit in memory
_OVERSHOOT = 4  # times k: the forward steps, from which backward elimination returns
_DRAFT_OVERSHOOT = 1.2  # in a fold, which only gives a score
_RIDGE_STEPS = 5  # of conjugate gradients, for the model of all columns


class AdditiveSearch(Search):
    """Finds curved effects, telling gaps and products of features, and predicts by a model of its own."""

    def suits(self, problem: Problem) -> bool:
        x, n = problem.prepared.data.x, problem.n_samples
        is_large = n * x.shape[1] > _MOST_SPARSE_CELLS
        if is_large and is_sparse(x.blocks[0].read() if isinstance(x, RowBlocks) else x):
            return False
        return _affordable_rows(problem) >= min(n, _FEWEST_ROWS)

    def fit(
        self, problem: Problem, k: int | None, progress: Progress = silent, runner: Runner | None = None
    ) -> Solution:
        assert k is not None
        progress("additive", 0, {})
        rows, size = self._rows(problem), problem.searched(k)
        return self._solution(problem, rows, rows.rank(size), size)

    def fit_up_to(self, problem: Problem, k: int, progress: Progress) -> Solution:
        rows = self._rows(problem)
        ranking = rows.rank(
            max(len(rows.included), 1), problem.searched(k if rows.is_wide else MOST_FEATURES)
        )
        size = min(problem.searched(k), len(ranking.order))
        return replace(self._solution(problem, rows, ranking, size), k=problem.with_idle_included(size))

    def refitter(self, problem: Problem, k: int) -> Refit:
        return partial(_refit, self._rows(problem), problem.searched(k))

    def cross_validate(
        self,
        problem: Problem,
        sizes: Sequence[int] | None,
        folds: list[Fold],
        runner: Runner | None,
        progress: Progress,
    ) -> tuple[Race, np.ndarray]:
        """What its own model predicts at each size, and what the models that have all columns do.

        Without `sizes` it tries those of the automatic k, and stops where the evidence does.
        """
        rows, finds_k, sizes = self._rows(problem), not sizes, sizes or sizes_to_try(problem, None, _SIZES)
        if len(rows.numbers) < problem.n_samples:
            folds = [Fold(*(np.intersect1d(side, rows.numbers) for side in fold)) for fold in folds]
        tasks = [partial(_run_fold, rows, fold, sizes, finds_k) for fold in folds]
        runner = fold_runner(runner, len(tasks), _row_bytes(problem) * len(rows.numbers) / 2)
        orders, by_size, of_all = zip(*runner.collect(tasks, "held-out rows", progress), strict=True)
        predictions = dict(
            zip((Entry(self, size) for size in sizes), np.hstack(by_size)[:, None], strict=True)
        )
        race = Race(problem, folds, predictions, [{self: Solution(order, np.empty(0))} for order in orders])
        are_independent = not (problem.splitter.ordered or problem.splitter.has_replicates)
        return replace(race, is_tested=are_independent and not rows.is_wide), np.hstack(of_all)

    def reads_more(self, problem: Problem) -> bool:
        """Whether its model knows more of a row than the chosen columns: its total, or its subject's mean."""
        return problem.prepared.counts is not None or problem.splitter.is_paired

    def _rows(self, problem: Problem) -> _Rows:
        """As many rows as can be encoded in memory. The encoding is made once, and serves any label."""
        y, prepared, n = problem.y, problem.prepared, problem.n_samples
        assert y is not None
        axes = leading_eigenvectors(y.T @ y, y.shape[1])[0]  # one class follows from the others
        candidates = problem.candidates & ~problem.idle
        if "encoding" not in problem.made:
            x = prepared.data.x if prepared.holed is None or prepared.counts is not None else prepared.holed
            wanted = np.ones(n, bool)
            if (count := _affordable_rows(problem)) < n:
                require_memory(_row_bytes(problem) * min(n, _FEWEST_ROWS), self.title, "try --method linear")
                x = take_rows(x, wanted := sample_rows(problem.splitter.strata, count, self.settings.seed))
            features, categories = np.flatnonzero(candidates), set(prepared.data.levels)
            x = in_memory(x)
            if problem.splitter.is_paired:
                x = _within_subjects(x, problem.splitter.blocks(np.flatnonzero(wanted)), categories)
            encoding = encode(
                x, features, categories, axes.shape[1], _is_smooth(problem), level_days(prepared.data)
            )
            problem.made["encoding"] = encoding, np.flatnonzero(wanted)
        encoding, numbers = problem.made["encoding"]
        fixed = np.ones((1, n), np.float32)
        if problem.covariates is not None:
            fixed = np.vstack([fixed, problem.covariates.T * np.sqrt(n)], dtype=np.float32)
        groups = problem.splitter.groups if encoding.rare else None
        groups, y = None if groups is None else groups[numbers], y[numbers] @ axes
        return _Rows(
            encoding, numbers, y, axes, fixed[:, numbers], groups, candidates, problem.rules.included
        )

    def _solution(self, problem: Problem, rows: _Rows, ranking: Ranking, size: int) -> Solution:
        """No score passes one that is ranked above it, but those of the included features."""
        gains, given, notes = np.diff(ranking.shares, prepend=0), len(rows.included), []
        gains[given:] = np.minimum.accumulate(gains[given:])
        scores = np.minimum(ranking.gains, gains[given:].min(initial=np.inf))
        scores[ranking.order] = gains
        if (count := len(rows.numbers)) < problem.n_samples:
            notes.append(
                f"to fit in memory, a random {count:,} of the {problem.n_samples:,} rows serve {self.title}"
            )
        history = {"unexplained": np.maximum(1 - ranking.shares[:size], 0).tolist()}
        return Solution(ranking.order[:size], scores, history=history, notes=tuple(notes))


@dataclass(frozen=True)
class _Rows:
    """Some rows of a problem, as the search reads them."""

    encoding: Encoding
    numbers: np.ndarray
    """Their rising numbers in the problem."""
    y: np.ndarray
    """The regression matrix along its `axes`."""
    axes: np.ndarray
    fixed: np.ndarray
    """The intercept and the covariates, as rows."""
    groups: np.ndarray | None
    candidates: np.ndarray
    included: tuple[int, ...]

    @property
    def is_wide(self) -> bool:
        return self.encoding.summaries is None

    def take(self, numbers: np.ndarray) -> _Rows:
        """Those that have these numbers in the problem."""
        at = np.flatnonzero(np.isin(self.numbers, numbers, kind="table"))
        groups, encoding = None if self.groups is None else self.groups[at], self.encoding.rows(at)
        return replace(
            self,
            encoding=encoding,
            numbers=self.numbers[at],
            y=self.y[at],
            fixed=self.fixed[:, at],
            groups=groups,
        )

    def rank(self, least: int, most: int | None = None, new: Encoding | None = None) -> Ranking:
        """The best `least` features or, sparingly, up to `most`. `new` rows get these rows' level means."""
        self.encoding.learn_means(self.y - self.y.mean(axis=0), self.groups, new)
        overshoot = _OVERSHOOT if new is None else _DRAFT_OVERSHOOT
        steps = least if self.is_wide else max(least, min(int(overshoot * least) + 2, MOST_FEATURES))
        model = Regression(self.encoding, self.y, self.fixed)
        return rank_by_evidence(model, self.candidates, self.included, least, most or steps, most is not None)


def _within_subjects(x: Matrix, subjects: np.ndarray, categories: set[int]) -> np.ndarray:
    """Each number less its subject's mean, so that what sets subjects apart hides no effect."""
    values = to_dense(x).astype(np.float64)
    sums, counts = np.zeros((2, subjects.max() + 1, values.shape[1]))
    np.add.at(sums, subjects, np.where(is_known := np.isfinite(values), values, 0))
    np.add.at(counts, subjects, is_known)
    sums[:, list(categories)] = 0
    return values - (sums / np.maximum(counts, 1))[subjects]


def _is_smooth(problem: Problem) -> bool:
    return not problem.is_wide and len(problem.idle) <= _MOST_SMOOTH


def _row_bytes(problem: Problem) -> int:
    """The values, their encoding and a fold's copy of it, and the model."""
    d, categories = len(problem.idle), len(problem.prepared.data.levels)
    columns = (SMOOTH_WIDTH + 2) * d if _is_smooth(problem) else d
    return 8 * d + 8 * (columns + COMMON_LEVELS * categories) + 4 * min(MODEL_COLUMNS, 8 * d)


def _affordable_rows(problem: Problem) -> int:
    return how_many_fit(problem.n_samples, _row_bytes(problem), least=0, reserved=100 * problem.n_samples)


def _refit(rows: _Rows, k: int, halves: Sequence[np.ndarray]) -> list[np.ndarray]:
    parts = map(rows.take, halves)
    return [part.rank(k).order[:k] if part.y.var(axis=0).max() > ROUNDING else NO_FEATURES for part in parts]


def _run_fold(
    rows: _Rows, fold: Fold, sizes: Sequence[int], finds_k: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features, and the predictions at each size and from all columns, less the training rows' mean.

    Three models have all columns: the longest path, a ridge regression, and the one after the other.
    """
    train, test = map(rows.take, fold)
    least, most = (sizes[0], sizes[-1]) if finds_k else (sizes[-1], None)
    ranking = train.rank(least, most, test.encoding)
    found = np.empty((len(sizes) + 2, *test.y.shape), np.float32)
    for size, predicted in enumerate(ranking.predictions(test.encoding, test.fixed)):
        if size in sizes or size == len(ranking.order):
            found[np.searchsorted(sizes, size) :] = predicted - train.y.mean(axis=0)
    ridged = _ridge_of_all(train, test, np.vstack([ranking.residual, (train.y - train.y.mean(axis=0)).T]))
    found[-2] += ridged[:, : test.y.shape[1]]
    found[-1] = ridged[:, test.y.shape[1] :]
    found = found @ rows.axes.T.astype(np.float32)
    return ranking.order, found[:-2], found[-3:]


def _ridge_of_all(train: _Rows, test: _Rows, y: np.ndarray) -> np.ndarray:
    """What a ridge regression on every column predicts of each row of `y`. It gathers many weak effects."""
    x, y = train.encoding.columns, y.astype(np.float32)
    residual = thin_product(x, y).T
    weights, direction, size = np.zeros_like(residual), residual.copy(), squared_rows(residual)
    gram = x @ x.T if len(x) < 4 * _RIDGE_STEPS * len(y) else None  # the cheaper way, for many classes
    for _ in range(_RIDGE_STEPS):
        image = thin_product(x, thin_product(x.T, direction).T).T if gram is None else direction @ gram
        image += len(x) * direction
        step = (size / np.maximum(np.einsum("ij,ij->i", direction, image), 1e-30))[:, None]
        weights += step * direction
        residual -= step * image
        before, size = size, squared_rows(residual)
        direction = residual + (size / np.maximum(before, 1e-30))[:, None] * direction
    return (weights @ test.encoding.columns).T - (weights @ x).mean(axis=1)
