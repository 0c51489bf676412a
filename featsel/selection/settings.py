"""The registry of methods, and the options that they all share. No numpy here: --help reads this file."""

import math
from dataclasses import dataclass
from typing import Any

from featsel.data.settings import MISSING, SEED
from featsel.errors import FeatselError, UsageError, counted

METHODS = {
    "rsr": ("evaluate", "featsel.rsr.select:Rsr"),
    "select": ("evaluate", "featsel.predict.select:Select"),
    "rsr-clusters": ("evaluate", "featsel.rsr.select:Rsr"),
    "rsr-labels": ("evaluate", "featsel.rsr.select:Rsr"),
    "fisher": ("rank", "featsel.rank.scores:Score"),
    "laplacian": ("rank", "featsel.rank.scores:Score"),
    "trace-ratio": ("rank", "featsel.rank.scores:Score"),
    "variance": ("rank", "featsel.rank.scores:Score"),
    "kernel": ("select", "featsel.predict.kernel:KernelSearch"),
    "additive": ("select", "featsel.predict.additive:AdditiveSearch"),
    "linear": ("select", "featsel.predict.linear:LinearSearch"),
}
"""Each method, with the command whose --method takes it, and its class.

`evaluate` also takes those of `rank`. Where searches of `select` race, the first wins a draw.
"""
TOLERANCE = 0.002
"""The default share of what all columns predict that the automatic k may give up."""
NEIGHBORS = 5
"""The default number of a row's neighbours in a graph."""
GROUP_CORRELATION = 0.5
"""The default least |r| between a chosen feature and those that it stands for."""
STRONG_CORRELATION = 0.7
"""From here on two columns share half of their variance, and --fdr does not try to tell them apart."""


@dataclass(frozen=True, kw_only=True)
class SelectionSettings:
    """How the rows are prepared, and which columns may be chosen."""

    include: tuple[str, ...] = ()
    """Exact names, as are `forbid` and `adjust`."""
    forbid: tuple[str, ...] = ()
    adjust: tuple[str, ...] = ()
    keep_outliers: bool = False
    scale: str | None = None
    """By default the one that the data calls for, or else the method's own."""
    missing: str = MISSING[0]
    seed: int = SEED

    def shared(self) -> dict[str, Any]:
        """These options alone, to pass on to another method."""
        return {name: getattr(self, name) for name in SelectionSettings.__dataclass_fields__}


def methods_of(command: str) -> tuple[str, ...]:
    """The names of the methods that are registered for this command."""
    return tuple(name for name, (own, _) in METHODS.items() if own == command)


def parse_k(k: int | float | str) -> int | float:
    """A count, or a share from 0.1 or "10%"."""
    try:
        number = k if not isinstance(k, str) else float(k[:-1]) / 100 if k.endswith("%") else int(k)
        if 0 < number <= (1 if isinstance(number, float) else math.inf):
            return number
    except ValueError, TypeError:
        pass
    raise UsageError(f"-k must be a count from 1 up, or a share up to 100% such as 10%, not {k!r}")


def count_of(k: int | float | str, available: int, source: str) -> int:
    """-k as a number of the `available` features of `source`."""
    number = parse_k(k)
    count = max(1, round(number * available)) if isinstance(number, float) else int(number)
    if count > available:
        raise FeatselError(f"k is {count}, but {source} has only {counted(available, 'feature')}")
    return count
