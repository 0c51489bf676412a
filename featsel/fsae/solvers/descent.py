"""What the training loops share: Adam, the checkpoints that they report, and their one failure."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

_MOMENTUM = 0.9
_MEMORY = 0.99


class Diverged(ArithmeticError):
    """Training did not stay finite."""


class Checkpoint(NamedTuple):
    step: int
    reconstruction: float
    """The squared error, as a share of the inputs' variance."""
    gamma: float


Watch = Callable[[int, Checkpoint], None]
"""Called with the layer's number. Steps of pre-training count up to 0 from below."""


class Adam:
    def __init__(self, parameters: Sequence[np.ndarray]) -> None:
        self.parameters, self.age = parameters, 0
        self.sums = [np.zeros_like(each) for each in parameters]
        self.squares = [np.full_like(each, 1e-16) for each in parameters]

    def move(self, gradients: Sequence[np.ndarray], rate: float) -> None:
        """One step, in place. The gradients serve as scratch space: allocation would double the time."""
        self.age += 1
        unbiased = (1 - _MOMENTUM) / (1 - _MOMENTUM**self.age)
        unbiased *= ((1 - _MEMORY**self.age) / (1 - _MEMORY)) ** 0.5
        for values, total, square, change in zip(
            self.parameters, self.sums, self.squares, gradients, strict=True
        ):
            total *= _MOMENTUM
            total += change
            square *= _MEMORY
            square += np.square(change, out=change)
            np.divide(total, np.sqrt(square, out=change), out=change)
            change *= rate * unbiased
            values -= change
            if self.age % 100 == 0:  # an idle unit's sums would decay into subnormal numbers, which are slow
                total[np.abs(total) < 1e-20] = 0
                np.maximum(square, 1e-16, out=square)
