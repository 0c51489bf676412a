"""Everything in which the two recipes differ. One training loop reads it."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Recipe:
    activation: str
    tied: bool
    """A linear decoder with the encoder's weights, or else a sigmoid decoder with its own."""
    feeds_all_units: bool
    components: int | None
    """The principal components that the first layer reads. None feeds it the columns themselves."""
    pretraining_steps: int
    """Of the plain auto-encoder. Tied weights have a start in closed form instead."""
    steps: int
    noise_floor: float
    """Added to each unit's scatter within, as a share of the layer's, so that idle units don't win."""
    lambdas: tuple[float, ...]
    """Those that the search tries. The first serves where there are no labels to search by."""
    scale: str | None = None
    graphs: Mapping[str, str] = field(default_factory=dict, hash=False)
    """By criterion."""
    output_scale: str | None = None


RECIPES = {
    "tuned": Recipe(
        activation="tanh",
        tied=True,
        feeds_all_units=True,
        components=300,
        pretraining_steps=0,
        steps=30,
        noise_floor=0.0005,
        lambdas=(1.0, 0.1, 10.0),
    ),
    "paper": Recipe(
        activation="sigmoid",
        tied=False,
        feeds_all_units=False,
        components=None,
        pretraining_steps=200,
        steps=200,
        noise_floor=0.0,
        lambdas=(0.1, 0.01, 1.0),
        scale="minmax",
        graphs={"fisher": "class-means", "laplacian": "neighbors"},
        output_scale="none",
    ),
}
