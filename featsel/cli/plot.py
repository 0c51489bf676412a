import re
from dataclasses import fields

import click
from click.core import ParameterSource

from featsel.cli import options
from featsel.cli.console import notice
from featsel.cli.files import check_outputs, open_any, read
from featsel.cli.reading import reading_options
from featsel.cli.running import running_options
from featsel.errors import UsageError
from featsel.io.settings import ReadSettings
from featsel.plots.settings import PLOT_KINDS


def _parse_shape(_: click.Context, __: click.Parameter, given: str | None) -> tuple[int, int] | None:
    if given is None:
        return None
    if not (sides := re.fullmatch(r"([1-9]\d*)[xX×,]([1-9]\d*)", given)):
        raise click.BadParameter(f"{given!r} is not a height and width such as 32x32")
    return int(sides[1]), int(sides[2])


@click.command()
@click.argument("file", type=options.FILE)
@click.option(
    "-o", "--output", type=options.FILE, metavar="PICTURE", required=True, help=".png, .svg or .pdf."
)
@click.option(
    "--kind",
    "kinds",
    type=click.Choice(PLOT_KINDS),
    multiple=True,
    help="Repeat for several.  [default: all]",
)
@click.option(
    "--image-shape", metavar="HxW", callback=_parse_shape, help="Draw the features on a pixel grid."
)
@click.option("--column-major", is_flag=True, help="Pixels run down the columns, as MATLAB stores images.")
@click.option(
    "--data", type=options.FILE, help="Rows for a model to encode; their mean lies under a pixel map."
)
@reading_options
@options.missing_option(None)
@running_options
def plot(
    file: str,
    output: str,
    kinds: tuple[str, ...],
    image_shape: tuple[int, int] | None,
    column_major: bool,
    data: str | None,
    reading: ReadSettings,
    missing: str | None,
) -> None:
    """Draw a selection, a model, or a file of rows.

    A selection gives scores, loss against k and convergence. A model gives scores and convergence,
    and with --data its output in two dimensions by label. Rows give that last picture alone.

    \b
    Example:
      featsel rsr select sample_data/digits.mat -k 16 -o pixels.json
      featsel plot pixels.json --image-shape 8x8 --data sample_data/digits.mat -o pixels.png
    """
    from featsel.data.dataset import Dataset
    from featsel.io.picture import check_picture_path, keeps_text, save_picture
    from featsel.plots import saved
    from featsel.plots.lettering import Lettering
    from featsel.selection.result import Selection

    kinds = kinds or (("pixels",) if image_shape else ())
    if not image_shape:
        _refuse_unused("without --image-shape", "column_major")
    elif "pixels" not in kinds:
        _refuse_unused("without --kind pixels", "image_shape")
    check_picture_path(output)
    check_outputs([output], [file, data, reading.labels])
    content, lettering = open_any(file, reading), Lettering(keeps_text(output))
    if isinstance(content, Dataset):
        _refuse_unused("on a file of rows; it is for a selection or a model", "image_shape", "data")
        found = saved.row_panels(content, missing, lettering)
    else:
        model = None if isinstance(content, Selection) else content
        embeds = bool(model and data) and (not kinds or "embedding" in kinds)
        if not data:
            _refuse_unused("without --data", "missing", *(each.name for each in fields(ReadSettings)))
        elif not embeds:
            if not image_shape:
                _refuse_unused("without --image-shape, or a model's embedding", "data")
            _refuse_unused("without a model's embedding", "missing")
        rows = read(data, reading) if data else None
        if isinstance(content, Selection):
            found = saved.selection_panels(content, lettering)
        else:
            found = saved.model_panels(content, lettering)
        if embeds and rows is not None:
            found |= saved.row_panels(rows, missing, lettering, model)
        if image_shape:
            found |= saved.pixel_panels(content, image_shape, "F" if column_major else "C", rows)
    save_picture(saved.figure(found, kinds, file), output)
    notice(*lettering.notes())


def _refuse_unused(reason: str, *names: str) -> None:
    """A usage error, if any of the options with these parameter names was given."""
    ctx = click.get_current_context()
    for option in ctx.command.params:
        if option.name in names and ctx.get_parameter_source(option.name) == ParameterSource.COMMANDLINE:
            raise UsageError(f"{'/'.join(option.opts + option.secondary_opts)} has no effect {reason}")
