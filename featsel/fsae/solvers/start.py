"""Where training starts: at random, or at the solution of the layer's linear form."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from featsel.fsae.solvers.objective import AutoEncoder, Batch
from featsel.linalg.low_rank import leading_eigenvectors

_FLAT = 1e-6  # a direction with less than this share of the variance is float32 rounding
_NEAR = 4


class Start(NamedTuple):
    strictness: float | None
    """γ, as a share of the inputs' own ratio. None starts at the plain auto-encoder's optimum."""
    blends_all: bool
    """Units beyond the rank blend all directions, so that none is lost, or only a few of like merit."""


class Spread(NamedTuple):
    """The principal axes of a layer's inputs, and the scatter matrices along them."""

    axes: np.ndarray
    variances: np.ndarray
    within: np.ndarray
    between: np.ndarray


def principal_axes(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The directions in which the rows vary, and the variance along each, largest first."""
    centered = inputs - inputs.mean(axis=0)
    axes, variances = leading_eigenvectors(centered.T @ centered / len(inputs), inputs.shape[1], _FLAT)
    return np.ascontiguousarray(axes), variances


def measure_spread(batch: Batch, axes: np.ndarray, variances: np.ndarray) -> Spread:
    along = batch.inputs @ axes
    within, between = batch.criterion.within(along), batch.criterion.between(along)
    return Spread(axes, variances, along.T @ within, along.T @ between)


def linear_start(spread: Spread, units: int, kept: int, start: Start, seed: int) -> AutoEncoder:
    """Tied weights that solve Eq. 9 for centred inputs, where tanh is close to the identity.

    Any orthonormal basis then reconstructs as well as another, so the units to be kept take the top
    eigenvectors of γ S_b − S_w, and the others take the principal axes of what is left.
    """
    rank = len(spread.variances)
    directions = np.eye(rank, dtype=spread.axes.dtype)
    if start.strictness is not None:
        gamma = start.strictness * np.trace(spread.within) / (np.trace(spread.between) or 1)
        directions = np.linalg.eigh(max(gamma, _FLAT) * spread.between - spread.within)[1][:, ::-1]
        if kept < units < rank:
            rest = directions[:, kept:]
            rest = rest @ np.linalg.eigh(rest.T * spread.variances @ rest)[1][:, ::-1]
            directions = np.hstack([directions[:, :kept], rest])
    encoder = _widen(spread.axes @ directions, units, start.blends_all, seed)
    return AutoEncoder("tanh", encoder, np.zeros(units, encoder.dtype), np.zeros(len(encoder), encoder.dtype))


def _widen(basis: np.ndarray, units: int, blends_all: bool, seed: int) -> np.ndarray:
    """`units` columns: the basis, then turned copies of it, scaled so that together they reconstruct."""
    width, rank = basis.shape
    if units <= rank:
        return np.ascontiguousarray(basis[:, :units])
    group = rank if blends_all else min(rank, _NEAR)
    groups, copies = rank // group, -(-units // rank)
    turns = _turns((copies - 1, groups, group, group), seed).astype(basis.dtype)
    grouped = basis[:, : groups * group].reshape(width, groups, group).transpose(1, 0, 2)
    turned = [np.hstack([*(grouped @ turn), basis[:, groups * group :]]) for turn in turns]
    return np.hstack([basis, *turned])[:, :units] / (units / rank) ** 0.5


@lru_cache(4)  # the search asks for the same ones for every candidate
def _turns(shape: tuple[int, ...], seed: int) -> np.ndarray:
    return np.linalg.qr(np.random.default_rng(seed).standard_normal(shape))[0]


def random_start(inputs: np.ndarray, units: int, random: np.random.Generator) -> AutoEncoder:
    """Untied sigmoid layers with Glorot's weights, and biases that start the output at the mean row."""
    width, mean = inputs.shape[1], inputs.mean(axis=0)
    encoder = random.standard_normal((width, units), np.float32) * (2 / (width + units)) ** 0.5
    inside = np.clip(mean, 0.01, 0.99)
    output_bias = np.log(inside / (1 - inside)) - encoder.sum(axis=1) / 2
    return AutoEncoder("sigmoid", encoder, -mean @ encoder, output_bias, encoder.T.copy())
