from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import click

from featsel.cli import options
from featsel.cli.console import notice, progress_bar, rich_table
from featsel.cli.files import check_outputs, read
from featsel.cli.reading import reading_options
from featsel.cli.running import cluster_runner, running_options, scheduler_option
from featsel.evaluation.settings import CLASSIFIERS, EVALUATE_METHODS, EvaluateSettings
from featsel.io.settings import ReadSettings

if TYPE_CHECKING:
    from featsel.evaluation.summary import Evaluation

_HEADINGS = {"cluster_accuracy": "k-means", "nmi": "NMI", "reconstruction": "rebuilt", "stability": "stable"}


@click.command()
@click.argument("data", type=options.FILE)
@click.option(
    "--method",
    "methods",
    type=click.Choice(EVALUATE_METHODS),
    multiple=True,
    metavar="M",
    help=f"{', '.join(EVALUATE_METHODS)}. Repeat to compare.  [default: rsr]",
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
    "--classifier", type=click.Choice(CLASSIFIERS), default=EvaluateSettings.classifier, show_default=True
)
@click.option(
    "--print",
    "form",
    type=click.Choice(("table", "tsv", "json")),
    help="[default: table on a terminal, else tsv]",
)
@click.option(
    "--plot", type=options.FILE, metavar="FILE", help="Draw quality against k, as .png, .svg or .pdf."
)
@options.scale_option(EvaluateSettings.scale)
@options.seed_option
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
    a say. Each measure is a mean with its standard deviation over the folds.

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
    with cluster_runner(scheduler) as runner:
        dataset = read(data, reading, stream=runner is not None)
        from featsel.evaluation import run

        with progress_bar() as progress:
            evaluation = run.evaluate(dataset, EvaluateSettings(**given), saved, runner, progress)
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
    else:
        shown = [key for key in filled if not key.endswith("_sd") and key != "note"]
        rich_table(
            {
                _HEADINGS.get(key, key.replace("_", " ")): [_cell(line, key) for line in results]
                for key in shown
            }
        )


def _cell(line: dict[str, Any], key: str) -> Any:
    if f"{key}_sd" in line:
        return f"{100 * line[key]:4.1f}±{100 * line[f'{key}_sd']:.1f}"
    if key == "vs_random" and line["note"]:
        return "optimistic"
    return "" if line[key] is None else f"{line[key]:5.2f}" if key == "stability" else line[key]
