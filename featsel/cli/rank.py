from typing import TYPE_CHECKING, Any

import click

from featsel.cli import options
from featsel.cli.choosing import note_unused_label, run_selection, selecting_options, with_names_resolved
from featsel.cli.outputs import Outputs
from featsel.errors import UsageError
from featsel.io.settings import ReadSettings
from featsel.rank.settings import RANK_METHODS, RankSettings
from featsel.selection.settings import NEIGHBORS

if TYPE_CHECKING:
    from featsel.data.dataset import Dataset
    from featsel.selection.method import Method


@click.command()
@click.argument("data", type=options.FILE)
@click.option("-k", metavar="K", required=True, help="How many features: a count, or a share such as 10%.")
@click.option("--method", type=click.Choice(RANK_METHODS), required=True)
@click.option(
    "--neighbors", type=int, metavar="N", help=f"Neighbours of a row in the graph.  [default: {NEIGHBORS}]"
)
@selecting_options(f"{options.USUAL_SCALE} and for variance")
def rank(data: str, reading: ReadSettings, outputs: Outputs, scheduler: str | None, **given: Any) -> None:
    """Rank the columns of DATA by a classic score.

    fisher needs labels. laplacian uses a neighbour graph. trace-ratio finds the best subset by the
    labels if there are any, and else by the graph. Higher is better for all.

    \b
    Example:
      featsel rank sample_data/breast_cancer.csv -k 5 --method fisher
    """
    from featsel.rank import scores

    settings = RankSettings(**given)
    scores.check(settings, uses_graph=settings.method not in ("fisher", "variance"))
    if reading.ordered and not outputs.stability:
        raise UsageError("--ordered has no effect without --stability, since no rows are held out")

    def method_for(dataset: Dataset) -> Method:
        if settings.method in ("laplacian", "variance"):
            note_unused_label(reading.label or reading.labels, "--method fisher uses it")
        return scores.method_for(dataset, with_names_resolved(settings, dataset))

    run_selection(data, reading, outputs, scheduler, method_for)
