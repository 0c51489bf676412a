"""The named arrays in a file, described alike for every format."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from featsel.data.matrix import to_dense
from featsel.errors import FeatselError, one_line
from featsel.io.formats.arrays.disk import DiskMatrix
from featsel.io.labels import as_text, text_array
from featsel.io.names import tidy
from featsel.io.table import Table

_LARGEST_EXACT = 2**53
"""A float cannot tell whole numbers apart beyond this, so a column of them is kept as text."""
COMPLEX = "holds complex numbers; save the real part or the magnitude"


@dataclass(frozen=True)
class Variable:
    kind: Literal["numbers", "text", "table", "other"]
    shape: tuple[int, ...]
    read: Callable[[], Any]
    """Gives an array, a sparse array, a DiskMatrix or a Table."""
    problem: str = ""
    """Why it cannot be used, to follow its name."""
    index: Callable[[], np.ndarray | None] | None = None
    """Gives the name of each value of a vector, as a pandas Series has them."""

    @property
    def is_vector(self) -> bool:
        return self.kind in ("numbers", "text") and sum(side != 1 for side in self.shape) <= 1

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def values(self) -> np.ndarray:
        """The values, dense and in memory."""
        value = self.read()
        value = value.rows() if isinstance(value, DiskMatrix) else value
        return np.asarray(to_dense(value))

    def texts(self) -> np.ndarray:
        return as_text(self.values().ravel())


Variables = dict[str, Variable]
"""By path: `group/dataset` or `struct.field`."""


def as_variable(value: Any) -> Variable:
    """An array or a table that is in memory already."""
    if isinstance(value, Table):
        return Variable("table", (value.x.shape[0], value.width), partial(_same, value))
    if value.dtype.kind == "c":
        return unusable(COMPLEX, value.shape, "numbers")
    return Variable("numbers" if value.dtype.kind in "biuf" else "text", value.shape, partial(_same, value))


def unusable(
    problem: str, shape: tuple[int, ...] = (), kind: Literal["numbers", "other"] = "other"
) -> Variable:
    """Give the kind `numbers` if the user may have meant it, so that it is refused and not passed over."""
    return Variable(kind, shape, partial(_same, None), problem)


def usable(variables: Variables, name: str, source: str) -> Variable:
    if problem := variables[name].problem:
        raise FeatselError(f"{source}: {name!r} {problem}")
    return variables[name]


def listing(variables: Variables, names: Iterable[str], limit: int = 12) -> str:
    shown = [
        f"{one_line(name)} ({' × '.join(map(str, variables[name].shape)) or 'no shape'})" for name in names
    ]
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit:,} more" if len(shown) > limit else "")


def table_of(columns: Iterable[tuple[str, np.ndarray]], notes: tuple[str, ...] = ()) -> Table:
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
    return Table(np.stack(numbers).T if numbers else np.empty((rows, 0)), names, text, notes)


def table_of_records(records: np.ndarray) -> Table:
    return table_of(
        (name, records[name].reshape(records.size, *records.dtype[name].shape))
        for name in records.dtype.names or ()
    )


def with_heading(heading: str, values: np.ndarray) -> np.ndarray:
    """A column as --labels reads it."""
    return np.concatenate([text_array([heading]), as_text(values)])


def headed_columns(table: Table) -> list[np.ndarray]:
    """Every column of a table that is in memory, as --labels reads it."""
    columns = table.text | dict(zip(table.numeric().tolist(), table.x.T, strict=True))
    return [with_heading(name, columns[at]) for at, name in enumerate(table.names or ())]


def fits_a_float(integers: np.ndarray) -> bool:
    return max(int(integers.max(initial=0)), -int(integers.min(initial=0))) <= _LARGEST_EXACT


def _same(value: Any) -> Any:
    return value
