"""Rows of cells into a matrix and columns of text, for formats that state which columns hold numbers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from featsel.compute.memory import require_memory
from featsel.errors import FeatselError
from featsel.io.cells import to_numbers


class Gathered(NamedTuple):
    x: np.ndarray
    text: dict[int, list[str]]
    """The columns that are not in `x`, by position."""
    lines: np.ndarray


def gather(
    rows: Iterable[tuple[int, list[str]]], names: Sequence[str], numeric: list[int], source: str
) -> Gathered:
    """Each row is its line and a cell for every name. `numeric` are the positions of the numbers."""
    text: dict[int, list[str]] = {at: [] for at in sorted(set(range(len(names))) - set(numeric))}
    numbers, lines = [], []
    for line, cells in rows:
        values = to_numbers([cells[at] for at in numeric], ".")
        if None in values:
            at = numeric[list(values).index(None)]
            raise FeatselError(f"{source}, line {line}: {cells[at]!r} under {names[at]!r} is not a number")
        for at, column in text.items():
            column.append(cells[at])
        numbers.append(np.array(values))
        lines.append(line)
        if len(lines).bit_count() == 1:  # each time that the rows double
            require_memory(16 * len(lines) * len(names), f"reading {source}", "convert it to Parquet")
    x = np.array(numbers, np.float64).reshape(len(lines), len(numeric))
    return Gathered(x, text, np.array(lines, np.intp))
