"""GCT 1.2 and 1.3: genes in rows, below a line that counts the genes, the samples and their annotations."""

from __future__ import annotations

from itertools import islice

from featsel.errors import FeatselError, counted
from featsel.io.formats.arrays.gene_rows import cells_of, described, read_genes, tab_records
from featsel.io.formats.protocol import Codec, FileSettings, Request
from featsel.io.formats.text.lines import Lines
from featsel.io.source import Source
from featsel.io.table import Table


def read(source: Source, settings: FileSettings, request: Request) -> Table:
    """GCT 1.2 or 1.3: genes in rows, below a line that counts the genes, the samples and the annotations."""
    records = tab_records(Lines(source.stream, settings.encoding, source.name))
    top = list(islice(records, 3))
    counts = " ".join(top[1].cells).split() if len(top) == 3 else []
    if len(counts) not in (2, 4) or not all(map(str.isdecimal, counts)):
        raise FeatselError(
            f"{source.name} lacks the version and the counts that start a GCT file; "
            "read it as a table with --format tsv --transpose"
        )
    genes, samples, about_genes, about_samples = [*map(int, counts), 1, 0][:4]  # 1.2 has one Description
    first = 1 + about_genes
    header = cells_of(top[2], first + samples, source.name)
    above = [
        cells_of(record, len(header), source.name) for record in islice(records, min(about_samples, 2**31))
    ]
    obs = described(header[first:], ((cells[0], cells[first:]) for cells in above))
    found = read_genes(records, header, list(range(first, len(header))), obs, settings, source.name)
    if found.x.shape[1] != genes:
        raise FeatselError(
            f"{source.name} declares {counted(genes, 'gene')} on line {top[1].line}, and holds "
            f"{found.x.shape[1]:,}; if it is not truncated, correct that line"
        )
    return found


CODEC = Codec(read)
