"""A text table with features in rows, turned so that they are columns."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.data.dataset import Dataset
from featsel.errors import some_of
from featsel.io.cells import to_texts
from featsel.io.formats.text.layout import Layout
from featsel.io.formats.text.lines import Record
from featsel.io.labels import text_array
from featsel.io.names import resolve_names, tidy
from featsel.io.settings import ReadSettings
from featsel.io.table import Table, assign_roles, find_column


def turned(upright: Dataset, worded: list[Record], layout: Layout, settings: ReadSettings) -> Dataset:
    """Names and IDs change places, and rows take the roles that columns otherwise have."""
    assert upright.lines is not None
    text = {int(np.searchsorted(upright.lines, line)): text_array(to_texts(cells)) for line, cells in worded}
    x = np.delete(upright.x, list(text), axis=0) if text else upright.x
    names = None if upright.ids is None else [tidy(name) for name in upright.ids]

    def is_row(name: str | None) -> bool:
        return bool(name) and find_column(name or "", layout.names, layout.width) is None

    about_rows = replace(
        settings,
        id=settings.id if is_row(settings.id) else None,
        exclude=tuple(resolve_names(settings.exclude, layout.names or (), layout.width).absent),
    )
    left_out = (f"left out the text in {some_of(list(upright.carried))}",) if upright.carried else ()
    return assign_roles(
        Table(x.T, names, text),
        about_rows,
        source=upright.source,
        ids=None if upright.names is None else text_array(upright.names),
        lines=upright.lines,
        transposed=True,
        notes=upright.notes + left_out,
    )
