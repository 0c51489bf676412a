"""Labels from a second file, joined to the rows by ID where both files have IDs, and else by order."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.data.dataset import Dataset
from featsel.errors import FeatselError, counted, some_of
from featsel.io.labels import as_text, text_array, tidy_labels
from featsel.io.names import tidy, unknown_name
from featsel.io.table import ID_NAMES, LABEL_NAMES, find_column


class LabelFile:
    """`columns` are whole, with any header as their first cell: only the data can tell if it is one."""

    def __init__(self, name: str, columns: list[np.ndarray], wanted: str | None) -> None:
        self._name, self._wanted = name, wanted
        self._columns = [[tidy(cell) for cell in as_text(column)] for column in columns]
        self._tops = [column[0] for column in self._columns]
        self._labels: list[str] = []
        self._label_name = "label"
        self._by_id: dict[str, str] | None = None
        self._id_column = 0
        self._rows = self._features = 0
        self._data_name = ""

    def attach(self, data: Dataset) -> Dataset:
        """Label the next rows of the data."""
        keys = [*([] if data.ids is None else [data.ids]), *data.carried.values()]
        if not self._rows:
            self._plan(data, [{tidy(key) for key in column} for column in keys])
        start, self._rows = self._rows, self._rows + data.n_samples
        if self._by_id is None:
            labels = self._labels[start : self._rows]
            if len(labels) < data.n_samples:
                self.finish()
            notes = [f"took the labels from {self._name} in order"]
        else:
            ids = [tidy(key) for key in keys[self._id_column]]
            labels = [self._by_id.get(key, "") for key in ids]
            notes = [f"matched the labels in {self._name} by ID"]
            if absent := [key for key in ids if key not in self._by_id]:
                notes.append(f"it has no label for {counted(len(absent), 'sample')}: {some_of(absent, 3)}")
        if data.labels is not None:
            notes.append(f"left out {data.label_name!r}")
        return replace(
            data,
            labels=text_array(labels),
            label_name=self._label_name,
            notes=(*data.notes, *notes),
        )

    def finish(self) -> None:
        if self._by_id is None and self._rows != len(self._labels):
            cure = "--transpose" if len(self._labels) == self._features else "that each has one row a sample"
            raise FeatselError(
                f"{self._name} has {counted(len(self._labels), 'label')}, but {self._data_name} has "
                f"{counted(self._rows, 'sample')}; check {cure}"
            )

    def _plan(self, data: Dataset, keys: list[set[str]]) -> None:
        self._data_name, self._features = data.source, data.n_features
        label, key = self._named_column(), None
        overlaps = [
            (len(ids.intersection(column)), -theirs, -ours)
            for theirs, ids in enumerate(keys)
            for ours, column in enumerate(self._columns)
            if ours != label and len(self._columns) > 1 and len(ids) > data.n_samples / 2
        ]
        if overlaps and (best := max(overlaps))[0]:
            self._id_column, key = -best[1], -best[2]
        if label is None:
            label = self._only_other_column(key or 0)
        if key is None and overlaps and self._looks_like_ids(label):
            cure = " or --transpose" if set(data.names or ()) & set(self._columns[0]) else ""
            raise FeatselError(
                f"{self._name}: none of {some_of(self._columns[0], 3)} is an ID in {data.source}, "
                f"which has {some_of(sorted(keys[0]), 3)}; check --id{cure}"
            )
        column = self._columns[label]
        if key is None:
            header = self._has_header(column, data.n_samples)
        else:
            header = self._tops[key] not in keys[self._id_column] and column.count(column[0]) == 1
            self._by_id = self._index(self._columns[key], column)
        self._labels = column[header:]
        self._label_name = (
            column[0] if header and tidy_labels(text_array(column[:1])).dtype == object else "label"
        )

    def _named_column(self) -> int | None:
        if self._wanted and len(self._columns) > 1:
            found = find_column(self._wanted, self._tops, len(self._tops))
            if found is None:
                raise unknown_name(self._name, "--label", self._wanted, self._tops, "column")
            return found
        return next((at for at, top in enumerate(self._tops) if top.lower() in LABEL_NAMES), None)

    def _only_other_column(self, key: int) -> int:
        if len(self._columns) > 2:
            raise FeatselError(
                f"{self._name} has the columns {some_of(self._tops, 8)}; choose the labels with --label"
            )
        return len(self._columns) - 1 - key

    def _looks_like_ids(self, label: int) -> bool:
        """Whether the first column names the samples, and does not just count the rows."""
        ids = self._columns[0][1:]
        counting = ids in ([str(row) for row in range(start, start + len(ids))] for start in (0, 1))
        named = self._tops[0].lower() in ID_NAMES
        return label != 0 and len(set(ids)) > len(ids) / 2 and (named or not counting)

    def _has_row_names(self) -> bool:
        return len(self._tops) > 1 and not self._tops[0]

    def _has_header(self, column: list[str], samples: int) -> bool:
        top = column[0]
        if top.lower() in (*LABEL_NAMES, (self._wanted or "label").lower()) or self._has_row_names():
            return True
        if len(column) == samples:
            numbers = tidy_labels(text_array(column[1:])).dtype != object
            return numbers and tidy_labels(text_array(column)).dtype == object
        return column.count(top) == 1 and tidy_labels(text_array([top])).dtype == object

    def _index(self, ids: list[str], labels: list[str]) -> dict[str, str]:
        by_id: dict[str, str] = {}
        for key, label in zip(ids, labels, strict=True):
            if by_id.setdefault(key, label) != label:
                raise FeatselError(f"{self._name} labels {key!r} both {by_id[key]!r} and {label!r}")
        return by_id
