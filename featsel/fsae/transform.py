"""Encoding rows with a trained FSAE. Apart from training, so that it starts without importing scipy."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from featsel.compute.memory import strip_length
from featsel.data.categories import numbers_of, with_categories, with_numbers, without_categories
from featsel.data.dataset import Dataset
from featsel.data.gaps import settle_gaps
from featsel.data.matrix import Matrix, RowBlocks
from featsel.data.scaling import log_counts
from featsel.errors import FeatselError, UsageError, counted, some_of
from featsel.fsae.columns import with_indicators
from featsel.fsae.magnitude import scale_mismatch
from featsel.fsae.model import Model
from featsel.fsae.solvers.network import encode
from featsel.fsae.solvers.projection import project
from featsel.linalg.matrices import spans


def transform(model: Model, data: Dataset, missing: str | None = None, layer: int | None = None) -> Dataset:
    """The selected units for each row of `data`, from every layer or from one, counted from 1."""
    depth = len(model.network.layers)
    if layer is not None and not 1 <= layer <= depth:
        raise UsageError(f"--layer is {layer}, but the model has {counted(depth, 'layer')}")
    data, names = _model_features(model, data, missing), model.output_names(layer)
    if model.row_total is not None:
        data = with_numbers(data, log_counts(numbers_of(data), model.row_total))
    columns, encoder = with_indicators(data, model.levels), partial(_encode_rows, model, layer)
    x = columns.then(encoder, len(names)) if isinstance(columns, RowBlocks) else encoder(columns)
    return replace(
        data, x=x, names=names, columns=None, lines=None, transposed=False, levels={}, annotations={}
    )


def check_scale(model: Model, data: Dataset, missing: str | None, cure: str) -> None:
    """Refuse rows, held in memory, that are plainly on another scale than the training rows."""
    numbers = numbers_of(_model_features(model, data, missing))
    if cause := scale_mismatch(numbers, model.peaks, model.are_counts):
        raise FeatselError(
            f"{data.source} is not on the model's scale: {cause}; "
            f"prepare it as the training data was, or {cure}"
        )


def _model_features(model: Model, data: Dataset, missing: str | None) -> Dataset:
    """The features that the model reads, in its order and without gaps."""
    data, categories = without_categories(data.with_roles(model.roles)), model.categories()
    if absent := [name for name in categories if name not in data.carried]:
        raise FeatselError(f"{data.source} lacks categories that the model needs: {some_of(absent)}")
    data = with_categories(data, categories)
    found = data.match(model.names, model.indices, model.width, "the model")
    if not np.array_equal(found, np.arange(data.n_features)):
        data = data.keep_features(found)
    return settle_gaps(data, missing, model.fill)


def _encode_rows(model: Model, layer: int | None, x: Matrix) -> np.ndarray:
    output = np.empty((x.shape[0], len(model.output_names(layer))), np.float32)
    widest = max(max(each.weights.shape) for each in model.network.layers)
    for rows in spans(len(output), strip_length(8 * widest)):
        # In float32 the rounding of a row would depend on its place among the others.
        inputs = project(model.projection, x[rows]).astype(np.float64)
        output[rows] = encode(model.network, inputs, layer)
    return output
