"""What every kind of label provides, so that no method has to ask which kind it has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

Tallies = dict[str, np.ndarray]
"""For each measure, a row of numerators and a row of denominators, which add up over folds."""


def ratio(top: np.ndarray | float, bottom: np.ndarray | float) -> np.ndarray:
    """The tally of a measure that is the mean of top / bottom."""
    return np.array([np.atleast_1d(top), np.atleast_1d(bottom)], np.float64)


class Measure(NamedTuple):
    """How a score on held-out rows is named and bounded."""

    title: str
    low: float = 0.0
    high: float = 1.0
    power: float = 1
    """The power that is taken of the pooled ratio, as a root is for the RMSE."""


@dataclass(frozen=True)
class Target(ABC):
    """The label of some rows, with its strata, its regression matrix, its loss and its measures."""

    values: np.ndarray
    """An entry or a row for each sample, coded as the kind sees fit."""
    name: str = "label"
    names: tuple[str, ...] = ()
    """The label's columns in the file."""
    classes: np.ndarray = field(default_factory=lambda: np.empty(0))
    """The label of each class. Empty for a kind that has no classes."""

    measures: ClassVar[dict[str, Measure]]
    deciding: ClassVar[tuple[str, ...]]
    """The measures that a verdict may rest on, best first."""
    judge: ClassVar[str] = "linear"
    """The default of `evaluate --classifier`. One neighbour would double the noise of a number."""
    baseline: ClassVar[str] = "mean"
    """What `evaluate` calls the prediction that uses no column."""

    @classmethod
    @abstractmethod
    def of(cls, labels: np.ndarray, name: str, names: tuple[str, ...]) -> Self:
        """From the labels as they were read."""

    @property
    @abstractmethod
    def known(self) -> np.ndarray:
        """A mask of the rows that have a label."""

    @property
    @abstractmethod
    def strata(self) -> np.ndarray:
        """A number for each row, which folds share out evenly. It is −1 where the label is unknown."""

    @abstractmethod
    def fault(self, purpose: str) -> str | None:
        """Why the job that `purpose` names can learn nothing from this label, if it cannot."""

    @abstractmethod
    def matrix(self) -> np.ndarray:
        """The centred columns that a search regresses on the features. Every row must have a label."""

    @abstractmethod
    def tallies(self, predicted: np.ndarray, reference: Any) -> Tallies:
        """The measures of these rows, given a judge's `predicted` outputs and the folds' `reference`."""

    def estimates(self, predicted: np.ndarray) -> np.ndarray:
        """Predictions of the regression matrix, for any rows, as the outputs that `tallies` takes."""
        return predicted

    @property
    def main_measure(self) -> str:
        """The measure that `select` gives its held-out score in."""
        return self.deciding[0]

    def reference(self, population: Self | None) -> Any:
        """What the tallies of all folds share. These are all the test rows, sampled from `population`."""
        return None

    def loss(self, matrix: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Each row's loss, where `predicted` estimates these rows of the regression matrix."""
        errors = predicted - matrix
        return np.einsum("ij,ij->i", errors, errors)

    def influences(self, predicted: np.ndarray) -> np.ndarray:
        """How far each row moves the main measure of these `predicted` outputs. By default that is R²."""
        errors, squares = (np.square(self.outputs - each) for each in (predicted, self.mean))
        totals = np.where(squares.any(axis=0), squares.sum(axis=0), np.inf)
        return np.mean((squares * (errors.sum(axis=0) / totals) - errors) / totals, axis=1)

    def subset(self, rows: np.ndarray) -> Self:
        """The label of these rows, given as a mask or as row numbers."""
        return replace(self, values=self.values[rows])

    @property
    def codes(self) -> np.ndarray:
        """Each row's place in `classes`, or −1 where it has none."""
        return np.full(len(self.values), -1)

    @property
    def measurements(self) -> np.ndarray | None:
        """Rows × `names`, for a label of plain numbers, which can be drawn and screened for outliers."""
        return None

    @cached_property
    def outputs(self) -> Any:
        """Rows × outputs, dense or CSR: what a judge learns to predict."""
        return self.matrix()

    @cached_property
    def mean(self) -> np.ndarray:
        """The outputs that one would predict from no column."""
        return self.outputs.mean(axis=0)

    @cached_property
    def spread(self) -> np.ndarray:
        """What each output is divided by, so that all count alike."""
        return np.where((spreads := self.outputs.std(axis=0)) > 0, spreads, 1)
