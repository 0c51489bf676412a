"""A 10x Genomics folder: matrix.mtx of genes × cells, barcodes.tsv, and features.tsv or genes.tsv."""

from __future__ import annotations

import os
import re
from functools import partial
from pathlib import Path

import numpy as np
from scipy.io import mminfo, mmread

from featsel.compute.memory import require_memory
from featsel.data.matrix import Matrix
from featsel.errors import FeatselError, some_of
from featsel.io.cells import text_array
from featsel.io.formats.arrays.disk import opened
from featsel.io.formats.arrays.feature_types import genes_in_rows, of_one_type
from featsel.io.formats.arrays.gene_rows import tab_records
from featsel.io.formats.arrays.guards import damaged, isolated
from featsel.io.formats.protocol import Codec, FileSettings, Request
from featsel.io.formats.text.lines import Lines
from featsel.io.source import Source, open_source
from featsel.io.table import Table, annotations_of

_MATRIX = re.compile(r"(.*)matrix\.mtx(\.gz)?")
"""GEO puts each sample's name in front of the names of its three files."""
_BYTES_PER_ENTRY = 32  # as triples, and then by rows


def read(source: Source, settings: FileSettings, request: Request) -> Table:
    """A 10x Genomics folder: matrix.mtx of genes × cells, barcodes.tsv, and features.tsv or genes.tsv."""
    if request.cells_only:
        raise FeatselError(f"{source.name} is not a table of labels; give --labels a CSV file of them")
    path = _matrix_in(source) if source.is_folder else Path(source.given)
    barcodes, features = _beside(path, "barcodes"), _beside(path, "features", "genes")
    if barcodes is None or features is None:
        file = "data.mtx" if source.given == "-" else str(path)
        raise FeatselError(
            f"{source.name} holds a Matrix Market file without the barcodes.tsv and features.tsv of a 10x "
            f"folder; convert it in Python: scipy.io.savemat('data.mat', {{'X': scipy.io.mmread({file!r})}})"
        )
    genes = _columns(features, settings)
    var = annotations_of(
        genes[min(len(genes) - 1, 1)], zip(("gene_ids", "feature_types"), genes[:3:2], strict=False)
    )
    obs = annotations_of(_columns(barcodes, settings)[0])
    with open_source(str(path)) as packed, packed.on_disk() as matrix:
        x = isolated(partial(_load, matrix), matrix)  # scipy crashes on a file that ends within a line
        counts = genes_in_rows(x, obs, var, settings, source.name)
        return opened(of_one_type(counts, settings.key, request), matrix, request)


def _matrix_in(folder: Source) -> Path:
    found = sorted(path for path in Path(folder.given).iterdir() if _MATRIX.fullmatch(path.name))
    if not found:
        inner = sorted(str(path.parent) for path in Path(folder.given).glob("*/matrix.mtx*"))
        cure = f"give {some_of(inner)}" if inner else "give a file, or a 10x folder"
        raise FeatselError(f"cannot read {folder.name}: it is a directory without a matrix.mtx; {cure}")
    if len({path.name.removesuffix(".gz") for path in found}) > 1:
        raise FeatselError(
            f"{folder.name} holds several matrices; give one of {some_of(list(map(str, found)))}"
        )
    return found[0]


def _beside(matrix: Path, *stems: str) -> Path | None:
    named = _MATRIX.fullmatch(matrix.name)
    names = [f"{named[1]}{stem}.tsv{end}" for stem in stems for end in ("", ".gz")] if named else []
    return next((path for path in map(matrix.with_name, names) if path.is_file()), None)


def _columns(path: Path, settings: FileSettings) -> list[np.ndarray]:
    with open_source(str(path)) as source:
        lines = Lines(source.stream, settings.encoding, source.name)
        rows = [record.cells for record in tab_records(lines)]
        if not rows:
            raise FeatselError(f"{source.name} is empty")
        return list(map(text_array, zip(*rows, strict=False)))


def _load(source: Source) -> Matrix:
    _, _, entries, _, field, _ = mminfo(source.path)
    if field == "complex" or entries > os.path.getsize(source.path):
        raise damaged(source.name, "it does not hold the counts that it declares")
    cure = "Cell Ranger's .h5 file can be read in blocks"
    require_memory(_BYTES_PER_ENTRY * entries, f"reading {source.name}", cure)
    return mmread(source.path, spmatrix=False)


CODEC = Codec(read)
