"""The delimited text format: its readers, and its writers from `writer`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from featsel.compute.memory import require_memory
from featsel.data.dataset import Dataset
from featsel.errors import FeatselError, counted
from featsel.io.cells import to_texts
from featsel.io.formats.protocol import Codec
from featsel.io.formats.text.assemble import TEXT_CELL_BYTES, Assembler
from featsel.io.formats.text.checks import with_late_text
from featsel.io.formats.text.layout import Layout, find_layout
from featsel.io.formats.text.lines import SPACES, Dialect, Lines
from featsel.io.formats.text.matrix import MatrixBuilder
from featsel.io.formats.text.opening import Opening, read_opening
from featsel.io.formats.text.records import Record, filled_width, is_directive
from featsel.io.formats.text.replay import rereadable
from featsel.io.formats.text.rows import read_rows
from featsel.io.formats.text.writer import write, write_table
from featsel.io.labels import text_array
from featsel.io.settings import ReadSettings
from featsel.io.sizes import rows_per_block
from featsel.io.source import Source

_LABEL_CHARACTERS = 2**17


def read(source: Source, settings: ReadSettings, stream: bool) -> Dataset:
    def read_once(late_text: frozenset[int]) -> Dataset:
        lines = Lines(from_start(bool(late_text)), settings.encoding, source.name)
        dialect, layout = _read_layout(lines, settings, late_text)
        assembler = Assembler(layout, settings)
        matrix = MatrixBuilder(source, lines, dialect, layout, settings.encoding, stream)
        for _ in assembler.take(
            matrix.add(rows, assembler.text_bytes) for rows in read_rows(lines, dialect, layout)
        ):
            pass
        return assembler.dataset(matrix.finish(assembler.n_rows))

    with rereadable(source) as from_start:
        return with_late_text(read_once)


def read_chunks(source: Source, settings: ReadSettings) -> Iterator[Dataset]:
    lines = Lines(source.stream, settings.encoding, source.name)
    dialect, layout = _read_layout(lines, settings, frozenset())
    assembler, size = (
        Assembler(layout, settings),
        rows_per_block(8 * layout.width + TEXT_CELL_BYTES * len(layout.text)),
    )
    parts = []
    for x in assembler.take(read_rows(lines, dialect, layout)):
        parts.append(x)
        if assembler.n_rows >= size:
            yield assembler.dataset(np.concatenate(parts), whole=False)
            parts = []
    if assembler.n_rows:
        yield assembler.dataset(np.concatenate(parts), whole=False)


def read_labels(source: Source, settings: ReadSettings) -> list[np.ndarray]:
    """Every column of a file of labels, header and all."""
    lines = Lines(source.stream, settings.encoding, source.name)
    opening = read_opening(lines, settings)
    head, dialect = opening.head(lines), opening.dialect
    firsts = [record.cells[0] for record in head.records]
    if dialect.separator == SPACES and len(set(firsts)) < len(firsts):  # not IDs, so labels such as "type 1"
        dialect = replace(dialect, separator="\t")
    lines.put_back(opening.lines)
    records: list[Record] = []
    size = 0
    while batch := lines.take(_LABEL_CHARACTERS):
        found = [record for record in lines.records(batch, dialect) if not is_directive(record)]
        size += sum(map(len, batch)) + sum(TEXT_CELL_BYTES * (len(record.cells) + 2) for record in found)
        require_memory(size, f"reading {source.name}")
        records += found
    if not records:
        raise FeatselError(f"{source.name} holds no labels")
    if len(records) == 1:
        return [text_array(to_texts(records[0].cells))]
    rows = _label_rows(records, opening, head.comment, source.name)
    return [text_array(cells) for cells in map(to_texts, zip(*rows, strict=True)) if any(cells)]


def _label_rows(
    records: list[Record], opening: Opening, comment: Record | None, source: str
) -> list[list[str]]:
    width = len(records[len(records) // 2].cells)
    while filled_width(records[0].cells) == 1 and width > 2 and len(records) > 2:  # a title
        del records[0]
    if (
        comment and len(comment.cells) == width > 1 and not opening.comment.startswith("# ")
    ):  # QIIME's #SampleID
        records.insert(0, comment)
    if len(records[0].cells) == width - 1:
        records[0].cells.insert(0, "")
    for line, cells, _ in records:
        if len(cells) != width:
            raise FeatselError(
                f"{source}, line {line}: {counted(len(cells), 'cell')} where others have {width}"
            )
    return [record.cells for record in records]


def _read_layout(lines: Lines, settings: ReadSettings, late_text: frozenset[int]) -> tuple[Dialect, Layout]:
    """Leaves `lines` at the first sample."""
    opening = read_opening(lines, settings)
    start = lines.number - len(opening.lines)
    layout = find_layout(opening.head(lines), settings, late_text)
    lines.put_back(opening.lines[layout.first_line - start :])
    return opening.dialect, layout


CODEC = Codec(read, read_chunks, read_labels, write, write_table)
