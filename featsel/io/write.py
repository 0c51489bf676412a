"""The one path from a Dataset, or a small table, to a file."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from featsel.data.categories import level_codes
from featsel.data.dataset import Dataset, Kind
from featsel.data.gaps import GAPS_FILLED, ROWS_DROPPED, settle_gaps
from featsel.data.matrix import take_columns
from featsel.errors import FeatselError, UsageError
from featsel.io.blocks import split_rows
from featsel.io.cells import text_array
from featsel.io.formats import FORMATS, TEXT, Format, format_by_extension
from featsel.io.formats.protocol import Codec
from featsel.io.output import is_stream
from featsel.io.table import Annotations, SideColumns, Table

if TYPE_CHECKING:
    from featsel.selection.result import Selection

Writer = TypeVar("Writer")


def check_matrix_path(path: str | None) -> None:
    """Refuse a path whose extension names no format that a matrix is written in."""
    _writer(path, lambda codec: codec.write)


def check_table_path(path: str | None) -> None:
    """Refuse a path whose extension names no format that a small table is written in."""
    _writer(path, lambda codec: codec.write_table)


def write_chunks(chunks: Iterable[Dataset], path: str | None) -> None:
    """Write runs of rows with the same columns, by the extension of `path`; CSV on standard output."""
    writer, is_text = _writer(path, lambda codec: codec.write), _format(path) is TEXT
    runs = chain.from_iterable(split_rows(chunk) for chunk in chunks if chunk.n_samples)
    first = next(runs, None)
    if first is None:
        raise FeatselError("no rows are left to write")
    rest = (_as_table(data, is_text) for data in runs)
    writer(chain([_with_annotations(_as_table(first, is_text), first)], rest), path or "-")


def write_selected(
    selection: Selection, chunks: Iterable[Dataset], missing: str | None, path: str | None
) -> set[str]:
    """Cut runs of rows down to a selection's columns and write them, for `apply` and --reduced.

    Returns the notes on what was done about gaps.
    """
    notes: set[str] = set()

    def cut(data: Dataset) -> Dataset:
        data = _chosen_columns(selection, data, missing)
        notes.update({GAPS_FILLED, ROWS_DROPPED}.intersection(data.notes))
        return data

    write_chunks(map(cut, chunks), path)
    return notes


def write_table(columns: dict[str, Any], path: str | None) -> None:
    """Write named columns of numbers or text, by the extension of `path`; TSV on standard output."""
    _writer(path, lambda codec: codec.write_table)(columns, path or "-")


def _chosen_columns(selection: Selection, data: Dataset, missing: str | None) -> Dataset:
    """The chosen columns of `data`, unscaled and in rank order."""
    features = selection.features
    if not features:
        raise FeatselError("the selection is empty, so there are no columns to write")
    data = selection.candidates_in(data.with_roles(selection.origin.roles))
    reduced = data.keep_features(selection.locate(data))
    if data.names is None:
        reduced = replace(reduced, names=[feature.name for feature in features])
    ranking = {
        key: {reduced.name(at): getattr(feature, key) for at, feature in enumerate(features)}
        for key in ("rank", "score")
    }
    reduced = replace(reduced, annotations=reduced.annotations | ranking)
    stored = [0 if feature.is_category else feature.fill for feature in features]
    return settle_gaps(reduced, missing, None if None in stored else np.array(stored))


def _as_table(data: Dataset, is_text: bool) -> Table:
    """The features as a table's columns, with each category as its text, and the other columns beside."""
    categories = {at: data.levels[at][codes] for at, codes in level_codes(data).items()}
    x = (
        take_columns(data.x, np.delete(np.arange(data.n_features), list(categories)))
        if categories
        else data.x
    )
    # Text cannot mark a column as an annotation, so one such as n_genes would read back as a feature.
    left_out = data.schema.obs.keys() & data.carried_of(Kind.TEXT) if is_text else set()
    carried = {name: values for name, values in data.carried.items() if name not in left_out}
    side = SideColumns(data.labels, data.label_name, data.ids, data.id_name, carried, data.kinds)
    return Table(x, data.names or list(map(data.name, range(data.n_features))), categories, side=side)


def _with_annotations(table: Table, data: Dataset) -> Table:
    """The table with the annotations of its numbers, and the types that the annotations were stored in."""
    schema, names = data.schema, list(map(data.name, table.numeric().tolist()))
    columns = {key: text_array(list(map(by_name.get, names))) for key, by_name in data.annotations.items()}
    obs = Annotations(types=schema.obs, index_name=schema.obs_index)
    return replace(table, obs=obs, var=Annotations(None, columns, schema.var, schema.var_index))


def _format(path: str | None) -> Format | None:
    found = None if path is None else format_by_extension(path)
    return TEXT if found is None and (path is None or path == "-" or is_stream(path)) else found


def _writer(path: str | None, pick: Callable[[Codec], Writer | None]) -> Writer:
    found = _format(path)
    if found and found.written and (writer := pick(found.load())):
        return writer
    able = dict.fromkeys(each for each in FORMATS.values() if each.written and pick(each.load()))
    extensions = ", ".join(extension for each in able for extension in each.extensions)
    raise UsageError(f"cannot tell what to write from the name {path!r}; end it with one of {extensions}")
