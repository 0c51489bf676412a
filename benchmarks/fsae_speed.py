"""`fsae train` as a whole process, on a quiet machine. Run `python -m benchmarks.fsae_speed DATA_DIR`."""

import tempfile
import timeit
import warnings
from functools import partial
from pathlib import Path

from sklearn.neural_network import MLPClassifier

from benchmarks.common import arguments, load, print_table
from benchmarks.fsae_common import coil_splits, featsel, save_training_rows, seventy_thirty

LAYERS = ("--layers", "300,200,100")
REPEATS = 3


def main() -> None:
    folder = arguments(__doc__).data
    mnist, coil = next(seventy_thirty(*load(folder, "MNIST"))), next(coil_splits(folder, 100, 1))
    runs = {
        "MNIST, default": (mnist, ()),
        "COIL100, default": (coil, LAYERS),
        "COIL100, --recipe paper": (coil, (*LAYERS, "--recipe", "paper")),
    }
    seconds = {}
    with tempfile.TemporaryDirectory() as name:
        for run, (split, options) in runs.items():
            data, model = save_training_rows(split, Path(name)), Path(name) / "model.h5"
            train = partial(featsel, "fsae", "train", data, "-o", model, *options)
            seconds[run] = min(timeit.repeat(train, number=1, repeat=REPEATS))
    mlp = MLPClassifier((256,), max_iter=30, random_state=0)
    fit = partial(mlp.fit, mnist.x[mnist.is_training] / 255, mnist.y[mnist.is_training])
    with warnings.catch_warnings(action="ignore"):  # it has not converged after 30 epochs
        seconds["MNIST, scikit-learn's MLP, fit alone"] = min(timeit.repeat(fit, number=1, repeat=REPEATS))
    print_table(
        f"Training, least of {REPEATS} runs", ({"run": run, "seconds": each} for run, each in seconds.items())
    )


if __name__ == "__main__":
    main()
