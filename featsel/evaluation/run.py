"""`evaluate`: run the folds of a plan, and sum them up in one line for each method and k."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from featsel.compute.runner import Progress, Runner, silent
from featsel.data.dataset import Dataset
from featsel.evaluation.fold import Measured, measure_fold
from featsel.evaluation.plan import Contender, Plan, plan_evaluation
from featsel.evaluation.settings import EvaluateSettings
from featsel.selection.result import Selection
from featsel.validation.scores import (
    Estimates,
    all_measures,
    estimates,
    kind_of,
    kuncheva_index,
    means_and_spreads,
    versus,
)

BASELINES = ("majority", "mean")
"""The lines that use no column, for classes and for numbers."""


@dataclass(frozen=True)
class Evaluation:
    """The lines of the results, with the options that were used and what is to be said of them."""

    results: list[dict]
    """`method`, `k`, each measure and its `_sd` (None if not measured), `stability`, `vs_random`, `note`."""
    params: dict
    notes: tuple[str, ...]
    estimates: dict[tuple[str, int], Estimates] = field(default_factory=dict, compare=False)
    """What each line was summed up from, by its method and k."""
    shuffled: list[Estimates] = field(default_factory=list, compare=False)
    """The estimates under each shuffle of the labels that the plan asked for."""

    @property
    def measures(self) -> dict[str, str]:
        """Those that were measured, with their titles. Several targets have an RMSE each."""
        names = [name for name, value in self.results[0].items() if value is not None]
        names = [name for name in names if f"{name}_sd" in names]
        if any(name.startswith("rmse[") for name in names):
            names.remove("rmse")
        return {
            name: all_measures()[kind_of(name)].title + name.removeprefix(kind_of(name)) for name in names
        }


def evaluate(
    data: Dataset,
    settings: EvaluateSettings,
    selection: Selection | None = None,
    runner: Runner | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Cross-validate `settings.methods` and a saved selection at each k, beside random and all columns."""
    return carry_out(plan_evaluation(data, settings, selection, runner is not None), runner, progress)


def carry_out(plan: Plan, runner: Runner | None = None, progress: Progress = silent) -> Evaluation:
    """Run the folds of a plan, each as one task."""
    settings, target = plan.settings, plan.data.target
    tasks = (partial(measure_fold, plan, fold) for fold in plan.folds)
    measured: list[Measured] = (runner or Runner()).collect(tasks, "folds", progress)
    draws: dict[tuple[str, int], list] = {}
    for each in plan.contenders:
        draws.setdefault(each[:2], []).append([fold.tallies[each] for fold in measured])
    found = {key: estimates(each) for key, each in draws.items()}
    of_all = found["all", int(plan.pools["random"].sum())]
    deciding = next(
        name for name in (*(target.deciding if target else ()), "reconstruction") if name in of_all
    )

    results = []
    for (method, k), own in found.items():
        line = {"method": method, "k": k, **means_and_spreads(own), "stability": None, "vs_random": None}
        if method in plan.pools and method not in ("fsae", "fdr") and k > len(plan.included):
            free = [np.setdiff1d(fold.choices[Contender(method, k)], plan.included) for fold in measured]
            line["stability"] = kuncheva_index(free, int(plan.pools[method].sum()) - len(plan.included))
        if method in (*settings.methods, "fdr") or (method == "selection" and not plan.leak.spoils_verdict):
            line["vs_random"] = versus(own[deciding], found["random", k][deciding])
        results.append(line | {"note": plan.leak.remark if method == "selection" else None})
    params = {"folds": len(plan.folds), "classifier": settings.classifier, "scale": settings.scale}
    params |= {"missing": settings.missing, "seed": settings.seed, "vs_random": deciding}
    shuffled = [estimates([[fold.shuffled[each] for fold in measured]]) for each in plan.shuffled]
    return Evaluation(results, params, (*plan.notes, *plan.warnings, *plan.leak.notes), found, shuffled)
