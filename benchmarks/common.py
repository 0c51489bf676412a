"""What the benchmarks share: timing, tables and the two measures of quality."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

FEATSEL = (sys.executable, "-m", "featsel")
ALL_SETS = (
    "warpAR10P",
    "pixraw10P",
    "TOX-171",
    "GLIOMA",
    "ORL",
    "Isolet",
    "COIL20",
    "PCMAC",
    "COIL100",
    "PIE_32x32",
)
_ENOUGH_SECONDS = 3

_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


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


def print_table(title, rows):
    """Markdown, from dictionaries with the same keys. Each row is printed as it arrives."""
    print(f"\n{title}\n")
    kept = []
    for row in rows:
        if not kept:
            print("| " + " | ".join(row) + " |\n|" + "---|" * len(row))
        print("| " + " | ".join(map(_cell, row.values())) + " |", flush=True)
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


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:#.3g}".rstrip(".")
    return str(value)
