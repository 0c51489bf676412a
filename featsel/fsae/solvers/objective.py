"""Eq. 9 for one layer, divided by the number of rows, and its gradient."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from featsel.linalg.matrices import squared_rows

if TYPE_CHECKING:
    from featsel.fsae.solvers.criterion import Criterion
    from featsel.linalg.scatter import Scatter


class Batch(NamedTuple):
    inputs: np.ndarray
    criterion: Criterion


class Guide(NamedTuple):
    """The selection term: λ/2 · tr(Hᵀ (L_w − γ L_b) H), over the selected units."""

    lam: float
    gamma: float
    selected: np.ndarray


@dataclass(frozen=True)
class AutoEncoder:
    activation: str
    encoder: np.ndarray
    bias: np.ndarray
    output_bias: np.ndarray
    decoder: np.ndarray | None = None
    """The weights of a sigmoid decoder. Without them it is linear, and tied to the encoder."""

    @property
    def parameters(self) -> list[np.ndarray]:
        shared = [self.encoder, self.bias, self.output_bias]
        return shared if self.decoder is None else [*shared, self.decoder]

    def copy(self) -> AutoEncoder:
        return AutoEncoder(self.activation, *(each.copy() for each in self.parameters))

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        return activate(inputs, self.encoder, self.bias, self.activation)

    def decode(self, hidden: np.ndarray) -> np.ndarray:
        if self.decoder is not None:
            return activate(hidden, self.decoder, self.output_bias, "sigmoid")
        return hidden @ self.encoder.T + self.output_bias

    def squared_error(self, hidden: np.ndarray, inputs: np.ndarray) -> float:
        """Of the reconstruction, per row."""
        return float(squared_rows(self.decode(hidden) - inputs).mean(dtype=np.float64))


def activate(inputs: np.ndarray, weights: np.ndarray, bias: np.ndarray, activation: str) -> np.ndarray:
    values = inputs @ weights
    values += bias
    if activation == "tanh":
        return np.tanh(values, out=values)
    return 0.5 + 0.5 * np.tanh(0.5 * values)  # the sigmoid, in a form that cannot overflow


def slope(values: np.ndarray, activation: str) -> np.ndarray:
    """The activation's derivative, from its values."""
    return 1 - values * values if activation == "tanh" else values * (1 - values)


def objective(squared_error: float, scatter: Scatter, guide: Guide) -> float:
    differences = scatter.within - guide.gamma * scatter.between
    return (squared_error + guide.lam * float(differences[guide.selected].sum())) / 2


def gradient(coder: AutoEncoder, batch: Batch, guide: Guide) -> list[np.ndarray]:
    """Of the objective, for each of `coder.parameters`."""
    inputs, criterion = batch
    hidden = coder.encode(inputs)
    rebuilt = coder.decode(hidden)
    at_output = rebuilt - inputs
    if coder.decoder is not None:
        at_output *= slope(rebuilt, "sigmoid")
    at_hidden = at_output @ (coder.encoder if coder.decoder is None else coder.decoder.T)
    if guide.lam:
        chosen = hidden.take(guide.selected, axis=1)
        pull = criterion.within(chosen) - guide.gamma * criterion.between(chosen)
        at_hidden[:, guide.selected] += guide.lam * pull
    at_hidden *= slope(hidden, coder.activation)
    sums = [inputs.T @ at_hidden, at_hidden.sum(axis=0), at_output.sum(axis=0)]
    if coder.decoder is None:
        sums[0] += at_output.T @ hidden
    else:
        sums.append(hidden.T @ at_output)
    return [each / len(inputs) for each in sums]
