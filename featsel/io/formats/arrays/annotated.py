"""A matrix with a table about its samples and a table about its features, as gene expression is stored."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from featsel.data.dataset import ColumnType, Dataset, Kind, Schema, join_names
from featsel.data.matrix import Matrix
from featsel.errors import FeatselError, counted
from featsel.io.formats.arrays.disk import open_matrix
from featsel.io.formats.arrays.roles import StoredRoles
from featsel.io.formats.arrays.variables import with_heading
from featsel.io.labels import ConventionalName, as_text, text_array
from featsel.io.names import resolve_names, tidy, unknown_name
from featsel.io.settings import ReadSettings
from featsel.io.source import Source
from featsel.io.table import LABEL_NAMES, Table, assign_roles

_CONVENTIONAL = ("targets", "gnd", "cell_type", "celltype", "leiden", "louvain")
_LABELS = (*LABEL_NAMES, *_CONVENTIONAL)


@dataclass(frozen=True)
class Annotations:
    """The names along one axis, and the columns that describe them."""

    index: np.ndarray | None = None
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    """Numbers, or text as objects."""
    types: dict[str, ColumnType] = field(default_factory=dict)
    """The stored type of each column whose values do not show it."""
    index_name: str = ""

    def all_types(self) -> dict[str, ColumnType]:
        return {name: self.types.get(name, ColumnType(values.dtype)) for name, values in self.columns.items()}

    def without(self, settings: ReadSettings) -> tuple[Annotations, ReadSettings]:
        """Leave out the columns that --exclude names exactly, and take those names off its list."""
        items = [item for given in settings.exclude for item in given.split(",")]
        if self.columns.keys().isdisjoint(items):
            return self, settings
        columns = {name: values for name, values in self.columns.items() if name not in items}
        rest = ",".join(item for item in items if item not in self.columns)
        return replace(self, columns=columns), replace(settings, exclude=(rest,))

    def as_labels(self, settings: ReadSettings) -> list[np.ndarray]:
        """The columns as --labels reads them: the names, and the usual label or else every column."""
        headings = (not settings.label and _usual_label(self.columns)) or list(self.columns)
        index = [] if self.index is None else [with_heading("", self.index)]
        return index + [with_heading(name, self.columns[name]) for name in headings]


@dataclass(frozen=True)
class AnnotatedMatrix:
    x: Matrix
    """Samples × features. It may be a DiskMatrix."""
    obs: Annotations
    var: Annotations
    notes: tuple[str, ...] = ()
    roles: StoredRoles = field(default_factory=StoredRoles)
    features_in_rows: bool = False
    """The file holds the transpose of `x`."""
    lines: np.ndarray | None = None
    """Each feature's line, in a text file with features in rows."""
    chosen: np.ndarray | None = None
    """A mask of the features to read, where that is not all of them."""

    def transposed(self) -> AnnotatedMatrix:
        return AnnotatedMatrix(self.x.T, self.var, self.obs, self.notes, features_in_rows=True)

    def dataset(self, source: Source, settings: ReadSettings, stream: bool) -> Dataset:
        """The samples' annotations give the label and the IDs, and the rest of them are carried."""
        self._check_lengths(source.name)
        var, own = self._feature_side(settings)
        names = None if var.index is None else list(map(tidy, var.index))
        # In a text file the samples are columns, so --exclude can name them too.
        ids = [] if self.lines is None or self.obs.index is None else self.obs.index.tolist()
        excluded = resolve_names(own.exclude, ids)
        own = replace(own, exclude=tuple(excluded.absent)) if excluded.found else own
        fields, rest = self._sample_fields(own, names or [], source.name)
        fields.update(lines=self.lines, transposed=self.features_in_rows)
        table = Table(open_matrix(self.x, source, stream), names)
        data = assign_roles(table, rest, False, source=source.name, notes=self.notes, **fields)
        places = np.arange(data.n_features) if data.columns is None else data.columns - 1
        kept = list(map(data.name, range(data.n_features)))
        data = replace(
            data,
            annotations={
                name: dict(zip(kept, values[places].tolist(), strict=True))
                for name, values in var.columns.items()
            },
            schema=Schema(self.obs.all_types(), var.all_types(), self.obs.index_name, var.index_name),
        )
        if self.chosen is not None:
            data = data.keep_features(np.flatnonzero(self.chosen[places]))
        left_out = [ids[at] for at in excluded.found]
        return data.keep_rows(~np.isin(data.ids, left_out)) if left_out and data.ids is not None else data

    def _feature_side(self, settings: ReadSettings) -> tuple[Annotations, ReadSettings]:
        """The features' annotations under --id and --exclude, and the options that are left."""
        var = self.var
        if settings.id and settings.id not in self.obs.columns and settings.id in var.columns:
            var = replace(var, index=as_text(var.columns[settings.id]), index_name="")
            settings = replace(settings, id=None)
        elif self.lines is not None and settings.id == var.index_name:
            settings = replace(settings, id=None)
        return var.without(settings)

    def _sample_fields(
        self, settings: ReadSettings, features: list[str], source: str
    ) -> tuple[dict[str, Any], ReadSettings]:
        """The Dataset's fields that the annotations give, and the options that are left for the features."""
        obs, settings = self.obs.without(settings)
        carried, fields = dict(obs.columns), dict[str, Any]()

        def asked(option: str, given: str | None) -> list[str]:
            """The annotations that an option names. None are found if it names features."""
            headings, given = list(carried), (given or "").removeprefix("/")
            bare = given.removeprefix("obs/").removeprefix("col_attrs/")
            found, absent = resolve_names([bare], headings)
            if absent and resolve_names([given], features, self.x.shape[1]).absent:
                raise unknown_name(source, option, absent[0], [*headings, *features], "annotation or column")
            return [] if absent else [headings[at] for at in found]

        targets = asked("--label", settings.label)
        if settings.label is None and settings.labels is None:
            targets = self.roles.targets(carried) or _usual_label(carried)
        if len(targets) == 1:
            name = ConventionalName(targets[0]) if targets[0].lower() in _CONVENTIONAL else targets[0]
            fields.update(labels=carried.pop(name), label_name=name)
        elif targets:
            labels = np.column_stack([as_text(carried.pop(name)) for name in targets])
            fields.update(labels=labels, label_name=join_names(targets))
        is_index = settings.id in (
            None,
            "id",
            "_index",
            "obs/_index",
            self.obs.index_name or None,
            self.roles.id or None,
        )
        if is_index and settings.id not in carried and self.obs.index is not None:
            fields.update(ids=self.obs.index, id_name=self.roles.id or "id")
        elif found := asked("--id", settings.id):
            fields.update(ids=as_text(carried.pop(found[0])), id_name=found[0])
        fields.update(
            carried=carried, kinds={name: self.roles.kinds.get(name, Kind.TEXT) for name in carried}
        )
        label, row_id = "" if targets else settings.label, "" if "ids" in fields else settings.id
        return fields, replace(settings, label=label, id=row_id)

    def _check_lengths(self, source: str) -> None:
        for side, count, noun in zip((self.obs, self.var), self.x.shape, ("sample", "feature"), strict=True):
            for values in (side.index, *side.columns.values()):
                if values is not None and values.shape != (count,):
                    raise FeatselError(
                        f"{source} is damaged: it has {counted(count, noun)}, and describes {values.size:,}"
                    )


def annotations_of(
    index: Iterable[str] | None, columns: Iterable[tuple[str, np.ndarray]] = ()
) -> Annotations:
    """From columns of numbers, text or bytes."""
    tidied = {name: values if values.dtype.kind in "biuf" else as_text(values) for name, values in columns}
    return Annotations(None if index is None else text_array(list(index)), tidied)


def genes_in_rows(x: Matrix, obs: Annotations, var: Annotations, settings: ReadSettings) -> AnnotatedMatrix:
    """From a format that stores genes × samples, and whose genes are features whatever --transpose says."""
    notes = ("its genes are the features, with or without --transpose",) if settings.transpose else ()
    return AnnotatedMatrix(x.T, obs, var, notes, features_in_rows=True)


def _usual_label(headings: Iterable[str]) -> list[str]:
    by_folded = {heading.lower(): heading for heading in headings}
    return [by_folded[name] for name in _LABELS if name in by_folded][:1]
