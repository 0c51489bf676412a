"""HDF5 files: plain ones, those of AnnData, loom, Cell Ranger and pandas, and MATLAB's v7.3."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import h5py
import numpy as np

from featsel.data.dataset import Dataset
from featsel.io.formats.arrays.annotated import AnnotatedMatrix
from featsel.io.formats.arrays.assemble import find_parts, label_columns, matrix_notes, table_of_matrix
from featsel.io.formats.arrays.companions import Parts
from featsel.io.formats.arrays.conventions import choose_matrix, is_named
from featsel.io.formats.arrays.feature_types import of_one_type
from featsel.io.formats.arrays.guards import Result, decoding, isolated
from featsel.io.formats.arrays.variables import Variables
from featsel.io.formats.hdf5.anndata import anndata_root, is_anndata, read_anndata, read_obs
from featsel.io.formats.hdf5.cell_ranger import is_cell_ranger, read_cell_ranger
from featsel.io.formats.hdf5.layouts import flat_variables, hdf5_variables
from featsel.io.formats.hdf5.loom import is_loom, read_cells, read_loom
from featsel.io.formats.hdf5.nodes import Nodes
from featsel.io.formats.hdf5.writer import write, write_table
from featsel.io.formats.protocol import Codec
from featsel.io.formats.unsupported import BIOM
from featsel.io.settings import ReadSettings
from featsel.io.source import Source


def read(source: Source, settings: ReadSettings, stream: bool) -> Dataset:
    with source.on_disk() as source:
        found = _consult(source, settings, _find_matrix)
        if isinstance(found, Parts):
            return found.dataset(source, stream)
        return found.dataset(source, settings, stream)


def read_labels(source: Source, settings: ReadSettings) -> list[np.ndarray]:
    with source.on_disk() as source:
        return _consult(source, settings, _find_labels)


def _find_matrix(
    file: h5py.File, variables: Variables, nodes: Nodes, settings: ReadSettings
) -> Parts | AnnotatedMatrix:
    source, key = nodes.source.name, settings.key
    # In a Cell Ranger file, a --key that names no variable names a type of feature.
    is_type = key and "matrix/features/feature_type" in variables and not is_named(variables, key)
    name = choose_matrix(variables, None if is_type else key, settings.label, source)
    if (
        name is None
        or name not in file
        or variables[name].kind != "numbers"
        or len(variables[name].shape) != 2
    ):
        return find_parts(variables, settings, source)
    loom = is_loom(file) and name.partition("/")[0] in ("matrix", "layers")
    root = anndata_root(file, name)
    if not (loom or root or is_cell_ranger(file[name])):
        return find_parts(variables, settings, source)
    x = table_of_matrix(variables, name, source).x
    if loom:
        return read_loom(file, x, nodes, settings)
    if root:
        found = read_anndata(root, name, x, nodes)
        found = replace(found, notes=matrix_notes(variables, name) + found.notes)
    else:
        found = read_cell_ranger(file[name], x, nodes)
        if not settings.transpose:
            found = of_one_type(found, key if is_type else None, settings, source)
    return found.transposed() if settings.transpose else found


def _find_labels(
    file: h5py.File, variables: Variables, nodes: Nodes, settings: ReadSettings
) -> list[np.ndarray]:
    if is_loom(file):
        return read_cells(file, nodes).as_labels(settings)
    if is_anndata(file):
        return read_obs(file, nodes).as_labels(settings)
    return label_columns(variables, settings, nodes.source.name)


def _consult(
    source: Source,
    settings: ReadSettings,
    find: Callable[[h5py.File, Variables, Nodes, ReadSettings], Result],
) -> Result:
    """Open the file for `find`, in a child process unless it is a file of plain arrays."""

    def run() -> Result:
        with h5py.File(source.path, "r") as file:
            if "observation" in file and "sample" in file and "format-url" in file.attrs:
                raise BIOM.refusal(source.name)
            if not is_matlab:
                return find(file, hdf5_variables(file, nodes), nodes, settings)
            from featsel.io.formats.matlab.v73 import matlab_variables

            return find(file, matlab_variables(file, nodes), nodes, settings)

    is_matlab, nodes = source.head.startswith(b"MATLAB"), Nodes(source)
    if not is_matlab:
        with decoding(source.name), h5py.File(source.path, "r") as file:
            if (variables := flat_variables(file, nodes)) is not None:
                return find(file, variables, nodes, settings)
    return isolated(run, source)


CODEC = Codec(read, read_labels=read_labels, write=write, write_table=write_table)
