"""Which variable is the matrix, and which hold its labels, names and IDs."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator

from featsel.errors import FeatselError
from featsel.io.formats.arrays.variables import Variable, Variables, listing
from featsel.io.names import matching, unknown_name
from featsel.io.table import LABEL_NAMES

MATRICES = ("x", "fea", "data", "features", "matrix")
LABELS = ("y", "gnd", *LABEL_NAMES, "targets")
GENE_NAMES = ("gene_names", "genes")
FEATURE_NAMES = ("feature_names", "featurenames", *GENE_NAMES, "features/name", "varnames", "features")
SAMPLE_IDS = ("sample_ids", "sample_names", "samples", "barcodes", "samples/geo_accession", "samples/title")
COLUMN_NAMES = ("names", "columns", "colnames")
ROW_NAMES = ("ids", "id", "rownames")
"""COLUMN_NAMES and ROW_NAMES follow an axis, so they change places under --transpose."""
_ABOUT_FEATURES = {"var", "genes", "features", "row_attrs"}


def find_variable(variables: Variables, wanted: str) -> str | None:
    """Find a variable by its whole path, or by the end of it where only one path ends so."""
    names, path = list(variables), _path(wanted)
    found = matching(wanted.strip("/"), names) or [at for at, name in enumerate(names) if _path(name) == path]
    if found:
        return names[found[0]]
    ending = [name for name in names if _path(name).endswith(f"/{path}")]
    return ending[0] if len(ending) == 1 else None


def is_named(variables: Variables, key: str) -> bool:
    """Whether --key names a variable, or a group or struct."""
    return bool(find_variable(variables, key) or _inside(variables, key))


def choose_matrix(variables: Variables, key: str | None, label: str | None, source: str) -> str | None:
    """The matrix's name. None where there is no matrix, so that the caller may make one of the vectors."""
    if key and (found := find_variable(variables, key)):
        return found
    inside = _inside(variables, key)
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
    if not matrices and not usual:
        # An X that cannot be used must be refused, or its labels alone would pass for the data.
        usual = [name for name in inside if _leaf(name) in MATRICES and _is_unfit(variables[name])][:1]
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
    endings = tuple(f"/{other}" for other in usual)
    anywhere = [path for path in by_path if path.endswith(endings)]
    if usual == LABELS:
        anywhere = [path for path in anywhere if _may_label_samples(path, by_path)]
    alone = (
        len({id(each) for name, each in variables.items() if _is_matrix(each) and _leaf(name) not in LABELS})
        == 1
    )
    paths = dict.fromkeys([*twins, *near, *(anywhere if alone else ())])
    return (by_path[path] for path in paths if path in by_path)


def short_name(name: str) -> str:
    return re.split(r"[/.]", name)[-1]


def _inside(variables: Variables, key: str | None) -> list[str]:
    return [name for name in variables if not key or _path(name).startswith(f"{_path(key)}/")]


def _may_label_samples(path: str, paths: Container[str]) -> bool:
    """False for a column about the features, and for the y that makes a position with an x."""
    *groups, leaf = path.split("/")
    return not _ABOUT_FEATURES.intersection(groups) and not (leaf == "y" and f"{path[:-1]}x" in paths)


def _is_unfit(variable: Variable) -> bool:
    return bool(variable.problem) or (variable.kind == "text" and not variable.is_vector)


def _is_matrix(variable: Variable) -> bool:
    if variable.kind == "numbers" and variable.problem and not variable.shape:
        return True
    return variable.kind in ("numbers", "table") and not variable.is_vector and variable.size > 0


def _path(name: str) -> str:
    return name.replace(".", "/").strip("/").lower()


def _leaf(name: str) -> str:
    return short_name(name).lower()
