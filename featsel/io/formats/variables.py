"""The named arrays in a MATLAB, HDF5 or NumPy file, described alike, and which of them is the matrix."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from featsel.data.matrix import to_dense
from featsel.errors import FeatselError, one_line
from featsel.io.cells import as_text
from featsel.io.formats import FileSettings
from featsel.io.formats.disk import DiskMatrix
from featsel.io.formats.protocol import Request
from featsel.io.names import matching, unknown_name
from featsel.io.table import COMPLEX, LABEL_NAMES, Table, table_of

Content = Literal["numbers", "text", "table", "other"]
MATRIX_VARIABLES = ("x", "fea", "data", "features", "matrix")
LABEL_VARIABLES = ("y", "gnd", *LABEL_NAMES, "targets")
"""A variable with one of these names is taken for the matrix only where there is no other."""


@dataclass(frozen=True)
class Variable:
    """One named array of a file, described without loading it."""

    kind: Content
    shape: tuple[int, ...]
    read: Callable[[], Any]
    """Gives an array, a sparse array, a DiskMatrix or a Table."""
    problem: str = ""
    """Why it cannot be used, to follow its name."""
    index: Callable[[], np.ndarray | None] | None = None
    """Gives the name of each value of a vector, as a pandas Series has them."""

    @property
    def is_vector(self) -> bool:
        """Whether it is one row or one column of numbers or text."""
        return self.kind in ("numbers", "text") and sum(side != 1 for side in self.shape) <= 1

    @property
    def size(self) -> int:
        """The number of values."""
        return math.prod(self.shape)

    def values(self) -> np.ndarray:
        """The values, dense and in memory."""
        value = self.read()
        value = value.rows() if isinstance(value, DiskMatrix) else value
        return np.asarray(to_dense(value))

    def texts(self) -> np.ndarray:
        """The values as a flat array of text."""
        return as_text(self.values().ravel())


Variables = dict[str, Variable]
"""By path: `group/dataset` or `struct.field`."""


def as_variable(value: Any) -> Variable:
    """An array or a table that is in memory already."""
    if isinstance(value, Table):
        return Variable("table", (value.x.shape[0], value.width), lambda: value)
    if value.dtype.kind == "c":
        return unusable(COMPLEX, value.shape, "numbers")
    return Variable("numbers" if value.dtype.kind in "biuf" else "text", value.shape, lambda: value)


def unusable(problem: str, shape: tuple[int, ...] = (), kind: Content = "other") -> Variable:
    """A variable that cannot be read. Give the kind `numbers` where it must be refused, not skipped."""
    return Variable(kind, shape, lambda: None, problem)


def usable(variables: Variables, name: str, source: str) -> Variable:
    """The variable of this name. One that has a problem is refused."""
    if problem := variables[name].problem:
        raise FeatselError(f"{source}: {name!r} {problem}")
    return variables[name]


def listing(variables: Variables, names: Iterable[str], limit: int = 12) -> str:
    """The names with their shapes, for a message."""
    shown = [
        f"{one_line(name)} ({' × '.join(map(str, variables[name].shape)) or 'no shape'})" for name in names
    ]
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit:,} more" if len(shown) > limit else "")


def find_variable(variables: Variables, wanted: str) -> str | None:
    """Find a variable by its whole path, or by the end of it where only one path ends so."""
    names, path = list(variables), folded_path(wanted)
    if found := matching(wanted.strip("/"), names) or matching(path, list(map(folded_path, names))):
        return names[found[0]]
    ending = [name for name in names if folded_path(name).endswith(f"/{path}")]
    return ending[0] if len(ending) == 1 else None


def is_named(variables: Variables, key: str) -> bool:
    """Whether --key names a variable, or a group or struct."""
    return bool(find_variable(variables, key) or _inside(variables, key))


def key_for(variables: Variables, settings: FileSettings) -> str | None:
    """--key, or else that of the saved selection if it names a matrix here. Its cut file has only X."""
    matrices = {name: variables[name] for name in data_matrices(variables, variables)}
    return settings.key or (settings.saved_key if is_named(matrices, settings.saved_key) else None)


def choose_matrix(variables: Variables, key: str | None, other: str | None, source: str) -> str | None:
    """The name of the matrix, which is not the variable `other`. None where the file has only vectors."""
    if key and (found := find_variable(variables, key)):
        return found
    inside = _inside(variables, key)
    if key and not inside:
        raise unknown_name(source, "--key", key, list(variables), "variable")
    other = other and find_variable(variables, other)
    numeric = [name for name in inside if variables[name].kind in ("numbers", "table") and name != other]
    matrices = data_matrices(variables, numeric)
    usual = [name for name in matrices if folded_leaf(name) in MATRIX_VARIABLES]
    if not matrices and (len(numeric) <= 2 or not all(variables[name].is_vector for name in numeric)):
        # A single row or column, an empty matrix, or a matrix that is named like labels.
        usual = [name for name in numeric if folded_leaf(name) in MATRIX_VARIABLES]
        matrices = [name for name in numeric if _is_matrix(variables[name])]
    if not matrices and not usual:
        # An X that cannot be used must be refused, or its labels alone would pass for the data.
        usual = [
            name for name in inside if folded_leaf(name) in MATRIX_VARIABLES and _is_unfit(variables[name])
        ][:1]
    depth = min((folded_path(name).count("/") for name in usual), default=0)
    candidates = [name for name in usual if folded_path(name).count("/") == depth] or matrices
    if len({id(variables[name]) for name in candidates}) > 1:  # a link is not a second matrix
        raise FeatselError(
            f"{source} holds several matrices: {listing(variables, candidates)}; choose one with --key"
        )
    return candidates[0] if candidates else None


def short_name(name: str) -> str:
    """The last part of a variable's path."""
    return re.split(r"[/.]", name)[-1]


def _inside(variables: Variables, key: str | None) -> list[str]:
    return [name for name in variables if not key or folded_path(name).startswith(f"{folded_path(key)}/")]


def _is_unfit(variable: Variable) -> bool:
    return bool(variable.problem) or (variable.kind == "text" and not variable.is_vector)


def data_matrices(variables: Variables, names: Iterable[str]) -> list[str]:
    """Those of these variables that could be the data, and are not named like labels."""
    return [
        name for name in names if _is_matrix(variables[name]) and folded_leaf(name) not in LABEL_VARIABLES
    ]


def _is_matrix(variable: Variable) -> bool:
    """Whether the variable could be the data: a table, or numbers in several rows and columns."""
    if variable.kind == "numbers" and variable.problem and not variable.shape:
        return True
    return variable.kind in ("numbers", "table") and not variable.is_vector and variable.size > 0


def folded_path(name: str) -> str:
    """A path in the one spelling by which paths are compared."""
    return name.replace(".", "/").strip("/").lower()


def folded_leaf(name: str) -> str:
    """The last part of a path, in lower case."""
    return short_name(name).lower()


def table_of_variables(variables: Variables, settings: FileSettings, request: Request, source: str) -> Table:
    """The table in a file of variables: its matrix, or else its vectors side by side."""
    if chosen := request.read_vectors(variables, source):
        return chosen
    name = choose_matrix(variables, key_for(variables, settings), request.not_matrix, source)
    if name is None:
        table = _table_of_vectors(variables, settings.key, source)
    else:
        table = replace(
            table_of_matrix(variables, name, source), notes=matrix_notes(variables, name, settings)
        )
    table = replace(table.turned() if settings.transpose else table, source=source)
    return table if name is None else request.read_beside(table, variables, name)


def matrix_notes(variables: Variables, name: str, settings: FileSettings) -> tuple[str, ...]:
    """The note that says which variable is the matrix, unless that is obvious."""
    is_plain = len(variables) == 1 or (folded_leaf(name) in MATRIX_VARIABLES and not settings.saved_key)
    return () if is_plain else (f"took the matrix from {name!r}",)


def table_of_matrix(variables: Variables, name: str, source: str) -> Table:
    """The variable of this name as a table. Text, and more than two dimensions, are refused."""
    variable, what = usable(variables, name, source), f"{source}: {name!r}"
    if variable.kind == "table":
        return variable.read()
    if variable.kind != "numbers":
        raise FeatselError(f"{what} holds text, not numbers; choose a matrix with --key")
    if len(variable.shape) > 2:
        raise FeatselError(
            f"{what} has {len(variable.shape)} dimensions ({' × '.join(map(str, variable.shape))}); "
            "reshape it to samples × features"
        )
    return Table(
        variable.read() if len(variable.shape) == 2 else variable.values().reshape(-1, 1), is_matrix=True
    )


def _table_of_vectors(variables: Variables, key: str | None, source: str) -> Table:
    """Where there is no matrix, vectors of one length are the columns of a table."""
    inside = _inside(variables, key)
    vectors = [name for name in inside if variables[name].is_vector and variables[name].size > 1]
    if len({variables[name].size for name in vectors}) == 1:
        columns = (usable(variables, name, source).values().ravel() for name in vectors)
        return table_of(zip(map(short_name, vectors), columns, strict=True))
    if len(inside) == 1:
        usable(variables, inside[0], source)
    held = f"only {listing(variables, inside)}" if inside else "nor anything else"
    raise FeatselError(f"{source} holds no matrix of numbers, {held}")
