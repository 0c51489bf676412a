"""What trained layers compute: the output, and its gradient at the inputs."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from featsel.data.scaling import to_unit_rows
from featsel.fsae.model import Layer, Network

ACTIVATIONS = ("relu", "sigmoid", "tanh")  # tanh is found only in models of version 1


def activate(
    inputs: np.ndarray, weights: np.ndarray, bias: np.ndarray, activation: str, linear: int = 0
) -> np.ndarray:
    """The units of a layer. Under relu the first `linear` of them have no activation."""
    values = inputs @ weights
    values += bias
    if activation == "relu":
        return np.maximum(values, _floors(values, linear), out=values)
    if activation == "tanh":
        return np.tanh(values, out=values)
    return 0.5 + 0.5 * np.tanh(0.5 * values)  # the sigmoid, in a form that cannot overflow


def slope(values: np.ndarray, activation: str, linear: int = 0) -> np.ndarray:
    """The derivative of relu or the sigmoid, from its values."""
    return values > _floors(values, linear) if activation == "relu" else values * (1 - values)


def _floors(values: np.ndarray, linear: int) -> np.ndarray:
    floors = np.zeros(values.shape[1], values.dtype)
    floors[:linear] = -np.inf
    return floors


def _activations(network: Network, inputs: np.ndarray) -> Iterator[tuple[Layer, np.ndarray]]:
    for layer in network.layers:
        hidden = activate(inputs, layer.weights, layer.bias, network.activation, layer.linear)
        yield layer, hidden
        inputs = hidden if network.feeds_all_units else hidden.take(layer.selected, axis=1)


def encode(network: Network, inputs: np.ndarray, only_layer: int | None = None) -> np.ndarray:
    """The selected units of every layer side by side, or of one layer, counted from 1."""
    parts = [
        (hidden.take(layer.selected, axis=1) - layer.center) * layer.gain
        for number, (layer, hidden) in enumerate(_activations(network, inputs), 1)
        if only_layer in (None, number)
    ]
    return to_unit_rows(np.hstack(parts)) if network.unit_rows else np.hstack(parts)


def input_gradient(network: Network, inputs: np.ndarray, at_output: np.ndarray) -> np.ndarray:
    """Of Σ at_output ∘ output, for each row of `inputs`, with the output taken before any `unit_rows`."""
    above = None
    for layer, hidden in reversed(list(_activations(network, inputs))):
        at_output, own = np.split(at_output, [-len(layer.selected)], axis=1)
        at_hidden = np.zeros_like(hidden)
        at_hidden[:, layer.selected] = own * layer.gain
        if above is not None:
            at_hidden[:, slice(None) if network.feeds_all_units else layer.selected] += above
        above = (at_hidden * slope(hidden, network.activation, layer.linear)) @ layer.weights.T
    assert above is not None
    return above
