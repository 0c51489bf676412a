"""Two ways to turn gradients into steps. Both change an auto-encoder in place."""

from __future__ import annotations

import numpy as np

from featsel.fsae.solvers.objective import AutoEncoder

_MOMENTUM = 0.9
_ADAM_RATE = 0.003
_ADAM_MEMORY = 0.99


class _Descent:
    def __init__(self, coder: AutoEncoder, rate: float) -> None:
        self.parameters, self.rate = coder.parameters, rate
        self._forget()

    def _forget(self) -> None:
        self.velocities = [np.zeros_like(each) for each in self.parameters]

    def back_off(self, earlier: AutoEncoder) -> None:
        """Return to `earlier`, and go on from rest with shorter steps."""
        for values, saved in zip(self.parameters, earlier.parameters, strict=True):
            values[...] = saved
        self.rate /= 3
        self._forget()


class Momentum(_Descent):
    """Unlike Adam, this leaves directions of little variance where the linear start put them."""

    def __init__(self, coder: AutoEncoder, lam: float) -> None:
        super().__init__(coder, 2 / (3 + lam))  # for inputs of total variance 1 the curvature is about 4 + λ

    def move(self, gradients: list[np.ndarray], step: int) -> None:
        for values, velocity, change in zip(self.parameters, self.velocities, gradients, strict=True):
            velocity *= _MOMENTUM
            velocity += change
            values -= self.rate * velocity


class Adam(_Descent):
    """With a rate that warms up, and falls to nothing over the last third of the steps."""

    def __init__(self, coder: AutoEncoder, steps: int) -> None:
        super().__init__(coder, _ADAM_RATE * max(1, (1000 / sum(coder.encoder.shape)) ** 0.5))
        self.steps = steps

    def _forget(self) -> None:
        super()._forget()
        self.squares, self.age = [np.zeros_like(each) for each in self.parameters], 0

    def move(self, gradients: list[np.ndarray], step: int) -> None:
        self.age += 1
        unbiased = (1 - _ADAM_MEMORY**self.age) ** 0.5 / (1 - _MOMENTUM**self.age)
        rate = self.rate * unbiased * min(1, step / 10, 3 * (self.steps + 1 - step) / self.steps)
        for values, velocity, square, change in zip(
            self.parameters, self.velocities, self.squares, gradients, strict=True
        ):
            velocity += (1 - _MOMENTUM) * (change - velocity)
            square += (1 - _ADAM_MEMORY) * (change * change - square)
            values -= rate * velocity / (np.sqrt(square) + 1e-8)
