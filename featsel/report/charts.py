"""Where the marks of each chart go, in percent of its box. The template draws them as SVG."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featsel.report.quality import Line, Quality

Point = tuple[float, float]
_MARGIN = 4  # percent, so that no dot is cut by the frame


class Tick(NamedTuple):
    """A mark on an axis."""

    at: float
    value: float


@dataclass(frozen=True)
class Curve:
    """The chart of quality against k."""

    chosen: list[Point]
    band: list[Point]
    """The outline of the 95% interval round `chosen`."""
    random: list[Point]
    own: Point | None
    levels: dict[str, float]
    """The heights of `all` and `guess`."""
    x_ticks: list[Tick]
    y_ticks: list[Tick]


def curve(quality: Quality) -> Curve:
    """Quality against k, which is on a logarithmic axis."""
    sizes = np.array([line.k for line in quality.curve])
    chosen = [quality.own if quality.own and line.k == quality.own.k else line for line in quality.curve]
    levels = {} if quality.guess is None else {"all": quality.all_columns, "guess": quality.guess}
    shown = [
        *(line.score for line in quality.random),
        *np.ravel([line[1:4] for line in chosen]),
        *levels.values(),
    ]
    # R² has no floor, and one wild fit must not flatten the rest.
    ticks = _round_steps(np.clip(shown, -0.5 * (quality.measure == "r2"), 1))

    def across(k: int) -> float:
        return float(spread(np.log(k), *np.log(sizes[[0, -1]])))

    def down(value: float) -> float:
        return round(100 - float(np.interp(value, ticks[[0, -1]], (0, 100))), 1)

    def point(line: Line) -> Point:
        return across(line.k), down(line.score)

    return Curve(
        list(map(point, chosen)),
        [(across(line.k), down(line.high)) for line in chosen]
        + [(across(line.k), down(line.low)) for line in chosen[::-1]],
        list(map(point, quality.random)),
        point(quality.own) if quality.own else None,
        {name: down(value) for name, value in levels.items()},
        [Tick(across(k), k) for k in sizes.tolist()],
        [Tick(down(value), value) for value in ticks.tolist()],
    )


def spread(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Places along an axis that runs from `low` to `high`."""
    shares = (values - low) / (high - low) if high > low else np.full_like(values, 0.5, dtype=float)
    return np.round(_MARGIN + (100 - 2 * _MARGIN) * shares, 1)


def _round_steps(values: np.ndarray) -> np.ndarray:
    """A few round shares that enclose the values, as near as the eye can tell."""
    values = values.round(2)
    step = next(each for each in (0.01, 0.02, 0.05, 0.1, 0.2, 0.25) if np.ptp(values) <= 6 * each)
    last = np.ceil(values.max() / step - 1e-9)
    return step * np.arange(min(np.floor(values.min() / step + 1e-9), last - 1), last + 1)
