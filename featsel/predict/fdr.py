"""`select --fdr`: as many features as can be had at a false discovery rate."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.compute.runner import Progress, silent
from featsel.data.dataset import Dataset
from featsel.data.splits import related_rows
from featsel.errors import counted
from featsel.linalg.matrices import adjusted
from featsel.predict.chance import beat_chance
from featsel.predict.discoveries import Scrutiny
from featsel.predict.dummies import Dummies, Shuffler
from featsel.rsr.solvers.forward import SLIGHT_RIDGE, Forward
from featsel.rsr.solvers.response import Products, Response, weighted_products
from featsel.rsr.solvers.swap import rank_columns
from featsel.selection.groups import grouped, varying_numbers
from featsel.selection.halves import CENTERED_SCALES
from featsel.selection.problem import Problem, pose
from featsel.selection.result import Selection
from featsel.selection.settings import STRONG_CORRELATION, SelectionSettings
from featsel.selection.solution import Solution
from featsel.selection.wrap import to_selection


def discover(data: Dataset, settings: SelectionSettings, q: float, progress: Progress = silent) -> Selection:
    problem = centered(pose(data, settings, "--fdr"))
    solution = solve(problem, q, settings.seed, progress)
    k = len({*problem.included, *solution.order.tolist()})
    selection = to_selection("select", settings, {"fdr": q, "method": None}, solution, k, problem)
    return grouped(selection, problem, STRONG_CORRELATION)


def centered(problem: Problem) -> Problem:
    """The tests need centred columns, which not every --scale gives."""
    n = problem.x.shape[0]
    if problem.scale in CENTERED_SCALES:
        return problem
    return replace(problem, x=adjusted(problem.x, np.full((n, 1), n**-0.5)))


def solve(problem: Problem, q: float, seed: int, progress: Progress = silent) -> Solution:
    x, target, rules, data = problem.x, problem.target, problem.rules, problem.prepared.data
    assert target is not None
    known = np.ones((x.shape[0], 1))
    known = known if problem.covariates is None else np.hstack([known, problem.covariates])
    subjects, products = related_rows(data), weighted_products(x, Response(target))
    dummies = Dummies(x, target, rules, Shuffler(subjects, data.ordered), seed)
    chance = beat_chance(products, dummies, known, q, progress)
    found = Scrutiny(x, target, rules, varying_numbers(problem), chance, q).discoveries(seed, progress)

    notes = [_verdict(len(found), len(chance.passed), q, problem)]
    if subjects is not None:
        notes.append(
            f"related rows count as one, which leaves {counted(subjects.max() + 1, 'independent sample')}"
        )
    if chance.is_cut_short:
        notes.append(f"the search ends at {counted(len(chance.passed), 'column')}, so there may be more")
    details: dict[str, float] = {"discoveries": len(found), "beat_chance": len(chance.passed)}
    return replace(_ranked(products, found, problem), details=details, notes=tuple(notes))


def _ranked(products: Products, found: np.ndarray, problem: Problem) -> Solution:
    rules = problem.rules
    if not len(columns := rules.columns_of([*rules.included, *found])):
        return Solution(found, np.maximum(Forward(products, 0, 0, rules).gains(), 0) / products.total)
    order, scores, unexplained = rank_columns(products, columns, SLIGHT_RIDGE, rules)
    return Solution(order, scores, history={"unexplained": unexplained.tolist()})


def _verdict(found: int, predictive: int, q: float, problem: Problem) -> str:
    rate, label = f"at a false discovery rate of {q:g}", repr(problem.data.label_name)
    besides = ", besides what --include names" if problem.included else ""
    if found:
        return f"discovered {counted(found, 'column')} {rate}{besides}"
    if predictive:
        reason = f"the columns do predict {label}, but none can be singled out from the others"
    else:
        reason = f"none predicts {label} clearly better than shuffled columns do"
    return f"no column is discovered {rate}{besides}: {reason}"
