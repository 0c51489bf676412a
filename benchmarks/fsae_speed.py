"""`fsae train` on 100 COIL objects, as a whole process. Run `python -m benchmarks.fsae_speed DATA_DIR`.

Time is also given as the GFLOP of float32 matrix product that this machine does in as long, which
carries over to other machines. The authors' code takes 8,100.
"""

import statistics
import tempfile
import timeit
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import arguments, print_table
from benchmarks.fsae_common import Split, accuracy, coil_splits, encode_with, featsel, save_training_rows

AUTHORS = 8100
CASES = {"λ given": (("--lambda", 1), 540), "everything chosen": ((), 1600)}


def product_rate() -> float:
    """GFLOP a second, at best."""
    square = np.random.default_rng(0).random((2000, 2000), np.float32)
    return 2 * len(square) ** 3 / 1e9 / min(timeit.repeat(lambda: square @ square, number=1, repeat=10))


def measure(case: str, splits: Iterable[Split], model: Path, rate: float) -> dict[str, object]:
    (options, target), times, accuracies = CASES[case], [], []
    for split in splits:
        data = save_training_rows(split, model.parent)
        train = partial(featsel, "fsae", "train", data, "-o", model, "--layers", "300,200,100", *options)
        times.append(timeit.timeit(train, number=1))
        accuracies.append(accuracy(encode_with(model, split.x), split))
    seconds = statistics.median(times)
    return {
        "run": case,
        "seconds": seconds,
        "GFLOP": seconds * rate,
        "target": target,
        "times the authors' speed": AUTHORS / (seconds * rate),
        "accuracy": statistics.mean(accuracies),
    }


def main() -> None:
    given, rate = arguments(__doc__, splits=5), product_rate()
    with tempfile.TemporaryDirectory() as name:
        model = Path(name) / "model.h5"
        rows = (measure(case, coil_splits(given.data, 100, given.splits), model, rate) for case in CASES)
        print_table(
            f"COIL100, --layers 300,200,100, median of {given.splits} splits; {rate:.0f} GFLOP/s", rows
        )


if __name__ == "__main__":
    main()
