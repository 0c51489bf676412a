"""The plan of an evaluation: its rows, its folds and what competes, within bounds of time and memory."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from featsel.compute.memory import fits_in_memory, hold, how_many_fit, require_memory
from featsel.data.categories import Indicators, with_categories
from featsel.data.dataset import Dataset, Kind
from featsel.data.matrix import RowBlocks, in_memory, is_sparse
from featsel.data.moments import column_moments
from featsel.data.outliers import without_outliers
from featsel.data.prepare import holds_counts, prepare, required_target, usable_data
from featsel.data.settings import SCALES
from featsel.data.splits import Fold, Splitter, sample_rows, splitter_for
from featsel.errors import FeatselError, UsageError, check_choice, counted, some_of
from featsel.evaluation.settings import CLASSIFIERS, EVALUATE_METHODS, EvaluateSettings
from featsel.linalg.prepared import compacted
from featsel.rsr.solvers.response import GRAM_LIMIT
from featsel.selection.method import Method, method_named
from featsel.selection.problem import count_allowed, without_covariates
from featsel.selection.result import Selection
from featsel.selection.settings import METHODS, count_of
from featsel.validation.leaks import Leak, leak_of, twins_notice, unseen_columns_notice

_RANDOM_DRAWS = 3
_MAIN_DRAWS = 10  # a verdict rests on these
_USUAL_KS = (20, 50, 100)
_NARROW_KS = (0.1, 0.25, 0.5)
_LEAST_ROWS = 5
_LARGE_CELLS = 5_000_000  # from here one search takes about a second
_WORK = 1e10
"""A judge's multiply-adds in one fold, counted as training rows × test rows × (columns + _PAIR_COST)."""
_PAIR_COST = 100  # sorting out one pair, for every line of the results
_LEAST_TESTED = 1000  # in a fold: five of them tell an accuracy to 0.7 points
_LEAST_SAMPLED = 20_000  # for time. For memory, as few as _LEAST_TESTED
_BYTES_A_CELL = 40  # a fold's copy, filled, scaled and in single precision, and a method's products
_ENCODED_BYTES = 64  # for each cell: what `select` makes of it, and a copy for its own folds
_BYTES_A_ROW = 400  # folds, labels, checksums and tallies


class Contender(NamedTuple):
    """A way to choose k columns that is measured in every fold. The baseline, with no column, has k = 0."""

    method: str
    k: int
    draw: int = 0
    """Tells apart the several draws of `random`."""


@dataclass(frozen=True)
class Plan:
    """What all the folds of one evaluation share."""

    data: Dataset
    settings: EvaluateSettings
    """With the scale and the judge decided."""
    methods: dict[str, Method]
    """Those that choose columns again in every fold."""
    pools: dict[str, np.ndarray]
    """For each method, `random` and `fsae` too, a mask of the features that it may use."""
    plain_width: int
    """The features after so many are categories, which methods that ignore labels do not choose."""
    included: np.ndarray
    """The features that --include names."""
    saved: np.ndarray | None
    """The features of a saved selection."""
    contenders: list[Contender]
    searched: dict[Contender, int]
    """For each contender of a method, the k of the search whose first columns it takes."""
    splitter: Splitter
    folds: list[Fold]
    reference: Any
    """What the target's tallies of all folds share."""
    leak: Leak
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    """Reasons why every figure may be optimistic."""

    @property
    def missing(self) -> str:
        """What is left to do about gaps in each fold: rows and columns are dropped beforehand."""
        return _in_each_fold(self.settings.missing)


def plan_evaluation(
    data: Dataset, settings: EvaluateSettings, selection: Selection | None = None, on_cluster: bool = False
) -> Plan:
    """Settle all that does not differ between the folds, and refuse what cannot be evaluated."""
    settings = _resolve(settings, data, selection)
    plain_width, (data, saved) = data.n_features, features_for(data, selection)
    leak = Leak() if selection is None or saved is None else leak_of(selection, data, saved)
    new_notes = [] if selection is None else unseen_columns_notice(selection, plain_width, data.source)
    whole, kept, gap_notes = _usable(data, settings, saved)
    plain_width, saved = int(np.sum(kept < plain_width)), None if saved is None else kept.searchsorted(saved)
    allowed, included = _rules(whole, settings)
    plain = allowed & (np.arange(len(allowed)) < plain_width)
    pools = {
        name: allowed if each.needs.purpose else plain for name, each in _methods(whole, settings).items()
    }
    pools |= {"random": allowed, "fsae": plain}
    contenders, size_notes = _contenders(whole, pools, included, settings, saved)

    largest_k = max(each.k for each in contenders if each.method != "all")
    data, sample_notes = _sampled(whole, largest_k, settings)
    if not on_cluster:  # a cluster's workers read the rows for themselves
        data = compacted(replace(data, x=in_memory(data.x)))
    data, outlier_notes = (data, ()) if settings.keep_outliers else _screened(data, settings.scale)
    scale, row_notes, warnings = _survey(data, _in_each_fold(settings.missing), settings.scale)
    splitter, settings = splitter_for(data), replace(settings, scale=scale)
    folds, fold_notes = _folds(data, splitter, settings.folds, settings.seed)
    methods = _methods(data, settings)
    searched, search_notes = _searches(contenders, methods, data, settings)

    notes = [*gap_notes, *outlier_notes, *row_notes, *sample_notes, *fold_notes, *size_notes, *search_notes]
    notes, reference = notes + new_notes, None
    if data.target is None:
        notes.append("there are no labels, so only reconstruction and stability are measured")
    else:
        # In time, the first rows are never tested, and their classes may differ.
        tested = data.target.subset(np.concatenate([fold.test for fold in folds]))
        reference = tested.reference(None if data.ordered else whole.target)
        if settings.adjust:
            notes.append("the effect that --adjust takes out can add to the scores, but not to the p-values")
    columns = methods, pools, plain_width, included, saved, contenders, searched
    return Plan(data, settings, *columns, splitter, folds, reference, leak, tuple(notes), tuple(warnings))


def _in_each_fold(missing: str) -> str:
    return "error" if missing.startswith("drop") else missing


def _methods(data: Dataset, settings: EvaluateSettings) -> dict[str, Method]:
    """Each method as its own command would run it."""
    params, labelled = settings.shared(), data.labels is not None
    return {name: method_named(name, params, labelled) for name in settings.methods if name in METHODS}


def _resolve(settings: EvaluateSettings, data: Dataset, selection: Selection | None) -> EvaluateSettings:
    """Fill in the methods and the judge, and refuse what the label cannot serve."""
    if settings.folds < 2:
        raise UsageError("--folds must be at least 2")
    if data.n_samples < _LEAST_ROWS:
        raise FeatselError(f"{data.source} has {counted(data.n_samples, 'sample')}; folds need {_LEAST_ROWS}")
    for method in settings.methods:
        check_choice("--method", method, EVALUATE_METHODS)
        if data.labels is None and method in METHODS and method_named(method, {}, False).needs.purpose:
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
    asked = settings.methods or (() if selection else ("rsr" if data.labels is None else "select",))
    methods = tuple(method for method in dict.fromkeys(asked) if method not in ("random", "all"))
    if settings.include and not methods:
        raise UsageError("--include has no effect without a --method that chooses columns")
    if "fsae" in methods and (settings.include or settings.forbid or settings.adjust):
        raise UsageError("fsae chooses no columns, so it cannot go with --include, --forbid or --adjust")
    clusters = settings.clusters or "rsr-clusters" in methods
    return replace(settings, methods=methods, classifier=judge, clusters=clusters)


def features_for(data: Dataset, selection: Selection | None) -> tuple[Dataset, np.ndarray | None]:
    """The data with the categories that this job uses, and the places of the selection's features in it."""
    names = [] if data.labels is None else data.carried_of(Kind.CATEGORY, Kind.DATE)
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
    """Without outliers, before the split: among the test rows, one would decide every measure."""
    moments = column_moments(data.x)
    screened = without_outliers(
        data,
        moments,
        scale in (None, "log-counts") and holds_counts(data, moments),
        () if data.labels is None else ("rows",),
    )
    return screened.data, screened.notes


def _survey(data: Dataset, missing: str, scale: str | None) -> tuple[str, tuple[str, ...], list[str]]:
    """The one scaling that every fold uses, and the notes and warnings on the rows as a whole."""
    prepared = prepare(data, missing, scale, keep_outliers=True)
    scale = prepared.scale or SCALES[0]
    return scale, prepared.notes, twins_notice(prepared, scale)


def _contenders(
    data: Dataset,
    pools: dict[str, np.ndarray],
    included: np.ndarray,
    settings: EvaluateSettings,
    saved: np.ndarray | None,
) -> tuple[list[Contender], list[str]]:
    """The lines of the results, and notes on the methods that cannot use all the columns."""
    allowed, width = pools["random"], int(pools["random"].sum())
    if asked := settings.ks or (() if saved is None else (len(saved),)):
        ks = sorted({count_allowed(k, allowed, len(included), data.source) for k in asked})
    else:
        usual = _USUAL_KS if width > _USUAL_KS[-1] else _NARROW_KS
        ks = sorted({min(max(count_of(k, width, data.source), len(included) + 1), width) for k in usual})
    found, notes, cure = [], [], "--method select chooses among the categories too"
    for method in settings.methods:
        pool = pools[method]
        if not (most := int(pool.sum())):
            raise FeatselError(
                f"{method} needs columns of numbers, and {data.source} has none to choose; {cure}"
            )
        if categories := [data.name(at) for at in included[~pool[included] & allowed[included]].tolist()]:
            raise FeatselError(
                f"{method} uses only numbers, and --include names {some_of(categories)}; {cure}"
            )
        if most < width:
            notes.append(f"{method} uses only the {counted(most, 'column')} of numbers; {cure}")
        most = width if method == "fsae" else most  # its units may outnumber its inputs
        found += [Contender(method, k) for k in sorted({min(k, most) for k in ks})]
    if saved is not None:
        found += [Contender("selection", k) for k in sorted({min(k, len(saved)) for k in (*ks, len(saved))})]
    found += [
        Contender("random", k, draw)
        for k in sorted({*ks, *(each.k for each in found)})
        for draw in range(_MAIN_DRAWS if k == settings.main_k else _RANDOM_DRAWS)
    ]
    found.append(Contender("all", width))
    return found + ([] if data.target is None else [Contender(data.target.baseline, 0)]), notes


def _searches(
    contenders: list[Contender], methods: dict[str, Method], data: Dataset, settings: EvaluateSettings
) -> tuple[dict[Contender, int], list[str]]:
    """For each contender of a method, the k to search for. Large data gets one search."""
    is_large = data.n_samples * data.n_features >= _LARGE_CELLS
    searched: dict[Contender, int] = {}
    notes = []
    for name, method in methods.items():
        own = [each for each in contenders if each.method == name]
        if main := settings.main_k:
            searched |= {each: main if each.k <= main else own[-1].k for each in own}
            continue
        is_shared = is_large and name.startswith("rsr") and len(own) > 1
        searched |= {each: own[-1].k if is_shared or method.is_ranking else each.k for each in own}
        if is_shared:
            notes.append(
                f"to save time, {name} searched once in each fold, at k = {own[-1].k:,}, and each "
                "smaller k takes the first of those columns; give one k to measure a search of its own"
            )
    return searched, notes


def _sampled(data: Dataset, largest_k: int, settings: EvaluateSettings) -> tuple[Dataset, list[str]]:
    """All the rows, or a sample where they would take too long or too much memory."""
    n, x, (width, cells) = data.n_samples, data.x, _widths(data)
    for_time = (
        n if data.labels is None else max(_LEAST_SAMPLED, int(_WORK / _LEAST_TESTED / (width + _PAIR_COST)))
    )
    hold(x)
    outputs = len(data.classes()[1])  # a fifth of the rows have a few arrays of scores
    gram = min(*x.shape, GRAM_LIMIT) ** 2 / n  # a method's products are dense, however sparse the rows
    each = _BYTES_A_CELL * max(cells, gram) + 32 * largest_k + 8 * outputs + _BYTES_A_ROW
    count, reason = min(n, for_time), "to save time"
    encoded = _ENCODED_BYTES * cells * ("select" in settings.methods)  # short of that, it reads fewer rows
    if not fits_in_memory((each + encoded) * count):
        each, least = each + 8 * cells, min(n, _LEAST_TESTED)  # with the sample itself
        require_memory(each * least, f"evaluating {data.source}")
        # Rare classes add a tenth.
        count, reason = how_many_fit(count, 1.1 * (each + encoded), least), "to fit in memory"
    if count >= n:
        return data, []
    wanted = sample_rows(data.strata(), count, settings.seed)
    return data.keep_rows(wanted), [f"evaluated a random {wanted.sum():,} of the {n:,} rows, {reason}"]


def _folds(data: Dataset, splitter: Splitter, count: int, seed: int) -> tuple[list[Fold], list[str]]:
    """The folds that can be learnt from, each with no more test rows than there is time for, and notes."""
    folds = [fold for fold in splitter.folds(count, seed) if len(fold.train) > 1]
    if data.classes()[1].size:  # nothing can be learnt from one class
        folds = [fold for fold in folds if len(np.setdiff1d(splitter.strata[fold.train], [-1])) > 1]
    if len(folds) < 2:
        raise FeatselError(f"{data.source} cannot be split into 2 folds: {_obstacle(data, splitter)}")
    notes = [] if len(folds) == count else [f"made only {len(folds)} folds: {_obstacle(data, splitter)}"]
    if splitter.groups is not None:
        groups = counted(splitter.units, "group")
        notes.append(f"{_related(data)} stay on one side of every split, in {groups}")
    if data.labels is None:
        return folds, notes
    most = max(_LEAST_TESTED, int(_WORK / data.n_samples / (_widths(data)[0] + _PAIR_COST)))
    if all(len(fold.test) <= 2 * most for fold in folds):  # a smaller saving is not worth a row
        return folds, notes
    fewer = [Fold(train, test[sample_rows(splitter.strata[test], most, seed)]) for train, test in folds]
    tested, held_out = (sum(len(fold.test) for fold in each) for each in (fewer, folds))
    return fewer, [*notes, f"tested a random {tested:,} of the {held_out:,} held-out rows, to save time"]


def _related(data: Dataset) -> str:
    keys = {name: data.carried[name] for kind in (Kind.SUBJECT, Kind.ID) for name in data.carried_of(kind)}
    keys |= {} if data.ids is None else {data.id_name: data.ids}
    names = [name for name, values in keys.items() if len(set(values.tolist())) < len(values)]
    return "identical rows" + (f", and rows with the same {' or '.join(map(repr, names))}," if names else "")


def _obstacle(data: Dataset, splitter: Splitter) -> str:
    causes = ["the training rows must hold two classes"] if data.classes()[1].size else []
    if splitter.ordered:
        causes.append("test rows must follow training rows")
    if splitter.groups is not None:
        causes.append(f"{_related(data)} stay together")
    return ", and ".join([f"it has {counted(int((splitter.strata >= 0).sum()), 'row')} to test", *causes])


def _widths(data: Dataset) -> tuple[float, float]:
    """The columns that the judges see, and the cells that a row takes. Sparse rows count what they hold."""
    indicators = len(Indicators.fit(data).features) if data.levels else 0
    x = in_memory(replace(data.x, blocks=data.x.blocks[:1])) if isinstance(data.x, RowBlocks) else data.x
    cells = 3 * x.nnz / x.shape[0] if is_sparse(x) else x.shape[1]  # a value, its index, and a copy by column
    return min(cells, x.shape[1]) + indicators, cells + indicators
