"""The numbers of a text table as the file spells them, so that text is cut without changing a cell."""

import io
import re
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from featsel.errors import FeatselError
from featsel.io.formats.text.layout import Layout
from featsel.io.formats.text.lines import SPACES, Lines
from featsel.io.formats.text.rows import odd_so_far
from featsel.io.formats.text.writer import number_rows
from featsel.io.table import Cut, Table

_LONGEST = 400
"""Every digit of the largest float fits. Cells are padded to the longest, so there must be a limit."""
_UNCOPIED = b'"'
"""Stands for a cell that is not copied, as one with a quote in it never is."""
_SAFE_WORD = re.compile(rb"(?![=@]|[-+].)[^,;|\t\n\"']*")
"""A cell that was read as a gap is copied, unless it needs quotes or a spreadsheet would run it."""


class Spellings:
    """Copies cells from the lines of a table, whose rows must be asked for in order."""

    def __init__(self, batches: Iterator[tuple[int, str]], table: Table, layout: Layout) -> None:
        """`batches` gives runs of whole records, each with the number of its first line."""
        self._batches, self._layout = batches, layout
        self._lines = np.asarray(table.lines)
        self._text = set(table.text_rows if layout.transposed else table.text)
        self._held_lines, self._held = np.empty(0, int), np.empty((0, 0), "S1")

    def __call__(self, cut: Cut, rows: slice) -> dict[int, np.ndarray]:
        """The cells of these rows as bytes, in a block for each of the written table's `runs`."""
        table, numeric = cut.table, cut.table.numeric()
        # Roles turn some columns of numbers into text, such as IDs that count the rows.
        others = [at for at in table.text if cut.columns[at] >= 0 and cut.columns[at] not in self._text]
        columns = cut.columns[[*numeric, *others]]
        if not len(columns):
            return {}
        cells = self._take(cut.rows[rows], np.maximum(columns, 0))
        cells, unfit = _with_decimal_points(cells, self._layout.decimal)
        if (signed := np.isin(columns, self._layout.signed)).any():
            # Quotes keep $1,200 whole. A sign stays in all of a column's cells, or in none.
            cells = np.where(unfit & signed, b'"' + cells + b'"', cells)
            unfit[:, signed] = (self._layout.decimal == ",") | (np.char.count(cells[:, signed], b'"') > 2)
        unfit |= columns < 0
        x, width = table.x[rows], len(numeric)
        if (gaps := np.isnan(x)).any():
            spelled = set(cells[:, :width][gaps].tolist())
            words = [cell for cell in spelled if not _SAFE_WORD.fullmatch(cell)]
            unfit[:, :width] |= np.isin(cells[:, :width], words)
        if cut.filled is not None:
            unfit[:, :width] |= cut.filled[rows]
        if (changed := unfit[:, :width]).any():
            numbers = np.array(number_rows(x[changed][:, None], ","))
            cells = cells.astype(np.result_type(cells, numbers))
            cells[:, :width][changed] = numbers
        copied = {at: cells[:, run] for at, run in table.runs().items() if run}
        return copied | {at: cells[:, [j]] for j, at in enumerate(others, width) if not unfit[:, j].any()}

    def _take(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if not self._layout.transposed:
            return self._in_lines(self._lines[rows], columns)
        if not self._held.size:  # each column is a line of the file, so one pass takes them for all rows
            wanted, order = np.unique(self._lines[columns], return_inverse=True)
            self._held = self._in_lines(wanted, np.arange(self._layout.width))[order]
        return np.ascontiguousarray(self._held[:, rows].T)

    def _in_lines(self, wanted: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The cells of the records that start on these lines."""
        parts = []
        while True:
            if count := wanted.searchsorted(self._held_lines.max(initial=0), "right"):
                parts.append(self._held[self._held_lines.searchsorted(wanted[:count])])
            if not len(wanted := wanted[count:]):
                return np.concatenate(parts)
            first, text = next(self._batches, (0, ""))
            if not text:
                raise FeatselError(f"{self._layout.source} changed while it was being read")
            if not self._layout.transposed or first + text.count("\n") >= wanted[0]:
                plain = self._plain(first, text, columns)
                self._held_lines, self._held = plain or self._careful(first, text, columns)

    def _plain(self, first: int, text: str, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Each line's number and cells, without a Python object for each. None unless all are whole rows."""
        separator, quote = self._layout.dialect
        width = self._layout.width + self._layout.trailing
        if separator == SPACES:
            text = "\n".join(" ".join(line.split()) for line in text.removesuffix("\n").split("\n"))
        end = b"" if text.endswith("\n") else b"\n"
        codes = np.frombuffer(b"".join((text.encode(errors="replace"), end, bytes(_LONGEST))), np.uint8)
        is_end = codes == ord("\n")
        count = np.count_nonzero(is_end)
        is_end |= codes == ord(separator)
        if quote in text:
            is_end &= ~odd_so_far(codes == ord(quote))
        ends = np.flatnonzero(is_end)
        if len(ends) != count * width or (codes[ends[width - 1 :: width]] != ord("\n")).any():
            return None
        places = np.arange(0, len(ends), width)[:, None] + columns
        starts = np.where(places, ends[places - 1] + 1, 0)
        lengths = ends[places] - starts
        if (longest := max(lengths.max(), 1)) > _LONGEST or not separator.isascii():
            return None
        masks = np.tri(longest + 1, longest, -1, np.uint8) * np.uint8(255)  # row n keeps the first n bytes
        cells = sliding_window_view(codes, longest).view(f"S{longest}")[starts, 0]
        cells.view(np.uint8).reshape(*cells.shape, -1)[...] &= masks.take(lengths, axis=0)
        if any(map(cells.tobytes().__contains__, padding := f" \t{quote}".encode())):
            cells = np.char.strip(cells, padding)
        return np.arange(first, first + count), cells

    def _careful(self, first: int, text: str, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lines = Lines(io.BytesIO(text.encode(errors="replace")), "utf-8", self._layout.source)
        lines.number = first
        found = lines.records(lines.take(len(text)), self._layout.dialect)
        records = [record for record in found if len(record.cells) >= self._layout.width]
        cells = (record.cells[at].strip().encode() for record in records for at in columns.tolist())
        short = np.array([cell if len(cell) <= _LONGEST else _UNCOPIED for cell in cells], bytes)
        return np.array([record.line for record in records]), short.reshape(-1, len(columns))


def _with_decimal_points(cells: np.ndarray, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """The cells with points for decimal commas, and a mask of those that a reader would then misread."""
    text, unfit = cells.tobytes(), np.zeros(cells.shape, bool)
    for mark in (b"." if decimal == "," else b",", _UNCOPIED):
        if mark in text:
            unfit |= np.char.find(cells, mark) >= 0
    if decimal == ",":
        cells = np.frombuffer(text.replace(b",", b"."), cells.dtype).reshape(cells.shape)
    return cells, unfit
