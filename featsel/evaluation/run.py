"""`evaluate`: run the folds of a plan, and sum them up in one line for each method and k."""

from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from featsel.compute.runner import Progress, Runner, silent
from featsel.data.dataset import Dataset
from featsel.evaluation.fold import Measured, measure_fold
from featsel.evaluation.plan import Contender, Plan, plan_evaluation
from featsel.evaluation.settings import EvaluateSettings
from featsel.selection.problem import covariate_basis
from featsel.selection.result import Selection
from featsel.validation.chance import LEAST_P, held_out_p_value, is_testable, too_few
from featsel.validation.null import Design
from featsel.validation.scores import (
    all_measures,
    estimates,
    fold_interval,
    interval,
    kind_of,
    kuncheva_index,
    means_and_spreads,
    versus,
)

BASELINES = ("majority", "mean")
"""The lines that use no column, for classes and for numbers."""
_CLAIM = ("low", "high", "p_value")


@dataclass(frozen=True)
class Evaluation:
    """The lines of the results, with the options that were used and what is to be said of them."""

    results: list[dict]
    """`method`, `k`, each measure and its `_sd` (None if not measured), `stability`, `vs_random`, `note`,
    and `low`, `high` and `p_value` for the measure that `params` names as `interval`."""
    params: dict
    notes: tuple[str, ...]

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
    plan = plan_evaluation(data, settings, selection, runner is not None)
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

    results, claims = [], None if target is None else _Claims(plan)
    for (method, k), own in found.items():
        line = {"method": method, "k": k, **means_and_spreads(own), "stability": None, "vs_random": None}
        if method in plan.pools and method != "fsae" and k > len(plan.included):
            free = [np.setdiff1d(fold.choices[Contender(method, k)], plan.included) for fold in measured]
            line["stability"] = kuncheva_index(free, int(plan.pools[method].sum()) - len(plan.included))
        is_flattered = method == "selection" and plan.leak.spoils_verdict
        if method in (*settings.methods, "selection") and not is_flattered:
            line["vs_random"] = versus(own[deciding], found["random", k][deciding])
        line |= {"note": plan.leak.remark if method == "selection" else None} | dict.fromkeys(_CLAIM)
        if claims is None:
            line |= zip(_CLAIM, fold_interval(own["reconstruction"]), strict=False)
        elif k and method != "random" and not is_flattered and line[claims.tested.main_measure] is not None:
            predicted = np.vstack([fold.predictions[Contender(method, k)] for fold in measured])
            score = cast(float, line[claims.tested.main_measure])
            line |= zip(_CLAIM, claims.of(score, predicted, line["stability"]), strict=True)
        results.append(line)
    params = {"folds": len(plan.folds), "classifier": settings.classifier, "scale": settings.scale}
    params |= {"missing": settings.missing, "seed": settings.seed, "vs_random": deciding}
    params["interval"] = "reconstruction" if target is None else target.main_measure
    doubts = [] if claims is None or is_testable(claims.design) else [too_few(plan.splitter)]
    return Evaluation(results, params, (*plan.notes, *plan.warnings, *plan.leak.notes, *doubts))


class _Claims:
    """The interval and the p-value of any line, by the same estimate and test as those of `select`."""

    def __init__(self, plan: Plan) -> None:
        target, self.plan = plan.data.target, plan
        assert target is not None
        self.rows = np.concatenate([fold.test for fold in plan.folds])
        self.tested, known = target.subset(self.rows), np.flatnonzero(target.known)
        covariates = covariate_basis(plan.data, plan.settings.adjust)[known] if plan.settings.adjust else None
        self.design = Design.of(target.subset(known).matrix(), plan.splitter.keep_rows(known), covariates)
        self.places = np.searchsorted(known, self.rows)

    def of(self, score: float, predicted: np.ndarray, stability: Any) -> list[float]:
        plan, scaled = self.plan, predicted / np.where((spread := predicted.std(axis=0)) > 0, spread, 1)
        overlap = 1 if stability is None else max(stability, 0)
        bounds = interval(score, self.tested, predicted, plan.splitter.blocks(self.rows), plan.folds, overlap)
        p_value = held_out_p_value(self.design, self.places, scaled, plan.settings.seed)
        return [round(each, 6) for each in (*bounds, max(p_value, LEAST_P))]
