"""A trained FSAE: how rows are prepared, the layers that encode them, and how it came about."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from featsel.data.dataset import placeholder_name
from featsel.data.scaling import Scaling, to_unit_rows

ACTIVATIONS = ("relu", "sigmoid", "tanh")  # tanh is found only in models of version 1


@dataclass(frozen=True)
class Projection:
    """A row x enters the first layer as scaling(x) @ basis − center, or as scaling(x) with no basis."""

    scaling: Scaling
    basis: np.ndarray | None = None
    center: np.ndarray | None = None

    @property
    def width(self) -> int:
        """The number of inputs."""
        return len(self.scaling.factor) if self.basis is None else self.basis.shape[1]


@dataclass(frozen=True)
class Layer:
    """A layer of units, activation(inputs @ weights + bias). It puts out (selected − center) × gain."""

    weights: np.ndarray
    bias: np.ndarray
    selected: np.ndarray
    """The indices of the selected units, best first."""
    scores: np.ndarray
    """γ bⱼ − wⱼ for every unit."""
    center: np.ndarray
    gain: np.ndarray
    linear: int = 0
    """How many units, from the first, have no activation."""


@dataclass(frozen=True)
class Network:
    """The trained layers of an encoder."""

    layers: tuple[Layer, ...]
    activation: str
    feeds_all_units: bool
    """Whether a layer reads every unit of the last, or only the selected ones."""
    unit_rows: bool
    """Whether each row of the output is scaled to length 1."""

    def _activations(self, inputs: np.ndarray) -> Iterator[tuple[Layer, np.ndarray]]:
        for layer in self.layers:
            hidden = activate(inputs, layer.weights, layer.bias, self.activation, layer.linear)
            yield layer, hidden
            inputs = hidden if self.feeds_all_units else hidden.take(layer.selected, axis=1)

    def encode(self, inputs: np.ndarray, only_layer: int | None = None) -> np.ndarray:
        """The selected units of every layer side by side, or of one layer, counted from 1."""
        parts = [
            (hidden.take(layer.selected, axis=1) - layer.center) * layer.gain
            for number, (layer, hidden) in enumerate(self._activations(inputs), 1)
            if only_layer in (None, number)
        ]
        return to_unit_rows(np.hstack(parts)) if self.unit_rows else np.hstack(parts)

    def input_gradient(self, inputs: np.ndarray, at_output: np.ndarray) -> np.ndarray:
        """The gradient of Σ at_output ∘ output at each row of `inputs`, before any `unit_rows`."""
        above = np.zeros((len(inputs), 1), inputs.dtype)
        for layer, hidden in reversed(list(self._activations(inputs))):
            at_output, own = np.split(at_output, [-len(layer.selected)], axis=1)
            at_hidden = np.zeros_like(hidden)
            at_hidden[:, layer.selected] = own * layer.gain
            at_hidden[:, slice(None) if self.feeds_all_units else layer.selected] += above
            above = (at_hidden * slope(hidden, self.activation, layer.linear)) @ layer.weights.T
        return above


@dataclass(frozen=True)
class Model:
    """All that `fsae transform` needs, with the settings and the history of the training run."""

    projection: Projection
    network: Network
    names: list[str] | None
    """The names of the features that it reads, where the training file named them."""
    indices: np.ndarray
    """Where those features were among the `width` of the training file."""
    width: int
    fill: np.ndarray | None
    """What a gap becomes, if it was trained with --missing keep, mean or median."""
    feature_scores: np.ndarray
    """How much each of the `width` features feeds the part of the output that follows the label.

    They add up to 1."""
    samples: int
    params: dict[str, Any]
    """Every setting as it was used, whether given or chosen."""
    chosen: tuple[str, ...]
    """The keys of `params` that training chose."""
    history: dict[str, list[float]]
    """Series of one length: `layer`, `step`, `reconstruction` and `gamma`."""
    notes: tuple[str, ...] = ()
    roles: dict[str, str] = field(default_factory=dict)
    """The names of the training file's label and ID."""
    row_total: float | None = None
    """Under log-counts, what each row is made to sum to before its logarithms are taken."""
    levels: dict[int, list[str]] = field(default_factory=dict)
    """The levels of each category, by its place among the features read. Categories come last."""
    peaks: tuple[float, float] | None = None
    """The range in which the largest value of a training row lay."""
    are_counts: bool = False
    """Whether it takes the logarithms of counts, and was trained on whole numbers."""
    held_out: dict[str, Any] = field(default_factory=dict)
    """`measure`, `rows`, and the scores of the `output` of a trial run and of the `raw` columns."""

    def categories(self) -> list[str]:
        """The names of the features that are categories."""
        return [self.names[at] for at in self.levels] if self.names else []

    def output_names(self, only_layer: int | None = None) -> list[str]:
        """The names of the output columns, such as h2_17 for the unit at index 17 of the second layer."""
        return [
            f"h{number}_{unit}"
            for number, layer in enumerate(self.network.layers, 1)
            for unit in layer.selected.tolist()
            if only_layer in (None, number)
        ]

    def ranked_features(self, most: int | None = None) -> tuple[list[str], list[float]]:
        """The names and scores of the training file's features, best first."""
        named = dict(zip(self.indices.tolist(), self.names or (), strict=False))
        order = np.argsort(-self.feature_scores, kind="stable")[:most].tolist()
        names = [named.get(index, placeholder_name(index)) for index in order]
        return names, self.feature_scores[order].tolist()

    def summary(self) -> dict[str, Any]:
        """What `featsel inspect` shows of the model."""
        last_place = {int(number): place for place, number in enumerate(self.history["layer"])}
        return {
            "method": "fsae",
            "samples": self.samples,
            "features": len(self.indices),
            "outputs": len(self.output_names()),
            "params": self.params,
            "chosen": list(self.chosen),
            **({"held_out": self.held_out} if self.held_out else {}),
            "layers": [
                {
                    "inputs": layer.weights.shape[0],
                    "units": layer.weights.shape[1],
                    "selected": len(layer.selected),
                    "reconstruction": self.history["reconstruction"][last_place[number]],
                    "gamma": self.history["gamma"][last_place[number]],
                }
                for number, layer in enumerate(self.network.layers, 1)
            ],
            "top_features": self.ranked_features(10)[0],
            "notes": list(self.notes),
        }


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


def indicator_count(levels: dict[int, list[str]]) -> int:
    """How many columns of 0 and 1 these categories become."""
    return sum(map(len, levels.values()))
