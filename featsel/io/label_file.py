"""Labels from a second file, joined to the rows by a key that both files share, and else in order.

The file's other columns, such as a sample sheet's patient and batch, come along as annotations.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.data.dataset import ColumnType, Dataset, join_names, split_names
from featsel.errors import FeatselError, counted, some_of
from featsel.io.keys import Join, find_join, key_values
from featsel.io.kinds import carry_features
from featsel.io.labels import as_text, text_array, tidy_labels
from featsel.io.names import distinct, matching, tidy
from featsel.io.samples import counts_rows
from featsel.io.settings import ReadSettings
from featsel.io.table import LABEL_NAMES, find_columns

_TEXT = ColumnType(np.dtype(object))


class LabelFile:
    """`columns` are whole, with any header as their first cell: only the data can tell if it is one."""

    def __init__(self, name: str, columns: list[np.ndarray], settings: ReadSettings) -> None:
        self._name, self._settings = name, settings
        self._columns = [[tidy(cell) for cell in as_text(column)] for column in columns]
        self._tops = [column[0] for column in self._columns]
        self._labels = np.empty((0, 1), object)
        self._label_names = ["label"]
        self._annotations: dict[str, np.ndarray] = {}
        self._join: Join | None = None
        self._row_of: dict[tuple[str, ...], int] = {}
        self._rows = self._features = 0
        self._data_name = ""

    def annotations(self, data: Dataset) -> dict[str, int]:
        """By heading, the place of each column that may be an annotation. The data's own columns win."""
        own = {name.casefold() for name in ("", *(data.names or ()), *data.carried, *data.roles().values())}
        targets = self._named_columns()
        return {
            name: at
            for at, name in enumerate(distinct(self._tops))
            if at not in targets and self._tops[at].casefold() not in own
        }

    def attach(self, data: Dataset, whole: bool = True) -> Dataset:
        """Label the next rows of the data, which may be the `whole` of it."""
        if not self._rows:
            self._plan(data, whole)
        start, self._rows = self._rows, self._rows + data.n_samples
        if self._join is None:
            if self._rows > len(self._labels):
                self.finish()
            rows = np.arange(start, self._rows)
            notes = [f"took the labels from {self._name} in order"]
        else:
            keys = list(
                zip(*(self._join.spelled(key_values(data, name)) for name in self._join.theirs), strict=True)
            )
            rows = np.array([self._row_of.get(key, -1) for key in keys])
            by = "ID" if self._join.theirs == (data.id_name,) else some_of(list(self._join.theirs))
            notes = [f"matched the labels in {self._name} by {by}"]
            if absent := [", ".join(key) for key in keys if key not in self._row_of]:
                notes.append(f"it has no label for {counted(len(absent), 'sample')}: {some_of(absent, 3)}")
            data = self._without_key(data)
        data, dropped = self._without_own_label(data)
        labels = _taken(self._labels, rows)
        added = {name: _taken(values, rows) for name, values in self._annotations.items()}
        return replace(
            data,
            carried=data.carried | added,
            schema=replace(data.schema, obs=data.schema.obs | dict.fromkeys(added, _TEXT)),
            labels=labels if labels.shape[1] > 1 else labels[:, 0],
            label_name=join_names(self._label_names) if labels.shape[1] > 1 else self._label_names[0],
            notes=(*data.notes, *notes, *([f"left out {some_of(dropped)}"] if dropped else [])),
        )

    def finish(self) -> None:
        if self._join is None and self._rows != len(self._labels):
            cure = "--transpose" if len(self._labels) == self._features else "that each has one row a sample"
            raise FeatselError(
                f"{self._name} has {counted(len(self._labels), 'label')}, but {self._data_name} has "
                f"{counted(self._rows, 'sample')}; check {cure}"
            )

    def _without_key(self, data: Dataset) -> Dataset:
        """A number column that identifies the rows is an ID, and so no feature."""
        if self._join is None or not self._join.is_code:
            return data
        name = self._join.theirs[0]
        data = carry_features(data, [name])
        if data.ids is not None:
            return data
        carried = dict(data.carried)
        return replace(data, ids=carried.pop(name), id_name=name, carried=carried)

    def _without_own_label(self, data: Dataset) -> tuple[Dataset, list[str]]:
        """The data's own copy of the label would give it away."""
        names = [*(data.names or ()), *data.carried]
        copies = [names[at] for label in self._label_names for at in matching(label, names)]
        data = carry_features(data, copies)
        carried = {name: values for name, values in data.carried.items() if name not in copies}
        return replace(data, carried=carried), [*data.label_columns(), *copies]

    def _plan(self, data: Dataset, whole: bool) -> None:
        self._data_name, self._features = data.source, data.n_features
        targets = self._named_columns()
        others = {at: column for at, column in enumerate(self._columns) if at not in targets}
        if len(self._columns) > 1:
            self._join = find_join(data, others, self._settings, self._name, whole)
        targets = targets or [self._only_other_column()]
        column = self._columns[targets[0]]
        if self._join is None:
            header = self._has_header(column, data.n_samples)
        else:
            header = self._join.has_header and column.count(column[0]) == 1
        self._labels = np.column_stack([text_array(self._columns[at][header:]) for at in targets])
        if len(targets) > 1 or (header and tidy_labels(text_array(column[:1])).dtype == object):
            self._label_names = [self._tops[at] or "label" for at in targets]
        is_by_id = self._join is not None and self._join.theirs == (data.id_name,)
        used = [*targets, *(self._join.ours if self._join and is_by_id else ())]
        self._annotations = {
            name: text_array(self._columns[at][1:])
            for name, at in self.annotations(data).items()
            if header and at not in used
        }
        if self._join is not None:
            keys = zip(
                *(self._join.spelled(self._columns[at][header:]) for at in self._join.ours), strict=True
            )
            self._index(list(keys))

    def _named_columns(self) -> list[int]:
        if self._settings.label and len(self._columns) > 1:
            return find_columns("--label", [self._settings.label], self._tops, len(self._tops), self._name)
        wanted = self._settings.wanted
        trained = split_names(wanted.roles.get("label", "")) if wanted else []
        if trained and set(trained) <= set(self._tops):
            return list(map(self._tops.index, trained))
        return [at for at, top in enumerate(self._tops) if top.lower() in LABEL_NAMES][:1]

    def _only_other_column(self) -> int:
        rest = [at for at in range(len(self._columns)) if not self._join or at not in self._join.ours]
        numbers_rows = not self._tops[0] or counts_rows(self._columns[0][1:])
        names_rows = not self._join and len(rest) == 2
        if len(rest) > 1 and rest[0] == 0 and (numbers_rows or names_rows):
            del rest[0]
        if len(rest) != 1:
            raise FeatselError(
                f"{self._name} has the columns {some_of(self._tops, 8)}; choose the labels with --label"
            )
        return rest[0]

    def _has_header(self, column: list[str], samples: int) -> bool:
        top, has_row_names = column[0], len(self._tops) > 1 and not self._tops[0]
        asked = (self._settings.label or "").lower()
        if (top and top.lower() in (*LABEL_NAMES, asked, *asked.split(","))) or has_row_names:
            return True
        if len(column) == samples:
            numbers = tidy_labels(text_array(column[1:])).dtype != object
            return numbers and tidy_labels(text_array(column)).dtype == object
        return column.count(top) == 1 and tidy_labels(text_array([top])).dtype == object

    def _index(self, keys: list[tuple[str, ...]]) -> None:
        for row, key in enumerate(keys):
            first = self._row_of.setdefault(key, row) if any(key) else row
            if first != row and (self._labels[first] != self._labels[row]).any():
                one, other = (", ".join(self._labels[at]) for at in (first, row))
                raise FeatselError(f"{self._name} labels {', '.join(key)!r} both {one!r} and {other!r}")


def _taken(cells: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """These rows of the cells, with blanks for row -1."""
    taken = cells[rows]
    taken[rows < 0] = ""
    return taken
