"""Quality against k, over the band that random columns reach."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from featsel.plots.panels import figure_of

if TYPE_CHECKING:
    from featsel.evaluation.summary import Evaluation


def quality_figure(evaluation: Evaluation) -> Figure:
    drawn = [
        partial(_panel, results=evaluation.results, measure=m, title=t)
        for m, t in evaluation.measures.items()
    ]
    figure = figure_of(drawn, across=2)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=min(len(labels), 5), frameon=False)
    return figure


def _panel(axes: Axes, results: list[dict], measure: str, title: str) -> None:
    for method in dict.fromkeys(line["method"] for line in results):
        own = [line for line in results if line["method"] == method]
        k, mean, spread = (np.array([line[key] for line in own]) for key in ("k", measure, f"{measure}_sd"))
        if method == "all":
            axes.axhline(mean[0], color="black", linestyle="--", linewidth=1, label=f"all {k[0]:,} features")
        elif method == "random":
            span = k if len(k) > 1 else k + np.array([-0.5, 0.5])
            axes.fill_between(span, mean - spread, mean + spread, color="0.85", label="random, ± 1 sd")
            axes.plot(span, np.broadcast_to(mean, span.shape), color="0.55", linewidth=1)
        else:
            label = f"{method} (optimistic)" if own[0]["note"] else method
            axes.errorbar(k, mean, spread, marker="o", markersize=4, elinewidth=0.8, label=label)
    axes.set(xlabel="k", title=title)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
