"""Reading a table of text, from lines or from the cells of a sheet."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise

import numpy as np

from featsel.compute.memory import fits_in_memory, format_size, memory_budget, require_memory
from featsel.data.matrix import Block, Matrix, RowBlocks
from featsel.errors import FeatselError, counted
from featsel.io.blocks import fits_with_copy, rows_per_block
from featsel.io.cells import is_number, spell, text_array, to_texts
from featsel.io.formats import FileSettings
from featsel.io.formats.protocol import Codec, ColumnPlan, Request
from featsel.io.formats.text.checks import CellChecks, Totals
from featsel.io.formats.text.layout import Layout, find_layout
from featsel.io.formats.text.lines import SPACES, Head, Lines, Record, filled_width, is_directive, read_head
from featsel.io.formats.text.rows import BATCH_CHARACTERS, Rows, parse_records, read_rows
from featsel.io.formats.text.spelling import Spellings
from featsel.io.formats.text.writer import write, write_table
from featsel.io.source import Source, reading, rereadable
from featsel.io.table import Table

Grid = Sequence[Sequence[object]]
_BATCH_CELLS = 2**14
_FEWEST_ROWS = 30
_TEXT_CELL_BYTES = 64
"""What Python needs for a string, apart from its characters."""
_SHARED_TEXTS = 4096  # a column with more distinct texts gains little from sharing them


def read(source: Source, settings: FileSettings, request: Request) -> Table:
    """The whole table. It is read a second time if a column turns out further down to be text."""
    if request.cells_only:
        return _read_cells(source, settings)

    def read_once(late_text: frozenset[int]) -> Table:
        lines = Lines(from_start(bool(late_text)), settings.encoding, source.name)
        layout = _read_layout(lines, settings, request, late_text)
        assembler = _Assembler(layout, settings, request)
        matrix = _MatrixBuilder(source, lines, layout, settings.encoding, request.stream)
        batches = assembler.take(matrix.fill(read_rows(lines, layout), assembler))
        spans = [(rows.batch[0], len(rows.batch[1])) for rows in batches]
        if not late_text and (late_text := assembler.checks.late_text()):
            del assembler, matrix
            return read_once(late_text)
        table = assembler.table(matrix.finish(assembler.n_rows))
        return (
            replace(table, stored=Spellings(read_again(spans), table, layout)) if request.resources else table
        )

    def read_again(spans: list[tuple[int, int]]) -> Iterator[tuple[int, str]]:
        with reading(source.name):
            lines = Lines(from_start(True), settings.encoding, source.name)
            for first, count in spans:
                lines.skip_to(first)
                yield first, "".join(lines.take(0, count))

    with ExitStack() as stack:
        from_start = (request.resources or stack).enter_context(rereadable(source))
        return read_once(frozenset())


def read_chunks(source: Source, settings: FileSettings, request: Request) -> Iterator[Table]:
    """The table as runs of rows, in one pass."""
    lines = Lines(source.stream, settings.encoding, source.name)
    layout = _read_layout(lines, settings, request, frozenset())
    assembler = _Assembler(layout, settings, request)
    row_bytes = 8 * layout.width + _TEXT_CELL_BYTES * len(layout.text)
    parts: list[np.ndarray] = []
    batches: list[tuple[int, str]] = []

    def chunk() -> Table:
        table = assembler.table(np.concatenate(parts), whole=False)
        stored = Spellings(_drained(batches[::-1]), table, layout) if batches else None
        parts.clear()
        batches.clear()
        return replace(table, stored=stored)

    for rows in assembler.take(read_rows(lines, layout)):
        parts.append(rows.x)
        if request.resources:
            batches.append((rows.batch[0], "".join(rows.batch[1])))
        characters = len(batches) * len(batches[0][1]) if batches else 0
        if assembler.n_rows >= rows_per_block(row_bytes + characters / max(assembler.n_rows, 1)):
            yield chunk()
    if assembler.n_rows:
        yield chunk()


def _drained(batches: list[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """The batches from last to first, each freed once it is used."""
    while batches:
        yield batches.pop()


def _read_cells(source: Source, settings: FileSettings) -> Table:
    """Every column as text, header and all. A single row is taken for a column."""
    lines = Lines(source.stream, settings.encoding, source.name)
    head = read_head(lines, settings)
    dialect = head.dialect
    firsts = [record.cells[0] for record in head.records]
    if dialect.separator == SPACES and len(set(firsts)) < len(firsts):  # not IDs, so labels such as "type 1"
        dialect = dialect._replace(separator="\t")
    records: list[Record] = []
    size = 0
    while batch := lines.take(BATCH_CHARACTERS):
        found = [record for record in lines.records(batch, dialect) if not is_directive(record)]
        size += sum(map(len, batch)) + sum(_TEXT_CELL_BYTES * (len(record.cells) + 2) for record in found)
        require_memory(size, f"reading {source.name}")
        records += found
    if not records:
        raise FeatselError(f"{source.name} holds no labels")
    if len(records) == 1:
        return _table_of_cells([to_texts(records[0].cells)])
    rows = _even_rows(records, head)
    return _table_of_cells(filter(any, map(to_texts, zip(*rows, strict=True))))


def _table_of_cells(columns: Iterable[Sequence[str]]) -> Table:
    text = dict(enumerate(map(text_array, columns)))
    return Table(np.empty((len(text.get(0, ())), 0)), text=text)


def _even_rows(records: list[Record], head: Head) -> list[list[str]]:
    width = len(records[len(records) // 2].cells)
    while filled_width(records[0].cells) == 1 and width > 2 and len(records) > 2:  # a title
        del records[0]
    if head.comment and len(head.comment.cells) == width > 1 and not head.is_prose:  # QIIME's #SampleID
        records.insert(0, head.comment)
    if len(records[0].cells) == width - 1:
        records[0].cells.insert(0, "")
    for line, cells, _ in records:
        if len(cells) != width:
            count = counted(len(cells), "cell")
            raise FeatselError(f"{head.source}, line {line}: {count} where others have {width}")
    return [record.cells for record in records]


def _read_layout(lines: Lines, settings: FileSettings, request: Request, late_text: frozenset[int]) -> Layout:
    """Leaves `lines` at the first sample."""
    layout = find_layout(read_head(lines, settings), settings, request, late_text)
    lines.skip_to(layout.first_line)
    return layout


def read_grid(
    grid: Grid, settings: FileSettings, request: Request, source: str, late_text: frozenset[int] = frozenset()
) -> Table:
    """The table in rows of cells, such as a sheet's, by the rules of delimited text.

    `grid` starts at the sheet's first row, so that messages give its row numbers. A cell is a number,
    text, None, or anything else that `str` can spell, such as a date. Rows may differ in length.
    """
    width, decimal = max(map(len, grid), default=0), settings.decimal or "."
    if request.cells_only:
        rows = (record.cells for record in _records(grid, 0, len(grid), width, "."))
        return _table_of_cells(filter(any, zip(*rows, strict=True)))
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
    layout = find_layout(Head(source, first, "row"), given, request, late_text)
    spans = range(layout.first_line - 1, len(grid), step)
    batches = (_records(grid, at, at + step, width, layout.decimal or ".") for at in spans)
    assembler = _Assembler(layout, settings, request)
    parsed = assembler.take(parse_records(records, layout) for records in batches if records)
    x = np.concatenate([rows.x for rows in parsed])
    if not late_text and (late_text := assembler.checks.late_text()):
        del assembler, x
        return read_grid(grid, settings, request, source, late_text)
    return assembler.table(x)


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


class _Assembler:
    """Keeps all that the batches hold but their numbers, which the caller stores as it sees fit."""

    def __init__(self, layout: Layout, settings: FileSettings, request: Request) -> None:
        self._layout, self._settings, self._request = layout, settings, request
        self._totals, self.checks = Totals(layout), CellChecks(layout, request)
        self._shared: dict[int, dict[str, str]] = {at: {} for at in set(layout.text) - layout.plan.skipped}
        self._kept: list[Rows] = []
        self.n_rows = self.text_bytes = 0

    def take(self, batches: Iterator[Rows]) -> Iterator[Rows]:
        """Each batch, without any rows of totals."""
        for rows in batches if self._settings.all_rows else self._totals.without_totals(batches):
            self.checks.add(self._without_unwanted_words(rows))
            text = {at: self._compact(rows.text[at], shared) for at, shared in self._shared.items()}
            self._kept.append(replace(rows, x=np.empty(0), text=text, words=[], batch=(0, ())))
            self.n_rows += len(rows.x)
            if not fits_in_memory(self.text_bytes):
                raise FeatselError(
                    f"the text in {self._layout.source} passes the {format_size(memory_budget())} of memory "
                    f"that is available at {self._layout.unit} {rows.lines[0]:,}; give more --memory, or "
                    "leave out columns of text with --exclude"
                )
            yield rows

    def table(self, x: Matrix, whole: bool = True) -> Table:
        """The rows that were taken since the last call, given their numbers."""
        layout, batches = self._layout, self._kept
        self._kept, self.n_rows, self.text_bytes = [], 0, 0
        lines = np.concatenate([rows.lines for rows in batches])
        text = dict.fromkeys(layout.text, np.empty(0, object))
        for at in self._shared:
            text[at] = text_array(to_texts(chain.from_iterable(rows.text.pop(at) for rows in batches)))
        if whole:
            self.checks.check_text(text, lines)
        text_rows = chain.from_iterable(rows.text_rows for rows in batches)
        return Table(
            x,
            layout.names,
            text,
            layout.source,
            layout.notes + self._totals.notes + self.checks.settle_words(),
            lines=lines,
            line_word=layout.unit,
            decimal=layout.decimal,
            text_rows={
                int(lines.searchsorted(line)): text_array(to_texts(cells)) for line, cells, _ in text_rows
            },
        )

    def _without_unwanted_words(self, rows: Rows) -> Rows:
        """With features in rows, a word matters only in a row that is wanted."""
        request, at = self._request, self._layout.plan.name_column
        if at is None or not (
            rows.words and self._layout.transposed and request.only_needed and request.needed
        ):
            return rows
        names = {name.casefold() for name in request.needed}
        lines = set(rows.lines[[name.strip().casefold() in names for name in rows.text[at]]])
        return replace(rows, words=[word for word in rows.words if word[0] in lines])

    def _compact(self, cells: list[str], shared: dict[str, str]) -> list[str]:
        """The cells, with one string for each text that repeats, as a category's do."""
        self.text_bytes += 2 * 8 * len(cells)  # a pointer in this list, and one in the final array
        if len(shared) >= _SHARED_TEXTS:
            self.text_bytes += _TEXT_CELL_BYTES * len(cells) + sum(map(len, cells))
            return cells
        before, cells = len(shared), list(map(shared.setdefault, cells, cells, strict=False))
        self.text_bytes += (len(shared) - before) * (_TEXT_CELL_BYTES + len(cells[0] if cells else ""))
        return cells


class _MatrixBuilder:
    """Keeps the rows while they fit, and meanwhile notes where in the file each block starts."""

    def __init__(self, source: Source, lines: Lines, layout: Layout, encoding: str, stream: bool) -> None:
        self._source, self._lines, self._layout, self._encoding = source, lines, layout, encoding
        self._width = layout.width - len(layout.text)
        self._can_stream = bool(source.path) and not layout.transposed
        self._x = None if stream and self._can_stream else np.empty((0, self._width))
        self._rows = 0
        self._block_rows = rows_per_block(8 * self._width)
        self._marks = [(0, (0, 1))]
        """The first row of each block, and its bookmark."""

    def fill(self, batches: Iterator[Rows], assembler: _Assembler) -> Iterator[Rows]:
        """Pass the batches on, and store their numbers in the memory that the assembler's text leaves."""
        for rows in batches:
            start, self._rows = self._rows, self._rows + len(rows.x)
            if self._x is not None and self._rows > len(self._x):
                self._grow(assembler.text_bytes / max(start, 1))
            if self._x is not None:
                self._x[start : self._rows] = rows.x
            full = self._can_stream and self._rows - self._marks[-1][0] >= self._block_rows
            if full and (bookmark := self._lines.bookmark()):
                self._marks.append((self._rows, bookmark))
            yield rows

    def finish(self, rows: int) -> Matrix:
        """The first `rows` rows."""
        if self._x is not None:
            return self._x[:rows]  # shrinking it could make a second copy
        # A task need not carry 100,000 names.
        bare = replace(self._layout, names=None, plan=ColumnPlan(self._layout.text))
        read = partial(_read_block, self._source.path, self._encoding, bare)
        marks = [mark for mark in self._marks if mark[0] < rows]
        blocks = (
            Block(stop - start, partial(read, bookmark, stop - start))
            for (start, bookmark), (stop, _) in pairwise([*marks, (rows, (0, 0))])
        )
        return RowBlocks(tuple(blocks), self._width)

    def _grow(self, text_bytes_a_row: float) -> None:
        assert self._x is not None
        path, rows = self._source.path, self._rows
        expected = max(rows, rows * os.path.getsize(path) // self._lines.bytes_taken()) if path else rows
        cells = expected * self._width
        size = 8 * cells + expected * text_bytes_a_row
        if self._can_stream and not fits_with_copy(size, cells):
            self._x = None
            return
        cure = "only a plain, untransposed file on disk can be read in blocks"
        require_memory(size, f"reading {self._source.name}", cure)
        shape = (expected + expected // 8, self._width)
        if self._x.size:
            self._x.resize(shape, refcheck=False)  # in place, so there is no second copy
        else:
            self._x = np.empty(shape)


def _read_block(
    path: str, encoding: str, layout: Layout, bookmark: tuple[int, int], count: int
) -> np.ndarray:
    x, done = np.empty((count, layout.width - len(layout.text))), 0
    with reading(layout.source), open(path, "rb") as stream:
        lines = Lines(stream, encoding, layout.source)
        lines.go_to(bookmark)
        lines.skip_to(layout.first_line)
        for rows in read_rows(lines, layout):
            part = rows.x[: count - done]
            x[done : done + len(part)] = part
            if (done := done + len(part)) == count:
                return x
    raise FeatselError(f"{layout.source} changed while it was being read")


CODEC = Codec(read, read_chunks, write, write_table)
