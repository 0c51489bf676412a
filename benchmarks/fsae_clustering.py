"""FSAE without labels, judged by k-means. Run `python -m benchmarks.fsae_clustering DATA_DIR`."""

import numpy as np

from benchmarks.common import BUNDLED_SETS, SMALL_SETS, agreement, arguments, load
from benchmarks.fsae_common import Split, fsae, print_results

METHODS = {
    "FSAE": (),
    "plain auto-encoder": ("--lambda", 0, "--layers", 300, "--keep", 1, "--output-scale", "none"),
}
RUNS = 10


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
        title = f"k-means {measure} in percent, without labels, mean of {RUNS} runs"
        rows = (
            (name, {method: runs[:, column] for method, runs in each.items()})
            for name, each in measured.items()
        )
        print_results(title, "data", rows)


if __name__ == "__main__":
    main()
