"""The `reconstruct` command."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from featsel.cli.console import notice
from featsel.cli.files import check_outputs, read, read_rows
from featsel.cli.options import FILE, missing_option
from featsel.cli.reading import ordered_option, reading_options
from featsel.cli.running import running_options
from featsel.errors import FeatselError, UsageError, counted
from featsel.io.settings import ReadSettings, Wanted

if TYPE_CHECKING:
    from featsel.data.dataset import Dataset
    from featsel.selection.reconstruction import Errors, Rebuilder, Training
    from featsel.selection.result import Selection


@click.command()
@click.argument("selection", type=FILE)
@click.argument("data", type=FILE)
@click.option(
    "--from", "source", type=FILE, metavar="TRAINING", required=True, help="Rows that have every column."
)
@click.option("-o", "--output", type=FILE, metavar="OUT", help="Its extension gives the format.")
@click.option("--errors", type=FILE, metavar="FILE", help="Write each column's held-out error as a table.")
@reading_options
@ordered_option
@missing_option(None)
@running_options
def reconstruct(
    selection: str,
    data: str,
    source: str,
    output: str | None,
    errors: str | None,
    reading: ReadSettings,
    missing: str | None,
) -> None:
    """Rebuild every column of TRAINING for the rows of DATA, from the columns of a SELECTION.

    DATA needs only the chosen columns, which keep their values. The others are predicted in their own
    units, and a notice gives their error on held-out rows of TRAINING. Without -o it writes CSV to
    standard output. The reading options describe TRAINING.

    \b
    Example:
      featsel rsr select sample_data/breast_cancer.csv -k 10 -o chosen.json
      featsel apply chosen.json sample_data/breast_cancer.csv -o small.csv
      featsel reconstruct chosen.json small.csv --from sample_data/breast_cancer.csv -o whole.csv
    """
    from featsel.io.saved.selection import load_selection, reading_for
    from featsel.io.write import check_matrix_path, check_table_path, write_chunks, write_table

    if [selection, data, source].count("-") > 1:
        raise UsageError("only one of SELECTION, DATA and TRAINING can come from standard input")
    if errors == "-" and output in (None, "-"):
        raise UsageError("only one result can go to standard output; give -o a file")
    check_matrix_path(output)
    check_table_path(errors)
    check_outputs([output, errors], [selection, data, source, reading.labels])
    chosen = load_selection(selection)
    reading = reading_for(chosen, reading) if chosen.origin.features else reading  # names know no kinds
    rebuilder, table = _learn(chosen, source, reading, missing, bool(errors))
    write_chunks(_rebuilt(rebuilder, data, reading), output)
    if errors:
        write_table(table, errors)


def _learn(
    selection: Selection, path: str, reading: ReadSettings, missing: str | None, needs_errors: bool
) -> tuple[Rebuilder, dict[str, Any]]:
    """The reconstruction and its table of errors. The training rows are freed on return."""
    import numpy as np

    from featsel.data.gaps import clean
    from featsel.selection.reconstruction import Rebuilder, Training, held_out_errors

    if not selection.features:
        raise FeatselError("the selection is empty, so there is nothing to rebuild from")
    data = selection.candidates_in(read(path, reading))
    chosen, settings = selection.locate(data), selection.shared_settings()
    training, policy = Training.of(data, chosen, settings), missing or settings.missing
    if policy == "error":
        clean(data, policy)
    notice(*training.notes)
    found = held_out_errors(training, settings.seed)
    if found is None:
        reason = f"{data.source} has too few unrelated rows to hold any out, so the error is unknown"
        if needs_errors:
            raise FeatselError(f"{reason}; leave out --errors")
        notice(reason)
    else:
        notice(*_summary(training, found))
    fill = training.moments.mean[chosen] if policy in ("keep", "mean") else None
    if policy == "median":
        fill = clean(data.keep_features(chosen), policy).fill
    columns = replace(data, x=np.empty((0, data.n_features)))
    return Rebuilder(training.fit(), columns, missing, fill), _table(training, found) if found else {}


def _rebuilt(rebuilder: Rebuilder, path: str, reading: ReadSettings) -> Iterator[Dataset]:
    """DATA is laid out as TRAINING is or, if it then lacks the chosen columns, as `apply` writes files."""
    columns, chosen = rebuilder.columns, rebuilder.model.chosen.tolist()
    wanted = Wanted(
        None if columns.names is None else list(map(columns.name, chosen)),
        [*chosen, *range(len(chosen))],
        [columns.name(index) for index in chosen if index in columns.levels],
        columns.roles(),
        excluded=columns.excluded,
    )
    alike = ReadSettings(**vars(reading.for_codec()))  # the other options name columns of TRAINING
    failures = []
    for settings in dict.fromkeys([alike, ReadSettings()] if os.path.isfile(path) else [alike]):
        chunks = (
            rebuilder.rebuild(chunk.data) for chunk in read_rows(path, replace(settings, wanted=wanted))
        )
        try:
            first = next(chunks)
        except FeatselError as error:
            failures.append(error)
            continue
        yield first
        yield from chunks
        return
    raise failures[0]


def _summary(training: Training, errors: Errors) -> Iterator[str]:
    import numpy as np

    data, r2 = training.data, errors.r2()
    rebuilt = np.setdiff1d(np.flatnonzero(~np.isnan(r2)), training.chosen)
    is_category = np.isin(rebuilt, list(data.levels))
    if (numbers := rebuilt[~is_category]).size:
        rmse, baseline = (np.sqrt(each[numbers].sum() / errors.cells[numbers].sum()) for each in errors[1:])
        worst = int(numbers[r2[numbers].argmin()])
        yield (
            f"on held-out rows of {data.source}, the RMSE over {counted(len(numbers), 'rebuilt column')} "
            f"is {rmse:.3g}, and {baseline:.3g} for a guess of the mean; the median R² is "
            f"{np.median(r2[numbers]):.3f}, and the lowest {r2[worst]:.3f}, for {data.name(worst)!r}"
        )
    if (categories := rebuilt[is_category]).size:
        wrong, baseline = (each[categories].sum() / errors.cells[categories].sum() for each in errors[1:])
        yield (
            f"on held-out rows, {wrong:.1%} of the rebuilt categories' levels are wrong, "
            f"and {baseline:.1%} for a guess of the commonest"
        )


def _table(training: Training, errors: Errors) -> dict[str, Any]:
    """A line for every feature, in the training data's order."""
    import numpy as np

    data, squares = training.data, errors.mean_squares()
    indices = np.arange(data.n_features)
    is_category = np.isin(indices, list(data.levels))
    table = {
        "index": indices.tolist(),
        "column": list(map(data.column, indices.tolist())),
        "name": list(map(data.name, indices.tolist())),
        "chosen": np.isin(indices, training.chosen).astype(int).tolist(),
        "rmse": np.where(is_category, np.nan, np.sqrt(squares)).tolist(),
        "r2": np.where(is_category, np.nan, errors.r2()).tolist(),
    }
    return table | ({"accuracy": np.where(is_category, 1 - squares, np.nan).tolist()} if data.levels else {})
