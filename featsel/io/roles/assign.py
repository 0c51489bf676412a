"""From a Table and the options to a Dataset, by one ordered list of steps for every format.

An option comes before a role that the file declares, and that before a guess. Each step takes the
options that it has used off the draft, so that no later step applies them again.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from featsel.data.dataset import Dataset, Kind, Schema, join_names, split_names
from featsel.errors import FeatselError, UsageError, some_of
from featsel.io.cells import as_text, text_array, to_number
from featsel.io.formats.protocol import ColumnPlan, Preview, Request
from featsel.io.names import absent_note, find_column, resolve_names, tidy, unknown_name
from featsel.io.roles import headings
from featsel.io.roles.columns import (
    Positions,
    annotations_note,
    find_positions,
    plan_text,
    split_table,
    with_samples_only,
)
from featsel.io.roles.headings import CONVENTIONAL_LABELS, usual_label
from featsel.io.roles.kinds import ColumnKinds, settle_label
from featsel.io.settings import ReadSettings
from featsel.io.table import ID_NAMES, LABEL_NAMES, Annotations, ConventionalName, StoredCells, Table

if TYPE_CHECKING:
    from featsel.io.formats.variables import Variables
    from featsel.io.roles.join import LabelFile


@dataclass
class Draft:
    """A table on its way to a Dataset."""

    table: Table
    settings: ReadSettings
    """The options that no step has used yet."""
    data: Dataset
    """All that the steps so far have settled."""
    positions: Positions | None
    """The roles of the table's columns, if a text codec needed them beforehand."""
    excluded_samples: Sequence[str] = ()
    samples: np.ndarray | None = None
    """In text with features in rows, the position in the file of each sample's column."""


@dataclass(frozen=True)
class Assigned:
    """The columns of a table in their roles, and the way back to its cells as they were stored."""

    data: Dataset
    """Its labels are as the file spells them, since only the whole of them shows their kind."""
    stored: StoredCells | None = None
    samples: np.ndarray | None = None
    """The position in the table of each sample, where that is not its index."""
    joined: Container[str] = ()
    """The columns that came from a file of labels."""

    def rows_of(self, part: Dataset) -> np.ndarray:
        """The position in the table of each row of a part of `data`."""
        rows = np.arange(part.n_samples) if part.rows is None else part.rows - 1
        return rows if self.samples is None else self.samples[rows]


class Roles(Request):
    """Answers a codec's questions by the options, and then gives the columns of its Table their roles."""

    def __init__(
        self, settings: ReadSettings, label_file: LabelFile | None = None, stream: bool = False
    ) -> None:
        named = (name.lower() for name in (settings.label, settings.id) if name)
        super().__init__(
            stream=stream,
            needed=(settings.wanted and settings.wanted.names) or (),
            only_needed=bool(settings.wanted and settings.wanted.alone),
            known_headings=frozenset({*LABEL_NAMES, *ID_NAMES, *named}),
            not_matrix=settings.label,
            heads_codes=headings.names_codes,
            heads_row_names=headings.CORNER.fullmatch,
        )
        self._settings, self._label_file = settings, label_file
        self._positions: Positions | None = None
        self._kinds: ColumnKinds | None = None

    def plan_text(self, preview: Preview) -> ColumnPlan:
        """Keep as text every column that is no feature, and remember their roles for `place`."""
        self._positions, plan = plan_text(preview, self._settings)
        return plan

    def keep_apart(self, outline: Table) -> set[int]:
        """The label, the ID and the excluded columns, which must not change the matrix's type."""
        return _positions_in(outline, _with_declared_roles(self._settings, outline)).aside()

    def read_beside(self, table: Table, variables: Variables, matrix: str) -> Table:
        """Add the names, IDs and labels that the options or the usual names point to."""
        from featsel.io.roles.variables import Companions

        return Companions(table, variables, matrix, self._settings).gather()

    def place(self, table: Table) -> Assigned:
        """Take the label, the ID and the text out of the table, by the steps in STEPS."""
        known = Dataset(
            table.x,
            ids=table.row_names,
            source=table.source,
            lines=table.lines,
            line_word=table.line_word,
            transposed=table.transposed,
            notes=table.notes + table.caveats,
            is_table=not table.is_matrix,
        )
        draft = Draft(table, self._settings, known, self._positions)
        try:
            for step in STEPS:
                step(draft)
        except FeatselError as error:
            if not draft.table.caveats:
                raise
            raise FeatselError("; ".join([str(error), *draft.table.caveats])) from error
        if not draft.data.n_samples:
            raise FeatselError(f"{table.source} has no rows of data")
        if self._settings.samples and not draft.data.transposed:
            raise UsageError("--samples names the columns that are samples, so it needs --transpose")
        return Assigned(draft.data, table.stored, draft.samples)

    def settle(self, placed: Assigned, whole: bool = True) -> Assigned:
        """Give each column of a placed table its kind, and join any file of labels.

        The first call decides for every later run of rows. Only the `whole` data shows some subjects.
        """
        data, labels, joined = placed.data, self._label_file, []
        if self._kinds is None:
            self._kinds = ColumnKinds(data, self._settings, list(labels.annotations(data)) if labels else ())
        data = self._kinds.apply(data)
        if labels:
            joined = list(labels.annotations(data))
            data = self._kinds.apply_to_annotations(labels.attach(data, whole), whole)
            joined += data.label_columns()
        if whole:
            self.finish()
            data = self._kinds.checked(data)
        return replace(placed, data=_with_features(self._kinds.with_asked_categories(data)), joined=joined)

    def finish(self) -> None:
        """After the last run of rows, check that the file of labels has as many."""
        if self._label_file:
            self._label_file.finish()


def assign_roles(table: Table, settings: ReadSettings) -> Dataset:
    """The Dataset of a whole table that is in memory already."""
    roles = Roles(settings)
    return settle_label(roles.settle(roles.place(table)).data, settings)


def _follow_declared_roles(draft: Draft) -> None:
    """Use the label, the ID and the kinds that a Parquet or ARFF file states."""
    table, names = draft.table, draft.table.names or []
    if table.obs is not None:
        return
    draft.settings = settings = _with_declared_roles(draft.settings, table)
    draft.data = replace(draft.data, kinds=table.declared.kinds)
    is_open = table.declared.class_attribute and settings.label is None and settings.labels is None
    if is_open and not any(name.lower() in LABEL_NAMES for name in names):
        note = "took the last attribute for the label, as Weka does"
        draft.settings = replace(settings, label=table.declared.class_attribute)
        draft.table = replace(table, caveats=(*table.caveats, note))
        draft.data = replace(draft.data, notes=(*draft.data.notes, note))


def _take_side_columns(draft: Draft) -> None:
    """Use the labels, IDs and text that lie beside the matrix."""
    side, settings = draft.table.side, draft.settings
    is_own = settings.labels is None and (settings.label is None or settings.label.lower() == "label")
    if side.labels is not None and (side.requested or is_own):
        draft.data = replace(draft.data, labels=side.labels, label_name=side.label_name)
        draft.settings = replace(draft.settings, label="")
    if side.ids is not None:
        draft.data = replace(draft.data, ids=side.ids, id_name=side.id_name)
        draft.settings = replace(draft.settings, id="")
    draft.data = replace(draft.data, carried=side.carried, kinds=draft.data.kinds | side.kinds)


def _name_annotated_features(draft: Draft) -> None:
    """Name the features by the index of `var`, or by the annotation that --id names."""
    table, settings, var = draft.table, draft.settings, draft.table.var
    if table.obs is None:
        return
    if settings.id and settings.id not in table.obs.columns and settings.id in var.columns:
        var = replace(var, index=as_text(var.columns[settings.id]), index_name="")
        settings = replace(settings, id=None)
    elif table.lines is not None and settings.id == var.index_name:
        settings = replace(settings, id=None)
    var, draft.settings = _without_excluded(var, settings)
    draft.table = replace(table, names=None if var.index is None else list(map(tidy, var.index)), var=var)
    schema = Schema(table.obs.all_types(), var.all_types(), table.obs.index_name, var.index_name)
    draft.data = replace(draft.data, schema=schema)


def _find_excluded_samples(draft: Draft) -> None:
    """In a GCT or GEO file the samples are columns, so --exclude can name them too."""
    obs = draft.table.obs
    if obs is None or obs.index is None or draft.table.lines is None:
        return
    found, absent = resolve_names(draft.settings.exclude, obs.index.tolist())
    if found:
        draft.excluded_samples = obs.index[found].tolist()
        draft.settings = replace(draft.settings, exclude=tuple(absent))


def _take_annotated_label(draft: Draft) -> None:
    """Take the label from the annotations of the samples, and carry the rest of them."""
    if draft.table.obs is None:
        return
    obs, settings = _without_excluded(draft.table.obs, draft.settings)
    gone = tuple(name for name in draft.table.obs.columns if name not in obs.columns)
    data, carried = replace(draft.data, excluded=gone), dict(obs.columns)
    targets = _named_annotations("--label", settings.label, list(carried), draft.table)
    if settings.label is None and settings.labels is None:
        targets = draft.table.declared.targets(carried) or usual_label(carried)
    if len(targets) == 1:
        name = ConventionalName(targets[0]) if targets[0].lower() in CONVENTIONAL_LABELS else targets[0]
        data = replace(data, labels=carried.pop(name), label_name=name)
    elif targets:
        labels = np.column_stack([as_text(carried.pop(name)) for name in targets])
        data = replace(data, labels=labels, label_name=join_names(targets))
    draft.data = replace(data, carried=carried)
    draft.settings = replace(settings, label="") if targets else settings


def _take_annotated_ids(draft: Draft) -> None:
    """Take the IDs from the index of `obs`, or from the annotation that --id names."""
    obs, declared, asked = draft.table.obs, draft.table.declared, draft.settings.id
    if obs is None:
        return
    data, carried = draft.data, dict(draft.data.carried)
    is_index = asked in (None, "id", "_index", "obs/_index", obs.index_name or None, declared.id or None)
    if is_index and asked not in carried and obs.index is not None:
        data = replace(data, ids=obs.index, id_name=declared.id or "id")
    elif found := _named_annotations("--id", asked, list(carried), draft.table):
        data = replace(data, ids=as_text(carried.pop(found[0])), id_name=found[0])
    kinds = {name: declared.kinds.get(name, Kind.TEXT) for name in carried}
    draft.data = replace(data, carried=carried, kinds=kinds)
    if data.ids is not None:
        draft.settings = replace(draft.settings, id="")


def _respell_number_labels(draft: Draft) -> None:
    """A label was kept as text, so it may still have a decimal comma or marks between thousands."""
    table, roles, settings = draft.table, draft.positions, draft.settings
    if roles is None:
        return
    trained = settings.wanted.roles.get("label", "").lower() if settings.wanted else ""
    names = {trained, *split_names(trained)}
    headed = {at for at, name in enumerate(table.names or ()) if name and name.lower() in names}
    targets = table.text.keys() & {roles.label, *roles.targets, *(() if settings.transpose else headed)}
    plain = {at: _with_plain_numbers(table.text[at], table.decimal) for at in targets}
    draft.table = replace(table, text=table.text | plain)


def _turn_text(draft: Draft) -> None:
    """Under --transpose, names and IDs change places, and rows take the roles that columns otherwise have."""
    table, settings, roles = draft.table, draft.settings, draft.positions
    if roles is None or not settings.transpose:
        return
    upright = split_table(table, roles, draft.data)
    x = np.delete(upright.x, list(table.text_rows), axis=0) if table.text_rows else upright.x
    names = None
    if upright.ids is not None:
        names = [tidy(name) or f"row {at}" for at, name in enumerate(upright.ids, 1)]
    notes, absent = upright.notes, resolve_names(settings.exclude, table.names or (), table.width).absent
    if roles.excluded and absent and not resolve_names(absent, names or ()).found:
        notes, absent = (*notes, absent_note(absent)), []
    if upright.carried:
        notes += (annotations_note(list(upright.carried)),)
    is_row = not settings.id or find_column(settings.id, table.names, table.width) is None
    samples = ("*",) if settings.samples else ()  # the plan has already kept to the columns in --samples
    ids = None if upright.names is None else text_array(upright.names)
    draft.table, draft.positions = Table(x.T, names, table.text_rows, table.source), None
    draft.settings = replace(
        settings, id=settings.id if is_row else None, exclude=tuple(absent), samples=samples
    )
    draft.samples = np.arange(table.width) if upright.columns is None else upright.columns - 1
    draft.data = replace(draft.data, ids=ids, transposed=True, notes=notes)


def _take_columns(draft: Draft) -> None:
    """Follow --label, --id and --exclude, and then the headings, among the table's own columns."""
    roles = draft.positions or _positions_in(draft.table, draft.settings)
    data = split_table(draft.table, roles, draft.data)
    stored = data.schema.obs.get(data.label_name)
    kind = "classes" if stored and stored.categories else draft.table.declared.label_kind(data.label_name)
    draft.data = replace(data, declared_label_kind=kind)


def _keep_samples(draft: Draft) -> None:
    """Of a file with features in rows, leave out the columns that are no samples."""
    if draft.data.transposed:
        data = with_samples_only(draft.data, draft.settings)
        if draft.samples is not None and data.rows is not None:
            draft.samples = draft.samples[data.rows - 1]
        draft.data = replace(data, rows=None)


def _keep_annotated(draft: Draft) -> None:
    """Attach the annotations of the features, and keep to the type of feature and the samples asked for."""
    table, data = draft.table, draft.data
    if table.obs is None:
        return
    places = np.arange(data.n_features) if data.columns is None else data.columns - 1
    names = list(map(data.name, range(data.n_features)))
    annotations = {
        heading: dict(zip(names, values[places].tolist(), strict=True))
        for heading, values in table.var.columns.items()
    }
    data = replace(data, annotations=annotations)
    if table.shown is not None:
        data = data.keep_features(np.flatnonzero(table.shown[places]))
    if draft.excluded_samples and data.ids is not None:
        data = data.keep_rows(~np.isin(data.ids, draft.excluded_samples))
    draft.data = data


STEPS: tuple[Callable[[Draft], None], ...] = (
    _follow_declared_roles,
    _take_side_columns,
    _name_annotated_features,
    _find_excluded_samples,
    _take_annotated_label,
    _take_annotated_ids,
    _respell_number_labels,
    _turn_text,
    _take_columns,
    _keep_samples,
    _keep_annotated,
)


def _positions_in(table: Table, settings: ReadSettings) -> Positions:
    features = range(table.width if table.is_matrix else 0)
    return find_positions(table.names, table.width, settings, table.source, features)


def _with_declared_roles(settings: ReadSettings, table: Table) -> ReadSettings:
    declared, names = table.declared, table.names or []
    if settings.label is None and settings.labels is None and (targets := declared.targets(names)):
        settings = replace(settings, label=",".join(targets))
    if settings.id is None and declared.id and declared.id in names:
        settings = replace(settings, id=declared.id)
    return settings


def _named_annotations(option: str, given: str | None, annotations: list[str], table: Table) -> list[str]:
    """The annotations that an option names. None are found if it names features."""
    given, features = (given or "").removeprefix("/"), table.names or []
    found, absent = resolve_names([given.removeprefix("obs/").removeprefix("col_attrs/")], annotations)
    if absent and resolve_names([given], features, table.width).absent:
        raise unknown_name(table.source, option, absent[0], [*annotations, *features], "annotation or column")
    return [] if absent else [annotations[at] for at in found]


def _without_excluded(side: Annotations, settings: ReadSettings) -> tuple[Annotations, ReadSettings]:
    """Leave out the columns that --exclude names exactly, and take those names off its list."""
    items = [item for given in settings.exclude for item in given.split(",")]
    unwanted = {*items, *(settings.wanted.excluded if settings.wanted else ())}
    if side.columns.keys().isdisjoint(unwanted):
        return side, settings
    columns = {name: values for name, values in side.columns.items() if name not in unwanted}
    rest = ",".join(item for item in items if item not in side.columns)
    return replace(side, columns=columns), replace(settings, exclude=(rest,))


def _with_plain_numbers(labels: np.ndarray, decimal: str) -> np.ndarray:
    """Labels that are all numbers, respelled without a decimal comma or marks between thousands."""
    marks, texts = {",": ",.", ".": ","}.get(decimal, ""), labels.tolist()
    if not any(mark in "".join(texts) for mark in marks):
        return labels
    numbers = {text: to_number(text, decimal) for text in set(texts)}
    return labels if None in numbers.values() else as_text(np.array([numbers[text] for text in texts]))


def _with_features(data: Dataset) -> Dataset:
    if not data.n_features and not data.carried_of(Kind.CATEGORY, Kind.DATE):
        text = f", only the text in {some_of(list(data.carried))}" if data.carried else ""
        raise FeatselError(
            f"{data.source} has no numeric columns to use as features{text}; "
            "name text in --categories, or check --delimiter, --label, --id and --exclude"
        )
    return data
