"""Options that several commands share, as decorators."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from featsel.data.settings import MISSING, SCALES, SEED
from featsel.selection.settings import TOLERANCE

if TYPE_CHECKING:
    from featsel.selection.result import Selection

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

FILE = click.Path(allow_dash=True, readable=False)
"""Completes as a path. The readers and writers do the checking, so that a bad path is one line."""
USUAL_SCALE = "standard; log-counts for raw counts, and center for spectra"


def stacked(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def split_commas(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for each in given for name in each.split(",") if name)


def bundled(name: str, bundle: Any, *options: Decorator) -> Decorator:
    """Options that the command gets as one argument, an instance of the dataclass `bundle`."""

    def gathering(command: Command) -> Command:
        @wraps(command)
        def gather(**given: Any) -> Any:
            together = bundle(**{each.name: given.pop(each.name) for each in fields(bundle)})
            return command(**{name: together}, **given)

        return gather

    return stacked(*options, gathering)


def missing_option(default: str | None = MISSING[0]) -> Decorator:
    """--missing. Commands that use a saved selection or model pass None, and follow what it stores."""
    return click.option(
        "--missing",
        type=click.Choice(MISSING),
        default=default,
        show_default=True if default else "as the selection or model was made",
        help="What to do about empty, NA and infinite cells. With keep, they stay gaps.",
    )


def missing_for(selection: Selection | None, missing: str) -> str:
    """--missing as it was typed, or else as the saved selection was made."""
    is_typed = (
        click.get_current_context().get_parameter_source("missing") != click.core.ParameterSource.DEFAULT
    )
    return missing if is_typed or selection is None else selection.shared_settings().missing


def scale_option(default: str | None, shown: str | None = None) -> Decorator:
    return click.option(
        "--scale",
        type=click.Choice(SCALES),
        default=default,
        show_default=shown or True,
        help="How to scale the data before solving.",
    )


seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), metavar="N", default=SEED, help="For every random choice."
)


k_from_data_option = click.option(
    "-k", metavar="K", help="How many features: a count, or a share such as 10%.  [default: from the data]"
)
tolerance_option = click.option(
    "--tolerance",
    type=float,
    metavar="T",
    help=f"Without -k: the share of the best held-out fit that may be given up.  [default: {TOLERANCE}]",
)
fdr_option = click.option(
    "--fdr",
    type=float,
    metavar="Q",
    help="In place of -k: as many as can be had at this false discovery rate.",
)
