"""What scipy and mat-io load from a MAT-file, as variables."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from featsel.data.matrix import is_sparse
from featsel.io.formats.arrays.disk import checked_sparse
from featsel.io.formats.arrays.guards import allow_time_for
from featsel.io.formats.arrays.variables import Variable, Variables, held, table_of, unusable
from featsel.io.labels import as_text, text_array
from featsel.io.table import Table

_MOST_CELLS_LISTED = 20
_MATIO_IMPORT_BYTES = 5e6
"""Importing it, with pandas, is as much work as reading this many."""


def load_with_objects(path: str, names: list[str] | None) -> Variables:
    """Through mat-io, which alone decodes tables, strings and categoricals, but is slow to import."""
    allow_time_for(_MATIO_IMPORT_BYTES)
    from matio import load_from_mat

    return flatten_all(load_from_mat(path, variable_names=names, spmatrix=False))


def flatten_all(loaded: dict[str, Any]) -> Variables:
    named = ((name, value) for name, value in loaded.items() if not name.startswith("__"))
    return {path: each for name, value in named for path, each in flatten(name, value)}


def flatten(name: str, value: Any) -> Iterator[tuple[str, Variable]]:
    """A struct gives `name.field` for each field, and a cell array of matrices `name{1}` and so on."""
    if is_sparse(value):
        yield name, held(checked_sparse(value))
    elif hasattr(value, "columns"):
        yield name, _table(value)
    elif hasattr(value, "categories"):
        yield name, held(_categories(value))
    elif not isinstance(value, np.ndarray):
        yield name, unusable("is a MATLAB object that holds no table")
    elif value.dtype.names:
        for field in value.dtype.names:
            yield from flatten(f"{name}.{field}", value[field].item() if value.size == 1 else value[field])
    elif value.dtype == object:
        yield from _cells(name, value)
    elif value.dtype.kind in "biufc":
        yield name, held(np.asarray(value))
    else:
        yield name, held(_text(value))


def _cells(name: str, cells: np.ndarray) -> Iterator[tuple[str, Variable]]:
    if (scalars := _scalars(cells)) is not None:
        yield name, held(scalars)
    elif cells.size <= _MOST_CELLS_LISTED:
        for number, cell in enumerate(cells.ravel(order="F"), 1):
            yield from flatten(f"{name}{{{number}}}", cell)
    else:
        yield name, unusable("is a cell array of arrays; join them into one matrix", cells.shape)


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
    """The rows of a char matrix are padded with spaces."""
    return text_array([str(each).rstrip(" \0") for each in value.flat]).reshape(value.shape)


def _categories(value: Any) -> np.ndarray:
    return text_array([*map(str, value.categories), ""])[np.asarray(value.codes)]  # -1 is <undefined>


def _table(frame: Any) -> Variable:
    """Converted at once: a problem in a table that is not asked for must not stop the others."""
    try:
        return held(_columns(frame))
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
