"""Every option's choices and default, written once. No numpy here: --help reads this file."""

from dataclasses import dataclass
from typing import Any

SEED = 0
SCALES = ("standard", "center", "minmax", "unit-rows", "none")
MISSING = ("error", "mean", "median", "drop-rows", "drop-columns")
SOLVERS = {
    "swap": "featsel.methods.rsr_swap",
    "irls": "featsel.methods.rsr_penalised",
    "alm": "featsel.methods.rsr_penalised",
}
"""Each RSR solver, and the module whose `solve` runs it."""
PRESERVE = ("data", "clusters", "labels")
RANK_METHODS = ("fisher", "laplacian", "trace-ratio", "variance")
NEIGHBORS = 5
GROUP_CORRELATION = 0.5
EVALUATE_METHODS = ("rsr", "rsr-clusters", "rsr-labels", "fsae", *RANK_METHODS, "random", "all")
CLASSIFIERS = ("1nn", "5nn", "linear")
PLOT_KINDS = ("scores", "loss", "convergence", "pixels", "embedding")


@dataclass(frozen=True)
class ReadSettings:
    label: str | None = None
    labels: str | None = None
    """A second file that holds the labels."""
    key: str | None = None
    id: str | None = None
    exclude: tuple[str, ...] = ()
    transpose: bool = False
    header: bool | None = None
    delimiter: str | None = None
    encoding: str = "utf-8-sig"
    format: str | None = None


@dataclass(frozen=True)
class RsrSettings:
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
    keep_outliers: bool = False
    scale: str = SCALES[0]
    missing: str = MISSING[0]
    seed: int = SEED

    def limits(self) -> dict[str, Any]:
        """The `tol` and `max_iter` that were given. Each solver has its own defaults."""
        given = {"tol": self.tol, "max_iter": self.max_iter}
        return {name: value for name, value in given.items() if value is not None}


@dataclass(frozen=True)
class RankSettings:
    method: str
    k: int | float | str
    neighbors: int = NEIGHBORS
    scale: str | None = None
    """By default standard, but center for variance, which standard would make 1 everywhere."""
    missing: str = MISSING[0]
    seed: int = SEED


@dataclass(frozen=True)
class EvaluateSettings:
    methods: tuple[str, ...] = ()
    ks: tuple[int | float | str, ...] = ()
    folds: int = 5
    classifier: str = CLASSIFIERS[0]
    scale: str = SCALES[0]
    missing: str = MISSING[0]
    seed: int = SEED
