"""How many threads the arithmetic may use."""

import os
import re

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
"""Read when a library loads. The last is for Apple's Accelerate, which ignores the others."""


def usable_cores() -> int:
    """The cores that this process may run on, which taskset and SLURM narrow."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    """The threads that BLAS may use now, which is what any other pool should take too."""
    from threadpoolctl import threadpool_info

    counts = [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]
    asked = os.environ.get("VECLIB_MAXIMUM_THREADS", "")  # threadpoolctl cannot see Accelerate
    return min(counts) if counts else max(1, int(asked)) if asked.isdecimal() else usable_cores()


def share_cores() -> None:
    """Set the thread pools up, before numpy loads, to get along with other runs."""
    # An idle OpenBLAS thread spins for a tenth of a second by default, which starves `make -j`.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    threads = usable_cores()
    # Even a busy one spins while it waits for another, so parallel jobs each take their share of the cores.
    if jobs := re.search(r"(?:^| )-j(\d*)", os.environ.get("MAKEFLAGS", "")):
        threads = max(1, threads // (int(jobs[1] or 0) or threads))
    if threads != os.cpu_count():
        os.environ.setdefault("OMP_NUM_THREADS", str(threads))  # OpenBLAS and MKL follow it
    if "OMP_NUM_THREADS" in os.environ:
        os.environ.setdefault("VECLIB_MAXIMUM_THREADS", os.environ["OMP_NUM_THREADS"])
