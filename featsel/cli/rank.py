from __future__ import annotations

from typing import Any

import click

from featsel.cli import options
from featsel.cli.ranking import Outputs, output_options, run_selection
from featsel.cli.reading import reading_options
from featsel.cli.running import running_options, scheduler_option
from featsel.io.settings import ReadSettings
from featsel.rank.settings import RANK_METHODS, RankSettings


@click.command()
@click.argument("data", type=options.FILE)
@click.option("-k", metavar="K", required=True, help="How many features: a count, or a share such as 10%.")
@click.option("--method", type=click.Choice(RANK_METHODS), required=True)
@click.option(
    "--neighbors",
    type=int,
    metavar="N",
    default=RankSettings.neighbors,
    show_default=True,
    help="Of each sample, in the graph.",
)
@options.scale_option(None, "standard, but center for variance")
@options.seed_option
@output_options
@reading_options
@options.missing_option()
@scheduler_option
@running_options
def rank(data: str, reading: ReadSettings, outputs: Outputs, scheduler: str | None, **given: Any) -> None:
    """Rank the columns of DATA by a classic score.

    fisher needs labels. laplacian uses a neighbour graph. trace-ratio finds the best subset by the
    labels if there are any, and else by the graph. Higher is better for all.

    \b
    Example:
      featsel rank sample_data/breast_cancer.csv -k 5 --method fisher
    """
    from featsel.rank.scores import rank as rank_features

    settings = RankSettings(**given)
    run_selection(data, reading, outputs, scheduler, lambda dataset: rank_features(dataset, settings))
