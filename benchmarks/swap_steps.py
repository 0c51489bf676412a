"""What each step of `swap` gains under `--ridge 0`. Run `python -m benchmarks.swap_steps DATA_DIR`."""

from contextlib import nullcontext
from unittest.mock import patch

import numpy as np

from benchmarks.common import arguments, load, print_table
from featsel import RSRSelector
from featsel.rsr.solvers import exchange, swap
from tests.synthetic import correlated

WITHOUT = {
    "exchanges (forward selection alone)": lambda: patch.multiple(
        swap, exchange=lambda _, columns, *__: (columns, 0), polish=lambda *given: given[-1]
    ),
    "tabu steps": lambda: patch.object(exchange, "_PATIENCE", 0),
    "row weights": lambda: patch.object(swap, "row_weights", lambda residuals, _: np.ones_like(residuals)),
    "the last trial of subsets": lambda: patch.object(swap, "polish", lambda *given: given[-1]),
}


def losses(problems, change=nullcontext):
    with change():
        fits = (RSRSelector(k, ridge=0, keep_outliers=True, scale="standard").fit(x) for x, k in problems)
        return np.array([each.selection_.objective for each in fits])


def main():
    folder = arguments(__doc__).data
    real = ("warpAR10P", "TOX-171", "GLIOMA", "ORL", "Isolet", "musk")
    tiny = [(load(folder, name)[0], k) for name in ("wine", "breast_cancer") for k in (3, 5, 8)]
    groups = {
        "six real sets": [(load(folder, name)[0], k) for name in real for k in (10, 40)],
        "tiny tables": tiny + [(correlated(30, 11, seed), 4) for seed in range(10)],
    }
    whole, rows = {name: losses(problems) for name, problems in groups.items()}, []
    for step, change in WITHOUT.items():
        rises = {
            name: 100 * (losses(problems, change) / whole[name] - 1) for name, problems in groups.items()
        }
        rows.append(
            {"without": step, **{name: f"{r.mean():.2f} ({r.max():.2f})" for name, r in rises.items()}}
        )
    print_table("Rise in the training loss, %: mean (largest)", rows)


if __name__ == "__main__":
    main()
