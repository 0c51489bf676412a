"""The judges: models that are fitted to a fold's training rows, and predict the label of its test rows.

Each predicts a matrix of targets, so one form serves numbers and the indicators of classes alike.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import sparse

from featsel.compute.memory import fits_in_memory, memory_budget
from featsel.data.checksums import row_checksums
from featsel.data.matrix import Matrix, is_sparse, to_dense
from featsel.data.splits import Fold
from featsel.evaluation.ridge import dual_ridge, ridge_coefficients
from featsel.linalg.matrices import ALL, Dense, Sparse
from featsel.linalg.neighbors import distance_blocks, smallest

_TIE_BREAK = 1e-6  # too little to outweigh a vote
_DIRECT_SIDE = 3000  # of a Gram matrix whose eigenvectors take a few seconds
_GRAM_BYTES = 96  # for each cell of such a matrix, while it is decomposed
_RIDGE_ROWS = 1000  # which pick the ridge for larger data
_FEW_CLASSES = 16  # their indicators fit in a dense array, whose rows are far quicker to pick
_TREES = 50
_TREE_ROWS = 4000  # drawn for each tree, which bounds the time
_TREE_OUTPUTS = 16  # a tree's time and memory grow with these, so more are projected at random
_KMEANS_STARTS = 3


@dataclass(frozen=True)
class Lesson:
    """The labels of the rows that a judge is fitted to."""

    values: np.ndarray
    """Class numbers in rising order, or rows × targets."""
    classes: int = 0

    @cached_property
    def targets(self) -> Any:
        """Rows × targets or classes. Many classes are a CSR array, so that they cost no more than two."""
        if not self.classes:
            return self.values
        if self.classes <= _FEW_CLASSES:
            return np.eye(self.classes)[self.values]
        n = len(self.values)
        return sparse.csr_array((np.ones(n), self.values, np.arange(n + 1)), (n, self.classes))

    @cached_property
    def mean(self) -> np.ndarray:
        return self.targets.mean(axis=0)

    @cached_property
    def spread(self) -> np.ndarray:
        """What each target is divided by, so that all count alike."""
        return np.ones(self.classes) if self.classes else np.where((sd := self.values.std(axis=0)) > 0, sd, 1)

    def standardised(self) -> np.ndarray:
        return (to_dense(self.targets) - self.mean) / self.spread


def predict(judge: str, train: Matrix, lesson: Lesson, test: Matrix, seed: int) -> np.ndarray:
    """For each test row, every target's value or every class's score."""
    if judge == "linear":
        return _linear(train, lesson, test)
    if judge == "trees":
        return _trees(train, lesson, test, seed)
    return _neighbors(train, lesson, test, min(int(judge.removesuffix("nn")), train.shape[0]))


def blend(train: Matrix, lesson: Lesson, test: Matrix, inner: Fold | None) -> np.ndarray:
    """The linear judge and five neighbours, weighted by least squares on an `inner` split of the lesson."""

    def both(train: Matrix, lesson: Lesson, test: Matrix) -> tuple[np.ndarray, np.ndarray]:
        linear = predict("linear", train, lesson, test, 0)
        return linear, predict("5nn", train, lesson, test, 0) - linear

    weight = 0.5
    if inner is not None:
        part = Lesson(lesson.values[inner.train], lesson.classes)
        linear, change = both(train[inner.train], part, train[inner.test])
        wanted, change = (
            (to_dense(lesson.targets[inner.test]) - linear) / lesson.spread,
            change / lesson.spread,
        )
        weight = np.clip(np.vdot(wanted, change) / (np.vdot(change, change) or 1), 0, 1)
    linear, change = both(train, lesson, test)
    return linear + weight * change


def _neighbors(train: Matrix, lesson: Lesson, test: Matrix, count: int) -> np.ndarray:
    """The mean over the nearest rows. Equal rows are equally near, so each speaks for them all.

    Votes alone would make a poor AUC, so their ties go to the class whose nearest row is closer.
    """
    distinct, patterns = np.unique(row_checksums(train), return_inverse=True)
    means = lesson.targets
    if len(distinct) < len(patterns):
        means = _means(patterns, means, len(distinct))[patterns]
    present, starts = np.unique(lesson.values if lesson.classes else [], return_index=True)
    nearest, closeness = np.empty((test.shape[0], count), np.intp), np.zeros((test.shape[0], len(present)))
    for rows, distances in distance_blocks(train, test):
        nearest[rows] = distances.argmin(axis=1)[:, None] if count == 1 else smallest(distances, count)
        if lesson.classes:
            closeness[rows] = 1 / np.maximum(np.minimum.reduceat(distances, starts, axis=1), 1e-30)
    scores = to_dense(reduce(operator.add, (means[each] for each in nearest.T)) / count)
    if lesson.classes:
        closeness *= _TIE_BREAK / closeness.sum(axis=1, keepdims=True)
        scores[:, present if len(present) < lesson.classes else ALL] += closeness
    return scores


def _means(groups: np.ndarray, targets: Any, count: int) -> Any:
    """The mean targets of each group of rows."""
    n, weights = len(groups), 1 / np.bincount(groups)[groups]
    means = sparse.csc_array((weights, groups, np.arange(n + 1)), (count, n)) @ targets
    return means.tocsr() if is_sparse(means) else means


def _linear(train: Matrix, lesson: Lesson, test: Matrix) -> np.ndarray:
    (n, d), center, targets = train.shape, train.mean(axis=0), lesson.targets
    if min(n, d) > _DIRECT_SIDE or not fits_in_memory(_GRAM_BYTES * min(n, d) ** 2):
        return _linear_by_iteration(train, lesson, test)
    x = _centered(train)
    if d >= n:
        fit = x.cross(dual_ridge(x.row_gram(), lesson.standardised())[0]).T
    elif is_sparse(targets):  # so that many indicators stay sparse
        cross = to_dense(targets.T @ train).T - n * np.outer(center, lesson.mean)
        fit = ridge_coefficients(x.gram(), cross, n * (1 - lesson.mean @ lesson.mean), n)
    else:
        scaled = lesson.standardised()
        fit = ridge_coefficients(x.gram(), x.cross(scaled).T, np.sum(scaled**2), n)
    return (test @ fit - center @ fit) * lesson.spread + lesson.mean


def _linear_by_iteration(train: Matrix, lesson: Lesson, test: Matrix) -> np.ndarray:
    """The best ridge is a ratio of noise to signal, whatever the number of rows, so a sample can pick it."""
    from sklearn.linear_model import Ridge

    count = int(np.clip(np.sqrt(memory_budget() / _GRAM_BYTES), _RIDGE_ROWS / 10, _RIDGE_ROWS))
    rows = np.sort(np.random.default_rng(0).permutation(train.shape[0])[:count])
    sample = Lesson(lesson.values[rows], lesson.classes)
    ridge = dual_ridge(_centered(train[rows]).row_gram(), sample.standardised())[1]
    model = Ridge(ridge, solver="lsqr").fit(train, to_dense(lesson.targets))
    return model.predict(test).reshape(test.shape[0], -1)


def _centered(x: Matrix) -> Dense | Sparse:
    return Sparse(x, x.mean(axis=0)) if is_sparse(x) else Dense(x - x.mean(axis=0))


def _trees(train: Matrix, lesson: Lesson, test: Matrix, seed: int) -> np.ndarray:
    """Extremely randomised trees, of which only one is in memory at a time."""
    from sklearn.tree import ExtraTreeRegressor

    rng, (n, outputs) = np.random.default_rng(seed), lesson.targets.shape
    train, test = _single(train), _single(test)
    mixing = np.diag(1 / lesson.spread)
    if outputs > _TREE_OUTPUTS:
        mixing = mixing @ rng.standard_normal((outputs, _TREE_OUTPUTS))
    aims, total = lesson.targets @ mixing - lesson.mean @ mixing, np.zeros((test.shape[0], outputs))
    tried = "sqrt" if lesson.classes else 1 / 3  # Breiman's columns for each split
    for _ in range(_TREES):
        rows = np.sort(rng.permutation(n)[:_TREE_ROWS])
        tree, part = ExtraTreeRegressor(max_features=tried, random_state=rng.integers(2**31)), train[rows]
        tree.fit(part.tocsc() if is_sparse(part) else part, aims[rows], check_input=False)
        leaves = _means(tree.apply(part, check_input=False), lesson.targets[rows], tree.tree_.node_count)
        total += to_dense(leaves[tree.apply(test, check_input=False)])
    return total / _TREES


def cluster(train: Matrix, codes: np.ndarray, test: Matrix, seed: int) -> np.ndarray:
    """The class that k-means gives each test row. Clusters are found and paired on the training rows.

    Paired on the test rows themselves, even noise would score above chance.
    """
    from scipy.optimize import linear_sum_assignment
    from sklearn.cluster import KMeans

    classes, train, test = np.unique(codes), _single(train), _single(test)
    count = min(len(classes), len(np.unique(row_checksums(train))))  # few columns can give few distinct rows
    model = KMeans(count, n_init=_KMEANS_STARTS, random_state=seed).fit(train)
    overlap = np.zeros((count, len(classes)))
    np.add.at(overlap, (model.labels_, np.searchsorted(classes, codes)), 1)
    return classes[linear_sum_assignment(overlap, maximize=True)[1]][model.predict(test)]


def _single(x: Matrix) -> Matrix:
    """In the 32 bits that scikit-learn's inner loops work in."""
    if not is_sparse(x):
        return np.ascontiguousarray(x, np.float32)
    return type(x)(
        (x.data.astype(np.float32), x.indices.astype(np.int32), x.indptr.astype(np.int32)), x.shape
    )
