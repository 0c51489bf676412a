"""The shape of a table, settled from its first records: its names, and which columns hold text."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from featsel.errors import FeatselError
from featsel.io.cells import is_meant_as_number, is_text, to_numbers, to_texts
from featsel.io.formats.protocol import ColumnPlan, FileSettings, Preview, Request
from featsel.io.formats.text.decimal_mark import find_decimal
from featsel.io.formats.text.header import HeaderFinder
from featsel.io.formats.text.records import Record, filled_width, is_directive
from featsel.io.names import tidy
from featsel.io.table import RESERVED_NAMES

_PROBED_CELLS = 2**16  # all of the first records, unless the table is very wide


@dataclass(frozen=True)
class Layout:
    """All that must be known of a text table before its rows are parsed."""

    source: str
    unit: str
    """What messages call a record: a line, or a sheet's row."""
    first_line: int
    """The line of the first sample."""
    width: int
    trailing: bool
    """Each row ends with a separator."""
    transposed: bool
    names: list[str] | None
    spacers: tuple[int, ...]
    """The columns that have neither a heading nor, in the first rows, a value."""
    plan: ColumnPlan
    decimal: str
    """The decimal mark, or empty where the file has shown none."""
    late: bool
    """This is the second reading, after text turned up late in some columns."""
    notes: tuple[str, ...]

    @property
    def text(self) -> tuple[int, ...]:
        """The columns that are read as text, in order."""
        return self.plan.text

    def place(self, line: int, at: int) -> str:
        """Where a cell is in the file, for a message."""
        name = f" ({self.names[at]!r})" if self.names and self.names[at] else ""
        return f"{self.source}, {self.unit} {line}, column {at + 1}{name}"


@dataclass(frozen=True)
class Head:
    """The first records of a table, and what else its file has shown."""

    source: str
    records: list[Record]
    unit: str = "line"
    separator: str = ""
    comment: Record | None = None
    """The last comment above the table. numpy and others write the header as one."""


def find_layout(head: Head, settings: FileSettings, request: Request, late_text: frozenset[int]) -> Layout:
    """Find the header and the decimal mark, and have the request plan the columns.

    `late_text` are the columns in which an earlier reading met text further down.
    """
    records = [record for record in head.records if not is_directive(record)]
    if not records:
        raise FeatselError(f"{head.source} has no rows of data")
    top = HeaderFinder(records, settings, request, head.unit).find(head.comment)
    if not top.body:
        raise FeatselError(f"{head.source} has no rows of data below its header")
    names, width = _names_and_width(top.header, top.body)
    escaped = {
        at for at, name in enumerate(names or ()) if name[:1] == "'" and name[1:].lower() in RESERVED_NAMES
    }
    if names and escaped:
        names = [name[1:] if at in escaped else name for at, name in enumerate(names)]
    rows = [record.cells[:width] for record in top.body if len(record.cells) >= width]
    unnamed = [at for at, name in enumerate(names or ()) if not name]
    spacers = tuple(at for at in unnamed if rows and not any(row[at].strip() for row in rows))
    text = _text_columns(rows) | late_text
    plan = request.plan_text(Preview(head.source, names, width, rows, text, escaped, spacers))
    numbers = np.delete(np.arange(width), plan.text).tolist()
    decimal, notes = (
        (settings.decimal, ()) if settings.decimal else find_decimal(rows, numbers, head.separator)
    )
    return Layout(
        source=head.source,
        unit=head.unit,
        first_line=top.body[0].line,
        width=width,
        trailing=len(top.body[0].cells) == width + 1,
        transposed=settings.transpose,
        names=names,
        spacers=spacers,
        plan=plan,
        decimal=decimal,
        late=bool(late_text),
        notes=top.notes + notes,
    )


def _names_and_width(header: Record | None, body: list[Record]) -> tuple[list[str] | None, int]:
    usual = Counter(len(record.cells) for record in body).most_common(1)[0][0]
    width = max(filled_width(record.cells) for record in body if len(record.cells) == usual)
    if header is None:
        return None, width
    names = list(map(tidy, to_texts(header.cells)))
    named = filled_width(names)
    if width <= named:
        return names[:named], named
    if width <= len(names):
        return names[:width], width
    first = [record.cells[0].strip() for record in body]
    row_names = len(set(first)) == len(first) and all(c.isdigit() or not is_meant_as_number(c) for c in first)
    if width == named + 1 and row_names and all(len(record.cells) > named for record in body[:2]):
        return ["", *names[:named]], width  # R's write.table leaves the row names without a heading
    return names[:named], named


def _text_columns(rows: list[list[str]]) -> set[int]:
    """Every column is looked over quickly, and those with a word are then judged cell by cell."""
    suspects: set[int] = set()
    for row in rows[:: 1 + sum(map(len, rows)) // _PROBED_CELLS]:
        # Zero stands in for the suspects, whose text would send the row down the slow way.
        cells = ["0" if at in suspects else cell for at, cell in enumerate(row)] if suspects else row
        numbers = to_numbers("\0".join(cells).replace(",", ".").split("\0"), ".")
        if len(numbers) == len(cells):
            missing = np.flatnonzero(np.isnan(np.array(numbers, float))).tolist()
            suspects.update(
                at for at in missing if numbers[at] is None or cells[at].strip().lower() == "none"
            )
    return {at for at in suspects if is_text([row[at] for row in rows])}
