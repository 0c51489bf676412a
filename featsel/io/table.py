"""A file's contents as a codec gives them: headings, cells, and whatever the file declares about them."""

import json
import math
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from featsel.data.dataset import ColumnType, Kind, named_targets
from featsel.data.matrix import Matrix, in_memory, take_columns, to_dense
from featsel.io.cells import as_text, text_array
from featsel.io.names import tidy

LABEL_NAMES = ("label", "labels", "class", "target")
ID_NAMES = ("id",)
RESAVED_INDEX = "unnamed: 0"
"""What a blank first heading becomes when pandas reads a file and saves it again."""
RESERVED_NAMES = frozenset({*LABEL_NAMES, *ID_NAMES, RESAVED_INDEX})
"""The headings that mark a label or an ID unaided. In text, a feature with one is escaped."""
ROLES_KEY = "featsel"
"""The entry of a Parquet file's metadata, or of AnnData's `uns`, that holds its `DeclaredRoles`."""
_LARGEST_EXACT = 2**53
COMPLEX = "holds complex numbers; save the real part or the magnitude"


class ConventionalName(str):
    """A name such as Y, gnd or leiden. It marks labels only outside a table, so text calls it label."""


@dataclass(frozen=True)
class DeclaredRoles:
    """The roles and kinds that a file states for its columns, by heading."""

    label: list[str] = field(default_factory=list)
    id: str = ""
    kinds: dict[str, Kind] = field(default_factory=dict)
    width: int = 0
    """The number of columns in a table. While it has no more, those without a role are features."""
    class_attribute: str = ""
    """The column that Weka takes for the label. Any column that is headed as a label comes before it."""
    numbers: frozenset[str] = frozenset()
    """The columns that are declared as measurements, in a format that has another type for codes."""

    @classmethod
    def parse(cls, text: str | bytes) -> DeclaredRoles:
        """The inverse of `to_json`."""
        stored = json.loads(text)
        kinds = {name: Kind(kind) for name, kind in stored["kinds"].items()}
        return cls(list(map(str, stored["label"])), str(stored["id"]), kinds, int(stored["width"]))

    def to_json(self) -> str:
        """The text that featsel stores under ROLES_KEY."""
        return json.dumps({"label": self.label, "id": self.id, "kinds": self.kinds, "width": self.width})

    def label_kind(self, name: str) -> str | None:
        """The kind of label that this column's type implies, if any."""
        if self.kinds.get(name) == Kind.CATEGORY:
            return "classes"
        return "numbers" if name in self.numbers else None

    def targets(self, headings: Container[str]) -> list[str]:
        """The label's columns, unless another program has since taken one out."""
        return self.label if all(name in headings for name in self.label) else []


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
        """The stored type of every column, in the file's order."""
        return {name: self.types.get(name, ColumnType(values.dtype)) for name, values in self.columns.items()}


@dataclass(frozen=True)
class SideColumns:
    """The columns that a file keeps in places of their own beside the matrix, such as Y and ids."""

    labels: np.ndarray | None = None
    label_name: str = "label"
    ids: np.ndarray | None = None
    id_name: str = "id"
    carried: dict[str, np.ndarray] = field(default_factory=dict)
    kinds: dict[str, Kind] = field(default_factory=dict)
    requested: bool = False
    """A `Request` chose them, so they already follow the options."""

    def before_features(self) -> list[tuple[str, np.ndarray]]:
        """The columns that lead a written table, with their headings: the ID, then the carried ones."""
        return [*([] if self.ids is None else [(self.id_name, self.ids)]), *self.carried.items()]

    def after_features(self) -> list[tuple[str, np.ndarray]]:
        """The columns that end a written table, with their headings: the label, or several targets."""
        targets = named_targets(self.labels, self.label_name).items()
        return [("label" if isinstance(name, ConventionalName) else name, values) for name, values in targets]


class Cut(NamedTuple):
    """A table to be written, and where its cells are in the table that was read."""

    table: Table
    """With its side columns in their places, as `Table.flat` gives it."""
    rows: np.ndarray
    columns: np.ndarray
    """The position of each column, or -1 for one that comes from elsewhere."""
    filled: np.ndarray | None
    """A mask of the cells in `table.x` that were gaps, if any were filled."""


StoredCells = Callable[[Cut, slice], dict[int, Any]]
"""Gives some rows of a cut by position, as they were stored, for the writer of the same format."""


@dataclass(frozen=True)
class Table:
    """Columns of numbers as one block, and every other column by its position."""

    x: Matrix
    """Dense, sparse or on disk."""
    names: list[str] | None = None
    """The headings of all the columns in file order, those in `text` included."""
    text: dict[int, np.ndarray] = field(default_factory=dict)
    """The columns that are not in `x`, by position."""
    source: str = "the data"
    """The file, as messages name it."""
    notes: tuple[str, ...] = ()
    """What the codec had to decide."""
    caveats: tuple[str, ...] = ()
    """Notes that may explain why an option finds no column, and so are added to such an error."""
    is_matrix: bool = False
    """The file stores one kind of value in every column, so its headings give no column a role."""
    exact_names: bool = False
    """The caller knows the columns by these headings, so blank or repeated ones stay as they are."""
    declared: DeclaredRoles = field(default_factory=DeclaredRoles)
    side: SideColumns = field(default_factory=SideColumns)
    obs: Annotations | None = None
    """In an annotated matrix, such as an AnnData, the description of the rows."""
    var: Annotations = field(default_factory=Annotations)
    """In an annotated matrix, the description of the columns. Its index takes the place of `names`."""
    shown: np.ndarray | None = None
    """A mask of the columns that --key chose, where that is not all of them."""
    transposed: bool = False
    """The file holds the transpose of this table."""
    row_names: np.ndarray | None = None
    """The headings that a transposed table had in the file."""
    lines: np.ndarray | None = None
    """The line in a text file of each row or, if `transposed`, of each column."""
    line_word: str = "line"
    """What messages call an entry of `lines`. A sheet has rows."""
    decimal: str = ""
    """The decimal mark of any numbers in `text`, or empty where the file has shown none."""
    text_rows: dict[int, np.ndarray] = field(default_factory=dict)
    """In a text table that is yet to be turned, the rows of words, by position. They are NaN in `x`."""
    stored: StoredCells | None = None
    """Where `x` and `text` lose a cell's spelling or type, and the request asked for them."""
    copy: Callable[[slice], dict[int, Any]] | None = None
    """In a table to be written, gives the stored cells that take the place of those in `flat`."""

    @property
    def width(self) -> int:
        """The number of columns, those in `text` included."""
        return int(self.x.shape[1]) + len(self.text)

    def numeric(self) -> np.ndarray:
        """The position of each column of `x`."""
        return np.delete(np.arange(self.width), list(self.text))

    def column(self, at: int) -> np.ndarray:
        """The values of the column at this position."""
        if at in self.text:
            return self.text[at]
        return columns_of(self.x, [at - sum(other < at for other in self.text)])[0]

    def runs(self) -> dict[int, slice | None]:
        """By first position, each run of neighbouring columns of `x`, and None for each column of text."""
        runs: dict[int, slice | None] = {}
        for passed, (before, at) in enumerate(pairwise([-1, *sorted(self.text), self.width])):
            if at > before + 1:
                runs[before + 1] = slice(before + 1 - passed, at - passed)
            if at in self.text:
                runs[at] = None
        return runs

    def flat(self) -> Table:
        """The table with its side columns in their places: the ID and carried ones first, the label last."""
        before, after = self.side.before_features(), self.side.after_features()
        text = {at: values for at, (_, values) in enumerate(before)}
        text |= {len(before) + at: values for at, values in self.text.items()}
        text |= {at: values for at, (_, values) in enumerate(after, len(before) + self.width)}
        names = [*(name for name, _ in before), *(self.names or ()), *(name for name, _ in after)]
        return Table(self.x, names, text)

    def turned(self) -> Table:
        """The table with its rows as columns. The first column of text gives the new headings."""
        turned = Table(self.x.T, source=self.source, notes=self.notes, caveats=self.caveats, transposed=True)
        if self.obs is not None:
            return replace(turned, is_matrix=True, obs=self.var, var=self.obs)
        if self.names is None:
            return replace(turned, is_matrix=True)
        return replace(
            turned,
            names=list(self.text[min(self.text)]) if self.text else None,
            row_names=text_array([self.names[at] for at in self.numeric()]),
        )


def table_of(columns: Iterable[tuple[str, np.ndarray]], caveats: tuple[str, ...] = ()) -> Table:
    """A table of these columns. One that is itself a matrix becomes name_1, name_2 and so on."""
    names: list[str] = []
    numbers, text, rows = [], {}, 0
    for name, values in columns:
        rows = len(values)
        parts = values.reshape(rows, math.prod(values.shape[1:])).T
        for number, part in enumerate(parts, 1):
            if part.dtype.kind == "c":
                raise ValueError(f"column {name!r} {COMPLEX}")
            if part.dtype.kind in "bf" or (part.dtype.kind in "iu" and fits_a_float(part)):
                numbers.append(part)
            else:
                text[len(names)] = as_text(part.astype(str) if part.dtype.kind in "mM" else part)
            names.append(tidy(name if len(parts) == 1 else f"{name}_{number}"))
    return Table(np.stack(numbers).T if numbers else np.empty((rows, 0)), names, text, caveats=caveats)


def table_of_records(records: np.ndarray) -> Table:
    """The table of a structured array, with a column for each field."""
    return table_of(
        (name, records[name].reshape(records.size, *records.dtype[name].shape))
        for name in records.dtype.names or ()
    )


def fits_a_float(integers: np.ndarray) -> bool:
    """Whether a float64 holds each of these integers exactly."""
    return max(int(integers.max(initial=0)), -int(integers.min(initial=0))) <= _LARGEST_EXACT


def annotations_of(index: np.ndarray | None, columns: Iterable[tuple[str, np.ndarray]] = ()) -> Annotations:
    """Annotations from an index and from named columns of numbers or text."""
    return Annotations(None if index is None else as_text(index), dict(columns))


def columns_of(x: Matrix, indices: Sequence[int]) -> np.ndarray:
    """These columns of any matrix, dense and in memory, as the rows of an array."""
    return to_dense(in_memory(take_columns(x, np.array(indices, np.intp)))).T
