"""What FSAE refuses before it starts, and how many rows it can hold at once."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral

from featsel.compute.memory import fits_in_memory, memory_budget, require_memory
from featsel.data.blocks import RowBlocks
from featsel.data.dataset import Dataset
from featsel.data.matrix import is_sparse
from featsel.data.settings import SCALES
from featsel.errors import UsageError, check_choice
from featsel.fsae.choices import default_layers
from featsel.fsae.settings import CRITERIA, CRITERION_GRAPHS, GRAPHS, KEEP, OUTPUT_SCALES, FsaeSettings
from featsel.fsae.solvers.recipe import RECIPES

_SAMPLE_ROWS = 5000
_FEWEST_ROWS = 200
_BATCH_CELLS = 2**24
_HELD_BYTES = 2**29  # more than this, for batches that wait their turn, gains little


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
    if not _is_count(settings.batch_size, 16):
        raise UsageError(f"--batch-size must be a count from 16 up, not {settings.batch_size}")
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
    """The rows that give the components, the choices, the starts and the selections."""
    batch_rows: int
    batches_at_once: int


def row_budget(data: Dataset, settings: FsaeSettings) -> RowBudget:
    """Hold fewer rows where memory is short, and refuse a job for which even a few are too many."""
    (n, d), components = data.x.shape, RECIPES[settings.recipe].components
    width = d if components is None else min(components, n, d)
    layers = settings.layers or default_layers(min(n, width))
    weights = sum(a * b for a, b in zip((width, *layers), layers, strict=False))
    squares = (max(layers) * (settings.keep or KEEP)) ** 2 + sum(size**2 for size in layers[:-1])
    fixed = 48 * weights + 8 * d * width * bool(components) + 24 * squares
    stored = _bytes_per_row(data)
    per_row = 2 * stored + 24 * (width + max(layers))
    require_memory(
        fixed + min(n, _FEWEST_ROWS) * per_row,
        f"training layers of {','.join(map(str, layers))} units on {data.source}",
        "give smaller --layers" + ("" if components else " or use --recipe tuned"),
    )
    rows = min(n, _SAMPLE_ROWS if components else min(settings.batch_size, _BATCH_CELLS // d))
    if not fits_in_memory(fixed + rows * per_row):
        rows = int((memory_budget() - fixed) / per_row)
    rows = max(rows, min(n, _FEWEST_ROWS))
    batch_rows = min(rows, settings.batch_size)
    spare = _HELD_BYTES if n == batch_rows else min(_HELD_BYTES, memory_budget() // 4)
    return RowBudget(rows, batch_rows, max(1, int(spare / (batch_rows * (2 * stored + 4 * width)))))


def _bytes_per_row(data: Dataset) -> float:
    rows = data.x.blocks[0].read() if isinstance(data.x, RowBlocks) else data.x
    return 12 * rows.nnz / max(rows.shape[0], 1) if is_sparse(rows) else 8 * data.n_features
