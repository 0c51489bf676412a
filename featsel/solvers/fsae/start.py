"""Where training starts: at random, or at the solution of the layer's linear form."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from featsel.solvers.fsae.objective import AutoEncoder, Batch

_FLAT = 1e-6  # a direction with less than this share of the variance is float32 rounding


class Spread(NamedTuple):
    """The principal axes of a layer's inputs, and the scatter matrices along them."""

    axes: np.ndarray
    variances: np.ndarray
    within: np.ndarray
    between: np.ndarray


def principal_axes(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The directions in which the rows vary, and the variance along each, largest first."""
    centered = inputs - inputs.mean(axis=0)
    variances, axes = np.linalg.eigh(centered.T @ centered / len(inputs))
    count = max(1, np.count_nonzero(variances > _FLAT * variances.sum()))
    return np.ascontiguousarray(axes[:, ::-1][:, :count]), variances[::-1][:count]


def measure_spread(batch: Batch, axes: np.ndarray, variances: np.ndarray) -> Spread:
    along = batch.inputs @ axes
    within, between = batch.criterion.within(along), batch.criterion.between(along)
    return Spread(axes, variances, along.T @ within, along.T @ between)


def linear_start(spread: Spread, units: int, kept: int, strictness: float | None) -> AutoEncoder:
    """Tied weights that solve Eq. 9 for centred inputs, where tanh is close to the identity.

    Any orthonormal basis then reconstructs as well as another, so the units to be kept take the top
    eigenvectors of γ S_b − S_w and the others take the principal axes of what is left. γ is
    `strictness` times the ratio of the inputs. With None all units are principal axes, which is the
    plain auto-encoder's optimum. Units beyond the rank repeat directions, and share their length.
    """
    rank = len(spread.variances)
    directions = np.eye(rank, dtype=spread.axes.dtype)
    if strictness is not None:
        gamma = strictness * np.trace(spread.within) / (np.trace(spread.between) or 1)
        directions = np.linalg.eigh(max(gamma, _FLAT) * spread.between - spread.within)[1][:, ::-1]
        if kept < rank and units < rank:
            rest = directions[:, kept:]
            rest = rest @ np.linalg.eigh(rest.T * spread.variances @ rest)[1][:, ::-1]
            directions = np.hstack([directions[:, :kept], rest])
    which = np.arange(units) % rank
    encoder = (spread.axes @ directions)[:, which] / np.sqrt(np.bincount(which)[which], dtype=np.float32)
    zeros = np.zeros(units, encoder.dtype), np.zeros(len(encoder), encoder.dtype)
    return AutoEncoder("tanh", np.ascontiguousarray(encoder), *zeros)


def random_start(inputs: np.ndarray, units: int, random: np.random.Generator) -> AutoEncoder:
    """Untied sigmoid layers with Glorot's weights, and biases that start the output at the mean row."""
    width, mean = inputs.shape[1], inputs.mean(axis=0)
    encoder = random.standard_normal((width, units), np.float32) * (2 / (width + units)) ** 0.5
    inside = np.clip(mean, 0.01, 0.99)
    output_bias = np.log(inside / (1 - inside)) - encoder.sum(axis=1) / 2
    return AutoEncoder("sigmoid", encoder, -mean @ encoder, output_bias, encoder.T.copy())
