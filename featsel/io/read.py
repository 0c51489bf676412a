"""The one path from a data file to a Dataset."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from featsel.data.dataset import Dataset, Kind
from featsel.errors import FeatselError, UsageError, some_of
from featsel.io.chunks import split_rows
from featsel.io.formats import TEXT, format_of, read_label_columns
from featsel.io.formats.protocol import Codec
from featsel.io.kinds import ColumnKinds
from featsel.io.label_file import LabelFile
from featsel.io.labels import settle_label
from featsel.io.settings import ReadSettings
from featsel.io.source import Source, open_source

_DEFAULTS = ReadSettings()


def read_dataset(path: str, settings: ReadSettings = _DEFAULTS, *, stream: bool = False) -> Dataset:
    """Read a file, or standard input for `-`.

    The matrix stays on disk as RowBlocks where it is large or `stream` asks, if the format allows.
    """
    label_file, settings = _label_file(path, settings)
    with open_source(path) as source:
        data = _with_rows(_codec(source, settings).read(source, settings, stream))
    _check_samples(data, settings)
    data = _settled(data, _column_kinds(data, settings, label_file), label_file, whole=True)
    if label_file:
        label_file.finish()
    return settle_label(data, settings)


def read_chunks(path: str, settings: ReadSettings = _DEFAULTS) -> Iterator[Dataset]:
    """Read in one pass, a run of rows at a time.

    Labels stay as the file spells them, since only the last chunk settles whether all are numbers.
    Where `settings.wanted` names columns, the others may hold anything.
    """
    label_file, settings = _label_file(path, settings)
    settings = replace(settings, wanted=settings.wanted and replace(settings.wanted, alone=True))
    with open_source(path) as source:
        reader = _codec(source, settings)
        if reader.read_chunks and not settings.transpose:
            chunks = reader.read_chunks(source, settings)
        else:
            chunks = split_rows(_with_rows(reader.read(source, settings, True)))
        kinds = None
        for chunk in map(_with_rows, chunks):
            _check_samples(chunk, settings)
            kinds = kinds or _column_kinds(chunk, settings, label_file)
            yield _settled(chunk, kinds, label_file, whole=False)
    if label_file:
        label_file.finish()


def _column_kinds(data: Dataset, settings: ReadSettings, label_file: LabelFile | None) -> ColumnKinds:
    return ColumnKinds(data, settings, list(label_file.annotations(data)) if label_file else ())


def _settled(data: Dataset, kinds: ColumnKinds, label_file: LabelFile | None, whole: bool) -> Dataset:
    """The rows with their labels, and with every column of its final kind."""
    data = kinds.apply(data)
    if label_file:
        data = kinds.apply_to_annotations(label_file.attach(data, whole), whole)
    return _with_features(kinds.with_asked_categories(data))


def _label_file(path: str, settings: ReadSettings) -> tuple[LabelFile | None, ReadSettings]:
    """Read --labels. With it, --label names a column of that file and not of the data."""
    if settings.labels is None:
        return None, settings
    if settings.labels == path == "-":
        raise UsageError("the data and --labels cannot both come from standard input")
    own = ReadSettings(label=settings.label, encoding=settings.encoding)
    with open_source(settings.labels) as source:
        columns = read_label_columns(source, own)
    return LabelFile(source.name, columns, settings), replace(settings, label=None)


def _codec(source: Source, settings: ReadSettings) -> Codec:
    """The reader of this source, once it is clear that the options can have an effect on it."""
    found = format_of(source, settings.format)
    is_workbook = ".xlsx" in found.extensions
    if settings.sheet is not None and not is_workbook:
        raise UsageError(f"{source.name} is not a workbook, and has no sheets; leave out --sheet")
    for option, value in (("--skip-rows", settings.skip_rows), ("--decimal", settings.decimal)):
        if value is not None and found is not TEXT and not is_workbook:
            raise UsageError(f"{source.name} is not delimited text or a workbook; leave out {option}")
    return found.load()


def _check_samples(data: Dataset, settings: ReadSettings) -> None:
    """Only the reader knows if its format keeps features in rows without being told."""
    if settings.samples and not data.transposed:
        raise UsageError("--samples names the columns that are samples, so it needs --transpose")


def _with_rows(data: Dataset) -> Dataset:
    if not data.n_samples:
        raise FeatselError(f"{data.source} has no rows of data")
    return data


def _with_features(data: Dataset) -> Dataset:
    if not data.n_features and not data.carried_of(Kind.CATEGORY):
        text = f", only the text in {some_of(list(data.carried))}" if data.carried else ""
        raise FeatselError(
            f"{data.source} has no numeric columns to use as features{text}; "
            "check --delimiter, --label, --id and --exclude"
        )
    return data
