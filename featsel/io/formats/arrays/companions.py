"""The names, IDs and labels that lie beside a matrix."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from featsel.data.dataset import Dataset, Kind, join_names, split_names
from featsel.errors import FeatselError, counted
from featsel.io.formats.arrays import conventions
from featsel.io.formats.arrays.conventions import companions, find_variable, short_name
from featsel.io.formats.arrays.disk import open_matrix
from featsel.io.formats.arrays.variables import Variable, Variables, listing, usable
from featsel.io.labels import ConventionalName, as_text
from featsel.io.names import resolve_names, tidy, unknown_name
from featsel.io.settings import ReadSettings
from featsel.io.source import Source
from featsel.io.table import ID_NAMES, LABEL_NAMES, Table, assign_roles, find_column


@dataclass
class Parts:
    """The parts of a Dataset. The matrix may still be on disk."""

    table: Table
    settings: ReadSettings
    """The options, with --label and --id left only where they name columns."""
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


class Companions:
    """Looks beside the matrix for its names, IDs and labels."""

    def __init__(self, variables: Variables, matrix: str, source: str, parts: Parts) -> None:
        self._variables, self._matrix, self._source, self._parts = variables, matrix, source, parts
        self._samples, self._features = parts.table.x.shape

    def gather(self) -> None:
        transpose, axes = self._parts.settings.transpose, [conventions.COLUMN_NAMES, conventions.ROW_NAMES]
        along, across = axes[::-1] if transpose else axes
        # Under --transpose, names that were saved for the turned matrix are known by their count.
        by_count = transpose and self._samples != self._features
        names = conventions.FEATURE_NAMES + along
        labelled = self._gather_labels()
        if not self._parts.is_table:
            self._gather_names(names, across if by_count else (), labelled)
        self._gather_ids(conventions.SAMPLE_IDS + across + (along if by_count else ()))
        self._gather_carried()

    def _gather_names(self, usual: tuple[str, ...], others: tuple[str, ...], labelled: bool) -> None:
        parts, name = self._parts, self._fitting(self._features, usual + others)
        if not parts.settings.transpose and parts.settings.id is None and self._samples > 1:
            if name is None and not labelled:
                self._refuse_names_of_rows(conventions.FEATURE_NAMES)
            elif self._samples == self._features:
                self._refuse_names_of_rows(conventions.GENE_NAMES)  # genes are as often rows as columns
        if name is not None:
            parts.table = replace(parts.table, names=list(map(tidy, self._variables[name].texts())))
        elif misfits := [each for each in self._near(usual) if self._is_text(each)]:
            parts.notes += (
                f"left out the names in {listing(self._variables, misfits[:1])}, which do not fit",
            )

    def _refuse_names_of_rows(self, usual: tuple[str, ...]) -> None:
        if (name := self._fitting(self._samples, usual)) and self._is_text(name):
            axes = "both the rows and the columns" if self._samples == self._features else "the rows"
            raise FeatselError(
                f"{self._source}: the names in {name!r} fit {axes} of "
                f"{listing(self._variables, [self._matrix])}; give --transpose if the rows are features, "
                "or else say what names the rows, with --id NAME or --id ''"
            )

    def _gather_carried(self) -> None:
        """The text columns of a file that featsel wrote."""
        carried, headings, kinds = (self._variables.get(f"carried{end}") for end in ("", "_names", "_kinds"))
        if carried and headings and carried.shape == (self._samples, headings.size):
            names = headings.texts()
            self._parts.fields["carried"] = dict(zip(names, map(as_text, carried.values().T), strict=True))
            if kinds:
                self._parts.fields["kinds"] = dict(zip(names, map(Kind, kinds.texts()), strict=True))

    def _gather_ids(self, usual: tuple[str, ...]) -> None:
        name, settings = self._asked("id"), self._parts.settings
        if name is None and settings.id is None and not self._has_column(ID_NAMES):
            name = self._fitting(self._samples, usual)
        if name is None:
            return
        variable = usable(self._variables, name, self._source)
        if not variable.is_vector or variable.size != self._samples:
            raise self._misfit(name, "ID")
        self._parts.fields.update(ids=variable.texts(), id_name=self._stored_name("id", name) or "id")
        self._parts.settings = replace(settings, id="")

    def _gather_labels(self) -> bool:
        """Whether labels were found that fit the rows."""
        parts, settings = self._parts, self._parts.settings
        if targets := self._asked_targets():
            parts.fields.update(
                labels=np.column_stack(list(targets.values())), label_name=join_names(list(targets))
            )
            parts.settings = replace(settings, label="")
            return True
        asked = self._asked("label")
        wanted = settings.label is None and settings.labels is None and not self._has_column(LABEL_NAMES)
        usual = self._near(conventions.LABELS if wanted else ())
        name = asked or next((each for each in usual if self._variables[each].size > 0), None)
        if name is None:
            return False
        variable = usable(self._variables, name, self._source)
        is_matrix = variable.kind == "numbers" and len(variable.shape) == 2 and not variable.is_vector
        may_be_targets = is_matrix and variable.shape[0] == self._samples
        labels = (
            None
            if may_be_targets and self._stored_name("label", name)
            else labels_in(variable, self._samples)
        )
        if labels is None and may_be_targets and (asked or self._stored_name("label", name)):
            labels = variable.values()
        if labels is not None:
            parts.fields.update(labels=self._aligned(name, labels), label_name=self._label_name(name))
            parts.settings = replace(settings, label="")
        elif asked or variable.is_vector or labels_in(variable, self._features) is not None:
            raise self._misfit(name, "label")
        else:
            cure = f" (--label {name} takes it for several targets)" if may_be_targets else ""
            parts.notes += (
                f"left out {listing(self._variables, [name])}, which is not one label a sample{cure}",
            )
        return labels is not None

    def _asked_targets(self) -> dict[str, np.ndarray]:
        """The vectors that --label A,B names, or the columns of Y that featsel wrote as A and B."""
        label, written = self._parts.settings.label or "", split_names(self._stored_name("label", "Y") or "")
        found, absent = resolve_names([label], written)
        if found and not absent and len(written) > 1 and not self._variables["Y"].is_vector:
            columns = self._variables["Y"].values().T
            return {written[at]: columns[at] for at in found}
        wanted = split_names(label)
        paths = {name: find_variable(self._variables, name) for name in wanted} if len(wanted) > 1 else {}
        targets = {}
        for name, path in paths.items():
            if path is None:
                return {}
            variable = usable(self._variables, path, self._source)
            if not variable.is_vector or variable.size != self._samples:
                raise self._misfit(path, "label")
            targets[name] = self._aligned(path, variable.texts())
        return targets

    def _aligned(self, name: str, labels: np.ndarray) -> np.ndarray:
        """The values of a pandas Series in the order of the frame's rows, as pandas would align them."""
        variable, table = self._variables[name], self._parts.table
        if not self._parts.is_table or not variable.index or (index := variable.index()) is None:
            return labels
        has_ids = table.names and table.names[0] == "" and 0 in table.text
        ids = (table.text[0] if has_ids else as_text(np.arange(self._samples))).tolist()
        places = {key: at for at, key in enumerate(index.tolist())}
        return (
            labels[[places[key] for key in ids]]
            if len(places) == len(ids) and places.keys() == set(ids)
            else labels
        )

    def _asked(self, option: str) -> str | None:
        """The variable that --label or --id names, unless it names a column."""
        wanted, table = getattr(self._parts.settings, option), self._parts.table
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
        if name is None and not is_column and not self._parts.is_table:
            raise unknown_name(
                self._source, f"--{option}", wanted, [*self._variables, *(table.names or ())], "variable"
            )
        return None if is_column and self._parts.is_table else name

    def _label_name(self, name: str) -> str:
        called = self._stored_name("label", name) or short_name(name)
        usual = set(map(short_name, conventions.LABELS)) - set(LABEL_NAMES)
        return ConventionalName(called) if called.lower() in usual and called in name else called

    def _stored_name(self, option: str, name: str) -> str | None:
        """What the label or the ID was called in the file that this one was made from."""
        stored = self._variables.get(f"{option}_name")
        if (
            name in ("Y", "ids")
            and name in self._variables
            and stored
            and stored.kind == "text"
            and stored.size == 1
        ):
            return stored.texts()[0]
        return None

    def _near(self, usual: tuple[str, ...]) -> Iterator[str]:
        return companions(self._variables, self._matrix, usual)

    def _has_column(self, names: tuple[str, ...]) -> bool:
        return self._parts.is_table and any(name.lower() in names for name in self._parts.table.names or ())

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
            cure = "leave out --transpose" if self._parts.settings.transpose else "try --transpose"
        else:
            cure = f"choose another with --{noun.lower()}, or none with --{noun.lower()} ''"
        return FeatselError(
            f"{self._source}: {listing(self._variables, [name])} is not one {noun} for each of the "
            f"{counted(self._samples, 'sample')} in {listing(self._variables, [self._matrix])}; {cure}"
        )


def labels_in(variable: Variable, count: int) -> np.ndarray | None:
    """The labels in a row, a column or a one-hot matrix, whose classes are numbered from 1."""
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
