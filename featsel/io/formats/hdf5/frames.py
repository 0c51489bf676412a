"""Frames written by pandas' to_hdf. pandas' own reader unpickles, which runs code, so h5py reads them."""

from __future__ import annotations

import pickletools
from dataclasses import replace
from functools import cache, partial, reduce

import h5py
import numpy as np

from featsel.errors import FeatselError, some_of
from featsel.io.cells import as_text, text_array
from featsel.io.formats.hdf5.nodes import Nodes, text_attribute
from featsel.io.formats.variables import Variable, unusable
from featsel.io.table import Table, table_of

_PICKLED_NONE = "N."
_LITERALS = {
    "UNICODE",
    "BINUNICODE",
    "SHORT_BINUNICODE",
    "INT",
    "LONG",
    "BININT",
    "BININT1",
    "BININT2",
    "FLOAT",
}


def pandas_frame(group: h5py.Group, nodes: Nodes) -> Variable | None:
    kind = text_attribute(group, "pandas_type")
    if kind == "series" and "values" in group:
        return _series(group, nodes)
    if kind == "frame" and "axis0" in group:
        rows = (
            nodes.member(group, "axis1").size
            if "axis1" in group
            else nodes.member(group, "axis1_label0").size
        )
        return Variable("table", (rows, nodes.member(group, "axis0").size), partial(_fixed, group, nodes))
    if text_attribute(group, "table_type") == "appendable_series":
        return _appendable_series(group, nodes)
    if text_attribute(group, "table_type") == "appendable_frame":
        shape = nodes.member(group, "table").size, len(_pickled_list(group, "non_index_axes")) - 1
        return Variable("table", shape, partial(_appendable, group, nodes))
    if kind.startswith(("frame", "series")):
        return Variable(
            "table", (2, 2), lambda: None, "is a pandas frame with a MultiIndex; flatten it first"
        )
    return None


def _series(group: h5py.Group, nodes: Nodes) -> Variable:
    node = nodes.member(group, "values")
    if node.dtype.kind == "O":
        return unusable("holds text that pandas pickled; save it with format='table'", (2,), "numbers")
    return replace(nodes.dataset(node), index=partial(_index, group, nodes))


def _index(group: h5py.Group, nodes: Nodes) -> np.ndarray | None:
    found = _stored(group, nodes, "index")
    return None if found is None else as_text(found)


def _stored(group: h5py.Group, nodes: Nodes, key: str) -> np.ndarray | None:
    """The values of one array of the fixed format. None if it is absent or pickled."""
    node = nodes.member(group, key) if key in group else None
    if not isinstance(node, h5py.Dataset) or node.dtype.kind == "O":
        return None
    return _typed(nodes.values(node), text_attribute(node, "value_type") or text_attribute(node, "kind"))


def _fixed(group: h5py.Group, nodes: Nodes) -> Table:
    values = partial(_stored, group, nodes)

    def names(key: str) -> list[str]:
        found = values(key)
        if found is None:
            raise ValueError("its column names are pickled, which is never loaded")
        return as_text(found).tolist()

    columns: dict[str, np.ndarray] = {}
    for block in range(int(group.attrs["nblocks"])):
        if (stored := values(f"block{block}_values")) is not None:
            columns.update(zip(names(f"block{block}_items"), stored.reshape(len(stored), -1).T, strict=True))
    return _table(values("axis1"), names("axis0"), columns)


def _appendable(group: h5py.Group, nodes: Nodes) -> Table:
    dataset = nodes.member(group, "table")
    records = nodes.values(dataset)
    columns: dict[str, np.ndarray] = {}
    for key in _pickled_list(group, "values_cols"):
        stored = _typed(records[key], text_attribute(dataset, f"{key}_dtype"))
        if text_attribute(dataset, f"{key}_meta") == "category":
            categories = nodes.values(reduce(nodes.member, ("meta", key, "meta", "table"), group))["values"]
            stored = text_array([*as_text(categories), ""])[stored]
        elif stored.dtype.kind == "S":
            # pandas spells a gap among text as nan_rep: the table's or, since pandas 3.1, the column's.
            gap = text_attribute(dataset, f"{key}_nan_rep") or text_attribute(group, "nan_rep")
            stored = stored if gap == _PICKLED_NONE else np.where(stored == gap.encode(), b"", stored)
        names, block = _pickled_list(dataset, f"{key}_kind"), stored.reshape(len(stored), -1).T
        if len(names) != len(block):
            raise FeatselError(
                f"{nodes.source.name}: the column names of {group.name!r} are not plain, distinct text"
            )
        columns.update(zip(names, block, strict=True))
    index = _typed(records["index"], text_attribute(dataset, "index_kind"))
    return _table(index, _pickled_list(group, "non_index_axes")[1:], columns)


def _appendable_series(group: h5py.Group, nodes: Nodes) -> Variable:
    table = cache(partial(_appendable, group, nodes))

    def values() -> np.ndarray:
        return table().x[:, 0] if table().x.shape[1] else table().text[table().width - 1]

    def index() -> np.ndarray:
        return table().text[0] if table().width > 1 else as_text(np.arange(len(table().x)))

    dataset = nodes.member(group, "table")
    is_text = dataset.dtype[-1].base.kind == "S" or "meta" in group
    return Variable("text" if is_text else "numbers", (dataset.size,), values, index=index)


def _typed(values: np.ndarray, kind: str) -> np.ndarray:
    """Times are stored as integers, and must not pass for features."""
    if kind.startswith(("datetime64", "timedelta64")):
        return values.view(
            kind.split(",")[0].removesuffix("]") + "]" if "[" in kind else f"{kind}[ns]"
        ).astype(str)
    return values


def _table(index: np.ndarray | None, order: list[str], columns: dict[str, np.ndarray]) -> Table:
    pickled = [name for name in order if name not in columns]
    notes = (f"left out {some_of(pickled)}, which pandas pickled (to_hdf with format='table' does not)",)
    counting = index is None or np.array_equal(index, np.arange(len(index)))
    ids = [] if index is None or counting else [("", as_text(index))]
    return table_of(
        [*ids, *((name, columns[name]) for name in order if name in columns)], notes if pickled else ()
    )


def _pickled_list(node: h5py.HLObject, name: str) -> list[str]:
    """The literals in a pickled attribute, found by reading its opcodes. Nothing is run."""
    opcodes = pickletools.genops(bytes(node.attrs[name]))
    return [str(argument) for opcode, argument, _ in opcodes if opcode.name in _LITERALS]
