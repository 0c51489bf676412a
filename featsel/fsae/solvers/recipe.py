"""The fixed choices of the two recipes, and the plan of one training run."""

from __future__ import annotations

from dataclasses import dataclass

from featsel.fsae.solvers.start import Start


@dataclass(frozen=True)
class Recipe:
    components: int | None
    """The principal components that the first layer reads. None feeds it the columns themselves."""
    lam: float
    fewest_steps: int
    passes: int
    """Over the rows, where that takes more than `fewest_steps`."""
    most_steps: int
    batch_rows: int
    pretraining_steps: int = 0
    """Of the plain auto-encoder, for each layer."""
    scale: str | None = None
    output_scale: str | None = None

    def steps(self, rows: int, batch_rows: int) -> int:
        return min(max(self.fewest_steps, self.passes * rows // batch_rows), self.most_steps)


TUNED = Recipe(components=300, lam=1.0, fewest_steps=250, passes=33, most_steps=2000, batch_rows=256)
PAPER = Recipe(
    components=None,
    lam=1.0,
    fewest_steps=200,
    passes=1,
    most_steps=800,
    batch_rows=256,
    pretraining_steps=200,
    scale="minmax",
    output_scale="none",
)
RECIPES = {"tuned": TUNED, "paper": PAPER}


@dataclass(frozen=True)
class Plan:
    layers: tuple[int, ...]
    keep: float
    lam: float
    pretraining_steps: int
    steps: int
    batch_rows: int
    seed: int
    graph: str
    start: Start

    def kept(self, units: int) -> int:
        return max(1, round(self.keep * units))
