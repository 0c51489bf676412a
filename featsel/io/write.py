"""The one path from a Dataset, or a small table, to a file."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

import numpy as np

from featsel.data.categories import level_codes
from featsel.data.dataset import Dataset, Kind
from featsel.data.matrix import take_columns
from featsel.errors import FeatselError, UsageError
from featsel.io.blocks import split_rows
from featsel.io.cells import text_array
from featsel.io.formats import FORMATS, TEXT, Format, format_by_extension
from featsel.io.output import is_stream
from featsel.io.table import Annotations, SideColumns, Table


def check_matrix_path(path: str | None) -> None:
    """Refuse a path whose extension names no format that a matrix is written in."""
    _writer(path, "write")


def check_table_path(path: str | None) -> None:
    """Refuse a path whose extension names no format that a small table is written in."""
    _writer(path, "write_table")


def write_chunks(chunks: Iterable[Dataset], path: str | None) -> None:
    """Write runs of rows with the same columns, by the extension of `path`; CSV on standard output."""
    runs = chain.from_iterable(split_rows(chunk) for chunk in chunks if chunk.n_samples)
    write_tables((table_to_write(data, path) for data in runs), path)


def write_tables(tables: Iterable[Table], path: str | None) -> None:
    """Write runs of rows that `table_to_write` made."""
    writer, runs = _writer(path, "write"), (each for each in tables if each.x.shape[0])
    if (first := next(runs, None)) is None:
        raise FeatselError("no rows are left to write")
    writer(chain([first], runs), path or "-")


def write_table(columns: dict[str, Any], path: str | None) -> None:
    """Write named columns of numbers or text, by the extension of `path`; TSV on standard output."""
    _writer(path, "write_table")(columns, path or "-")


def table_to_write(data: Dataset, path: str | None) -> Table:
    """The features as a table's columns, with each category as its text, and the other columns beside."""
    categories = {at: data.levels[at][codes] for at, codes in level_codes(data).items()}
    numbers, schema = np.delete(np.arange(data.n_features), list(categories)), data.schema
    # Text cannot mark a column as an annotation, so one such as n_genes would read back as a feature.
    left_out = schema.obs.keys() & data.carried_of(Kind.TEXT) if output_format(path) is TEXT else set()
    carried = {name: values for name, values in data.carried.items() if name not in left_out}
    names = data.names or list(map(data.name, range(data.n_features)))
    annotations = {
        key: np.delete(text_array(list(map(by_name.get, names))), list(categories))
        for key, by_name in (data.annotations if output_format(path) is FORMATS["h5ad"] else {}).items()
    }
    return Table(
        take_columns(data.x, numbers) if categories else data.x,
        names,
        categories,
        side=SideColumns(data.labels, data.label_name, data.ids, data.id_name, carried, data.kinds),
        obs=Annotations(types=schema.obs, index_name=schema.obs_index),
        var=Annotations(None, annotations, schema.var, schema.var_index),
    )


def output_format(path: str | None) -> Format | None:
    """The format that an output's extension names. Standard output and pipes get text."""
    found = None if path is None else format_by_extension(path)
    return TEXT if found is None and (path is None or path == "-" or is_stream(path)) else found


def _writer(path: str | None, function: str) -> Callable[[Any, str], None]:
    """The function of this name in the codec that writes the path."""
    found = output_format(path)
    if found and found.written and (writer := getattr(found.load(), function)):
        return writer
    able = dict.fromkeys(each for each in FORMATS.values() if each.written and getattr(each.load(), function))
    extensions = ", ".join(extension for each in able for extension in each.extensions)
    raise UsageError(f"cannot tell what to write from the name {path!r}; end it with one of {extensions}")
