"""Encoding rows with a trained FSAE. Apart from training, so that it starts without importing scipy."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from featsel.data.blocks import RowBlocks
from featsel.data.counts import log_counts
from featsel.data.dataset import Dataset
from featsel.data.gaps import settle_gaps
from featsel.data.matrix import Matrix
from featsel.errors import UsageError, counted
from featsel.fsae.model import Model
from featsel.fsae.solvers.network import encode
from featsel.fsae.solvers.projection import project
from featsel.linalg.matrices import spans


def transform(model: Model, data: Dataset, missing: str | None = None, layer: int | None = None) -> Dataset:
    """The selected units for each row of `data`, from every layer or from one, counted from 1."""
    depth = len(model.network.layers)
    if layer is not None and not 1 <= layer <= depth:
        raise UsageError(f"--layer is {layer}, but the model has {counted(depth, 'layer')}")
    data = data.with_roles(model.roles)
    found = data.match(model.names, model.indices, model.width, "the model")
    if not np.array_equal(found, np.arange(data.n_features)):
        data = data.keep_features(found)
    data, names = settle_gaps(data, missing, model.fill), model.output_names(layer)
    encoder = partial(_encode_rows, model, layer)
    x = data.x.then(encoder, len(names)) if isinstance(data.x, RowBlocks) else encoder(data.x)
    return replace(data, x=x, names=names, columns=None, lines=None, transposed=False)


def _encode_rows(model: Model, layer: int | None, x: Matrix) -> np.ndarray:
    if model.row_total is not None:
        x = log_counts(x, model.row_total)
    output = np.empty((x.shape[0], len(model.output_names(layer))), np.float32)
    widest = max(max(each.weights.shape) for each in model.network.layers)
    for rows in spans(len(output), max(16, 2**21 // widest)):
        output[rows] = encode(model.network, project(model.projection, x[rows]), layer)
    return output
