"""The names, IDs and labels that lie beside a matrix."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from featsel.data.dataset import Dataset
from featsel.errors import FeatselError, counted
from featsel.io.formats.arrays import conventions
from featsel.io.formats.arrays.conventions import companions, find_variable, short_name
from featsel.io.formats.arrays.disk import open_matrix
from featsel.io.formats.arrays.variables import Variable, Variables, listing, usable
from featsel.io.labels import ConventionalName, as_text
from featsel.io.names import tidy, unknown_name
from featsel.io.settings import ReadSettings
from featsel.io.source import Source
from featsel.io.table import ID_NAMES, LABEL_NAMES, Table, assign_roles, find_column


@dataclass
class Found:
    """All of a Dataset but the matrix, which may still be on disk."""

    table: Table
    settings: ReadSettings
    """With --label and --id left only where they name columns."""
    is_table: bool
    """Its columns take roles by their names. Those of a matrix are all features."""
    fields: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def dataset(self, source: Source, stream: bool) -> Dataset:
        table = replace(self.table, x=open_matrix(self.table.x, source, stream))
        notes = (*self.notes, *table.notes)
        try:
            return assign_roles(
                table, self.settings, self.is_table, source=source.name, notes=notes, **self.fields
            )
        except FeatselError as error:
            raise FeatselError("; ".join([str(error), *table.notes])) from error


class Neighbours:
    """Looks beside the matrix for its names, IDs and labels."""

    def __init__(self, variables: Variables, matrix: str, source: str, found: Found) -> None:
        self._variables, self._matrix, self._source, self._found = variables, matrix, source, found
        self._samples, self._features = found.table.x.shape

    def gather(self) -> None:
        found, axes = self._found, [conventions.COLUMN_NAMES, conventions.ROW_NAMES]
        along, across = axes[::-1] if found.settings.transpose else axes
        square = self._samples == self._features
        names = None
        if not found.is_table:
            names = self._fitting(self._features, conventions.FEATURE_NAMES + along)
            if names is None and found.settings.transpose and not square:
                names = self._fitting(self._features, across)
            if names is not None:
                found.table = replace(found.table, names=list(map(tidy, self._variables[names].texts())))
            elif misfits := [
                each for each in self._near(conventions.FEATURE_NAMES + along) if self._is_text(each)
            ]:
                found.notes += (
                    f"left out the names in {listing(self._variables, misfits[:1])}, which do not fit",
                )
        self._gather_ids(
            conventions.SAMPLE_IDS + across + (along if found.settings.transpose and not square else ())
        )
        self._gather_labels()
        carried, headings = (self._variables.get(name) for name in ("carried", "carried_names"))
        if carried and headings and carried.shape == (self._samples, headings.size):
            found.fields["carried"] = dict(
                zip(headings.texts(), map(as_text, carried.values().T), strict=True)
            )

    def _gather_ids(self, usual: tuple[str, ...]) -> None:
        name, settings = self._asked("id"), self._found.settings
        if name is None and settings.id is None and not self._has_column(ID_NAMES):
            name = self._fitting(self._samples, usual)
        if name is None:
            return
        variable = usable(self._variables, name, self._source)
        if not variable.is_vector or variable.size != self._samples:
            raise self._misfit(name, "ID")
        self._found.fields.update(ids=variable.texts(), id_name=self._stored_name("id", name) or "id")
        self._found.settings = replace(settings, id="")

    def _gather_labels(self) -> None:
        asked, found = self._asked("label"), self._found
        wanted = (
            found.settings.label is None
            and found.settings.labels is None
            and not self._has_column(LABEL_NAMES)
        )
        usual = self._near(conventions.LABELS if wanted else ())
        name = asked or next((each for each in usual if self._variables[each].size > 0), None)
        if name is None:
            return
        variable = usable(self._variables, name, self._source)
        labels = labels_in(variable, self._samples)
        if labels is not None:
            found.fields.update(labels=labels, label_name=self._label_name(name))
            found.settings = replace(found.settings, label="")
        elif asked or variable.is_vector or labels_in(variable, self._features) is not None:
            raise self._misfit(name, "label")
        else:
            found.notes += (f"left out {listing(self._variables, [name])}, which is not one label a sample",)

    def _asked(self, option: str) -> str | None:
        """The variable that --label or --id names, unless it names a column."""
        wanted, table = getattr(self._found.settings, option), self._found.table
        if not wanted:
            return None
        written = {"label": "Y", "id": "ids"}[option]
        if (
            written in self._variables
            and (self._stored_name(option, written) or "").lower() == wanted.lower()
        ):
            return written
        name = find_variable(self._variables, wanted)
        is_column = find_column(wanted, table.names, table.width) is not None
        if name is None and not is_column and not self._found.is_table:
            raise unknown_name(
                self._source, f"--{option}", wanted, [*self._variables, *(table.names or ())], "variable"
            )
        return None if is_column and self._found.is_table else name

    def _label_name(self, name: str) -> str:
        called = self._stored_name("label", name) or short_name(name)
        usual = set(map(short_name, conventions.LABELS)) - set(LABEL_NAMES)
        return ConventionalName(called) if called.lower() in usual and called in name else called

    def _stored_name(self, option: str, name: str) -> str | None:
        """What the label or the ID was called in the file that this one was made from."""
        stored = self._variables.get(f"{option}_name")
        if name in ("Y", "ids") and stored and stored.kind == "text" and stored.size == 1:
            return stored.texts()[0]
        return None

    def _near(self, usual: tuple[str, ...]) -> Iterator[str]:
        return companions(self._variables, self._matrix, usual)

    def _has_column(self, names: tuple[str, ...]) -> bool:
        return self._found.is_table and any(name.lower() in names for name in self._found.table.names or ())

    def _is_text(self, name: str) -> bool:
        return self._variables[name].kind == "text"

    def _fitting(self, count: int, usual: tuple[str, ...]) -> str | None:
        vectors = ((name, self._variables[name]) for name in self._near(usual))
        return next(
            (name for name, each in vectors if each.is_vector and each.size == count and not each.problem),
            None,
        )

    def _misfit(self, name: str, noun: str) -> FeatselError:
        if self._features in self._variables[name].shape and self._features > 1:
            cure = "leave out --transpose" if self._found.settings.transpose else "try --transpose"
        else:
            cure = f"choose another with --{noun.lower()}, or none with --{noun.lower()} ''"
        return FeatselError(
            f"{self._source}: {listing(self._variables, [name])} is not one {noun} for each of the "
            f"{counted(self._samples, 'sample')} in {listing(self._variables, [self._matrix])}; {cure}"
        )


def labels_in(variable: Variable, count: int) -> np.ndarray | None:
    """From a row, a column or a one-hot matrix, whose classes are numbered from 1."""
    if variable.is_vector:
        if variable.size != count:
            return None
        return variable.texts() if variable.kind == "text" else variable.values().ravel()
    if variable.kind != "numbers" or len(variable.shape) != 2 or count not in variable.shape:
        return None
    values = variable.values()
    for marks in (values, values.T):
        hot = marks == 1
        if (
            len(marks) == count
            and (hot | (marks == 0) | (marks == -1)).all()
            and (hot.sum(axis=1) <= 1).all()
        ):
            return np.where(hot.any(axis=1), hot.argmax(axis=1) + 1, np.nan)
    return None
