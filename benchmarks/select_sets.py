"""The sets on which `select` is judged, and the protocol: splits, sizes and three judges."""

import warnings

import numpy as np
import pandas as pd
from sklearn import datasets, ensemble, linear_model, neighbors
from sklearn.model_selection import train_test_split

from benchmarks.common import load

GROUPS = {
    "classes": ("MNIST", "Fashion", "Isolet", "zeisel", "mice", "musk", "spam", "DNA", "TOX-171", "COIL20"),
    "numbers": ("ames", "crime", "meats", "bloodbrain", "permeability"),
    "others": ("clusters", "checker", "friedman", "skewed", "GLIOMA", "warpAR10P", "ORL", "PCMAC", "churn"),
    "untouched": (
        "rings",
        "products",
        "lognormal",
        "pixraw10P",
        "PIE_32x32",
        "digits",
        "breast_cancer",
        "telco",
    ),
}
_TABLES = {
    "mice": "class",
    "ames": "Sale_Price",
    "crime": "log_violent",
    "meats": "fat",
    "bloodbrain": "logBBB",
    "permeability": "permeability",
    "churn": "churn",
    "telco": "Churn",
}
NUMERIC = {*GROUPS["numbers"], "friedman", "products"}


def _skewed(rng, n, d, classes, spread):
    """A few dozen samples of raw intensities, in which each class raises a few genes."""
    y, logs = (
        np.arange(n) % classes,
        rng.normal(size=(n, 8)) @ rng.normal(size=(8, d)) / 5 + rng.normal(size=(n, d)),
    )
    for label in range(classes):
        logs[np.ix_(y == label, rng.choice(d, 15, replace=False))] += rng.uniform(0.6, 1.6, 15)
    return np.exp(spread * logs), y


def _made(name):
    rng = np.random.default_rng(1)
    if name == "clusters":
        shape = {"n_informative": 7, "n_redundant": 13, "n_clusters_per_class": 16, "class_sep": 1.5}
        return datasets.make_classification(2000, 500, **shape, random_state=1)
    if name == "friedman":
        return datasets.make_friedman1(600, 100, noise=1, random_state=1)
    if name in ("skewed", "lognormal"):
        return _skewed(rng, 90, 3000, 3, 1.2) if name == "skewed" else _skewed(rng, 70, 2000, 2, 1.6)
    x = rng.normal(size=(1500, 200))
    if name == "checker":
        return x, (x[:, 0] * x[:, 1] + 0.5 * x[:, 2] + 0.3 * rng.normal(size=1500) > 0).astype(int)
    if name == "rings":
        return x, np.digitize(np.linalg.norm(x[:, :4], axis=1) + 0.3 * x[:, 4], [1.5, 2.2])
    return x, x[:, 0] * x[:, 1] + np.abs(x[:, 2]) + x[:, 3] / 2 + 0.3 * rng.normal(size=1500)


def load_set(folder, name):
    """The numeric columns, with gaps filled, and the label."""
    if name in _TABLES:
        frame = pd.read_csv(folder / "tables" / f"{name}.csv", na_values=" ")
        y = frame.pop(_TABLES[name]).to_numpy()
        frame = frame.drop(columns=["water", "protein", "mouse", "label"], errors="ignore").select_dtypes(
            "number"
        )
        x, y = frame.fillna(frame.mean()).to_numpy(), np.log(y) if name == "ames" else y
    elif name in ("clusters", "checker", "friedman", "skewed", "rings", "products", "lognormal"):
        x, y = _made(name)
    else:
        x, y = load(folder, name)
    if name == "PIE_32x32":  # 12 of the 68 people, or the peers would take a quarter of an hour
        x, y = x[y <= 12], y[y <= 12]
    return x.astype(float), y.astype(float) if name in NUMERIC else np.unique(y, return_inverse=True)[1]


def sizes(x):
    return (10, 50) if x.shape[1] >= 300 else tuple(k for k in (5, 15) if k < x.shape[1]) or (2,)


def raw_splits(x, y, is_numeric, once_above=2500):
    """70/30: once on a large set, twice above 1,000 rows, and else four times."""
    for seed in range(1 if len(x) > once_above else 2 if len(x) > 1000 else 4):
        yield train_test_split(x, y, test_size=0.3, random_state=seed, stratify=None if is_numeric else y)


def splits(x, y, is_numeric):
    """The same, standardised by the training rows."""
    for parts in raw_splits(x, y, is_numeric):
        mean, spread = parts[0].mean(axis=0), parts[0].std(axis=0)
        yield *((part - mean) / np.where(spread > 0, spread, np.inf) for part in parts[:2]), *parts[2:]


def judge(split, chosen, is_numeric):
    """Test accuracy, or R² from 0 up, in percent: of extra trees, a linear model and nearest neighbours."""
    train, test, y_train, y_test = split
    if is_numeric:
        models = (
            ensemble.ExtraTreesRegressor(60, random_state=0),
            linear_model.Ridge(),
            neighbors.KNeighborsRegressor(),
        )
    else:
        nearest = neighbors.KNeighborsClassifier(3 if len(train) <= 400 else 5)
        models = ensemble.ExtraTreesClassifier(60, random_state=0), linear_model.LogisticRegression(), nearest
    chosen = np.sort(chosen)
    with warnings.catch_warnings(action="ignore"):
        fitted = (model.fit(train[:, chosen], y_train) for model in models)
        return [100 * max(model.score(test[:, chosen], y_test), 0) for model in fitted]
