"""From a file's variables to the parts of a Dataset."""

from __future__ import annotations

from collections import Counter

import numpy as np

from featsel.errors import FeatselError
from featsel.io.formats.arrays import conventions
from featsel.io.formats.arrays.companions import Companions, Parts, labels_in
from featsel.io.formats.arrays.conventions import choose_matrix, companions, find_variable, short_name
from featsel.io.formats.arrays.variables import (
    Variables,
    headed_columns,
    listing,
    table_of,
    usable,
    with_heading,
)
from featsel.io.labels import text_array
from featsel.io.settings import ReadSettings
from featsel.io.table import Table


def find_parts(variables: Variables, settings: ReadSettings, source: str) -> Parts:
    name = choose_matrix(variables, settings.key, settings.label, source)
    if name is None:
        return parts_of(_table_of_vectors(variables, settings.key, source), settings)
    parts = parts_of(table_of_matrix(variables, name, source), settings)
    parts.notes += matrix_notes(variables, name)
    Companions(variables, name, source, parts).gather()
    return parts


def parts_of(table: Table, settings: ReadSettings) -> Parts:
    parts = Parts(table, settings, table.names is not None, {"transposed": settings.transpose})
    if settings.transpose:
        _transpose(parts)
    return parts


def matrix_notes(variables: Variables, name: str) -> tuple[str, ...]:
    is_plain = len(variables) == 1 or short_name(name).lower() in conventions.MATRICES
    return () if is_plain else (f"took the matrix from {name!r}",)


def label_columns(variables: Variables, settings: ReadSettings, source: str) -> list[np.ndarray]:
    """The labels in a file that --labels names, after their IDs if it has any."""
    if settings.label:
        name = find_variable(variables, settings.label)
    else:
        name = next(companions(variables, "", conventions.LABELS), None)
    if name is None and len(variables) != 1:
        raise FeatselError(f"{source} holds {listing(variables, variables)}; choose the labels with --label")
    variable = usable(variables, name := name or next(iter(variables)), source)
    if variable.kind == "table":
        return headed_columns(variable.read())
    labels = labels_in(variable, max(variable.shape, default=1))
    if labels is None or not len(labels):
        raise FeatselError(f"{source}: {listing(variables, [name])} is not a list of labels")
    column = with_heading(settings.label or "label", labels)
    if variable.index and (index := variable.index()) is not None:
        return [with_heading("", index), column]
    for key in companions(variables, name, conventions.SAMPLE_IDS + conventions.ROW_NAMES):
        if (ids := variables[key]).is_vector and ids.size == len(labels) and not ids.problem:
            return [with_heading("", ids.texts()), column]
    return [column]


def table_of_matrix(variables: Variables, name: str, source: str) -> Table:
    variable, what = usable(variables, name, source), f"{source}: {name!r}"
    if variable.kind == "table":
        return variable.read()
    if variable.kind != "numbers":
        raise FeatselError(f"{what} holds text, not numbers; choose a matrix with --key")
    if len(variable.shape) > 2:
        raise FeatselError(
            f"{what} has {len(variable.shape)} dimensions ({' × '.join(map(str, variable.shape))}); "
            "reshape it to samples × features"
        )
    return Table(variable.read() if len(variable.shape) == 2 else variable.values().reshape(-1, 1))


def _table_of_vectors(variables: Variables, key: str | None, source: str) -> Table:
    """Where there is no matrix, vectors of one length are the columns of a table."""
    inside = {
        name: each
        for name, each in variables.items()
        if name.lower().startswith((key or "").strip("/").lower())
    }
    vectors = {name: each for name, each in inside.items() if each.is_vector and each.size > 1}
    lengths = Counter(each.size for each in vectors.values())
    if len(lengths) == 1:
        return table_of(
            (short_name(name), usable(variables, name, source).values().ravel()) for name in vectors
        )
    if len(inside) == 1:
        usable(variables, next(iter(inside)), source)
    held = f"only {listing(variables, inside)}" if inside else "nor anything else"
    raise FeatselError(f"{source} holds no matrix of numbers, {held}")


def _transpose(parts: Parts) -> None:
    table = parts.table
    if not parts.is_table:
        parts.table = Table(table.x.T)
        return
    assert table.names is not None
    first = min(table.text, default=None)
    parts.fields["ids"] = text_array([table.names[at] for at in table.numeric()])
    parts.table = Table(table.x.T, None if first is None else list(table.text[first]), notes=table.notes)
