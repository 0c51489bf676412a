"""AnnData's .h5ad, of any version: a matrix between the data frames `obs` and `var`."""

from __future__ import annotations

import posixpath
from dataclasses import replace
from functools import reduce
from typing import Any

import h5py
import numpy as np

from featsel.data.dataset import ColumnType
from featsel.errors import some_of
from featsel.io.formats.arrays.annotated import AnnotatedMatrix, Annotations
from featsel.io.formats.arrays.roles import ROLES_KEY, StoredRoles
from featsel.io.formats.arrays.variables import fits_a_float
from featsel.io.formats.hdf5.nodes import Nodes, text_attribute
from featsel.io.labels import as_text, text_array

_Column = tuple[np.ndarray, ColumnType]
_UNNAMED = ("_index", "index")


def is_anndata(group: h5py.Group) -> bool:
    return "obs" in group and "var" in group


def anndata_root(file: h5py.File, matrix: str) -> h5py.Group | None:
    """The AnnData whose cells are the rows of this matrix. A MuData file holds several."""
    parts = matrix.split("/")
    for depth in reversed(range(len(parts))):
        group, place = file["/" + "/".join(parts[:depth])], parts[depth]
        if is_anndata(group) and place in ("X", "raw.X", "raw", "layers", "obsm"):
            return group
    return None


def read_anndata(root: h5py.Group, matrix: str, x: Any, nodes: Nodes) -> AnnotatedMatrix:
    frames = _Frames(root, nodes)
    place = posixpath.relpath(f"/{matrix}", root.name).partition("/")[0]
    genes = {"raw": "raw/var", "raw.X": "raw.var", "obsm": ""}.get(place, "var")
    obs, var = frames.read("obs"), frames.read(genes)
    notes = (f"left out {some_of(frames.unread)}, of a type that is not read",) if frames.unread else ()
    stored = frames.find(f"uns/{ROLES_KEY}")
    roles = StoredRoles() if stored is None else StoredRoles.parse(nodes.values(stored).item())
    return AnnotatedMatrix(x, obs, var, notes, roles)


def read_obs(root: h5py.Group, nodes: Nodes) -> Annotations:
    return _Frames(root, nodes).read("obs")


class _Frames:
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
            "" if index in _UNNAMED else index,
        )

    def _records(self, dataset: h5py.Dataset) -> dict[str, _Column]:
        """Before version 0.7, a frame was one dataset of records, with its categories in `uns`."""
        records, columns = self._nodes.values(dataset), {}
        for name in dataset.dtype.names:
            columns[name] = _plain(records[name])
            if (categories := self.find(f"uns/{name}_categories")) is not None and records[
                name
            ].dtype.kind == "i":
                columns[name] = _categorical(records[name], _plain(self._nodes.values(categories)), False)
        return columns

    def _column(self, frame: str, key: str) -> _Column | None:
        node = self.find(f"{frame}/{key}")
        if isinstance(node, h5py.Group) and "codes" in node:
            codes, categories = self._nodes.member(node, "codes"), self._nodes.member(node, "categories")
        elif (categories := self.find(f"{frame}/__categories/{key}")) is not None:  # version 0.7
            codes, node = node, categories
        else:
            return self._array(node)
        found = self._array(categories)
        return found and _categorical(self._nodes.values(codes), found, bool(node.attrs.get("ordered")))

    def _array(self, node: Any) -> _Column | None:
        if isinstance(node, h5py.Group) and set(node) == {"values", "mask"}:
            values, stored = _plain(self._nodes.values(self._nodes.member(node, "values")))
            mask = self._nodes.values(self._nodes.member(node, "mask"))
            exact = values.dtype != object and fits_a_float(values)
            masked = np.where(mask, np.nan, values) if exact else np.where(mask, "", as_text(values))
            return masked, replace(stored, nullable=True)
        if isinstance(node, h5py.Dataset) and node.ndim == 1 and node.dtype.kind in "biufSO":
            return _plain(self._nodes.values(node))
        return None


def _plain(values: np.ndarray) -> _Column:
    values = values if values.dtype.kind in "biuf" else as_text(values)
    return values, ColumnType(values.dtype)


def _categorical(codes: np.ndarray, categories: _Column, ordered: bool) -> _Column:
    texts = tuple(as_text(categories[0].ravel()))
    return text_array([*texts, ""])[codes], ColumnType(categories[1].dtype, texts, ordered)  # -1 is a gap
