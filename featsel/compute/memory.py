"""The memory that a job may use, and the refusal of one that needs more."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from featsel.errors import FeatselError

memory_limit: ContextVar[int | None] = ContextVar("memory_limit", default=None)
"""Bytes, as given by --memory."""

_TRIVIAL = 64 * 2**20
_STRIPS_IN_BUDGET = 8  # the data, and a few temporary copies of the strip, must fit beside it


class OverBudgetError(FeatselError):
    """A job was refused for the memory that it needs."""


@contextmanager
def limited_to(limit: int | None) -> Iterator[None]:
    """Set the budget of this thread to `limit` bytes. None leaves it to what is free."""
    token = memory_limit.set(limit)
    try:
        yield
    finally:
        memory_limit.reset(token)


def memory_budget() -> int:
    """The bytes given by --memory, or else four fifths of what is free."""
    return memory_limit.get() or int(0.8 * _free_memory())


def fits_in_memory(needed: float) -> bool:
    if memory_limit.get() is None and needed <= _TRIVIAL:
        return True  # spares small jobs the import of psutil
    return needed <= memory_budget()


def strip_length(bytes_each: float, most_bytes: int = _TRIVIAL // _STRIPS_IN_BUDGET) -> int:
    """How many rows or columns of `bytes_each` to work on at once: `most_bytes`, if the budget allows."""
    if not fits_in_memory(_STRIPS_IN_BUDGET * most_bytes):
        most_bytes = memory_budget() // _STRIPS_IN_BUDGET
    return max(1, int(most_bytes / max(bytes_each, 1)))


def require_memory(needed: float, job: str, cure: str = "") -> None:
    """Refuse `job` before it allocates, if its `needed` bytes are over the budget."""
    if not fits_in_memory(needed):
        source = "allowed by --memory" if memory_limit.get() else "available"
        raise OverBudgetError(
            f"{job} needs {format_size(needed)} of memory, and {format_size(memory_budget())} is {source}"
            + (f"; {cure}" if cure else "")
        )


def format_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if size < 1024:
            return f"{size:.1f} {unit}"
        size /= 1024
    return f"{size:,.1f} PiB"


def _free_memory() -> int:
    import psutil

    from featsel.compute.cgroups import free_in_cgroups

    # psutil reports the whole machine's memory, and the kernel kills at a control group's limit.
    free = [int(psutil.virtual_memory().available), *free_in_cgroups()]
    if sys.platform == "linux":  # where `ulimit -v` is enforced
        import resource

        if (addresses := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            free.append(max(0, addresses - psutil.Process().memory_info().vms))
    return min(free)
