"""Cell Ranger's HDF5 matrices, from version 2 on."""

from __future__ import annotations

from typing import Any

import h5py

from featsel.io.formats.arrays.annotated import AnnotatedMatrix, annotations_of
from featsel.io.formats.hdf5.nodes import Nodes
from featsel.io.labels import as_text

_HEADINGS = {"id": "gene_ids", "genes": "gene_ids", "feature_type": "feature_types"}
"""The headings that scanpy gives these columns."""


def is_cell_ranger(node: Any) -> bool:
    return isinstance(node, h5py.Group) and "barcodes" in node and "indptr" in node


def read_cell_ranger(group: h5py.Group, x: Any, nodes: Nodes) -> AnnotatedMatrix:
    if "features" in group:
        columns = nodes.vectors(nodes.member(group, "features"))
    else:
        columns = {
            key: nodes.values(nodes.member(group, key)) for key in ("genes", "gene_names") if key in group
        }
    names = columns.pop("name", columns.pop("gene_names", columns.get("genes")))
    described = ((_HEADINGS.get(key, key), values) for key, values in columns.items() if key[0] != "_")
    return AnnotatedMatrix(
        x,
        annotations_of(as_text(nodes.values(nodes.member(group, "barcodes")))),
        annotations_of(None if names is None else as_text(names), described),
    )
