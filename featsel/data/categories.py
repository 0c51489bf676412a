"""Categories and dates as features: from carried text to columns of level numbers, and back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from featsel.data.dataset import Dataset, Kind
from featsel.data.dates import calendar_waves
from featsel.data.matrix import Matrix, RowBlocks, append_columns, in_memory, take_columns, to_dense

_MOST_LEVELS = 200  # the commonest; rarer ones share what is left, which bounds the width


def with_categories(data: Dataset, names: Sequence[str] | None = None) -> Dataset:
    """Make features of these carried columns, or of every category and date, as a job with a label does.

    They come after the numbers, so a number's index is the same in every job. A gap is a level.
    """
    names = data.carried_of(Kind.CATEGORY, Kind.DATE) if names is None else names
    if not names:
        return data
    found = [_factorised(data.carried[name]) for name in names]
    d, places = data.n_features, [data.carried_columns.get(name, 0) for name in names]
    return replace(
        data,
        x=append_columns(data.x, np.column_stack([codes for _, codes in found]).astype(np.float32)),
        names=[*map(data.name, range(d)), *names],
        columns=np.array([*map(data.column, range(d)), *places]),
        lines=np.append(data.lines, places) if data.transposed and data.lines is not None else data.lines,
        levels=data.levels | {at: texts for at, (texts, _) in enumerate(found, d)},
        carried={name: values for name, values in data.carried.items() if name not in names},
    )


def _factorised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct texts in order, and each value's place among them. Sorting every cell is far slower."""
    cells = values.tolist() if values.dtype == object else values.astype(str).tolist()
    distinct = list(dict.fromkeys(cells))
    texts, places = np.unique(np.array(list(map(str, distinct)), object), return_inverse=True)
    place = dict(zip(distinct, places.tolist(), strict=True))
    return texts, np.fromiter(map(place.__getitem__, cells), np.intp, len(cells))


def level_codes(data: Dataset) -> dict[int, np.ndarray]:
    """For each feature that is a category, by its index, the level of every row."""
    if not data.levels:
        return {}
    codes = to_dense(in_memory(take_columns(data.x, np.array(list(data.levels))))).astype(np.intp)
    return dict(zip(data.levels, codes.T, strict=True))


def level_days(data: Dataset) -> dict[int, np.ndarray]:
    """For each feature that is a date, by its index, the time of every level."""
    dates = ((at, data.dates.get(data.name(at))) for at in data.levels)
    return {at: each.days(data.levels[at]) for at, each in dates if each}


def without_categories(data: Dataset) -> Dataset:
    """The inverse of `with_categories`: numbers alone are features, and categories are carried text."""
    if not data.levels:
        return data
    texts = {data.name(at): data.levels[at][codes] for at, codes in level_codes(data).items()}
    return replace(
        data.keep_features(np.delete(np.arange(data.n_features), list(data.levels))),
        carried=data.carried | texts,
        kinds=data.kinds | {name: Kind.DATE if name in data.dates else Kind.CATEGORY for name in texts},
        carried_columns=data.carried_columns | {data.name(at): data.column(at) for at in data.levels},
    )


def number_count(data: Dataset) -> int:
    """How many of the features are numbers. They come first."""
    return data.n_features - len(data.levels)


def numbers_of(data: Dataset) -> Matrix:
    """The matrix without the features that are categories."""
    return take_columns(data.x, np.arange(number_count(data))) if data.levels else data.x


def with_numbers(data: Dataset, numbers: Matrix) -> Dataset:
    """The dataset with other values for its numbers, and its categories as they were."""
    if data.levels:
        numbers = append_columns(
            numbers, np.column_stack(list(level_codes(data).values())).astype(np.float32)
        )
    return replace(data, x=numbers)


class Indicators(NamedTuple):
    """Categories as columns of 0 and 1, which take the place of the level numbers.

    A category's commonest level keeps the category's own index, and its other levels follow all the
    features. So an index under the number of features means the same with and without indicators.
    A date's columns are its time, and then the waves of its calendar.
    """

    features: np.ndarray
    """For each indicator, its category's index."""
    levels: np.ndarray
    shares: np.ndarray
    """The share of the rows that have each indicator's level, or the mean of a date's column."""
    tables: tuple[tuple[int, np.ndarray], ...] = ()
    """The index of each date, and its columns × its levels."""

    @classmethod
    def fit(cls, data: Dataset) -> Indicators:
        """The indicators of the levels that occur in `data`."""
        first, others, tables = [], [], {at: _date_table(days) for at, days in level_days(data).items()}
        for index, codes in level_codes(data).items():
            sizes = np.bincount(codes, minlength=len(data.levels[index]))
            levels = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _MOST_LEVELS)]
            levels = levels[: 1 if len(levels) == 2 else None]  # of two levels, one says everything
            shares = sizes[levels]
            if index in tables:
                tables[index] = tables[index][: len(levels)]
                shares = tables[index] @ sizes
            listed = [(index, *each) for each in zip(levels.tolist(), shares / len(codes), strict=False)]
            first.append(listed[0])
            others += listed[1:]
        features, levels, shares = map(np.array, zip(*first, *others, strict=True))
        return cls(features, levels, shares, tuple(tables.items()))

    def variances(self) -> np.ndarray:
        """The variance of each column. A date's is taken over its levels."""
        variances = self.shares * (1 - self.shares)
        for index, table in self.tables:
            variances[self.features == index] = table.var(axis=1)
        return variances

    def apply(self, x: Matrix) -> Matrix:
        """The matrix with indicators in place of its level numbers."""
        numbers = int(self.features[0])
        if isinstance(x, RowBlocks):
            return x.then(self.apply, numbers + len(self.features))
        codes = to_dense(take_columns(x, np.arange(numbers, x.shape[1])))
        indicators = (codes[:, self.features - numbers] == self.levels).astype(np.float32)
        for index, table in self.tables:
            indicators[:, self.features == index] = table.T[codes[:, index - numbers].astype(np.intp)]
        return append_columns(take_columns(x, np.arange(numbers)), indicators)

    def groups(self) -> dict[int, np.ndarray]:
        """The columns of each category that has several, by its index."""
        columns = self.features[0] + np.arange(len(self.features))
        found = {index: columns[self.features == index] for index in np.unique(self.features).tolist()}
        return {index: own for index, own in found.items() if len(own) > 1}


def _date_table(days: np.ndarray) -> np.ndarray:
    """Ranks stand for the times, so that a 9999-12-31 cannot flatten the rest. A gap lies in the middle."""
    known, ranks = np.isfinite(days), np.full(len(days), 0.5)
    ranks[known] = np.searchsorted(np.sort(days[known]), days[known]) / max(known.sum() - 1, 1)
    waves = calendar_waves(days)  # together half as strong as the time, which they would drown for a judge
    return np.vstack([ranks, waves / np.sqrt(12 * max(len(waves), 1))])
