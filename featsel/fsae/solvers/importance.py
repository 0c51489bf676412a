"""How much each column feeds the part of the output that follows the label."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.compute.memory import strip_length
from featsel.fsae.model import Network
from featsel.fsae.solvers.labels import Labels
from featsel.fsae.solvers.network import encode, input_gradient
from featsel.linalg.matrices import ALL, Dense, Sparse, dot_columns, spans
from featsel.linalg.scatter import class_means


def column_importance(
    network: Network,
    x: Dense | Sparse,
    basis: np.ndarray | None,
    inputs: np.ndarray,
    labels: Labels | None,
) -> np.ndarray:
    """For each of the centred columns `x`, a score from 0 up.

    Each row has a gradient: the change in its columns that takes its output furthest towards the mean
    of its class, or of its range of the target. The score is the squared correlation of a column with
    that gradient, in which the column's variance has no part. Without labels the gradient leads away
    from the mean of all, and the score is the spread of the column times that of the gradient.
    """
    output = encode(replace(network, unit_rows=False), inputs)
    output -= output.mean(axis=0)
    pull = output if labels is None else _means_of_strata(output, labels.strata)
    gradients = input_gradient(network, inputs, pull).astype(np.float64)
    if basis is None:
        products, squares = dot_columns(x.columns(ALL), gradients), dot_columns(gradients, gradients)
    else:
        products, squares, gram = np.empty(len(basis)), np.empty(len(basis)), gradients.T @ gradients
        for strip in spans(len(basis), strip_length(8 * basis.shape[1])):
            axes = basis[strip].T
            products[strip] = dot_columns(x.cross(gradients, strip), axes)
            squares[strip] = dot_columns(gram @ axes, axes)
    sizes = np.maximum(squares * x.column_squares(), 0)
    if labels is None:
        return np.sqrt(sizes)
    return np.divide(np.maximum(products, 0) ** 2, sizes, out=np.zeros_like(sizes), where=sizes > 0)


def _means_of_strata(output: np.ndarray, strata: np.ndarray) -> np.ndarray:
    offsets = class_means(Dense(output), strata)[2].astype(np.float32)
    return offsets[strata] * (strata >= 0)[:, None]
