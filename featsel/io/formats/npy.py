"""NumPy's .npy: one matrix, or one table of records."""

import io
import math
import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy_format

from featsel.compute.memory import format_size, require_memory
from featsel.data.matrix import Matrix
from featsel.errors import FeatselError, one_line, some_of
from featsel.io.formats import FileSettings
from featsel.io.formats.disk import DiskMatrix, opened, raw_part
from featsel.io.formats.export import dense_parts
from featsel.io.formats.guards import check_declared_size, damaged, decoding
from featsel.io.formats.protocol import Codec, Request
from featsel.io.formats.variables import Variable, Variables, as_variable, table_of_variables
from featsel.io.names import heading_of
from featsel.io.output import atomic_path
from featsel.io.source import Source
from featsel.io.table import Table, table_of_records

_WIDENED_AT_ONCE = 2**20


def read(source: Source, settings: FileSettings, request: Request) -> Table:
    """The file's one array. Nothing is unpickled."""
    with source.on_disk() as source, decoding(source.name), warnings.catch_warnings(action="ignore"):
        table = table_of_variables(_variables(source), replace(settings, key="array"), request, source.name)
        return opened(table, source, request)


def write(tables: Iterable[Table], path: str) -> None:
    """Write the matrix alone, dense. The header comes last, when the number of rows is known."""
    rows, dtype = 0, None
    with atomic_path(path) as temporary, open(temporary, "r+b") as file:
        for x in chain.from_iterable(dense_parts(_numbers(table, path)) for table in tables):
            if dtype is None:
                dtype = x.dtype
                file.write(_header(dtype, (0, x.shape[1])))
            elif not np.can_cast(x.dtype, dtype):
                dtype = _widen(file, rows * x.shape[1], dtype, np.result_type(dtype, x.dtype))
            file.write(np.ascontiguousarray(x, dtype).data)
            rows += len(x)
        file.seek(0)
        file.write(_header(dtype, (rows, x.shape[1])))


def _numbers(table: Table, path: str) -> Matrix:
    if table.text:
        raise FeatselError(
            f"cannot write {one_line(path)}: .npy holds numbers alone, and would lose the text in "
            f"{some_of([heading_of(table.names, at) for at in table.text])}; write .csv, .parquet or .h5"
        )
    return table.x


def _widen(file: BinaryIO, count: int, narrow: np.dtype, wide: np.dtype) -> np.dtype:
    """Rewrite the values so far, from the end backwards. Filled gaps turn a float32 chunk to float64."""
    offset = file.tell() - count * narrow.itemsize
    for start in reversed(range(0, count, _WIDENED_AT_ONCE)):
        file.seek(offset + start * narrow.itemsize)
        values = np.frombuffer(file.read(min(_WIDENED_AT_ONCE, count - start) * narrow.itemsize), narrow)
        file.seek(offset + start * wide.itemsize)
        file.write(values.astype(wide).data)
    file.seek(offset + count * wide.itemsize)
    return wide


def _header(dtype: np.dtype | None, shape: tuple[int, int]) -> bytes:
    """numpy pads it so that the number of rows can grow in place."""
    header = io.BytesIO()
    fields = {"descr": npy_format.dtype_to_descr(np.dtype(dtype)), "fortran_order": False, "shape": shape}
    npy_format.write_array_header_1_0(header, fields)
    return header.getvalue()


def _variables(source: Source) -> Variables:
    with open(source.path, "rb") as file:
        first_version = npy_format.read_magic(file) == (1, 0)
        read_header = npy_format.read_array_header_1_0 if first_version else npy_format.read_array_header_2_0
        shape, by_columns, dtype = read_header(file, max_header_size=2**22)
        offset = file.tell()
    if dtype.hasobject:
        raise FeatselError(
            f"{source.name} holds pickled objects, which are never loaded; save a numeric array"
        )
    size, present = math.prod(shape) * dtype.itemsize, os.path.getsize(source.path) - offset
    what = f"{source.name}: its {' × '.join(f'{side:,}' for side in shape)} array"
    check_declared_size(max(size, *shape, 0), what, source.path)
    if not 0 <= size <= present or min(shape, default=0) < 0:
        raise damaged(source.name, f"it declares {format_size(size)} and holds {format_size(present)}")
    if len(shape) == 2 and dtype.kind in "biuf" and size:
        stored = shape[::-1] if by_columns else shape
        part = partial(raw_part, source.path, offset, dtype, stored)
        matrix = DiskMatrix(part, stored, dtype.itemsize, flipped=by_columns)
        return {"array": Variable("numbers", shape, lambda: matrix)}
    if len(shape) > 2 and not dtype.names:
        return {"array": Variable("numbers", shape, lambda: None)}
    require_memory(2 * size, what)
    array = np.load(source.path, allow_pickle=False, max_header_size=2**22)
    return {"array": as_variable(table_of_records(array) if dtype.names else array)}


CODEC = Codec(read, write=write)
