"""Which columns of a table are the label, the ID, the features or, with features in rows, the samples."""

import re
from collections import Counter
from collections.abc import Collection, Container, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from featsel.data.dataset import Dataset, Kind, join_names, placeholder_name
from featsel.data.matrix import RowBlocks, take_columns, to_dense
from featsel.errors import FeatselError, some_of
from featsel.io.cells import as_text, counts_rows
from featsel.io.formats.protocol import ColumnPlan, Preview
from featsel.io.names import (
    absent_note,
    distinct,
    find_column,
    find_columns,
    heading_of,
    resolve_names,
    unknown_name,
)
from featsel.io.roles import headings
from featsel.io.roles.kinds import code_headings, is_spelled_as_codes, kind_options, remembered_kinds
from featsel.io.settings import ReadSettings, Wanted
from featsel.io.table import ID_NAMES, LABEL_NAMES, RESAVED_INDEX, RESERVED_NAMES, Table

_TALLIES = {
    *("__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"),
    *("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"),
}
"""The rows in which HTSeq and STAR count the reads that belong to no gene."""
_FEWEST_STEPS = 7  # fewer values may rise evenly by chance
_UNEVEN_STEPS = 0.1  # a spectrometer's wavelengths drift by a few hundredths of a step from one to the next


@dataclass(frozen=True)
class Positions:
    """Positions, from 0, of the columns that are not features."""

    label: int | None = None
    id: int | None = None
    excluded: tuple[int, ...] = ()
    spare: tuple[int, ...] = ()
    """Columns that are named like a label or an ID where another column is that. They are carried."""
    empty: tuple[int, ...] = ()
    """Columns without a name or a value."""
    targets: tuple[int, ...] = ()
    """The targets after the first, which is `label`."""
    absent: tuple[str, ...] = ()
    """The names in --exclude that match no column."""
    features: tuple[int, ...] = ()
    """Columns that the file marks as features, whatever their headings suggest."""
    left_out: tuple[str, ...] = ()
    """The headings of the columns that --exclude or a saved selection names."""

    def aside(self) -> set[int]:
        """Every column that has a role here, and so is not in the matrix."""
        taken = (self.label, *self.targets, self.id, *self.excluded, *self.spare, *self.empty)
        return {at for at in taken if at is not None}


def find_positions(
    names: Sequence[str] | None,
    width: int,
    settings: ReadSettings,
    source: str,
    features: Container[int] = (),
) -> Positions:
    """The columns that the options name, and then those whose headings give them a role.

    No column among `features` takes a role by its heading. An empty --label or --id means none.
    """
    unique = None if names is None else distinct(names)
    targets = find_columns("--label", [settings.label or ""], unique, width, source)
    label = targets.pop(0) if targets else None
    row_id = find_column(settings.id, unique, width) if settings.id else None
    if settings.id and row_id is None:
        raise unknown_name(source, "--id", settings.id, unique or (), "column")
    excluded, absent = resolve_names(settings.exclude, unique or (), width)
    if absent and not excluded:
        raise unknown_name(source, "--exclude", absent[0], unique or (), "column")
    trained = settings.wanted or Wanted(())
    if stay_out := set(trained.excluded):
        excluded = sorted({*excluded, *(at for at in range(width) if heading_of(unique, at) in stay_out)})
    taken = {label, *targets, row_id, *excluded}
    was_feature, has_label = set(trained.names or ()), trained.roles.get("label") in (names or ())
    taken |= {at for at, name in enumerate(names or ()) if name in was_feature}
    named = {
        at: name
        for at, name in enumerate(map(str.lower, names or ()))
        if (name in RESERVED_NAMES or not (name or at)) and at not in taken and at not in features
    }
    labels = [at for at, name in named.items() if name in LABEL_NAMES and settings.label is None]
    # Beside other single letters, Y is a coordinate, an element or an amino acid.
    letters = {name: at for at, name in enumerate(names or ()) if len(name) == 1 and name.isupper()}
    if not labels and list(letters) == ["Y"] and settings.label is None and settings.labels is None:
        labels = [at for at in letters.values() if at not in taken and at not in features]
    if has_label:  # the training file's label is here, so no other column is one
        labels = [at for at in labels if names and names[at] == trained.roles["label"]]
    ids = [at for at, name in named.items() if name in ID_NAMES and settings.id is None]
    row_numbers = [at for at, name in named.items() if name in ("", RESAVED_INDEX)]
    if labels:
        label = labels.pop()
    if row_id is None and settings.id is None and (ids or row_numbers):
        row_id = (ids or row_numbers).pop(0)
    found = Positions(
        label, row_id, (*excluded, *row_numbers), (*labels, *ids), (), tuple(targets), tuple(absent)
    )
    return replace(found, left_out=tuple(heading_of(unique, at) for at in excluded))


def split_table(table: Table, roles: Positions, known: Dataset) -> Dataset:
    """Take the label, the ID and the text out of the table. `known` has all that was settled before."""
    numeric, aside = table.numeric(), roles.aside()
    names = _filled_names(table, roles)
    features = np.flatnonzero(~np.isin(numeric, list(aside)))

    def name(at: int, role: str = "") -> str:
        return role or f"column {at + 1}" if names is None else names[at]

    carried = {name(at): at for at in sorted((table.text.keys() - aside) | set(roles.spare))}
    kinds = {name(at): Kind.TEXT for at in roles.spare} | {name(at): Kind.NUMBER for at in roles.features}
    data = replace(
        known,
        x=table.x if len(features) == len(numeric) else take_columns(table.x, features),
        names=None if names is None else [names[at] for at in numeric[features].tolist()],
        columns=None if len(features) == table.width else numeric[features] + 1,
        carried=known.carried | {heading: as_text(table.column(at)) for heading, at in carried.items()},
        kinds=known.kinds | kinds,
        excluded=known.excluded + roles.left_out,
    )
    if roles.label is not None and roles.targets:
        targets = {name(at): at for at in (roles.label, *roles.targets)}
        labels = np.column_stack([as_text(table.column(at)) for at in targets.values()])
        data, carried = replace(data, labels=labels, label_name=join_names(list(targets))), targets | carried
    elif roles.label is not None:
        data = replace(data, labels=table.column(roles.label), label_name=name(roles.label, "label"))
        carried.setdefault(data.label_name, roles.label)
    if roles.id is not None:
        unnamed = bool(table.names and table.names[roles.id].lower() in ("", RESAVED_INDEX))
        ids = as_text(table.column(roles.id))
        data = replace(data, ids=ids, id_name=name(roles.id, "id"), unnamed_ids=unnamed)
        carried.setdefault(data.id_name, roles.id)
    data = replace(data, carried_columns={heading: at + 1 for heading, at in carried.items()})
    if data.transposed and data.lines is not None:
        data = replace(data, lines=data.lines[numeric[features]])
    notes = []
    if roles.excluded:
        notes.append(f"left out {some_of([name(at) for at in roles.excluded])}")
    if absent := list(roles.absent):
        notes.append(absent_note(absent))
    if names and table.names and len(set(table.names)) < len(names):
        renamed = [names[at] for at in numeric[features].tolist() if table.names[at] not in ("", names[at])]
        notes += [f"told repeated names apart as {some_of(renamed, 3)}"] if renamed else []
    return replace(data, notes=(*data.notes, *notes))


def _filled_names(table: Table, roles: Positions) -> list[str] | None:
    if table.names is None or table.exact_names:
        return table.names
    names = [name or ("id" if at == roles.id else f"column {at + 1}") for at, name in enumerate(table.names)]
    if len(set(names)) < len(names):
        # Features have the first claim to a name, since they are matched by it.
        aside = roles.aside()
        order = sorted(range(len(names)), key=aside.__contains__)
        for at, name in zip(order, distinct([names[at] for at in order]), strict=True):
            names[at] = name
    return names


def plan_text(preview: Preview, settings: ReadSettings) -> tuple[Positions, ColumnPlan]:
    """The roles of a text table's columns, and the plan that keeps the spelling of all but the numbers."""
    about_columns = _about_columns(settings, preview.names, preview.width)
    roles = find_positions(preview.names, preview.width, about_columns, preview.source, preview.escaped)
    roles = replace(
        roles,
        id=None if roles.id in preview.spacers else roles.id,
        excluded=tuple(at for at in roles.excluded if at not in preview.spacers),
        empty=preview.spacers,
        features=tuple(preview.escaped),
    )
    if settings.transpose:
        roles, plan = _for_rows_of_features(preview, roles, settings)
    else:
        plan = _for_rows_of_samples(preview, roles, settings)
    skipped = frozenset({*roles.excluded, *roles.empty})
    return roles, replace(plan, skipped=skipped, name_column=roles.id, blank_in_totals=roles.label)


def _for_rows_of_samples(preview: Preview, roles: Positions, settings: ReadSettings) -> ColumnPlan:
    """Read as text whatever is not a number column, so that each such cell keeps its spelling."""
    width, aside = preview.width, roles.aside()
    names = distinct(heading_of(preview.names, at) for at in range(width))
    asked = remembered_kinds(names, settings)
    for _, kind, given in kind_options(settings):
        asked |= dict.fromkeys(resolve_names(given, names, width).found, kind)
    numeric = frozenset(at for at, kind in asked.items() if kind == Kind.NUMBER) - aside
    headed = [] if settings.id == "" else code_headings(names, range(1, width + 1))
    coded = {at for at in headed if is_spelled_as_codes(names[at], (row[at] for row in preview.rows))}
    certain = {*(coded - preview.escaped), *asked, *aside}
    text = tuple(sorted((preview.text | certain) - numeric))
    needed = None
    if (wanted := settings.wanted) and wanted.alone:
        listed = {name.casefold() for name in wanted.names or ()} if wanted.categories is None else set()
        needed = numeric | {at for at, name in enumerate(names) if name.casefold() in listed}
        if wanted.names is None or preview.names is None:
            features = np.delete(np.arange(width), text).tolist()
            needed |= {features[index] for index in wanted.indices if index < len(features)}
            needed |= {
                at for index, at in enumerate(features) if listed and placeholder_name(index) in listed
            }
    return ColumnPlan(text, tuple(sorted(preview.text - certain)), numeric=numeric, needed=needed)


def _for_rows_of_features(
    preview: Preview, roles: Positions, settings: ReadSettings
) -> tuple[Positions, ColumnPlan]:
    """Read as text the columns that annotate the features, and let the fittest of them name the features."""
    found, aside, heading = preview.text, roles.aside(), partial(heading_of, preview.names)
    text = aside | annotation_columns(preview.names, preview.width, found | aside, settings, preview.source)
    free = sorted(text - {*roles.excluded, *roles.empty})

    def fitness(at: int) -> tuple[bool, ...]:
        cells = [row[at] for row in preview.rows]
        is_measured = at not in found and bool(headings.MEASURED.fullmatch(heading(at)))
        is_distinct = 2 * len(set(cells)) > len(cells)
        return not is_measured, is_distinct, not counts_rows(cells), at in found, at == roles.id

    if free and (settings.id is None or roles.id is None):
        # Numbers in the first column, such as wavelengths or Entrez IDs, come before any text.
        first = free[0] == 0 and all(fitness(0)[:3]) and roles.id is None
        naming = 0 if first else max(free, key=fitness)
        roles = replace(roles, id=naming, spare=tuple(at for at in free if at != naming))
    is_told = settings.samples or (settings.wanted and settings.wanted.alone)
    unsure = set() if is_told else found - aside - {roles.id}
    guessed = tuple(at for at in sorted(unsure) if not headings.ANNOTATION.fullmatch(heading(at)))
    return roles, ColumnPlan(tuple(sorted(text)), guessed)


def _about_columns(settings: ReadSettings, names: list[str] | None, width: int) -> ReadSettings:
    """In a transposed file the label is a row, and so is any --id or --exclude that is not a column."""
    if not settings.transpose:
        return settings
    found = resolve_names(settings.exclude, names or (), width).found
    columns = tuple(str(at + 1) if names is None else distinct(names)[at] or str(at + 1) for at in found)
    is_column = settings.id and find_column(settings.id, names, width) is not None
    return replace(settings, label="", id=settings.id if is_column else None, exclude=columns, wanted=None)


def annotation_columns(
    names: Sequence[str] | None, width: int, text: Collection[int], settings: ReadSettings, source: str
) -> set[int]:
    """The columns that are no samples, by --samples or by their headings. Those in `text` hold no numbers."""
    if settings.samples:
        found, absent = resolve_names(settings.samples, names or (), width)
        if absent or not found:
            raise unknown_name(source, "--samples", next(iter(absent), ""), names or (), "column")
        return set(range(width)) - set(found) | (set(text) if settings.samples == ("*",) else set())
    names = names or ()
    has_places = any(map(headings.LOCUS.fullmatch, names))
    headed = {
        at
        for at, name in enumerate(names)
        if headings.ANNOTATION.fullmatch(name) or (has_places and headings.POSITION.fullmatch(name))
    }
    rest = [name for at, name in enumerate(names) if at not in headed and at not in text]
    if results := [name for name in rest if headings.RESULT.fullmatch(name)]:
        stems = Counter(re.sub(r"(?<=[ _.])[^ _.]*$", "", name) for name in rest if name not in results)
        example = [f", such as --samples {stem + '*'!r}" for stem, count in stems.most_common(1) if count > 1]
        raise FeatselError(
            f"{source}: {some_of(results)} cannot be samples, and other columns may not be either; name the "
            f"samples in --samples{''.join(example)}"
        )
    # Where every heading is such a word, the words are the samples' names.
    return {*text, *(headed if rest else ())}


def with_samples_only(data: Dataset, settings: ReadSettings) -> Dataset:
    """A transposed table without its annotations and tallies. An axis among them names the features."""
    ids = None if data.ids is None else list(map(str, data.ids.tolist()))
    if settings.samples == ("*",) or not (data.is_table or settings.samples):
        aside = set()
    else:
        aside = annotation_columns(ids, data.n_samples, (), settings, data.source)
    axis = None
    if data.is_table and not isinstance(data.x, RowBlocks):
        first = min(aside, default=0) if settings.samples else 0
        is_open = data.names is None or counts_rows(data.names)
        if (first in aside or not settings.samples) and _is_axis(data, first):
            aside.add(first)
        axis = first if is_open and first in aside and settings.id is None else None
    if axis is not None:
        data = replace(data, names=distinct(as_text(to_dense(data.x[[axis]]).ravel()).tolist()))
    if aside:
        left_out = [f"column {at + 1}" if ids is None else ids[at] for at in sorted(aside)]
        data = data.keep_rows(~np.isin(np.arange(data.n_samples), list(aside)))
        data = replace(data, notes=(*data.notes, annotations_note(left_out)))
    tallies = [at for at, name in enumerate(data.names or ()) if name in _TALLIES]
    if tallies and not settings.all_rows:
        names = some_of([data.name(at) for at in tallies])
        note = f"left out {names}, which are no genes (--all-rows overrules)"
        data = data.keep_features(np.delete(np.arange(data.n_features), tallies))
        data = replace(data, notes=(*data.notes, note))
    return data


def annotations_note(names: list[str]) -> str:
    """The note on the columns of a transposed table that are no samples."""
    return f"took {some_of(names, 8)} as annotations and not samples (--samples overrules)"


def _is_axis(data: Dataset, row: int) -> bool:
    """Whether this sample's values rise or fall by even steps, as wavelengths do, and no other's do."""
    if data.n_features <= _FEWEST_STEPS or data.n_samples < row + 2:
        return False
    with np.errstate(all="ignore"):
        steps = np.diff(to_dense(data.x[row : row + 2]).astype(np.float64), axis=1)
        even = np.abs(steps[:, 1:] / steps[:, :-1] - 1) <= _UNEVEN_STEPS
    # An instrument may change its step, or its detector, in a few places.
    return bool((steps[0] * steps[0, 0] > 0).all() and even[0].mean() > 0.95 and even[1].mean() < 0.95)
