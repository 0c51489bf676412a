"""The options for reading a data file."""

from dataclasses import fields
from functools import wraps
from typing import Any

import click

from featsel.cli.options import FILE, Command, Decorator, stacked
from featsel.io.formats import format_names
from featsel.io.settings import DECIMAL_MARKS, ReadSettings
from featsel.targets import TARGETS


def names_option(flag: str, purpose: str) -> Decorator:
    """An option that takes NAMES. The command gets them as typed, for `io.names.resolve_names`."""
    return click.option(flag, metavar="NAMES", multiple=True, help=purpose)


def _as_settings(command: Command) -> Command:
    @wraps(command)
    def gather(**given: Any) -> Any:
        own = {each.name: given.pop(each.name) for each in fields(ReadSettings) if each.name in given}
        return command(reading=ReadSettings(**own), **given)

    return gather


ordered_option = click.option(
    "--ordered", is_flag=True, help="The rows are in time order, so test rows come after training rows."
)
"""For commands that hold rows out. It arrives as `reading.ordered`, and then as `Dataset.ordered`."""

reading_options = stacked(
    click.option(
        "--label",
        metavar="NAME",
        help="The column (or its number), variable or dataset with the labels. A,B gives several targets.",
    ),
    click.option(
        "--label-type",
        type=click.Choice(list(TARGETS)),
        help="What the label is.  [default: from its values]",
    ),
    click.option("--labels", type=FILE, metavar="FILE", help="A second file with the labels."),
    click.option("--key", metavar="NAME", help="The variable or dataset with the matrix."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--id", metavar="NAME", help="The column (or its number) with the row IDs."),
    click.option(
        "--subject", metavar="NAME", help="The column that says whose row it is, such as a patient."
    ),
    names_option(
        "--exclude", "Columns to leave out: a list with commas, a pattern such as 'MT-*', or @FILE."
    ),
    names_option("--categories", "Columns to use as categories. '' means that there are none."),
    names_option("--numeric", "Columns to use as numbers, though they look like IDs or text."),
    names_option(
        "--dates", "Columns to use as dates or times. NAMES=dmy or NAMES=mdy says how to read 01/02."
    ),
    click.option("--transpose", is_flag=True, help="Features are in rows and samples in columns."),
    names_option("--samples", "With --transpose, the columns that are samples."),
    click.option("--header/--no-header", default=None, help="Whether the first line holds names."),
    click.option(
        "--skip-rows", type=click.IntRange(0), metavar="N", help="The number of lines above the table."
    ),
    click.option(
        "--all-rows",
        is_flag=True,
        help="Keep rows that look like units or totals, and take a label of NA as a class.",
    ),
    click.option("--delimiter", metavar="CHAR", help="The separator in a text file."),
    click.option("--decimal", type=click.Choice(DECIMAL_MARKS), metavar="MARK", help="'.' or ','."),
    click.option(
        "--encoding",
        metavar="NAME",
        default=ReadSettings.encoding,
        help="The encoding of a text file.  [default: UTF-8]",
    ),
    click.option("--format", metavar="NAME", help=f"The format, if the file won't say: {format_names()}."),
    _as_settings,
)
