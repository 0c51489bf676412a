"""The options of `rank`. No numpy here: --help reads this file."""

from dataclasses import dataclass

from featsel.data.settings import MISSING, SEED
from featsel.linalg.settings import NEIGHBORS

RANK_METHODS = ("fisher", "laplacian", "trace-ratio", "variance")


@dataclass(frozen=True)
class RankSettings:
    method: str
    k: int | float | str
    neighbors: int = NEIGHBORS
    scale: str | None = None
    """By default standard, but center for variance, which standard would make 1 everywhere."""
    missing: str = MISSING[0]
    seed: int = SEED
