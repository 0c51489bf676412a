"""The objective of the tuned recipe on one batch, and its gradient.

    Σ over layers  c/2 ‖clean inputs − units @ decoder‖²  −  λ Σᵢ log Σⱼ aᵢⱼ pᵢⱼ

aᵢⱼ says how alike rows i and j should be. pᵢⱼ is the chance that i picks j as its neighbour: a softmax of
−distance² between their selected units H, as rows of length about 1. The gradient of that term at H is
(L_w − L_b) H, as in Eq. 9, on graphs with weights aᵢⱼ pᵢⱼ and pᵢⱼ that follow the units as they learn.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featsel.fsae.solvers.network import activate, slope
from featsel.linalg.matrices import squared_rows

SOFT_LENGTH = 0.1  # added to a row's squared length, so that an output of one unit is more than its sign
RECONSTRUCTION = 3.0, 0.2  # c times the inputs, for the first layer and for those above, which are narrower
REBUILT_SHARE = 4  # one row in so many is reconstructed, which nearly halves a step's products


@dataclass(frozen=True)
class Coder:
    """Layers that each read all units of the one below, and each have a linear decoder."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    decoders: list[np.ndarray]
    linear: list[int]
    """How many units of each layer, from the first, have no activation. The others are ReLU."""

    @property
    def parameters(self) -> list[np.ndarray]:
        return [*self.weights, *self.biases, *self.decoders]

    def encode(self, inputs: np.ndarray) -> list[np.ndarray]:
        units = []
        for weights, bias, linear in zip(self.weights, self.biases, self.linear, strict=True):
            units.append(inputs := activate(inputs, weights, bias, "relu", linear))
        return units


class Pull(NamedTuple):
    """The selection term."""

    lam: float
    gains: list[np.ndarray]
    """For the selected units of each layer, which are its first."""
    sharpness: float

    def gather(self, hidden: list[np.ndarray]) -> np.ndarray:
        return np.hstack([each[:, : len(gain)] * gain for each, gain in zip(hidden, self.gains, strict=True)])


class Step(NamedTuple):
    noisy: np.ndarray
    clean: np.ndarray
    affinity: np.ndarray
    """Among the leading rows. Those after them have no label."""
    pulls_all: bool
    """Whether a row is drawn to all rows like it, with −Σⱼ aᵢⱼ log pᵢⱼ / Σⱼ aᵢⱼ, or to the nearest."""


def joint_gradient(coder: Coder, step: Step, pull: Pull) -> list[np.ndarray]:
    """For each of `coder.parameters`."""
    hidden, labelled = coder.encode(step.noisy), len(step.affinity)
    at_output = pull.gather(hidden)[:labelled]
    at_output = (
        _neighbor_gradient(at_output, step, pull.sharpness) if pull.lam and labelled > 1 else 0 * at_output
    )
    rebuilt = slice(-max(1, len(step.clean) // REBUILT_SHARE), None)
    gradients, at_units = [], np.zeros_like(hidden[-1])
    for layer in reversed(range(len(hidden))):
        units, decoder, gains = hidden[layer], coder.decoders[layer], pull.gains[layer]
        weight = RECONSTRUCTION[layer > 0] * REBUILT_SHARE / step.clean.shape[1]
        error = weight * (units[rebuilt] @ decoder - step.clean[rebuilt])
        at_units[rebuilt] += error @ decoder.T
        below_count = at_output.shape[1] - len(gains)
        at_units[:labelled, : len(gains)] += at_output[:, below_count:] * (pull.lam * gains)
        at_output = at_output[:, :below_count]
        at_units *= slope(units, "relu", coder.linear[layer])
        below = hidden[layer - 1] if layer else step.noisy
        gradients.append((below.T @ at_units, at_units.sum(axis=0), units[rebuilt].T @ error))
        if layer:
            at_units = at_units @ coder.weights[layer].T
    return [each for kind in zip(*reversed(gradients), strict=True) for each in kind]


def _neighbor_gradient(output: np.ndarray, step: Step, sharpness: float) -> np.ndarray:
    lengths = np.sqrt(squared_rows(output) + SOFT_LENGTH)[:, None]
    points = output / lengths
    # Every distance is under 2, so these exponentials stay within float32 without a shift.
    picks = (points * sharpness) @ points.T
    picks -= sharpness / 2 * (squared_rows(points) + 1)
    np.exp(picks, out=picks)
    np.fill_diagonal(picks, 0)
    alike = step.affinity.astype(picks.dtype) if step.pulls_all else picks * step.affinity
    np.fill_diagonal(alike, 0)
    totals = alike.sum(axis=1, keepdims=True)
    alike /= totals + 1e-30
    picks *= (totals > 0) / picks.sum(axis=1, keepdims=True)
    alike -= picks
    # Each row of these weights sums to zero, so the Laplacian's degrees are the column sums alone.
    at_points = alike.sum(axis=0)[:, None] * points - alike @ points - alike.T @ points
    at_points -= points * np.einsum("ij,ij->i", at_points, points)[:, None]
    return at_points * (sharpness / lengths)
