"""The variables of a v7.3 MAT-file: HDF5 with the axes reversed. Matrices stay on disk until asked for."""

import os
from collections.abc import Iterator
from functools import cache
from typing import Any

import h5py
import numpy as np

from featsel.errors import FeatselError
from featsel.io.formats.disk import DiskMatrix
from featsel.io.formats.guards import allow_time_for
from featsel.io.formats.hdf5.nodes import LINKED, Nodes, storage_problem, text_attribute
from featsel.io.formats.mat import flatten, load_with_objects
from featsel.io.formats.variables import Variable, Variables, as_variable, unusable

_CELL_SLOWNESS = 4  # each cell is a dataset of its own, so cells take longer than their bytes suggest


def matlab_variables(file: h5py.File, nodes: Nodes) -> Variables:
    """Every variable in a v7.3 MAT-file, with the fields of structs as `struct.field`."""
    allow_time_for(_CELL_SLOWNESS * os.path.getsize(nodes.source.path))
    return dict(_Matlab(file, nodes).walk(file, ""))


class _HoldsObjectError(Exception):
    """A cell holds a string, a table or another object, which only mat-io decodes."""


class _Matlab:
    """Walks a v7.3 file, and decodes MATLAB's text, cells, sparse matrices and objects."""

    def __init__(self, file: h5py.File, nodes: Nodes) -> None:
        self._file, self._nodes = file, nodes
        self._objects, self._has_checked_links = cache(self._load_objects), False

    def walk(self, group: h5py.Group, prefix: str) -> Iterator[tuple[str, Variable]]:
        for key, node in self._nodes.members(group):
            if not key.startswith("#"):
                yield from self._variables(prefix + key, node)

    def _variables(self, name: str, node: Any) -> Iterator[tuple[str, Variable]]:
        if not isinstance(node, h5py.HLObject):
            yield name, unusable(LINKED, kind="numbers")
        elif "MATLAB_object_decode" in node.attrs:
            yield from self._decoded(name)
        elif "MATLAB_sparse" in node.attrs:
            yield name, self._sparse(node)
        elif isinstance(node, h5py.Group):
            yield from self.walk(node, f"{name}.")
        elif node.attrs.get("MATLAB_empty"):
            yield name, as_variable(np.empty((0, 0)))
        elif node.dtype == object or text_attribute(node, "MATLAB_class") == "char":
            try:
                value = self._value(node)
            except _HoldsObjectError:
                yield from self._decoded(name)
            else:
                yield from flatten(name, value)
        else:
            yield name, self._nodes.dataset(node, flipped=True)

    def _decoded(self, name: str) -> Iterator[tuple[str, Variable]]:
        """The variables at and below this path, through mat-io."""
        objects = self._objects(name.partition(".")[0])
        return (
            (path, each) for path, each in objects.items() if f"{path}.".startswith((f"{name}.", f"{name}{{"))
        )

    def _sparse(self, group: h5py.Group) -> Variable:
        shape = self._nodes.member(group, "jc").size - 1, int(group.attrs["MATLAB_sparse"])
        if "data" in group:
            return self._nodes.sparse(group, ("data", "ir", "jc"), shape, flipped=True)
        from scipy import sparse

        return as_variable(sparse.coo_array(shape[::-1]))

    def _value(self, node: Any) -> Any:
        """Text, or a cell array with everything in it, as scipy would give them."""
        if "MATLAB_object_decode" in node.attrs:
            raise _HoldsObjectError
        if "MATLAB_sparse" in node.attrs:
            matrix = self._sparse(node).read()
            return matrix.rows() if isinstance(matrix, DiskMatrix) else matrix
        if isinstance(node, h5py.Group):
            members = self._nodes.members(node)
            return {key: self._value(each) for key, each in members if isinstance(each, h5py.HLObject)}
        is_text = text_attribute(node, "MATLAB_class") == "char"
        if "MATLAB_empty" in node.attrs:
            return np.array([""]) if is_text else np.empty((0, 0))
        values = self._nodes.values(node).T
        if is_text:
            return np.array([row.astype("<u2").tobytes().decode("utf-16-le", "replace") for row in values])
        if values.dtype != object:
            return values
        cells = np.empty(values.shape, object)
        for place, reference in np.ndenumerate(values):
            cells[place] = self._value(self._file[reference])
        return cells

    def _load_objects(self, name: str) -> Variables:
        if not self._has_checked_links:  # mat-io would follow them
            self._file.visititems_links(self._refuse_outside)
            self._has_checked_links = True
        return load_with_objects(self._nodes.source, [name])

    def _refuse_outside(self, name: str, link: Any) -> None:
        node = self._file[name] if isinstance(link, h5py.HardLink) else None
        if problem := LINKED if node is None else isinstance(node, h5py.Dataset) and storage_problem(node):
            raise FeatselError(f"{self._nodes.source.name}: {name!r} {problem}")
