"""`select` on categories, spectra, images and interactions.

Run `python -m benchmarks.select_tasks DATA_DIR`.
"""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.common import arguments, load, print_table
from benchmarks.select_peers import fastcan
from benchmarks.select_sets import load_set, splits
from featsel import Selector

K = 10
DRAWS = 5


def with_categories(folder, name, label):
    """LightGBM on our ten columns and on its own ten: R² of the log price, or AUC."""
    frame = pd.read_csv(folder / "tables" / f"{name}.csv", na_values=" ").drop(
        columns="customerID", errors="ignore"
    )
    y, is_numeric = frame.pop(label), name == "ames"
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    model, scores = (LGBMRegressor if is_numeric else LGBMClassifier)(verbose=-1, importance_type="gain"), []
    for seed in range(DRAWS):
        train, test, y_train, y_test = train_test_split(frame, y, test_size=0.3, random_state=seed)
        ours = frame.columns[Selector(K).fit(train, y_train).indices_]
        y_train, y_test = (np.log(each) if is_numeric else each == "Yes" for each in (y_train, y_test))
        theirs = frame.columns[np.argsort(-model.fit(train, y_train).feature_importances_)[:K]]
        for columns in (ours, theirs):
            model.fit(train[columns], y_train)
            fit = (
                model.score(test[columns], y_test)
                if is_numeric
                else roc_auc_score(y_test, model.predict_proba(test[columns])[:, 1])
            )
            scores.append(100 * fit)
    return _row(f"{name}, by LightGBM", scores, "LightGBM's own ten")


def spectra(folder):
    scores = []
    for train, test, y_train, y_test in splits(*load_set(folder, "meats"), True):
        for columns in (Selector(K).fit(train, y_train).indices_, fastcan(train, y_train, K, True)):
            scores.append(
                100 * LinearRegression().fit(train[:, columns], y_train).score(test[:, columns], y_test)
            )
    return _row("meats, by least squares", scores, "forward selection")


def images(folder, name, published):
    scores = []
    for seed in range(3):
        train, test, y_train, y_test = train_test_split(*load(folder, name), test_size=0.2, random_state=seed)
        columns = Selector(50).fit(train, y_train).indices_
        trees = ExtraTreesClassifier(50, random_state=0).fit(train[:, columns], y_train)
        scores += [100 * trees.score(test[:, columns], y_test), published]
    return _row(f"{name} at k = 50, by 50 extra trees", scores, "LassoNet, quoted from its paper")


def _row(task, scores, peer):
    return {"task": task, "select": np.mean(scores[::2]), "peer": np.mean(scores[1::2]), "which peer": peer}


def interactions():
    rules = {
        "XOR": (2, lambda x: x[:, 0] * x[:, 1] > 0),
        "a sphere": (5, lambda x: np.sum(x[:, :5] ** 2, axis=1) > 4.35),
        "a product": (2, lambda x: x[:, 0] * x[:, 1]),
    }
    for name, (k, rule) in rules.items():
        draws = (np.random.default_rng(seed).normal(size=(2000, 500)) for seed in range(10))
        found = sum(set(Selector(k).fit(x, rule(x)).indices_) == set(range(k)) for x in draws)
        yield {"signal": name, "columns": k, "draws of 10 in which all were found": found}


def main():
    folder = arguments(__doc__).data
    rows = [
        with_categories(folder, "ames", "Sale_Price"),
        with_categories(folder, "telco", "Churn"),
        spectra(folder),
    ]
    rows += [images(folder, "MNIST", 89.2), images(folder, "Fashion", 79.4)]
    print_table("Held-out scores, %", rows, ".1f")
    print_table("Among 500 columns in 2,000 rows", interactions())


if __name__ == "__main__":
    main()
