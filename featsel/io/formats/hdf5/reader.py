"""Reading HDF5: plain files, MATLAB's v7.3, and the annotated matrices of AnnData, loom and Cell Ranger."""

import html
import posixpath
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import h5py
import numpy as np

from featsel.errors import some_of
from featsel.io.cells import as_text, text_array
from featsel.io.formats import FileSettings
from featsel.io.formats.disk import DiskMatrix, opened
from featsel.io.formats.expression import genes_in_rows, of_one_type
from featsel.io.formats.guards import decoding, isolated
from featsel.io.formats.hdf5.layouts import flat_variables, hdf5_variables
from featsel.io.formats.hdf5.nodes import Column, Nodes, categorical_column, plain_column, text_attribute
from featsel.io.formats.hdf5.writer import obs_keys, write, write_h5ad, write_table
from featsel.io.formats.protocol import Codec, Request
from featsel.io.formats.unsupported import BIOM, refusal
from featsel.io.formats.variables import (
    Variables,
    choose_matrix,
    is_named,
    key_for,
    matrix_notes,
    table_of_matrix,
    table_of_variables,
)
from featsel.io.source import Source
from featsel.io.table import ROLES_KEY, Annotations, Cut, DeclaredRoles, Table, annotations_of

_UNNAMED_INDEX = ("_index", "index")
_CELL_RANGER_HEADINGS = {"id": "gene_ids", "genes": "gene_ids", "feature_type": "feature_types"}
"""The headings that scanpy gives these columns."""
_LOOM_NAMES = {
    "row_attrs": ("Gene", "var_names", "gene_name", "Accession", "gene_id"),
    "col_attrs": ("CellID", "obs_names", "cell_id", "cell_names"),
}


def read(source: Source, settings: FileSettings, request: Request) -> Table:
    """The table in any HDF5 file. It is opened in a child process, unless it holds only plain arrays."""

    def find() -> Table:
        with h5py.File(source.path, "r") as file:
            if "observation" in file and "sample" in file and "format-url" in file.attrs:
                raise refusal(BIOM, source.name)
            if not is_matlab:
                return _find_table(file, hdf5_variables(file, nodes), nodes, settings, request)
            from featsel.io.formats.hdf5.matlab import matlab_variables

            return table_of_variables(matlab_variables(file, nodes), settings, request, source.name)

    with source.on_disk() as source:
        is_matlab, nodes, table = source.head.startswith(b"MATLAB"), Nodes(source), None
        if not is_matlab:
            with decoding(source.name), h5py.File(source.path, "r") as file:
                if (variables := flat_variables(file, nodes)) is not None:
                    table = _find_table(file, variables, nodes, settings, request)
        return opened(table or isolated(find, source), source, request)


def _find_table(
    file: h5py.File, variables: Variables, nodes: Nodes, settings: FileSettings, request: Request
) -> Table:
    if not request.cells_only:
        table = _annotated_matrix(file, variables, nodes, settings, request)
    elif _is_loom(file):
        table = Table(np.empty((0, 0)), obs=_attributes(file, "col_attrs", nodes))
    else:
        table = Table(np.empty((0, 0)), obs=_Frames(file, nodes).read("obs")) if _is_anndata(file) else None
    return table or table_of_variables(variables, settings, request, nodes.source.name)


def _annotated_matrix(
    file: h5py.File, variables: Variables, nodes: Nodes, settings: FileSettings, request: Request
) -> Table | None:
    """The matrix of an AnnData, loom or Cell Ranger file with its annotations. None for any other."""
    source, key = nodes.source.name, key_for(variables, settings)
    # In a Cell Ranger file, a --key that names no variable names a type of feature.
    is_type = key and "matrix/features/feature_type" in variables and not is_named(variables, key)
    usual = "X" if _is_anndata(file) and "X" in variables else None  # even with one column
    name = choose_matrix(variables, None if is_type else key or usual, request.not_matrix, source)
    if not (name and name in file and variables[name].kind == "numbers" and len(variables[name].shape) == 2):
        return None
    loom = _is_loom(file) and name.partition("/")[0] in ("matrix", "layers")
    root = _anndata_root(file, name)
    if not (loom or root or f"{name}/barcodes" in variables):
        return None
    x = table_of_matrix(variables, name, source).x
    if loom:
        genes = _attributes(file, "row_attrs", nodes)
        return genes_in_rows(x, _attributes(file, "col_attrs", nodes), genes, settings, source)
    if root:
        table = _read_anndata(root, name, x, nodes)
        table = replace(table, notes=matrix_notes(variables, name, settings) + table.notes)
        if request.resources:
            table = replace(table, stored=partial(_rows_of, _embeddings(root, variables, nodes)))
    else:
        table = _read_cell_ranger(file[name], x, nodes)
        if not settings.transpose:
            table = of_one_type(table, replace(settings, key=key if is_type else None), request)
    return table.turned() if settings.transpose else table


def _is_anndata(group: h5py.Group) -> bool:
    return "obs" in group and "var" in group


def _anndata_root(file: h5py.File, matrix: str) -> h5py.Group | None:
    """The AnnData whose cells are the rows of this matrix. A MuData file holds several."""
    parts = matrix.split("/")
    for depth in reversed(range(len(parts))):
        group, place = file["/" + "/".join(parts[:depth])], parts[depth]
        if _is_anndata(group) and place in ("X", "raw.X", "raw", "layers", "obsm"):
            return group
    return None


def _read_anndata(root: h5py.Group, matrix: str, x: Any, nodes: Nodes) -> Table:
    frames = _Frames(root, nodes)
    place = posixpath.relpath(f"/{matrix}", root.name).partition("/")[0]
    genes = {"raw": "raw/var", "raw.X": "raw.var", "obsm": ""}.get(place, "var")
    obs, var = frames.read("obs"), frames.read(genes)
    notes = (f"left out {some_of(frames.unread)}, of a type that is not read",) if frames.unread else ()
    stored = frames.find(f"uns/{ROLES_KEY}")
    roles = DeclaredRoles() if stored is None else DeclaredRoles.parse(nodes.values(stored).item())
    headings = {key: name for name, key in obs_keys(roles).items()}
    columns, types = ({headings.get(k, k): v for k, v in each.items()} for each in (obs.columns, obs.types))
    obs = replace(obs, columns=columns, types=types)
    return Table(x, source=nodes.source.name, notes=notes, is_matrix=True, declared=roles, obs=obs, var=var)


def _embeddings(root: h5py.Group, variables: Variables, nodes: Nodes) -> dict[str, Any]:
    """The arrays, sparse matrices and data frames in `obsm`, in memory."""
    frames, found = _Frames(root, nodes), {}
    for name in frames.find("obsm") if isinstance(frames.find("obsm"), h5py.Group) else ():
        variable = variables.get(posixpath.join(root.name, "obsm", name).lstrip("/"))
        if variable and variable.kind == "numbers" and not variable.problem:
            found[name] = x.rows() if isinstance(x := variable.read(), DiskMatrix) else x
        elif (frame := frames.read(f"obsm/{name}")).index is not None:
            found[name] = frame
    return found


def _rows_of(embeddings: dict[str, Any], cut: Cut, rows: slice) -> dict[int, Any]:
    """Each embedding's name and values, and which of its rows these are."""
    return {at: (*named, cut.rows[rows]) for at, named in enumerate(embeddings.items())}


class _Frames:
    """Reads the data frames of an AnnData, and notes the columns whose type it cannot read."""

    def __init__(self, root: h5py.Group, nodes: Nodes) -> None:
        self._root, self._nodes = root, nodes
        self.unread: list[str] = []

    def find(self, path: str) -> Any:
        """The node at this path, or None."""

        def step(group: Any, key: str) -> Any:
            return self._nodes.member(group, key) if isinstance(group, h5py.Group) and key in group else None

        return reduce(step, path.split("/"), self._root) if path else None

    def read(self, path: str) -> Annotations:
        node = self.find(path)
        if isinstance(node, h5py.Dataset) and node.dtype.names:
            index, columns = node.dtype.names[0], self._records(node)
        elif isinstance(node, h5py.Group):
            index = text_attribute(node, "_index") or "_index"
            order = as_text(np.ravel(node.attrs.get("column-order", []))).tolist()
            others = [key for key in node if not any(f"{name}/".startswith(f"{key}/") for name in order)]
            keys = [key for key in (*order, *others) if key != "__categories"]
            found = {key: self._column(path, key) for key in keys}
            self.unread += [f"{path}/{key}" for key, column in found.items() if column is None]
            columns = {key: column for key, column in found.items() if column is not None}
        else:
            return Annotations()
        names = as_text(columns[index][0]) if index in columns else None
        if not isinstance(node, h5py.Group) or index not in order:  # a column may repeat the index
            columns.pop(index, None)
        return Annotations(
            names,
            {name: values for name, (values, _) in columns.items()},
            {name: stored for name, (_, stored) in columns.items()},
            "" if index in _UNNAMED_INDEX else index,
        )

    def _records(self, dataset: h5py.Dataset) -> dict[str, Column]:
        """Before version 0.7, a frame was one dataset of records, with its categories in `uns`."""
        records, columns = self._nodes.values(dataset), {}
        for name in dataset.dtype.names:
            columns[name], categories = plain_column(records[name]), self.find(f"uns/{name}_categories")
            if categories is not None and records[name].dtype.kind == "i":
                texts = plain_column(self._nodes.values(categories))
                columns[name] = categorical_column(records[name], texts, False)
        return columns

    def _column(self, frame: str, key: str) -> Column | None:
        """Version 0.7 kept a column's categories apart from its codes."""
        node, categories = self.find(f"{frame}/{key}"), self.find(f"{frame}/__categories/{key}")
        return self._nodes.column(node) if categories is None else self._nodes.coded(node, categories, node)


def _read_cell_ranger(group: h5py.Group, x: Any, nodes: Nodes) -> Table:
    if "features" in group:
        columns = nodes.vectors(nodes.member(group, "features"))
    else:
        columns = nodes.vectors(group, ("genes", "gene_names"))
    names = columns.pop("name", columns.pop("gene_names", columns.get("genes")))
    described = (
        (_CELL_RANGER_HEADINGS.get(key, key), each) for key, each in columns.items() if key[0] != "_"
    )
    obs = annotations_of(nodes.values(nodes.member(group, "barcodes")))
    return Table(x, source=nodes.source.name, is_matrix=True, obs=obs, var=annotations_of(names, described))


def _is_loom(file: h5py.File) -> bool:
    return all(key in file for key in ("matrix", "row_attrs", "col_attrs"))


def _attributes(file: h5py.File, key: str, nodes: Nodes) -> Annotations:
    """The attributes with one value for each row or column. Embeddings have several, and are passed over."""
    columns = {  # loom spells whatever is not ASCII as XML does
        name: text_array(list(map(html.unescape, values))) if values.dtype == object else values
        for name, values in nodes.vectors(nodes.member(file, key)).items()
    }
    index = next((name for name in _LOOM_NAMES[key] if name in columns), None)
    return annotations_of(columns.pop(index) if index else None, columns.items())


CODEC = Codec(read, write=write, write_table=write_table)
H5AD = Codec(read, write=write_h5ad)
