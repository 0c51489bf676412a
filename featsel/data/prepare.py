"""What every method starts with: rows without gaps or wild values, and counts as logarithms."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from featsel.data.categories import number_count, numbers_of, with_numbers
from featsel.data.counts import are_counts, log_counts, typical_total
from featsel.data.dataset import Dataset
from featsel.data.gaps import Cleaned, clean, settle_gaps
from featsel.data.moments import Moments, column_moments
from featsel.data.settings import MISSING, SCALES
from featsel.data.units import are_channels
from featsel.data.wild import tame
from featsel.errors import FeatselError, check_choice, counted


@dataclass(frozen=True)
class Prepared(Cleaned):
    """Rows that are ready to be scaled, with what was learnt from them."""

    scale: str | None = None
    """The scaling that was asked for, or that the data calls for. None leaves it to the method."""
    row_total: float | None = None
    """Under log-counts, what each row was made to sum to before its logarithms were taken."""

    def new_rows(self, data: Dataset) -> Prepared:
        """Other rows with the same features, under the fill values, total and moments of these."""
        data = settle_gaps(data, None, self.fill)
        if self.row_total is not None:
            data = with_numbers(data, log_counts(numbers_of(data), self.row_total))
        return replace(self, data=data)

    def keep_rows(self, wanted: np.ndarray, *notes: str) -> Prepared:
        """The rows where the mask `wanted` is true, with their own moments."""
        part = usable_data(self.data.keep_rows(wanted), "error")
        return replace(self, data=part.data, moments=part.moments, notes=(*self.notes, *notes))


def prepare(data: Dataset, missing: str, scale: str | None = None, keep_outliers: bool = False) -> Prepared:
    """With no `scale`, raw counts get log-counts and the channels of a spectrum are centred."""
    if scale is not None:
        check_choice("--scale", scale, SCALES)
    _need_rows(data)
    moments = column_moments(data.x)
    notes: tuple[str, ...] = ()
    is_counts = scale in (None, "log-counts") and holds_counts(data, moments)
    if not keep_outliers:  # before the gaps are filled, or a wild cell would move the fill value
        tamed = tame(data, moments, is_counts)
        if not tamed.moments.constant.all():  # where nothing else varies, the odd values are the data
            data, moments, notes = tamed
        is_counts = is_counts or (bool(notes) and holds_counts(data, moments))
    cleaned = usable_data(data, missing, moments)
    prepared = Prepared(**vars(replace(cleaned, notes=(*notes, *cleaned.notes))), scale=scale)
    if scale is None and is_counts:
        prepared = _with_default(prepared, "log-counts", "these look like raw counts")
    elif scale is None and not data.levels and are_channels(data.names):
        prepared = _with_default(prepared, "center", "the headings show that the columns share one unit")
    return _in_logarithms(prepared) if prepared.scale == "log-counts" else prepared


def holds_counts(data: Dataset, moments: Moments) -> bool:
    """Whether the numbers look like raw counts. `moments` are those of all the features."""
    return are_counts(lambda: numbers_of(data), moments.of(slice(number_count(data))))


def _with_default(prepared: Prepared, scale: str, reason: str) -> Prepared:
    note = f"{reason}, so --scale is {scale}; give --scale standard if that is wrong"
    return replace(prepared, scale=scale, notes=(*prepared.notes, note))


def _in_logarithms(prepared: Prepared) -> Prepared:
    data = prepared.data
    if (low := prepared.moments.low).min() < 0:
        raise FeatselError(
            f"{data.source}: {data.name(int(low.argmin()))!r} has negative values, "
            "and --scale log-counts is for raw counts"
        )
    counts = numbers_of(data)
    total = typical_total(counts)
    data = with_numbers(data, log_counts(counts, total))
    return replace(prepared, data=data, moments=column_moments(data.x), row_total=total)


def usable_data(data: Dataset, missing: str, moments: Moments | None = None) -> Cleaned:
    """Settle the gaps, and refuse data that nothing can be learnt from. `moments` saves a pass."""
    check_choice("--missing", missing, MISSING)
    _need_rows(data)
    cleaned = clean(data, missing, moments)
    _need_rows(cleaned.data)
    if not np.isfinite(cleaned.moments.scatter).all():
        name = cleaned.data.name(int(np.isfinite(cleaned.moments.scatter).argmin()))
        raise FeatselError(f"{data.source}: the values of {name!r} are too large to square; rescale them")
    if cleaned.moments.constant.all():
        raise FeatselError(f"{data.source}: every column is constant, so none is better than another")
    return cleaned


def _need_rows(data: Dataset) -> None:
    if data.n_samples < 2:
        raise FeatselError(
            f"{data.source} has {counted(data.n_samples, 'sample')}, and at least 2 are needed; "
            "if features are in rows, use --transpose"
        )
    if not data.n_features:
        raise FeatselError(
            f"{data.source} has no columns of numbers; to choose among its categories, give a label "
            "or name them in --categories"
        )


def class_codes(data: Dataset, purpose: str) -> np.ndarray:
    """Each row's class, with -1 for an unlabelled row. Refuses labels that `purpose` cannot use."""
    _need_labels(data, purpose)
    if not data.has_classes:
        raise FeatselError(
            f"{data.source}: {data.label_name!r} holds numbers, and {purpose} needs classes; "
            "if each value is a class, give --label-type classes"
        )
    codes, values = data.classes()
    if len(values) < 2:
        found = "only one class" if len(values) else "no labelled row"
        raise FeatselError(f"{data.source}: {data.label_name!r} has {found}, and {purpose} needs 2 classes")
    if len(values) == np.count_nonzero(codes >= 0):
        raise FeatselError(
            f"{data.source}: every label in {data.label_name!r} is distinct, and {purpose} needs classes; "
            "name a column of classes with --label"
        )
    return codes


def _need_labels(data: Dataset, purpose: str) -> None:
    if data.labels is None:
        raise FeatselError(f"{purpose} needs labels, and {data.source} has none; give --label or --labels")


def labelled_rows(prepared: Prepared, purpose: str) -> Prepared:
    """The rows that have a label. Refuses a label from which `purpose` can learn nothing."""
    data = prepared.data
    _need_labels(data, purpose)
    targets, labelled = data.targets(), data.is_labelled()
    if targets is None:
        class_codes(data, purpose)
    elif labelled.sum() < 2 or not np.ptp(targets[labelled], axis=0).all():
        raise FeatselError(f"{data.source}: {data.label_name!r} does not vary, so nothing can predict it")
    if labelled.all():
        return prepared
    return prepared.keep_rows(labelled, f"left out {counted(int((~labelled).sum()), 'row')} with no label")
