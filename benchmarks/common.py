"""What the benchmarks share: the data, k-means, timing and tables."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.optimize import linear_sum_assignment
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

FEATSEL = (sys.executable, "-m", "featsel")
SMALL_SETS = ("warpAR10P", "pixraw10P", "TOX-171", "GLIOMA", "ORL", "Isolet", "COIL20", "PCMAC")
ALL_SETS = (*SMALL_SETS, "COIL100", "PIE_32x32")
BUNDLED_SETS = ("digits", "wine", "breast_cancer")
_ENOUGH_SECONDS = 3

_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def arguments(description: str | None, splits: int | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of .mat files")
    if splits:
        parser.add_argument("--splits", type=int, default=splits)
    return parser.parse_args()


def load(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    if name in BUNDLED_SETS:
        return getattr(datasets, f"load_{name}")(return_X_y=True)
    file = loadmat(folder / f"{name}.mat")
    x, y = ("fea", "gnd") if "fea" in file else ("X", "Y")
    return np.ascontiguousarray(file[x]), file[y].ravel()


def agreement(features: np.ndarray, y: np.ndarray, seed: int) -> tuple[float, float]:
    """The accuracy of the best matching of clusters to classes, and their NMI, in percent."""
    clusters = KMeans(len(np.unique(y)), n_init=3, random_state=seed).fit_predict(features)
    counts = contingency_matrix(y, clusters)
    matched = counts[linear_sum_assignment(counts, maximize=True)].sum()
    return 100 * matched / len(y), 100 * normalized_mutual_info_score(y, clusters)


def timed(work, repeats=5):
    """The result, and the least time of a few runs; of one, if it is slow."""
    times = []
    while len(times) < repeats and sum(times) < _ENOUGH_SECONDS:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def run(*words, **options):
    """The standard output of a process."""
    done = subprocess.run(
        [os.fspath(w) if isinstance(w, Path) else str(w) for w in words],
        capture_output=True,
        text=True,
        **options,
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def run_with_peak(*words):
    """The standard output and the peak GiB. A small parent starts it, since a child inherits the peak."""
    *lines, peak = run(sys.executable, "-c", _PEAK, *words).splitlines()
    return "\n".join(lines), int(peak) / 2**20


def print_table(title, rows, digits="#.3g"):
    """Markdown, from dictionaries with the same keys. Each row is printed as it arrives."""
    print(f"\n{title}\n")
    kept = []
    for row in rows:
        if not kept:
            print("| " + " | ".join(row) + " |\n|" + "---|" * len(row))
        print("| " + " | ".join(_cell(value, digits) for value in row.values()) + " |", flush=True)
        kept.append(row)
    return kept


def with_mean(rows, mean=np.mean):
    """The rows, and then the mean of each column after the first."""
    seen = []
    for row in rows:
        seen.append(row)
        yield row
    first, *others = seen[0]
    yield {first: mean.__name__, **{key: float(mean([row[key] for row in seen])) for key in others}}


def _cell(value, digits):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else format(value, digits).rstrip(".")
    return str(value)
