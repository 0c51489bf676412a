"""RSR's options and their defaults. No numpy here: --help reads this file."""

from dataclasses import dataclass
from typing import Any

from featsel.selection.settings import SelectionSettings

SOLVERS = {
    "swap": "featsel.rsr.goal:solve_by_swaps",
    "irls": "featsel.rsr.penalty:solve_penalised",
    "alm": "featsel.rsr.penalty:solve_penalised",
}
"""Each RSR solver, and the function that runs it."""
PRESERVE = ("data", "clusters", "labels")


@dataclass(frozen=True)
class RsrSettings(SelectionSettings):
    """What the chosen features should keep, how many they are, and the solver with its penalty."""

    k: int | float | str | None = None
    """A count, a share (0.1 or "10%"), or "auto"."""
    explain: float | None = None
    solver: str | None = None
    p: float | None = None
    preserve: str = PRESERVE[0]
    lam: float | None = None
    lambda_ratio: float | None = None
    tol: float | None = None
    max_iter: int | None = None
    ridge: float | None = None
    """By default chosen from the data, for each column."""

    def limits(self) -> dict[str, Any]:
        """The `tol` and `max_iter` that were given. Each solver has its own defaults."""
        given = {"tol": self.tol, "max_iter": self.max_iter}
        return {name: value for name, value in given.items() if value is not None}
