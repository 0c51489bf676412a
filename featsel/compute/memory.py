"""The memory that a job may use, how much of the job fits in it, and the refusal of one that cannot."""

import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from featsel.compute.cores import control_groups
from featsel.errors import FeatselError

memory_limit: ContextVar[int | None] = ContextVar("memory_limit", default=None)
"""Bytes, as given by --memory."""
_held: ContextVar[dict[int, float]] = ContextVar("held")
"""The bytes of each living array that counts against the limit, by its id."""

_TRIVIAL = 64 * 2**20
_STRIPS_IN_BUDGET = 8  # the data, and a few temporary copies of the strip, must fit beside it
_LEAST_STRIP_SHARE = 1 / 64  # of the limit: thinner strips would cost much time and save little
_CGROUP_FILES = {
    1: ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
    2: ("memory.max", "memory.current", ("active_file", "inactive_file")),
}
"""By version: the limit, the use, and the keys of memory.stat for cached files, which count as free."""


class OverBudgetError(FeatselError):
    """A job was refused for the memory that it needs."""


@contextmanager
def limited_to(limit: int | None) -> Iterator[None]:
    """Set the budget of this thread to `limit` bytes. None leaves it to what is free.

    A task that gets a share of a limit bears that share of what is already held.
    """
    outer = memory_limit.get()
    share = min(limit / outer, 1) if limit and outer else 0
    held = _held.set({key: share * size for key, size in _held.get({}).copy().items()})
    token = memory_limit.set(limit)
    try:
        yield
    finally:
        memory_limit.reset(token)
        _held.reset(held)


def hold(*matrices: Any) -> None:
    """Count these dense or sparse arrays against --memory, once each, for as long as they live.

    Counting, unlike asking the system, gives the same sizes and so the same result in every run.
    """
    if memory_limit.get() is None:  # what is free already allows for them
        return
    held = _held.get({})
    for x in matrices:
        for array in (x.data, x.indices, x.indptr) if hasattr(x, "indptr") else (x,):
            while hasattr(getattr(array, "base", None), "nbytes"):  # a view keeps its whole base alive
                array = array.base
            if hasattr(array, "nbytes") and id(array) not in held:
                held[id(array)] = array.nbytes
                weakref.finalize(array, held.pop, id(array), None)


def _held_bytes() -> int:
    return int(sum(_held.get({}).copy().values()))


def memory_budget() -> int:
    """The bytes given by --memory less those held, or else four fifths of what is free."""
    limit = memory_limit.get()
    return max(limit - _held_bytes(), 0) if limit else int(0.8 * _free_memory())


def fits_in_memory(needed: float) -> bool:
    """Whether so many more bytes are within the budget."""
    if memory_limit.get() is None and needed <= _TRIVIAL:
        return True  # spares small jobs the import of psutil
    return needed <= memory_budget()


def how_many_fit(wanted: int, bytes_each: float, least: int = 1, reserved: float = 0) -> int:
    """The one rule for sizes: `wanted` rows, columns or steps if they fit, and else as many as do.

    `reserved` bytes are set aside first, up to three quarters of the budget. The answer is never under
    `least`, so a job that cannot do with so few is left for `require_memory` to refuse.
    """
    if fits_in_memory(reserved + wanted * bytes_each):
        return wanted
    budget = memory_budget()
    return min(wanted, max(least, int(max(budget - reserved, budget // 4) // bytes_each)))


def strip_length(bytes_each: float, most_bytes: int = _TRIVIAL // _STRIPS_IN_BUDGET) -> int:
    """How many rows or columns of `bytes_each` to work on at once: `most_bytes`, if the budget allows."""
    least = int(_LEAST_STRIP_SHARE * (memory_limit.get() or 0))
    return max(1, int(how_many_fit(most_bytes, _STRIPS_IN_BUDGET, least) / max(bytes_each, 1)))


def require_memory(needed: float, job: str, cure: str = "") -> None:
    """Refuse `job` before it allocates, if its `needed` bytes do not fit beside those held."""
    if not fits_in_memory(needed):
        limit, needed = memory_limit.get(), needed + _held_bytes()
        total, source = (limit, "allowed by --memory") if limit else (memory_budget(), "available")
        raise OverBudgetError(
            f"{job} needs {format_size(needed)} of memory, and {format_size(total)} is {source}"
            + (f"; {cure}" if cure else "")
        )


def format_size(size: float) -> str:
    """Bytes as a message gives them, such as 1.5 GiB."""
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if size < 1024:
            return f"{size:.1f} {unit}"
        size /= 1024
    return f"{size:,.1f} PiB"


def _free_memory() -> int:
    import psutil

    # psutil reports the whole machine's memory, and the kernel kills at a control group's limit.
    free = [int(psutil.virtual_memory().available), *free_in_cgroups()]
    if sys.platform == "linux":  # where `ulimit -v` is enforced
        import resource

        if (addresses := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            free.append(max(0, addresses - psutil.Process().memory_info().vms))
    return min(free)


def free_in_cgroups(root: Path = Path("/")) -> list[int]:
    """The bytes left in each group with a limit that holds this process, at any depth."""
    free = []
    for folder, version in control_groups("memory", root):
        (limit, usage, cache), used = _CGROUP_FILES[version], 0
        with suppress(OSError, ValueError):  # some sandboxes show the limit alone
            used = int((folder / usage).read_text())
            counts = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            used -= sum(int(counts.get(key, 0)) for key in cache)
        with suppress(OSError, ValueError):  # no such folder, or a limit of "max"
            free.append(max(0, int((folder / limit).read_text()) - max(0, used)))
    return free
