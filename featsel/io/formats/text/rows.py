"""Lines of a known layout, turned into numbers and text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from featsel.errors import FeatselError, counted
from featsel.io.cells import to_numbers, why_not_a_number
from featsel.io.formats.text.layout import Layout, is_text
from featsel.io.formats.text.lines import Lines, Record
from featsel.io.formats.text.plain import PlainParser

_BATCH_CHARACTERS = 2**17  # stays in the processor's cache, and one odd cell slows no more than this


@dataclass
class Rows:
    x: np.ndarray
    text: dict[int, list[str]]
    lines: np.ndarray
    worded: list[Record] = field(default_factory=list)
    """In a transposed file, the rows of text. They are NaN in `x`."""

    def keep_first(self, count: int) -> None:
        self.x, self.lines = self.x[:count], self.lines[:count]
        self.text = {at: cells[:count] for at, cells in self.text.items()}


def read_rows(lines: Lines, layout: Layout) -> Iterator[Rows]:
    """The rest of the table in small batches, none of them empty."""
    plain = PlainParser(layout)
    while batch := lines.take(_BATCH_CHARACTERS):
        if parsed := plain.parse(batch):
            yield Rows(*parsed, np.arange(lines.number - len(batch), lines.number))
        elif records := [
            each for each in lines.records(batch, layout.separator) if not _is_comment(each, layout)
        ]:
            yield _parse_records(records, layout)


def bad_cell(layout: Layout, line: int, at: int, cell: str) -> FeatselError:
    shown = cell.strip() if len(cell) < 60 else f"{cell[:57]}..."
    header = ", or --header if this line holds names" if layout.names is None and line == 1 else ""
    cure = "" if layout.transposed else f", or name the column in --exclude, --label or --id{header}"
    return FeatselError(
        f"{layout.place(line, at)}: {shown!r} {why_not_a_number(cell, layout.decimal)}; correct it{cure}"
    )


def _is_comment(record: Record, layout: Layout) -> bool:
    return len(record.cells) < layout.width and record.cells[0].partition(" ")[0] == "#"


def _parse_records(records: list[Record], layout: Layout) -> Rows:
    numeric = np.delete(np.arange(layout.width), layout.text)
    lines = np.array([record.line for record in records])
    rows = Rows(np.empty((len(records), len(numeric))), {at: [] for at in layout.text}, lines)
    for row, (line, cells) in enumerate(records):
        if len(cells) < layout.width or any(map(str.strip, cells[layout.width :])):
            raise FeatselError(
                f"{layout.source}, line {line}: {counted(len(cells), 'cell')} where the table has "
                f"{layout.width:,}; correct the line, or check --delimiter"
            )
        del cells[layout.width :]
        for at in reversed(layout.text):
            rows.text[at].append(cells.pop(at))
        numbers = to_numbers(cells, layout.decimal)
        rows.x[row] = numbers
        if np.isnan(rows.x[row]).any() and None in numbers:
            if not layout.transposed or not is_text(cells):
                index = numbers.index(None)  # type: ignore[arg-type]
                raise bad_cell(layout, line, int(numeric[index]), cells[index])
            rows.worded.append(Record(line, cells))
    return rows
