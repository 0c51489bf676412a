"""The shape of a text table, settled from its first lines."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from featsel.errors import FeatselError
from featsel.io.cells import find_decimal, is_gap, is_meant_as_number, to_numbers, to_texts
from featsel.io.formats.text.header import ID_HEADING, HeaderFinder
from featsel.io.formats.text.lines import SPACES, Lines, Record
from featsel.io.formats.text.separator import Head, read_head
from featsel.io.names import resolve_names, tidy
from featsel.io.settings import ReadSettings
from featsel.io.table import RESERVED_NAMES, Roles, find_column, find_roles, refuse_key

_PROBED_ROWS = 10


@dataclass(frozen=True)
class Layout:
    source: str
    separator: str
    decimal: str
    width: int
    trailing: bool
    """Each row ends with a separator."""
    text: tuple[int, ...]
    """The columns that are read as text, in order."""
    transposed: bool
    names: list[str] | None
    roles: Roles
    notes: tuple[str, ...]

    def place(self, line: int, at: int) -> str:
        name = f" ({self.names[at]!r})" if self.names and self.names[at] else ""
        return f"{self.source}, line {line}, column {at + 1}{name}"


def read_layout(lines: Lines, settings: ReadSettings) -> Layout:
    """Leaves `lines` at the first sample."""
    refuse_key(settings, lines.name)
    head = read_head(lines, settings)
    records = list(lines.records(head.lines, head.separator))
    if not records:
        raise FeatselError(f"{lines.name} has no rows of data")
    decimal = find_decimal(
        (cell for record in reversed(records) for cell in record.cells[:2000]), head.separator
    )
    top = HeaderFinder(records, head.lines, decimal, settings).find(_comment(head))
    if not top.body:
        raise FeatselError(f"{lines.name} has no rows of data below its header")
    lines.put_back(head.lines[top.body[0].line - 1 :])
    names, width = _names_and_width(top.header, top.body, lines.name)
    rows = [record.cells[:width] for record in top.body if len(record.cells) >= width]
    marked = {
        at for at, name in enumerate(names or ()) if name[:1] == "'" and name[1:].lower() in RESERVED_NAMES
    }
    if names and marked:  # the apostrophe makes it an ordinary feature
        names = [name[1:] if at in marked else name for at, name in enumerate(names)]
    roles = find_roles(names, width, _about_columns(settings, names, width), lines.name, marked)
    text = _text_columns(rows, decimal)
    unnamed = [at for at, name in enumerate(names or ()) if not name]
    spacers = tuple(at for at in unnamed if rows and not any(row[at].strip() for row in rows))
    roles = replace(
        roles,
        id=None if roles.id in spacers else roles.id,
        excluded=tuple(at for at in roles.excluded if at not in spacers),
    )
    notes = top.notes
    if settings.transpose and roles.id is None:
        roles = replace(roles, id=min(text - set(roles.excluded), default=None))
    if names and 0 not in {*text, *roles.positions()} and ID_HEADING.fullmatch(names[0]):
        if settings.transpose and settings.id is None:  # numbered genes, or wavelengths
            roles = replace(roles, id=0)
        elif roles.id is None and settings.id is None:
            notes += (f"took {names[0]!r} as a feature (--id if it is not)",)
    return Layout(
        source=lines.name,
        separator=head.separator,
        decimal=decimal,
        width=width,
        trailing=len(top.body[0].cells) == width + 1,
        text=tuple(sorted({*text, *spacers, *roles.positions()})),
        transposed=settings.transpose,
        names=names,
        roles=replace(roles, empty=spacers, features=tuple(marked)),
        notes=notes,
    )


def _about_columns(settings: ReadSettings, names: list[str] | None, width: int) -> ReadSettings:
    """In a transposed file the label is a row, and so is any --id or --exclude that is not a column."""
    if not settings.transpose:
        return settings
    columns = tuple(str(at + 1) for at in resolve_names(settings.exclude, names or (), width).found)
    is_column = settings.id and find_column(settings.id, names, width) is not None
    return replace(settings, label="", id=settings.id if is_column else None, exclude=columns)


def _comment(head: Head) -> Record | None:
    if head.last_comment is None:
        return None
    line, text = head.last_comment
    cells = text.removeprefix("#").strip(" \n").split(None if head.separator == SPACES else head.separator)
    if cells and not cells[0] and not text.startswith("# "):
        cells[0] = "id"  # a column headed "#" numbers the rows
    return Record(line, [cell.strip('"') for cell in cells])


def _filled(cells: list[str]) -> int:
    """The number of cells, not counting blank ones at the end."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)


def _names_and_width(header: Record | None, body: list[Record], source: str) -> tuple[list[str] | None, int]:
    usual = Counter(len(record.cells) for record in body).most_common(1)[0][0]
    width = max(_filled(record.cells) for record in body if len(record.cells) == usual)
    if header is None:
        return None, width
    names = list(map(tidy, to_texts(header.cells)))
    named = _filled(names)
    if width <= named:
        return names[:named], named
    if width <= len(names):
        return names[:width], width
    first = [record.cells[0].strip() for record in body]
    row_names = len(set(first)) == len(first) and all(c.isdigit() or not is_meant_as_number(c) for c in first)
    if width == named + 1 and row_names and all(len(record.cells) > named for record in body[:2]):
        return ["", *names[:named]], width  # R's write.table leaves the row names without a heading
    return names[:named], named


def _text_columns(rows: list[list[str]], decimal: str) -> set[int]:
    """Every column is judged in a few rows, and those with a word or a gap there in all the rows."""
    suspects: set[int] = set()
    for row in rows[:: max(2, len(rows) // _PROBED_ROWS)]:
        # Zero stands in for the suspects, whose text would send the row down the slow way.
        cells = ["0" if at in suspects else cell for at, cell in enumerate(row)] if suspects else row
        suspects.update(np.flatnonzero(np.isnan(np.array(to_numbers(cells, decimal), float))).tolist())
    return {at for at in suspects if is_text([row[at] for row in rows])}


def is_text(cells: list[str]) -> bool:
    """Whether words outnumber numbers. None is a gap among numbers, but on its own it is a word."""
    counts = {cell: count for cell, count in Counter(cells).items() if not is_gap(cell)}
    if not counts:
        return any(cell.strip().lower() == "none" for cell in cells)
    return 2 * sum(count for cell, count in counts.items() if is_meant_as_number(cell)) < sum(counts.values())
