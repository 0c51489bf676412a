"""Numbered lines of text, the records that they hold, and the limits on both."""

from __future__ import annotations

import csv
import io
import math
import weakref
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from featsel.compute.memory import memory_limit, require_memory
from featsel.errors import FeatselError
from featsel.io.cells import to_numbers

SPACES = " "
"""As a separator: any run of spaces and tabs."""
LONGEST_LINE = 2**26
"""In characters. A row of 850,000 methylation probes with every digit takes a quarter of this."""
LONGEST_CELL = 2**22
"""In characters. MaxQuant's lists of spectra pass the 131,072 that Python's csv module allows."""
MOST_BLANK_LINES = 2**21
"""Beyond a few for each row of data. Twice the rows of a sheet, which Excel may export as bare commas."""
_MOST_BLANK_CHARACTERS = 2**27
_BLANKS_FOR_A_ROW = 4
_LINE_COPIES = 3  # its pieces, the line, and the text that is parsed
_DECODED_AT_ONCE = 2**16


class Record(NamedTuple):
    """One row's cells, from lines of text or from a sheet."""

    line: int
    """Counted from 1: the line on which the record starts, or its row in a sheet."""
    cells: list[str]
    quoted: frozenset[str] = frozenset()
    """The cells that the file marks as text. Known only near the top, where it helps to find the header."""


def spanned(unit: str, first: int, last: int) -> str:
    """A range for a message: line 3, or lines 3 to 5."""
    return f"{unit} {first}" if first == last else f"{unit}s {first} to {last}"


def filled_width(cells: list[str]) -> int:
    """The number of cells, not counting blank ones at the end."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)


def is_directive(record: Record) -> bool:
    """Whether this is the row below the header in which QIIME 2 declares the types of its columns."""
    return record.cells[0].startswith("#q2:")


@dataclass(frozen=True)
class Head:
    """The first records of a table, and what else its file has shown."""

    source: str
    records: list[Record]
    unit: str = "line"
    separator: str = ""
    comment: Record | None = None
    """The last comment above the table. numpy and others write the header as one."""


csv.field_size_limit(max(LONGEST_CELL, csv.field_size_limit()))


@dataclass(frozen=True)
class Dialect:
    """The characters that part and quote the cells."""

    separator: str
    quote: str = '"'


class Lines:
    """A stream's lines, decoded and numbered, which can be put back or returned to."""

    def __init__(self, stream: Any, encoding: str, name: str) -> None:
        self._text = io.TextIOWrapper(stream, encoding)
        self._text._CHUNK_SIZE = _DECODED_AT_ONCE  # type: ignore[attr-defined]
        # Or the wrapper would close the stream, which may be standard input, when it is collected.
        weakref.finalize(self, _release, self._text)
        self.name = name
        self.number = 1
        """The number of the next line."""
        self._characters = 0
        self._ahead: deque[str] = deque()
        self._longest = min(LONGEST_LINE, (memory_limit.get() or math.inf) / _LINE_COPIES)
        self._blank_lines = self._blank_characters = 0

    def take(self, characters: int, at_least: int = 1) -> list[str]:
        """Whole lines up to about this many characters, with their line ends. Empty at the end."""
        lines: list[str] = []
        self._characters += characters
        ahead, readline, longest = self._ahead, self._text.readline, int(self._longest)
        try:
            while (characters > 0 or len(lines) < at_least) and (
                line := ahead.popleft() if ahead else readline(longest + 1)
            ):
                lines.append(line)
                characters -= (length := len(line))
                if length > longest:
                    number = self.number + len(lines) - 1
                    if longest < LONGEST_LINE:
                        raise FeatselError(f"{self.name}, line {number}: the line is too long for --memory")
                    raise FeatselError(
                        f"{self.name}, line {number}: the line is longer than "
                        f"{LONGEST_LINE:,} characters; check --format, or save the table as HDF5 or .npy"
                    )
        except UnicodeError as error:
            raise self._undecodable(error) from error
        self.number += len(lines)
        self._characters -= characters
        return lines

    def put_back(self, lines: list[str]) -> None:
        """Have the next `take` give these lines again."""
        self._ahead.extendleft(reversed(lines))
        self.number -= len(lines)
        self._characters -= sum(map(len, lines))

    def bytes_taken(self) -> int:
        """About how much of a file on disk the lines so far fill. The decoder has read a little further."""
        return max(self._characters, self._text.buffer.tell() - 2 * _DECODED_AT_ONCE, 1)

    def bookmark(self) -> tuple[int, int] | None:
        """Where the next line starts, unless it was put back."""
        return None if self._ahead else (self._text.tell(), self.number)

    def go_to(self, bookmark: tuple[int, int]) -> None:
        """Continue from a place that `bookmark` gave."""
        self._text.seek(bookmark[0])
        self.number = bookmark[1]

    def skip_to(self, number: int) -> None:
        """From the top of the file, pass the lines above this one."""
        self.put_back([line.removeprefix("\ufeff") for line in self.take(0)])
        while self.number < number and self.take(0):
            pass

    def count_blank(self, lines: int, characters: int) -> None:
        """Refuse a file that is nearly all blank lines or comments, which gzip packs by the million."""
        self._blank_lines += lines
        self._blank_characters += characters
        rows = self.number - self._blank_lines
        if (
            self._blank_lines > MOST_BLANK_LINES + _BLANKS_FOR_A_ROW * rows
            or self._blank_characters > _MOST_BLANK_CHARACTERS
        ):
            raise FeatselError(
                f"{self.name} is nearly all blank lines or comments, up to line {self.number - 1:,} "
                "at least; remove them"
            )

    def records(self, lines: list[str], dialect: Dialect) -> Iterator[Record]:
        """Split the lines that were last taken, and skip the blank ones.

        A quoted cell that runs past the last line takes more, and they are added to `lines`.
        """
        first, done, separator = self.number - len(lines), 0, dialect.separator
        if not (text := "".join(lines)).strip(f" \t\n{separator}"):
            self.count_blank(len(lines), len(text))
            return

        def feed() -> Iterator[str]:
            at = 0
            while at < len(lines) or at > done:
                if at == len(lines):
                    lines.extend(self.take(0) or self._unclosed(first + done))
                yield lines[at].strip().replace("\t", " ") + "\n" if separator == SPACES else lines[at]
                at += 1

        reader = csv.reader(feed(), delimiter=separator, quotechar=dialect.quote, skipinitialspace=True)
        blanks = 0
        try:
            for cells in reader:
                # Two stray quotes would otherwise turn the rows between them into one cell.
                swallowed = lines[done + 1 : reader.line_num]
                if swallowed and len(cells) > 2 and min(map(len, swallowed)) > 1:
                    inside = sum(cell.count(separator) for cell in cells if "\n" in cell)
                    if separator != SPACES and inside >= len(swallowed) * (len(cells) - 1):
                        self._unclosed(first + done)
                if any(map(str.strip, cells)):
                    yield Record(first + done, cells)
                else:
                    blanks += 1
                done = reader.line_num
        except csv.Error as error:
            raise FeatselError(
                f"{self.name}, line {first + done}: a cell is longer than {LONGEST_CELL:,} characters; "
                "look for an open quote, or give --delimiter"
            ) from error
        self.count_blank(blanks, 0)

    def not_text(self) -> FeatselError:
        """The error for a binary file of no known format."""
        return FeatselError(
            f"{self.name} holds zero bytes, which text does not; check --encoding or --format, or save it "
            "as CSV or Parquet"
        )

    def _unclosed(self, line: int) -> list[str]:
        raise FeatselError(f"{self.name}, line {line}: a quote opens here and is not closed")

    def _undecodable(self, error: UnicodeError) -> FeatselError:
        near = ""
        if isinstance(error, UnicodeDecodeError):
            if b"\0\0" in error.object:  # UTF-16 has them singly
                return self.not_text()
            near = f" near {error.object[max(error.start - 12, 0) : error.start + 8]!r}"
        return FeatselError(
            f"{self.name} is not {self._text.encoding.removesuffix('-sig').upper()} text{near}; "
            "give --encoding, such as cp1252 or utf-16"
        )


def _release(text: io.TextIOWrapper) -> None:
    if not text.closed:
        text.detach()


def gather(
    rows: Iterable[tuple[int, list[str]]], names: Sequence[str], numeric: list[int], source: str
) -> tuple[np.ndarray, dict[int, list[str]], np.ndarray]:
    """The matrix, the other columns by position, and each row's line, for a format that declares its numbers.

    Each row is its line and a cell for every name. `numeric` are the positions of the numbers.
    """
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
    return x, text, np.array(lines, np.intp)
