"""Apache Parquet, through pyarrow. Its numbers may stay on disk, and its other columns are held as text."""

import json
import os
import pickle
import tempfile
import threading
import weakref
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from featsel.compute.memory import memory_budget, require_memory
from featsel.data.dataset import Kind
from featsel.errors import some_of
from featsel.io.blocks import rows_per_block
from featsel.io.cells import as_text, decode_categories, spell, text_array
from featsel.io.formats import FileSettings
from featsel.io.formats.disk import DiskMatrix, opened
from featsel.io.formats.export import Export, dense_parts, table_variables
from featsel.io.formats.guards import check_declared_size, decoding
from featsel.io.formats.protocol import Codec, Request
from featsel.io.names import distinct, tidy
from featsel.io.output import atomic_path
from featsel.io.source import Source
from featsel.io.table import ROLES_KEY, Cut, DeclaredRoles, Table, fits_a_float

_PANDAS_INDEX = "__index_level_0__"
_MOST_COLUMNS = 256  # Arrow keeps buffers for each column that it reads, however short the column is
_GROUP_ROWS = 2**16
_SHARE_OF_BUDGET = 1 / 8
_last = threading.local()
"""Each thread keeps its reader until a pass ends, since the next run of rows is often in the same group."""


def read(source: Source, settings: FileSettings, request: Request) -> Table:
    """The columns of numbers as a matrix that may stay on disk, and the other columns in memory."""
    with ExitStack() as stack:
        source = (request.resources or stack).enter_context(source.on_disk())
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
        if request.resources:
            table = replace(table, stored=_StoredColumns(source, fields, request.resources))
        return opened(table.turned() if settings.transpose else table, source, request)


def _fields(file: pq.ParquetFile) -> tuple[list[pa.Field], list[str]]:
    """The plain columns, with pandas' index first as in a CSV file, and the names of the nested ones."""
    schema = file.schema_arrow
    if distinct(schema.names) != schema.names:
        raise ValueError("two columns have one name")
    index = [*_pandas_index(file), _PANDAS_INDEX]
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
    kinds |= {field.name: Kind.CATEGORY for field in schema if pa.types.is_dictionary(field.type)}
    return DeclaredRoles([], first, kinds | dict.fromkeys(others, Kind.TEXT))


def _filled(
    outline: Table, file: pq.ParquetFile, fields: list[pa.Field], apart: set[int], source: Source
) -> Table:
    """The columns at the positions `apart` are read at once, so that they keep their own types."""
    types = _number_types(file, [field for at, field in enumerate(fields) if at not in apart])
    numeric = {at: field.name for at, field in enumerate(fields) if field.name in types}
    dtype = np.result_type(np.bool_, *{types[name] for name in numeric.values()})
    shape = file.metadata.num_rows, len(numeric)
    part = partial(_read_part, source.path, tuple(numeric.values()), shape[0], dtype)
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
        elif pa.types.is_decimal(field.type):
            is_long = not field.type.scale and field.type.precision > 15
            if not is_long or not (abs(_numbers(file.read([field.name]).column(0))) >= 2**53).any():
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
    return decode_categories(
        map(spell, encoded.dictionary.to_pylist()), encoded.indices.fill_null(-1).to_numpy()
    )


def _read_part(
    path: str, names: tuple[str, ...], count: int, dtype: np.dtype, rows: slice, columns: slice
) -> np.ndarray:
    """These rows and columns of the matrix that the columns `names` make, which has `count` rows."""
    span, key = range(count)[rows], (path, names[columns], dtype)
    known, reader = vars(_last).pop("reader", (None, None))
    if known != key or not span.start:
        reader = _Reader(*key)
    if span.stop < count:
        _last.reader = key, reader
    return reader.rows(span.start, span.stop)


class _Reader:
    """A row group can only be unpacked whole. One that a run of rows cuts is kept, on disk if it is large."""

    def __init__(self, path: str, names: tuple[str, ...], dtype: np.dtype) -> None:
        self._file, self._names, self._dtype = pq.ParquetFile(path), names, dtype
        sizes = (self._file.metadata.row_group(at).num_rows for at in range(self._file.num_row_groups))
        self._starts: list[int] = np.cumsum([0, *sizes]).tolist()
        self._kept_group = -1
        self._kept = tempfile.SpooledTemporaryFile(int(_SHARE_OF_BUDGET * memory_budget()))  # noqa: SIM115
        weakref.finalize(self, self._kept.close)

    def rows(self, start: int, stop: int) -> np.ndarray:
        if stop > self._starts[-1]:
            raise EOFError("it ends early")
        x = np.empty((stop - start, len(self._names)), self._dtype, order="F")
        for group in range(bisect_right(self._starts, start) - 1, bisect_left(self._starts, stop)):
            first, last = self._starts[group : group + 2]
            part = x[max(first - start, 0) : last - start]
            if len(part) == last - first:
                for column, values in zip(part.T, self._unpack(group), strict=True):
                    column[:] = values
            else:
                self._keep(group)
                for at, column in enumerate(part.T):
                    self._kept.seek((at * (last - first) + max(start - first, 0)) * x.itemsize)
                    self._kept.readinto(column.view(np.uint8).data)
        return x

    def _keep(self, group: int) -> None:
        if group != self._kept_group:
            self._kept.seek(0)
            for values in self._unpack(group):
                self._kept.write(values.astype(self._dtype, copy=False).view(np.uint8).data)
            self._kept_group = group

    def _unpack(self, group: int) -> Iterator[np.ndarray]:
        """Each column of a row group, read a few at a time."""
        count = self._starts[group + 1] - self._starts[group]
        step = min(rows_per_block(8 * count), _MOST_COLUMNS)
        for start in range(0, len(self._names), step):
            names = list(self._names[start : start + step])
            table = self._file.read_row_group(group, names, use_threads=False)
            if len(table) != count:
                raise EOFError("a row group ends early")
            yield from map(_numbers, table.select(names).columns)


def _numbers(column: pa.ChunkedArray) -> np.ndarray:
    if pa.types.is_decimal(column.type):  # Arrow's direct cast does not round correctly
        column = column.cast(pa.string()).cast(pa.float64())
    elif column.null_count:
        column = column.cast(pa.float64())
    return column.to_numpy()


class _StoredColumns:
    """Copies columns in their own types from a file, whose rows must be asked for in order."""

    def __init__(self, source: Source, fields: list[pa.Field], resources: ExitStack) -> None:
        self._source, self._names, self._resources = source, [field.name for field in fields], resources
        self._batches: Iterator[pa.RecordBatch] | None = None
        self._held: list[pa.RecordBatch] = []
        self._start = 0
        """The first of the rows that are held."""

    def __call__(self, cut: Cut, rows: slice) -> dict[int, pa.ChunkedArray]:
        """These rows of each column, but for a column whose type cannot hold what fills its gaps."""
        names = {at: self._names[column] for at, column in enumerate(cut.columns.tolist()) if column >= 0}
        with decoding(self._source.name):
            taken = self._take(cut.rows[rows], list(dict.fromkeys(names.values())))
        copied = {at: taken[name] for at, name in names.items()}
        filled = () if cut.filled is None else cut.filled[rows].T
        for at, values, gaps in zip(cut.table.numeric(), cut.table.x[rows].T, filled, strict=False):
            if at in copied and gaps.any():
                copied[at] = _with_gaps_filled(copied[at], values, gaps)
        return {at: column for at, column in copied.items() if column is not None}

    def _take(self, rows: np.ndarray, names: list[str]) -> pa.Table:
        if self._batches is None:
            file = pq.ParquetFile(self._source.path, buffer_size=2**14, pre_buffer=False)
            self._resources.callback(file.close)
            self._batches = file.iter_batches(
                rows_per_block(64 * len(names)), columns=names, use_threads=False
            )
        stop = self._start + sum(map(len, self._held))
        while stop <= rows[-1]:
            self._held.append(next(self._batches))
            stop += len(self._held[-1])
        held, rows = pa.Table.from_batches(self._held), rows - self._start
        self._held, self._start = self._held[-1:], stop - len(self._held[-1])
        return held.slice(rows[0], len(rows)) if rows[-1] - rows[0] < len(rows) else held.take(rows)


def _with_gaps_filled(column: pa.ChunkedArray, values: np.ndarray, gaps: np.ndarray) -> Any:
    """The column with `values` in its gaps, or None if its type cannot hold them. A float's may round."""
    try:
        fill = pa.chunked_array([values[gaps][:1]]).cast(column.type)
    except pa.ArrowException:
        return None
    if not (pa.types.is_floating(column.type) or _numbers(fill)[0] == values[gaps][0]):
        return None
    return pa.chunked_array([*column.chunks, *fill.chunks]).take(
        np.where(gaps, len(gaps), np.arange(len(gaps)))
    )


def write(tables: Iterable[Table], path: str) -> None:
    """Write the ID and the carried columns, then the features, then the label.

    The types come first in the file, and only the last chunk settles them, so the chunks wait on disk.
    """
    export, dtypes, stored = Export(tables), [], []
    with atomic_path(path) as temporary, tempfile.TemporaryFile(dir=os.path.dirname(temporary)) as waiting:
        for table in export.runs():
            copied = table.copy(slice(None)) if table.copy else {}
            stored.append({at: column.type for at, column in copied.items()})
            for x in dense_parts(table.x):
                pickle.dump((x, copied), waiting, protocol=5)
                dtypes.append(x.dtype)
        waiting.seek(0)
        dtype, start = np.result_type(*set(dtypes)), 0
        others, order, roles = _layout(export)
        kept = {at: kind for at, kind in stored[0].items() if all(at in each for each in stored)}
        types = {name: _array(values[:0]).type for name, values in others.items()}
        types |= {order[at]: kind for at, kind in kept.items()}
        fields = [(name, types.get(name, pa.from_numpy_dtype(dtype))) for name in order]
        schema = pa.schema(fields, {ROLES_KEY: roles.to_json()})
        size, held = min(rows_per_block(32 * len(order)), _GROUP_ROWS), schema.empty_table()
        with pq.ParquetWriter(temporary, schema) as writer:
            for left in reversed(range(len(dtypes))):
                x, copied = pickle.load(waiting)  # written above, never by the input
                columns = dict(zip(export.number_names, x.astype(dtype, "F", copy=False).T, strict=True))
                columns |= {name: values[start : start + len(x)] for name, values in others.items()}
                arrays = [
                    copied[at] if at in kept else _array(columns[name]) for at, name in enumerate(order)
                ]
                held, start = pa.concat_tables([held, pa.table(arrays, schema=schema)]), start + len(x)
                # Row groups are of one size, so the bytes do not depend on where the chunks ended.
                while len(held) >= (size if left else 1):
                    writer.write_table(held[:size].combine_chunks())
                    held = held[size:]


def write_table(columns: dict[str, Any], path: str) -> None:
    """Write the named columns."""
    table = pa.table({name: _array(values) for name, values in table_variables(columns).items()})
    with atomic_path(path) as temporary:
        pq.write_table(table, temporary)


def _layout(export: Export) -> tuple[dict[str, np.ndarray], list[str], DeclaredRoles]:
    """The columns that are not in the matrix, the order of all columns, and their roles."""
    side, features, carried = export.side(), export.names, export.outline.side.carried
    categories = {features[at]: side.carried[features[at]] for at in export.outline.text}
    side = replace(side, carried={name: side.carried[name] for name in carried if name not in categories})
    leading, labels = side.before_features(), side.after_features()
    # Features have the first claim to a name, since they are matched by it.
    names = distinct([*features, *(name for name, _ in leading + labels)])[len(features) :]
    before, after = names[: len(leading)], names[len(leading) :]
    # Where an option names another label or ID, the former one is still no feature.
    kinds = dict.fromkeys(names, Kind.TEXT) | {
        name: export.outline.side.kinds.get(name, Kind.CATEGORY) for name in categories
    }
    for key, name in zip(before[side.ids is not None :], side.carried, strict=True):
        kinds[key] = side.kinds.get(name, Kind.TEXT)
    roles = DeclaredRoles(after, "" if side.ids is None else before[0], kinds, len(features) + len(names))
    others = dict(zip(names, (values for _, values in leading + labels), strict=True))
    return others | categories, [*before, *features, *after], roles


def _array(values: np.ndarray) -> pa.Array:
    """Empty text is a gap."""
    return pa.array(values, pa.string(), mask=values == "") if values.dtype == object else pa.array(values)


CODEC = Codec(read, write=write, write_table=write_table)
