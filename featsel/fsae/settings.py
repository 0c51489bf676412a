"""FSAE's options, their defaults and their checks. No numpy here: --help reads this."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

from featsel.data.settings import MISSING, SCALES, SEED
from featsel.errors import UsageError, check_choice

KEEP = 0.5
CHOSEN_KEEP = 0.25  # with the layers that the tuned recipe chooses, which are wide
LAMBDA = 1.0
BATCH_ROWS = 256
CRITERIA = ("fisher", "laplacian")
CRITERION_GRAPHS = {"fisher": ("neighbors", "class-means"), "laplacian": ("walks", "neighbors")}
GRAPHS = tuple(dict.fromkeys(graph for graphs in CRITERION_GRAPHS.values() for graph in graphs))
OUTPUT_SCALES = ("weighted", "weighted-unit-rows", "none", "unit-rows")


class Recipe(NamedTuple):
    """What a value of --recipe fixes."""

    components: int | None
    """The principal components that the first layer reads. None feeds it the columns themselves."""
    fewest_steps: int
    passes: int
    """Passes over the rows, where they take more than `fewest_steps`."""
    most_steps: int
    pretraining_steps: int = 0
    """Steps of the plain auto-encoder, for each layer."""
    scale: str | None = None
    output_scale: str | None = None


RECIPES = {
    "tuned": Recipe(components=300, fewest_steps=250, passes=33, most_steps=2000),
    "paper": Recipe(
        None,
        fewest_steps=200,
        passes=1,
        most_steps=800,
        pretraining_steps=200,
        scale="minmax",
        output_scale="none",
    ),
}


@dataclass(frozen=True)
class FsaeSettings:
    """The options of `fsae train`. None leaves one to the recipe, or for training to choose."""

    layers: tuple[int, ...] | None = None
    """Hidden units in each layer."""
    keep: float | None = None
    """The share of each layer's units that is selected: KEEP, unless the layers too are left open."""
    lam: float | None = None
    criterion: str | None = None
    """By default fisher where there are labels, and laplacian where there are none."""
    graph: str | None = None
    recipe: str = "tuned"
    scale: str | None = None
    output_scale: str | None = None
    steps: int | None = None
    """Gradient steps of joint training."""
    batch_size: int | None = None
    keep_outliers: bool = False
    missing: str = MISSING[0]
    seed: int = SEED


def check_settings(settings: FsaeSettings) -> None:
    """Refuse options that are out of range or that contradict each other."""
    check_choice("--recipe", settings.recipe, tuple(RECIPES))
    for option, value, choices in (
        ("--criterion", settings.criterion, CRITERIA),
        ("--graph", settings.graph, GRAPHS),
        ("--scale", settings.scale, SCALES),
        ("--output-scale", settings.output_scale, OUTPUT_SCALES),
    ):
        if value is not None:
            check_choice(option, value, choices)
    layers = settings.layers
    if layers is not None and not (layers and all(_is_count(size, 1) for size in layers)):
        raise UsageError("--layers must be counts from 1 up, such as 300,200,100")
    if settings.keep is not None and not 0 < settings.keep <= 1:
        raise UsageError(f"--keep must be a share above 0 and at most 1, not {settings.keep}")
    if settings.lam is not None and not (math.isfinite(settings.lam) and settings.lam >= 0):
        raise UsageError(f"--lambda must be a number from 0 up, not {settings.lam}")
    for option, count, least in (("--steps", settings.steps, 0), ("--batch-size", settings.batch_size, 16)):
        if count is not None and not _is_count(count, least):
            raise UsageError(f"{option} must be a count from {least} up, not {count}")
    if settings.steps == 0 and settings.batch_size and not RECIPES[settings.recipe].pretraining_steps:
        raise UsageError("--batch-size has no effect with --steps 0")
    if not criteria_allowed(settings):
        raise UsageError(f"--graph {settings.graph} does not go with --criterion {settings.criterion}")


def criteria_allowed(settings: FsaeSettings) -> list[str]:
    """The criteria that --criterion and --graph leave open."""
    return [
        criterion
        for criterion, graphs in CRITERION_GRAPHS.items()
        if settings.criterion in (None, criterion) and settings.graph in (None, *graphs)
    ]


def _is_count(value: object, least: int) -> bool:
    return isinstance(value, Integral) and int(value) >= least
