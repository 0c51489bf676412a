"""Every column, in its own units, from the chosen ones: the model, its training and its held-out errors."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np

from featsel.compute.memory import require_memory, strip_length
from featsel.data.categories import Indicators, level_codes, number_count, numbers_of, with_categories
from featsel.data.dataset import Dataset
from featsel.data.gaps import settle_gaps
from featsel.data.matrix import Block, Matrix, RowBlocks, is_sparse, take_columns, to_dense
from featsel.data.moments import Moments, column_moments
from featsel.data.outliers import without_outliers
from featsel.data.scaling import are_counts
from featsel.data.splits import splitter_for
from featsel.errors import counted, some_of
from featsel.linalg.matrices import spans
from featsel.linalg.regression import Linear, RidgeRegression, TargetSums
from featsel.selection.settings import SelectionSettings

_COPIES = 4  # of the weights, that are alive at once
_BYTES_A_CELL = 32  # of a run of rows, with its copies
_PULL_LEFT = 1e-3  # of the pull of the gaps towards the mean, at which refitting stops
_MOST_REFITS = 10

_FOLDS = 5


@dataclass(frozen=True)
class Coding:
    """Features as the columns of a regression: the numbers less their means, then a 0/1 column a level."""

    offset: np.ndarray
    """The mean of each column, once coded."""
    levels: dict[int, np.ndarray]
    """The texts of each category, by its index."""
    common: dict[int, np.ndarray]
    """The codes of the levels that have a column. Rarer ones are read alike, and are never predicted."""
    with_logs: bool = False
    """Each number is followed by its log(1 + x)."""

    @cached_property
    def numbers(self) -> np.ndarray:
        width = len(self.offset) + sum(1 - len(own) for own in self.common.values())
        return np.delete(np.arange(width), list(self.levels))

    def encode(self, x: np.ndarray) -> np.ndarray:
        """A gap, or a level of NaN, becomes the mean."""
        parts = [take_columns(x, self.numbers) if self.levels else x]
        for index, own in self.common.items():
            codes = x[:, [index]]
            parts.append(np.where(np.isnan(codes), np.nan, codes == own))
        coded = np.subtract(np.hstack(parts) if self.levels else x, self.offset, dtype=np.float64)
        coded[~np.isfinite(coded)] = 0
        if not self.with_logs:
            return coded
        count = len(self.numbers)
        return np.hstack([coded, np.log1p(np.fmax(coded[:, :count] + self.offset[:count], 0))])

    def decode(self, coded: np.ndarray) -> np.ndarray:
        """Each category gets its likeliest level. `coded` is overwritten."""
        coded += self.offset
        if not self.levels:
            return coded
        start = len(self.numbers)
        x = np.empty((len(coded), start + len(self.levels)))
        x[:, self.numbers] = coded[:, :start]
        for index, own in self.common.items():
            x[:, index] = own[coded[:, start : start + len(own)].argmax(axis=1)]
            start += len(own)
        return x

    def codes_of(self, index: int, texts: np.ndarray) -> np.ndarray:
        """The level that each text has in this category, or NaN if it is new."""
        known = {text: code for code, text in enumerate(self.levels[index].tolist())}
        return np.array([known.get(text, np.nan) for text in texts.tolist()], np.float64)


@dataclass(frozen=True)
class Reconstruction:
    chosen: np.ndarray
    inputs: Coding
    """Of the chosen features, in their order. With raw counts it has their logarithms as well: new rows
    have no total to be scaled by, and the two together explain a third more than either."""
    outputs: Coding
    linear: Linear

    def rebuild(self, measured: Matrix) -> np.ndarray:
        """Every feature of the rows whose chosen features are `measured`. Those stay as they are."""
        measured = to_dense(measured)
        x = self.outputs.decode(self.linear.predict(self.inputs.encode(measured)))
        if self.inputs.with_logs:
            np.maximum(x, 0, out=x)
        x[:, self.chosen] = np.where(np.isfinite(measured), measured, x[:, self.chosen])
        return x


@dataclass(frozen=True)
class Training:
    data: Dataset
    chosen: np.ndarray
    moments: Moments
    """Of the cells that count. One outside their range is wild, and is treated as a gap."""
    rows: np.ndarray
    """A mask of the rows that count."""
    holed: np.ndarray
    """A mask of the columns that have gaps or wild cells."""
    is_counts: bool
    notes: tuple[str, ...]

    @classmethod
    def of(cls, data: Dataset, chosen: np.ndarray, settings: SelectionSettings) -> Training:
        """`settings` are the selection's, which say whether wild values count and what counts are."""
        given = moments = column_moments(data.x)
        is_counts = settings.scale == "log-counts" or (
            settings.scale is None
            and are_counts(lambda: numbers_of(data), moments.of(slice(number_count(data))))
        )
        rows, notes = np.ones(data.n_samples, bool), []
        if not settings.keep_outliers:
            screened = without_outliers(replace(data, rows=None), moments, is_counts)
            moments = screened.moments
            if screened.data.rows is not None:
                rows = np.isin(np.arange(1, data.n_samples + 1), screened.data.rows)
                places = map(data.row_place, np.flatnonzero(~rows).tolist())
                notes.append(f"left out {counted(int((~rows).sum()), 'wild row')}: {some_of(list(places))}")
                given = column_moments(data.keep_rows(rows).x)
        if (wild := (given.low < moments.low) | (given.high > moments.high)).any():
            names = map(data.name, np.flatnonzero(wild).tolist())
            notes.append(f"left out the wild cells of {some_of(list(names))}")
        return cls(data, chosen, moments, rows, wild | (given.count < rows.sum()), is_counts, tuple(notes))

    def fit(self, rows: np.ndarray | None = None) -> Reconstruction:
        """From the rows of this mask, or from all. It takes one pass, and a few more if there are gaps."""
        inputs, outputs = self._codings
        rows = self.complete(self.rows if rows is None else rows & self.rows)
        width = len(inputs.offset) * (1 + self.is_counts)
        require_memory(
            8 * _COPIES * width * (len(outputs.offset) + width),
            f"rebuilding {self.data.n_features:,} columns from {len(self.chosen):,}",
        )
        total, gram, gaps, sums = 0.0, 0.0, np.zeros(self.data.n_features), None
        for x in self.runs(rows, keep_sparse=not outputs.levels):
            z = self._predictors(x)
            total, gram = total + z.sum(axis=0), gram + z.T @ z
            if is_sparse(x):
                part = _sparse_sums(z, x, outputs.offset)
            else:
                gaps[self.holed] += np.isnan(x[:, self.holed]).sum(axis=0)
                part = TargetSums.of(z, outputs.encode(x))
            sums = part if sums is None else sums.merge(part)
            del part
        assert sums is not None
        ridges = RidgeRegression(np.asarray(gram), int(rows.sum()), total)
        linear = ridges.fit(sums)
        if gaps.any():
            self._refit_around_gaps(linear, ridges, sums, rows, gaps[outputs.numbers] / ridges.rows)
        return Reconstruction(self.chosen, inputs, outputs, linear)

    def runs(self, rows: np.ndarray, keep_sparse: bool = False) -> Iterator[Matrix]:
        """The rows of this mask a few at a time, dense unless allowed not to be, with NaN where unknown."""
        x, start, holed = self.data.x, 0, np.flatnonzero(self.holed)
        low, high = self.moments.low[holed], self.moments.high[holed]
        for block in (each.read() for each in x.blocks) if isinstance(x, RowBlocks) else [x]:
            wanted = np.flatnonzero(rows[start : start + block.shape[0]])
            start += block.shape[0]
            stays = keep_sparse and is_sparse(block) and not holed.size
            cells = block.nnz / block.shape[0] + len(self.chosen) if stays else len(self._codings[1].offset)
            for part in spans(len(wanted), strip_length(_BYTES_A_CELL * cells)):
                run = block[wanted[part]] if stays else to_dense(block[wanted[part]])
                if holed.size:
                    run, values = run.astype(np.float64, copy=False), run[:, holed]
                    run[:, holed] = np.where((low <= values) & (values <= high), values, np.nan)
                yield run

    def _predictors(self, x: Matrix) -> np.ndarray:
        return self._codings[0].encode(to_dense(take_columns(x, self.chosen)))

    def complete(self, rows: np.ndarray) -> np.ndarray:
        """Those with every chosen cell, unless they are few: a filled predictor would bend the whole fit."""
        if not self.holed[self.chosen].any():
            return rows
        complete = rows & self._has_chosen_cells
        return complete if 2 * complete.sum() > rows.sum() else rows

    @cached_property
    def _has_chosen_cells(self) -> np.ndarray:
        runs = self.runs(np.ones_like(self.rows))
        return np.concatenate([~np.isnan(x[:, self.chosen]).any(axis=1) for x in runs])

    def _refit_around_gaps(
        self, linear: Linear, ridges: RidgeRegression, sums: TargetSums, rows: np.ndarray, shares: np.ndarray
    ) -> None:
        """Fill each gap in a target with its prediction and fit again, which tends to the fit without it."""
        holed = np.flatnonzero(shares)
        features, known = self._codings[1].numbers[holed], TargetSums(*(each[..., holed] for each in sums))
        rate = min(shares.max() + len(ridges.values) / ridges.rows, _PULL_LEFT ** (1 / _MOST_REFITS))
        for _ in range(round(np.log(_PULL_LEFT) / np.log(rate))):
            own = Linear(*(each[..., holed] for each in linear))
            pairs = ((self._predictors(x), np.isnan(x[:, features])) for x in self.runs(rows))
            filled = (TargetSums.of(z, own.predict(z) * is_gap) for z, is_gap in pairs)
            for old, new in zip(
                linear, ridges.fit(reduce(TargetSums.merge, filled).merge(known)), strict=True
            ):
                old[..., holed] = new

    @cached_property
    def _codings(self) -> tuple[Coding, Coding]:
        """Of the chosen features, and of all."""
        levels, means = self.data.levels, np.where(self.moments.count > 0, self.moments.mean, np.nan)
        indicators, common, shares = Indicators.fit(self.data) if levels else None, {}, {}
        for index, codes in level_codes(self.data).items():
            assert indicators is not None
            sizes, own = np.bincount(codes), indicators.levels[indicators.features == index]
            common[index] = np.sort(own) if len(own) > 1 else np.flatnonzero(sizes)  # both of two levels
            shares[index] = sizes[common[index]] / len(codes)

        def coding(features: np.ndarray, with_logs: bool) -> Coding:
            is_category = np.isin(features, list(levels))
            own = {at: int(features[at]) for at in np.flatnonzero(is_category).tolist()}
            offset = np.concatenate([means[features[~is_category]], *(shares[was] for was in own.values())])
            texts, codes = ({at: each[was] for at, was in own.items()} for each in (levels, common))
            return Coding(offset, texts, codes, with_logs)

        return coding(self.chosen, self.is_counts), coding(np.arange(self.data.n_features), False)


def _sparse_sums(z: np.ndarray, x: Matrix, offset: np.ndarray) -> TargetSums:
    """Of x − offset, which is never filled in."""
    moments, cross = column_moments(x), z.T @ x
    for row, total in zip(cross, z.sum(axis=0), strict=True):
        row -= total * offset
    shift = moments.mean - offset
    return TargetSums(len(z) * shift, moments.scatter + len(z) * shift**2, cross)


class Errors(NamedTuple):
    """Sums over the held-out cells of each column. A category's miss is 1 where its level is wrong."""

    cells: np.ndarray
    squares: np.ndarray
    baseline: np.ndarray
    """The squares that the training rows' mean, or their commonest level, would leave."""

    @np.errstate(invalid="ignore", divide="ignore")
    def r2(self) -> np.ndarray:
        """NaN for a column that does not vary."""
        return np.where(self.baseline > 0, 1 - self.squares / self.baseline, np.nan)

    @np.errstate(invalid="ignore")
    def mean_squares(self) -> np.ndarray:
        return self.squares / self.cells


def held_out_errors(training: Training, seed: int) -> Errors | None:
    """None where no rows can be held out. Gaps and wild values are not scored."""
    data = training.data
    errors = Errors(*np.zeros((3, data.n_features)))
    for fold in splitter_for(data, by_label=False).folds(_FOLDS, seed):
        train, test = (training.rows & np.isin(np.arange(data.n_samples), side) for side in fold)
        if train.any():
            _score(training.fit(train), training.runs(training.complete(test)), errors)
    errors.baseline[training.moments.constant] = 0
    return errors if errors.cells.any() else None


def _score(model: Reconstruction, runs: Iterable[np.ndarray], errors: Errors) -> None:
    usual, categories = model.outputs.decode(model.linear.mean[None].copy()), list(model.outputs.levels)
    for x in runs:
        errors.cells[:] += np.count_nonzero(~np.isnan(x), axis=0)
        for sums, guess in (errors.squares, model.rebuild(x[:, model.chosen])), (errors.baseline, usual):
            misses = guess - x
            misses[:, categories] = misses[:, categories] != 0
            sums += np.nansum(np.square(misses, out=misses), axis=0)


@dataclass(frozen=True)
class Rebuilder:
    model: Reconstruction
    columns: Dataset
    """The training data, for its names and annotations. It needs no rows."""
    missing: str | None
    fill: np.ndarray | None
    """What a gap becomes in each chosen column."""

    def measured(self, data: Dataset) -> Dataset:
        """The chosen columns of `data`. With no names to go by, as many as were chosen are in rank order."""
        chosen, width = self.model.chosen, self.columns.n_features
        names = list(map(self.columns.name, chosen.tolist()))
        categories = {names[at] for at in self.model.inputs.levels}
        data = with_categories(data, [name for name in data.carried if name in categories])
        is_named = data.names is not None and (self.columns.names is not None or {*names} <= {*data.names})
        if not is_named and data.n_features == len(chosen) < width:
            return data
        return data.keep_features(data.match(names if is_named else None, chosen, width, "the selection"))

    def rebuild(self, data: Dataset) -> Dataset:
        """The wide rows are made a block at a time, as they are written."""
        data, columns = settle_gaps(self.measured(data), self.missing, self.fill), self.columns
        runs = spans(data.n_samples, strip_length(16 * len(self.model.outputs.offset)))
        blocks = (Block(at.stop - at.start, partial(self._rows, data.x[at], data.levels)) for at in runs)
        taken = set(columns.names or ())
        return replace(
            data,
            x=RowBlocks(tuple(blocks), columns.n_features),
            names=columns.names,
            columns=None,
            carried={name: values for name, values in data.carried.items() if name not in taken},
            annotations=columns.annotations,
            schema=replace(data.schema, var=columns.schema.var, var_index=columns.schema.var_index),
            levels=columns.levels | {int(self.model.chosen[at]): own for at, own in data.levels.items()},
            lines=None,
            transposed=False,
        )

    def _rows(self, x: Matrix, levels: dict[int, np.ndarray]) -> np.ndarray:
        """A chosen category is read by the training rows' levels, and keeps its own."""
        measured = to_dense(x)
        recoded = measured.astype(np.float64)
        for at, texts in levels.items():
            recoded[:, at] = self.model.inputs.codes_of(at, texts)[measured[:, at].astype(np.intp)]
        rows = self.model.rebuild(recoded)
        rows[:, self.model.chosen] = measured
        return rows
