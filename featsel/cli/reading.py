"""The options for reading a data file."""

from __future__ import annotations

import codecs

import click

from featsel.cli.options import FILE, bundled, split_commas
from featsel.io.settings import ReadSettings


def _check_encoding(_: click.Context, __: click.Parameter, name: str) -> str:
    try:
        codecs.lookup(name)
    except LookupError:
        raise click.BadParameter(f"{name!r} is not an encoding; try utf-16, cp1252 or latin-1") from None
    return name


reading_options = bundled(
    "reading",
    ReadSettings,
    click.option(
        "--label", metavar="NAME", help="The column (or its number), variable or dataset with the labels."
    ),
    click.option("--labels", type=FILE, metavar="FILE", help="A second file with the labels."),
    click.option("--key", metavar="NAME", help="The variable or dataset with the matrix."),
    click.option("--id", metavar="NAME", help="The column (or its number) with the row IDs."),
    click.option(
        "--exclude",
        metavar="NAMES",
        multiple=True,
        callback=split_commas,
        help="Columns to leave out, by name or number, with commas between.",
    ),
    click.option("--transpose", is_flag=True, help="Features are in rows and samples in columns."),
    click.option("--header/--no-header", default=None, help="Whether the first line holds names."),
    click.option("--delimiter", metavar="CHAR", help="The separator in a text file."),
    click.option(
        "--encoding",
        metavar="NAME",
        default=ReadSettings.encoding,
        callback=_check_encoding,
        help="Of a text file.  [default: UTF-8]",
    ),
    click.option("--format", metavar="NAME", help="csv, tsv, mat, h5 or npy, if the file name won't say."),
)
