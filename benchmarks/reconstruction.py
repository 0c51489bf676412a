"""How well the default's columns reconstruct new rows. Run `python -m benchmarks.reconstruction DATA_DIR`."""

import warnings
from collections import defaultdict

import numpy as np
from pysensors import SSPOR
from pysensors.basis import SVD
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from skmatter.feature_selection import CUR

from benchmarks.common import ALL_SETS, arguments, load, print_table, with_mean
from featsel.data.dataset import Dataset
from featsel.linalg.regression import RidgeRegression
from featsel.rsr.select import select
from featsel.rsr.settings import RsrSettings

SETS = (*ALL_SETS, "zeisel")
KS = (10, 40)
MOST_ROWS = 2000
SMALL = 500  # rows; a larger set is split only twice
DRAWS = 10
PLAIN = {"ridge": 0, "keep_outliers": True, "scale": "standard"}


def by_qr(x, k):
    basis = SVD(min(k, len(x) - 1), random_state=0)
    return SSPOR(basis, n_sensors=k).fit(x, quiet=True, seed=0).get_selected_sensors()


METHODS = {  # featsel gets the raw rows, as from a file, and the peers get them standardised
    "default": lambda raw, x, k: select(Dataset(raw), RsrSettings(k)).indices,
    "no ridge": lambda raw, x, k: select(Dataset(raw), RsrSettings(k, **PLAIN)).indices,
    "CUR": lambda raw, x, k: CUR(n_to_select=k).fit(x).selected_idx_,
    "QR": lambda raw, x, k: by_qr(x, k),
}


def judge(chosen, train, test, y_train, y_test):
    seen, unseen = train[:, chosen], test[:, chosen]
    weights = RidgeRegression(seen.T @ seen, len(seen)).weights(seen.T @ train, np.vdot(train, train))
    gain = np.vdot(weights, 2 * unseen.T @ test - unseen.T @ unseen @ weights)
    nearest = KNeighborsClassifier(1).fit(seen, y_train).score(unseen, y_test)
    # As in `evaluate`, a share counts from 0 up, so that one wild fit cannot decide a mean.
    return 100 * max(gain, 0) / np.vdot(test, test), 100 * nearest


def measure(raw, y, splits):
    """By k and method, the mean share and accuracy."""
    rows = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
    raw, y, found = raw[rows], y[rows], defaultdict(list)
    splitter = StratifiedShuffleSplit(splits if len(y) <= SMALL else 2, test_size=0.3, random_state=0)
    for train, test in splitter.split(raw, y):
        own = raw[:, np.ptp(raw[train], axis=0) > 0]
        x = StandardScaler().fit(own[train].astype(float)).transform(own.astype(float))
        sides = x[train], x[test], y[train], y[test]
        for k in KS:
            for name, method in METHODS.items():
                found[k, name].append(judge(method(own[train], sides[0], k), *sides))
            for seed in range(DRAWS):
                found[k, "random"].append(
                    judge(np.random.default_rng(seed).permutation(x.shape[1])[:k], *sides)
                )
    return {key: np.mean(each, axis=0) for key, each in found.items()}


def main():
    given = arguments(__doc__, splits=8)
    warnings.simplefilter("ignore")
    results = {name: measure(*load(given.data, name), given.splits) for name in SETS}
    for at, title in enumerate(("Held-out share of the variance, %", "Held-out 1-NN accuracy, %")):
        for k in KS:
            rows = (
                {"set": name, **{method: found[k, method][at] for method in (*METHODS, "random")}}
                for name, found in results.items()
            )
            print_table(f"{title}, k = {k}", with_mean(rows), ".1f")


if __name__ == "__main__":
    main()
