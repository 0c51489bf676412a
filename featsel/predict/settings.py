"""The options of `select`. No numpy here: --help reads this file."""

from dataclasses import dataclass

from featsel.selection.settings import SelectionSettings, methods_of

SELECT_METHODS = ("auto", *sorted(methods_of("select")))
LEAST_FDR = 0.001
"""A rate of q takes 2 / q shuffled copies of the data."""


@dataclass(frozen=True)
class SelectSettings(SelectionSettings):
    """How many features to choose for the label, and by which search."""

    k: int | float | str | None = None
    """A count or a share. By default, or with "auto", the fewest that come within `tolerance` of the best."""
    method: str = SELECT_METHODS[0]
    fdr: float | None = None
    """In place of `k`: as many features as can be had at this false discovery rate."""
    tolerance: float | None = None
    """The share of the best held-out fit that the automatic k may give up. By default `TOLERANCE`."""
