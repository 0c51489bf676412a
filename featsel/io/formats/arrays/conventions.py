"""Which variable is the matrix, and which hold its labels, names and IDs."""

from __future__ import annotations

import re
from collections.abc import Iterator

from featsel.errors import FeatselError
from featsel.io.formats.arrays.variables import Variable, Variables, listing
from featsel.io.names import matching, unknown_name
from featsel.io.table import LABEL_NAMES

MATRICES = ("x", "fea", "data", "features", "matrix")
_CELL_LABELS = (*LABEL_NAMES, "cell_type", "celltype", "leiden", "louvain")
LABELS = ("y", "gnd", *LABEL_NAMES, "targets", *(f"obs/{name}" for name in _CELL_LABELS))
FEATURE_NAMES = (
    "feature_names",
    "featurenames",
    "gene_names",
    "genes",
    "features/name",
    "varnames",
    "features",
)
SAMPLE_IDS = ("sample_ids", "sample_names", "samples", "barcodes")
COLUMN_NAMES = ("names", "columns", "colnames", "var/_index")
ROW_NAMES = ("ids", "id", "rownames", "obs/_index")
"""These last two follow an axis, so they change places under --transpose."""


def find_variable(variables: Variables, wanted: str) -> str | None:
    """By its whole path, or by the end of it where only one path ends so."""
    names, path = list(variables), _path(wanted)
    found = matching(wanted.strip("/"), names) or [at for at, name in enumerate(names) if _path(name) == path]
    if found:
        return names[found[0]]
    ending = [name for name in names if _path(name).endswith(f"/{path}")]
    return ending[0] if len(ending) == 1 else None


def choose_matrix(variables: Variables, key: str | None, label: str | None, source: str) -> str | None:
    """None where there is no matrix, so that the caller may make one of the vectors."""
    if key and (found := find_variable(variables, key)):
        return found
    inside = [name for name in variables if not key or _path(name).startswith(f"{_path(key)}/")]
    if key and not inside:
        raise unknown_name(source, "--key", key, list(variables), "variable")
    label = label and find_variable(variables, label)
    numeric = [name for name in inside if variables[name].kind in ("numbers", "table") and name != label]
    matrices = [name for name in numeric if _is_matrix(variables[name]) and _leaf(name) not in LABELS]
    usual = [name for name in matrices if _leaf(name) in MATRICES]
    if not matrices and (len(numeric) <= 2 or not all(variables[name].is_vector for name in numeric)):
        # A single row or column, an empty matrix, or a matrix that is named like labels.
        usual = [name for name in numeric if _leaf(name) in MATRICES]
        matrices = [name for name in numeric if _is_matrix(variables[name])]
    depth = min((_path(name).count("/") for name in usual), default=0)
    candidates = [name for name in usual if _path(name).count("/") == depth] or matrices
    if len({id(variables[name]) for name in candidates}) > 1:  # a link is not a second matrix
        raise FeatselError(
            f"{source} holds several matrices: {listing(variables, candidates)}; choose one with --key"
        )
    return candidates[0] if candidates else None


def companions(variables: Variables, matrix: str, usual: tuple[str, ...]) -> Iterator[str]:
    """The variables with one of the `usual` names, those nearest to the matrix first."""
    by_path = {_path(name): name for name in reversed(variables) if name != matrix}
    parts = _path(matrix).split("/")
    # X_train goes with y_train, and trainX with trainY.
    group, leaf = "".join(f"{part}/" for part in parts[:-1]), parts[-1]
    starts, ends = (list(filter(test, MATRICES)) for test in (leaf.startswith, leaf.endswith))
    twins = [group + other + leaf.removeprefix(word) for word in starts for other in usual]
    twins += [group + leaf.removesuffix(word) + other for word in ends for other in usual]
    near = ["/".join([*parts[:depth], other]) for depth in range(len(parts), -1, -1) for other in usual]
    anywhere = [path for path in by_path if _leaf(path) in usual]
    alone = (
        len({id(each) for name, each in variables.items() if _is_matrix(each) and _leaf(name) not in LABELS})
        == 1
    )
    paths = dict.fromkeys([*twins, *near, *(anywhere if alone else ())])
    return (by_path[path] for path in paths if path in by_path)


def short_name(name: str) -> str:
    return re.split(r"[/.]", name)[-1]


def _is_matrix(variable: Variable) -> bool:
    if variable.kind == "numbers" and variable.problem and not variable.shape:
        return True
    return variable.kind in ("numbers", "table") and not variable.is_vector and variable.size > 0


def _path(name: str) -> str:
    return name.replace(".", "/").strip("/").lower()


def _leaf(name: str) -> str:
    return short_name(name).lower()
