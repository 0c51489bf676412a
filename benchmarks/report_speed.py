"""`featsel report` on 100 × 5,000, in runs of `featsel evaluate` at one k. The target is at most 5.

python -m benchmarks.report_speed
"""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import FEATSEL, print_table, run

ROWS, COLUMNS = 100, 5000
REPORTS = ((), ("-k", "20"), ("--fdr", "0.1"))


def inputs():
    """The kernel search tends to win on factors, and the linear one on shifts."""
    rng, classes = np.random.default_rng(0), np.arange(ROWS) % 4
    noise = rng.normal(size=(ROWS, COLUMNS))
    yield "shifts", noise + np.outer(classes % 2, np.arange(COLUMNS) < 10), classes % 2
    hidden = rng.normal(size=(ROWS, 10)) + rng.normal(size=(4, 10))[classes]
    yield "factors", hidden @ rng.normal(size=(10, COLUMNS)) + 3 * noise, classes
    yield "a number", noise, noise[:, :3].sum(axis=1) + rng.normal(size=ROWS)
    yield "no label", hidden @ rng.normal(size=(10, COLUMNS)) + 3 * noise, None


def seconds(folder, *words, repeats=1):
    """The least of the runs, by the clock and by the processor."""

    def now():
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return np.array([time.perf_counter(), used.ru_utime + used.ru_stime])

    taken = []
    for _ in range(repeats):
        start = now()
        run(*FEATSEL, *words, cwd=folder)
        taken.append(now() - start)
    return np.min(taken, axis=0)


def rows(folder):
    for name, x, labels in inputs():
        headings = [f"g{at}" for at in range(COLUMNS)] + ([] if labels is None else ["label"])
        table = x if labels is None else np.column_stack([x, labels])
        np.savetxt(folder / "data.csv", table, "%.5g", ",", header=",".join(headings), comments="")
        usual = seconds(folder, "evaluate", "data.csv", "-k", "20", repeats=3)  # short, and so noisy
        for options in REPORTS[: 2 if labels is None else None]:
            own = seconds(folder, "report", "data.csv", "-o", "report.html", *options)
            yield {
                "data": name,
                "options": " ".join(options),
                "seconds": own[0],
                "runs of evaluate": own[0] / usual[0],
                "processor seconds": own[1],
                "runs, by processor": own[1] / usual[1],
            }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print_table("The time of `report`", rows(Path(name)))
