"""How many threads the arithmetic may use."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
"""Read when a library loads. The last is for Apple's Accelerate, which ignores the others."""


def control_groups(controller: str, root: Path) -> Iterator[tuple[Path, int]]:
    """The folder and the version of each group by which a container or SLURM may limit this process.

    They run up to the mount point, which in a container is the container's own group whatever its name.
    """
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                mount, group = root / "sys/fs/cgroup" / (controllers and controller), Path(name.lstrip("/"))
                yield from ((mount / each, 1 if controllers else 2) for each in (group, *group.parents))


def usable_cores(root: Path = Path("/")) -> int:
    """The cores that this process may keep busy, by its affinity and any quota of CPU time."""
    cores = [os.process_cpu_count() or 1]
    for folder, version in control_groups("cpu", root):
        with suppress(OSError, ValueError):  # no such file, or a quota of "max"
            names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if version == 1 else ["cpu.max"]
            quota, period = (int(word) for name in names for word in (folder / name).read_text().split())
            cores += [math.ceil(quota / period)] if quota > 0 else []
    return min(cores)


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
