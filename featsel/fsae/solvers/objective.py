"""Eq. 9 for one layer of the paper's recipe, divided by the number of rows, and its gradient."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featsel.fsae.solvers.criterion import Criterion
from featsel.fsae.solvers.network import activate, slope
from featsel.linalg.matrices import squared_rows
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
    """A sigmoid encoder and a sigmoid decoder."""

    encoder: np.ndarray
    bias: np.ndarray
    output_bias: np.ndarray
    decoder: np.ndarray

    @property
    def parameters(self) -> list[np.ndarray]:
        return [self.encoder, self.bias, self.output_bias, self.decoder]

    def copy(self) -> AutoEncoder:
        return AutoEncoder(*(each.copy() for each in self.parameters))

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        return activate(inputs, self.encoder, self.bias, "sigmoid")

    def decode(self, hidden: np.ndarray) -> np.ndarray:
        return activate(hidden, self.decoder, self.output_bias, "sigmoid")

    def squared_error(self, hidden: np.ndarray, inputs: np.ndarray) -> float:
        """Of the reconstruction, per row."""
        return float(squared_rows(self.decode(hidden) - inputs).mean(dtype=np.float64))


def objective(squared_error: float, scatter: Scatter, guide: Guide) -> float:
    differences = scatter.within - guide.gamma * scatter.between
    return (squared_error + guide.lam * float(differences[guide.selected].sum())) / 2


def gradient(coder: AutoEncoder, batch: Batch, guide: Guide) -> list[np.ndarray]:
    """Of the objective, for each of `coder.parameters`."""
    inputs, criterion = batch
    hidden = coder.encode(inputs)
    rebuilt = coder.decode(hidden)
    at_output = (rebuilt - inputs) * slope(rebuilt, "sigmoid")
    at_hidden = at_output @ coder.decoder.T
    if guide.lam:
        chosen = hidden.take(guide.selected, axis=1)
        pull = criterion.within(chosen) - guide.gamma * criterion.between(chosen)
        at_hidden[:, guide.selected] += guide.lam * pull
    at_hidden *= slope(hidden, "sigmoid") / len(inputs)
    at_output /= len(inputs)
    return [inputs.T @ at_hidden, at_hidden.sum(axis=0), at_output.sum(axis=0), hidden.T @ at_output]
