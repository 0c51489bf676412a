"""How long work tells its caller where it stands."""

from collections.abc import Callable, Mapping

Progress = Callable[[str, float, Mapping[str, float]], None]
"""Called with the stage, the share of that stage that is done, and figures such as the loss."""


def silent(stage: str, done: float, figures: Mapping[str, float]) -> None:
    """The progress callback of callers who want none."""
