"""How many features -k asks for."""

from __future__ import annotations

import numpy as np

from featsel.errors import FeatselError, UsageError, counted


def parse_k(k: int | float | str) -> int | float:
    """A count, or a share from 0.1 or "10%"."""
    try:
        number = k if not isinstance(k, str) else float(k[:-1]) / 100 if k.endswith("%") else int(k)
        if 0 < number <= (1 if isinstance(number, float) else np.inf):
            return number
    except (ValueError, TypeError):
        pass
    raise UsageError(f"-k must be a count from 1 up, or a share up to 100% such as 10%, not {k!r}")


def count_of(k: int | float | str, available: int, source: str) -> int:
    number = parse_k(k)
    count = max(1, round(number * available)) if isinstance(number, float) else int(number)
    if count > available:
        raise FeatselError(f"k is {count}, but {source} has only {counted(available, 'feature')}")
    return count
