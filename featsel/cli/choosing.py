"""The options that say which columns may be chosen, and how the rows are prepared."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

import click

from featsel.cli.console import notice
from featsel.cli.options import stacked
from featsel.cli.reading import names_option
from featsel.errors import FeatselError, some_of
from featsel.selection.settings import SelectionSettings

if TYPE_CHECKING:
    from featsel.data.dataset import Dataset

Settings = TypeVar("Settings", bound=SelectionSettings)

choosing_options = stacked(
    names_option("--include", "Columns to take first. They count towards k, and the others complement them."),
    names_option(
        "--forbid", "Columns never to choose. Unlike --exclude, they are still to be reconstructed."
    ),
    names_option("--adjust", "Columns such as a batch or an age, whose effect is taken out first."),
    click.option("--keep-outliers", is_flag=True, help="Let wild cells and rows count."),
)


def with_names_resolved(settings: Settings, data: Dataset) -> Settings:
    """Turn the patterns and files of --include, --forbid and --adjust into exact names."""
    if not (settings.include or settings.forbid or settings.adjust):
        return settings
    from featsel.io.names import resolve_names, unknown_name
    from featsel.io.table import absent_note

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
