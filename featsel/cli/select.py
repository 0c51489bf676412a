from typing import TYPE_CHECKING, Any

import click

from featsel.cli import options
from featsel.cli.choosing import run_selection, selecting_options, with_names_resolved
from featsel.cli.console import notice
from featsel.cli.outputs import Outputs
from featsel.io.settings import ReadSettings
from featsel.predict.settings import SELECT_METHODS, SelectSettings

if TYPE_CHECKING:
    from featsel.data.dataset import Dataset
    from featsel.selection.method import Method


@click.command()
@click.argument("data", type=options.FILE)
@options.k_from_data_option
@options.tolerance_option
@options.fdr_option
@click.option(
    "--method",
    type=click.Choice(SELECT_METHODS),
    default=SelectSettings.method,
    show_default=True,
    help="auto runs the additive search, and the others where held-out rows show that they may do better.",
)
@selecting_options()
def select(data: str, reading: ReadSettings, outputs: Outputs, scheduler: str | None, **given: Any) -> None:
    """Print the columns of DATA that best predict its label.

    The best comes first. The label may be classes or numbers, and the columns numbers or categories.
    Without a label it chooses the columns that stand for the rest, as `rsr select` does.

    \b
    Examples:
      featsel select sample_data/breast_cancer.csv
      featsel select sample_data/digits.mat -k 10 -o pixels.json
      featsel select sample_data/wine.h5 --fdr 0.1 --stability 100
    """
    from featsel.predict import select as predict

    settings = SelectSettings(**given)
    predict.check(settings)

    def method_for(dataset: Dataset) -> Method:
        if dataset.labels is None and settings.method == SELECT_METHODS[0] and settings.fdr is None:
            notice("there is no label, so these columns stand for the rest; give --label to predict one")
        return predict.method_for(dataset, with_names_resolved(settings, dataset))

    run_selection(data, reading, outputs, scheduler, method_for, streams=False)
