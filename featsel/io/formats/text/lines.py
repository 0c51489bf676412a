"""Numbered lines of text, and the records that they hold."""

from __future__ import annotations

import csv
import io
import weakref
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from featsel.errors import FeatselError, UsageError

SPACES = " "
"""As a separator: any run of spaces and tabs."""


_DECODED_AT_ONCE = 2**16


class Record(NamedTuple):
    line: int
    cells: list[str]


class Lines:
    def __init__(self, stream: Any, encoding: str, name: str) -> None:
        try:
            self._text = io.TextIOWrapper(stream, encoding)
        except LookupError:
            raise UsageError(f"unknown --encoding {encoding!r}; try utf-8, cp1252 or utf-16") from None
        self._text._CHUNK_SIZE = _DECODED_AT_ONCE  # type: ignore[attr-defined]
        # Or the wrapper would close the stream, which may be standard input, when it is collected.
        weakref.finalize(self, _release, self._text)
        self.name = name
        self.number = 1
        """Of the next line."""
        self._ahead: deque[str] = deque()

    def take(self, characters: int, at_least: int = 1) -> list[str]:
        """Whole lines up to about this many characters, with their line ends. Empty at the end."""
        lines: list[str] = []
        ahead, readline = self._ahead, self._text.readline
        try:
            while (characters > 0 or len(lines) < at_least) and (
                line := ahead.popleft() if ahead else readline()
            ):
                lines.append(line)
                characters -= len(line)
        except UnicodeError as error:
            raise self._undecodable(error) from error
        self.number += len(lines)
        return lines

    def put_back(self, lines: list[str]) -> None:
        self._ahead.extendleft(reversed(lines))
        self.number -= len(lines)

    def bookmark(self) -> tuple[int, int] | None:
        """Where the next line starts, unless it was put back."""
        return None if self._ahead else (self._text.tell(), self.number)

    def go_to(self, bookmark: tuple[int, int]) -> None:
        self._text.seek(bookmark[0])
        self.number = bookmark[1]

    def skip_to(self, number: int) -> None:
        """From the top of the file, pass the lines above this one."""
        self.put_back([line.removeprefix("\ufeff") for line in self.take(0)])
        while self.number < number and self.take(0):
            pass

    def records(self, lines: list[str], separator: str) -> Iterator[Record]:
        """Split the lines that were last taken, and skip the blank ones.

        A quoted cell that runs past the last line takes more, and they are added to `lines`.
        """
        first, done = self.number - len(lines), 0

        def feed() -> Iterator[str]:
            at = 0
            while at < len(lines) or at > done:
                if at == len(lines):
                    lines.extend(self.take(0) or self._unclosed(first + done))
                yield lines[at].strip().replace("\t", " ") + "\n" if separator == SPACES else lines[at]
                at += 1

        reader = csv.reader(feed(), delimiter=separator, skipinitialspace=True)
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
                done = reader.line_num
        except csv.Error as error:
            raise FeatselError(
                f"{self.name}, line {first + done}: a cell is too long; look for an open quote, "
                "or give --delimiter"
            ) from error

    def _unclosed(self, line: int) -> list[str]:
        raise FeatselError(f"{self.name}, line {line}: a quote opens here and is not closed")

    def _undecodable(self, error: UnicodeError) -> FeatselError:
        near = ""
        if isinstance(error, UnicodeDecodeError):
            near = f" near {error.object[max(error.start - 12, 0) : error.start + 8]!r}"
        return FeatselError(
            f"{self.name} is not {self._text.encoding.removesuffix('-sig').upper()} text{near}; "
            "give --encoding, such as cp1252 or utf-16"
        )


def spanned(first: int, last: int) -> str:
    return f"line {first}" if first == last else f"lines {first} to {last}"


def _release(text: io.TextIOWrapper) -> None:
    if not text.closed:
        text.detach()
