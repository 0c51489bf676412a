"""Labels from a second file, joined to the rows by a key that both files share, and else in order.

The file's other columns, such as a sample sheet's patient and batch, come along as annotations.
"""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from featsel.data.dataset import ColumnType, Dataset, Kind, join_names, split_names
from featsel.errors import FeatselError, counted, some_of
from featsel.io.cells import as_text, counts_rows, text_array, tidy_labels
from featsel.io.formats.protocol import Request
from featsel.io.formats.variables import Variables
from featsel.io.names import distinct, find_columns, matching, resolve_names, tidy
from featsel.io.roles import headings
from featsel.io.roles.headings import usual_label
from featsel.io.roles.kinds import carry_features
from featsel.io.settings import ReadSettings
from featsel.io.table import LABEL_NAMES, Table, columns_of

_TEXT = ColumnType(np.dtype(object))
_PADDING = re.compile(r"0*(\d+?)(\.0*)?")
_UNNAMED = re.compile(rf"(?i:|unnamed: 0)|{headings.INDEX.pattern}")


class LabelRequest(Request):
    """Asks a codec for the cells of the file that --labels names."""

    def __init__(self, label: str | None) -> None:
        super().__init__(cells_only=True)
        self._label = label

    def read_vectors(self, variables: Variables, source: str) -> Table:
        """The variable that --label names, or the one with a usual name for labels."""
        from featsel.io.roles.variables import label_table

        return label_table(variables, self._label, source)


class LabelFile:
    """The table that --labels names, which labels the data a run of rows at a time."""

    def __init__(self, name: str, table: Table, settings: ReadSettings) -> None:
        self._name, self._settings, self._declared = name, settings, table.declared
        self._columns = [list(map(tidy, column)) for column in _headed_columns(table, settings.label)]
        """Any header is the first cell of each: only the data can tell if a text file has one."""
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
        data = self._with_short_ids(data)
        if not self._rows:
            self._plan(data, whole)
        start, self._rows = self._rows, self._rows + data.n_samples
        if self._join is None:
            if self._rows > len(self._labels):
                self.finish()
            rows = np.arange(start, self._rows)
            notes = [f"took the labels from {self._name} in order"]
        else:
            keys = self._join.keys(_key_values(data, name) for name in self._join.data_key)
            rows = np.array([self._row_of.get(key, -1) for key in keys])
            by = "ID" if self._join.data_key == (data.id_name,) else some_of(list(self._join.data_key))
            top = self._tops[self._join.file_key[0]] if self._join.has_header else ""
            column = f" to its {top!r}" if top and top != self._join.data_key[0] else ""
            notes = [f"matched the labels in {self._name} by {by}{column}"]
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
            declared_label_kind=self._declared.label_kind(self._label_names[0]),
            notes=(*data.notes, *notes, *([f"left out {some_of(dropped)}"] if dropped else [])),
        )

    def finish(self) -> None:
        """After the last rows, refuse labels that are paired in order and differ from the data in number."""
        if self._join is None and self._rows != len(self._labels):
            cure = "--transpose" if len(self._labels) == self._features else "that each has one row a sample"
            raise FeatselError(
                f"{self._name} has {counted(len(self._labels), 'label')}, but {self._data_name} has "
                f"{counted(self._rows, 'sample')}; check {cure}"
            )

    def _with_short_ids(self, data: Dataset) -> Dataset:
        """A sample sheet may know a sample by what the * in --samples matched, and not by all its heading."""
        before, star, after = ",".join(self._settings.samples).partition("*")
        if not star or data.ids is None:
            return data
        short = [str(name).removeprefix(before).removesuffix(after) for name in data.ids]
        cells = set(chain.from_iterable(self._columns))
        is_short = cells.isdisjoint(data.ids) and 2 * len(cells.intersection(short)) > len(short)
        return replace(data, ids=text_array(short)) if is_short else data

    def _without_key(self, data: Dataset) -> Dataset:
        """A number column that identifies the rows is an ID, and so no feature."""
        if self._join is None or not self._join.is_code:
            return data
        name = self._join.data_key[0]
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
            self._join = _find_join(data, others, self._settings, self._name, whole)
        targets = targets or [self._only_other_column()]
        column = self._columns[targets[0]]
        if self._join is None:
            header = self._has_header(column, data.n_samples)
        else:
            header = self._join.has_header and column.count(column[0]) == 1
        self._labels = np.column_stack([text_array(self._columns[at][header:]) for at in targets])
        if len(targets) > 1 or (header and tidy_labels(text_array(column[:1])).dtype == object):
            self._label_names = [self._tops[at] or "label" for at in targets]
        is_by_id = self._join is not None and self._join.data_key == (data.id_name,)
        used = [*targets, *(self._join.file_key if self._join and is_by_id else ())]
        self._annotations = {
            name: text_array(self._columns[at][1:])
            for name, at in self.annotations(data).items()
            if header and at not in used
        }
        if self._join is not None:
            self._index(self._join.keys(self._columns[at][header:] for at in self._join.file_key))

    def _named_columns(self) -> list[int]:
        if self._settings.label and len(self._columns) > 1:
            return find_columns("--label", [self._settings.label], self._tops, len(self._tops), self._name)
        wanted = self._settings.wanted
        trained = split_names(wanted.roles.get("label", "")) if wanted else []
        if trained and set(trained) <= set(self._tops):
            return list(map(self._tops.index, trained))
        return [at for at, top in enumerate(self._tops) if top.lower() in LABEL_NAMES][:1]

    def _only_other_column(self) -> int:
        rest = [at for at in range(len(self._columns)) if not self._join or at not in self._join.file_key]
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


def _headed_columns(table: Table, label: str | None) -> list[list[str]]:
    """The columns that describe the table's rows, as text, each below its heading if it has one."""
    if table.obs is not None:
        wanted = (not label and usual_label(table.obs.columns)) or table.obs.columns
        columns = [("", table.obs.index), *((name, table.obs.columns[name]) for name in wanted)]
    elif table.side.labels is not None:
        columns = [("", table.side.ids), (table.side.label_name, table.side.labels)]
    elif table.names is not None:
        columns = [(name, table.column(at)) for at, name in enumerate(table.names)]
    else:
        return [cells.tolist() for cells in table.text.values()]
    return [[heading, *as_text(values)] for heading, values in columns if values is not None]


def _taken(cells: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """These rows of the cells, with blanks for row -1."""
    taken = cells[rows]
    taken[rows < 0] = ""
    return taken


@dataclass(frozen=True)
class Join:
    """The key by which a file of labels is joined to the data."""

    data_key: tuple[str, ...]
    """The key's columns in the data."""
    file_key: tuple[int, ...]
    """The key's columns in the file of labels."""
    has_header: bool
    as_numbers: bool = False
    """7, 007 and 7.0 are one key."""
    is_code: bool = False
    """The key is a column of whole numbers that had been taken for a feature."""

    def keys(self, columns: Iterable[list[str]]) -> list[tuple[str, ...]]:
        """Each row's key in these columns, in the form in which keys are compared."""
        return list(zip(*(map(_unpadded, columns) if self.as_numbers else columns), strict=True))


def _key_values(data: Dataset, name: str) -> list[str]:
    """The ID, carried column or feature of this name, as text."""
    if data.ids is not None and name == data.id_name:
        values = data.ids
    elif name in data.carried:
        values = data.carried[name]
    else:
        values = columns_of(data.x, [(data.names or []).index(name)])[0]
    return [tidy(key) for key in as_text(values)]


def _find_join(
    data: Dataset, columns: dict[int, list[str]], settings: ReadSettings, source: str, whole: bool
) -> Join | None:
    """How to join the data to these columns of `source`, which start with their headings, if any.

    None means in order. That is refused where the files name their rows and the names disagree.
    """
    if settings.id == "":
        return None
    named = [*([] if data.ids is None else [data.id_name]), *data.carried]
    by_heading = {name.casefold(): name for name in reversed([*named, *(data.names or ())])}
    shared = {
        at: by_heading[top] for at, column in columns.items() if (top := column[0].casefold()) in by_heading
    }
    theirs = {name: _key_values(data, name) for name in dict.fromkeys([*named, *shared.values()])}
    identifying = [name for name in named if _identifies(data, name, theirs[name])]
    pairs = [(name, at) for at, name in shared.items() if name in identifying or _is_distinct(columns[at])]
    pairs += [(name, at) for name in identifying for at in columns if shared.get(at) != name]
    weighed = [_weigh(name, theirs[name], at, columns[at], shared.get(at) == name) for name, at in pairs]
    best = max(filter(None, weighed), key=lambda found: found[0], default=(None, None))[1]
    if best is None or _numbers_rows(columns[best.file_key[0]]):
        together = list(zip(*(columns[at] for at in shared), strict=True))
        if len(shared) > 1 and _is_distinct(together):  # such as a subject and a visit
            return Join(tuple(shared.values()), tuple(shared), has_header=True, as_numbers=True)
        unmatched = [name for name in shared.values() if name in identifying or headings.ID.fullmatch(name)]
        if best is None or unmatched:
            _refuse_strangers(data, columns, theirs, unmatched + identifying, shared, source)
    if best is None:
        return None
    name, column = best.data_key[0], columns[best.file_key[0]]
    if settings.id is None and _goes_in_order(data, name, theirs[name], column, source, whole):
        return None
    is_code = name not in named and all(map(str.isdigit, theirs[name])) and not _is_numeric(name, settings)
    return replace(best, is_code=is_code)


def _weigh(
    name: str, keys: list[str], at: int, column: list[str], same_heading: bool
) -> tuple[tuple[int, ...], Join] | None:
    """How good a key the data's column `name` and the labels' column `at` make. None if they make none."""
    as_numbers = _differ_in_padding(keys, column)
    theirs, ours = (set(_unpadded(each) if as_numbers else each) - {""} for each in (keys, column))
    if not (common := theirs & ours):
        return None
    if not same_heading:
        # Ages and ratings overlap with row numbers by chance, as names do not.
        by_chance = all(map(str.isdigit, common)) and 2 * len(common) < min(len(theirs), len(ours))
        if by_chance or 2 * len(ours) <= len(column):
            return None
    join = Join((name,), (at,), same_heading or column[0] not in keys, as_numbers)
    # Any run of numbers, such as a run order, matches numbered samples well, so there the count says little.
    covers = 2 * len(common) > len(theirs)
    count = len(theirs) if covers and not same_heading and all(map(str.isdigit, common)) else len(common)
    is_namesake = same_heading and covers and _is_distinct(column)
    return (not _numbers_rows(column), is_namesake, count, same_heading), join


def _identifies(data: Dataset, name: str, keys: list[str]) -> bool:
    is_id = (data.ids is not None and name == data.id_name) or data.kinds.get(name) == Kind.SUBJECT
    return is_id or 2 * len(set(keys)) > len(keys)


def _is_distinct(cells: Sequence[object]) -> bool:
    return len(set(cells)) == len(cells)


def _is_numeric(name: str, settings: ReadSettings) -> bool:
    needed = settings.wanted.names or () if settings.wanted else ()
    return name in needed or bool(resolve_names(settings.numeric, [name]).found)


def _unpadded(keys: Sequence[str]) -> list[str]:
    return [match[1] if (match := _PADDING.fullmatch(key)) else key for key in keys]


def _differ_in_padding(theirs: list[str], ours: list[str]) -> bool:
    """Whether one file has lost its keys' zeros, as a spreadsheet does, and no two keys differ only so."""
    if not any((key[:1] == "0" and len(key) > 1) or key.endswith(".0") for key in (*theirs, *ours)):
        return False
    return all(len(set(_unpadded(keys))) == len(set(keys)) for keys in (theirs, ours))


def _numbers_rows(column: list[str]) -> bool:
    """Whether the column is an unnamed count of the rows, as pandas and R write one."""
    return bool(_UNNAMED.fullmatch(column[0])) and counts_rows(column[1:])


def _goes_in_order(
    data: Dataset, name: str, keys: list[str], column: list[str], source: str, whole: bool
) -> bool:
    """Whether the key only counts the rows in both files, perhaps from 0 in one and from 1 in the other.

    Row numbers that were reset in just one file say nothing about which rows match, and are refused.
    """
    ours = column[1:]
    unnamed = data.unnamed_ids and name == data.id_name
    could_be_in_order = len(keys) == len(ours) or (not whole and len(keys) < len(ours))
    if not (could_be_in_order and (unnamed or _UNNAMED.fullmatch(name) or _UNNAMED.fullmatch(column[0]))):
        return False
    if keys == ours[: len(keys)] or not (counts_rows(keys) or counts_rows(ours)):
        return False
    if counts_rows(keys) and counts_rows(ours):
        return True
    raise FeatselError(
        f"{data.source} and {source} number their rows differently ({some_of(keys, 3)} against "
        f"{some_of(ours, 3)}), so it is unclear which rows match; give --id '' to pair them in order, "
        f"or --id {'1' if unnamed else shlex.quote(name)} to join them by number"
    )


def _refuse_strangers(
    data: Dataset,
    columns: dict[int, list[str]],
    theirs: dict[str, list[str]],
    identifying: list[str],
    shared: dict[int, str],
    source: str,
) -> None:
    """Refuse to pair rows in order where both files have IDs, and none is in common."""
    if not identifying:
        return
    at = next((at for at, name in shared.items() if name == identifying[0]), 0)
    column = columns.get(at, [""])
    is_counted = counts_rows(column[1:]) and at not in shared and not headings.ID.fullmatch(column[0])
    if 2 * len(set(column[1:])) > len(column[1:]) > 0 and not is_counted:
        cure = " or --transpose" if set(data.names or ()) & set(column) else ""
        raise FeatselError(
            f"{source}: none of {some_of(column, 3)} is an ID in {data.source}, which has "
            f"{some_of(theirs[identifying[0]], 3)}; check --id{cure}, or pair the rows in order with --id ''"
        )
