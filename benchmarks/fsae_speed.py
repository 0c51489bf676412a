"""`fsae train` on 100 COIL objects, as a whole process. Run `python -m benchmarks.fsae_speed DATA_DIR`.

Time is also given as the GFLOP of float32 matrix product that this machine does in as long, which
carries over to other machines. The authors' code takes 8,100.
"""

import statistics
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.fsae_common import (
    accuracy,
    arguments,
    coil_splits,
    encode_with,
    featsel,
    print_row,
    save_training_rows,
)

AUTHORS = 8100
CASES = {"λ given": (("--lambda", 1), 540), "everything chosen": ((), 1600)}


def product_rate() -> float:
    """GFLOP a second, at best."""
    square = np.random.default_rng(0).random((2000, 2000), np.float32)
    return 2 * len(square) ** 3 / 1e9 / min(timeit.repeat(lambda: square @ square, number=1, repeat=10))


def main() -> None:
    given, rate = arguments(__doc__, splits=5), product_rate()
    print(f"COIL100, --layers 300,200,100, median of {given.splits} splits; {rate:.0f} GFLOP/s\n")
    print_row("run", "seconds", "GFLOP", "target", "times the authors' speed", "accuracy", is_header=True)
    with tempfile.TemporaryDirectory() as name:
        model = Path(name) / "model.h5"
        for case, (options, target) in CASES.items():
            times, accuracies = [], []
            for split in coil_splits(given.data, 100, given.splits):
                data = save_training_rows(split, model.parent)
                train = partial(
                    featsel, "fsae", "train", data, "-o", model, "--layers", "300,200,100", *options
                )
                times.append(timeit.timeit(train, number=1))
                accuracies.append(accuracy(encode_with(model, split.x), split))
            seconds = statistics.median(times)
            cost = seconds * rate
            print_row(
                case, seconds, round(cost), target, f"{AUTHORS / cost:.1f}", statistics.mean(accuracies)
            )


if __name__ == "__main__":
    main()
