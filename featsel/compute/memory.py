"""The memory that a job may use, and the refusal of one that needs more."""

from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

from featsel.errors import FeatselError

memory_limit: ContextVar[int | None] = ContextVar("memory_limit", default=None)
"""Bytes, as given by --memory."""

_TRIVIAL = 64 * 2**20


def memory_budget() -> int:
    """The bytes given by --memory, or else four fifths of what is free."""
    return memory_limit.get() or int(0.8 * _free_memory())


def fits_in_memory(needed: float) -> bool:
    if memory_limit.get() is None and needed < _TRIVIAL:
        return True  # spares small jobs the import of psutil
    return needed <= memory_budget()


def require_memory(needed: float, job: str, cure: str = "") -> None:
    """Refuse `job` before it allocates, if its `needed` bytes are over the budget."""
    if not fits_in_memory(needed):
        source = "allowed by --memory" if memory_limit.get() else "available"
        raise FeatselError(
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

    free = int(psutil.virtual_memory().available)
    # In a container psutil reports the host's memory, and the kernel kills at the group's limit.
    with suppress(OSError, ValueError):
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free
