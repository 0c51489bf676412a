"""The fast path: clean lines, whose longest run of number columns is parsed as one JSON array.

simdjson rounds correctly, as float() does, at a fifth of the cost. Whatever it would read
differently from the careful path, it refuses, and those lines then take the careful path.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import simdjson

from featsel.io.cells import to_numbers
from featsel.io.formats.text.layout import Layout
from featsel.io.formats.text.lines import SPACES

_ROW_END = -8.765432101234567e-307
"""Put after each row's numbers, so that a short or long row shows without counting separators."""


_GAP = -7.654321e-307
"""JSON has no NaN."""


class PlainParser:
    def __init__(self, layout: Layout) -> None:
        self._layout, self._parser = layout, simdjson.Parser()
        before, after = max(pairwise((-1, *layout.text, layout.width)), key=lambda run: run[1] - run[0])
        self._start, self._stop = before + 1, after

    def parse(self, lines: list[str]) -> tuple[np.ndarray, dict[int, list[str]]] | None:
        """The numbers and the text columns, or None if any line is not plain."""
        try:
            runs, edges = self._cut(lines)
            x = self._numbers(runs)
            text = {at: edges.pop(at) for at in self._layout.text}
            return self._with_edges(x, edges) if edges else x, text
        except (ValueError, TypeError, RuntimeError):
            return None

    def _cut(self, lines: list[str]) -> tuple[list[str], dict[int, list[str]]]:
        """Each line's run of numbers, and the columns on either side of it."""
        layout, separator = self._layout, self._layout.separator
        if separator == SPACES:
            lines = [
                " ".join(line.split()) if "  " in line or "\t" in line else line.strip() for line in lines
            ]
        elif layout.trailing:
            lines = [line.rstrip("\n").removesuffix(separator) for line in lines]
        edges: dict[int, tuple[str, ...]] = {}
        runs: list[str] | tuple[str, ...] = lines
        if self._start:
            *left, runs = zip(*[line.split(separator, self._start) for line in runs], strict=True)
            edges.update(zip(range(self._start), left, strict=True))
        if count := layout.width - self._stop:
            runs, *right = zip(*[line.rsplit(separator, count) for line in runs], strict=True)
            edges.update(zip(range(self._stop, layout.width), right, strict=True))
        return list(runs), {at: _unquoted(cells) for at, cells in edges.items()}

    def _numbers(self, runs: list[str]) -> np.ndarray:
        separator, decimal = self._layout.separator, self._layout.decimal
        end = f"{separator}{_ROW_END!r}".replace(".", decimal or ".")
        # One join makes the whole document, brackets and all.
        text = (end + separator).join([f"[{runs[0]}", *runs[1:], "0]"])
        if (
            text.find("[", 1) > 0
            or (decimal == "," and "." in text)
            or (decimal != "," != separator and "," in text)
        ):
            raise ValueError("not plain numbers")
        if decimal == ",":
            text = text.replace(",", ".")
        if separator != ",":
            text = text.replace(separator, ",")
        try:
            return self._parsed(text, len(runs))
        except ValueError:
            x = self._parsed(_with_gaps_as_numbers(text), len(runs))
        gaps = x == _GAP
        if gaps.all(axis=1).any():
            raise ValueError("perhaps a blank row")
        return np.where(gaps, np.nan, x)

    def _parsed(self, text: str, rows: int) -> np.ndarray:
        values = np.frombuffer(self._parser.parse(text).as_buffer(of_type="d"))  # type: ignore[union-attr]
        values = values[:-1].reshape(rows, self._stop - self._start + 1)
        if (values[:, -1] != _ROW_END).any():
            raise ValueError("rows of different lengths")
        return values[:, :-1]

    def _with_edges(self, run: np.ndarray, edges: dict[int, list[str]]) -> np.ndarray:
        numbers = to_numbers([cell for cells in edges.values() for cell in cells], self._layout.decimal)
        if None in numbers:
            raise ValueError("text among the numbers")
        columns, left = np.array(numbers).reshape(len(edges), -1).T, sum(at < self._start for at in edges)
        return np.hstack([columns[:, :left], run, columns[:, left:]])


def _with_gaps_as_numbers(text: str) -> str:
    gap = f" {_GAP!r} "  # the spaces keep it from joining a neighbour into one number
    for word in ("NaN", "nan", "NA", "?"):
        if word[0] in text:
            text = text.replace(word, gap)
    text = text.replace("\n", "").replace("[,", f"[{gap},")
    return text.replace(",,", f",{gap},").replace(",,", f",{gap},")


def _unquoted(cells: tuple[str, ...]) -> list[str]:
    if '"' not in "".join(cells):
        return list(cells)
    stripped = [cell.strip(" \n") for cell in cells]
    bare = [cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell for cell in stripped]
    if '"' in "".join(bare):
        raise ValueError("a quote inside a cell")
    return bare
