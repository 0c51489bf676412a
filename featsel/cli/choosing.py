"""What `select`, `rsr select` and `rank` share: their options, and the path from a file to the outputs."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from featsel.cli.console import notice, progress_bar
from featsel.cli.files import read, read_to_cut
from featsel.cli.options import (
    USUAL_SCALE,
    Decorator,
    missing_option,
    scale_option,
    seed_option,
    stacked,
)
from featsel.cli.outputs import (
    Outputs,
    check_selection_outputs,
    output_options,
    print_selection,
    write_reduced,
    write_selection,
)
from featsel.cli.reading import names_option, ordered_option, reading_options
from featsel.cli.running import cluster_runner, running_options, scheduler_option
from featsel.errors import FeatselError, some_of
from featsel.io.settings import ReadSettings
from featsel.selection.settings import GROUP_CORRELATION, SelectionSettings

if TYPE_CHECKING:
    from featsel.compute.runner import Runner
    from featsel.data.dataset import Dataset
    from featsel.selection.method import Method
    from featsel.selection.result import Selection


choosing_options = stacked(
    names_option("--include", "Columns to take first. They count towards k, and the others complement them."),
    names_option(
        "--forbid", "Columns never to choose. Unlike --exclude, they are still to be reconstructed."
    ),
    names_option("--adjust", "Columns such as a batch or an age, whose effect is taken out first."),
    click.option("--keep-outliers", is_flag=True, help="Let wild cells and rows count."),
)


def with_names_resolved[Settings: SelectionSettings](settings: Settings, data: Dataset) -> Settings:
    """Turn the patterns and files of --include, --forbid and --adjust into exact names."""
    if not (settings.include or settings.forbid or settings.adjust):
        return settings
    from featsel.io.names import absent_note, resolve_names, unknown_name

    names, exact = [*map(data.name, range(data.n_features)), *data.carried], {}
    for key in ("include", "forbid", "adjust"):
        found, absent = resolve_names(getattr(settings, key), names)
        if len(absent) == 1 and (key != "forbid" or not found):
            raise unknown_name(data.source, f"--{key}", absent[0], names, "column")
        if absent and (key != "forbid" or not found):
            raise FeatselError(f"{data.source} has no columns {some_of(absent, 10)} for --{key}")
        if absent:
            notice(absent_note(absent, "--forbid"))
        exact[key] = tuple(names[at] for at in found)
    return replace(settings, include=exact["include"], forbid=exact["forbid"], adjust=exact["adjust"])


def note_unused_label(label: str | None, cure: str) -> None:
    """A label that is named only to keep it out of the features is no mistake, but may be one."""
    if label:
        notice(f"the label plays no part in this choice; {cure}")


def selecting_options(usual_scale: str = USUAL_SCALE) -> Decorator:
    """All that follows a command's own options."""
    return stacked(
        choosing_options,
        scale_option(None, usual_scale),
        seed_option,
        output_options,
        reading_options,
        ordered_option,
        missing_option(),
        scheduler_option,
        running_options,
    )


def run_selection(
    path: str,
    reading: ReadSettings,
    outputs: Outputs,
    scheduler: str | None,
    method_for: Callable[[Dataset], Method],
    streams: bool = True,
    summary: Callable[[Selection], str] | None = None,
) -> None:
    """Check the outputs, read, select by the method for the data, and write.

    A cluster runs the folds and resamples. If the method `streams`, it reads the file's blocks too.
    """
    check_selection_outputs(outputs, [path, reading.labels])
    with cluster_runner(scheduler) as runner, closing(ExitStack()) as resources:
        streams = streams and runner is not None
        if outputs.reduced:
            data, assigned = read_to_cut(path, reading, outputs.reduced, resources, streams)
        else:
            data = read(path, reading, stream=streams)
        data = _on_cluster(data, runner) if streams else data
        selection = _selection(method_for(data), data, outputs, runner)
        selection = replace(selection, origin=replace(selection.origin, key=reading.key or ""))
        notice(*([summary(selection)] if summary else []), *selection.notes)
        if outputs.reduced:
            write_reduced(selection, assigned, outputs.reduced)
        write_selection(selection, data, outputs)
    if "-" not in (outputs.scores, outputs.reduced):
        print_selection(selection, outputs.form or ("json" if outputs.output == "-" else "table"))


def _selection(method: Method, data: Dataset, outputs: Outputs, runner: Runner | None) -> Selection:
    """The selection, with the groups and the stability that were asked for. All share one problem."""
    from featsel.predict.stability import with_stability
    from featsel.selection.groups import with_groups

    with progress_bar() as progress:
        selection = method.select(problem := method.problem(data), progress, runner)
        lacks_groups = any(feature.stands_for is None for feature in selection.features)
        if outputs.min_correlation is not None:
            selection = with_groups(selection, problem, outputs.min_correlation)
        elif lacks_groups and (outputs.groups or outputs.form == "groups"):
            selection = with_groups(selection, problem, GROUP_CORRELATION)
        if outputs.stability:
            selection = with_stability(selection, problem, outputs.stability, progress, runner)
    return selection


def _on_cluster(data: Dataset, runner: Any) -> Dataset:
    from featsel.data.matrix import RowBlocks

    if isinstance(data.x, RowBlocks):
        return replace(data, x=replace(data.x, runner=runner))
    notice("this file cannot be read in blocks, so it is solved here and not on the cluster")
    return data
