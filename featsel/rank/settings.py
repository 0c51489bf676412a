"""The options of `rank`. No numpy here: --help reads this file."""

from dataclasses import dataclass

from featsel.selection.settings import SelectionSettings, methods_of

RANK_METHODS = methods_of("rank")


@dataclass(frozen=True)
class RankSettings(SelectionSettings):
    """The score, how many features to take by it, and the size of a neighbourhood in its graph."""

    method: str
    k: int | float | str
    neighbors: int | None = None
