"""What every method starts with: rows without gaps or outliers, and counts as logarithms."""

from collections.abc import Container
from dataclasses import dataclass, replace

import numpy as np

from featsel.data.categories import number_count, numbers_of, with_numbers
from featsel.data.dataset import Dataset
from featsel.data.gaps import Cleaned, clean, settle_gaps
from featsel.data.matrix import Matrix, in_memory, take_columns, take_rows, to_dense
from featsel.data.moments import Moments, column_moments
from featsel.data.outliers import without_outliers
from featsel.data.scaling import are_channels, are_counts, log_counts, typical_total
from featsel.data.settings import MISSING, SCALES
from featsel.errors import FeatselError, check_choice, counted
from featsel.targets.base import Target


@dataclass(frozen=True)
class Prepared(Cleaned):
    """Rows that are ready to be scaled, with what was learnt from them."""

    scale: str | None = None
    """The scaling that was asked for, or that the data calls for. None leaves it to the method."""
    row_total: float | None = None
    """Under log-counts, what each row was made to sum to before its logarithms were taken."""
    counts: Matrix | None = None
    """Under log-counts, the matrix before that."""

    def alone(self, features: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """These features, with their gaps, as one who has no other column knows them: without row totals."""
        x = next(each for each in (self.holed, self.counts, self.data.x) if each is not None)
        values = to_dense(in_memory(take_columns(x, features))[rows]).astype(np.float64, copy=False)
        if self.counts is not None:
            is_count = features < number_count(self.data)
            values[:, is_count] = np.log1p(values[:, is_count].clip(0))
        return values

    def rows(self, wanted: np.ndarray) -> Prepared:
        """The rows where the mask `wanted` is true, under the moments of them all."""
        holed, counts = (None if x is None else take_rows(x, wanted) for x in (self.holed, self.counts))
        return replace(self, data=self.data.keep_rows(wanted), holed=holed, counts=counts)

    def new_rows(self, data: Dataset) -> Prepared:
        """Other rows with the same features, under the fill values, total and moments of these."""
        holed, data = None if self.holed is None else data.x, settle_gaps(data, None, self.fill)
        if self.row_total is None:
            return replace(self, data=data, holed=holed)
        logs = with_numbers(data, log_counts(numbers_of(data), self.row_total))
        return replace(self, data=logs, holed=holed, counts=data.x)

    def first_features(self, count: int) -> Prepared:
        """The same rows with only the first `count` features."""
        if count == self.data.n_features:
            return self
        data, fill = (
            self.data.keep_features(np.arange(count)),
            None if self.fill is None else self.fill[:count],
        )
        return replace(
            self, data=data, moments=self.moments.of(slice(count)), kept=self.kept[:count], fill=fill
        )

    def keep_rows(self, wanted: np.ndarray, *notes: str) -> Prepared:
        """The rows where the mask `wanted` is true, with their own moments."""
        part = self.rows(wanted)
        return replace(part, moments=usable_data(part.data, "error").moments, notes=(*self.notes, *notes))


def prepare(
    data: Dataset,
    missing: str,
    scale: str | None = None,
    keep_outliers: bool = False,
    spared: Container[str] = (),
) -> Prepared:
    """Deal with outliers and gaps. With no `scale`, raw counts get log-counts and a spectrum is centred.

    `spared` is as for `without_outliers`.
    """
    if scale is not None:
        check_choice("--scale", scale, SCALES)
    _need_rows(data)
    moments = column_moments(data.x)
    notes: tuple[str, ...] = ()
    is_counts = scale in (None, "log-counts") and holds_counts(data, moments)
    if not keep_outliers:  # before the gaps are filled, or an outlier would move the fill value
        screened = without_outliers(data, moments, is_counts, spared)
        if not screened.moments.constant.all():  # where nothing else varies, the odd values are the data
            data, moments, notes = screened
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
    return replace(
        prepared, data=data, moments=column_moments(data.x), row_total=total, counts=prepared.data.x
    )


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


def required_target(data: Dataset, purpose: str) -> Target:
    """The label, which is refused if the job that `purpose` names can learn nothing from it."""
    if data.target is None:
        raise FeatselError(f"{purpose} needs labels, and {data.source} has none; give --label or --labels")
    if fault := data.target.fault(purpose):
        raise FeatselError(f"{data.source}: {fault}")
    return data.target
