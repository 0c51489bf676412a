"""The names, IDs and labels among the variables that lie beside a matrix in a MATLAB or HDF5 file."""

from collections.abc import Container, Iterator
from dataclasses import replace

import numpy as np

from featsel.data.dataset import Kind, join_names, split_names
from featsel.errors import FeatselError, counted
from featsel.io.cells import as_text
from featsel.io.formats.variables import (
    LABEL_VARIABLES,
    MATRIX_VARIABLES,
    Variable,
    Variables,
    data_matrices,
    find_variable,
    folded_path,
    listing,
    short_name,
    usable,
)
from featsel.io.names import find_column, resolve_names, tidy, unknown_name
from featsel.io.settings import ReadSettings
from featsel.io.table import ID_NAMES, LABEL_NAMES, ConventionalName, SideColumns, Table

GENE_NAMES = ("gene_names", "genes")
FEATURE_NAMES = ("feature_names", "featurenames", *GENE_NAMES, "features/name", "varnames", "features")
SAMPLE_IDS = ("sample_ids", "sample_names", "samples", "barcodes", "samples/geo_accession", "samples/title")
COLUMN_NAMES = ("names", "columns", "colnames")
ROW_NAMES = ("ids", "id", "rownames")
"""COLUMN_NAMES and ROW_NAMES follow an axis, so they change places under --transpose."""
_WRITTEN = {"label": "Y", "id": "ids"}
_ABOUT_FEATURES = {"var", "genes", "features", "row_attrs"}


class Companions:
    """Looks beside the matrix for its names, IDs and labels."""

    def __init__(self, table: Table, variables: Variables, matrix: str, settings: ReadSettings) -> None:
        self._table, self._variables, self._matrix, self._settings = table, variables, matrix, settings
        self._source, self._side = table.source, SideColumns(requested=True)
        self._samples, self._features = table.x.shape

    def gather(self) -> Table:
        """The table of the matrix, with the names, IDs and labels that lie beside it."""
        transpose, axes = self._settings.transpose, [COLUMN_NAMES, ROW_NAMES]
        along, across = axes[::-1] if transpose else axes
        # Under --transpose, names that were saved for the turned matrix are known by their count.
        by_count = transpose and self._samples != self._features
        names = FEATURE_NAMES + along
        labelled = self._gather_labels()
        if self._table.is_matrix:
            self._gather_names(names, across if by_count else (), labelled)
        self._gather_ids(SAMPLE_IDS + across + (along if by_count else ()))
        self._gather_carried()
        return replace(self._table, side=self._side)

    def _gather_names(self, usual: tuple[str, ...], others: tuple[str, ...], labelled: bool) -> None:
        name = self._fitting(self._features, usual + others)
        if not self._settings.transpose and self._settings.id is None and self._samples > 1:
            if name is None and not labelled:
                self._refuse_names_of_rows(FEATURE_NAMES)
            elif self._samples == self._features:
                self._refuse_names_of_rows(GENE_NAMES)  # genes are as often rows as columns
        if name is not None:
            self._table = replace(self._table, names=list(map(tidy, self._variables[name].texts())))
        elif misfits := [each for each in self._near(usual) if self._is_text(each)]:
            self._note(f"left out the names in {listing(self._variables, misfits[:1])}, which do not fit")

    def _note(self, note: str) -> None:
        self._table = replace(self._table, notes=(*self._table.notes, note))

    def _refuse_names_of_rows(self, usual: tuple[str, ...]) -> None:
        if (name := self._fitting(self._samples, usual)) and self._is_text(name):
            axes = "both the rows and the columns" if self._samples == self._features else "the rows"
            raise FeatselError(
                f"{self._source}: the names in {name!r} fit {axes} of "
                f"{listing(self._variables, [self._matrix])}; give --transpose if the rows are features, "
                "or else say what names the rows, with --id NAME or --id ''"
            )

    def _gather_carried(self) -> None:
        """The text columns of a file that featsel wrote."""
        carried, headings, kinds = (self._variables.get(f"carried{end}") for end in ("", "_names", "_kinds"))
        if carried and headings and carried.shape == (self._samples, headings.size):
            names = headings.texts()
            self._side.carried.update(zip(names, map(as_text, carried.values().T), strict=True))
            if kinds:
                self._side.kinds.update(zip(names, map(Kind, kinds.texts()), strict=True))

    def _gather_ids(self, usual: tuple[str, ...]) -> None:
        name, settings = self._asked("id"), self._settings
        if name is None and settings.id is None and not self._has_column(ID_NAMES):
            name = self._fitting(self._samples, usual)
        if name is None:
            return
        ids = self._texts(name, "ID")
        self._side = replace(self._side, ids=ids, id_name=self._stored_name("id", name) or "id")

    def _texts(self, name: str, noun: str) -> np.ndarray:
        """The variable's values, which must be one for each sample."""
        variable = usable(self._variables, name, self._source)
        if not variable.is_vector or variable.size != self._samples:
            raise self._misfit(name, noun)
        return variable.texts()

    def _gather_labels(self) -> bool:
        """Whether labels were found that fit the rows."""
        settings = self._settings
        if targets := self._asked_targets():
            columns = np.column_stack(list(targets.values()))
            self._side = replace(self._side, labels=columns, label_name=join_names(list(targets)))
            return True
        asked = self._asked("label")
        wanted = settings.label is None and settings.labels is None and not self._has_column(LABEL_NAMES)
        usual = self._near(LABEL_VARIABLES if wanted else ())
        name = asked or next((each for each in usual if self._variables[each].size > 0), None)
        if name is None:
            return False
        variable = usable(self._variables, name, self._source)
        is_block = variable.kind == "numbers" and len(variable.shape) == 2 and not variable.is_vector
        may_be_targets = is_block and variable.shape[0] == self._samples
        is_written = may_be_targets and self._stored_name("label", name)
        labels = None if is_written else _labels_in(variable, self._samples)
        if labels is None and may_be_targets and (asked or is_written):
            labels = variable.values()
        if labels is not None:
            labels = self._aligned(name, labels)
            self._side = replace(self._side, labels=labels, label_name=self._label_name(name))
        elif asked or variable.is_vector or _labels_in(variable, self._features) is not None:
            raise self._misfit(name, "label")
        else:
            cure = f" (--label {name} takes it for several targets)" if may_be_targets else ""
            self._note(f"left out {listing(self._variables, [name])}, which is not one label a sample{cure}")
        return labels is not None

    def _asked_targets(self) -> dict[str, np.ndarray]:
        """The vectors that --label A,B names, or the columns of Y that featsel wrote as A and B."""
        label, written = self._settings.label or "", split_names(self._stored_name("label", "Y"))
        found, absent = resolve_names([label], written)
        if found and not absent and len(written) > 1 and not self._variables["Y"].is_vector:
            columns = self._variables["Y"].values().T
            return {written[at]: columns[at] for at in found}
        wanted = split_names(label)
        paths = {name: path for name in wanted if (path := find_variable(self._variables, name))}
        if len(wanted) < 2 or len(paths) < len(set(wanted)):
            return {}
        return {name: self._aligned(path, self._texts(path, "label")) for name, path in paths.items()}

    def _aligned(self, name: str, labels: np.ndarray) -> np.ndarray:
        """The values of a pandas Series in the order of the frame's rows, as pandas would align them."""
        variable, table = self._variables[name], self._table
        if self._table.is_matrix or not variable.index or (index := variable.index()) is None:
            return labels
        has_ids = table.names and table.names[0] == "" and 0 in table.text
        ids = (table.text[0] if has_ids else as_text(np.arange(self._samples))).tolist()
        places = {key: at for at, key in enumerate(as_text(index).tolist())}
        is_same = len(places) == len(ids) and places.keys() == set(ids)
        return labels[[places[key] for key in ids]] if is_same else labels

    def _asked(self, option: str) -> str | None:
        """The variable that --label or --id names, unless it names a column."""
        wanted, table = getattr(self._settings, option), self._table
        if not wanted:
            return None
        if self._stored_name(option, _WRITTEN[option]).lower() == wanted.lower():
            return _WRITTEN[option]
        name = find_variable(self._variables, wanted)
        is_column = find_column(wanted, table.names, table.width) is not None
        if name is None and not is_column and self._table.is_matrix:
            raise unknown_name(
                self._source, f"--{option}", wanted, [*self._variables, *(table.names or ())], "variable"
            )
        return None if is_column and not self._table.is_matrix else name

    def _label_name(self, name: str) -> str:
        called = self._stored_name("label", name) or short_name(name)
        usual = set(map(short_name, LABEL_VARIABLES)) - set(LABEL_NAMES)
        return ConventionalName(called) if called.lower() in usual and called in name else called

    def _stored_name(self, option: str, name: str) -> str:
        """What the label or the ID was called in the file that this one was made from."""
        stored = self._variables.get(f"{option}_name")
        is_written = name in _WRITTEN.values() and name in self._variables
        return (
            stored.texts()[0] if is_written and stored and stored.kind == "text" and stored.size == 1 else ""
        )

    def _near(self, usual: tuple[str, ...]) -> Iterator[str]:
        return _nearby(self._variables, self._matrix, usual)

    def _has_column(self, names: tuple[str, ...]) -> bool:
        return not self._table.is_matrix and any(name.lower() in names for name in self._table.names or ())

    def _is_text(self, name: str) -> bool:
        return self._variables[name].kind == "text"

    def _fitting(self, count: int, usual: tuple[str, ...]) -> str | None:
        return _first_vector(self._variables, self._matrix, usual, count)

    def _misfit(self, name: str, noun: str) -> FeatselError:
        if self._features in self._variables[name].shape and self._features > 1:
            cure = "leave out --transpose" if self._settings.transpose else "try --transpose"
        else:
            cure = f"choose another with --{noun.lower()}, or none with --{noun.lower()} ''"
        return FeatselError(
            f"{self._source}: {listing(self._variables, [name])} is not one {noun} for each of the "
            f"{counted(self._samples, 'sample')} in {listing(self._variables, [self._matrix])}; {cure}"
        )


def _labels_in(variable: Variable, count: int) -> np.ndarray | None:
    """The labels in a row, a column or a one-hot matrix, whose classes are numbered from 1."""
    if variable.is_vector:
        if variable.size != count:
            return None
        return variable.texts() if variable.kind == "text" else variable.values().ravel()
    if variable.kind != "numbers" or len(variable.shape) != 2 or count not in variable.shape:
        return None
    values = variable.values()
    for marks in (values, values.T):
        hot = marks == 1
        if len(marks) == count and np.isin(marks, (1, 0, -1)).all() and (hot.sum(axis=1) <= 1).all():
            return np.where(hot.any(axis=1), hot.argmax(axis=1) + 1, np.nan)
    return None


def label_table(variables: Variables, label: str | None, source: str) -> Table:
    """The table, or the labels and any IDs, in a file of variables that --labels names."""
    name = find_variable(variables, label) if label else next(_nearby(variables, "", LABEL_VARIABLES), None)
    if name is None and len(variables) != 1:
        raise FeatselError(f"{source} holds {listing(variables, variables)}; choose the labels with --label")
    variable = usable(variables, name := name or next(iter(variables)), source)
    if variable.kind == "table":
        return variable.read()
    labels = _labels_in(variable, max(variable.shape, default=1))
    if labels is None or not len(labels):
        raise FeatselError(f"{source}: {listing(variables, [name])} is not a list of labels")
    ids = variable.index() if variable.index else None
    if ids is None and (key := _first_vector(variables, name, SAMPLE_IDS + ROW_NAMES, len(labels))):
        ids = variables[key].texts()
    return Table(np.empty((len(labels), 0)), side=SideColumns(labels, label or "label", ids))


def _first_vector(variables: Variables, matrix: str, usual: tuple[str, ...], count: int) -> str | None:
    """The nearest usable vector of `count` values with one of the `usual` names."""
    near = ((name, variables[name]) for name in _nearby(variables, matrix, usual))
    return next(
        (name for name, each in near if each.is_vector and each.size == count and not each.problem), None
    )


def _nearby(variables: Variables, matrix: str, usual: tuple[str, ...]) -> Iterator[str]:
    """The variables with one of the `usual` names, those nearest to the matrix first."""
    by_path = {folded_path(name): name for name in reversed(variables) if name != matrix}
    parts = folded_path(matrix).split("/")
    # X_train goes with y_train, and trainX with trainY.
    group, leaf = "".join(f"{part}/" for part in parts[:-1]), parts[-1]
    starts, ends = (list(filter(test, MATRIX_VARIABLES)) for test in (leaf.startswith, leaf.endswith))
    twins = [group + other + leaf.removeprefix(word) for word in starts for other in usual]
    twins += [group + leaf.removesuffix(word) + other for word in ends for other in usual]
    near = ["/".join([*parts[:depth], other]) for depth in range(len(parts), -1, -1) for other in usual]
    endings = tuple(f"/{other}" for other in usual)
    anywhere = [path for path in by_path if path.endswith(endings)]
    if usual == LABEL_VARIABLES:
        anywhere = [path for path in anywhere if _may_label_samples(path, by_path)]
    alone = len({id(variables[name]) for name in data_matrices(variables, variables)}) == 1
    paths = dict.fromkeys([*twins, *near, *(anywhere if alone else ())])
    return (by_path[path] for path in paths if path in by_path)


def _may_label_samples(path: str, paths: Container[str]) -> bool:
    """False for a column about the features, and for the y that makes a position with an x."""
    *groups, leaf = path.split("/")
    return not _ABOUT_FEATURES.intersection(groups) and not (leaf == "y" and f"{path[:-1]}x" in paths)
