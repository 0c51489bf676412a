"""The variables of an HDF5 file, with each group that holds one matrix, column or frame seen as one."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from functools import partial

import h5py
import numpy as np

from featsel.io.cells import as_text, text_array
from featsel.io.formats.hdf5.frames import pandas_frame
from featsel.io.formats.hdf5.nodes import LINKED, Nodes, text_attribute
from featsel.io.formats.variables import Variable, Variables, unusable

SPARSE_PARTS = ("data", "indices", "indptr")


def flat_variables(file: h5py.File, nodes: Nodes) -> Variables | None:
    """The variables of a file of fixed-size arrays with no groups, and None for any other file.

    Such a file needs no child process: it is on damaged text and attributes that HDF5 crashes and spins.
    """
    variables = {}
    for name, node in nodes.members(file):
        if not isinstance(node, h5py.Dataset) or node.dtype.kind not in "biufS" or name in SPARSE_PARTS[1:]:
            return None
        variables[name] = nodes.dataset(node)
    return variables


def hdf5_variables(file: h5py.File, nodes: Nodes) -> Variables:
    aliases: dict[str, str] = {}
    variables = dict(_walk(file, "", nodes, aliases, set()))
    for alias, target in aliases.items():
        if target in variables:
            variables.setdefault(alias, variables[target])
    return variables


def _walk(
    group: h5py.Group, path: str, nodes: Nodes, aliases: dict[str, str], seen: set[h5py.Group]
) -> Iterator[tuple[str, Variable]]:
    seen.add(group)  # groups can hold each other
    whole = _composite(group, nodes)
    if whole:
        yield path or "X", whole
        if "pandas_type" in group.attrs:
            return
    for key, node in nodes.members(group):
        name = posixpath.join(path, key)
        if whole and key in (*SPARSE_PARTS, "shape", "codes", "categories", "values", "mask"):
            continue
        if isinstance(node, h5py.Dataset):
            yield name, nodes.dataset(node)
        elif isinstance(node, h5py.Group) and node not in seen:
            yield from _walk(node, name, nodes, aliases, seen)
        elif isinstance(node, h5py.SoftLink):
            aliases[name] = posixpath.join(f"/{path}", node.path).lstrip("/")
        elif isinstance(node, h5py.ExternalLink):
            yield name, unusable(LINKED, kind="numbers")


def _composite(group: h5py.Group, nodes: Nodes) -> Variable | None:
    keys = set(group)
    if keys.issuperset(SPARSE_PARTS):
        return _sparse(group, nodes)
    if keys == {"codes", "categories"}:
        return Variable("text", nodes.member(group, "codes").shape, partial(_categories, group, nodes))
    if keys == {"values", "mask"}:
        return Variable("text", nodes.member(group, "values").shape, partial(_masked, group, nodes))
    if "pandas_type" in group.attrs:
        return pandas_frame(group, nodes)
    return None


def _sparse(group: h5py.Group, nodes: Nodes) -> Variable:
    declared = group.attrs.get("shape", group.attrs.get("h5sparse_shape"))
    if declared is None and "shape" not in group:
        return unusable("is a sparse matrix without a shape", kind="numbers")
    n, d = map(int, nodes.values(nodes.member(group, "shape")) if declared is None else declared)
    if "barcodes" in group:  # Cell Ranger stores genes × cells by columns, which is cells × genes by rows
        return nodes.sparse(group, SPARSE_PARTS, (d, n), flipped=False)
    order = "".join(text_attribute(group, name) for name in ("encoding-type", "h5sparse_format", "format"))
    if "csr" not in order and "csc" not in order:
        if n == d:
            return unusable(
                "is sparse and square, and does not say whether it is CSR or CSC", (n, d), "numbers"
            )
        order = "csr" if nodes.member(group, "indptr").size == n + 1 else "csc"
    by_columns = "csc" in order
    return nodes.sparse(group, SPARSE_PARTS, (d, n) if by_columns else (n, d), flipped=by_columns)


def _categories(group: h5py.Group, nodes: Nodes) -> np.ndarray:
    node = nodes.member(group, "categories")
    categories = _masked(node, nodes) if isinstance(node, h5py.Group) else as_text(nodes.values(node))
    return text_array([*categories, ""])[nodes.values(nodes.member(group, "codes"))]  # -1 is no category


def _masked(group: h5py.Group, nodes: Nodes) -> np.ndarray:
    values, mask = (nodes.values(nodes.member(group, key)) for key in ("values", "mask"))
    return np.where(mask, "", as_text(values))
