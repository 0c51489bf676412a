"""The processor time of `featsel evaluate`, with no options, on tall, wide and many-class data.

python -m benchmarks.evaluate_speed [--against CHECKOUT]
"""

import argparse
import os
import resource
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import FEATSEL, print_table, run

SHAPES = ((20_000, 600, 10), (10_000, 200, 1000), (200, 50_000, 4))  # rows, columns, classes
VERY_TALL = ((200_000, 10, 5), (200_000, 30, 5))  # on which 0.1.0 does not end
_FACTORS = 30


def write_input(folder, n, d, classes):
    """Noisy mixtures of a few factors, whose means differ by class."""
    rng, y = np.random.default_rng(n + d), np.arange(n) % classes
    hidden = rng.normal(size=(n, _FACTORS)) + rng.normal(size=(classes, _FACTORS))[y]
    np.save(folder / "x.npy", hidden @ rng.normal(size=(_FACTORS, d)) + 2 * rng.normal(size=(n, d)))
    np.save(folder / "y.npy", y)


def processor_seconds(checkout, folder):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    run(*FEATSEL, "evaluate", "x.npy", "--labels", "y.npy", "--method", "rsr", cwd=folder, env=environment)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def rows(against):
    for n, d, classes in SHAPES if against else SHAPES + VERY_TALL:
        with tempfile.TemporaryDirectory() as name:
            write_input(folder := Path(name), n, d, classes)
            row = {"data": f"{n:,} × {d:,}", "classes": classes}
            row["seconds"] = processor_seconds(Path(__file__).parent.parent, folder)
            if against:
                row["other checkout"] = processor_seconds(against, folder)
                row["times as fast"] = row["other checkout"] / row["seconds"]
        yield row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="not read: the inputs are synthetic")
    parser.add_argument(
        "--against", type=Path, help="another checkout of featsel, to time as well; 0.1.0 takes minutes"
    )
    print_table("Processor seconds of `evaluate --method rsr`", rows(parser.parse_args().against))
