"""HDF5 groups and datasets as variables. Nothing here follows a link out of the file."""

import math
import zlib
from collections.abc import Container, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import h5py
import numpy as np
from h5py.h5z import FILTER_DEFLATE, FILTER_FLETCHER32, FILTER_SHUFFLE

from featsel.compute.memory import require_memory
from featsel.data.dataset import ColumnType
from featsel.data.matrix import Matrix
from featsel.errors import FeatselError, one_line
from featsel.io.cells import as_text, decode_categories
from featsel.io.formats.disk import DiskMatrix, checked_sparse, raw_part
from featsel.io.formats.guards import allow_time_for, check_declared_size
from featsel.io.formats.variables import Variable, unusable
from featsel.io.source import Source
from featsel.io.table import COMPLEX, fits_a_float, table_of_records

Column = tuple[np.ndarray, ColumnType]
_SMALL_BYTES = 2**20
LINKED = "links to another file, which is never followed; read that file, or copy the data into this one"
_CHECKSUM_BYTES = 4
_LARGEST_TRIAL = 2**22


class Nodes:
    """Reads the groups and datasets of one file, and checks each before its values are loaded."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def members(self, group: h5py.Group) -> Iterator[tuple[str, Any]]:
        """Each member's name and object, or its link where that is not a hard one."""
        for name in group:
            link = group.get(name, getlink=True)
            yield name, group[name] if isinstance(link, h5py.HardLink) else link

    def member(self, group: h5py.Group, name: str) -> Any:
        """The group's member of this name. A link is refused."""
        if isinstance(group.get(name, getlink=True), h5py.ExternalLink | h5py.SoftLink):
            raise FeatselError(f"{self.source.name}: {name!r} in {group.name!r} {LINKED}")
        return group[name]

    def values(self, dataset: h5py.Dataset) -> np.ndarray:
        """A whole dataset, in memory."""
        # HDF5 searches the whole file for the name of a dataset that a reference led to, as to a MATLAB cell.
        if (problem := storage_problem(dataset)) or dataset.nbytes > _SMALL_BYTES:
            what = f"{self.source.name}: {dataset.name!r}"
            if problem:
                raise FeatselError(f"{what} {problem}")
            check_declared_size(dataset.nbytes, what, self.source.path)
            require_memory(dataset.nbytes, what)
        allow_time_for(dataset.nbytes)
        _check_chunks(dataset)
        if dataset.dtype.hasobject or not (stored := dataset.id.get_type()).detect_class(h5py.h5t.BITFIELD):
            return np.asarray(dataset[()])
        # HDF5 will not convert the bit fields in which PyTables keeps booleans, so they are read as stored.
        if stored.get_size() != dataset.dtype.itemsize:
            raise ValueError("a type of unexpected size")
        values = np.empty(dataset.shape, dataset.dtype)
        dataset.id.read(h5py.h5s.ALL, h5py.h5s.ALL, values, stored)
        return values

    def vectors(self, group: h5py.Group, names: Container[str] | None = None) -> dict[str, np.ndarray]:
        """The members that are columns of numbers or text, or only those with these names."""
        found = {
            name: self.column(node) for name, node in self.members(group) if names is None or name in names
        }
        return {name: column[0] for name, column in found.items() if column}

    def column(self, node: Any) -> Column | None:
        """A column as AnnData stores one: plain, with a mask of gaps, or as codes. None for anything else."""
        if isinstance(node, h5py.Dataset):
            return plain_column(self.values(node)) if node.ndim == 1 and node.dtype.kind in "biufSO" else None
        if isinstance(node, h5py.Group) and "codes" in node:
            return self.coded(self.member(node, "codes"), self.member(node, "categories"), node)
        if not isinstance(node, h5py.Group) or set(node) != {"values", "mask"}:
            return None
        values, stored = plain_column(self.values(self.member(node, "values")))
        mask = self.values(self.member(node, "mask"))
        exact = values.dtype != object and fits_a_float(values)
        masked = np.where(mask, np.nan, values) if exact else np.where(mask, "", as_text(values))
        return masked, replace(stored, nullable=True)

    def coded(self, codes: h5py.Dataset, categories: Any, owner: Any) -> Column | None:
        """A categorical column. `owner` is the node that says whether its categories are ordered."""
        found = self.column(categories)
        return found and categorical_column(self.values(codes), found, bool(owner.attrs.get("ordered")))

    def dataset(self, dataset: h5py.Dataset, flipped: bool = False) -> Variable:
        """The dataset as a variable. `flipped` is for MATLAB, which stores the axes in reverse."""
        if dataset.shape is None:
            return unusable("is empty")
        dtype, shape = dataset.dtype, dataset.shape[::-1] if flipped else dataset.shape
        if problem := _problem(dataset):
            return unusable(problem, shape, "numbers")
        if dtype.names:
            shape = dataset.size, len(dtype.names)
            return Variable("table", shape, lambda: table_of_records(self.values(dataset)))
        if h5py.check_string_dtype(dtype):
            return Variable("text", shape, partial(self.values, dataset))
        if dtype.kind not in "biuf":
            return unusable("holds neither numbers nor text", shape)
        if len(shape) != 2:
            return Variable("numbers", shape, partial(self.values, dataset))
        if (offset := _raw_offset(dataset)) is None:
            part = partial(_dense_part, self.source.path, dataset.name)
        else:
            part = partial(raw_part, self.source.path, offset, dtype, dataset.shape)
        matrix = DiskMatrix(part, dataset.shape, dtype.itemsize, dataset.chunks or (1, 1), flipped=flipped)
        return Variable("numbers", shape, partial(self._checked, matrix, dataset))

    def sparse(
        self, group: h5py.Group, keys: tuple[str, ...], shape: tuple[int, ...], flipped: bool
    ) -> Variable:
        """The matrix whose values, indices and pointers `keys` name. `shape` has the pointers' axis first."""
        data, indices, pointers = (self.member(group, key) for key in keys)
        seen = shape[::-1] if flipped else shape
        if problem := _problem(data) or _problem(indices) or _problem(pointers):
            return unusable(problem, seen, "numbers")
        if pointers.shape != (shape[0] + 1,) or data.shape != indices.shape:
            return unusable("is a damaged sparse matrix: its parts differ in length", seen, "numbers")
        part = partial(_sparse_part, self.source.path, (data.name, indices.name, pointers.name), shape)
        starts = partial(_dense_part, self.source.path, pointers.name)
        matrix = DiskMatrix(
            part, shape, data.dtype.itemsize, entries=data.size, pointers=starts, flipped=flipped
        )
        return Variable("numbers", seen, partial(self._checked, matrix, data, indices, pointers))

    def _checked(self, matrix: DiskMatrix, *datasets: h5py.Dataset) -> DiskMatrix:
        n, d = matrix.shape
        for dataset in datasets:
            what = f"{self.source.name}: the {n:,} × {d:,} matrix in {dataset.name!r}"
            declared = math.prod(side or 1 for side in dataset.shape) * dataset.dtype.itemsize
            check_declared_size(declared, what, self.source.path)
            _check_chunks(dataset)
        return matrix


def plain_column(values: np.ndarray) -> Column:
    """A column of numbers, or else of text."""
    values = values if values.dtype.kind in "biuf" else as_text(values)
    return values, ColumnType(values.dtype)


def categorical_column(codes: np.ndarray, categories: Column, ordered: bool) -> Column:
    """A column of the text of each code."""
    texts = tuple(as_text(categories[0].ravel()))
    return decode_categories(texts, codes), ColumnType(categories[1].dtype, texts, ordered)


def text_attribute(node: Any, name: str) -> str:
    """An attribute as text, or empty text if it is absent."""
    value = node.attrs.get(name, "")
    value = value.ravel()[0] if isinstance(value, np.ndarray) and value.size == 1 else value
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def storage_problem(dataset: h5py.Dataset) -> str:
    """Why the dataset's values cannot be read, to follow its name. Empty if they can."""
    properties = dataset.id.get_create_plist()
    if properties.get_external_count() or properties.get_layout() == h5py.h5d.VIRTUAL:
        return LINKED
    for code, _, _, name in map(properties.get_filter, range(properties.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            return f"is packed with {one_line(name.decode('latin-1')) or code}; save it with gzip or unpacked"
    return ""


def _raw_offset(dataset: h5py.Dataset) -> int | None:
    """Where the values lie in one piece, just as numpy holds them, so that reading needs no HDF5."""
    whole = dataset.nbytes == dataset.id.get_storage_size() > 0
    ordinary = dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype)
    return dataset.id.get_offset() if whole and ordinary else None


def _problem(dataset: h5py.Dataset) -> str:
    is_complex = dataset.dtype.kind == "c" or dataset.dtype.names == ("real", "imag")
    return COMPLEX if is_complex else storage_problem(dataset)


def _dense_part(path: str, name: str, *spans: slice) -> np.ndarray:
    with h5py.File(path, "r") as file:
        return file[name][spans]


def _sparse_part(
    path: str, names: tuple[str, ...], shape: tuple[int, ...], rows: slice, columns: slice
) -> Matrix:
    from scipy import sparse

    span = range(shape[0])[rows]
    with h5py.File(path, "r") as file:
        data, indices, pointers = (file[name] for name in names)
        starts = pointers[span.start : span.stop + 1].astype(np.int64)
        entries = slice(int(starts[0]), int(starts[-1]))
        values, places = data[entries], indices[entries]
    if places.size and not 0 <= places.min() <= places.max() < shape[1]:
        raise ValueError("a sparse index is out of range")
    index = np.int32 if max(*shape, abs(starts).max()) < 2**31 else np.int64
    dtype = np.float32 if values.dtype == np.float16 else values.dtype.newbyteorder("=")
    values, places = values.astype(dtype, copy=False), places.astype(index, copy=False)
    parts = values, places, (starts - starts[0]).astype(index)
    return checked_sparse(sparse.csr_array(parts, shape=(len(span), shape[1])))


def _check_chunks(dataset: h5py.Dataset) -> None:
    """Compare each chunk's size in the index, and the first one's unpacked size, with the declared shape.

    HDF5 trusts what a file says of its chunks, and reads past their end where that is wrong.
    """
    if not dataset.chunks or dataset.dtype.hasobject:
        return
    properties = dataset.id.get_create_plist()
    filters = [properties.get_filter(at)[0] for at in range(properties.get_nfilters())]
    expected = math.prod(dataset.chunks) * dataset.id.get_type().get_size()
    first: list[Any] = []

    def is_wrong(chunk: Any) -> bool | None:
        applied = {code for at, code in enumerate(filters) if not chunk.filter_mask >> at & 1}
        size = chunk.size - _CHECKSUM_BYTES * (FILTER_FLETCHER32 in applied)
        packers = applied - {FILTER_SHUFFLE, FILTER_FLETCHER32}
        if not first and packers == {FILTER_DEFLATE}:
            first.append(chunk)
        return (size <= 0 if packers else size != expected) or None  # None goes on to the next

    allow_time_for(dataset.nbytes / max(expected, 1) * 8)
    if dataset.id.chunk_iter(is_wrong):
        raise ValueError(f"a chunk of {dataset.name!r} has the wrong size")
    if first and first[0].size < _LARGEST_TRIAL:
        packed = dataset.id.read_direct_chunk(first[0].chunk_offset)[1]
        if len(zlib.decompressobj().decompress(packed, expected)) < expected:
            raise ValueError(f"the chunks of {dataset.name!r} are smaller than it declares")
