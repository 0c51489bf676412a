"""A fitted reconstruction, which holds no training row."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featsel.data.matrix import Matrix, take_columns, to_dense
from featsel.linalg.regression import Linear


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
