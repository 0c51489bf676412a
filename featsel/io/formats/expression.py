"""Gene expression as text, with genes in rows: GCT, GEO and 10x folders."""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from featsel.compute.memory import require_memory
from featsel.data.matrix import Matrix
from featsel.errors import FeatselError, counted, some_of
from featsel.io.cells import text_array, tidy_labels
from featsel.io.formats import FileSettings
from featsel.io.formats.disk import opened
from featsel.io.formats.guards import damaged, isolated
from featsel.io.formats.protocol import Codec, Request
from featsel.io.formats.text.lines import Dialect, Lines, Record, gather
from featsel.io.names import distinct, matching, unknown_name
from featsel.io.source import Source, open_source
from featsel.io.table import Annotations, Table, annotations_of

_TABLE_BEGIN = ("!series_matrix_table_begin", "!dataset_table_begin")
_ANY_TABLE = (*_TABLE_BEGIN, "!platform_table", "!sample_table")
_TABLE_END = ("!series_matrix_table_end", "!dataset_table_end")
_GEO_SAMPLE = re.compile(r"GSM\d+")
_DESCRIPTION = re.compile(r"!Sample_(title|source_name|characteristics)(?:_ch1|(_ch\d))?\t(.*)")
_MATRIX_FILE = re.compile(r"(.*)matrix\.mtx(\.gz)?")
"""GEO puts each sample's name in front of the names of its three files."""
_BYTES_PER_ENTRY = 32  # as triples, and then by rows
_TENX_STEMS = (("barcodes",), ("features", "genes"))
_GAP = re.compile(r"-666(\.0*)?")  # how GCT spells a gap among annotations
_GENES, _ALL = "Gene Expression", "all"


def read_gct(source: Source, settings: FileSettings, request: Request) -> Table:
    """GCT 1.2 or 1.3: genes in rows, below a line that counts the genes, the samples and the annotations."""
    records = _tab_records(Lines(source.stream, settings.encoding, source.name))
    top = list(islice(records, 3))
    counts = " ".join(top[1].cells).split() if len(top) == 3 else []
    if len(counts) not in (2, 4) or not all(map(str.isdecimal, counts)):
        raise FeatselError(
            f"{source.name} lacks the version and the counts that start a GCT file; "
            "read it as a table with --format tsv --transpose"
        )
    genes, samples, about_genes, about_samples = [*map(int, counts), 1, 0][:4]  # 1.2 has one Description
    first = 1 + about_genes
    header = _cells_of(top[2], first + samples, source.name)
    above = [
        _cells_of(record, len(header), source.name) for record in islice(records, min(about_samples, 2**31))
    ]
    obs = _described(header[first:], ((cells[0], cells[first:]) for cells in above))
    found = _read_genes(records, header, list(range(first, len(header))), obs, settings, source.name)
    if found.x.shape[1] != genes:
        raise FeatselError(
            f"{source.name} declares {counted(genes, 'gene')} on line {top[1].line}, and holds "
            f"{found.x.shape[1]:,}; if it is not truncated, correct that line"
        )
    return found


def read_geo(source: Source, settings: FileSettings, request: Request) -> Table:
    """A GEO series matrix, or a DataSet in SOFT. Lines of metadata precede the table."""
    lines, metadata = Lines(source.stream, settings.encoding, source.name), []
    while (taken := lines.take(0)) and not taken[0].startswith(_ANY_TABLE):
        # A carriage return inside quotes ends a line, but not the row.
        while taken[0].startswith("!Sample_") and taken[0].count('"') % 2 and (rest := lines.take(0)):
            if rest[0].startswith("!"):
                lines.put_back(rest)
                break
            taken[0] = f"{taken[0].rstrip('\n')} {rest[0]}"
        if taken[0].startswith(("!Sample_", "!subset_", "^SUBSET")):
            metadata.append(taken[0].rstrip("\r\n"))
        else:
            lines.count_blank(1, len(taken[0]))
    rows = _until_end(_tab_records(lines), source.name)
    if not (taken and taken[0].startswith(_TABLE_BEGIN) and (top := next(rows, None))):
        raise FeatselError(
            f"{source.name} holds no table of genes × samples; from GEO, download the Series Matrix file "
            "or a DataSet's SOFT file"
        )
    header = "\t".join(top.cells).rstrip("\t").split("\t")
    is_series = taken[0].startswith(_TABLE_BEGIN[0])
    samples = [at for at, name in enumerate(header) if at and (is_series or _GEO_SAMPLE.fullmatch(name))]
    ids = [header[at] for at in samples]
    columns = _characteristics(metadata, len(ids)) if is_series else _subsets(metadata, ids)
    obs = _described(ids, columns.items())
    if request.cells_only:
        return Table(np.empty((len(samples), 0)), obs=obs)
    found = _read_genes(rows, header, samples, obs, settings, source.name)
    if not found.x.shape[1]:
        raise FeatselError(
            f"{source.name} describes samples and holds no values, as is usual for sequencing; read the "
            "series' supplementary table of counts, and give this file as --labels"
        )
    return found


def _until_end(records: Iterator[Record], source: str) -> Iterator[Record]:
    for record in records:
        if record.cells[0].strip() in _TABLE_END:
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
    values: dict[str, dict[str, str]] = {}
    for block in re.split(r"(?m)^\^", "\n".join(metadata)):
        subset = {key: value.strip() for key, value in re.findall(r"(?m)^!subset_(\w+) *=(.*)", block)}
        for member in subset["sample_id"].split(",") if "sample_id" in subset else ():
            values.setdefault(subset.get("type", "subset"), {})[member.strip()] = subset.get(
                "description", ""
            )
    return {kind: [by_id.get(name, "") for name in ids] for kind, by_id in values.items()}


def read_10x(source: Source, settings: FileSettings, request: Request) -> Table:
    """A 10x Genomics folder: matrix.mtx of genes × cells, barcodes.tsv, and features.tsv or genes.tsv."""
    if request.cells_only:
        raise FeatselError(f"{source.name} is not a table of labels; give --labels a CSV file of them")
    import scipy.io  # noqa: F401 (before the child process, whose time is limited)

    path = _matrix_in(source) if source.is_folder else Path(source.given)
    barcodes, features = (next(filter(Path.is_file, _beside(path, *each)), None) for each in _TENX_STEMS)
    if barcodes is None or features is None:
        file = "data.mtx" if source.given == "-" else str(path)
        raise FeatselError(
            f"{source.name} holds a Matrix Market file without the barcodes.tsv and features.tsv of a 10x "
            f"folder; convert it in Python: scipy.io.savemat('data.mat', {{'X': scipy.io.mmread({file!r})}})"
        )
    genes = _tsv_columns(features, settings)
    described = zip(("gene_ids", "feature_types"), genes[:3:2], strict=False)
    var = annotations_of(genes[min(len(genes) - 1, 1)], described)
    obs = annotations_of(_tsv_columns(barcodes, settings)[0])
    with open_source(str(path)) as packed, packed.on_disk() as matrix:
        x = isolated(partial(_load_mtx, matrix), matrix)  # scipy crashes on a file that ends within a line
        counts = genes_in_rows(x, obs, var, settings, source.name)
        return opened(of_one_type(counts, settings, request), matrix, request)


def _matrix_in(folder: Source) -> Path:
    found = sorted(path for path in Path(folder.given).iterdir() if _MATRIX_FILE.fullmatch(path.name))
    if not found:
        inner = sorted(str(path.parent) for path in Path(folder.given).glob("*/matrix.mtx*"))
        cure = f"give {some_of(inner)}" if inner else "give a file, or a 10x folder"
        raise FeatselError(f"cannot read {folder.name}: it is a directory without a matrix.mtx; {cure}")
    if len({path.name.removesuffix(".gz") for path in found}) > 1:
        raise FeatselError(
            f"{folder.name} holds several matrices; give one of {some_of(list(map(str, found)))}"
        )
    return found[0]


def _beside(matrix: Path, *stems: str) -> list[Path]:
    named = _MATRIX_FILE.fullmatch(matrix.name)
    ends = (".tsv", ".tsv.gz")
    return [matrix.with_name(named[1] + stem + end) for stem in stems for end in ends] if named else []


def files_behind(path: str) -> list[str]:
    """Every path that reading this one may open: a 10x matrix, or its folder, stands for several files."""
    inside = list(Path(path).glob("*matrix.mtx*"))
    beside = (each for one in (Path(path), *inside) for each in _beside(one, *chain(*_TENX_STEMS)))
    return [path, *map(str, inside), *map(str, beside)]


def _tsv_columns(path: Path, settings: FileSettings) -> list[np.ndarray]:
    with open_source(str(path)) as source:
        lines = Lines(source.stream, settings.encoding, source.name)
        rows = [record.cells for record in _tab_records(lines)]
        if not rows:
            raise FeatselError(f"{source.name} is empty")
        return list(map(text_array, zip(*rows, strict=False)))


def _load_mtx(source: Source) -> Matrix:
    from scipy.io import mminfo, mmread

    _, _, entries, _, field, _ = mminfo(source.path)
    if field == "complex" or entries > os.path.getsize(source.path):
        raise damaged(source.name, "it does not hold the counts that it declares")
    cure = "Cell Ranger's .h5 file can be read in blocks"
    require_memory(_BYTES_PER_ENTRY * entries, f"reading {source.name}", cure)
    return mmread(source.path, spmatrix=False)


def _tab_records(lines: Lines) -> Iterator[Record]:
    while batch := lines.take(2**16):
        yield from lines.records(batch, Dialect("\t"))


def _cells_of(record: Record, width: int, source: str) -> list[str]:
    """The row's cells, without the empty ones that a spreadsheet adds at its end."""
    line, cells = record.line, record.cells
    if len(cells) < width or any(map(str.strip, cells[width:])):
        raise FeatselError(
            f"{source}, line {line}: {counted(len(cells), 'cell')} where there should be {width:,}"
        )
    return cells[:width]


def _described(index: list[str], columns: Iterable[tuple[str, list[str]]]) -> Annotations:
    """Annotations from columns of text. A column that holds only numbers becomes numbers."""
    pairs = list(columns)
    values = (tidy_labels(text_array(["" if _GAP.fullmatch(c) else c for c in cells])) for _, cells in pairs)
    return annotations_of(text_array(index), zip(distinct(name for name, _ in pairs), values, strict=True))


def _read_genes(
    rows: Iterable[Record],
    header: list[str],
    samples: list[int],
    obs: Annotations,
    settings: FileSettings,
    source: str,
) -> Table:
    """`samples` are the positions of the samples' columns. The first column names the genes."""
    cells = ((record.line, _cells_of(record, len(header), source)) for record in rows)
    x, text, lines = gather(cells, header, samples, source)
    var = _described(text.pop(0), ((header[at], column) for at, column in text.items()))
    var = replace(var, index_name=header[0])
    return replace(genes_in_rows(x, obs, var, settings, source), lines=lines)


def of_one_type(counts: Table, settings: FileSettings, request: Request) -> Table:
    """The type of feature that --key names, or else the genes. A saved selection may need any of them.

    Cell Ranger counts antibodies and guides in the same matrix as genes, though they are on other scales.
    """
    types = counts.var.columns.get("feature_types")
    sizes = Counter([] if types is None else types.tolist())
    choices = [*sizes, _ALL]
    asked = matching(settings.key or settings.saved_key, choices)
    if settings.key and not asked:
        raise unknown_name(counts.source, "--key", settings.key, choices, "type of feature")
    wanted = choices[asked[0]] if asked else _GENES if _GENES in sizes and not request.needed else _ALL
    if wanted == _ALL or len(sizes) == 1:
        return counts
    others = [name for name in sizes if name != wanted]
    note = (
        f"took the {wanted!r} features, and left out {sizes.total() - sizes[wanted]:,} of type "
        f"{some_of(others)} (--key names another type, or all)"
    )
    shown, var = np.asarray(types) == wanted, counts.var
    if var.index is not None:  # a gene that is left out must not take the name of its antibody
        order = np.argsort(~shown, kind="stable")
        var = replace(var, index=text_array(distinct(var.index[order]))[np.argsort(order)])
    return replace(counts, shown=shown, var=var, notes=(*counts.notes, note))


def genes_in_rows(
    x: Matrix, obs: Annotations, var: Annotations, settings: FileSettings, source: str
) -> Table:
    """The table of a format that stores genes × samples, and is turned whatever --transpose says."""
    notes = ("its genes are the features, with or without --transpose",) if settings.transpose else ()
    return Table(x, source=source, notes=notes, obs=var, var=obs).turned()


GCT, GEO, TENX = Codec(read_gct), Codec(read_geo), Codec(read_10x)
