"""Plan the folds, run them, and gather the results."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from featsel.compute.memory import require_memory
from featsel.compute.progress import Progress, silent
from featsel.compute.runner import Runner
from featsel.data.checksums import row_marks
from featsel.data.dataset import Dataset
from featsel.data.matrix import is_sparse
from featsel.data.prepare import class_codes, usable_data
from featsel.errors import FeatselError, UsageError, check_choice, counted
from featsel.evaluation import summary
from featsel.evaluation.fold import Entry, measure_fold
from featsel.evaluation.settings import CLASSIFIERS, EVALUATE_METHODS, EvaluateSettings
from featsel.linalg.prepared import pairwise_sample
from featsel.selection.count import feature_count
from featsel.selection.result import Selection

_RANDOM_DRAWS = 3
_USUAL_KS = (20, 50, 100)
_NARROW_KS = (0.1, 0.25, 0.5)
_LEAST_ROWS = 5
_SEEN = "optimistic: made with the labels of these rows"


def evaluate(
    data: Dataset,
    settings: EvaluateSettings,
    selection: Selection | None = None,
    runner: Runner | None = None,
    progress: Progress = silent,
) -> summary.Evaluation:
    methods = _methods(data, settings, selection)
    saved = None if selection is None else selection.locate(data)
    leak, notes = _leak(selection, data)
    data, saved, more_notes = _rows_and_columns(data, saved, settings)
    tests = _test_masks(data, settings)
    entries = _entries(data, methods, settings, saved)

    # Gaps that are dropped are gone by now; those that are filled are filled again in each fold.
    inner = settings if settings.missing in ("mean", "median") else replace(settings, missing="error")
    tasks = (partial(measure_fold, data, is_test, entries, saved, inner) for is_test in tests)
    progress("folds", 0, {})
    folds = []
    for measured in (runner or Runner()).run(tasks):
        folds.append(measured)
        progress("folds", len(folds) / len(tests), {})

    codes = data.classes()[0]
    draws: dict[tuple[str, int], list] = {}
    for entry in entries:
        draws.setdefault(entry[:2], []).append([fold[entry] for fold in folds])
    found = {key: summary.series(each, [codes[test] for test in tests]) for key, each in draws.items()}
    results = []
    for (method, k), each in draws.items():
        note = leak if method == "selection" else None
        is_rival = method not in ("random", "all") and not note
        results.append(
            {
                "method": method,
                "k": k,
                **summary.means_and_spreads(found[method, k]),
                "stability": None if method == "selection" else summary.stability(each[0], data.n_features),
                "vs_random": summary.versus(found[method, k], found["random", k]) if is_rival else None,
                "note": note,
            }
        )
    params = {
        "folds": len(tests),
        **{key: getattr(settings, key) for key in ("classifier", "scale", "missing", "seed")},
    }
    return summary.Evaluation(results, params, (*more_notes, *notes))


def _methods(data: Dataset, settings: EvaluateSettings, selection: Selection | None) -> list[str]:
    check_choice("--classifier", settings.classifier, CLASSIFIERS)
    if settings.folds < 2:
        raise UsageError("--folds must be at least 2")
    for method in settings.methods:
        check_choice("--method", method, EVALUATE_METHODS)
        if method in ("fisher", "rsr-labels"):
            class_codes(data, f"--method {method}")
    asked = settings.methods or (() if selection else EVALUATE_METHODS[:1])
    return [method for method in dict.fromkeys(asked) if method not in ("random", "all")]


def _leak(selection: Selection | None, data: Dataset) -> tuple[str | None, list[str]]:
    """The remark for a saved selection's lines, and its explanation."""
    if selection is None or not selection.origin.used_labels or data.labels is None:
        return None, []
    if data.n_features != selection.origin.features:
        return "optimistic if made from these rows", [
            "the selection was made with labels, from a file with other columns; if it held these same "
            "rows, its scores here are optimistic"
        ]
    if np.isin(selection.origin.row_marks, row_marks(data.x)).any():
        return _SEEN, [
            "the selection was made with labels from these same rows, so its scores are optimistic; "
            "score it on new rows, or use --method, which selects again in each fold"
        ]
    return None, ["the selection was made with labels, but none of the rows that it recorded is here"]


def _rows_and_columns(
    data: Dataset, saved: np.ndarray | None, settings: EvaluateSettings
) -> tuple[Dataset, np.ndarray | None, list[str]]:
    """Drop what --missing drops, and sample very many rows. Nothing here is learnt from the values."""
    notes = []
    if (wanted := pairwise_sample(data, settings.seed)) is not None:
        notes.append(f"evaluated a random {wanted.sum():,} of the {len(wanted):,} rows")
        data = data.keep_rows(wanted)
    if not is_sparse(data.x):
        require_memory(40 * data.n_samples * data.n_features, f"evaluating {data.source}")
    cleaned = usable_data(data, settings.missing)
    if saved is not None:
        if not np.isin(saved, cleaned.kept).all():
            raise FeatselError("--missing drop-columns drops a column of the selection; use --missing mean")
        saved = np.searchsorted(cleaned.kept, saved)
    if data.labels is None:
        notes.append("there are no labels, so only reconstruction and stability are measured")
    return data if cleaned.fill is not None else cleaned.data, saved, [*cleaned.notes, *notes]


def _test_masks(data: Dataset, settings: EvaluateSettings) -> list[np.ndarray]:
    """Unlabelled rows, where others have labels, only ever train."""
    if data.n_samples < _LEAST_ROWS:
        raise FeatselError(f"{data.source} has {counted(data.n_samples, 'sample')}; folds need {_LEAST_ROWS}")
    rows = np.arange(data.n_samples)
    if data.labels is None:
        splits = KFold(min(settings.folds, len(rows)), shuffle=True, random_state=settings.seed).split(rows)
    else:
        codes = class_codes(data, "evaluate")
        rows, codes = rows[codes >= 0], codes[codes >= 0]
        folds = min(settings.folds, int(np.bincount(codes).max()))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # a class with fewer rows than folds is fine
            splits = list(StratifiedKFold(folds, shuffle=True, random_state=settings.seed).split(rows, codes))
    return [np.isin(np.arange(data.n_samples), rows[test]) for _, test in splits]


def _entries(
    data: Dataset, methods: list[str], settings: EvaluateSettings, saved: np.ndarray | None
) -> list[Entry]:
    asked = settings.ks
    if not asked and saved is not None:
        asked = (len(saved),)
    asked = asked or (_USUAL_KS if data.n_features > _USUAL_KS[-1] else _NARROW_KS)
    ks = sorted({feature_count(k, data) for k in asked})
    entries = [Entry(method, k) for method in methods for k in ks]
    if saved is not None:
        entries += [Entry("selection", k) for k in sorted({min(k, len(saved)) for k in (*ks, len(saved))})]
    sizes = sorted({*ks, *(entry.k for entry in entries)})
    entries += [Entry("random", k, draw) for k in sizes for draw in range(_RANDOM_DRAWS)]
    return [*entries, Entry("all", data.n_features)]
