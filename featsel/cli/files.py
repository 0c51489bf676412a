"""What commands do with their files: check the outputs first, then read and say what was read."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from featsel.cli.console import notice
from featsel.errors import UsageError, counted, some_of
from featsel.io.settings import ReadSettings

if TYPE_CHECKING:
    import numpy as np

    from featsel.data.dataset import Dataset
    from featsel.fsae.model import Model
    from featsel.io.formats import Format
    from featsel.io.roles.assign import Assigned
    from featsel.selection.result import Selection


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Refuse, before any work, an output that cannot be written, is an input, or is named twice.

    The @FILE lists in the command's options are inputs too.
    """
    from featsel.io.formats.expression import files_behind
    from featsel.io.output import check_output

    given = (v if isinstance(v, tuple) else (v,) for v in click.get_current_context().params.values())
    items = (item for values in given for value in values for item in str(value).split(","))
    sources = [os.path.expanduser(item[1:]) for item in items if item.startswith("@")]
    sources += [file for path in inputs if path for file in files_behind(path)]
    paths = [path for path in outputs if path and path != "-"]
    for path in paths:
        check_output(path, sources)
    places = [os.path.realpath(path) for path in paths]
    if twice := [path for path, place in zip(paths, places, strict=True) if places.count(place) > 1]:
        raise UsageError(f"{twice[0]} is named as two outputs; give each its own file")


def read(path: str, reading: ReadSettings, stream: bool = False) -> Dataset:
    """Read a data file, and print the notice of what was read."""
    from featsel.io.read import read_dataset

    data = read_dataset(path, reading, stream=stream)
    notice(describe(data, data.n_samples))
    return data


def read_to_cut(
    path: str, reading: ReadSettings, output: str, resources: ExitStack, stream: bool
) -> tuple[Dataset, Assigned]:
    """`read`, with the table that is to be cut and written to `output` while `resources` is open."""
    from featsel.io.read import read_assigned
    from featsel.io.roles.kinds import settle_label
    from featsel.io.write import output_format

    assigned = read_assigned(path, reading, resources, output_format(output), stream)
    data = settle_label(assigned.data, reading)
    notice(describe(data, data.n_samples))
    return data, assigned


def read_for(selection: Selection | None, path: str, reading: ReadSettings, stream: bool = False) -> Dataset:
    """Read so that the columns of a saved selection have the kinds that it knew them by."""
    from featsel.data.categories import without_categories
    from featsel.io.read import read_dataset
    from featsel.io.saved.selection import reading_for

    if selection is None or selection.method == "names":  # a list of names knows no kinds
        return read(path, reading, stream)
    data = read_dataset(path, reading_for(selection, reading), stream=stream)
    if data.levels and not any(reading.categories):  # the chosen categories are to compete like any others
        data = without_categories(data)
        names = sorted(data.carried, key=lambda name: data.carried_columns.get(name, 0))
        data = replace(data, carried={name: data.carried[name] for name in names})
    notice(describe(data, data.n_samples))
    return data


def open_any(path: str, reading: ReadSettings) -> Selection | Model | Dataset:
    """A selection, a model or a data file, whichever `path` is."""
    from featsel.io.saved.model import is_model, load_model
    from featsel.io.saved.selection import is_selection, load_selection

    if is_selection(path):
        return load_selection(path)
    return load_model(path) if is_model(path) else read(path, reading)


def read_rows(path: str, reading: ReadSettings, output: Format | None = None) -> Iterator[Assigned]:
    """The file in runs of rows, to be cut if there is an `output`. The notice comes last, with the count."""
    from featsel.io.read import read_assigned_chunks

    samples, last = 0, None
    for last in read_assigned_chunks(path, reading, output):
        samples += last.data.n_samples
        yield last
    if last is not None:
        notice(describe(last.data, samples, whole=False))


def describe(data: Dataset, samples: int, whole: bool = True) -> str:
    """What was read. Only `whole` data shows what kind of label it has."""
    from featsel.data.dataset import Kind
    from featsel.io.table import LABEL_NAMES

    others = data.carried_of(Kind.CATEGORY, Kind.DATE)
    count = data.n_features + (0 if data.labels is None else len(others))
    parts = [f"read {data.source}: {counted(samples, 'sample')}, {counted(count, 'feature')}"]
    if others and data.labels is None:
        parts[0] += f", and {len(others):,} more if a label is predicted"
    if data.labels is not None:
        parts.append(f"label {some_of(list(data.label_columns()))}")
    if data.ids is not None:
        parts.append(f"ID {data.id_name!r}")
    if data.labels is not None and whole:
        kind = counted(len(data.classes()[1]), "class") if data.label_kind == "classes" else data.label_kind
        parts.append(f"took the label as {kind}")
    headings = {Kind.SUBJECT: "subject", Kind.ID: "IDs, not features:", Kind.DATE: "dates"}
    listed = {words: data.carried_of(kind) for kind, words in headings.items()}
    unused = data.carried_of(Kind.TEXT)
    listed["annotations, not features:"] = [name for name in unused if name in data.schema.obs]
    listed["text, not features:"] = [name for name in unused if name not in data.schema.obs]
    parts += [f"{words} {some_of(names)}" for words, names in listed.items() if names]
    if whole and data.is_table and data.labels is not None:
        features = [*(data.names or ()), *others]
        if namesakes := [name for name in features if name.lower() in LABEL_NAMES]:
            parts.append(f"{some_of(namesakes)} is a feature here; --exclude it if it is a label too")
    return "; ".join([*parts, *data.notes])


def write_scores(data: Dataset, scores: np.ndarray, path: str, order: np.ndarray | None = None) -> None:
    """--scores: a line for every feature, in the file's order. Ranks follow `order`, or else the scores."""
    from featsel.io.write import write_table

    indices, order = range(data.n_features), (-scores).argsort(kind="stable") if order is None else order
    table = {
        "rank": (order.argsort() + 1).tolist(),
        "index": list(indices),
        "column": list(map(data.column, indices)),
        "name": list(map(data.name, indices)),
        "score": scores.tolist(),
    }
    write_table(table, path)
