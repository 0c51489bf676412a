"""The memory left under Linux control groups, by which containers and SLURM limit a job."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class _Files(NamedTuple):
    mount: str
    limit: str
    usage: str
    cache: tuple[str, ...]
    """The keys of memory.stat for cached files. They count as used, but the kernel gives them back."""


_V1 = _Files(
    "sys/fs/cgroup/memory",
    "memory.limit_in_bytes",
    "memory.usage_in_bytes",
    ("total_active_file", "total_inactive_file"),
)
_V2 = _Files("sys/fs/cgroup", "memory.max", "memory.current", ("active_file", "inactive_file"))


def free_in_cgroups(root: Path = Path("/")) -> list[int]:
    """The bytes left in each group with a limit that holds this process, at any depth."""
    free = []
    for folder, files in _memory_groups(root):
        with suppress(OSError, ValueError):  # no such folder, or a limit of "max"
            free.append(max(0, int((folder / files.limit).read_text()) - _in_use(folder, files)))
    return free


def _memory_groups(root: Path) -> Iterator[tuple[Path, _Files]]:
    """Up to the mount point, which in a container is the container's own group whatever its name."""
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                files, group = _V1 if controllers else _V2, Path(name.lstrip("/"))
                yield from ((root / files.mount / each, files) for each in (group, *group.parents))


def _in_use(folder: Path, files: _Files) -> int:
    used = 0
    with suppress(OSError):  # some sandboxes show the limit alone
        used = int((folder / files.usage).read_text())
        counts = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
        used -= sum(int(counts.get(key, 0)) for key in files.cache)
    return max(0, used)
