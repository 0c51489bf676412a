"""A feature matrix with everything that its file said about it."""

import csv
import io
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from pkgutil import resolve_name

import numpy as np

from featsel.data.dates import Dates
from featsel.data.matrix import Matrix, RowBlocks, take_columns, take_rows, to_dense
from featsel.errors import FeatselError, counted, some_of
from featsel.targets import TARGETS
from featsel.targets.base import Target


@dataclass(frozen=True)
class ColumnType:
    """How a file stored one annotation, so that it can be written alike."""

    dtype: np.dtype
    """The type of the values, or of the categories. Text is `object`."""
    categories: tuple[str, ...] | None = None
    ordered: bool = False
    nullable: bool = False


@dataclass(frozen=True)
class Schema:
    """How an annotated matrix, such as an AnnData, stored its annotations."""

    obs: dict[str, ColumnType] = field(default_factory=dict)
    """The columns that annotate the samples, in the file's order."""
    var: dict[str, ColumnType] = field(default_factory=dict)
    """The columns that annotate the features."""
    obs_index: str = ""
    """The heading of the sample names, if they had one."""
    var_index: str = ""


def placeholder_name(index: int) -> str:
    """What a feature is called where its file gives no names."""
    return f"x{index}"


def join_names(names: Sequence[str]) -> str:
    """The names of several targets as one, with commas between, and quotes round a name that holds one."""
    line = io.StringIO()
    csv.writer(line).writerow(names)
    return line.getvalue().removesuffix("\r\n")


def split_names(joined: str) -> list[str]:
    """The inverse of `join_names`."""
    return next(csv.reader(io.StringIO(joined, newline="")), [])


def named_targets(labels: np.ndarray | None, joined: str) -> dict[str, np.ndarray]:
    """Each column of the labels by its name, which `joined` holds as `join_names` gives it."""
    if labels is None:
        return {}
    if labels.ndim == 1:
        return {joined: labels}
    names, count = split_names(joined), labels.shape[1]
    if len(names) != count:
        names = [f"{joined}_{number}" for number in range(1, count + 1)]
    return dict(zip(names, labels.T, strict=True))


class Kind(StrEnum):
    """What a column is to a job."""

    NUMBER = "number"
    CATEGORY = "category"
    DATE = "date"
    ID = "id"
    SUBJECT = "subject"
    LABEL = "label"
    TEXT = "text"


@dataclass(frozen=True)
class Dataset:
    """The features of some samples, and each other column with its role."""

    x: Matrix
    """Gaps are NaN or infinite; `gaps` refuses or fills them."""
    names: list[str] | None = None
    """One for each feature, all distinct."""
    columns: np.ndarray | None = None
    """Each feature's 1-based position in the file, where that is not its index + 1."""
    labels: np.ndarray | None = None
    """Numbers, or text as objects. NaN or empty text marks an unlabelled row.

    Several numeric targets are the columns of one array, and `label_name` joins their names with commas.
    """
    label_name: str = "label"
    ids: np.ndarray | None = None
    id_name: str = "id"
    carried: dict[str, np.ndarray] = field(default_factory=dict)
    """The columns that travel with the rows and are not features."""
    annotations: dict[str, dict[str, object]] = field(default_factory=dict)
    """The columns that describe the features, as AnnData's `var` does, each by the features' names."""
    schema: Schema = field(default_factory=Schema)
    source: str = "the data"
    """The file, as messages name it."""
    lines: np.ndarray | None = None
    """Each row's 1-based line in a text file."""
    transposed: bool = False
    """The file holds features in rows, so `lines` is by feature and a sample is a column."""
    notes: tuple[str, ...] = ()
    """What the reader left out or had to decide, as clauses of the one-line notice."""
    label_kind: str = "classes"
    """A key of `TARGETS`."""
    kinds: dict[str, Kind] = field(default_factory=dict)
    """The kind of each carried column. One that is not listed is text."""
    carried_columns: dict[str, int] = field(default_factory=dict)
    """The 1-based position in the file of each label, ID and carried column that has one."""
    levels: dict[int, np.ndarray] = field(default_factory=dict)
    """The texts of each feature that is a category, by its index. `x` holds places in these arrays."""
    ordered: bool = False
    """The rows are in the order of time, so test rows must follow training rows."""
    rows: np.ndarray | None = None
    """Each row's 1-based number among the file's samples, where that is not its index + 1."""
    line_word: str = "line"
    """What messages call an entry of `lines`. A sheet has rows."""
    unnamed_ids: bool = False
    """The IDs had no heading, so if they are numbers they may only count the rows."""
    is_table: bool = False
    """The file is a table, where any column may be an ID. In a matrix every column is a feature."""
    excluded: tuple[str, ...] = ()
    """The headings of the columns that were left out on request."""
    dates: dict[str, Dates] = field(default_factory=dict)
    """By name, what reads each column of dates. As a feature, such a column has `levels`."""
    declared_label_kind: str | None = None
    """The `label_kind` that the type of the label's column implies, if the file states one."""

    @property
    def n_samples(self) -> int:
        """The number of rows."""
        return int(self.x.shape[0])

    @property
    def n_features(self) -> int:
        """The number of columns in `x`."""
        return int(self.x.shape[1])

    def name(self, index: int) -> str:
        """A feature's name, or a placeholder where the file gives none."""
        return placeholder_name(index) if self.names is None else self.names[index]

    def column(self, index: int) -> int:
        """A feature's 1-based position in the file."""
        return int(index + 1 if self.columns is None else self.columns[index])

    def row_place(self, row: int) -> str:
        """Where a whole row is in the file, for a message: line 7, row 6 or sample 's6'."""
        number = row + 1 if self.rows is None else self.rows[row]
        if self.transposed:
            return f"sample {number if self.ids is None else repr(str(self.ids[row]))}"
        return f"row {number}" if self.lines is None else f"{self.line_word} {self.lines[row]}"

    def place(self, row: int, index: int) -> str:
        """Where a cell is in the file, for a message."""
        name = "" if self.names is None else f" ({self.names[index]!r})"
        if self.transposed:
            line = (
                f"row {self.column(index)}" if self.lines is None else f"{self.line_word} {self.lines[index]}"
            )
            return f"{line}{name}, {self.row_place(row)}"
        return f"{self.row_place(row)}, column {self.column(index)}{name}"

    def label_columns(self) -> dict[str, np.ndarray]:
        """The label, or each of several targets, under its own name."""
        return named_targets(self.labels, self.label_name)

    def carried_of(self, *kinds: Kind) -> list[str]:
        """The names of the carried columns of these kinds."""
        return [name for name in self.carried if self.kinds.get(name, Kind.TEXT) in kinds]

    @cached_property
    def target(self) -> Target | None:
        """The label, as the kind that `label_kind` names."""
        if self.labels is None:
            return None
        kind = resolve_name(TARGETS[self.label_kind])
        return kind.of(self.labels, self.label_name, tuple(self.label_columns()))

    def classes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class number, with -1 for a row that has none, and the label of each class."""
        if self.target is None:
            return np.full(self.n_samples, -1), np.empty(0)
        return self.target.codes, self.target.classes

    def strata(self) -> np.ndarray:
        """Each row's stratum of the target, with -1 where it is unknown. All are 0 without a label."""
        return np.zeros(self.n_samples, np.intp) if self.target is None else self.target.strata

    def keep_rows(self, wanted: np.ndarray) -> Dataset:
        """The rows where the mask `wanted` is true."""
        return self.part(take_rows(self.x, wanted), wanted)

    def part(self, x: Matrix, wanted: np.ndarray | slice) -> Dataset:
        """The rows that a mask or a slice picks, whose features are `x`."""
        return replace(
            self,
            x=x,
            labels=None if self.labels is None else self.labels[wanted],
            ids=None if self.ids is None else self.ids[wanted],
            carried={name: values[wanted] for name, values in self.carried.items()},
            lines=self.lines if self.lines is None or self.transposed else self.lines[wanted],
            rows=(np.arange(1, self.n_samples + 1) if self.rows is None else self.rows)[wanted],
        )

    def keep_features(self, indices: np.ndarray) -> Dataset:
        """These features in this order, under the names and positions that they have here."""
        return replace(
            self,
            x=take_columns(self.x, indices),
            names=[self.name(index) for index in indices.tolist()],
            columns=indices + 1 if self.columns is None else self.columns[indices],
            levels={at: self.levels[was] for at, was in enumerate(indices.tolist()) if was in self.levels},
            lines=self.lines[indices] if self.lines is not None and self.transposed else self.lines,
        )

    def roles(self) -> dict[str, str]:
        """The names of the label or targets, the ID and the subject, where there are any."""
        found = {"label": (self.labels, self.label_name), "id": (self.ids, self.id_name)}
        roles = {role: str(name) for role, (values, name) in found.items() if values is not None}
        return roles | dict(zip(["subject"], self.carried_of(Kind.SUBJECT), strict=False))

    def with_roles(self, roles: Mapping[str, str]) -> Dataset:
        """Give their roles to the columns that had them in another file. The features stay as they are."""
        names, carried, label = self.names or [], dict(self.carried), roles.get("label", "")
        targets = [label] if label in names or label in carried else split_names(label)
        places = dict(self.carried_columns)
        for name in (*targets, roles.get("id", ""), roles.get("subject", "")):
            if name in names and not isinstance(self.x, RowBlocks):
                at = names.index(name)
                values = to_dense(take_columns(self.x, np.array([at]))).ravel()
                carried[name] = self.levels[at][values.astype(np.intp)] if at in self.levels else values
                places[name] = self.column(at)
        data = replace(self, carried=carried, carried_columns=places)
        if self.labels is None and targets and all(name in carried for name in targets):
            first, *others = (carried.pop(name) for name in targets)
            data = replace(data, labels=first, label_name=label)
            if others:
                data = replace(data, labels=np.column_stack([first, *others]), label_kind="numbers")
        if self.ids is None and (name := roles.get("id", "")) in carried:
            data = replace(data, ids=carried.pop(name), id_name=name)
        if (name := roles.get("subject", "")) in carried:
            data = replace(data, kinds=self.kinds | {name: Kind.SUBJECT})
        return data

    def match(self, names: Sequence[str] | None, indices: np.ndarray, width: int, owner: str) -> np.ndarray:
        """Find here the features that `owner` knew as `names`, at `indices` among `width` features.

        By name where both sides have names, and by position and count otherwise.
        """
        if names is not None and self.names is not None:
            position = {name: index for index, name in enumerate(self.names)}
            if not all(name in position for name in names):
                position = _in_any_case(names, self.names) | position
            if absent := [name for name in names if name not in position]:
                raise FeatselError(
                    f"{self.source} lacks {counted(len(absent), 'column')} that {owner} needs: "
                    f"{some_of(absent)}; {self._where_else(absent)}"
                )
            return np.array([position[name] for name in names], dtype=np.intp)
        if self.n_features != width:
            cure = "--transpose" if self.n_samples == width else "--label, --id and --exclude"
            raise FeatselError(
                f"{self.source} has {counted(self.n_features, 'feature')}, but {owner} was made from "
                f"{width:,}, and there are no names on both sides to match by; check {cure}"
            )
        return indices

    def _where_else(self, absent: list[str]) -> str:
        texts = [*self.carried.values(), *([] if self.ids is None else [self.ids])]
        if any(set(absent) <= set(values.tolist()) for values in texts):
            return f"it has rows of those names, so {'leave out' if self.transposed else 'give'} --transpose"
        return f"its features are {some_of(self.names or [], 3)}"


def _in_any_case(wanted: Sequence[str], names: list[str]) -> dict[str, int]:
    """Where each wanted name is, letter case aside, if that leaves no doubt on either side."""
    asked, present = (Counter(map(str.casefold, side)) for side in (wanted, names))
    position = {name.casefold(): index for index, name in enumerate(names)}
    return {name: position[key] for name in wanted if asked[key := name.casefold()] == present[key] == 1}
