from typing import TYPE_CHECKING, Any

import click

from featsel.cli import options
from featsel.cli.choosing import note_unused_label, run_selection, selecting_options, with_names_resolved
from featsel.cli.outputs import Outputs
from featsel.errors import UsageError, counted
from featsel.io.settings import ReadSettings
from featsel.rsr.settings import PRESERVE, SOLVERS, RsrSettings

if TYPE_CHECKING:
    from featsel.data.dataset import Dataset
    from featsel.selection.method import Method
    from featsel.selection.result import Selection


@click.command()
@click.argument("data", type=options.FILE)
@click.option("-k", metavar="K", help="How many features: a count, a share such as 10%, or auto.")
@click.option(
    "--explain", type=float, metavar="SHARE", help="In place of -k: the fewest that reconstruct this."
)
@click.option(
    "--preserve",
    type=click.Choice(PRESERVE),
    default=RsrSettings.preserve,
    show_default=True,
    help="What the chosen columns should keep.",
)
@click.option(
    "--solver", type=click.Choice(list(SOLVERS)), help="[default: swap, or the one that --p or λ implies]"
)
@click.option(
    "--p", type=float, metavar="P", help="The penalty's power: 0 for swap and alm, up to 1 for irls."
)
@click.option("--lambda", "lam", type=float, metavar="L", help="For irls and alm.  [default: from the data]")
@click.option(
    "--lambda-ratio", type=float, metavar="R", help="λ as a share of the λ that gives W = 0 at p = 1."
)
@click.option("--tol", type=float, metavar="T", help="The relative gain, gap or violation at which to stop.")
@click.option("--max-iter", type=int, metavar="N", help="The most iterations, or sweeps of exchanges.")
@click.option(
    "--ridge",
    type=float,
    metavar="R",
    help="For swap; 0 fits the training rows best.  [default: from the data]",
)
@selecting_options()
def select(data: str, reading: ReadSettings, outputs: Outputs, scheduler: str | None, **given: Any) -> None:
    """Print the columns of DATA that best reconstruct the rest, best first.

    DATA is a data file, or - for standard input.

    \b
    Examples:
      featsel rsr select sample_data/breast_cancer.csv -k 5
      featsel rsr select sample_data/digits.mat -k 25% --preserve labels -o pixels.json
      featsel rsr select sample_data/wine.h5 --explain 0.9 --print names
    """
    from featsel.rsr import select as rsr

    settings = rsr.resolve(RsrSettings(**given))
    if reading.ordered and settings.k not in (None, "auto") and not outputs.stability:
        raise UsageError(
            "--ordered has no effect with a given k and no --stability, since no rows are held out"
        )

    def method_for(dataset: Dataset) -> Method:
        if settings.preserve != "labels":
            note_unused_label(
                reading.label or reading.labels, "`featsel select` chooses columns to predict it"
            )
        return rsr.Rsr("rsr", with_names_resolved(settings, dataset))

    run_selection(data, reading, outputs, scheduler, method_for, summary=_outcome)


def _outcome(selection: Selection) -> str:
    details = selection.details
    parts = [f"objective {selection.objective:.8g}"]
    if "relative_loss" in details:
        parts.append(f"relative loss {details['relative_loss']:.3f} on the training rows")
    if details.get("ridge"):
        parts.append(f"ridge {details['ridge']:.2g}")
    if "lambda" in details:
        parts.append(f"λ = {details['lambda']:.4g} (ratio {details['lambda_ratio']:.3g})")
    if "gap" in details:
        parts.append(f"duality gap {details['gap']:.1e}")
    ending = "converged" if selection.converged else "stopped"
    iterations = counted(selection.iterations, "iteration")
    return f"{selection.params['solver']} {ending} after {iterations}: {', '.join(parts)}"
