"""The options of `select`. No numpy here: --help reads this file."""

from dataclasses import dataclass

from featsel.selection.settings import SelectionSettings

SELECT_METHODS = ("auto", "linear", "kernel")


@dataclass(frozen=True)
class SelectSettings(SelectionSettings):
    k: int | float | str | None = None
    """A count or a share. By default, or with "auto", the fewest that come within noise of the best."""
    method: str = SELECT_METHODS[0]
