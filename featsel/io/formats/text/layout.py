"""The shape of a table, settled from its first records: its names, and which columns hold text."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from featsel.data.dataset import Kind
from featsel.errors import FeatselError
from featsel.io import headings
from featsel.io.cells import is_meant_as_number, is_text, to_numbers, to_texts
from featsel.io.formats.text.decimal_mark import find_decimal
from featsel.io.formats.text.header import HeaderFinder
from featsel.io.formats.text.records import Record, filled_width, is_directive
from featsel.io.kinds import code_headings, is_spelled_as_codes, kind_options, remembered_kinds
from featsel.io.names import distinct, resolve_names, tidy
from featsel.io.samples import annotation_columns, counts_rows
from featsel.io.settings import ReadSettings
from featsel.io.table import RESERVED_NAMES, Roles, find_column, find_roles, refuse_key

_PROBED_CELLS = 2**16  # all of the first records, unless the table is very wide


@dataclass(frozen=True)
class Layout:
    source: str
    unit: str
    """What messages call a record: a line, or a sheet's row."""
    first_line: int
    """The line of the first sample."""
    width: int
    trailing: bool
    """Each row ends with a separator."""
    transposed: bool
    names: list[str] | None
    roles: Roles = Roles()  # noqa: RUF009 (it is frozen)
    decimal: str = ""
    """The decimal mark, or empty where the file has shown none."""
    text: tuple[int, ...] = ()
    """The columns that are read as text, in order."""
    guessed_text: tuple[int, ...] = ()
    """Those of them that only their cells show to be text."""
    numeric: frozenset[int] = frozenset()
    """The columns that must be numbers, whatever their cells show."""
    needed: frozenset[int] | None = None
    """The columns that a saved selection or model needs. A word in any other is let pass."""
    late: bool = False
    """This is the second reading, after text turned up late in some columns."""
    notes: tuple[str, ...] = ()

    def heading(self, at: int) -> str:
        return (self.names and self.names[at]) or f"column {at + 1}"

    def place(self, line: int, at: int) -> str:
        name = f" ({self.names[at]!r})" if self.names and self.names[at] else ""
        return f"{self.source}, {self.unit} {line}, column {at + 1}{name}"


@dataclass(frozen=True)
class Head:
    """The first records of a table, and what else its file has shown."""

    source: str
    records: list[Record]
    unit: str = "line"
    separator: str = ""
    comment: Record | None = None
    """The last comment above the table. numpy and others write the header as one."""


def find_layout(head: Head, settings: ReadSettings, late_text: frozenset[int] = frozenset()) -> Layout:
    refuse_key(settings, head.source)
    records = [record for record in head.records if not is_directive(record)]
    if not records:
        raise FeatselError(f"{head.source} has no rows of data")
    top = HeaderFinder(records, settings, head.unit).find(head.comment)
    if not top.body:
        raise FeatselError(f"{head.source} has no rows of data below its header")
    names, width = _names_and_width(top.header, top.body)
    # An apostrophe makes an ordinary feature of a column that is named like a label or an ID.
    marked = {
        at for at, name in enumerate(names or ()) if name[:1] == "'" and name[1:].lower() in RESERVED_NAMES
    }
    if names and marked:
        names = [name[1:] if at in marked else name for at, name in enumerate(names)]
    first, trailing = top.body[0].line, len(top.body[0].cells) == width + 1
    layout = Layout(
        head.source, head.unit, first, width, trailing, settings.transpose, names, notes=top.notes
    )
    rows = [record.cells[:width] for record in top.body if len(record.cells) >= width]
    roles = find_roles(names, width, _about_columns(settings, names, width), head.source, marked)
    layout = replace(layout, roles=_with_spacers(replace(roles, features=tuple(marked)), names, rows))
    found = _text_columns(rows) | late_text
    layout = (
        _for_rows_of_features(layout, found, rows, settings)
        if settings.transpose
        else _for_rows_of_samples(layout, found, rows, settings)
    )
    numbers = np.delete(np.arange(width), layout.text).tolist()
    decimal, notes = (
        (settings.decimal, ()) if settings.decimal else find_decimal(rows, numbers, head.separator)
    )
    return replace(layout, decimal=decimal, late=bool(late_text), notes=layout.notes + notes)


def _for_rows_of_samples(
    layout: Layout, found: set[int], rows: list[list[str]], settings: ReadSettings
) -> Layout:
    """Read as text whatever is not a number column, so that each such cell keeps its spelling."""
    names = distinct(map(layout.heading, range(layout.width)))
    asked = remembered_kinds(names, settings)
    for _, kind, given in kind_options(settings):
        asked |= dict.fromkeys(resolve_names(given, names, layout.width).found, kind)
    aside = layout.roles.positions()
    numeric = {at for at, kind in asked.items() if kind == Kind.NUMBER} - aside
    headed = [] if settings.id == "" else code_headings(names, range(1, layout.width + 1))
    coded = {at for at in headed if is_spelled_as_codes(names[at], (row[at] for row in rows))}
    coded -= set(layout.roles.features)
    text = tuple(sorted({*found, *coded, *asked, *aside} - numeric))
    needed = None
    if (wanted := settings.wanted) and wanted.alone:
        listed = {name.casefold() for name in wanted.names or ()} if wanted.categories is None else set()
        needed = frozenset(numeric) | {at for at, name in enumerate(names) if name.casefold() in listed}
        if wanted.names is None or layout.names is None:
            features = np.delete(np.arange(layout.width), text).tolist()
            needed |= {features[index] for index in wanted.indices if index < len(features)}
    guessed = tuple(sorted(found - {*coded, *asked, *aside}))
    return replace(layout, text=text, guessed_text=guessed, numeric=frozenset(numeric), needed=needed)


def _for_rows_of_features(
    layout: Layout, found: set[int], rows: list[list[str]], settings: ReadSettings
) -> Layout:
    """Read as text the columns that annotate the features, and let the fittest of them name the features."""
    roles, aside = layout.roles, layout.roles.positions()
    text = aside | annotation_columns(layout.names, layout.width, found | aside, settings, layout.source)
    free = sorted(text - {*roles.excluded, *roles.empty})

    def fitness(at: int) -> tuple[bool, ...]:
        cells = [row[at] for row in rows]
        is_measured = at not in found and bool(headings.MEASURED.fullmatch(layout.heading(at)))
        is_distinct = 2 * len(set(cells)) > len(cells)
        return not is_measured, is_distinct, not counts_rows(cells), at in found, at == roles.id

    if free and (settings.id is None or roles.id is None):
        # Numbers in the first column, such as wavelengths or Entrez IDs, come before any text.
        first = free[0] == 0 and all(fitness(0)[:3]) and roles.id is None
        naming = 0 if first else max(free, key=fitness)
        roles = replace(roles, id=naming, spare=tuple(at for at in free if at != naming))
    unsure = (
        set()
        if settings.samples or (settings.wanted and settings.wanted.alone)
        else found - aside - {roles.id}
    )
    guessed = tuple(at for at in sorted(unsure) if not headings.ANNOTATION.fullmatch(layout.heading(at)))
    return replace(layout, roles=roles, text=tuple(sorted(text)), guessed_text=guessed)


def _about_columns(settings: ReadSettings, names: list[str] | None, width: int) -> ReadSettings:
    """In a transposed file the label is a row, and so is any --id or --exclude that is not a column."""
    if not settings.transpose:
        return settings
    found = resolve_names(settings.exclude, names or (), width).found
    columns = tuple(str(at + 1) if names is None else distinct(names)[at] or str(at + 1) for at in found)
    is_column = settings.id and find_column(settings.id, names, width) is not None
    return replace(settings, label="", id=settings.id if is_column else None, exclude=columns, wanted=None)


def _with_spacers(roles: Roles, names: list[str] | None, rows: list[list[str]]) -> Roles:
    unnamed = [at for at, name in enumerate(names or ()) if not name]
    spacers = tuple(at for at in unnamed if rows and not any(row[at].strip() for row in rows))
    return replace(
        roles,
        id=None if roles.id in spacers else roles.id,
        excluded=tuple(at for at in roles.excluded if at not in spacers),
        empty=spacers,
    )


def _names_and_width(header: Record | None, body: list[Record]) -> tuple[list[str] | None, int]:
    usual = Counter(len(record.cells) for record in body).most_common(1)[0][0]
    width = max(filled_width(record.cells) for record in body if len(record.cells) == usual)
    if header is None:
        return None, width
    names = list(map(tidy, to_texts(header.cells)))
    named = filled_width(names)
    if width <= named:
        return names[:named], named
    if width <= len(names):
        return names[:width], width
    first = [record.cells[0].strip() for record in body]
    row_names = len(set(first)) == len(first) and all(c.isdigit() or not is_meant_as_number(c) for c in first)
    if width == named + 1 and row_names and all(len(record.cells) > named for record in body[:2]):
        return ["", *names[:named]], width  # R's write.table leaves the row names without a heading
    return names[:named], named


def _text_columns(rows: list[list[str]]) -> set[int]:
    """Every column is looked over quickly, and those with a word are then judged cell by cell."""
    suspects: set[int] = set()
    for row in rows[:: 1 + sum(map(len, rows)) // _PROBED_CELLS]:
        # Zero stands in for the suspects, whose text would send the row down the slow way.
        cells = ["0" if at in suspects else cell for at, cell in enumerate(row)] if suspects else row
        numbers = to_numbers("\0".join(cells).replace(",", ".").split("\0"), ".")
        if len(numbers) == len(cells):
            missing = np.flatnonzero(np.isnan(np.array(numbers, float))).tolist()
            suspects.update(
                at for at in missing if numbers[at] is None or cells[at].strip().lower() == "none"
            )
    return {at for at in suspects if is_text([row[at] for row in rows])}
