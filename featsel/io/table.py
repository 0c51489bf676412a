"""A file's columns, and which of them are the label, the ID and the features."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from featsel.blocks import RowBlocks
from featsel.dataset import Dataset, Matrix, is_sparse, take_columns
from featsel.errors import FeatselError, some_of
from featsel.io.labels import as_text
from featsel.io.names import distinct, matching, unknown_name
from featsel.settings import ReadSettings

LABEL_NAMES = ("label", "labels", "class", "target")
ID_NAMES = ("id",)
_ROW_NUMBERS = ("", "unnamed: 0")
"""What pandas and R call the column of row names."""


@dataclass(frozen=True)
class Roles:
    """Positions, from 0, of the columns that are not features."""

    label: int | None = None
    id: int | None = None
    excluded: tuple[int, ...] = ()
    spare: tuple[int, ...] = ()
    """Named like a label or an ID where another column is that. They are carried."""
    empty: tuple[int, ...] = ()
    """Without a name or a value."""

    def positions(self) -> set[int]:
        return {
            at for at in (self.label, self.id, *self.excluded, *self.spare, *self.empty) if at is not None
        }


@dataclass(frozen=True)
class Table:
    x: Matrix
    names: list[str] | None = None
    """Of all the columns in file order, text included."""
    text: dict[int, np.ndarray] = field(default_factory=dict)
    """The columns that are not in `x`, by position."""
    notes: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return int(self.x.shape[1]) + len(self.text)

    def numeric(self) -> np.ndarray:
        """The position of each column of `x`."""
        return np.delete(np.arange(self.width), list(self.text))


def find_column(wanted: str, names: Sequence[str] | None, width: int) -> int | None:
    """By name, else by number: 1 is the first column and -1 the last."""
    if found := matching(wanted, names or ()):
        return found[0]
    if re.fullmatch(r"-?[1-9][0-9]{0,9}", wanted) and abs(number := int(wanted)) <= width:
        return number - 1 if number > 0 else width + number
    return None


def find_roles(
    names: Sequence[str] | None, width: int, settings: ReadSettings, source: str, by_name: bool = True
) -> Roles:
    """Follow the options and then, if `by_name`, the names. An empty --label or --id means none."""
    unique = None if names is None else distinct(names)

    def find(option: str, wanted: str) -> int:
        found = find_column(wanted, unique, width)
        if found is None:
            raise unknown_name(source, option, wanted, unique or (), "column")
        return found

    label = find("--label", settings.label) if settings.label else None
    row_id = find("--id", settings.id) if settings.id else None
    excluded = tuple(find("--exclude", name) for name in settings.exclude)
    if names is None or not by_name:
        return Roles(label, row_id, excluded)
    taken, known = {label, row_id, *excluded}, {*LABEL_NAMES, *ID_NAMES, *_ROW_NUMBERS[1:]}
    named = {at: name for at, name in enumerate(map(str.lower, names)) if name in known and at not in taken}
    labels = [at for at, name in named.items() if name in LABEL_NAMES and settings.label is None]
    ids = [at for at, name in named.items() if name in ID_NAMES and settings.id is None]
    ids += [at for at, name in named.items() if name in _ROW_NUMBERS]
    if names and not names[0] and 0 not in taken:
        ids.append(0)
    label = labels.pop() if labels else label
    row_id = ids.pop(0) if ids and row_id is None else row_id
    return Roles(label, row_id, excluded, (*labels, *ids))


def to_dataset(table: Table, roles: Roles, **fields: Any) -> Dataset:
    """Take the label, the ID and the text out of the table. `fields` are the Dataset's other fields."""
    numeric, aside = table.numeric(), roles.positions()
    names = _filled_names(table, roles)
    features = np.flatnonzero(~np.isin(numeric, list(aside)))

    def name(at: int) -> str:
        return f"column {at + 1}" if names is None else names[at]

    def values(at: int) -> np.ndarray:
        return table.text[at] if at in table.text else _column(table.x, int(np.searchsorted(numeric, at)))

    data = Dataset(
        table.x if len(features) == len(numeric) else take_columns(table.x, features),
        names=None if names is None else [names[at] for at in numeric[features].tolist()],
        columns=None if len(features) == table.width else numeric[features] + 1,
        **fields,
    )
    carried = {*table.text, *roles.spare} - {roles.label, roles.id, *roles.excluded, *roles.empty}
    data = replace(
        data, carried={**data.carried, **{name(at): as_text(values(at)) for at in sorted(carried)}}
    )
    if roles.label is not None:
        data = replace(data, labels=values(roles.label), label_name=name(roles.label) if names else "label")
    if roles.id is not None:
        data = replace(data, ids=as_text(values(roles.id)), id_name=name(roles.id) if names else "id")
    if data.transposed and data.lines is not None:
        data = replace(data, lines=data.lines[numeric[features]])
    notes = []
    if roles.excluded:
        notes.append(f"left out {some_of([name(at) for at in roles.excluded])}")
    if names and table.names and len(set(table.names)) < len(names):
        renamed = [new for old, new in zip(table.names, names, strict=True) if old and old != new]
        notes += [f"told repeated names apart as {some_of(renamed, 3)}"] if renamed else []
    return replace(data, notes=(*data.notes, *notes))


def assign_roles(table: Table, settings: ReadSettings, by_name: bool = True, **fields: Any) -> Dataset:
    return to_dataset(
        table, find_roles(table.names, table.width, settings, fields["source"], by_name), **fields
    )


def refuse_key(settings: ReadSettings, source: str) -> None:
    if settings.key:
        raise FeatselError(f"{source} holds one table and no variables; leave out --key")


def _filled_names(table: Table, roles: Roles) -> list[str] | None:
    if table.names is None:
        return None
    return distinct(
        name or ("id" if at == roles.id else f"column {at + 1}") for at, name in enumerate(table.names)
    )


def _column(x: Matrix, index: int) -> np.ndarray:
    if isinstance(x, RowBlocks):
        return np.concatenate(list(x.map(partial(_column, index=index))))
    return x[:, [index]].toarray().ravel() if is_sparse(x) else x[:, index].copy()
