"""The judges: models that are fitted to a fold's training rows, and predict the label of its test rows.

Each predicts a matrix of outputs, so one form serves every kind of target.
"""

import operator
from functools import reduce
from typing import Any

import numpy as np

from featsel.compute.memory import fits_in_memory, how_many_fit
from featsel.data.checksums import row_checksums
from featsel.data.matrix import Matrix, is_sparse, to_dense
from featsel.data.splits import Fold
from featsel.linalg.kernel import KernelFit
from featsel.linalg.matrices import ALL, centered
from featsel.linalg.neighbors import distance_blocks, smallest
from featsel.linalg.regression import RidgeRegression, dual_ridge
from featsel.targets.base import Target

_TIE_BREAK = 1e-6  # too little to outweigh a vote
_DIRECT_SIDE = 3000  # of a Gram matrix whose eigenvectors take a few seconds
_GRAM_BYTES = 96  # for each cell of such a matrix, while it is decomposed
_RIDGE_ROWS = 1000  # which pick the ridge for larger data
_TREES = 50
_TREE_ROWS = 4000  # drawn for each tree, which bounds the time
_TREE_OUTPUTS = 16  # a tree's time and memory grow with these, so more are projected at random
_KMEANS_STARTS = 3

LINEAR_JUDGE, KERNEL_JUDGE = range(2)
"""The places of the two in what `held_out_predictions` returns."""
_KERNEL_ROWS = 1000
_KERNEL_RIDGE = 0.3
_MOST_LINEAR = 400  # columns. With more, the linear fit would cost more than the searches that it judges
_CLIP = 6  # standard deviations; one far test row must not decide between two searches


def predict(judge: str, train: Matrix, target: Target, test: Matrix, seed: int) -> np.ndarray:
    """The outputs of each test row. `target` labels the training rows, which are sorted by any class."""
    if judge == "linear":
        return _linear(train, target, test)
    if judge == "trees":
        return _trees(train, target, test, seed)
    return _neighbors(train, target, test, min(int(judge.removesuffix("nn")), train.shape[0]))


def blend(train: Matrix, target: Target, test: Matrix, inner: Fold | None) -> np.ndarray:
    """The linear judge and five neighbours, weighted by least squares on an `inner` split of the rows."""

    def both(train: Matrix, target: Target, test: Matrix) -> tuple[np.ndarray, np.ndarray]:
        linear = predict("linear", train, target, test, 0)
        return linear, predict("5nn", train, target, test, 0) - linear

    weight = 0.5
    if inner is not None:
        part = target.subset(inner.train)
        linear, change = both(train[inner.train], part, train[inner.test])
        wanted, change = (
            (to_dense(target.outputs[inner.test]) - linear) / target.spread,
            change / target.spread,
        )
        weight = np.clip(np.vdot(wanted, change) / (np.vdot(change, change) or 1), 0, 1)
    linear, change = both(train, target, test)
    return linear + weight * change


def _neighbors(train: Matrix, target: Target, test: Matrix, count: int) -> np.ndarray:
    """The mean over the nearest rows. Equal rows are equally near, so each speaks for them all.

    Votes alone would make a poor AUC, so their ties go to the class whose nearest row is closer.
    """
    distinct, patterns = np.unique(row_checksums(train), return_inverse=True)
    means = target.outputs
    if len(distinct) < len(patterns):
        means = _means(patterns, means, len(distinct))[patterns]
    present, starts = np.unique(target.codes if target.classes.size else [], return_index=True)
    nearest, closeness = np.empty((test.shape[0], count), np.intp), np.zeros((test.shape[0], len(present)))
    for rows, distances in distance_blocks(train, test):
        nearest[rows] = distances.argmin(axis=1)[:, None] if count == 1 else smallest(distances, count)
        if target.classes.size:
            closeness[rows] = 1 / np.maximum(np.minimum.reduceat(distances, starts, axis=1), 1e-30)
    scores = to_dense(reduce(operator.add, (means[each] for each in nearest.T)) / count)
    if target.classes.size:
        closeness *= _TIE_BREAK / closeness.sum(axis=1, keepdims=True)
        scores[:, present if len(present) < len(target.classes) else ALL] += closeness
    return scores


def _means(groups: np.ndarray, outputs: Any, count: int) -> Any:
    """The mean outputs of each group of rows."""
    from scipy import sparse

    n, weights = len(groups), 1 / np.bincount(groups)[groups]
    means = sparse.csc_array((weights, groups, np.arange(n + 1)), (count, n)) @ outputs
    return means.tocsr() if is_sparse(means) else means


def _linear(train: Matrix, target: Target, test: Matrix) -> np.ndarray:
    (n, d), center, outputs = train.shape, train.mean(axis=0), target.outputs
    if min(n, d) > _DIRECT_SIDE or not fits_in_memory(_GRAM_BYTES * min(n, d) ** 2):
        return _linear_by_iteration(train, target, test)
    x = centered(train)
    if d >= n:
        fit = x.cross(dual_ridge(x.row_gram(), _standardised(target))[0]).T
    elif is_sparse(outputs):  # so that many indicators stay sparse
        cross = to_dense(outputs.T @ train).T - n * np.outer(center, target.mean)
        fit = RidgeRegression(x.gram(), n).weights(cross, n * (1 - target.mean @ target.mean))
    else:
        scaled = _standardised(target)
        fit = RidgeRegression(x.gram(), n).weights(x.cross(scaled).T, np.sum(scaled**2))
    return (test @ fit - center @ fit) * target.spread + target.mean


def _linear_by_iteration(train: Matrix, target: Target, test: Matrix) -> np.ndarray:
    """The best ridge is a ratio of noise to signal, whatever the number of rows, so a sample can pick it."""
    from sklearn.linear_model import Ridge

    count = int(how_many_fit(_RIDGE_ROWS**2, _GRAM_BYTES, _RIDGE_ROWS**2 // 100) ** 0.5)
    rows = np.sort(np.random.default_rng(0).permutation(train.shape[0])[:count])
    sample = target.subset(rows)
    ridge = dual_ridge(centered(train[rows]).row_gram(), _standardised(sample))[1]
    model = Ridge(ridge, solver="lsqr").fit(train, to_dense(target.outputs))
    return model.predict(test).reshape(test.shape[0], -1)


def _standardised(target: Target) -> np.ndarray:
    return (to_dense(target.outputs) - target.mean) / target.spread


def _trees(train: Matrix, target: Target, test: Matrix, seed: int) -> np.ndarray:
    """Extremely randomised trees, of which only one is in memory at a time."""
    from sklearn.tree import ExtraTreeRegressor

    rng, (n, outputs) = np.random.default_rng(seed), target.outputs.shape
    train, test = _single(train), _single(test)
    mixing = np.diag(1 / target.spread)
    if outputs > _TREE_OUTPUTS:
        mixing = mixing @ rng.standard_normal((outputs, _TREE_OUTPUTS))
    aims, total = target.outputs @ mixing - target.mean @ mixing, np.zeros((test.shape[0], outputs))
    tried = "sqrt" if target.classes.size else 1 / 3  # Breiman's columns for each split
    for _ in range(_TREES):
        rows = np.sort(rng.permutation(n)[:_TREE_ROWS])
        tree, part = ExtraTreeRegressor(max_features=tried, random_state=rng.integers(2**31)), train[rows]
        tree.fit(part.tocsc() if is_sparse(part) else part, aims[rows], check_input=False)
        leaves = _means(tree.apply(part, check_input=False), target.outputs[rows], tree.tree_.node_count)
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


def held_out_predictions(train: np.ndarray, y: np.ndarray, test: np.ndarray, seed: int) -> np.ndarray:
    """The regression matrix of the test rows, by a linear and by a kernel regression. All are centred.

    These two judge the searches of `select` and its k, where a few features are tried many times over.
    """
    predictions, (n, d) = np.zeros((2, len(test), y.shape[1]), np.float32), train.shape
    if not d:
        return predictions
    test = np.clip(test, np.minimum(train.min(axis=0), -_CLIP), np.maximum(train.max(axis=0), _CLIP))
    if d <= _MOST_LINEAR:
        weights = RidgeRegression(train.T @ train, n, length=n**0.5).weights(train.T @ y, np.sum(y**2))
        predictions[LINEAR_JUDGE] = test @ weights
    rows, spread = (
        np.random.default_rng(seed).permutation(n)[:_KERNEL_ROWS],
        np.sqrt(train.var(axis=0).sum()) or 1,
    )
    train, test = ((each / spread).astype(np.float32) for each in (train[rows], test))
    predictions[KERNEL_JUDGE] = KernelFit(train, y[rows].astype(np.float32), _KERNEL_RIDGE).predict(test)
    return predictions
