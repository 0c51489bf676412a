"""Which panels a selection, a model or a file of rows can fill."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from featsel.data.dataset import Dataset
from featsel.data.matrix import in_memory
from featsel.data.moments import column_moments
from featsel.data.prepare import usable_data
from featsel.errors import FeatselError
from featsel.fsae.model import Model
from featsel.linalg.low_rank import sketch
from featsel.linalg.prepared import scaled_matrix
from featsel.plots import panels
from featsel.selection.result import Selection

Panels = dict[str, list[panels.Panel]]
_MOST_POINTS = 10_000
_SKETCH_RANK = 12


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, int]
    by_columns: bool


def selection_panels(selection: Selection, grid: Grid | None, data: Dataset | None) -> Panels:
    names, scores = zip(*((feature.name, feature.score) for feature in selection.features), strict=True)
    found: Panels = {"scores": [partial(panels.scores, names=names, values=scores)]}
    if unexplained := selection.history.get("unexplained"):
        found["loss"] = [partial(panels.loss, unexplained=unexplained)]
    for measure, title in (("objective", "objective"), ("gap", "duality gap")):
        if values := selection.history.get(measure):
            lines = {title: (range(len(values)), values)}
            panel = partial(panels.convergence, lines=lines, measure=title, log=measure == "gap")
            found.setdefault("convergence", []).append(panel)
    return found | _pixels(selection.indices, np.array(scores), selection.origin.features, grid, data)


def model_panels(model: Model, grid: Grid | None, data: Dataset | None, missing: str | None) -> Panels:
    names, scores = model.ranked_features()
    found: Panels = {"scores": [partial(panels.scores, names=names, values=scores)]}
    history = {key: np.array(values) for key, values in model.history.items()}
    layers = {f"layer {number:g}": history["layer"] == number for number in np.unique(history["layer"])}
    found["convergence"] = [
        partial(
            panels.convergence,
            lines={name: (history["step"][own], history[measure][own]) for name, own in layers.items()},
            measure=title,
        )
        for measure, title in (("reconstruction", "reconstruction error"), ("gamma", "γ"))
    ]
    if data is not None:
        from featsel.fsae.transform import transform

        found |= row_panels(transform(model, _some_rows(data), missing=missing), missing)
    return found | _pixels(np.arange(model.width), model.feature_scores, model.width, grid, data)


def row_panels(data: Dataset, missing: str | None) -> Panels:
    cleaned = usable_data(_some_rows(data), missing or "error")
    axes = sketch(scaled_matrix(cleaned, "center"), _SKETCH_RANK, seed=0)
    left, lengths, _ = np.linalg.svd(axes, full_matrices=False)
    points = np.pad(left * lengths, ((0, 0), (0, 1)))[:, :2]  # one column still makes a picture
    codes, classes = cleaned.data.classes()
    return {"embedding": [partial(panels.embedding, points=points, codes=codes, classes=classes)]}


def figure(found: Panels, kinds: Sequence[str], source: str) -> Figure:
    """The panels of these kinds. With none named, the pixel map if there is one, and else all."""
    needs = {"pixels": "--image-shape", "embedding": "a model and --data, or the encoded rows"}
    for kind in kinds:
        if kind not in found:
            cure = f"it needs {needs[kind]}" if kind in needs else f"it has {', '.join(found)}"
            raise FeatselError(f"{source} has no {kind} to plot; {cure}")
    kinds = kinds or (["pixels"] if "pixels" in found else list(found))
    chosen = [panel for kind in kinds for panel in found[kind]]
    return panels.figure_of(chosen, across=2 if len(chosen) == 4 else 3)


def _some_rows(data: Dataset) -> Dataset:
    if data.n_samples > _MOST_POINTS:
        data = data.keep_rows(np.random.default_rng(0).permutation(data.n_samples) < _MOST_POINTS)
    return replace(data, x=in_memory(data.x))


def _pixels(
    indices: np.ndarray, values: np.ndarray, width: int, grid: Grid | None, data: Dataset | None
) -> Panels:
    if grid is None:
        return {}
    if data is not None and data.n_features != width:
        raise FeatselError(f"{data.source} has {data.n_features:,} features, and the picture has {width:,}")
    background = None if data is None else column_moments(data.x).mean
    shown: dict = {"indices": indices, "values": values, "width": width, "background": background}
    return {"pixels": [partial(panels.pixels, shape=grid.shape, by_columns=grid.by_columns, **shown)]}
