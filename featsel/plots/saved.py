"""Which panels a selection, a model or a file of rows can fill."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from matplotlib.figure import Figure

from featsel.compute.memory import fits_in_memory, require_memory
from featsel.data.dataset import Dataset
from featsel.data.matrix import in_memory, in_pieces
from featsel.data.moments import column_moments
from featsel.data.prepare import usable_data
from featsel.data.settings import MISSING
from featsel.errors import FeatselError
from featsel.fsae.model import Model
from featsel.linalg.low_rank import sketch
from featsel.linalg.prepared import scaled_matrix
from featsel.plots import panels
from featsel.plots.lettering import Lettering
from featsel.selection.result import Selection

Panels = dict[str, list[panels.Panel]]
_MOST_POINTS = 10_000
_SKETCH_RANK = 12
_BYTES_A_LOADED_CELL = 24  # the blocks, their join and its scaled copy, as float64


def selection_panels(selection: Selection, lettering: Lettering) -> Panels:
    """A selection's scores and, where it has them, its loss and its convergence."""
    if not selection.features:
        raise FeatselError("the selection has no features, so there is nothing to plot")
    listed = ((each.name, f"column {each.column}", each.score) for each in selection.features)
    names, places, scores = zip(*listed, strict=True)
    bars = partial(panels.scores, names=names, places=places, values=scores, lettering=lettering)
    found: Panels = {"scores": [bars]}
    if unexplained := selection.history.get("unexplained"):
        found["loss"] = [partial(panels.loss, unexplained=unexplained)]
    if objectives := selection.history.get("objective"):
        found["convergence"] = [_objective_panel(selection, objectives)]
    if gaps := selection.history.get("gap"):
        panel = partial(panels.convergence, lines=_line(selection, gaps), measure="duality gap", log=True)
        found.setdefault("convergence", []).append(panel)
    return found


def _objective_panel(selection: Selection, values: list[float]) -> panels.Panel:
    """A saved series may be of another loss than the run printed: one with a ridge, or without outliers."""
    final = values[-1] if selection.objective is None else selection.objective
    is_printed = math.isclose(values[-1], final, rel_tol=1e-6)
    return partial(
        panels.convergence,
        lines=_line(selection, values),
        measure="objective",
        axis_label=f"{'objective' if is_printed else 'stand-in'}, on training rows",
        remark=("" if is_printed else "the search minimised a stand-in;\n") + f"final objective {final:.8g}",
    )


def _line(selection: Selection, values: list[float]) -> dict[str, tuple[Sequence, Sequence]]:
    """A series starts at iteration 1, unless it also holds the value from before the first."""
    first = int(len(values) == selection.iterations)
    return {"": (range(first, first + len(values)), values)}


def model_panels(model: Model, lettering: Lettering) -> Panels:
    """A model's scores, and the convergence of each layer."""
    names, scores = model.ranked_features()
    places = [f"index {index}" for index in np.argsort(-model.feature_scores, kind="stable")]
    history = {key: np.array(values) for key, values in model.history.items()}
    layers = {f"layer {number:g}": history["layer"] == number for number in np.unique(history["layer"])}
    measures = (
        ("reconstruction", "reconstruction error", "share of variance, on training rows"),
        ("gamma", "γ", "γ, on training rows"),
    )
    curves: list[panels.Panel] = []
    for key, measure, label in measures:
        lines = {name: (history["step"][own], history[key][own]) for name, own in layers.items()}
        curves.append(partial(panels.convergence, lines=lines, measure=measure, axis_label=label))
    bars = partial(panels.scores, names=names, places=places, values=scores, lettering=lettering)
    return {"scores": [bars], "convergence": curves}


def row_panels(
    data: Dataset, missing: str | None, lettering: Lettering, model: Model | None = None
) -> Panels:
    """The rows, or what `model` makes of them, on their two principal axes."""
    held = data.x.nbytes if isinstance(data.x, np.ndarray) else 0
    cells = min(data.n_samples, _MOST_POINTS) * data.n_features
    has_room = fits_in_memory(held + _BYTES_A_LOADED_CELL * cells)
    if held and not has_room:
        data = replace(data, x=in_pieces(data.x, 8))  # so sampling and scaling copy a block at a time
    if data.n_samples > _MOST_POINTS:
        data = data.keep_rows(np.random.default_rng(0).permutation(data.n_samples) < _MOST_POINTS)
    if model is not None:
        from featsel.fsae.transform import transform

        data = transform(model, data, missing=missing)
    if has_room:
        data = replace(data, x=in_memory(data.x))  # or the sketch reads the file again at every step
    cleaned = usable_data(data, missing or MISSING[0])
    axes = sketch(scaled_matrix(cleaned, "center"), _SKETCH_RANK, seed=0)
    left, lengths, _ = np.linalg.svd(axes, full_matrices=False)
    points = np.pad(left * lengths, ((0, 0), (0, 1)))[:, :2]  # one column still makes a picture
    return {"embedding": _coloured(points, cleaned.data, lettering)}


def _coloured(points: np.ndarray, data: Dataset, lettering: Lettering) -> list[panels.Panel]:
    """One panel by class, or one for each numeric target."""
    if data.target is None or (targets := data.target.measurements) is None:
        codes, classes = data.classes()
        return [partial(panels.embedding, points=points, codes=codes, classes=classes, lettering=lettering)]
    by_value = partial(panels.embedding_by_value, points=points, lettering=lettering)
    return [
        partial(by_value, values=values, name=name, place=f"target #{number}")
        for number, (name, values) in enumerate(zip(data.label_columns(), targets.T, strict=True), 1)
    ]


def pixel_panels(
    content: Selection | Model, shape: tuple[int, int], order: Literal["C", "F"], data: Dataset | None
) -> Panels:
    """The scores as an image of this `shape` and pixel `order`, over the mean row of any `data`."""
    if isinstance(content, Selection):
        indices, width = content.indices, content.origin.features
        values = np.array([feature.score for feature in content.features])
    else:
        indices, values, width = np.arange(content.width), content.feature_scores, content.width
    if data is not None and data.n_features != width:
        raise FeatselError(f"{data.source} has {data.n_features:,} features, and the picture has {width:,}")
    if (size := math.prod(shape)) != width:
        raise FeatselError(
            f"--image-shape {shape[0]}x{shape[1]} has {size:,} pixels, but there are {width:,} features"
        )
    require_memory(64 * width, "the pixel map")  # matplotlib masks, scales and colours copies of it
    flat = np.full(width, np.nan)
    flat[indices] = values
    background = None if data is None else column_moments(data.x).mean.reshape(shape, order=order)
    return {"pixels": [partial(panels.pixels, image=flat.reshape(shape, order=order), background=background)]}


def figure(found: Panels, kinds: Sequence[str], source: str) -> Figure:
    """A figure of the panels of these kinds, or of all if none is named."""
    needs = {
        "pixels": "a selection or a model, and --image-shape",
        "embedding": "a model and --data, or the encoded rows",
    }
    for kind in kinds:
        if kind not in found:
            cure = f"it needs {needs[kind]}" if kind in needs else f"it has {', '.join(found)}"
            raise FeatselError(f"{source} has no {kind} to plot; {cure}")
    chosen = [panel for kind in dict.fromkeys(kinds or found) for panel in found[kind]]
    return panels.figure_of(chosen)
