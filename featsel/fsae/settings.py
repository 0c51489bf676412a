"""FSAE's options and their defaults. None means that training chooses. No numpy here: --help reads this."""

from dataclasses import dataclass

from featsel.data.settings import MISSING, SEED

KEEP = 0.5
CHOSEN_KEEP = 0.25  # with the layers that the tuned recipe chooses, which are wide
RECIPES = ("tuned", "paper")
CRITERIA = ("fisher", "laplacian")
CRITERION_GRAPHS = {"fisher": ("neighbors", "class-means"), "laplacian": ("walks", "neighbors")}
GRAPHS = tuple(dict.fromkeys(graph for graphs in CRITERION_GRAPHS.values() for graph in graphs))
OUTPUT_SCALES = ("weighted", "weighted-unit-rows", "none", "unit-rows")


@dataclass(frozen=True)
class FsaeSettings:
    layers: tuple[int, ...] | None = None
    """Hidden units in each layer."""
    keep: float | None = None
    """The share of each layer's units that is selected: KEEP, unless the layers too are left open."""
    lam: float | None = None
    criterion: str | None = None
    """By default fisher where there are labels, and laplacian where there are none."""
    graph: str | None = None
    recipe: str = RECIPES[0]
    scale: str | None = None
    output_scale: str | None = None
    steps: int | None = None
    """Gradient steps of joint training."""
    batch_size: int | None = None
    keep_outliers: bool = False
    missing: str = MISSING[0]
    seed: int = SEED
