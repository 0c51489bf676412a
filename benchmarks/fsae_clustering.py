"""FSAE without labels, judged by k-means. Run `python -m benchmarks.fsae_clustering DATA_DIR`."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from benchmarks.fsae_common import BUNDLED_SETS, SMALL_SETS, Split, arguments, fsae, load, print_results

METHODS = {
    "FSAE": (),
    "plain auto-encoder": ("--lambda", 0, "--keep", 1, "--output-scale", "none"),
    "AE+FS": ("--lambda", 0),
}
RUNS = 10


def agreement(features: np.ndarray, y: np.ndarray, seed: int) -> tuple[float, float]:
    """The accuracy of the best matching of clusters to classes, and their NMI, in percent."""
    clusters = KMeans(len(np.unique(y)), n_init=3, random_state=seed).fit_predict(features)
    counts = contingency_matrix(y, clusters)
    matched = counts[linear_sum_assignment(counts, maximize=True)].sum()
    return 100 * matched / len(y), 100 * normalized_mutual_info_score(y, clusters)


def main() -> None:
    folder, measured = arguments(__doc__).data, {}
    for name in (*BUNDLED_SETS, *SMALL_SETS):
        x, y = load(folder, name)
        everything = Split(x, y, np.ones(len(y), dtype=bool))
        features = {method: fsae(everything, *options, labelled=False) for method, options in METHODS.items()}
        measured[name] = {
            method: np.array([agreement(values, y, seed) for seed in range(RUNS)])
            for method, values in {**features, "raw": x.astype(np.float32)}.items()
        }
    for column, measure in enumerate(("accuracy", "NMI")):
        print(f"\nk-means {measure} in percent, without labels, mean of {RUNS} runs\n")
        rows = (
            (name, {method: runs[:, column] for method, runs in each.items()})
            for name, each in measured.items()
        )
        print_results("data", rows, spread=False)


if __name__ == "__main__":
    main()
