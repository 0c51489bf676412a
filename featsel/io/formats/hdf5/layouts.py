"""The variables of an HDF5 file. A group that holds one matrix, column or pandas frame is one variable."""

import pickletools
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial, reduce

import h5py
import numpy as np

from featsel.errors import FeatselError, some_of
from featsel.io.cells import as_text, decode_categories
from featsel.io.formats.hdf5.nodes import LINKED, Nodes, text_attribute
from featsel.io.formats.unsupported import OCTAVE, refusal
from featsel.io.formats.variables import Variable, Variables, unusable
from featsel.io.table import Table, table_of

SPARSE_PARTS = ("data", "indices", "indptr")
_PICKLED_NONE = "N."
_LITERAL = re.compile(r"(SHORT_)?(BIN)?(UNICODE|INT[12]?)|LONG|FLOAT")
"""The opcodes of a pickle whose argument is a text or a number."""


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
    """Every variable in the file by its path, and by any soft link to it."""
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
    if "OCTAVE_NEW_FORMAT" in group.attrs:
        raise refusal(OCTAVE, nodes.source.name)
    keys = set(group)
    if keys.issuperset(SPARSE_PARTS):
        return _sparse(group, nodes)
    if keys in ({"codes", "categories"}, {"values", "mask"}):
        shape = nodes.member(group, "codes" if "codes" in keys else "values").shape
        return Variable("text", shape, lambda: as_text(nodes.column(group)[0]))  # type: ignore[index]
    return _pandas_frame(group, nodes) if "pandas_type" in group.attrs else None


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


def _pandas_frame(group: h5py.Group, nodes: Nodes) -> Variable | None:
    """What to_hdf wrote. pandas' own reader unpickles, which runs code, so h5py reads it."""
    kind = text_attribute(group, "pandas_type")
    if kind == "series" and "values" in group:
        return _series(group, nodes)
    if kind == "frame" and "axis0" in group:
        rows = nodes.member(group, "axis1" if "axis1" in group else "axis1_label0").size
        return Variable("table", (rows, nodes.member(group, "axis0").size), partial(_fixed, group, nodes))
    if text_attribute(group, "table_type") == "appendable_series":
        return _appendable_series(group, nodes)
    if text_attribute(group, "table_type") == "appendable_frame":
        shape = nodes.member(group, "table").size, len(_pickled_list(group, "non_index_axes")) - 1
        return Variable("table", shape, partial(_appendable, group, nodes))
    if kind.startswith(("frame", "series")):
        return unusable("is a pandas frame with a MultiIndex; flatten it first", (2, 2), "table")
    return None


def _series(group: h5py.Group, nodes: Nodes) -> Variable:
    node = nodes.member(group, "values")
    if node.dtype.kind == "O":
        return unusable("holds text that pandas pickled; save it with format='table'", (2,), "numbers")
    return replace(nodes.dataset(node), index=partial(_stored, group, nodes, "index"))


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
            stored = decode_categories(as_text(categories), stored)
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
        with_unit = kind.split(",")[0].removesuffix("]") + "]" if "[" in kind else f"{kind}[ns]"
        return values.view(with_unit).astype(str)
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
    return [str(argument) for opcode, argument, _ in opcodes if _LITERAL.fullmatch(opcode.name)]
