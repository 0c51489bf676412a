"""The single pictures that `featsel plot` sets side by side."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from featsel.errors import FeatselError, one_line

Panel = Callable[[Axes], None]

_NAMED_BARS = 25
_LONGEST_NAME = 28
_LEGEND_CLASSES = 20


def figure_of(panels: Sequence[Panel], across: int = 3) -> Figure:
    across = min(across, len(panels))
    down = -(-len(panels) // across)
    size = (6.4, 4.8) if len(panels) == 1 else (4.6 * across, 3.8 * down)
    figure = Figure(figsize=size, layout="constrained")
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(down, across, number)
        axes.spines[["top", "right"]].set_visible(False)
        panel(axes)
    return figure


def _text(name: object) -> str:
    """A user's name, shortened, and with nothing that matplotlib would read as mathematics."""
    shown = one_line(str(name))
    return (shown if len(shown) <= _LONGEST_NAME else shown[: _LONGEST_NAME - 1] + "…").replace("$", r"\$")


def scores(axes: Axes, names: Sequence[str], values: Sequence[float]) -> None:
    shown = min(len(names), _NAMED_BARS)
    axes.barh(range(shown), values[:shown])
    axes.set_yticks(range(shown), [_text(name) for name in names[:shown]], fontsize="small")
    axes.set_ylim(shown - 0.4, -0.6)
    if values[0] > 1000 * values[shown - 1] > 0:
        axes.set_xscale("log")
    axes.set(xlabel="score", title="Scores" if shown == len(names) else f"Best {shown} of {len(names):,}")


def loss(axes: Axes, unexplained: Sequence[float]) -> None:
    axes.plot([1, *unexplained], marker="." if len(unexplained) <= 60 else "")
    axes.set(
        xlabel="first k features", ylabel="share not reconstructed", title="Loss against k", ylim=(0, 1.02)
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def convergence(
    axes: Axes, lines: Mapping[str, tuple[Sequence, Sequence]], measure: str, log: bool = False
) -> None:
    for label, (steps, values) in lines.items():
        axes.plot(steps, values, label=label, marker="." if len(values) <= 60 else "")
    axes.set(xlabel="iteration", ylabel=measure, title=f"Convergence: {measure}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if log:
        axes.set_yscale("log", nonpositive="mask")
    if len(lines) > 1:
        axes.legend(frameon=False)


def pixels(
    axes: Axes,
    indices: np.ndarray,
    values: np.ndarray,
    width: int,
    shape: tuple[int, int],
    by_columns: bool,
    background: np.ndarray | None,
) -> None:
    if shape[0] * shape[1] != width:
        raise FeatselError(
            f"--image-shape {shape[0]}x{shape[1]} has {shape[0] * shape[1]:,} pixels, "
            f"but there are {width:,} features"
        )

    def image(flat: np.ndarray) -> np.ndarray:
        return flat.reshape(shape[::-1]).T if by_columns else flat.reshape(shape)

    marked = np.full(width, np.nan)
    marked[indices] = values
    axes.set_facecolor("0.92")
    if background is not None:
        axes.imshow(image(background), cmap="gray", interpolation="nearest")
    drawn = axes.imshow(image(marked), cmap="plasma", interpolation="nearest")
    axes.figure.colorbar(drawn, ax=axes, label="score", shrink=0.8)
    axes.set(title="Scores by pixel" if len(indices) == width else f"{len(indices)} chosen pixels")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))


def embedding(axes: Axes, points: np.ndarray, codes: np.ndarray, classes: np.ndarray) -> None:
    """Rows in two dimensions, coloured by class."""
    if len(classes) <= _LEGEND_CLASSES:
        colors = colormaps["tab10" if len(classes) <= 10 else "tab20"](np.arange(len(classes)))
    else:
        colors = colormaps["turbo"](np.linspace(0, 1, len(classes)))
    size = float(np.clip(12_000 / len(points), 3, 24))
    _unlabelled, *dots = (
        axes.scatter(points[codes == code, 0], points[codes == code, 1], size, color=color, linewidths=0)
        for code, color in enumerate(["0.6", *colors], -1)
    )
    if 0 < len(classes) <= _LEGEND_CLASSES:
        labels = [_text(f"{name:g}" if isinstance(name, float) else name) for name in classes.tolist()]
        scale = (30 / size) ** 0.5
        axes.legend(
            dots, labels, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5), markerscale=scale
        )
    axes.set(xlabel="first principal axis", ylabel="second principal axis", title="Rows in two dimensions")
