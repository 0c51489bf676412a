"""`apply` and --reduced: a table cut down to the columns of a selection."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from featsel.data.dataset import Dataset
from featsel.data.gaps import GAPS_FILLED, ROWS_DROPPED, settle_gaps
from featsel.data.matrix import to_dense
from featsel.errors import FeatselError
from featsel.io.blocks import split_rows
from featsel.io.roles.assign import Assigned
from featsel.io.table import Cut, Table
from featsel.io.write import table_to_write, write_tables

if TYPE_CHECKING:
    from featsel.selection.result import Selection


def write_selected(
    selection: Selection, chunks: Iterable[Assigned], missing: str | None, path: str | None
) -> set[str]:
    """Write a selection's columns of these runs of rows, and return the notes on what was done about gaps.

    The roles say which rows and columns are kept. Where the table has its cells as they were stored, the
    writer copies those. `missing` is --missing, or None to follow the selection.
    """
    if not selection.features:
        raise FeatselError("the selection is empty, so there are no columns to write")
    policy = missing or ("keep" if selection.method == "names" else selection.params.get("missing"))
    fills = [0 if feature.is_category else feature.fill for feature in selection.features]
    notes: set[str] = set()

    def cut(chunk: Assigned, rows: Dataset) -> Table:
        data = found = _chosen_columns(selection, rows)
        if policy != "keep":
            data = settle_gaps(found, missing, None if None in fills else np.array(fills))
        notes.update({GAPS_FILLED, ROWS_DROPPED}.intersection(data.notes))
        table, filled = table_to_write(data, path), None
        if chunk.stored is None:
            return table
        if GAPS_FILLED in data.notes:
            filled = np.delete(~np.isfinite(to_dense(found.x)), list(table.text), axis=1)
        kept = Cut(table.flat(), chunk.rows_of(data), _positions(table, data, chunk), filled)
        return replace(table, copy=partial(chunk.stored, kept))

    write_tables((cut(chunk, rows) for chunk in chunks for rows in split_rows(chunk.data)), path)
    return notes


def _chosen_columns(selection: Selection, data: Dataset) -> Dataset:
    """The chosen columns of `data` in rank order, annotated with their ranks and scores."""
    features = selection.features
    data = selection.candidates_in(data.with_roles(selection.origin.roles))
    reduced = data.keep_features(selection.locate(data))
    if data.names is None:
        reduced = replace(reduced, names=[feature.name for feature in features])
    ranking = {
        key: {reduced.name(at): getattr(feature, key) for at, feature in enumerate(features)}
        for key in ("rank", "score")
    }
    return replace(reduced, annotations=reduced.annotations | ranking)


def _positions(table: Table, data: Dataset, chunk: Assigned) -> np.ndarray:
    """Where each written column is in the table that was read, or -1 if it comes from elsewhere."""
    leading, trailing = (
        [(name, data.carried_columns.get(name, 0)) for name, _ in columns]
        for columns in (table.side.before_features(), table.side.after_features())
    )
    features = [(data.name(at), data.column(at)) for at in range(data.n_features)]
    return np.array([-1 if name in chunk.joined else at - 1 for name, at in leading + features + trailing])
