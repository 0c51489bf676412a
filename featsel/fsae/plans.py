"""From the settings to a plan of training: what they fix, and the candidates that they leave open."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from featsel.fsae.model import Network, Projection
from featsel.fsae.settings import CHOSEN_KEEP, KEEP, FsaeSettings
from featsel.fsae.solvers.descent import Watch
from featsel.fsae.solvers.joint import rebalanced, train_jointly
from featsel.fsae.solvers.labels import Classes, Labels
from featsel.fsae.solvers.parts import MOST_LINEAR
from featsel.fsae.solvers.recipe import RECIPES, TUNED, Plan
from featsel.fsae.solvers.stack import train_stack
from featsel.fsae.solvers.start import DIFFERENCE, DISCRIMINANT, PRINCIPAL, SMOOTHEST, Start

_FIRST_SELECTED = 64, MOST_LINEAR  # at least, and at most
_TOP_SELECTED = 16, 48
_PAPER_UNITS = 16, 300
_BALANCES: tuple[float, ...] = 0.5, 0.15, 4.0
_UNLABELLED_BALANCE = 1.5


class OutputScale(NamedTuple):
    weighted: bool
    unit_rows: bool
    balance: float = 1.0
    """Under `weighted`, the spread of the learnt units over that of the first layer's linear units."""

    @property
    def name(self) -> str:
        return "-".join(["weighted"] * self.weighted + ["unit-rows"] * self.unit_rows) or "none"


def default_layers(settings: FsaeSettings, width: int, classes: int) -> tuple[int, ...]:
    """A wide layer whose selected units can span the inputs, and a narrow one above it."""
    if not RECIPES[settings.recipe].components:
        return (int(np.clip(2 * width, *_PAPER_UNITS)),)
    return tuple(
        round(np.clip(size, *limits) / CHOSEN_KEEP)
        for size, limits in ((width, _FIRST_SELECTED), (classes, _TOP_SELECTED))
    )


def first_plan(settings: FsaeSettings, labels: Labels | None, rows: int, width: int) -> Plan:
    recipe, (graph, start) = RECIPES[settings.recipe], open_starts(settings, labels)[0]
    batch_rows = min(rows, settings.batch_size or recipe.batch_rows)
    classes = 0 if labels is None else int(labels.strata.max()) + 1
    return Plan(
        layers=settings.layers or default_layers(settings, min(rows, width), classes),
        keep=settings.keep or (KEEP if settings.layers or not recipe.components else CHOSEN_KEEP),
        lam=recipe.lam if settings.lam is None else settings.lam,
        pretraining_steps=recipe.pretraining_steps,
        steps=recipe.steps(rows, batch_rows) if settings.steps is None else settings.steps,
        batch_rows=batch_rows,
        seed=settings.seed,
        graph=graph,
        start=start,
    )


def open_starts(settings: FsaeSettings, labels: Labels | None) -> list[tuple[str, Start]]:
    """Graphs, each with a start. The first wins a tie."""
    if not RECIPES[settings.recipe].components:
        return [
            (settings.graph or ("class-means" if isinstance(labels, Classes) else "neighbors"), PRINCIPAL)
        ]
    if labels is None:
        starts = [(settings.graph or "walks", SMOOTHEST)]
    else:
        starts = [("neighbors", DIFFERENCE), ("neighbors", DISCRIMINANT)]
        starts += [("class-means", DISCRIMINANT)] * isinstance(labels, Classes)
    allowed = ((graph, PRINCIPAL if settings.lam == 0 else start) for graph, start in starts)
    return [each for each in dict.fromkeys(allowed) if settings.graph in (None, each[0])]


def open_outputs(settings: FsaeSettings, labels: Labels | None, scale: str, plan: Plan) -> list[OutputScale]:
    """The first wins a tie."""
    name = settings.output_scale or RECIPES[settings.recipe].output_scale
    weighted = name is None or name.startswith("weighted")
    balances = _BALANCES if weighted and RECIPES[settings.recipe].components else (1.0,)
    if plan.graph == "class-means":  # its learnt units all but collapse, and alone they did worse
        balances = balances[:2]
    if labels is None and len(balances) > 1:
        balances = (_UNLABELLED_BALANCE,)
    # Where a row's length is idle in the input, it is noise in the discriminant too. Elsewhere it helps.
    is_length_idle = scale == "unit-rows" and plan.start == DISCRIMINANT and isinstance(labels, Classes)
    unit_rows = is_length_idle if name is None else name.endswith("unit-rows")
    return [OutputScale(weighted, unit_rows, balance) for balance in balances]


def fit_network(
    plan: Plan, projection: Projection, inputs: np.ndarray, labels: Labels | None, watch: Watch | None = None
) -> Network:
    if (basis := projection.basis) is None:
        return train_stack(plan, inputs, labels, watch)
    # Noise can follow the columns only where the components still hold each of them.
    is_whole = len(basis) <= (TUNED.components or 0)
    # Threads change how a product rounds, which training would magnify, and gain little on small batches.
    with threadpool_limits(1, user_api="blas"):
        return train_jointly(plan, inputs, labels, watch, basis if is_whole else None)


def with_output_scale(network: Network, output: OutputScale) -> Network:
    if output.weighted:
        return replace(rebalanced(network, output.balance), unit_rows=output.unit_rows)
    layers = (
        replace(layer, center=layer.center * output.unit_rows, gain=np.ones_like(layer.gain))
        for layer in network.layers
    )
    return replace(network, layers=tuple(layers), unit_rows=output.unit_rows)
