"""A file's columns, and which of them are the label, the ID and the features."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from featsel.data.dataset import Dataset, Kind, join_names
from featsel.data.matrix import Matrix, RowBlocks, is_sparse, take_columns
from featsel.errors import FeatselError, counted, some_of
from featsel.io.labels import as_text
from featsel.io.names import column_number, distinct, matching, resolve_names, unknown_name
from featsel.io.samples import with_samples_only
from featsel.io.settings import ReadSettings, Wanted

LABEL_NAMES = ("label", "labels", "class", "target")
ID_NAMES = ("id",)
_PANDAS_INDEX = "unnamed: 0"
"""What a blank first heading becomes when pandas reads a file and saves it again."""
RESERVED_NAMES = frozenset({*LABEL_NAMES, *ID_NAMES, _PANDAS_INDEX})


@dataclass(frozen=True)
class Roles:
    """Positions, from 0, of the columns that are not features."""

    label: int | None = None
    id: int | None = None
    excluded: tuple[int, ...] = ()
    spare: tuple[int, ...] = ()
    """Columns that are named like a label or an ID where another column is that. They are carried."""
    empty: tuple[int, ...] = ()
    """Columns without a name or a value."""
    targets: tuple[int, ...] = ()
    """The targets after the first, which is `label`."""
    absent: tuple[str, ...] = ()
    """The names in --exclude that match no column."""

    features: tuple[int, ...] = ()
    """Columns that the file marks as features, whatever their headings suggest."""

    def positions(self) -> set[int]:
        taken = (self.label, *self.targets, self.id, *self.excluded, *self.spare, *self.empty)
        return {at for at in taken if at is not None}


@dataclass(frozen=True)
class Table:
    x: Matrix
    names: list[str] | None = None
    """The names of all the columns in file order, text included."""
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
    return next(iter(matching(wanted, names or ())), column_number(wanted, width))


def find_columns(
    option: str, given: Sequence[str], names: Sequence[str] | None, width: int, source: str
) -> list[int]:
    """The columns that an option's NAMES mean. Every name must be there."""
    found, absent = resolve_names(given, names or (), width)
    if absent:
        raise unknown_name(source, option, absent[0], names or (), "column")
    return found


def find_roles(
    names: Sequence[str] | None,
    width: int,
    settings: ReadSettings,
    source: str,
    features: Container[int] = (),
) -> Roles:
    """Follow the options, and then the names of all but `features`. An empty --label or --id means none."""
    unique = None if names is None else distinct(names)

    def find(option: str, wanted: str) -> int:
        found = find_column(wanted, unique, width)
        if found is None:
            raise unknown_name(source, option, wanted, unique or (), "column")
        return found

    targets = find_columns("--label", [settings.label or ""], unique, width, source)
    label = targets.pop(0) if targets else None
    row_id = find("--id", settings.id) if settings.id else None
    excluded, absent = resolve_names(settings.exclude, unique or (), width)
    if absent and not excluded:
        raise unknown_name(source, "--exclude", absent[0], unique or (), "column")
    taken = {label, *targets, row_id, *excluded}
    trained = settings.wanted or Wanted(())
    was_feature, has_label = set(trained.names or ()), trained.roles.get("label") in (names or ())
    taken |= {at for at, name in enumerate(names or ()) if name in was_feature}
    named = {
        at: name
        for at, name in enumerate(map(str.lower, names or ()))
        if (name in RESERVED_NAMES or not (name or at)) and at not in taken and at not in features
    }
    labels = [at for at, name in named.items() if name in LABEL_NAMES and settings.label is None]
    if has_label:  # the training file's label is here, so no other column is one
        labels = [at for at in labels if names and names[at] == trained.roles["label"]]
    ids = [at for at, name in named.items() if name in ID_NAMES and settings.id is None]
    row_numbers = [at for at, name in named.items() if name in ("", _PANDAS_INDEX)]
    if labels:
        label = labels.pop()
    if row_id is None and settings.id is None and (ids or row_numbers):
        row_id = (ids or row_numbers).pop(0)
    return Roles(label, row_id, (*excluded, *row_numbers), (*labels, *ids), (), tuple(targets), tuple(absent))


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
    carried = {name(at): at for at in sorted((table.text.keys() - aside) | set(roles.spare))}
    data = replace(
        data,
        carried=data.carried | {heading: as_text(values(at)) for heading, at in carried.items()},
        carried_columns=data.carried_columns | {heading: at + 1 for heading, at in carried.items()},
        kinds=data.kinds
        | {name(at): Kind.TEXT for at in roles.spare}
        | {name(at): Kind.NUMBER for at in roles.features},
    )
    if roles.label is not None and roles.targets:
        targets = (roles.label, *roles.targets)
        labels = np.column_stack([as_text(values(at)) for at in targets])
        data = replace(data, labels=labels, label_name=join_names(list(map(name, targets))))
    elif roles.label is not None:
        data = replace(data, labels=values(roles.label), label_name=name(roles.label) if names else "label")
    if roles.id is not None:
        data = replace(data, ids=as_text(values(roles.id)), id_name=name(roles.id) if names else "id")
        data = replace(
            data, unnamed_ids=bool(table.names and table.names[roles.id].lower() in ("", _PANDAS_INDEX))
        )
    if data.transposed and data.lines is not None:
        data = replace(data, lines=data.lines[numeric[features]])
    notes = []
    if roles.excluded:
        notes.append(f"left out {some_of([name(at) for at in roles.excluded])}")
    if absent := list(roles.absent):
        notes.append(absent_note(absent))
    if names and table.names and len(set(table.names)) < len(names):
        renamed = [names[at] for at in numeric[features].tolist() if table.names[at] not in ("", names[at])]
        notes += [f"told repeated names apart as {some_of(renamed, 3)}"] if renamed else []
    return replace(data, notes=(*data.notes, *notes))


def assign_roles(table: Table, settings: ReadSettings, by_name: bool = True, **fields: Any) -> Dataset:
    """The Dataset of a table or, without `by_name`, of a matrix, whose headings give no column a role."""
    features = range(0 if by_name else table.width)
    roles = find_roles(table.names, table.width, settings, fields["source"], features)
    data = to_dataset(table, roles, **{"is_table": by_name, **fields})
    return with_samples_only(data, settings) if data.transposed else data


def absent_note(absent: list[str], option: str = "--exclude") -> str:
    return f"found nothing for {counted(len(absent), 'name')} in {option}: {some_of(absent, 3)}"


def refuse_key(settings: ReadSettings, source: str) -> None:
    if settings.key:
        raise FeatselError(f"{source} holds one table and no variables; leave out --key")


def _filled_names(table: Table, roles: Roles) -> list[str] | None:
    if table.names is None:
        return None
    names = [name or ("id" if at == roles.id else f"column {at + 1}") for at, name in enumerate(table.names)]
    if len(set(names)) < len(names):
        # Features have the first claim to a name, since they are matched by it.
        aside = roles.positions()
        order = sorted(range(len(names)), key=aside.__contains__)
        for at, name in zip(order, distinct([names[at] for at in order]), strict=True):
            names[at] = name
    return names


def _column(x: Matrix, index: int) -> np.ndarray:
    if isinstance(x, RowBlocks):
        return np.concatenate(list(x.map(partial(_column, index=index))))
    return x[:, [index]].toarray().ravel() if is_sparse(x) else x[:, index].copy()
