from dataclasses import replace
from itertools import chain

import click

from featsel.cli.files import check_outputs, read_rows
from featsel.cli.options import FILE, missing_option
from featsel.cli.reading import reading_options
from featsel.cli.running import running_options
from featsel.errors import UsageError
from featsel.io.settings import ReadSettings, Wanted


@click.command()
@click.argument("model", type=FILE)
@click.argument("data", type=FILE)
@click.option("-o", "--output", type=FILE, metavar="OUT", help="Its extension gives the format.")
@click.option(
    "--layer", type=int, metavar="N", show_default="all", help="Write only this layer, counted from 1."
)
@click.option(
    "--any-scale", is_flag=True, help="Go on though the rows are on another scale than in training."
)
@reading_options
@missing_option(None)
@running_options
def transform(
    model: str,
    data: str,
    output: str | None,
    layer: int | None,
    any_scale: bool,
    reading: ReadSettings,
    missing: str | None,
) -> None:
    """Encode the rows of DATA with a trained MODEL.

    Writes the selected units, with IDs and labels. Without -o it writes CSV to standard output.
    Columns are matched by name, or by position where a side has no names. Labels are not needed.

    \b
    Example:
      featsel fsae train sample_data/wine.h5 -o model.h5
      featsel fsae transform model.h5 sample_data/wine.h5 -o encoded.csv
    """
    from featsel.fsae import transform as fsae_encoding
    from featsel.io.saved.model import load_model
    from featsel.io.write import check_matrix_path, write_chunks

    if model == data == "-":
        raise UsageError("only one of MODEL and DATA can come from standard input")
    check_matrix_path(output)
    check_outputs([output], [model, data, reading.labels])
    trained = load_model(model)
    wanted = Wanted(trained.names, trained.indices.tolist(), trained.categories(), trained.roles)
    chunks = (chunk.data for chunk in read_rows(data, replace(reading, wanted=wanted)))
    first = next(chunks)
    if not any_scale:
        fsae_encoding.check_scale(trained, first, missing, "give --any-scale")
    encoded = (fsae_encoding.transform(trained, chunk, missing, layer) for chunk in chain([first], chunks))
    write_chunks(encoded, output)
