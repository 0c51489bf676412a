"""The checks and scaling that every method starts with."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from featsel.data.counts import are_counts, log_counts, typical_total
from featsel.data.dataset import Dataset
from featsel.data.gaps import Cleaned, clean, settle_gaps
from featsel.data.moments import column_moments
from featsel.data.settings import MISSING, SCALES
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
            data = replace(data, x=log_counts(data.x, self.row_total))
        return replace(self, data=data)


def prepare(data: Dataset, missing: str, scale: str | None = None, keep_outliers: bool = False) -> Prepared:
    """What every method starts with: settle the gaps and wild values, and take the logarithms of counts."""
    if scale is not None:
        check_choice("--scale", scale, SCALES)
    prepared = Prepared(**vars(usable_data(data, missing)), scale=scale)
    if scale is None and are_counts(prepared.data.x, prepared.moments):
        note = "these look like raw counts, so --scale is log-counts; give another if they are not"
        prepared = replace(prepared, scale="log-counts", notes=(*prepared.notes, note))
    if prepared.scale == "log-counts":
        total = typical_total(prepared.data.x)
        data = replace(prepared.data, x=log_counts(prepared.data.x, total))
        prepared = replace(prepared, data=data, moments=column_moments(data.x), row_total=total)
    return prepared


def usable_data(data: Dataset, missing: str) -> Cleaned:
    """Settle the gaps, and refuse data that nothing can be learnt from."""
    check_choice("--missing", missing, MISSING)
    _need_rows(data)
    cleaned = clean(data, missing)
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


def class_codes(data: Dataset, purpose: str) -> np.ndarray:
    """Each row's class, with -1 for an unlabelled row. Refuses labels that `purpose` cannot use."""
    if data.labels is None:
        raise FeatselError(f"{purpose} needs labels, and {data.source} has none; give --label or --labels")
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


def labelled_rows(cleaned: Cleaned, purpose: str) -> Cleaned:
    labelled = class_codes(cleaned.data, purpose) >= 0
    if labelled.all():
        return cleaned
    return _some_rows(cleaned, labelled, f"left out {counted(int((~labelled).sum()), 'row')} with no label")


def _some_rows(cleaned: Cleaned, wanted: np.ndarray, note: str) -> Cleaned:
    part = usable_data(cleaned.data.keep_rows(wanted), "error")
    return replace(cleaned, data=part.data, moments=part.moments, notes=(*cleaned.notes, note))
