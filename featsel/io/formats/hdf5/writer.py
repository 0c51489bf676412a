"""Writing HDF5, a chunk at a time."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import h5py
import numpy as np

from featsel.data.matrix import Matrix, is_sparse, to_dense
from featsel.io.formats.arrays.export import Export, table_variables
from featsel.io.formats.hdf5.layouts import SPARSE_PARTS
from featsel.io.output import atomic_path
from featsel.io.table import Table

_CHUNK_BYTES = 2**18
_METADATA_BYTES = 2**17
_BYTES_PER_STRING = 96


def write(tables: Iterable[Table], path: str) -> None:
    export = Export(tables)
    with created(path) as file:
        write_matrix(file, export.matrices())
        for name, value in export.variables().items():
            store(file, name, value)


def write_table(columns: dict[str, Any], path: str) -> None:
    with created(path) as file:
        for name, value in table_variables(columns).items():
            store(file, name, value)


def write_matrix(file: h5py.File, matrices: Iterator[Matrix]) -> int:
    """Write these runs of rows as X, and count the rows."""
    first = next(matrices)
    if not first.shape[1]:  # every feature is a category, and HDF5 has no chunks without width
        rows = first.shape[0] + sum(x.shape[0] for x in matrices)
        return len(store(file, "X", np.empty((rows, 0))))
    return (_write_sparse if is_sparse(first) else _write_dense)(file, chain([first], matrices))


@contextmanager
def created(path: str) -> Iterator[h5py.File]:
    with atomic_path(path) as temporary:
        _grow(temporary, _METADATA_BYTES)
        with h5py.File(temporary, "w", track_order=True) as file:
            yield file
            size = file.id.get_filesize()
        os.truncate(temporary, size)


@contextmanager
def reserved(file: h5py.File, size: int) -> Iterator[None]:
    """Claim the disk space before HDF5 writes there: after a failed write, the library crashes."""
    _grow(file.filename, file.id.get_filesize() + size + size // 64 + _METADATA_BYTES)
    yield
    file.flush()


def _grow(path: str, size: int) -> None:
    with open(path, "ab") as stream:
        stream.write(bytes(max(size - stream.tell(), 0)))


def store(group: h5py.Group, name: str, value: Any) -> h5py.Dataset:
    """Write an array of numbers, an array of str objects, or one str."""
    values = np.asarray(value, dtype=object if isinstance(value, str) else None)
    size, dtype = values.nbytes, values.dtype
    if dtype.hasobject:
        size = sum(_BYTES_PER_STRING + 2 * len(text.encode()) for text in values.flat)
        dtype = h5py.string_dtype()
    with reserved(group.file, size):
        return group.create_dataset(name, data=values, dtype=dtype)


def _write_dense(file: h5py.File, matrices: Iterable[Matrix]) -> int:
    for x in matrices:
        _append(file, "X", to_dense(x))
    return len(file["X"])


def _write_sparse(file: h5py.File, matrices: Iterable[Matrix]) -> int:
    """Write a CSR matrix as AnnData stores one."""
    group, rows, entries = file.create_group("X"), 0, 0
    _append(group, "indptr", np.zeros(1, np.int64))
    for x in matrices:
        x = x.tocsr().sorted_indices()
        parts = x.data, x.indices, x.indptr[1:].astype(np.int64) + entries
        for name, values in zip(SPARSE_PARTS, parts, strict=True):
            _append(group, name, values)
        rows, entries = rows + x.shape[0], entries + x.nnz
    group.attrs.update(
        {"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": (rows, x.shape[1])}
    )
    return rows


def _append(group: h5py.Group, name: str, values: np.ndarray) -> None:
    if name not in group:
        _create(group, name, values, values.dtype)
    elif not np.can_cast(values.dtype, group[name].dtype):
        _widen(group, name, np.result_type(values.dtype, group[name].dtype))
    dataset = group[name]
    start = len(dataset)
    with reserved(group.file, (values.size + math.prod(dataset.chunks)) * dataset.dtype.itemsize):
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
