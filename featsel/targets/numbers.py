"""A label of numbers, or several at once."""

from collections.abc import Callable
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from featsel.targets.base import Measure, Tallies, Target, ratio

_FEW_VALUES = 10  # digits and ratings are classes, whatever their shares
_FILLED_RANGE = 0.75  # classes are numbered in a run, from which a sample may lack a few
_EVEN_SIZES = 1.25  # only a design gives every value nearly as many rows as the commonest

_RANGES = 10  # tenths of a numeric target, so that every fold gets some of its extremes
_REACH = 4  # standard deviations: a target must stay linear in the columns wherever it is not skewed
_MAD_TO_SD = 1.4826
TYPICAL_ROWS = 500
"""Enough rows for a median and a spread."""


class Numbers(Target):
    """`values` holds rows × targets, with NaN where one is unknown."""

    measures: ClassVar = {"r2": Measure("R²", low=-np.inf), "rmse": Measure("RMSE", high=np.inf, power=0.5)}
    deciding = ("r2",)

    @classmethod
    def of(cls, labels: np.ndarray, name: str, names: tuple[str, ...]) -> Self:
        values = labels.astype(np.float64).reshape(len(labels), len(names))
        return cls(np.where(np.isfinite(values), values, np.nan), name, names)

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.values).any(axis=1)

    @property
    def strata(self) -> np.ndarray:
        known, strata = self.known, np.full(len(self.values), -1)
        ranks = np.argsort(np.argsort(self.values[known, 0], kind="stable"))
        strata[known] = ranks * _RANGES // max(len(ranks), 1)
        return strata

    @property
    def measurements(self) -> np.ndarray:
        return self.values

    @cached_property
    def outputs(self) -> np.ndarray:
        return self.values

    def fault(self, purpose: str) -> str | None:
        known = self.values[self.known]
        varies = len(known) > 1 and np.ptp(known, axis=0).all()
        return None if varies else f"{self.name!r} does not vary, so nothing can predict it"

    def matrix(self) -> np.ndarray:
        return with_short_tails(self.values, _REACH)

    def estimates(self, predicted: np.ndarray) -> np.ndarray:
        pairs = zip(predicted.T, np.sort(self.matrix().T), np.sort(self.values.T), strict=True)
        return np.column_stack([np.interp(*each) for each in pairs])

    def reference(self, population: Self | None) -> np.ndarray:
        """The mean that R² is measured from."""
        return self.mean

    def tallies(self, predicted: np.ndarray, reference: np.ndarray) -> Tallies:
        n = len(self.values)
        errors, squares = (np.sum((self.values - each) ** 2, axis=0) for each in (predicted, reference))
        found = {"r2": ratio(squares - errors, squares), "rmse": ratio(errors.mean(), n)}
        if len(self.names) > 1:
            found |= {f"rmse[{name}]": ratio(each, n) for name, each in zip(self.names, errors, strict=True)}
        return found


def holds_numbers(labels: np.ndarray, are_unordered: Callable[[], bool] = lambda: True) -> bool:
    """True for measurements, prices and counts, even where they tie. False for text and class numbers.

    Where whole numbers could be either, `are_unordered` settles it. Several targets are always numbers.
    """
    if labels.dtype.kind not in "iuf":
        return False
    if labels.ndim > 1 and labels.shape[1] > 1:
        return True
    values, sizes = np.unique(labels[np.isfinite(labels)].astype(np.float64), return_counts=True)
    if len(values) <= 2:
        return False
    if (values != np.rint(values)).any():
        return True
    in_a_run = len(values) >= _FILLED_RANGE * (np.ptp(values) + 1)
    from_the_start = in_a_run and values[0] in (-1, 0, 1)
    repeated = sizes.sum() >= 2 * len(values)
    is_few = len(values) <= _FEW_VALUES
    if not repeated:
        return not (is_few and from_the_start)
    if in_a_run and (is_few or sizes.max() <= _EVEN_SIZES * sizes.min()):
        return False
    return not ((is_few or from_the_start) and are_unordered())


def with_short_tails(values: np.ndarray, reach: float, dtype: type = np.float64) -> np.ndarray:
    """Standardised, with the tails drawn in as a logarithm would, so that a few rows cannot decide.

    Values within `reach` robust standard deviations of the median stay nearly as they are.
    """
    median, spreads = robust_spread(values[:: 1 + len(values) // TYPICAL_ROWS])
    result = values - median
    if not spreads.all():
        spreads = np.where(spreads > 0, spreads, np.abs(result).max(axis=0))
    result /= reach * np.where(spreads > 0, spreads, 1)
    result = np.arcsinh(result, dtype=dtype)
    result -= result.mean(axis=0, dtype=np.float64)
    lengths = np.sqrt(np.einsum("ij,ij->j", result, result) / len(result))
    result /= np.where(lengths > 0, lengths, 1)
    return result


def robust_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median, and its standard deviation as the median distance from that implies."""
    typical = np.sort(values, axis=0)
    median = typical[len(typical) // 2]
    distances = np.sort(np.abs(typical - median), axis=0)
    # The median of the distances that are not 0, since counts and indicators are mostly at their median.
    middle = np.minimum((np.count_nonzero(distances == 0, axis=0) + len(distances)) // 2, len(distances) - 1)
    return median, _MAD_TO_SD * np.take_along_axis(distances, middle[None], axis=0)[0]
