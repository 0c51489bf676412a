"""The one path from a matrix, or a small table, to a file."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

from featsel.errors import FeatselError, UsageError
from featsel.io.formats import FORMATS, TEXT, Format, format_by_extension
from featsel.io.formats.protocol import Codec
from featsel.io.output import is_stream

if TYPE_CHECKING:
    from featsel.data.dataset import Dataset

Writer = TypeVar("Writer")


def check_matrix_path(path: str | None) -> None:
    _writer(path, lambda codec: codec.write)


def check_table_path(path: str | None) -> None:
    _writer(path, lambda codec: codec.write_table)


def write_chunks(chunks: Iterable[Dataset], path: str | None) -> None:
    """Write runs of rows with the same columns, by the extension of `path`; CSV on standard output."""
    writer = _writer(path, lambda codec: codec.write)
    if _format(path) is TEXT:
        chunks = map(_without_annotations, chunks)
    filled = (chunk for chunk in chain.from_iterable(map(_in_memory, chunks)) if chunk.n_samples)
    first = next(filled, None)
    if first is None:
        raise FeatselError("no rows are left to write")
    writer(chain([first], filled), path or "-")


def write_table(columns: dict[str, Sequence[Any]] | dict[str, Any], path: str | None) -> None:
    """Write named columns of numbers or text, by the extension of `path`; TSV on standard output."""
    _writer(path, lambda codec: codec.write_table)(columns, path or "-")


def _in_memory(data: Dataset) -> Iterable[Dataset]:
    from featsel.io.chunks import split_rows

    return split_rows(data) if data.n_samples else ()


def _without_annotations(data: Dataset) -> Dataset:
    """Text cannot mark a column as an annotation, so one such as n_genes would read back as a feature."""
    from featsel.data.dataset import Kind

    annotations = data.schema.obs.keys() & data.carried_of(Kind.TEXT)
    return replace(
        data, carried={name: data.carried[name] for name in data.carried if name not in annotations}
    )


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
