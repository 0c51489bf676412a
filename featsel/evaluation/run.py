"""Plan the folds and the lines of the results, run them, and gather what they measured."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from featsel.compute.runner import Progress, Runner, silent
from featsel.data.categories import with_categories
from featsel.data.dataset import Dataset, Kind
from featsel.data.matrix import in_memory
from featsel.data.moments import column_moments
from featsel.data.outliers import without_outliers
from featsel.data.prepare import holds_counts, prepare, required_target, usable_data
from featsel.data.settings import SCALES
from featsel.data.splits import Fold, splitter_for
from featsel.errors import FeatselError, UsageError, check_choice, counted, some_of
from featsel.evaluation import rows, summary
from featsel.evaluation.fold import Entry, Job, Measured, measure_fold, truth_of
from featsel.evaluation.methods import NEED_LABELS, RANKINGS, takes_categories
from featsel.evaluation.saved import Leak, leak_of, unseen_columns_notice
from featsel.evaluation.settings import (
    CLASSIFIERS,
    EVALUATE_METHODS,
    EvaluateSettings,
)
from featsel.evaluation.twins import twins_notice
from featsel.linalg.prepared import compacted
from featsel.selection.count import count_of
from featsel.selection.covariates import without_covariates
from featsel.selection.result import Selection
from featsel.validation.scores import Estimates, estimates, means_and_spreads, versus

_RANDOM_DRAWS = 3
_MAIN_DRAWS = 10  # a verdict rests on these
_USUAL_KS = (20, 50, 100)
_NARROW_KS = (0.1, 0.25, 0.5)
_LEAST_ROWS = 5
_LARGE_CELLS = 5_000_000  # from here one search takes about a second


@dataclass(frozen=True)
class Plan:
    job: Job
    folds: list[Fold]
    missing: str
    """As it was asked for. The job has only what is left to do in each fold."""
    leak: Leak
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    """Reasons why every figure may be optimistic."""


def evaluate(
    data: Dataset,
    settings: EvaluateSettings,
    selection: Selection | None = None,
    runner: Runner | None = None,
    progress: Progress = silent,
) -> summary.Evaluation:
    """Cross-validate `settings.methods` and a saved selection at each k, beside random and all columns."""
    return carry_out(plan_evaluation(data, settings, selection, runner is not None), runner, progress)


def plan_evaluation(
    data: Dataset, settings: EvaluateSettings, selection: Selection | None = None, on_cluster: bool = False
) -> Plan:
    settings = _resolve(settings, data, selection)
    plain_width, (data, saved) = data.n_features, features_for(data, selection)
    leak = Leak() if selection is None or saved is None else leak_of(selection, data, saved)
    new_notes = [] if selection is None else unseen_columns_notice(selection, plain_width, data.source)
    whole, kept, gap_notes = _usable(data, settings, saved)
    plain_width, saved = int(np.sum(kept < plain_width)), None if saved is None else kept.searchsorted(saved)
    allowed, included = _rules(whole, settings)
    entries, size_notes = _entries(whole, plain_width, allowed, included, settings, saved)
    data, sample_notes = rows.affordable_rows(whole, _largest_k(entries), settings.seed)
    if not on_cluster:  # a cluster's workers read the rows for themselves
        data = compacted(replace(data, x=in_memory(data.x)))
    missing = settings.missing if settings.missing in ("mean", "median") else "error"
    data, wild_notes = (data, ()) if settings.keep_outliers else _screened(data, settings.scale)
    scale, row_notes, warnings = _survey(data, missing, settings.scale)
    splitter = splitter_for(data)
    folds, fold_notes = rows.folds_of(data, splitter, settings.folds, settings.seed)
    searched, search_notes = _searches(entries, data, settings)

    truth = truth_of(data, np.concatenate([fold.test for fold in folds]), whole)
    decided = replace(settings, scale=scale, missing=missing)
    job = Job(data, plain_width, allowed, included, splitter, truth, entries, searched, saved, decided)
    notes = [*gap_notes, *wild_notes, *row_notes, *sample_notes, *fold_notes, *size_notes, *search_notes]
    notes += new_notes
    if settings.adjust and data.labels is not None:
        notes.append(
            "--adjust acts on the choice alone, so the effect that it takes out can add to the scores"
        )
    if data.labels is None:
        notes.append("there are no labels, so only reconstruction and stability are measured")
    return Plan(job, folds, settings.missing, leak, tuple(notes), tuple(warnings))


def carry_out(plan: Plan, runner: Runner | None = None, progress: Progress = silent) -> summary.Evaluation:
    job, settings = plan.job, plan.job.settings
    tasks = (partial(measure_fold, job, fold) for fold in plan.folds)
    measured = (runner or Runner()).collect(tasks, "folds", progress)
    draws: dict[tuple[str, int], list] = {}
    for entry in job.entries:
        draws.setdefault(entry[:2], []).append([fold[entry].tallies for fold in measured])
    found = {key: estimates(each) for key, each in draws.items()}
    results, deciding = _results(job, measured, found, plan.leak)
    params = {"folds": len(plan.folds), "classifier": settings.classifier, "scale": settings.scale}
    params |= {"missing": plan.missing, "seed": settings.seed, "vs_random": deciding}
    return summary.Evaluation(results, params, (*plan.notes, *plan.warnings, *plan.leak.notes), found)


def _resolve(settings: EvaluateSettings, data: Dataset, selection: Selection | None) -> EvaluateSettings:
    """Fill in the methods and the judge, and refuse what the label cannot serve."""
    if settings.folds < 2:
        raise UsageError("--folds must be at least 2")
    if data.n_samples < _LEAST_ROWS:
        raise FeatselError(f"{data.source} has {counted(data.n_samples, 'sample')}; folds need {_LEAST_ROWS}")
    for method in settings.methods:
        check_choice("--method", method, EVALUATE_METHODS)
        if method in NEED_LABELS and data.labels is None:
            required_target(data, f"--method {method}")
    judge = settings.classifier
    if judge is not None:
        check_choice("--classifier", judge, CLASSIFIERS)
        if data.labels is None:
            raise UsageError(
                f"--classifier needs labels, and {data.source} has none; give --label or --labels"
            )
    if settings.clusters and not data.classes()[1].size:
        raise UsageError(f"--clusters compares k-means with classes, and {data.source} has none")
    if data.target is not None:
        judge = judge or data.target.judge
        required_target(data, "evaluate")
    asked = settings.methods or (() if selection else EVALUATE_METHODS[:1])
    methods = tuple(method for method in dict.fromkeys(asked) if method not in ("random", "all"))
    if settings.include and not methods:
        raise UsageError("--include has no effect without a --method that chooses columns")
    if "fsae" in methods and (settings.include or settings.forbid or settings.adjust):
        raise UsageError("fsae chooses no columns, so it cannot go with --include, --forbid or --adjust")
    clusters = settings.clusters or "rsr-clusters" in methods
    return replace(settings, methods=methods, classifier=judge, clusters=clusters)


def features_for(data: Dataset, selection: Selection | None) -> tuple[Dataset, np.ndarray | None]:
    """The data with the categories that this job uses, and the places of the selection's features in it."""
    names = [] if data.labels is None else data.carried_of(Kind.CATEGORY)
    if selection is None:
        return with_categories(data, names), None
    if not selection.origin.named:
        return with_categories(data, names), selection.locate(data)
    # In a small file, a chosen category may have been read as plain text.
    names += [
        each.name for each in selection.features if each.name in data.carried and each.name not in names
    ]
    whole = with_categories(data, names)
    return whole, selection.locate(whole if data.names is not None else data)


def _usable(
    data: Dataset, settings: EvaluateSettings, saved: np.ndarray | None
) -> tuple[Dataset, np.ndarray, tuple[str, ...]]:
    """Without the covariates and what --missing drops, and the old index of each feature that stays.

    Gaps that are filled stay too, for each fold to fill from its training rows.
    """
    chosen = np.array([], np.intp) if saved is None else saved
    if barred := sorted({*settings.forbid, *settings.adjust} & set(map(data.name, chosen.tolist()))):
        raise FeatselError(f"the selection has {some_of(barred)}, which --forbid or --adjust rules out")
    data, kept = without_covariates(data, settings.adjust)
    if not settings.missing.startswith("drop"):
        return data, kept, ()
    cleaned = usable_data(data, settings.missing)
    if not np.isin(chosen, kept[cleaned.kept]).all():
        raise FeatselError("--missing drop-columns drops a column of the selection; use --missing mean")
    return cleaned.data, kept[cleaned.kept], cleaned.notes


def _rules(data: Dataset, settings: EvaluateSettings) -> tuple[np.ndarray, np.ndarray]:
    """A mask of the features that may be chosen, and the places of those that must be."""
    allowed, named = np.ones(data.n_features, bool), settings.include or settings.forbid
    place = {data.name(at): at for at in range(data.n_features if named else 0)}
    allowed[[place[name] for name in settings.forbid if name in place]] = False
    # A method refuses an included name that is no candidate, in the words of its own command.
    included = [place[name] for name in dict.fromkeys(settings.include) if name in place]
    if not allowed.any():
        raise FeatselError(f"{data.source}: --forbid and --adjust leave no column")
    return allowed, np.array(included, np.intp)


def _screened(data: Dataset, scale: str | None) -> tuple[Dataset, tuple[str, ...]]:
    """Without wild cells and rows, before the split: among the test rows one would decide every measure."""
    moments = column_moments(data.x)
    screened = without_outliers(data, moments, scale in (None, "log-counts") and holds_counts(data, moments))
    return screened.data, screened.notes


def _survey(data: Dataset, missing: str, scale: str | None) -> tuple[str, tuple[str, ...], list[str]]:
    """The one scaling that every fold uses, and the notes and warnings on the rows as a whole."""
    prepared = prepare(data, missing, scale, keep_outliers=True)
    scale = prepared.scale or SCALES[0]
    return scale, prepared.notes, twins_notice(prepared, scale)


def _entries(
    data: Dataset,
    plain_width: int,
    allowed: np.ndarray,
    included: np.ndarray,
    settings: EvaluateSettings,
    saved: np.ndarray | None,
) -> tuple[list[Entry], list[str]]:
    width, numbers = int(allowed.sum()), int(allowed[:plain_width].sum())
    source = data.source + ("" if allowed.all() else ", without what --forbid names,")
    if asked := settings.ks or (() if saved is None else (len(saved),)):
        ks = sorted({count_of(k, width, source) for k in asked})
        if ks[0] < len(included):
            raise FeatselError(f"k is {ks[0]}, but --include alone names {len(included)} features")
    else:
        usual = _USUAL_KS if width > _USUAL_KS[-1] else _NARROW_KS
        ks = sorted({min(max(count_of(k, width, source), len(included) + 1), width) for k in usual})
    entries, notes = [], []
    for method in settings.methods:
        if not takes_categories(method, data) and numbers < width:
            cure = "--method select chooses among the categories too"
            if not numbers:
                raise FeatselError(f"{method} needs columns of numbers, and {source} has none; {cure}")
            if categories := [data.name(at) for at in included.tolist() if at >= plain_width]:
                raise FeatselError(
                    f"{method} uses only numbers, and --include names {some_of(categories)}; {cure}"
                )
            notes.append(f"{method} uses only the {counted(numbers, 'column')} of numbers; {cure}")
        most = width if takes_categories(method, data) or method == "fsae" else numbers
        entries += [Entry(method, k) for k in sorted({min(k, most) for k in ks})]
    if saved is not None:
        entries += [Entry("selection", k) for k in sorted({min(k, len(saved)) for k in (*ks, len(saved))})]
    if settings.fdr is not None and settings.main_k:
        entries.append(Entry("fdr", settings.main_k))
    sizes = sorted({*ks, *(entry.k for entry in entries)})
    entries += [
        Entry("random", k, draw)
        for k in sizes
        for draw in range(_MAIN_DRAWS if k == settings.main_k else _RANDOM_DRAWS)
    ]
    entries.append(Entry("all", width))
    if data.labels is not None:
        entries.append(Entry(summary.BASELINES[not data.classes()[1].size], 0))
    return entries, notes


def _largest_k(entries: list[Entry]) -> int:
    return max(entry.k for entry in entries if entry.method != "all")


def _searches(
    entries: list[Entry], data: Dataset, settings: EvaluateSettings
) -> tuple[dict[Entry, int], list[str]]:
    """For each entry of a method that picks columns, the k to search for. Large data gets one search."""
    is_large = data.n_samples * data.n_features >= _LARGE_CELLS
    searched: dict[Entry, int] = {}
    notes = []
    for method in settings.methods:
        own = [entry for entry in entries if entry.method == method != "fsae"]
        if main := settings.main_k:
            searched |= {entry: main if entry.k <= main else own[-1].k for entry in own}
            continue
        is_shared = is_large and method.startswith("rsr") and len(own) > 1
        searched |= {entry: own[-1].k if is_shared or method in RANKINGS else entry.k for entry in own}
        if is_shared:
            notes.append(
                f"to save time, {method} searched once in each fold, at k = {own[-1].k:,}, and each "
                "smaller k takes the first of those columns; give one k to measure a search of its own"
            )
    return searched, notes


def _results(
    job: Job,
    measured: list[dict[Entry, Measured]],
    found: dict[tuple[str, int], Estimates],
    leak: Leak,
) -> tuple[list[dict], str]:
    """A line for each method and k, and the measure that the verdicts rest on."""
    deciding, results = summary.deciding_measure(found["all", int(job.allowed.sum())]), []
    for (method, k), own in found.items():
        line = {"method": method, "k": k, **means_and_spreads(own)}
        line |= {"stability": None, "vs_random": None, "note": leak.remark if method == "selection" else None}
        choices = [each for fold in measured if (each := fold[Entry(method, k)].chosen) is not None]
        if choices and method not in ("selection", "fdr") and k > len(job.included):
            pool = job.allowed if takes_categories(method, job.data) else job.allowed[: job.plain_width]
            free = [np.setdiff1d(each, job.included) for each in choices]
            line["stability"] = summary.stability(free, int(pool.sum()) - len(job.included))
        if method in (*job.settings.methods, "fdr") or (method == "selection" and not leak.spoils_verdict):
            line["vs_random"] = versus(own[deciding], found["random", k][deciding])
        results.append(line)
    return results, deciding
