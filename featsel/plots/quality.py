"""Quality against k, over the band that random columns reach."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from featsel.errors import one_line
from featsel.evaluation.run import BASELINES, Evaluation
from featsel.plots.panels import figure_of
from featsel.validation.scores import all_measures, kind_of


def quality_figure(evaluation: Evaluation) -> Figure:
    """A panel for each measure of an evaluation, with a line for each method."""
    drawn = [
        partial(_panel, results=evaluation.results, measure=m, title=t)
        for m, t in evaluation.measures.items()
    ]
    figure = figure_of(drawn)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=min(len(labels), 5), frameon=False)
    return figure


def _panel(axes: Axes, results: list[dict], measure: str, title: str) -> None:
    for method in dict.fromkeys(line["method"] for line in results):
        own = [line for line in results if line["method"] == method]
        if own[0][measure] is None or (method in BASELINES and measure == "reconstruction"):
            continue
        k, mean, spread = (np.array([line[key] for line in own]) for key in ("k", measure, f"{measure}_sd"))
        low, high = np.clip([mean - spread, mean + spread], *all_measures()[kind_of(measure)][1:3])
        if method == "all":
            axes.axhline(mean[0], color="black", linestyle="--", linewidth=1, label=f"all {k[0]:,} features")
        elif method in BASELINES:
            axes.axhline(mean[0], color="black", linestyle=":", linewidth=1, label=method)
        elif method == "random":
            span = k if len(k) > 1 else k + np.array([-0.5, 0.5])
            axes.fill_between(span, low, high, color="0.85", label="random, ± 1 sd")
            axes.plot(span, np.broadcast_to(mean, span.shape), color="0.55", linewidth=1)
        else:
            remark = (own[0]["note"] or "").partition(":")[0]
            label = f"{method} ({remark})" if remark else method
            axes.errorbar(
                k, mean, [mean - low, high - mean], marker="o", markersize=4, elinewidth=0.8, label=label
            )
    axes.set_xlabel("k")
    axes.set_title(one_line(title), parse_math=False)  # it can hold a target's name
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if kind_of(measure) != "rmse":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
