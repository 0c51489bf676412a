"""The options of `rank`. No numpy here: --help reads this file."""

from dataclasses import dataclass

from featsel.selection.settings import SelectionSettings

RANK_METHODS = ("fisher", "laplacian", "trace-ratio", "variance")


@dataclass(frozen=True)
class RankSettings(SelectionSettings):
    method: str
    k: int | float | str
    neighbors: int | None = None
