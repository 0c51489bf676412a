"""The single pictures that `featsel plot` sets side by side."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from featsel.plots.lettering import Lettering

Panel = Callable[[Axes], None]

_MOST_PANELS = 24  # there can be one for each of hundreds of targets
_NAMED_BARS = 25
_LEGEND_CLASSES = 20
_UNLABELLED = "0.6"
_SCORE_TICKS = 4  # long names leave the bars half of a panel


def figure_of(asked: Sequence[Panel]) -> Figure:
    """The panels in a grid. Of very many, only the first are drawn."""
    panels = asked[:_MOST_PANELS]
    across = 2 if len(panels) == 4 else min(3, len(panels))
    down = -(-len(panels) // across)
    size = (6.4, 4.8) if len(panels) == 1 else (4.6 * across, 3.8 * down)
    figure = Figure(figsize=size, layout="constrained")
    if len(panels) < len(asked):
        figure.suptitle(f"The first {len(panels)} of {len(asked):,} panels")
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(down, across, number)
        axes.spines[["top", "right"]].set_visible(False)
        panel(axes)
    return figure


def scores(
    axes: Axes, names: Sequence[str], places: Sequence[str], values: Sequence[float], lettering: Lettering
) -> None:
    """Bars of the best scores. A place, such as "column 3", stands in for a name that cannot be drawn."""
    shown = min(len(names), _NAMED_BARS)
    axes.barh(range(shown), values[:shown])
    labels = list(map(lettering.label, names[:shown], places, strict=False))
    axes.set_yticks(range(shown), labels, fontsize="small", fontfamily=lettering.families)
    axes.set_ylim(shown - 0.4, -0.6)
    if max(values[:shown]) > 1000 * min(values[:shown]) > 0:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(numticks=_SCORE_TICKS))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(_SCORE_TICKS, steps=[1, 2, 5, 10]))
        axes.ticklabel_format(axis="x", scilimits=(-2, 3), useMathText=True)
    axes.set(xlabel="score", title="Scores" if shown == len(names) else f"Best {shown} of {len(names):,}")


def loss(axes: Axes, unexplained: Sequence[float]) -> None:
    """The share that is not reconstructed, against the number of features."""
    axes.plot([1, *unexplained], marker="." if len(unexplained) <= 60 else "")
    axes.set(xlabel="first k features", ylabel="share not reconstructed, on training rows", ylim=(0, 1.02))
    axes.set_title("Loss against k")
    axes.xaxis.set_major_locator(_whole_numbers())
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def convergence(
    axes: Axes,
    lines: Mapping[str, tuple[Sequence, Sequence]],
    measure: str,
    *,
    axis_label: str | None = None,
    remark: str | None = None,
    log: bool = False,
) -> None:
    """A `measure` against the iteration, with one line of steps and values for each label."""
    for label, (steps, values) in lines.items():
        axes.plot(steps, values, label=label, marker="." if len(values) <= 60 else "")
    axes.set(xlabel=f"iteration\n{remark}" if remark else "iteration", ylabel=axis_label or measure)
    axes.set_title(f"Convergence: {measure}")
    axes.xaxis.set_major_locator(_whole_numbers())
    if log and any(max(values) > 0 for _, values in lines.values()):
        axes.set_yscale("log", nonpositive="mask")
    else:  # with an offset, the ticks would not read as the figure that the run printed
        axes.ticklabel_format(axis="y", useOffset=False, useMathText=True)
    if len(lines) > 1:
        axes.legend(frameon=False)


def _whole_numbers() -> MaxNLocator:
    return MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)


def pixels(axes: Axes, image: np.ndarray, background: np.ndarray | None) -> None:
    """An image of scores, over a grey `background` that shows where a score is NaN."""
    axes.set_facecolor("0.92")
    if background is not None:
        axes.imshow(background, cmap="gray", interpolation="nearest")
    drawn = axes.imshow(image, cmap="plasma", interpolation="nearest")
    axes.figure.colorbar(drawn, ax=axes, label="score", shrink=0.8)
    chosen = np.count_nonzero(~np.isnan(image))
    axes.set(title="Scores by pixel" if chosen == image.size else f"{chosen} chosen pixels")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(_whole_numbers())


def embedding(
    axes: Axes, points: np.ndarray, codes: np.ndarray, classes: np.ndarray, lettering: Lettering
) -> None:
    """Rows in two dimensions, coloured by class."""
    size, labelled, (x, y) = _frame_embedding(axes, points), codes >= 0, points.T
    axes.scatter(x[~labelled], y[~labelled], size, color=_UNLABELLED, linewidths=0)
    if len(classes) > _LEGEND_CLASSES:
        axes.scatter(x[labelled], y[labelled], size, codes[labelled], cmap="turbo", linewidths=0)
    elif len(classes):
        colors = colormaps["tab10" if len(classes) <= 10 else "tab20"](np.arange(len(classes)))
        dots = [
            axes.scatter(x[codes == code], y[codes == code], size, color=color, linewidths=0)
            for code, color in enumerate(colors)
        ]
        labels = [
            lettering.label(f"{name:g}" if isinstance(name, float) else str(name), f"class #{number}")
            for number, name in enumerate(classes.tolist(), 1)
        ]
        axes.legend(
            dots,
            labels,
            frameon=False,
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            markerscale=(30 / size) ** 0.5,
            prop={"family": lettering.families, "size": "medium" if len(classes) <= 10 else "x-small"},
        )


def embedding_by_value(
    axes: Axes, points: np.ndarray, values: np.ndarray, name: str, place: str, lettering: Lettering
) -> None:
    """Rows in two dimensions, coloured by a numeric target."""
    size, labelled = _frame_embedding(axes, points), ~np.isnan(values)
    axes.scatter(points[~labelled, 0], points[~labelled, 1], size, color=_UNLABELLED, linewidths=0)
    dots = axes.scatter(
        points[labelled, 0], points[labelled, 1], size, values[labelled], cmap="viridis", linewidths=0
    )
    label = lettering.label(name, place)
    axes.figure.colorbar(dots, ax=axes).set_label(label, fontfamily=lettering.families)


def _frame_embedding(axes: Axes, points: np.ndarray) -> float:
    """Label the axes, and return the size of a dot."""
    axes.set(xlabel="first principal axis", ylabel="second principal axis", title="Rows in two dimensions")
    axes.locator_params(nbins=4)
    axes.ticklabel_format(scilimits=(-2, 4), useMathText=True)
    return float(np.clip(12_000 / len(points), 3, 24))
