"""What `select`, `rsr select` and `rank` print and write."""

import sys
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import click

from featsel.cli.console import notice, print_lines, show_table
from featsel.cli.files import check_outputs, write_scores
from featsel.cli.options import FILE, bundled
from featsel.errors import UsageError
from featsel.selection.settings import GROUP_CORRELATION

if TYPE_CHECKING:
    from featsel.data.dataset import Dataset
    from featsel.io.roles.assign import Assigned
    from featsel.selection.result import Selection

FORMS = ("table", "indices", "names", "columns", "json", "groups")


@dataclass(frozen=True)
class Outputs:
    """The options that say what to print and write of a selection."""

    form: str | None
    output: str | None
    scores: str | None
    reduced: str | None
    groups: bool
    min_correlation: float | None
    stability: int | None


output_options = bundled(
    "outputs",
    Outputs,
    click.option("--print", "form", type=click.Choice(FORMS), help="What to print.  [default: table]"),
    click.option(
        "-o",
        "--output",
        type=FILE,
        metavar="FILE",
        help="Save the selection as .json, for apply; or the table as .tsv, .csv, .parquet, .mat or .h5.",
    ),
    click.option("--scores", type=FILE, metavar="FILE", help="Write a score for every feature."),
    click.option("--reduced", type=FILE, metavar="FILE", help="Write the chosen columns, as apply would."),
    click.option("--groups", is_flag=True, help="Add the dropped features that each one stands for."),
    click.option(
        "--min-correlation",
        type=click.FloatRange(0, 1),
        metavar="R",
        help=f"The least |r| for a place in a group.  [default: {GROUP_CORRELATION}]",
    ),
    click.option(
        "--stability",
        type=click.IntRange(2),
        metavar="N",
        help="Add how often each feature is chosen again in N random halves of the rows.",
    ),
)


def check_selection_outputs(outputs: Outputs, inputs: list[str | None]) -> None:
    """Refuse, before any work, outputs that conflict or cannot be written."""
    from featsel.io.write import check_matrix_path, check_table_path

    files = [outputs.output, outputs.scores, outputs.reduced]
    if [outputs.scores, outputs.reduced].count("-") + (outputs.output == "-" or bool(outputs.form)) > 1:
        raise UsageError("only one result can go to standard output; give the others a file")
    shows_features = outputs.form in (None, "table", "json") and "-" not in (outputs.scores, outputs.reduced)
    if outputs.stability and not (shows_features or outputs.output):
        raise UsageError("--stability has no effect on this output; add -o FILE, or print the table")
    if outputs.reduced:
        check_matrix_path(outputs.reduced)
    if outputs.scores:
        check_table_path(outputs.scores)
    if outputs.output and not _is_json(outputs.output):
        check_table_path(outputs.output)
    check_outputs(files, inputs)


def _is_json(path: str) -> bool:
    return PurePath(path).suffix.lower() in (".json", "")


def write_selection(selection: Selection, data: Dataset, outputs: Outputs) -> None:
    """Write the files that --scores and -o name."""
    from featsel.io.saved.selection import save_selection
    from featsel.io.write import write_table

    if outputs.scores and selection.scores is not None:
        write_scores(selection.candidates_in(data), selection.scores, outputs.scores, selection.order)
    if outputs.output and outputs.output != "-":
        if _is_json(outputs.output):
            save_selection(selection, outputs.output)
        else:
            write_table(feature_table(selection), outputs.output)


def write_reduced(selection: Selection, assigned: Assigned, path: str) -> None:
    """Write the file that --reduced names, as `apply` would."""
    from featsel.io.cut import write_selected

    if selection.features:
        write_selected(selection, [assigned], selection.params["missing"], path)
    else:  # no format holds a table without columns
        notice(f"there are no columns for --reduced to write, so any earlier {path} is left as it was")


def print_selection(selection: Selection, form: str) -> None:
    """Print a selection in one of FORMS."""
    features = selection.features
    if form == "json":
        from featsel.io.saved.selection import selection_json

        sys.stdout.write(selection_json(selection))
    elif form == "indices":
        print_lines(feature.index for feature in features)
    elif form == "names":
        print_lines(feature.name for feature in features)
    elif form == "columns":
        print_lines([",".join(str(feature.column) for feature in features)] if features else [])
    else:
        show_table(_group_table(selection) if form == "groups" else feature_table(selection))


def feature_table(selection: Selection) -> dict[str, Any]:
    """The chosen features as named columns, best first."""
    features = selection.features
    table = {key: [getattr(f, key) for f in features] for key in ("rank", "index", "column", "name", "score")}
    if any(feature.stands_for is not None for feature in features):
        table["stands_for"] = [", ".join(member.name for member in f.stands_for or ()) for f in features]
    # Scripts read the table by position, so later additions come last.
    if any(feature.marks for feature in features):
        table["marks"] = [str(feature.marks or "") for feature in features]
    if any(feature.frequency is not None for feature in features):
        table |= {key: [getattr(f, key) for f in features] for key in ("frequency", "group_frequency")}
    return table


def _group_table(selection: Selection) -> dict[str, Any]:
    pairs = [(feature, member) for feature in selection.features for member in feature.stands_for or ()]
    return {
        "rank": [feature.rank for feature, _ in pairs],
        "chosen": [feature.name for feature, _ in pairs],
        **{key: [getattr(m, key) for _, m in pairs] for key in ("index", "column", "name", "correlation")},
    }
