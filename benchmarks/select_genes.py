"""`select` beside the lasso and HSIC Lasso on few rows and many genes, on one thread.

Run `python -m benchmarks.select_genes DATA_DIR`.
"""

import io
import warnings
from contextlib import redirect_stdout
from functools import partial

import numpy as np
import pandas as pd
from pyHSICLasso import HSICLasso
from scipy.stats import gmean
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LassoCV, LogisticRegression, MultiTaskLassoCV
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler, scale
from threadpoolctl import threadpool_limits

from benchmarks.common import arguments, load, print_table, timed, with_mean
from featsel import Selector

TUNED = ("omics/golub", "omics/gravier", "omics/shipp", "omics/sorlie", "omics/west", "GLIOMA", "TOX-171")
UNTOUCHED = ("omics/khan", "omics/pomeroy", "omics/su")


def by_select(x, y, k=None):
    return Selector(k, label_type="classes").fit(x, y).indices_


def hsic_lasso(x, y, k):
    model = HSICLasso()
    with redirect_stdout(io.StringIO()):
        model.input(x, y)
        model.classification(k, n_jobs=1)
    return np.array(model.get_index()[:k])


def cross_validated_lasso(x, y):
    """Least squares on the classes' indicators, over the range of penalties that glmnet tries."""
    options = {"alphas": 30, "eps": 0.01, "tol": 1e-3, "cv": KFold(5, shuffle=True, random_state=0)}
    if y.max() == 1:
        return np.flatnonzero(LassoCV(**options).fit(scale(x), y).coef_)
    return np.flatnonzero(MultiTaskLassoCV(**options).fit(scale(x), np.eye(y.max() + 1)[y]).coef_.any(axis=0))


METHODS = {
    "select, 5": partial(by_select, k=5),
    "HSIC Lasso, 5": partial(hsic_lasso, k=5),
    "select, 20": partial(by_select, k=20),
    "HSIC Lasso, 20": partial(hsic_lasso, k=20),
    "select": by_select,
    "lasso": cross_validated_lasso,
}


def judge(x, y, train, test):
    """The mean accuracy of three models or, with no column, that of the commonest class."""
    if not x.shape[1]:
        return 100 * np.mean(y[test] == np.bincount(y[train]).argmax())
    x = StandardScaler().fit(x[train]).transform(x)
    models = RandomForestClassifier(40, random_state=0), LogisticRegression(), KNeighborsClassifier(3)
    return 100 * np.mean([model.fit(x[train], y[train]).score(x[test], y[test]) for model in models])


def measure(folder, name):
    x, y = load(folder, name)
    x, y = x.astype(float), np.unique(y, return_inverse=True)[1]
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(x, y):
        for method, choose in METHODS.items():
            chosen, seconds = timed(partial(choose, x[train], y[train]), 1)
            score = judge(x[:, np.sort(chosen)], y, train, test)
            yield {
                "set": name.split("/")[-1],
                "method": method,
                "score": score,
                "k": len(chosen),
                "s": seconds,
            }


def main():
    warnings.simplefilter("ignore")  # the peers' own
    folder = arguments(__doc__).data
    with threadpool_limits(1):
        runs = pd.DataFrame(row for name in (*TUNED, *UNTOUCHED) for row in measure(folder, name))

    def rows(value, average):
        return runs.pivot_table(value, "set", "method", average, sort=False).reset_index().to_dict("records")

    print_table("Held-out accuracy, %", with_mean(rows("score", "mean")), ".1f")
    print_table("Columns, over all folds", [runs.groupby("method", sort=False).k.median().to_dict()])
    print_table("Seconds", with_mean(rows("s", "median"), gmean))


if __name__ == "__main__":
    main()
