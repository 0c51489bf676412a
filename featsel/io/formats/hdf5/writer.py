"""Writing HDF5 and AnnData's .h5ad, a run of rows at a time."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import h5py
import numpy as np

from featsel.data.dataset import ColumnType, Kind, named_targets
from featsel.data.matrix import Matrix, is_sparse, to_dense
from featsel.io.cells import as_text, text_array, tidy_labels, to_numbers
from featsel.io.formats.export import Export, table_variables
from featsel.io.formats.hdf5.layouts import SPARSE_PARTS
from featsel.io.names import distinct
from featsel.io.output import atomic_path
from featsel.io.table import ROLES_KEY, Annotations, DeclaredRoles, SideColumns, Table

_Annotation = tuple[str, np.ndarray, ColumnType]
_CHUNK_BYTES = 2**18
_METADATA_BYTES = 2**17
_BYTES_PER_STRING = 96


def write(tables: Iterable[Table], path: str) -> None:
    """Write the matrix as X, and the other columns as datasets beside it."""
    export = Export(tables)
    with _created(path) as file:
        _write_matrix(file, export.runs())
        for name, value in export.variables().items():
            _store(file, name, value)


def write_table(columns: dict[str, Any], path: str) -> None:
    """Write each named column as a dataset."""
    with _created(path) as file:
        for name, value in table_variables(columns).items():
            _store(file, name, value)


def _write_matrix(file: h5py.File, tables: Iterable[Table]) -> int:
    """Write the numbers as X, and count the rows."""
    first = next(matrices := (table.x for table in tables))
    if not first.shape[1]:  # every feature is a category, and HDF5 has no chunks without width
        rows = first.shape[0] + sum(x.shape[0] for x in matrices)
        return len(_store(file, "X", np.empty((rows, 0))))
    if is_sparse(first):
        return _write_sparse(file.create_group("X"), chain([first], matrices))
    for x in chain([first], matrices):
        _append(file, "X", to_dense(x))
    return len(file["X"])


@contextmanager
def _created(path: str) -> Iterator[h5py.File]:
    with atomic_path(path) as temporary:
        _grow(temporary, _METADATA_BYTES)
        # Nobody else knows this file, and on Windows a lock would shut `_grow` out.
        with h5py.File(temporary, "w", track_order=True, locking=False) as file:
            yield file
            size = file.id.get_filesize()
        os.truncate(temporary, size)


@contextmanager
def _reserved(file: h5py.File, size: int) -> Iterator[None]:
    """Claim the disk space before HDF5 writes there: after a failed write, the library crashes."""
    _grow(file.filename, file.id.get_filesize() + size + size // 64 + _METADATA_BYTES)
    yield
    file.flush()


def _grow(path: str, size: int) -> None:
    with open(path, "ab") as stream:
        stream.write(bytes(max(size - stream.tell(), 0)))


def _store(group: h5py.Group, name: str, value: Any) -> h5py.Dataset:
    """Write an array of numbers, an array of str objects, or one str."""
    values = np.asarray(value, dtype=object if isinstance(value, str) else None)
    size, dtype = values.nbytes, values.dtype
    if dtype.hasobject:
        size = sum(_BYTES_PER_STRING + 2 * len(text.encode()) for text in values.flat)
        dtype = h5py.string_dtype()
    with _reserved(group.file, size):
        return group.create_dataset(name, data=values, dtype=dtype)


def _write_sparse(group: h5py.Group, matrices: Iterable[Matrix]) -> int:
    """Write a CSR matrix as AnnData stores one."""
    rows = entries = 0
    _append(group, "indptr", np.zeros(1, np.int64))
    for x in matrices:
        x = x.tocsr().sorted_indices()
        parts = x.data, x.indices, x.indptr[1:].astype(np.int64) + entries
        for name, values in zip(SPARSE_PARTS, parts, strict=True):
            _append(group, name, values)
        rows, entries = rows + x.shape[0], entries + x.nnz
    _mark(group, "csr_matrix").attrs["shape"] = rows, x.shape[1]
    return rows


def _append(group: h5py.Group, name: str, values: np.ndarray) -> None:
    if name not in group:
        _create(group, name, values, values.dtype)
    elif not np.can_cast(values.dtype, group[name].dtype):
        _widen(group, name, np.result_type(values.dtype, group[name].dtype))
    dataset = group[name]
    start = len(dataset)
    with _reserved(group.file, (values.size + math.prod(dataset.chunks)) * dataset.dtype.itemsize):
        dataset.resize(start + len(values), axis=0)
        dataset[start:] = values


def _create(group: h5py.Group, name: str, like: Any, dtype: np.dtype) -> None:
    row = like.shape[1:]
    rows = max(1, min(max(len(like), 256), _CHUNK_BYTES // (dtype.itemsize * (row[0] if row else 1))))
    group.create_dataset(name, (0, *row), dtype, maxshape=(None, *row), chunks=(rows, *row))


def _widen(group: h5py.Group, name: str, dtype: np.dtype) -> None:
    """A later chunk needs a wider type, as when gaps in float32 are filled. HDF5 would round it silently."""
    narrow = group.pop(name)
    _create(group, name, narrow, dtype)
    for part in narrow.iter_chunks() if len(narrow) else ():
        _append(group, name, narrow[part])


def write_h5ad(tables: Iterable[Table], path: str) -> None:
    """Write an AnnData, as its specification of elements lays down."""
    export, copied = Export(tables), []

    def runs() -> Iterator[Table]:
        for table in export.runs():
            copied.append(table.copy(slice(None)).values() if table.copy else ())
            yield table

    with _created(path) as file:
        rows = _write_matrix(file, runs())
        _mark(file, "anndata")
        if isinstance(file["X"], h5py.Dataset):
            _mark(file["X"], "array")
        side = export.side()
        ids = as_text(np.arange(rows)) if side.ids is None else side.ids
        roles = _write_obs(file, ids, side, export.outline.obs or Annotations())
        _write_var(file, export.number_names, export.outline.var)
        for name in ("layers", "obsm", "obsp", "varm", "varp", "uns"):
            _mark(file.create_group(name), "dict")
        for parts in zip(*copied, strict=True):
            names, values, kept = zip(*parts, strict=True)
            _write_embedding(file["obsm"], names[0], values[0], np.concatenate(kept), ids)
        _mark(_store(file["uns"], ROLES_KEY, roles.to_json()), "string")


def _write_embedding(obsm: h5py.Group, name: str, values: Any, rows: np.ndarray, ids: np.ndarray) -> None:
    if isinstance(values, Annotations):
        columns = [(key, each[rows], values.types[key]) for key, each in values.columns.items()]
        _write_frame(obsm, name, ids, values.index_name, columns)
    elif is_sparse(values):
        _write_sparse(obsm.create_group(name), [values.tocsr()[rows]])
    else:
        _write_array(obsm, name, values[rows])


def _write_obs(file: h5py.File, ids: np.ndarray, side: SideColumns, obs: Annotations) -> DeclaredRoles:
    """The carried columns and the label, with those that came from an AnnData first, as it had them."""
    columns = []
    for name, values in side.carried.items():
        is_factor = side.kinds.get(name) in (Kind.CATEGORY, Kind.SUBJECT)
        columns.append((name, values, obs.types.get(name) or _type_of(values, is_factor)))
    for name, values in named_targets(side.labels, side.label_name).items():
        fits = name in obs.types and _holds(obs.types[name], values)
        columns.append((name, values, obs.types[name] if fits else _type_of(values, True)))
    targets = distinct(str(name) for name, *_ in columns)[len(side.carried) :]
    kinds = {name: side.kinds.get(name, Kind.TEXT) for name in side.carried}
    roles = DeclaredRoles(targets, side.id_name, kinds)
    keys, places = list(obs_keys(roles).values()), {name: at for at, name in enumerate(obs.types)}
    order = sorted(range(len(columns)), key=lambda at: places.get(columns[at][0], len(places)))
    index_name = obs.index_name if side.id_name == "id" else side.id_name
    _write_frame(file, "obs", ids, index_name, [(keys[at], *columns[at][1:]) for at in order])
    return roles


def _write_var(file: h5py.File, names: list[str], var: Annotations) -> None:
    columns = []
    for name, cells in var.columns.items():
        items = cells.tolist()
        if items.count(None) == len(items):  # these are new features, such as an encoder's
            continue
        is_number = all(isinstance(item, int | float) for item in items)
        values = np.array(items) if is_number else as_text(text_array(items))
        stored = None if name in ("rank", "score") and is_number else var.types.get(name)
        columns.append((name, values, stored or _type_of(values, False)))
    keys = distinct(_key(name) for name, *_ in columns)
    named = [(key, *column[1:]) for key, column in zip(keys, columns, strict=True)]
    _write_frame(file, "var", text_array(names), var.index_name, named)


def _type_of(values: np.ndarray, is_factor: bool) -> ColumnType:
    return ColumnType(values.dtype, () if is_factor and values.dtype == object else None)


def _holds(stored: ColumnType, labels: np.ndarray) -> bool:
    """Whether the type loses nothing of the labels, which --labels may have put in a column's place."""
    if stored.dtype.kind == "O":
        return True
    if labels.dtype == object:
        return {*(stored.categories or ()), ""}.issuperset(labels.tolist())
    known = labels[~np.isnan(labels)]
    with np.errstate(all="ignore"):
        return np.array_equal(known.astype(stored.dtype), known)


def _key(name: str) -> str:
    """A heading that HDF5 and anndata accept: to them a slash parts groups."""
    return f"{name}_" if name in ("", ".", "_index") else name.replace("/", "_")


def obs_keys(roles: DeclaredRoles) -> dict[str, str]:
    """The key in `obs` of each column that has a role. The roles keep the headings as they were."""
    headings = [*roles.kinds, *roles.label]
    return dict(zip(headings, distinct(map(_key, headings)), strict=True))


def _write_frame(
    parent: h5py.Group, name: str, index: np.ndarray, index_name: str, columns: list[_Annotation]
) -> None:
    keys = [key for key, *_ in columns]
    index_key = _key(index_name) if index_name and _key(index_name) not in keys else "_index"
    with _reserved(parent.file, sum(64 + 4 * len(key) for key in keys)):
        frame = _mark(parent.create_group(name, track_order=True), "dataframe")
        frame.attrs["_index"] = index_key
        frame.attrs.create("column-order", keys, dtype=h5py.string_dtype())
    _write_array(frame, index_key, index)
    for key, values, stored in columns:
        if stored.categories is not None:
            _write_categorical(frame, key, as_text(values), stored)
        else:
            _write_column(frame, key, values, stored)


def _write_categorical(frame: h5py.Group, key: str, texts: np.ndarray, stored: ColumnType) -> None:
    known = list(stored.categories or ())
    # A label arrives tidied: the category 1.0 as 1.
    codes = {text: at for at, text in enumerate(as_text(tidy_labels(text_array(known))))}
    codes |= {text: at for at, text in enumerate(known)} | {"": -1}
    new = sorted(set(texts.tolist()) - codes.keys())
    codes |= {text: at for at, text in enumerate(new, len(known))}
    group = _mark(frame.create_group(key), "categorical")
    group.attrs["ordered"] = stored.ordered
    dtype = np.min_scalar_type(-1 - len(known) - len(new))
    _write_array(group, "codes", np.array([codes[text] for text in texts.tolist()], dtype))
    _write_column(group, "categories", text_array([*known, *new]), ColumnType(stored.dtype))


def _write_column(group: h5py.Group, key: str, values: np.ndarray, stored: ColumnType) -> None:
    if stored.dtype.kind == "O":
        values = as_text(values)
    elif values.dtype == object:
        values = _numbers(values, stored.dtype)
    gaps = values == "" if values.dtype == object else np.isnan(values)
    encoding = {"O": "string-array", "b": "boolean", "i": "integer", "u": "integer"}.get(stored.dtype.kind)
    if encoding and (stored.nullable or (values.dtype != object and gaps.any())):
        pair = _mark(group.create_group(key), f"nullable-{encoding}")
        filled = values if values.dtype == object else np.where(gaps, 0, values).astype(stored.dtype)
        _write_array(pair, "values", filled)
        _write_array(pair, "mask", gaps)
    else:
        _write_array(group, key, values.astype(stored.dtype))


def _numbers(texts: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Integers are not parsed as floats, which would round a long one."""
    if dtype.kind in "iu" and all(text.removeprefix("-").isdigit() for text in texts):
        return texts.astype(dtype)
    return np.array(to_numbers(texts.tolist(), "."), np.float64)


def _write_array(group: h5py.Group, key: str, values: np.ndarray) -> None:
    _mark(_store(group, key, values), "string-array" if values.dtype == object else "array")


def _mark(node: h5py.HLObject, encoding: str) -> h5py.HLObject:
    version = "0.1.0" if encoding.startswith(("anndata", "dict", "csr", "nullable")) else "0.2.0"
    node.attrs.update({"encoding-type": encoding, "encoding-version": version})
    return node
