"""What training adds, on sets of 1,000 rows or more. Run `python -m benchmarks.fsae_learning DATA_DIR`."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.common import arguments, load
from benchmarks.fsae_common import Split, accuracy, fsae, print_results, seventy_thirty
from featsel.data.scaling import log_counts, typical_total
from featsel.io.read import read_dataset
from featsel.io.settings import ReadSettings

MATRICES = (
    "MNIST",
    "Fashion",
    "DNA",
    "spam",
    "Isolet",
    "COIL100",
    "PIE_32x32",
    "COIL20",
    "digits",
    "zeisel",
    "PCMAC",
)
TABLES = {"churn": ("churn", []), "telco": ("Churn", ["customerID"]), "mice": ("class", ["mouse", "label"])}
COUNTS = ("PCMAC", "pbmc_counts")


def load_any(folder: Path, name: str) -> tuple:
    if name in TABLES:
        label, left_out = TABLES[name]
        table = pd.read_csv(folder / "tables" / f"{name}.csv", na_values=" ")
        return table.drop(columns=[label, *left_out]), table[label].to_numpy(str)
    if name == "pbmc_counts":
        data = read_dataset(str(folder / f"{name}.h5ad"), ReadSettings(label="cell_type"))
        return data.x.toarray(), data.classes()[0]
    if name == "interactions":
        shape = {"n_informative": 5, "n_redundant": 15, "n_clusters_per_class": 16}
        return make_classification(2600, 500, **shape, random_state=1)
    return load(folder, name)


def peers(name: str, split: Split) -> dict[str, float]:
    """The SVM gets its best of two scalings and two C, judged on the test rows. The MLP gets that scaling."""
    x, y, known = split
    if name in TABLES:
        x = pd.get_dummies(x).astype(float)
        x = x.fillna(x[known].mean()).to_numpy()
    x = log_counts(x, typical_total(x[known])) if name in COUNTS else x.astype(np.float64)
    best, best_x = 0.0, x
    for with_std in (False, True):
        scaled = StandardScaler(with_std=with_std).fit(x[known]).transform(x)
        scaled /= scaled[known].std()
        kernel = rbf_kernel(scaled.astype(np.float32), scaled[known].astype(np.float32))
        for c in (1, 10):
            score = (
                SVC(C=c, kernel="precomputed").fit(kernel[known], y[known]).score(kernel[~known], y[~known])
            )
            if score > best:
                best, best_x = score, scaled
    with warnings.catch_warnings(action="ignore"):  # it has not converged after 30 epochs
        mlp = MLPClassifier((256,), max_iter=30, random_state=0).fit(
            best_x[known].astype(np.float32), y[known]
        )
    return {
        "RBF SVM": 100 * best,
        "MLP": 100 * mlp.score(best_x[~known], y[~known]),
        "raw 1-NN": accuracy(best_x, split),
    }


def main() -> None:
    folder = arguments(__doc__).data

    def results(name: str) -> dict[str, list[float]]:
        found: dict[str, list[float]] = {}
        for split in seventy_thirty(*load_any(folder, name)):
            scores = {
                method: accuracy(fsae(split, "--missing", "mean", *options), split)
                for method, options in {"FSAE": (), "its start": ("--steps", 0)}.items()
            }
            for method, score in (scores | peers(name, split)).items():
                found.setdefault(method, []).append(score)
        return found

    names = (*MATRICES, "pbmc_counts", *TABLES, "interactions")
    print_results(
        "Default options, 70/30 splits; accuracy in percent",
        "data",
        ((name, results(name)) for name in names),
    )


if __name__ == "__main__":
    main()
