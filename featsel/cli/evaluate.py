import shutil
import sys
from typing import TYPE_CHECKING, Any

import click

from featsel.cli import options
from featsel.cli.choosing import choosing_options, with_names_resolved
from featsel.cli.console import notice, progress_bar, rich_table
from featsel.cli.files import check_outputs, read_for
from featsel.cli.reading import ordered_option, reading_options
from featsel.cli.running import cluster_runner, running_options, scheduler_option
from featsel.evaluation.settings import (
    CLASSIFIERS,
    EVALUATE_METHODS,
    EvaluateSettings,
)
from featsel.io.settings import ReadSettings

if TYPE_CHECKING:
    from featsel.evaluation.run import Evaluation

_ASIDE = ("cluster_accuracy", "nmi", "reconstruction", "stability")
_CLAIMS = ("low", "high", "p_value")


@click.command()
@click.argument("data", type=options.FILE)
@click.option(
    "--method",
    "methods",
    type=click.Choice(EVALUATE_METHODS),
    multiple=True,
    metavar="M",
    help=f"{', '.join(EVALUATE_METHODS)}. Repeat to compare.  [default: select, or rsr with no label]",
)
@click.option(
    "-k",
    "ks",
    metavar="K,K,...",
    multiple=True,
    callback=options.split_commas,
    help="Counts or shares.  [default: 20,50,100; for narrow data 10%,25%,50%]",
)
@click.option("--selection", type=options.FILE, metavar="FILE", help="Score this saved selection too.")
@click.option("--folds", metavar="N", default=EvaluateSettings.folds, show_default=True)
@click.option(
    "--classifier",
    type=click.Choice(CLASSIFIERS),
    help="The model that judges the columns.  [default: 1nn; for numbers linear]",
)
@click.option("--clusters", is_flag=True, help="Also measure how well k-means finds the classes.")
@click.option(
    "--print",
    "form",
    type=click.Choice(("table", "tsv", "json")),
    help="[default: table on a terminal, else tsv]",
)
@click.option(
    "--plot", type=options.FILE, metavar="FILE", help="Draw quality against k, as .png, .svg or .pdf."
)
@choosing_options
@options.scale_option(EvaluateSettings.scale, options.USUAL_SCALE)
@options.seed_option
@ordered_option
@reading_options
@options.missing_option()
@scheduler_option
@running_options
def evaluate(
    data: str,
    selection: str | None,
    form: str | None,
    plot: str | None,
    reading: ReadSettings,
    scheduler: str | None,
    **given: Any,
) -> None:
    """Measure methods by cross-validation, beside random columns and all columns.

    Gaps are filled, columns scaled and features selected again inside each fold, so no test row has
    a say. Each measure is taken on held-out rows, and has its standard deviation over the folds.

    \b
    Example:
      featsel evaluate sample_data/digits.mat --method rsr --method fisher -k 5,10,20
    """
    from featsel.io.picture import check_picture_path, save_picture
    from featsel.io.saved.selection import load_selection

    if plot:
        check_picture_path(plot)
    check_outputs([plot], [data, selection, reading.labels])
    saved = load_selection(selection) if selection else None
    given["missing"] = options.missing_for(saved, given["missing"])
    with cluster_runner(scheduler) as runner:
        dataset = read_for(saved, data, reading, stream=runner is not None)
        from featsel.evaluation import run

        settings = with_names_resolved(EvaluateSettings(**given), dataset)
        with progress_bar() as progress:
            evaluation = run.evaluate(dataset, settings, saved, runner, progress)
    notice(*evaluation.notes)
    if plot:
        from featsel.plots.quality import quality_figure

        save_picture(quality_figure(evaluation), plot)
    _print(evaluation, form or ("table" if sys.stdout.isatty() else "tsv"))


def _print(evaluation: Evaluation, form: str) -> None:
    results = evaluation.results
    if form == "json":
        import json

        click.echo(
            json.dumps({"results": results, "params": evaluation.params, "notes": evaluation.notes}, indent=2)
        )
        return
    filled = [key for key in results[0] if any(line[key] is not None for line in results)]
    if form == "tsv":
        from featsel.io.write import write_table

        write_table(
            {key: ["" if line[key] is None else line[key] for line in results] for key in filled}, None
        )
        return
    columns = {
        key: [_cell(line, key) for line in results]
        for key in ("method", "k", *evaluation.measures, "stability", "vs_random")
    }
    if "low" in filled:
        columns |= {key: [_cell(line, key) for line in results] for key in _CLAIMS if key in filled}
        notice(f"low and high are the 95% interval of {evaluation.params['interval']} on new rows")
    for number, keys in enumerate(_tables(columns, shutil.get_terminal_size().columns)):
        if number:
            click.echo()
        rich_table({key: columns[key] for key in keys})


def _tables(columns: dict[str, list[Any]], width: int) -> list[list[str]]:
    """The headings of one table, or of as many as it takes for nothing to be folded."""

    def fits(keys: list[str]) -> bool:
        text = sum(max(len(str(cell)) for cell in (key, *columns[key])) for key in keys)
        return text + len(keys) * (3 if len(keys) < 7 else 1) - 1 <= width  # as `rich_table` pads

    if fits(list(columns)):
        return [list(columns)]
    tables: list[list[str]] = []
    # The verdict stays beside the measures of the label.
    for key in sorted(list(columns)[2:], key=lambda key: key in _ASIDE):
        if (
            not tables
            or not fits([*tables[-1], key])
            or (key in _ASIDE and tables[-1][-1] in ("vs_random", *_CLAIMS))
        ):
            tables.append(["method", "k"])
        tables[-1].append(key)
    return tables


def _cell(line: dict[str, Any], key: str) -> Any:
    value, spread = line[key], line.get(f"{key}_sd")
    if value is None:
        return "optimistic" if key == "vs_random" and line["note"] else ""
    if key in _CLAIMS:
        return f"{value:.3f}" if key == "p_value" else f"{100 * value:z5.1f}"
    if key.startswith("rmse"):
        return "±".join(
            f"{each:,.0f}" if 1000 <= value < 1e9 else f"{each:.{digits}g}"
            for each, digits in ((value, 4), (spread, 2))
        )
    if spread is not None:
        flattered = key == "reconstruction" and line["note"]
        return f"{round(100 * value, 1) + 0.0:5.1f}±{100 * spread:.1f}{' optimistic' if flattered else ''}"
    return f"{round(value, 2) + 0.0:5.2f}" if key == "stability" else value
