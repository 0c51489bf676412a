"""The body of a GCT or GEO file: tab-separated rows of genes, whose sample columns the format has told."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from featsel.errors import FeatselError, counted
from featsel.io.cells import text_array, tidy_labels
from featsel.io.formats.arrays.feature_types import genes_in_rows
from featsel.io.formats.protocol import FileSettings
from featsel.io.formats.text.gather import gather
from featsel.io.formats.text.lines import Dialect, Lines
from featsel.io.formats.text.records import Record
from featsel.io.names import distinct
from featsel.io.table import Annotations, Table, annotations_of


def tab_records(lines: Lines) -> Iterator[Record]:
    while batch := lines.take(2**16):
        yield from lines.records(batch, Dialect("\t"))


def cells_of(record: Record, width: int, source: str) -> list[str]:
    """The row's cells, without the empty ones that a spreadsheet adds at its end."""
    line, cells = record.line, record.cells
    if len(cells) < width or any(map(str.strip, cells[width:])):
        raise FeatselError(
            f"{source}, line {line}: {counted(len(cells), 'cell')} where there should be {width:,}"
        )
    return cells[:width]


def described(index: Iterable[str], columns: Iterable[tuple[str, list[str]]]) -> Annotations:
    """Annotations from columns of text. A column that holds only numbers becomes numbers."""
    pairs = list(columns)
    values = (tidy_labels(text_array(cells)) for _, cells in pairs)
    return annotations_of(index, zip(distinct(name for name, _ in pairs), values, strict=True))


def read_genes(
    rows: Iterable[Record],
    header: list[str],
    samples: list[int],
    obs: Annotations,
    settings: FileSettings,
    source: str,
) -> Table:
    """`samples` are the positions of the samples' columns. The first column names the genes."""
    cells = ((record.line, cells_of(record, len(header), source)) for record in rows)
    x, text, lines = gather(cells, header, samples, source)
    var = described(text.pop(0), ((header[at], column) for at, column in text.items()))
    var = replace(var, index_name=header[0])
    return replace(genes_in_rows(x, obs, var, settings, source), lines=lines)
