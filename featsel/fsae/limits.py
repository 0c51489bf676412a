"""What FSAE refuses before it starts, and how many rows it can hold at once."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral

from featsel.compute.memory import fits_in_memory, require_memory
from featsel.data.dataset import Dataset
from featsel.data.matrix import RowBlocks, is_sparse
from featsel.data.settings import SCALES
from featsel.errors import UsageError, check_choice
from featsel.fsae.plans import default_layers
from featsel.fsae.settings import CRITERIA, CRITERION_GRAPHS, GRAPHS, OUTPUT_SCALES, FsaeSettings
from featsel.fsae.solvers.recipe import RECIPES
from featsel.linalg.low_rank import EXACT_SIDE

_SAMPLE_ROWS = 5000
_FEWEST_ROWS = 200
_SAMPLE_CELLS = 2**24  # where columns are read as they are, and so are filled in
_TRAINING_BYTES = 2**29
_SHRINK = 0.8


def check_settings(settings: FsaeSettings) -> None:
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
    if settings.steps is not None and not _is_count(settings.steps, 0):
        raise UsageError(f"--steps must be a count from 0 up, not {settings.steps}")
    if settings.batch_size is not None and not _is_count(settings.batch_size, 16):
        raise UsageError(f"--batch-size must be a count from 16 up, not {settings.batch_size}")
    if settings.steps == 0 and settings.batch_size and not RECIPES[settings.recipe].pretraining_steps:
        raise UsageError("--batch-size has no effect with --steps 0")
    if not criteria_allowed(settings):
        raise UsageError(f"--graph {settings.graph} does not go with --criterion {settings.criterion}")


def criteria_allowed(settings: FsaeSettings) -> list[str]:
    return [
        criterion
        for criterion, graphs in CRITERION_GRAPHS.items()
        if settings.criterion in (None, criterion) and settings.graph in (None, *graphs)
    ]


def _is_count(value: object, least: int) -> bool:
    return isinstance(value, Integral) and int(value) >= least


@dataclass(frozen=True)
class RowBudget:
    sample_rows: int
    """The rows that give the components and the choices."""
    training_rows: int
    """The rows that are held as inputs, for the gradient steps to draw on."""
    lacks_memory: bool
    """Whether either would be larger with more memory."""


def row_budget(data: Dataset, settings: FsaeSettings) -> RowBudget:
    """Hold fewer rows where memory is short, and refuse a job for which even a few are too many."""
    recipe, n = RECIPES[settings.recipe], data.n_samples
    d = data.n_features + sum(map(len, data.levels.values()))
    width = min(recipe.components, n, d) if recipe.components else d
    layers, batch_rows = (
        settings.layers or default_layers(settings, min(n, width), n),
        settings.batch_size or recipe.batch_rows,
    )
    weights = sum((inputs + width) * units for inputs, units in zip((width, *layers), layers, strict=False))
    stored = _bytes_per_row(data, d)
    held = 0 if isinstance(data.x, RowBlocks) else n * stored

    def needed(sample_rows: int, training_rows: int) -> float:
        batch, side = min(batch_rows, training_rows), min(sample_rows, d)
        components = 12 * d * width + 40 * (side**2 if side <= EXACT_SIDE else width * (sample_rows + d))
        choosing = 2 * sample_rows * stored + bool(recipe.components) * components
        training = 20 * weights + 16 * batch**2 + 20 * min(sample_rows, 2000) * (width + sum(layers))
        return held + sample_rows * stored + 12 * training_rows * width + max(choosing, training)

    fewest = min(n, _FEWEST_ROWS)
    require_memory(
        needed(fewest, fewest),
        f"training layers of {','.join(map(str, layers))} units on {data.source}",
        "give smaller --layers" + ("" if recipe.components else " or use --recipe tuned"),
    )
    sample_rows = min(n, _SAMPLE_ROWS, _SAMPLE_ROWS if recipe.components else max(fewest, _SAMPLE_CELLS // d))
    visits = batch_rows * (recipe.pretraining_steps + max(recipe.most_steps, settings.steps or 0))
    rows = min(n, max(sample_rows, min(visits, _TRAINING_BYTES // (4 * width))))
    usual = sample_rows, rows
    while rows > fewest and not fits_in_memory(needed(sample_rows, rows)):
        if 12 * rows * width < needed(sample_rows, 0) / 2 and sample_rows > fewest:  # shrink the larger part
            sample_rows = max(fewest, int(_SHRINK * sample_rows))
        else:
            rows = max(fewest, int(_SHRINK * rows))
        sample_rows = min(sample_rows, rows)
    return RowBudget(sample_rows, rows, (sample_rows, rows) != usual)


def _bytes_per_row(data: Dataset, columns: int) -> float:
    rows = data.x.blocks[0].read() if isinstance(data.x, RowBlocks) else data.x
    return 12 * rows.nnz / max(rows.shape[0], 1) if is_sparse(rows) else 8 * columns
