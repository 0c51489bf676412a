"""Loom: a matrix of genes × cells, with `row_attrs` for the genes and `col_attrs` for the cells."""

from __future__ import annotations

from typing import Any

import h5py

from featsel.io.formats.arrays.annotated import (
    AnnotatedMatrix,
    Annotations,
    annotations_of,
    genes_in_rows,
)
from featsel.io.formats.hdf5.nodes import Nodes
from featsel.io.labels import as_text
from featsel.io.settings import ReadSettings

_GENES = ("Gene", "var_names", "gene_name", "Accession", "gene_id")
_CELLS = ("CellID", "obs_names", "cell_id", "cell_names")


def is_loom(file: h5py.File) -> bool:
    return all(key in file for key in ("matrix", "row_attrs", "col_attrs"))


def read_loom(file: h5py.File, x: Any, nodes: Nodes, settings: ReadSettings) -> AnnotatedMatrix:
    genes = _attributes(file, "row_attrs", _GENES, nodes)
    return genes_in_rows(x, read_cells(file, nodes), genes, settings)


def read_cells(file: h5py.File, nodes: Nodes) -> Annotations:
    return _attributes(file, "col_attrs", _CELLS, nodes)


def _attributes(file: h5py.File, key: str, usual: tuple[str, ...], nodes: Nodes) -> Annotations:
    """The attributes with one value for each row or column. Embeddings have several, and are passed over."""
    columns = nodes.vectors(nodes.member(file, key))
    index = next((name for name in usual if name in columns), None)
    return annotations_of(as_text(columns.pop(index)) if index else None, columns.items())
