import sys
from collections.abc import Iterator
from typing import Any

import click

from featsel.cli.console import notice, progress_bar
from featsel.cli.files import check_outputs, read, write_scores
from featsel.cli.options import FILE, missing_option, scale_option, seed_option
from featsel.cli.reading import ordered_option, reading_options
from featsel.cli.running import running_options
from featsel.errors import UsageError, counted
from featsel.fsae.settings import (
    CHOSEN_KEEP,
    CRITERIA,
    GRAPHS,
    KEEP,
    OUTPUT_SCALES,
    RECIPES,
    FsaeSettings,
    check_settings,
)
from featsel.io.settings import ReadSettings

_CHOSEN = "chosen from the data"


def _split_sizes(_: click.Context, __: click.Parameter, given: str | None) -> tuple[int, ...] | None:
    try:
        return None if given is None else tuple(int(size) for size in given.split(","))
    except ValueError:
        raise click.BadParameter(f"{given!r} is not a list of counts such as 300,200,100") from None


@click.command()
@click.argument("data", type=FILE)
@click.option("-o", "--output", type=FILE, metavar="MODEL", required=True, help="The model, an HDF5 file.")
@click.option("--scores", type=FILE, metavar="FILE", help="Write how much each column helps the output.")
@click.option(
    "--layers", metavar="SIZES", callback=_split_sizes, show_default=_CHOSEN, help="Units, as in 300,200,100."
)
@click.option(
    "--keep",
    type=float,
    metavar="SHARE",
    show_default=f"{KEEP}, or {CHOSEN_KEEP} of the wide layers that are chosen without --layers",
    help="The share of each layer's units to select.",
)
@click.option(
    "--lambda",
    "lam",
    type=float,
    metavar="L",
    show_default="by the recipe",
    help="The weight of the selection term. 0 selects from a plain auto-encoder.",
)
@click.option(
    "--criterion",
    type=click.Choice(CRITERIA),
    show_default="fisher, given labels",
    help="What makes a unit good.",
)
@click.option(
    "--graph", type=click.Choice(GRAPHS), show_default=_CHOSEN, help="Which rows the criterion compares."
)
@click.option(
    "--recipe",
    type=click.Choice(tuple(RECIPES)),
    default=FsaeSettings.recipe,
    show_default=True,
    help="paper is the method as printed.",
)
@scale_option(None, _CHOSEN)
@click.option(
    "--output-scale", type=click.Choice(OUTPUT_SCALES), show_default=_CHOSEN, help="How to scale the units."
)
@click.option("--steps", type=int, metavar="N", show_default="by the recipe", help="Gradient steps.")
@click.option(
    "--batch-size", type=int, metavar="N", show_default="by the recipe", help="Rows in a step, at most."
)
@click.option("--keep-outliers", is_flag=True, help="Let wild cells and rows count.")
@seed_option
@reading_options
@ordered_option
@missing_option()
@running_options
def train(data: str, output: str, scores: str | None, reading: ReadSettings, **options: Any) -> None:
    """Train an auto-encoder on DATA, and select its most useful hidden units.

    With labels, on all rows or on some, the units separate the classes or follow the target.
    Without, they keep neighbours together.
    What you don't name is chosen on the training rows and stored in the model.

    \b
    Example:
      featsel fsae train sample_data/wine.h5 -o model.h5 --scores scores.tsv
    """
    from featsel.fsae import train as fsae
    from featsel.io.saved.model import save_model
    from featsel.io.write import check_table_path

    settings = FsaeSettings(**options)
    check_settings(settings)
    if output == "-" and (scores == "-" or sys.stdout.isatty()):
        raise UsageError("a model is binary, and needs standard output to itself; give -o a file name")
    check_table_path(scores)
    check_outputs([output, scores], [data, reading.labels])
    dataset = read(data, reading)
    with progress_bar() as progress:
        model = fsae.train(dataset, settings, progress)
    save_model(model, output)
    if scores:
        write_scores(fsae.training_features(dataset, settings), model.feature_scores, scores)
    notice(*model.notes, *_report(model.summary()))


def _report(summary: dict[str, Any]) -> Iterator[str]:
    params = {**summary["params"], "layers": ",".join(map(str, summary["params"]["layers"]))}
    chosen = " ".join(f"--{key.replace('_', '-')} {params[key]}" for key in summary["chosen"])
    units = counted(sum(layer["units"] for layer in summary["layers"]), "unit")
    yield f"selected {summary['outputs']:,} of {units}" + (f"; chose {chosen}" if chosen else "")
    if scores := summary.get("held_out"):
        yield (
            f"{scores['measure']} on {counted(scores['rows'], 'held-out row')}: "
            f"{scores['output']:.1%} for the output of a short trial run, "
            f"and {scores['raw']:.1%} for the raw columns"
        )
