"""The `apply` command."""

import click

from featsel.cli.console import notice
from featsel.cli.files import check_outputs, read_rows
from featsel.cli.options import FILE, missing_option
from featsel.cli.reading import reading_options
from featsel.cli.running import running_options
from featsel.io.formats import written_extensions
from featsel.io.settings import ReadSettings


@click.command()
@click.argument("selection", type=FILE)
@click.argument("data", type=FILE)
@click.option(
    "-o",
    "--output",
    type=FILE,
    metavar="OUT",
    help=f"Its extension gives the format: {written_extensions()}.",
)
@reading_options
@missing_option(None)
@running_options
def apply(selection: str, data: str, output: str | None, reading: ReadSettings, missing: str | None) -> None:
    """Cut DATA down to the columns of a SELECTION.

    SELECTION is a saved one, or a list of names. This writes the original cells, best column first,
    with IDs and labels. Without -o it writes CSV to standard output. Columns are matched by name, or
    by position where a side has no names.

    \b
    Example:
      featsel rsr select sample_data/breast_cancer.csv -k 5 -o chosen.json
      featsel apply chosen.json sample_data/breast_cancer.csv -o small.mat
    """
    from featsel.io.cut import write_selected
    from featsel.io.saved.selection import load_selection, reading_for
    from featsel.io.write import check_matrix_path, output_format

    check_matrix_path(output)
    check_outputs([output], [selection, data, reading.labels])
    chosen = load_selection(selection)
    chunks = read_rows(data, reading_for(chosen, reading), output_format(output))
    notice(*write_selected(chosen, chunks, missing, output))
