"""Reading Parquet. Its columns of numbers stay on disk, and its other columns are held as text."""

from __future__ import annotations

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from featsel.compute.memory import require_memory
from featsel.data.dataset import Kind
from featsel.errors import some_of
from featsel.io.cells import as_text, text_array
from featsel.io.formats.arrays.disk import DiskMatrix, opened
from featsel.io.formats.arrays.guards import check_declared_size, decoding
from featsel.io.formats.parquet.rows import read_part
from featsel.io.formats.parquet.writer import write, write_table
from featsel.io.formats.protocol import Codec, FileSettings, Request
from featsel.io.names import distinct, tidy
from featsel.io.source import Source
from featsel.io.table import ROLES_KEY, DeclaredRoles, Table, fits_a_float

_PANDAS_INDEX = "__index_level_0__"


def read(source: Source, settings: FileSettings, request: Request) -> Table:
    """The columns of numbers as a matrix that may stay on disk, and the other columns in memory."""
    with source.on_disk() as source:
        with decoding(source.name), pq.ParquetFile(source.path) as file:
            fields, nested = _fields(file)
            names, declared = [_heading(field) for field in fields], _declared_roles(file)
            outline = Table(
                np.empty((0, len(names))),
                names,
                source=source.name,
                caveats=(f"left out {some_of(nested)}, whose cells hold lists or records",) if nested else (),
                is_matrix=declared.width == len(names),
                declared=declared,
            )
            apart = {at for at, name in enumerate(names) if name in declared.kinds or request.cells_only}
            apart |= set() if settings.transpose else request.keep_apart(outline)
            table = _filled(outline, file, fields, apart, source)
        return opened(table.turned() if settings.transpose else table, source, request)


def _fields(file: pq.ParquetFile) -> tuple[list[pa.Field], list[str]]:
    """The plain columns, with pandas' index first as in a CSV file, and the names of the nested ones."""
    schema = file.schema_arrow
    if distinct(schema.names) != schema.names:
        raise ValueError("two columns have one name")
    index = _pandas_index(file)
    plain = [field for field in schema if not pa.types.is_nested(field.type)]
    nested = [field.name for field in schema if pa.types.is_nested(field.type)]
    return sorted(plain, key=lambda field: field.name not in index), nested


def _heading(field: pa.Field) -> str:
    return "" if field.name == _PANDAS_INDEX else tidy(field.name)


def _pandas_index(file: pq.ParquetFile) -> list[str]:
    described = json.loads((file.metadata.metadata or {}).get(b"pandas", "{}"))
    return [name for name in described.get("index_columns", ()) if isinstance(name, str)]


def _declared_roles(file: pq.ParquetFile) -> DeclaredRoles:
    """The roles that featsel wrote, or those that pandas' index and categoricals imply."""
    schema = file.schema_arrow
    if text := (schema.metadata or {}).get(ROLES_KEY.encode()):
        return DeclaredRoles.parse(text)
    first, *others = [name for name in _pandas_index(file) if name != _PANDAS_INDEX] or [""]
    described = (schema.pandas_metadata or {}).get("columns", ())
    kinds = {each["field_name"]: Kind.CATEGORY for each in described if each["pandas_type"] == "categorical"}
    return DeclaredRoles([], first, kinds | dict.fromkeys(others, Kind.TEXT))


def _filled(
    outline: Table, file: pq.ParquetFile, fields: list[pa.Field], apart: set[int], source: Source
) -> Table:
    """The columns at the positions `apart` are read at once, so that they keep their own types."""
    types = _number_types(file, [field for at, field in enumerate(fields) if at not in apart])
    numeric = {at: field.name for at, field in enumerate(fields) if field.name in types}
    dtype = np.result_type(np.bool_, *{types[name] for name in numeric.values()})
    shape = file.metadata.num_rows, len(numeric)
    part = partial(read_part, source.path, tuple(numeric.values()), shape[0], dtype)
    others = {at: _column(file, field, source) for at, field in enumerate(fields) if at not in numeric}
    return replace(outline, x=DiskMatrix(part, shape, dtype.itemsize, sequential=True), text=others)


def _number_types(file: pq.ParquetFile, fields: list[pa.Field]) -> dict[str, np.dtype]:
    """The type that holds each column of numbers, with its gaps. Integers too long for a float are text."""
    places = {file.schema.column(at).path: at for at in range(file.metadata.num_columns)}
    groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
    types = {}
    for field in fields:
        if pa.types.is_floating(field.type):
            types[field.name] = np.dtype(f"f{field.type.byte_width}")
        elif pa.types.is_decimal(field.type) and (field.type.scale or field.type.precision < 16):
            types[field.name] = np.dtype(np.float64)
        elif pa.types.is_null(field.type):
            types[field.name] = np.dtype(np.float32)
        elif pa.types.is_integer(field.type) or pa.types.is_boolean(field.type):
            noted = [group.column(places[field.name]).statistics for group in groups]
            if all(each and each.has_min_max and each.has_null_count for each in noted):
                gaps = any(each.null_count for each in noted)
                extremes = np.array([value for each in noted for value in (each.min, each.max)], object)
            else:
                column = file.read([field.name]).column(0)
                gaps, extremes = bool(column.null_count), np.asarray(column.drop_null())
            if fits_a_float(extremes):
                whole = np.dtype(field.type.to_pandas_dtype())
                types[field.name] = np.result_type(whole, np.float32) if gaps else whole
    return types


def _column(file: pq.ParquetFile, field: pa.Field, source: Source) -> np.ndarray:
    """One whole column, as numbers where that loses nothing and else as text."""
    what, size = f"{source.name}: the column {field.name!r}", 8 * file.metadata.num_rows
    check_declared_size(size, what, source.path)
    require_memory(size, what)
    column = file.read([field.name]).column(0)
    if pa.types.is_floating(field.type) or (pa.types.is_integer(field.type) and not column.null_count):
        return column.to_numpy()
    if pa.types.is_temporal(field.type):
        column = column.cast(pa.string() if not pa.types.is_duration(field.type) else pa.int64())
    if pa.types.is_boolean(field.type) or isinstance(field.type, pa.BaseExtensionType):
        return as_text(text_array(column.to_pylist()))
    # Each distinct text becomes one Python object, however often it repeats.
    plain = column.cast(field.type.value_type) if pa.types.is_dictionary(field.type) else column
    encoded = plain.combine_chunks().dictionary_encode()
    texts = as_text(text_array([*encoded.dictionary.to_pylist(), ""]))
    return texts[encoded.indices.fill_null(-1).to_numpy()]


CODEC = Codec(read, write=write, write_table=write_table)
