"""What trained layers compute: the output, and how much each input feeds it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from featsel.data.scaling import to_unit_rows
from featsel.fsae.model import Layer, Network
from featsel.fsae.solvers.objective import activate, slope
from featsel.linalg.matrices import spans, squared_rows


def _activations(network: Network, inputs: np.ndarray) -> Iterator[tuple[Layer, np.ndarray]]:
    for layer in network.layers:
        hidden = activate(inputs, layer.weights, layer.bias, network.activation)
        yield layer, hidden
        inputs = _passed_on(network, layer, hidden)


def _passed_on(network: Network, layer: Layer, units: np.ndarray) -> np.ndarray:
    return units if network.feeds_all_units else units.take(layer.selected, axis=1)


def next_inputs(network: Network, inputs: np.ndarray) -> np.ndarray:
    """What a layer on top of `network` would read."""
    for layer, hidden in _activations(network, inputs):
        inputs = _passed_on(network, layer, hidden)
    return inputs


def encode(network: Network, inputs: np.ndarray, only_layer: int | None = None) -> np.ndarray:
    """The selected units of every layer side by side, or of one layer, counted from 1."""
    parts = [
        (hidden.take(layer.selected, axis=1) - layer.center) * layer.gain
        for number, (layer, hidden) in enumerate(_activations(network, inputs), 1)
        if only_layer in (None, number)
    ]
    return to_unit_rows(np.hstack(parts)) if network.unit_rows else np.hstack(parts)


def sensitivities(network: Network, inputs: np.ndarray, basis: np.ndarray | None) -> np.ndarray:
    """For each scaled column, the length of the output's derivative, with each unit at its mean slope."""
    slopes = [slope(hidden, network.activation).mean(axis=0) for _, hidden in _activations(network, inputs)]
    lengths = np.zeros(inputs.shape[1] if basis is None else len(basis))
    for strip in spans(len(lengths), 4096):
        reach = None if basis is None else basis[strip]
        for layer, mean_slope in zip(network.layers, slopes, strict=True):
            reach = (layer.weights[strip] if reach is None else reach @ layer.weights) * mean_slope
            lengths[strip] += squared_rows(reach[:, layer.selected] * layer.gain)
            reach = _passed_on(network, layer, reach)
    return np.sqrt(lengths)
