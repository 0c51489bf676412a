"""The peers of `select`. Each takes standardised rows, a label and the sizes, and gives columns for each."""

from contextlib import suppress

import abess
import numpy as np
from fastcan import FastCan
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import f_classif, f_regression
from sklearn.linear_model import MultiTaskLasso, lars_path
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
        weights = abess.LinearRegression(**options).fit(x[:, varying], y).coef_
    else:
        weights = abess.MultiTaskRegression(**options).fit(x[:, varying], _columns(y, False)).coef_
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


def lasso(x, y, k, is_numeric):
    """The first k columns on the path of an L1 penalty; with several classes, of its group form."""
    targets = _columns(y, is_numeric)
    targets = targets - targets.mean(axis=0)  # not in place: a numeric label's column is a view
    pull = np.linalg.norm(x.T @ targets, axis=1) / len(x)
    if targets.shape[1] <= 2:
        path = lars_path(x, targets[:, 0], method="lasso", max_iter=4 * k)[2] != 0
        return _top(path[:, np.argmin(np.abs(path.sum(axis=0) - k))] + 1e-6 * pull, k)
    model = MultiTaskLasso(pull.max(), warm_start=True, max_iter=60, tol=1e-2, fit_intercept=False)
    for _ in range(25):
        model.alpha *= 0.75
        if np.count_nonzero(weights := np.linalg.norm(model.fit(x, targets).coef_, axis=0)) >= k:
            break
    return _top(weights + 1e-12 * pull, k)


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
    "L1": each_size(lasso),
    "LightGBM": prefixes(lightgbm),
    "forest RFE": forest_rfe,
}
