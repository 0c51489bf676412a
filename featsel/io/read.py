"""The one path from a data file to a Dataset."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace

from featsel.data.dataset import Dataset
from featsel.errors import FeatselError, UsageError
from featsel.io.blocks import split_rows
from featsel.io.formats import FORMATS, TEXT, FileSettings, Format, format_of
from featsel.io.roles.assign import Assigned, Roles
from featsel.io.roles.kinds import settle_label
from featsel.io.settings import ReadSettings
from featsel.io.source import Source, open_source, reading, source_name

_DEFAULTS = ReadSettings()


def read_dataset(path: str, settings: ReadSettings = _DEFAULTS, *, stream: bool = False) -> Dataset:
    """Read a file, or standard input for `-`.

    The matrix stays on disk as RowBlocks where it is large or `stream` asks, if the format allows.
    """
    with closing(ExitStack()) as resources:
        return settle_label(read_assigned(path, settings, resources, stream=stream).data, settings)


def read_assigned(
    path: str,
    settings: ReadSettings,
    resources: ExitStack,
    output: Format | None = None,
    stream: bool = False,
) -> Assigned:
    """Read a whole file. If it has the format of `output`, its stored cells last as long as `resources`."""
    roles = _roles(path, settings, stream)
    with reading(source_name(path)):
        source = resources.enter_context(open_source(path))
        found = _format(source, settings)
        roles.resources = resources if found is output else None
        placed = roles.place(found.load().read(source, settings.for_codec(), roles))
    return roles.settle(placed)


def read_chunks(path: str, settings: ReadSettings = _DEFAULTS) -> Iterator[Dataset]:
    """Read in one pass, a run of rows at a time.

    Labels stay as the file spells them, since only the last chunk settles whether all are numbers.
    Where `settings.wanted` names columns, the others may hold anything.
    """
    return (chunk.data for chunk in read_assigned_chunks(path, settings))


def read_assigned_chunks(
    path: str, settings: ReadSettings, output: Format | None = None
) -> Iterator[Assigned]:
    """`read_chunks`, with each run's stored cells if the file has the format of `output`."""
    settings = replace(settings, wanted=settings.wanted and replace(settings.wanted, alone=True))
    roles, layout = _roles(path, settings, stream=True), settings.for_codec()
    with open_source(path) as source, ExitStack() as resources:
        found = _format(source, settings)
        codec, roles.resources = found.load(), resources if found is output else None
        chunks: Iterator[Assigned]
        if codec.read_chunks and not settings.transpose:
            chunks = map(roles.place, codec.read_chunks(source, layout, roles))
        else:
            whole = roles.place(codec.read(source, layout, roles))
            chunks = (replace(whole, data=data) for data in split_rows(whole.data))
        for chunk in chunks:
            yield roles.settle(chunk, whole=False)
    roles.finish()


def _roles(path: str, settings: ReadSettings, stream: bool) -> Roles:
    """Read any --labels. With it, --label names a column of that file and not of the data."""
    if settings.labels is None:
        return Roles(settings, stream=stream)
    if settings.labels == path == "-":
        raise UsageError("the data and --labels cannot both come from standard input")
    from featsel.io.roles.join import LabelFile, LabelRequest

    layout = FileSettings(encoding=settings.encoding)
    with open_source(settings.labels) as source:
        table = _format(source, layout).load().read(source, layout, LabelRequest(settings.label))
    return Roles(replace(settings, label=None), LabelFile(source.name, table, settings), stream)


def _format(source: Source, settings: FileSettings) -> Format:
    """The format of this source, once it is clear that the options can have an effect on it."""
    found = format_of(source, settings.format)
    is_workbook = found is FORMATS["excel"]
    if settings.sheet is not None and not is_workbook:
        raise UsageError(f"{source.name} is not a workbook, and has no sheets; leave out --sheet")
    for option, value in (("--skip-rows", settings.skip_rows), ("--decimal", settings.decimal)):
        if value is not None and found is not TEXT and not is_workbook:
            raise UsageError(f"{source.name} is not delimited text or a workbook; leave out {option}")
    if settings.key and not found.has_keys:
        raise FeatselError(f"{source.name} holds one table and no variables; leave out --key")
    return found
