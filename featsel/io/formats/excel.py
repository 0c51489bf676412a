"""Excel and OpenDocument workbooks, through calamine. A sheet is read by the rules of delimited text."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from featsel.compute.memory import require_memory
from featsel.errors import FeatselError, some_of
from featsel.io.formats import FileSettings
from featsel.io.formats.guards import allow_time_for, isolated
from featsel.io.formats.protocol import Codec, Request
from featsel.io.formats.text.reader import Grid, read_grid
from featsel.io.names import find_column, unknown_name
from featsel.io.source import Source
from featsel.io.table import Table

_USUAL_COMPRESSION = 10  # for the time to read a workbook, whose unpacked size is not known beforehand
_CELL_BYTES = 96  # as calamine holds it, and as a Python object in two processes


def read(source: Source, settings: FileSettings, request: Request) -> Table:
    """One sheet. calamine aborts on some damaged files, so it reads in a child process."""
    with source.on_disk() as source:
        grid, notes = isolated(partial(_load, source, settings.sheet), source)
    table = read_grid(grid, settings, request, source.name)
    return replace(table, notes=notes + table.notes)


def _load(source: Source, wanted: str | None) -> tuple[Grid, tuple[str, ...]]:
    allow_time_for(_USUAL_COMPRESSION * os.path.getsize(source.path))
    with open(source.path, "rb") as file:
        sheet, notes = _choose_sheet(CalamineWorkbook.from_filelike(file), wanted, source.name)
    require_memory(_CELL_BYTES * sheet.height * sheet.width, f"reading {source.name}", "save it as CSV")
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    grid = [[cell.value if isinstance(cell, CellError) else cell for cell in row] for row in rows]
    with suppress(MergedCellsNotSupported):  # in OpenDocument
        for (top, left), (bottom, right) in sheet.merged_cell_ranges:
            for row in grid[top : bottom + 1]:
                # A title or a group's name stays in one column, since its blanks show what it is.
                is_sample = any(isinstance(cell, float) for cell in row)
                for at in range(len(row))[left : (right if is_sample else left) + 1]:
                    row[at] = grid[top][left]
    return grid, notes


def _choose_sheet(
    book: CalamineWorkbook, wanted: str | None, source: str
) -> tuple[CalamineSheet, tuple[str, ...]]:
    """The sheet that --sheet names or numbers, or else the first that is shown and has cells."""
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets if wanted or each.visible == SheetVisibleEnum.Visible]
    if wanted:
        if (at := find_column(wanted, names, len(names))) is None:
            raise unknown_name(source, "--sheet", wanted, names, "sheet")
        names = [names[at]]
    for name in names:
        if (sheet := book.get_sheet_by_name(name)).height:
            others = [other for other in names if other != name]
            note = f"took the sheet {name!r}, where --sheet can name {some_of(others)}"
            return sheet, (note,) if others else ()
    raise FeatselError(f"{source} has nothing on the sheet {some_of(names)}")


CODEC = Codec(read)
