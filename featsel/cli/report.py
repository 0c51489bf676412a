import shlex
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import click

from featsel.cli import options
from featsel.cli.choosing import choosing_options, with_names_resolved
from featsel.cli.console import notice, progress_bar
from featsel.cli.files import check_outputs, read_for
from featsel.cli.reading import ordered_option, reading_options
from featsel.cli.running import cluster_runner, running_options, scheduler_option
from featsel.errors import UsageError
from featsel.io.settings import ReadSettings
from featsel.predict.settings import SelectSettings

_NOT_SHOWN = ("output", "scheduler")  # these change nothing on the page, and an address is private


@click.command()
@click.argument("data", type=options.FILE)
@click.option(
    "-o", "--output", type=options.FILE, metavar="PAGE.html", required=True, help="The page to write."
)
@options.k_from_data_option
@options.tolerance_option
@options.fdr_option
@click.option(
    "--selection", type=options.FILE, metavar="FILE", help="Report on this saved selection instead."
)
@choosing_options
@options.scale_option(None, options.USUAL_SCALE)
@options.seed_option
@reading_options
@ordered_option
@options.missing_option()
@scheduler_option
@running_options
def report(
    data: str, output: str, selection: str | None, reading: ReadSettings, scheduler: str | None, **given: Any
) -> None:
    """Write a page that says which columns of DATA to keep, and how far they can be trusted.

    It selects as `select` does, and compares the choice on held-out rows with random columns, all
    columns and luck. The page is one file, which any browser opens without a network.

    \b
    Examples:
      featsel report sample_data/breast_cancer.csv -o report.html
      featsel report sample_data/wine.h5 --fdr 0.1 -o discoveries.html
    """
    from featsel.io.output import open_output
    from featsel.io.saved.selection import load_selection
    from featsel.predict.select import check

    settings = SelectSettings(**given)
    check(settings)
    _check(output, selection, given)
    check_outputs([output], [data, selection, reading.labels])
    saved = load_selection(selection) if selection else None
    settings = replace(settings, missing=options.missing_for(saved, settings.missing))
    with cluster_runner(scheduler) as runner:
        dataset = read_for(saved, data, reading, stream=runner is not None)
        from featsel.report.page import render
        from featsel.report.study import study

        with progress_bar() as progress:
            found = study(dataset, with_names_resolved(settings, dataset), saved, runner, progress)
        page = render(found, _command_line(click.get_current_context()), reading.exclude)
    notice(*(() if saved else found.selection.notes), *found.warnings, *found.leak.notes)
    with open_output(output) as stream:
        stream.write(page.encode())


def _check(output: str, selection: str | None, given: dict[str, Any]) -> None:
    if PurePath(output).suffix.lower() not in (".html", ".htm", ""):
        raise UsageError(f"a report is a web page, so -o must end in .html, unlike {output!r}")
    for name in ("k", "tolerance", "fdr", "include", "forbid", "adjust") if selection else ():
        if given[name] not in (None, ()):
            flag = "-k" if name == "k" else f"--{name}"
            raise UsageError(f"--selection has already chosen the columns, so leave out {flag}")


def _command_line(ctx: click.Context) -> str:
    """A command that makes the same page, from the options that were given."""
    words = ["featsel", "report"]
    for option in ctx.command.params:
        name = str(option.name)
        is_given = ctx.get_parameter_source(name) == click.core.ParameterSource.COMMANDLINE
        if not is_given or name not in ctx.params or name in _NOT_SHOWN:
            continue
        value = ctx.params[name]
        if isinstance(option, click.Argument):
            words.append(value)
        elif isinstance(value, bool):
            words.append((option.opts if value else option.secondary_opts)[0])
        else:
            words += [
                word
                for each in (value if option.multiple else [value])
                for word in (option.opts[0], str(each))
            ]
    return shlex.join([*words, "-o", "report.html"])
