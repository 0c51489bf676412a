"""Run the benchmarks, and keep their tables in build/benchmarks.

Run `python -m benchmarks DATA_DIR [NAME ...]`.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SCORED = [
    "calibration",
    "select_quality",
    "fsae_coil",
    "fsae_learning",
    "panels",
    "fsae_pie",
    "false_discoveries",
    "reconstruction",
    "select_tasks",
    "fsae_clustering",
    "fsae_defaults",
    "swap_steps",
    "sensors",
]
"""These take one thread each and run side by side, the longest first."""
TIMED = [
    "select_tables",
    "select_genes",
    "select_speed",
    "rsr_speed",
    "rsr_solvers",
    "classic_scores",
    "fsae_speed",
    "evaluate_speed",
    "report_speed",
    "stability",
    "io_speed",
    "scale",
    "growth",
    "floors",
]
"""These have the machine to themselves."""
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
RESULTS = Path("build/benchmarks")


def succeeds(name, data, variables):
    path, start = RESULTS / f"{name}.md", time.perf_counter()
    with path.open("w") as file:
        command = sys.executable, "-m", f"benchmarks.{name}", data
        code = subprocess.run(command, stdout=file, env=os.environ | variables).returncode
    outcome = "FAILED" if code else f"{time.perf_counter() - start:.0f} s"
    print(f"\n# {name} ({outcome})\n{path.read_text()}", flush=True)
    return not code


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of .mat files")
    parser.add_argument("names", nargs="*", default=TIMED + SCORED, help="all of them, if none is given")
    given = parser.parse_args()
    if unknown := set(given.names) - {*TIMED, *SCORED}:
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    RESULTS.mkdir(parents=True, exist_ok=True)
    passed = {name: succeeds(name, given.data, {}) for name in TIMED if name in given.names}
    scored = [name for name in SCORED if name in given.names]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed |= zip(
            scored, pool.map(lambda name: succeeds(name, given.data, ONE_THREAD), scored), strict=True
        )
    if failed := [name for name, good in passed.items() if not good]:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
