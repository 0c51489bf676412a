"""`select` beside LightGBM on tables with gaps and categories, on one thread.

Run `python -m benchmarks.select_tables DATA_DIR`.
"""

from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.stats import gmean
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

from benchmarks.common import arguments, print_table, timed, with_mean
from benchmarks.select_sets import raw_splits
from featsel import Selector

TUNED = ("ada", "bfi", "caravan", "deliveries", "flights", "grants", "hotel", "leaf", "loans", "puma")
UNTOUCHED = ("attrition", "happiness", "loanapp", "schooling", "sylva")
SIZES = (4, 10)
_RFE_ROWS, _CROSS_VALIDATED_ROWS = 60_000, 30_000


def boosted(x, y):
    """LightGBM, with as many leaves as the rows can fill. Classes are whole numbers."""
    is_numeric = y.dtype.kind == "f"
    is_many = not is_numeric and y.max() > 1
    return (LGBMRegressor if is_numeric else LGBMClassifier)(
        n_estimators=60 if is_many else 150,
        num_leaves=int(np.clip(len(y) ** 0.5 / 5, 4, 63)),
        learning_rate=0.1 if is_many or len(y) > 5000 else 0.05,
        max_bin=127,
        cat_smooth=30,
        cat_l2=30,
        importance_type="gain",
        n_jobs=1,
        verbose=-1,
    ).fit(x, y)


def score(model, x, y):
    if len(getattr(model, "classes_", ())) == 2:
        return 100 * roc_auc_score(y, model.predict_proba(x)[:, 1])
    return 100 * model.score(x, y)


def judge(split, columns):
    train, test, y_train, y_test = split
    columns = np.sort(columns)
    return score(boosted(train.iloc[:, columns], y_train), test.iloc[:, columns], y_test)


def eliminate(x, y, stops):
    """Each round's columns and model. A round drops 30% by gain, or fewer to reach one of the `stops`."""
    kept = np.arange(x.shape[1])
    for stop in stops:
        while len(kept) > stop:
            yield kept, (model := boosted(x.iloc[:, kept], y))
            kept = kept[
                np.argsort(-model.feature_importances_, kind="stable")[: max(stop, len(kept) * 7 // 10)]
            ]
    yield kept, boosted(x.iloc[:, kept], y)


def cross_validated_rfe(x, y):
    part, labels, totals = x[:_CROSS_VALIDATED_ROWS], y[:_CROSS_VALIDATED_ROWS], {}
    folds = (KFold if y.dtype.kind == "f" else StratifiedKFold)(3, shuffle=True, random_state=0)
    for train, test in folds.split(part, labels):
        for kept, model in eliminate(part.iloc[train], labels[train], [1]):
            totals[len(kept)] = totals.get(len(kept), 0) + score(model, part.iloc[test, kept], labels[test])
    return list(eliminate(x[:_RFE_ROWS], y[:_RFE_ROWS], [max(totals, key=totals.get)]))[-1][0]


def by_select(x, y, k):
    return Selector(k, label_type="numbers" if y.dtype.kind == "f" else "classes").fit(x, y).indices_


def measure(split):
    x, _, y, _ = split
    rounds = {len(kept): kept for kept, _ in eliminate(x[:_RFE_ROWS], y[:_RFE_ROWS], SIZES[::-1])}
    scores, seconds = {}, {"LightGBM": timed(partial(boosted, x, y), 3)[1]}
    for k in SIZES:
        chosen, seconds[f"k = {k}"] = timed(partial(by_select, x, y, k), 3)
        scores |= {f"select, {k}": judge(split, chosen), f"RFE, {k}": judge(split, rounds[k])}
    ours, seconds["no k"] = timed(partial(by_select, x, y, None), 1)
    theirs, seconds["cross-validated RFE"] = timed(partial(cross_validated_rfe, x, y), 1)
    scores |= {
        "select": judge(split, ours),
        "its k": len(ours),
        "cross-validated RFE": judge(split, theirs),
        "RFE's k": len(theirs),
        "all columns": judge(split, np.arange(x.shape[1])),
    }
    return scores, seconds


def measure_set(folder, name):
    frame = pd.read_parquet(folder / "tables" / f"{name}.parquet")
    is_numeric = (y := frame.pop("label")).dtype != "category"
    y = y.to_numpy(float) if is_numeric else pd.factorize(y, sort=True)[0]
    found = [measure(split) for split in raw_splits(frame, y, is_numeric, once_above=5000)]
    return [{"set": name, **pd.DataFrame(each).mean()} for each in zip(*found, strict=True)]


def main():
    folder = arguments(__doc__).data
    with threadpool_limits(1):
        scores, seconds = zip(*(measure_set(folder, name) for name in (*TUNED, *UNTOUCHED)), strict=True)
    print_table("LightGBM's held-out AUC, accuracy or R², %", with_mean(scores), ".2f")
    print_table("The untouched sets alone", list(with_mean(scores[len(TUNED) :]))[-1:], ".2f")
    print_table("Seconds", with_mean(seconds, gmean))


if __name__ == "__main__":
    main()
