"""MATLAB's MAT-files: every version is read, and v5 is written, which every MATLAB and Octave loads."""

import math
import os
import re
import struct
import sys
import warnings
from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from featsel.compute.memory import require_memory
from featsel.data.matrix import is_sparse
from featsel.errors import FeatselError
from featsel.io.cells import as_text, decode_categories, text_array
from featsel.io.formats import FORMATS, FileSettings
from featsel.io.formats.disk import checked_sparse, opened
from featsel.io.formats.export import Export, table_variables
from featsel.io.formats.guards import allow_time_for, check_declared_size, damaged, isolated
from featsel.io.formats.protocol import Codec, Request
from featsel.io.formats.variables import Variable, Variables, as_variable, table_of_variables, unusable
from featsel.io.output import atomic_path
from featsel.io.source import Source
from featsel.io.table import COMPLEX, Table, table_of

_BANNER = b"MATLAB 5.0 MAT-file, written by featsel".ljust(116)
"""The file's first bytes. The banner that scipy writes holds the time, so no two runs would agree."""
_LARGEST_VARIABLE = 2**31
_NUMERIC_CLASS = re.compile(r"double|single|u?int\d+")
"""numpy knows these types by the same names."""
_ENCODINGS = {b"IM": "utf-16-le", b"MI": "utf-16-be"}
"""By the mark of byte order that ends the header."""
_COPIES = 2  # one in the child process, and one in its parent
_USUAL_COMPRESSION = 20  # for the time to read structs and cells, whose sizes scipy does not list
_MOST_CELLS_LISTED = 20
_MATIO_IMPORT_BYTES = 5e6
"""Importing mat-io, with pandas, is as much work as reading this many bytes."""
_INT8, _INT32, _UINT32, _MATRIX, _UTF16, _UTF32 = 1, 5, 6, 14, 17, 18
_CELL_CLASS, _CHAR_CLASS = 1, 4
_ORDER = "le" if sys.byteorder == "little" else "be"  # scipy, which writes the rest, uses the machine's


def read(source: Source, settings: FileSettings, request: Request) -> Table:
    """The table in a MAT-file. scipy crashes on wrong tags, so it reads in a child process."""
    if source.head[124:128] in (b"\x00\x02IM", b"\x02\x00MI"):  # v7.3
        return FORMATS["h5"].load().read(source, settings, request)
    import scipy.io  # noqa: F401 (before the child process, whose time is limited)

    with source.on_disk() as source:
        table = isolated(
            lambda: table_of_variables(_mat5_variables(source), settings, request, source.name), source
        )
        return opened(table, source, request)


def write(tables: Iterable[Table], path: str) -> None:
    """Write the matrix as X, and the rest beside it. MATLAB stores columns, so X is gathered first."""
    from scipy import sparse

    export, parts, size = Export(tables), [], 0
    for x in (table.x for table in export.runs()):
        size += 12 * x.nnz if is_sparse(x) else x.nbytes
        if size >= _LARGEST_VARIABLE:
            raise FeatselError(f"cannot write {path}: a .mat file holds under 2 GiB a matrix; write .h5")
        require_memory(2 * size, f"writing {path}", ".h5, .npy and .csv are written in blocks")
        parts.append(x)
    # MATLAB's only sparse numbers are doubles.
    x = sparse.vstack(parts, "csc", np.float64) if is_sparse(parts[0]) else np.concatenate(parts)
    parts.clear()
    _save({"X": x, **_doubles(export.variables())}, path)


def write_table(columns: dict[str, Any], path: str) -> None:
    """Write each named column as a variable."""
    _save(_doubles(table_variables(columns)), path)


def _doubles(variables: dict[str, Any]) -> dict[str, Any]:
    """MATLAB's integers round and saturate in arithmetic, so its users expect doubles."""
    return {
        name: value.astype(np.float64) if isinstance(value, np.ndarray) and value.dtype != object else value
        for name, value in variables.items()
    }


def _save(variables: dict[str, Any], path: str) -> None:
    from scipy.io import savemat

    with atomic_path(path) as temporary, open(temporary, "wb") as file:
        savemat(file, {})  # the header; past it, savemat only adds variables
        for name, value in variables.items():
            if isinstance(value, str) or value.dtype == object:
                file.write(_text_variable(name, value))
            else:
                savemat(file, {name: value}, oned_as="column")
        file.seek(0)
        file.write(_BANNER)


def _mat5_variables(source: Source) -> Variables:
    from scipy.io import whosmat

    size = os.path.getsize(source.path)
    if _has_objects(source.head):
        require_memory(_COPIES * size, f"reading {source.name}")
        allow_time_for(_USUAL_COMPRESSION * size)
        return load_with_objects(source, None)
    with open(source.path, "rb") as file:
        listed = whosmat(file, chars_as_strings=False)
        if file.tell() > size:  # scipy steps over each variable, and does not mind stepping past the end
            raise damaged(source.name, "a variable is cut short")
    if len({name for name, *_ in listed}) < len(listed):
        raise damaged(source.name, "two variables have one name")
    others = [name for name, _, kind in listed if not _NUMERIC_CLASS.fullmatch(kind)]
    loaded = _load_others(source, others) if others else {}
    variables: Variables = {}
    for name, shape, kind in listed:
        if name in others:
            variables |= {path: each for path, each in loaded.items() if _top(path) == name}
        else:
            variables[name] = Variable(
                "numbers", shape, cache(partial(_load_matrix, source, name, shape, kind))
            )
    return variables


def _has_objects(head: bytes) -> bool:
    """Whether the header points to the subsystem, where tables, strings and categoricals are kept."""
    return head[126:128] in _ENCODINGS and bool(head[116:124].strip(b"\0 "))


def _top(path: str) -> str:
    return path.replace("{", ".").partition(".")[0]


def _load(source: Source, names: list[str], **options: Any) -> dict[str, Any]:
    from scipy.io import loadmat

    # Without the codec, scipy reads the 16-bit characters of a v6 file as bytes of UTF-8. v4 has none.
    if codec := _ENCODINGS.get(source.head[126:128]):
        options["uint16_codec"] = codec
    return loadmat(source.path, appendmat=False, variable_names=names, spmatrix=False, **options)


def _load_matrix(source: Source, name: str, shape: tuple[int, ...], kind: str) -> np.ndarray:
    """The matrix in its MATLAB class. A file may hold small whole doubles as bytes."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    what = f"{source.name}: the {' × '.join(f'{side:,}' for side in shape)} matrix {name!r}"
    check_declared_size(size, what, source.path, np.dtype(kind).itemsize)
    require_memory(_COPIES * size, what, "saved with -v7.3 it could be read in blocks")
    allow_time_for(size)
    values = _load(source, [name])[name]
    if values.dtype.kind == "c":
        raise FeatselError(f"{source.name}: {name!r} {COMPLEX}")
    return values.astype(np.dtype(kind), copy=False)


def _load_others(source: Source, names: list[str]) -> Variables:
    """Text, cells, structs, logicals and sparse matrices."""
    allow_time_for(_USUAL_COMPRESSION * os.path.getsize(source.path))
    try:
        try:
            with warnings.catch_warnings(action="error", category=np.exceptions.ComplexWarning):
                return _flatten_all(_load(source, names, mat_dtype=True))
        except np.exceptions.ComplexWarning:  # with mat_dtype, scipy would drop the imaginary part
            return _flatten_all(_load(source, names))
    except TypeError:  # scipy's, on a character that takes two UTF-16 units
        return load_with_objects(source, names)


def load_with_objects(source: Source, names: list[str] | None) -> Variables:
    """Load through mat-io, which alone decodes tables, strings and categoricals, but is slow to import."""
    allow_time_for(_MATIO_IMPORT_BYTES)
    try:
        from matio import load_from_mat
    except ImportError:
        raise FeatselError(
            f"{source.name} holds MATLAB tables, strings, categoricals or rare characters, which need the "
            "package mat-io; run pip install mat-io, which needs a C compiler here, or in MATLAB save a "
            "table with writetable and other text with cellstr"
        ) from None
    return _flatten_all(load_from_mat(source.path, variable_names=names, spmatrix=False))


def _flatten_all(loaded: dict[str, Any]) -> Variables:
    named = ((name, value) for name, value in loaded.items() if not name.startswith("__"))
    return {path: each for name, value in named for path, each in flatten(name, value)}


def flatten(name: str, value: Any) -> Iterator[tuple[str, Variable]]:
    """A struct gives `name.field` for each field, and a cell array of matrices `name{1}` and so on."""
    if is_sparse(value):
        yield name, as_variable(checked_sparse(value))
    elif hasattr(value, "columns"):
        yield name, _table(value)
    elif hasattr(value, "categories"):
        yield name, as_variable(_categories(value))
    elif isinstance(value, dict):
        for field, each in value.items():
            yield from flatten(f"{name}.{field}", each)
    elif not isinstance(value, np.ndarray):
        yield name, unusable("is a MATLAB object that holds no table")
    elif value.dtype.names:
        for field in value.dtype.names:
            yield from flatten(f"{name}.{field}", value[field].item() if value.size == 1 else value[field])
    elif value.dtype == object:
        yield from _cells(name, value)
    elif value.dtype.kind in "biufc":
        yield name, as_variable(np.asarray(value))
    else:
        yield name, as_variable(_text(value))


def _cells(name: str, cells: np.ndarray) -> Iterator[tuple[str, Variable]]:
    if (scalars := _scalars(cells)) is not None:
        yield name, as_variable(scalars)
        return
    is_listed = cells.size <= _MOST_CELLS_LISTED
    if (rows := _rows(cells)) is not None:
        yield name, as_variable(rows)
    else:
        cure = f"choose one, as in --key '{name}{{1}}'" if is_listed else "join them into one matrix"
        problem = f"is a cell array of arrays that are not rows of one length; {cure}"
        yield name, unusable(problem, cells.shape)
    for number, cell in enumerate(cells.ravel(order="F") if is_listed else (), 1):
        yield from flatten(f"{name}{{{number}}}", cell)


def _rows(cells: np.ndarray) -> np.ndarray | None:
    """The matrix whose rows are in a list of cells, one a cell."""
    rows = [cell for cell in cells.flat if isinstance(cell, np.ndarray) and cell.dtype.kind in "biuf"]
    lengths = [row.size for row in rows if row.size and row.size in row.shape]
    if cells.size not in cells.shape or len(lengths) < cells.size or len(set(lengths)) != 1:
        return None
    return np.stack([row.ravel() for row in rows])


def _scalars(cells: np.ndarray) -> np.ndarray | None:
    """The cells as one array, where each holds one number or one text, or is empty."""
    items = []
    for cell in cells.flat:
        while isinstance(cell, np.ndarray) and cell.size <= 1 and not cell.dtype.names:
            cell = cell.item() if cell.size else "" if cell.dtype.kind in "UT" else np.nan
        if not isinstance(cell, str | int | float):
            return None
        items.append(cell)
    if any(isinstance(item, str) for item in items):
        return as_text(text_array(items)).reshape(cells.shape)
    return np.array(items).reshape(cells.shape)


def _text(value: np.ndarray) -> np.ndarray:
    """The rows of a char matrix are padded with spaces, and mat-io gives a <missing> string as NaN."""
    texts = ["" if isinstance(each, float) else str(each).rstrip(" \0") for each in value.flat]
    return text_array(texts).reshape(value.shape)


def _categories(value: Any) -> np.ndarray:
    return decode_categories(map(str, value.categories), np.asarray(value.codes))


def _table(frame: Any) -> Variable:
    """Converted at once: a problem in a table that is not asked for must not stop the others."""
    try:
        return as_variable(_columns(frame))
    except ValueError as error:
        return unusable(f"cannot be used: {error}", frame.shape, "table")


def _columns(frame: Any) -> Table:
    counting = type(frame.index).__name__ == "RangeIndex"
    columns = [] if counting else [("", text_array(list(map(str, frame.index))))]
    for name, series in frame.items():
        if series.dtype.name == "category":
            values = _categories(series.array)
        elif (values := series.to_numpy()).dtype == object:
            scalars = _scalars(values)
            values = text_array([type(each).__name__ for each in values]) if scalars is None else scalars
        columns.append((str(name), values))
    return table_of(columns)


def _text_variable(name: str, value: str | np.ndarray) -> bytes:
    """A char array from a str, or a cell array from an array of them.

    scipy takes 70 µs a cell, and writes UTF-8 in a way that Octave cuts short. This is UTF-16, as MATLAB's.
    """
    if isinstance(value, str):
        return _chars(value, name)
    cells = b"".join(map(_chars, value.ravel(order="F").tolist()))
    return _array(_CELL_CLASS, (len(value), value.size // max(len(value), 1)), name, cells)


def _chars(text: str, name: str = "") -> bytes:
    kind, encoded = _UTF16, text.encode(f"utf-16-{_ORDER}", "replace")
    if len(encoded) > 2 * len(text):  # scipy cannot load a character that takes two units
        kind, encoded = _UTF32, text.encode(f"utf-32-{_ORDER}", "replace")
    return _array(_CHAR_CLASS, (int(bool(text)), len(text)), name, _element(kind, encoded))


def _array(matlab_class: int, shape: tuple[int, int], name: str, content: bytes) -> bytes:
    flags_and_shape = struct.pack("=8I", _UINT32, 8, matlab_class, 0, _INT32, 8, *shape)
    return _element(_MATRIX, flags_and_shape + _element(_INT8, name.encode()) + content)


def _element(kind: int, content: bytes) -> bytes:
    return struct.pack("=II", kind, len(content)) + content + bytes(-len(content) % 8)


CODEC = Codec(read, write=write, write_table=write_table)
