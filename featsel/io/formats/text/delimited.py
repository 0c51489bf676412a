"""The delimited text format: its readers, and its writers from `writer`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from featsel.data.dataset import Dataset
from featsel.data.matrix import Matrix
from featsel.errors import FeatselError, counted
from featsel.io.cells import to_texts
from featsel.io.formats.protocol import Codec
from featsel.io.formats.text.checks import TableChecks
from featsel.io.formats.text.layout import Layout, read_layout
from featsel.io.formats.text.lines import SPACES, Lines
from featsel.io.formats.text.matrix import MatrixBuilder
from featsel.io.formats.text.rows import Rows, read_rows
from featsel.io.formats.text.separator import read_head
from featsel.io.formats.text.transpose import turned
from featsel.io.formats.text.writer import write, write_table
from featsel.io.labels import text_array
from featsel.io.settings import ReadSettings
from featsel.io.sizes import rows_per_block
from featsel.io.source import Source
from featsel.io.table import Table, to_dataset

_TEXT_CELL_BYTES = 64


def read(source: Source, settings: ReadSettings, stream: bool) -> Dataset:
    lines = Lines(source.stream, settings.encoding, source.name)
    layout = read_layout(lines, settings)
    matrix, checks = MatrixBuilder(source, lines, layout, settings.encoding, stream), TableChecks(layout)
    batches = [
        replace(rows, x=np.empty(0)) for rows in checks.checked(map(matrix.add, read_rows(lines, layout)))
    ]
    data = _dataset(matrix.finish(sum(len(rows.lines) for rows in batches)), batches, layout, checks)
    if settings.transpose:
        return turned(data, [record for rows in batches for record in rows.worded], layout, settings)
    return data


def read_chunks(source: Source, settings: ReadSettings) -> Iterator[Dataset]:
    lines = Lines(source.stream, settings.encoding, source.name)
    layout = read_layout(lines, settings)
    checks, size = TableChecks(layout), rows_per_block(8 * layout.width + _TEXT_CELL_BYTES * len(layout.text))
    remaining = checks.checked(read_rows(lines, layout))
    while True:
        batches, count = [], 0
        while count < size and (rows := next(remaining, None)):
            batches.append(rows)
            count += len(rows.x)
        if not count:
            return
        yield _dataset(np.concatenate([rows.x for rows in batches]), batches, layout, checks)


def read_labels(source: Source, settings: ReadSettings) -> list[np.ndarray]:
    """Every column of a file of labels, header and all."""
    lines = Lines(source.stream, settings.encoding, source.name)
    head = read_head(lines, settings)
    text = head.lines + lines.take(2**62)
    records = list(lines.records(text, head.separator))
    if head.separator == SPACES and len(records) > 1:
        firsts = [record.cells[0] for record in records]
        if len(set(firsts)) < len(firsts):  # not IDs, so these are labels such as "type 1"
            records = list(lines.records(text, "\t"))
    if not records:
        raise FeatselError(f"{source.name} holds no labels")
    if len(records) == 1:
        return [text_array(to_texts(records[0].cells))]
    width = len(records[1].cells)
    if len(records[0].cells) == width - 1:
        records[0].cells.insert(0, "")
    for line, cells in records:
        if len(cells) != width:
            raise FeatselError(
                f"{source.name}, line {line}: {counted(len(cells), 'cell')} where others have {width}"
            )
    columns = [to_texts(cells) for cells in zip(*(record.cells for record in records), strict=True)]
    return [text_array(cells) for cells in columns if any(cells)]


def _dataset(x: Matrix, batches: list[Rows], layout: Layout, checks: TableChecks) -> Dataset:
    text = {
        at: text_array(to_texts(chain.from_iterable(rows.text[at] for rows in batches))) for at in layout.text
    }
    lines = np.concatenate([rows.lines for rows in batches])
    return to_dataset(
        Table(x, layout.names, text),
        layout.roles,
        source=layout.source,
        lines=lines,
        notes=checks.notes,
        is_table=True,
    )


CODEC = Codec(read, read_chunks, read_labels, write, write_table)
