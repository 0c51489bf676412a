"""Records of a known layout, turned into numbers and text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from featsel.errors import FeatselError, counted
from featsel.io.cells import is_text, to_numbers
from featsel.io.formats.text.layout import Layout
from featsel.io.formats.text.lines import Dialect, Lines
from featsel.io.formats.text.plain import PlainParser
from featsel.io.formats.text.records import Record

BATCH_CHARACTERS = 2**17  # stays in the processor's cache, and one odd cell slows no more than this


@dataclass
class Rows:
    x: np.ndarray
    text: dict[int, list[str]]
    lines: np.ndarray
    words: list[tuple[int, int, str]] = field(default_factory=list)
    """The line, the column and the text of each cell that should be a number and is not. It is NaN in `x`."""
    text_rows: list[Record] = field(default_factory=list)
    """In a transposed file, the rows of text. They are NaN in `x`."""

    @cached_property
    @np.errstate(all="ignore")
    def sums(self) -> np.ndarray:
        """Each column's sum, which is NaN where the column has a gap."""
        return self.x.sum(axis=0)

    def keep_first(self, count: int) -> None:
        vars(self).pop("sums", None)
        self.words = [word for word in self.words if word[0] < self.lines[count]]
        self.x, self.lines = self.x[:count], self.lines[:count]
        self.text = {at: cells[:count] for at, cells in self.text.items()}


def read_rows(lines: Lines, dialect: Dialect, layout: Layout) -> Iterator[Rows]:
    """The rest of the table in small batches, none of them empty."""
    plain = PlainParser(layout, dialect)
    while batch := lines.take(BATCH_CHARACTERS):
        if parsed := plain.parse(batch):
            yield Rows(*parsed, np.arange(lines.number - len(batch), lines.number))
            continue
        found = list(lines.records(batch, dialect))
        records = [record for record in found if not _is_comment(record, layout)]
        lines.count_blank(len(found) - len(records), sum(map(len, batch)) if found and not records else 0)
        if records:
            yield parse_records(records, layout)


def parse_records(records: list[Record], layout: Layout) -> Rows:
    """The careful path, which takes any spelling of a number and finds the place of every fault."""
    width, numeric = layout.width, np.delete(np.arange(layout.width), layout.text).tolist()
    for line, cells, _ in records:
        if len(cells) != width and (len(cells) < width or any(map(str.strip, cells[width:]))):
            raise FeatselError(
                f"{layout.source}, {layout.unit} {line}: {counted(len(cells), 'cell')} where the table has "
                f"{width:,}; correct the {layout.unit}, or check --delimiter"
            )
    text = {at: [record.cells[at] for record in records] for at in layout.text}
    cells_of = [list(map(record.cells.__getitem__, numeric)) for record in records]
    numbers = [to_numbers(cells, layout.decimal) for cells in cells_of]
    rows = Rows(np.array(numbers, float), text, np.array([record.line for record in records]))
    for row in np.flatnonzero(np.isnan(rows.x).any(axis=1)).tolist():
        if None not in numbers[row]:
            continue
        line, cells = records[row].line, cells_of[row]
        if layout.transposed and is_text(cells):
            rows.text_rows.append(Record(line, cells))
        else:
            found = zip(numeric, cells, numbers[row], strict=True)
            rows.words += [(line, at, cell) for at, cell, number in found if number is None]
    return rows


def _is_comment(record: Record, layout: Layout) -> bool:
    return len(record.cells) < layout.width and record.cells[0].partition(" ")[0] == "#"
