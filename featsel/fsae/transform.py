"""Encoding rows with a trained FSAE. Apart from training, so that it starts without importing scipy."""

from dataclasses import replace
from functools import partial

import numpy as np

from featsel.compute.memory import strip_length
from featsel.data.categories import (
    Indicators,
    level_codes,
    numbers_of,
    with_categories,
    with_numbers,
    without_categories,
)
from featsel.data.dataset import Dataset
from featsel.data.gaps import settle_gaps
from featsel.data.matrix import Matrix, RowBlocks, is_sparse, to_dense
from featsel.data.scaling import log_counts
from featsel.errors import FeatselError, UsageError, counted, some_of
from featsel.fsae.model import Model
from featsel.fsae.solvers.projection import project
from featsel.linalg.matrices import spans

_MOST_LEVELS = 100  # of one category. Rarer ones are too rare to learn from, and are read as new levels

_PEAK_ROWS = 1000
_MANY_ROWS = 10
_MARGINS = 10, 2  # beyond the training rows' range, for a few rows and for many: one row may just be odd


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
    numbers, cause = numbers_of(_model_features(model, data, missing)), ""
    if model.are_counts:  # counts may come at any depth
        cause = "" if are_whole(numbers) else "it was trained on raw counts, and these are not whole numbers"
    elif model.peaks and len(peaks := _peaks(numbers)):
        (low, high), typical, margin = model.peaks, np.median(peaks), _MARGINS[len(peaks) >= _MANY_ROWS]
        if not low / margin <= typical <= high * margin:
            trained = f"{low:.3g} to {high:.3g} in training"
            cause = f"a row's largest value is typically {typical:.3g}, against {trained}"
    if cause:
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
        output[rows] = model.network.encode(inputs, layer)
    return output


def common_levels(data: Dataset) -> dict[int, list[str]]:
    """For each feature that is a category, by its index, the levels that get an indicator."""
    levels = {}
    for at, codes in level_codes(data).items():
        sizes = np.bincount(codes)
        common = np.argsort(-sizes, kind="stable")[: min(_MOST_LEVELS, np.count_nonzero(sizes))]
        levels[at] = [str(text) for text in data.levels[at][np.sort(common)]]
    return levels


def with_indicators(data: Dataset, levels: dict[int, list[str]]) -> Matrix:
    """The numbers, then an indicator for each of `levels`. Any other level is 0 in them all."""
    if not levels:
        return data.x
    features, codes = [], []
    for at, texts in levels.items():
        present = {str(text): code for code, text in enumerate(data.levels[at])}
        features += [at] * len(texts)
        codes += [present.get(text, -1) for text in texts]
    return Indicators(np.array(features), np.array(codes), shares=np.empty(0)).apply(data.x)


def peak_range(numbers: Matrix) -> tuple[float, float] | None:
    """The range of a row's largest absolute value, over all but the oddest rows."""
    peaks = _peaks(numbers)
    return (float(np.quantile(peaks, 0.01)), float(np.quantile(peaks, 0.99))) if len(peaks) else None


def are_whole(x: Matrix) -> bool:
    """Whether most values in the first rows, zeros aside, are whole numbers."""
    rows = (x.blocks[0].read() if isinstance(x, RowBlocks) else x)[:_MANY_ROWS]
    values = rows.data if is_sparse(rows) else rows.ravel()
    values = values[np.isfinite(values) & (values != 0)]
    return bool(2 * np.count_nonzero(values % 1) <= len(values))


def _peaks(numbers: Matrix) -> np.ndarray:
    """The largest absolute value of evenly spaced rows, less those that are empty."""
    rows = numbers[:: 1 + numbers.shape[0] // _PEAK_ROWS]
    if not rows.shape[1] or not rows.shape[0]:
        return np.empty(0)
    ends = [to_dense(end).astype(np.float64).ravel() for end in (rows.max(axis=1), rows.min(axis=1))]
    peaks = np.abs(ends).max(axis=0)
    return peaks[peaks > 0]
