"""The Gene Expression Omnibus: a series matrix, or a DataSet in SOFT. Lines of metadata precede the table."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator

import numpy as np

from featsel.errors import FeatselError
from featsel.io.formats.arrays.gene_rows import described, read_genes, tab_records
from featsel.io.formats.protocol import Codec, FileSettings, Request
from featsel.io.formats.text.lines import Lines
from featsel.io.formats.text.records import Record
from featsel.io.source import Source
from featsel.io.table import Annotations, Table

_BEGIN = ("!series_matrix_table_begin", "!dataset_table_begin")
_END = ("!series_matrix_table_end", "!dataset_table_end")
_SAMPLE = re.compile(r"GSM\d+")
_DESCRIPTION = re.compile(r"!Sample_(title|source_name|characteristics)(?:_ch1|(_ch\d))?\t(.*)")


def read(source: Source, settings: FileSettings, request: Request) -> Table:
    """A GEO series matrix, or a DataSet in SOFT. Lines of metadata precede the table."""
    rows, header, samples, obs = _open_table(source, settings)
    if request.cells_only:
        return Table(np.empty((len(samples), 0)), obs=obs)
    found = read_genes(rows, header, samples, obs, settings, source.name)
    if not found.x.shape[1]:
        raise FeatselError(
            f"{source.name} describes samples and holds no values, as is usual for sequencing; read the "
            "series' supplementary table of counts, and give this file as --labels"
        )
    return found


def _open_table(
    source: Source, settings: FileSettings
) -> tuple[Iterator[Record], list[str], list[int], Annotations]:
    """The rows of the table, its header, the positions of the samples, and what is said about them."""
    lines, metadata = Lines(source.stream, settings.encoding, source.name), []
    while (taken := lines.take(0)) and not taken[0].startswith((*_BEGIN, "!platform_table", "!sample_table")):
        if taken[0].startswith(("!Sample_", "!subset_", "^SUBSET")):
            metadata.append(taken[0].rstrip("\r\n"))
        else:
            lines.count_blank(1, len(taken[0]))
    rows = _until_end(tab_records(lines), source.name)
    if not (taken and taken[0].startswith(_BEGIN) and (top := next(rows, None))):
        raise FeatselError(
            f"{source.name} holds no table of genes × samples; from GEO, download the Series Matrix file "
            "or a DataSet's SOFT file"
        )
    header = "\t".join(top.cells).rstrip("\t").split("\t")
    is_series = taken[0].startswith(_BEGIN[0])
    samples = [at for at, name in enumerate(header) if at and (is_series or _SAMPLE.fullmatch(name))]
    ids = [header[at] for at in samples]
    columns = _characteristics(metadata, len(ids)) if is_series else _subsets(metadata, ids)
    return rows, header, samples, described(ids, columns.items())


def _until_end(records: Iterator[Record], source: str) -> Iterator[Record]:
    for record in records:
        if record.cells[0].strip() in _END:
            return
        yield record
    raise FeatselError(f"{source} is truncated: the line that ends its table is missing")


def _characteristics(metadata: list[str], count: int) -> dict[str, list[str]]:
    """A characteristic is written as `name: value`, and not always on the same line for every sample."""
    columns: dict[str, list[str]] = {}
    for found in filter(None, map(_DESCRIPTION.fullmatch, metadata)):
        for at, cell in enumerate(next(csv.reader([found[3]], delimiter="\t"), [])[:count]):
            name, colon, value = cell.partition(":")
            if not colon or found[1] != "characteristics":
                name, value = found[1], cell
            if cell:
                column = columns.setdefault(name.strip() + (found[2] or ""), [""] * count)
                column[at] = "; ".join(filter(None, (column[at], value.strip())))
    return columns


def _subsets(metadata: list[str], ids: list[str]) -> dict[str, list[str]]:
    """Each subset lists the samples with one value of one type, such as `normal` of `disease state`."""
    subsets: list[dict[str, str]] = []
    for key, _, value in (line.partition("=") for line in metadata):
        if key.startswith("^") or not subsets:
            subsets.append({})
        subsets[-1][key.strip().removeprefix("!subset_")] = value.strip()
    values: dict[str, dict[str, str]] = {}
    for subset in subsets:
        members = map(str.strip, subset.get("sample_id", "").split(","))
        values.setdefault(subset.get("type", "subset"), {}).update(
            dict.fromkeys(members, subset.get("description", ""))
        )
    return {kind: [by_id.get(name, "") for name in ids] for kind, by_id in values.items()}


CODEC = Codec(read)
