"""What scipy and mat-io load from a MAT-file, as variables."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from featsel.data.matrix import is_sparse
from featsel.errors import FeatselError
from featsel.io.cells import as_text, text_array
from featsel.io.formats.arrays.disk import checked_sparse
from featsel.io.formats.arrays.guards import allow_time_for
from featsel.io.formats.variables import Variable, Variables, as_variable, unusable
from featsel.io.source import Source
from featsel.io.table import Table, table_of

_MOST_CELLS_LISTED = 20
_MATIO_IMPORT_BYTES = 5e6
"""Importing mat-io, with pandas, is as much work as reading this many bytes."""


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
    return flatten_all(load_from_mat(source.path, variable_names=names, spmatrix=False))


def flatten_all(loaded: dict[str, Any]) -> Variables:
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
        yield (
            name,
            unusable(f"is a cell array of arrays that are not rows of one length; {cure}", cells.shape),
        )
    for number, cell in enumerate(cells.ravel(order="F") if is_listed else (), 1):
        yield from flatten(f"{name}{{{number}}}", cell)


def _rows(cells: np.ndarray) -> np.ndarray | None:
    """The matrix whose rows are in a list of cells, one a cell."""
    lengths = {
        cell.size
        if isinstance(cell, np.ndarray) and cell.dtype.kind in "biuf" and cell.size in cell.shape
        else 0
        for cell in cells.flat
    }
    if cells.size not in cells.shape or len(lengths) != 1 or 0 in lengths:
        return None
    return np.stack([cell.ravel() for cell in cells.flat])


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
    return text_array([*map(str, value.categories), ""])[np.asarray(value.codes)]  # -1 is <undefined>


def _table(frame: Any) -> Variable:
    """Converted at once: a problem in a table that is not asked for must not stop the others."""
    try:
        return as_variable(_columns(frame))
    except ValueError as error:
        return Variable("table", frame.shape, tuple, f"cannot be used: {error}")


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
