"""From a file's variables to the parts of a Dataset."""

from __future__ import annotations

from collections import Counter

import numpy as np

from featsel.errors import FeatselError
from featsel.io.formats.arrays import conventions
from featsel.io.formats.arrays.annotations import Found, Neighbours, labels_in
from featsel.io.formats.arrays.conventions import choose_matrix, companions, find_variable, short_name
from featsel.io.formats.arrays.variables import Variable, Variables, listing, table_of, usable
from featsel.io.labels import as_text, text_array
from featsel.io.settings import ReadSettings
from featsel.io.table import Table


def find_parts(variables: Variables, settings: ReadSettings, source: str) -> Found:
    name = choose_matrix(variables, settings.key, settings.label, source)
    if name is None:
        table = _table_of_vectors(variables, settings.key, source)
    else:
        table = _table_of_matrix(usable(variables, name, source), f"{source}: {name!r}")
    found = Found(table, settings, table.names is not None, {"transposed": settings.transpose})
    if settings.transpose:
        _transpose(found)
    if name is not None:
        if len(variables) > 1 and short_name(name).lower() not in conventions.MATRICES:
            found.notes += (f"took the matrix from {name!r}",)
        Neighbours(variables, name, source, found).gather()
    return found


def label_columns(variables: Variables, settings: ReadSettings, source: str) -> list[np.ndarray]:
    """The labels in a file that --labels names."""
    named = (
        [find_variable(variables, settings.label)]
        if settings.label
        else companions(variables, "", conventions.LABELS)
    )
    name = next(iter(named), None) or (next(iter(variables)) if len(variables) == 1 else None)
    if name is None:
        raise FeatselError(f"{source} holds {listing(variables, variables)}; choose the labels with --label")
    variable = usable(variables, name, source)
    labels = labels_in(variable, max(variable.shape, default=1))
    if labels is None or not len(labels):
        raise FeatselError(f"{source}: {listing(variables, [name])} is not a list of labels")
    return [np.concatenate([text_array(["label"]), as_text(labels)])]


def _table_of_matrix(variable: Variable, what: str) -> Table:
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


def _transpose(found: Found) -> None:
    table = found.table
    if not found.is_table:
        found.table = Table(table.x.T)
        return
    assert table.names is not None
    first = min(table.text, default=None)
    found.fields["ids"] = text_array([table.names[at] for at in table.numeric()])
    found.table = Table(table.x.T, None if first is None else list(table.text[first]), notes=table.notes)
