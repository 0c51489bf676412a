"""A table whose cells are already apart, as a spreadsheet's are, read by the rules of delimited text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from featsel.data.dataset import Dataset
from featsel.io.cells import is_number
from featsel.io.formats.text.assemble import Assembler
from featsel.io.formats.text.checks import with_late_text
from featsel.io.formats.text.layout import Head, find_layout
from featsel.io.formats.text.records import Record
from featsel.io.formats.text.rows import parse_records
from featsel.io.labels import spell, text_array
from featsel.io.settings import ReadSettings

Grid = Sequence[Sequence[object]]

_BATCH_CELLS = 2**14
_FEWEST_ROWS = 30


def read_grid(grid: Grid, settings: ReadSettings, source: str) -> Dataset:
    """Rows of cells to a Dataset: titles, the header, roles, totals and --transpose are all dealt with.

    `grid` starts at the sheet's first row, so that messages give its row numbers. A cell is a number,
    text, None, or anything else that `str` can spell, such as a date. Rows may differ in length.
    """
    return with_late_text(partial(_read, grid, settings, source))


def grid_columns(grid: Grid) -> list[np.ndarray]:
    """The columns of a sheet that --labels names, each with any heading as its first cell."""
    records = _records(grid, 0, len(grid), max(map(len, grid), default=0), ".")
    columns = zip(*(record.cells for record in records), strict=True)
    return [text_array(cells) for cells in columns if any(cells)]


def _read(grid: Grid, settings: ReadSettings, source: str, late_text: frozenset[int]) -> Dataset:
    width, decimal = max(map(len, grid), default=0), settings.decimal or "."
    step = max(_FEWEST_ROWS, _BATCH_CELLS // max(width, 1))
    start = settings.skip_rows or 0
    start = next((at for at in range(start, len(grid)) if any(map(spell, grid[at]))), start)
    first = [
        record._replace(quoted=frozenset(cell for cell in grid[record.line - 1] if isinstance(cell, str)))
        for record in _records(grid, start, start + step, width, decimal)
    ]
    # A sheet stores numbers as numbers. Those typed as text are read with the mark that they show, if any.
    typed = any("," in cell and is_number(cell) for record in first for cell in record.quoted)
    given = settings if settings.decimal or typed else replace(settings, decimal=".")
    layout = find_layout(Head(source, first, "row"), given, late_text)
    spans = range(layout.first_line - 1, len(grid), step)
    batches = (_records(grid, at, at + step, width, layout.decimal or ".") for at in spans)
    assembler = Assembler(layout, settings)
    parts = list(assembler.take(parse_records(records, layout) for records in batches if records))
    return assembler.dataset(np.concatenate(parts))


def _records(grid: Grid, start: int, stop: int, width: int, decimal: str) -> list[Record]:
    """The rows that are not blank, as text. A float's shortest spelling reads back exactly."""
    records = []
    for number, row in enumerate(grid[start:stop], start + 1):
        cells = [
            spell(cell).replace(".", decimal) if isinstance(cell, float) else spell(cell) for cell in row
        ]
        if any(map(str.strip, cells)):
            records.append(Record(number, cells + [""] * (width - len(cells))))
    return records
