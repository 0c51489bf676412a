"""A text table with features in rows, turned so that they are columns."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.data.dataset import Dataset
from featsel.io.cells import to_texts
from featsel.io.formats.text.layout import Layout
from featsel.io.formats.text.records import Record
from featsel.io.labels import text_array
from featsel.io.names import resolve_names, tidy
from featsel.io.samples import annotations_note
from featsel.io.settings import ReadSettings
from featsel.io.table import Table, absent_note, assign_roles, find_column


def turned(upright: Dataset, text_rows: list[Record], layout: Layout, settings: ReadSettings) -> Dataset:
    """Names and IDs change places, and rows take the roles that columns otherwise have."""
    assert upright.lines is not None
    text = {
        int(np.searchsorted(upright.lines, line)): text_array(to_texts(cells)) for line, cells, _ in text_rows
    }
    x = np.delete(upright.x, list(text), axis=0) if text else upright.x
    names = (
        None if upright.ids is None else [tidy(name) or f"row {at}" for at, name in enumerate(upright.ids, 1)]
    )

    is_row = not settings.id or find_column(settings.id, layout.names, layout.width) is None
    absent = resolve_names(settings.exclude, layout.names or (), layout.width).absent
    if layout.roles.excluded and absent and not resolve_names(absent, names or ()).found:
        notes, absent = (*upright.notes, absent_note(absent)), []
    else:
        notes = upright.notes
    # The layout has already kept to the columns in --samples.
    samples = ("*",) if settings.samples else ()
    about_rows = replace(settings, id=settings.id if is_row else None, exclude=tuple(absent), samples=samples)
    left_out = (annotations_note(list(upright.carried)),) if upright.carried else ()
    return assign_roles(
        Table(x.T, names, text),
        about_rows,
        source=upright.source,
        ids=None if upright.names is None else text_array(upright.names),
        lines=upright.lines,
        transposed=True,
        line_word=upright.line_word,
        notes=notes + left_out,
    )
