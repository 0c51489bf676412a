"""A table's rows as numbered lists of cells, whether they come from lines of text or from a sheet."""

from __future__ import annotations

from typing import NamedTuple


class Record(NamedTuple):
    line: int
    """Counted from 1: the line on which the record starts, or its row in a sheet."""
    cells: list[str]
    quoted: frozenset[str] = frozenset()
    """The cells that the file marks as text. Known only near the top, where it helps to find the header."""


def spanned(unit: str, first: int, last: int) -> str:
    return f"{unit} {first}" if first == last else f"{unit}s {first} to {last}"


def filled_width(cells: list[str]) -> int:
    """The number of cells, not counting blank ones at the end."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)


def is_directive(record: Record) -> bool:
    """QIIME 2 declares the types of its columns in a row below the header."""
    return record.cells[0].startswith("#q2:")
