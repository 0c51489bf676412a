"""The peers of `select`. Each takes standardised rows, a label and the sizes, and gives columns for each."""

from contextlib import suppress

import abess
import numpy as np
from fastcan import FastCan
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.sparse.linalg import svds
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import f_classif, f_regression
from sklearn.linear_model import lars_path
from threadpoolctl import threadpool_info

THREADS = max(library["num_threads"] for library in threadpool_info())


def _top(scores, k):
    return np.argsort(-np.nan_to_num(scores), kind="stable")[:k]


def each_size(choose):
    return lambda x, y, sizes, is_numeric: [choose(x, y, k, is_numeric) for k in sizes]


def prefixes(choose):
    """For a peer that ranks, so that one run serves every size."""

    def run(x, y, sizes, is_numeric):
        order = choose(x, y, sizes[-1], is_numeric)
        return [order[:k] for k in sizes]

    return run


def _columns(y, is_numeric):
    return y[:, None] if is_numeric else (y[:, None] == np.unique(y)).astype(float)


def fastcan(x, y, k, is_numeric):
    varying, targets = np.flatnonzero(x.any(axis=0)), _columns(y, is_numeric)
    search, targets = FastCan(k, verbose=0), targets if is_numeric else targets[:, 1:]
    with suppress(RuntimeError):  # it stops where the columns left depend on the chosen ones
        return varying[search.fit(x[:, varying], targets).indices_]
    chosen = fastcan(x, y, k - 5, is_numeric)
    return np.array([*chosen, *np.setdiff1d(varying, chosen)[:5]])


def best_subset(x, y, k, is_numeric):
    varying, options = (
        np.flatnonzero(x.any(axis=0)),
        {"support_size": [min(k, len(x) - 2)], "thread": THREADS},
    )
    if is_numeric:
        model = abess.LinearRegression
    else:
        model = abess.LogisticRegression if y.max() == 1 else abess.MultinomialRegression
    weights = model(**options).fit(x[:, varying], y).coef_
    return varying[_top(np.abs(weights).reshape(len(varying), -1).sum(axis=1), k)]


def mrmr(x, y, k, is_numeric):
    """The F-test over the mean correlation with the chosen columns."""
    relevance = np.nan_to_num((f_regression if is_numeric else f_classif)(x, y)[0])
    chosen, redundancy = [], np.zeros(x.shape[1])
    for step in range(k):
        merit = relevance / np.maximum(redundancy / max(step, 1), 1e-3)
        merit[chosen] = -1
        chosen.append(int(merit.argmax()))
        redundancy += np.abs(x[:, chosen[-1]] @ x) / len(x)
    return np.array(chosen)


def lasso(x, y, sizes, is_numeric):
    """The first columns on the path of an L1 penalty. Classes get glmnet's grouped logistic form."""
    targets = _columns(y, is_numeric)
    pull = np.linalg.norm(x.T @ (targets - targets.mean(axis=0)), axis=1) / len(x)
    if is_numeric:
        paths = {k: lars_path(x, y - y.mean(), method="lasso", max_iter=4 * k)[2] != 0 for k in sizes}
        return [
            _top(on[:, np.argmin(np.abs(on.sum(axis=0) - k))] + 1e-6 * pull, k) for k, on in paths.items()
        ]
    path = _logistic_path(x, targets, pull.max())
    return [_top(next((w for w in path if np.count_nonzero(w) >= k), 0) + 1e-12 * pull, k) for k in sizes]


def _logistic_path(x, targets, penalty):
    """The size of each column's weights as the penalty falls, by accelerated proximal gradient steps."""
    x, active = np.column_stack([x, np.ones(len(x))]), np.array([x.shape[1]])
    weights = np.zeros((x.shape[1], targets.shape[1]))
    weights[-1] = np.log(targets.mean(axis=0))
    for _ in range(80):
        penalty *= 0.9
        pulls = np.linalg.norm(x.T @ (softmax(x @ weights, axis=1) - targets), axis=1) / len(x)
        active = np.union1d(active, np.flatnonzero(pulls > 0.9 * penalty))
        part, now, ahead = x[:, active], weights[active], weights[active]
        rate = 2 * len(x) / svds(part, 1, return_singular_vectors=False, random_state=0)[0] ** 2
        cut = rate * penalty * (active < x.shape[1] - 1)[:, None]
        for step in range(600):
            moved = ahead - part.T @ (softmax(part @ ahead, axis=1) - targets) * (rate / len(x))
            moved *= np.maximum(1 - cut / np.linalg.norm(moved, axis=1, keepdims=True).clip(1e-30), 0)
            now, ahead = moved, moved + step / (step + 3) * (moved - now)
        weights[active] = now
        yield np.linalg.norm(weights[:-1], axis=1)


def lightgbm(x, y, k, is_numeric):
    options = {"importance_type": "gain", "min_child_samples": min(20, len(x) // 20 + 2), "n_jobs": THREADS}
    model = (LGBMRegressor if is_numeric else LGBMClassifier)(verbose=-1, colsample_bytree=0.5, **options)
    return _top(model.fit(x, y).feature_importances_, k)


def forest_rfe(x, y, sizes, is_numeric):
    """Drops 40% of the columns a round, by the importances of 100 trees."""
    options = {"max_features": 0.33} if is_numeric else {}
    model = (RandomForestRegressor if is_numeric else RandomForestClassifier)(
        n_jobs=THREADS, random_state=0, **options
    )
    kept, found = np.arange(x.shape[1]), []
    for k in reversed(sizes):
        while len(kept) > k:
            kept = kept[_top(model.fit(x[:, kept], y).feature_importances_, max(k, int(0.6 * len(kept))))]
        found.insert(0, kept)
    return found


PEERS = {
    "fastcan": prefixes(fastcan),
    "abess": each_size(best_subset),
    "mRMR": prefixes(mrmr),
    "L1": lasso,
    "LightGBM": prefixes(lightgbm),
    "forest RFE": forest_rfe,
}
