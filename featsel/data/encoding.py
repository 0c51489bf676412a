"""Each feature as a small block of columns, which its skew, its outliers and its gaps hardly disturb.

A number becomes its clipped value, a few cosines of its rank, and an indicator of its gaps. A category
becomes indicators of its commonest levels, and the label's mean at each of the others. A date is a
number with the waves of its calendar. The columns of a block are orthogonal, and the wigglier ones are
shorter, so that one ridge shrinks those most.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from featsel.compute.memory import hold, strip_length
from featsel.data.dates import MOST_WAVES, calendar_waves
from featsel.data.matrix import Matrix, is_sparse, take_columns, to_dense

COMMON_LEVELS = 12
"""The levels of a category that have an indicator each."""
SMOOTH_WIDTH = 5
"""The columns of a number without gaps: its value and its cosines."""
_BINS = 32  # of equal size, by which ranks are read
_REACH = 4  # robust standard deviations, at which a value is clipped
_PRIOR_ROWS = 5  # of the overall mean, that are mixed into the mean of each level
_MOST_MEANS = 8  # of the label's columns
_NEGLIGIBLE = 1e-5  # of a standardised column's variance
_STRIP_BYTES = 2**22  # of a strip's blocks, which then stay in the processor's cache


class _RareLevels(NamedTuple):
    """A category with more levels than have indicators."""

    feature: int
    codes: np.ndarray
    is_rare: np.ndarray
    """For each level."""
    start: int
    """The first of its columns of means."""


@dataclass(frozen=True)
class Encoding:
    """The blocks of some features. Arrays are float32, with the samples along their last axis."""

    columns: np.ndarray
    parts: np.ndarray
    """For each column, twice its feature's index, and one more for a number's columns after its trend."""
    summaries: np.ndarray | None
    """Features × 2 × samples: each block's main directions, whose products stand for interactions."""
    summary_widths: np.ndarray
    """How many summaries each feature has. An indicator has one."""
    rare: tuple[_RareLevels, ...] = ()

    def rows(self, rows: np.ndarray) -> Encoding:
        """A copy with these samples alone."""
        summaries = None if self.summaries is None else self.summaries.take(rows, axis=-1)
        rare = tuple(each._replace(codes=each.codes[rows]) for each in self.rare)
        hold(columns := self.columns.take(rows, axis=1), summaries)
        return replace(self, columns=columns, summaries=summaries, rare=rare)

    def learn_means(self, y: np.ndarray, groups: np.ndarray | None, new: Encoding | None = None) -> None:
        """Write the level means of the centred label `y` here, and into the `new` rows.

        A row's own label, and those of its group, are left out of its mean, or a rare level would tell it.
        """
        for at, (feature, codes, is_rare, start) in enumerate(self.rare):
            own = None if groups is None else np.unique(groups * len(is_rare) + codes, return_inverse=True)[1]
            sizes = np.bincount(codes, minlength=len(is_rare)) + _PRIOR_ROWS
            others = sizes[codes] - (1 if own is None else np.bincount(own)[own])
            for place, values in enumerate(y.T[:_MOST_MEANS]):
                sums = np.bincount(codes, values, len(is_rare))
                means = (sums[codes] - (values if own is None else np.bincount(own, values)[own])) / others
                spread = means.std() or 1
                sides = [(self, codes, means)]
                if new is not None:
                    sides.append((new, new.rare[at].codes, (sums / sizes)[new.rare[at].codes]))
                for side, its_codes, its_means in sides:
                    side.columns[start + place] = its_means * is_rare[its_codes] / spread
                    if side.summaries is not None and not place:
                        side.summaries[feature, 0] = np.clip(its_means / spread, -_REACH, _REACH)


def encode(
    x: Matrix,
    features: np.ndarray,
    categories: set[int],
    outputs: int,
    is_smooth: bool,
    days: Mapping[int, np.ndarray] | None = None,
) -> Encoding:
    """The blocks of these `features` of a matrix in memory, in which `categories` hold level numbers.

    Unless it `is_smooth`, a number is one column that mixes its value and its rank, with no summaries. The
    means of a label of so many `outputs` are left for `learn_means`. `days` is as `level_days` gives it.
    """
    (n, d), is_category = x.shape, np.isin(features, list(categories))
    blocks, rare, days = [], [], days or {}
    categories = categories - days.keys()
    for feature in features[is_category].tolist():
        codes = to_dense(take_columns(x, np.array([feature]))).ravel().astype(np.intp)
        if feature in days:
            blocks.append((np.array([feature]), *_date_block(days[feature][codes], is_smooth)))
            continue
        sizes = np.bincount(codes)
        common = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), COMMON_LEVELS)]
        table = (np.arange(len(sizes)) == common[:, None]) - sizes[common, None] / n
        table *= np.sqrt(max(len(common), 2))
        turn, variances = _principal_axes((table * sizes @ table.T)[None] / n)
        block = (turn[0] @ table)[variances[0] > _NEGLIGIBLE].astype(np.float32).take(codes, axis=1)
        blocks.append((np.array([feature]), block[None], variances[:, : len(block)]))
        if np.count_nonzero(sizes) > len(common):
            rare.append(_RareLevels(feature, codes, ~np.isin(np.arange(len(sizes)), common), 0))
    numbers = features[~is_category]
    means = min(outputs, _MOST_MEANS)
    most = (SMOOTH_WIDTH + 1 if is_smooth else 2) * len(numbers) + (COMMON_LEVELS + means) * len(blocks)
    most += MOST_WAVES * len(days)
    columns, parts, width = np.empty((most, n), np.float32), np.empty(most, np.intp), 0
    summaries, widths = np.zeros((d, 2, n), np.float32) if is_smooth else None, np.zeros(d, np.intp)

    for own, block, variances in chain(blocks, _number_blocks(x, numbers, is_smooth)):
        places, orders = np.nonzero(variances > _NEGLIGIBLE)
        rows = slice(width, width := width + len(places))
        columns[rows], parts[rows] = (
            block[places, orders],
            2 * own[places] + (orders > 0) * (own[0] not in categories),
        )
        widths[own] = np.count_nonzero(variances[:, :2] > _NEGLIGIBLE, axis=1)
        if summaries is not None:
            factors = np.where(
                variances[:, :2] > _NEGLIGIBLE, 1 / np.sqrt(variances[:, :2].clip(_NEGLIGIBLE)), 0
            )
            scaled = block[:, :2] * factors[..., None].astype(np.float32)
            summaries[own, : scaled.shape[1]] = np.clip(scaled, -_REACH, _REACH, out=scaled)
    for at, each in enumerate(rare):
        rare[at], parts[width : width + means] = each._replace(start=width), 2 * each.feature
        width += means
    hold(columns := columns[:width], summaries)
    return Encoding(columns, parts[:width], summaries, widths, tuple(rare))


def _date_block(days: np.ndarray, is_smooth: bool) -> tuple[np.ndarray, np.ndarray]:
    """The block of one date, and its variances."""
    if not np.isfinite(days).any():
        days = np.zeros(len(days))
    _, block, variances = next(_number_blocks(days[:, None], np.zeros(1, np.intp), is_smooth))
    if not is_smooth:
        return block, variances
    waves = calendar_waves(days)
    whole = np.vstack([block[0], waves - waves.mean(axis=1, keepdims=True)])
    turn, variances = _principal_axes((whole @ whole.T / len(days))[None])
    return (turn @ whole).astype(np.float32), variances


def _number_blocks(
    x: Matrix, numbers: np.ndarray, is_smooth: bool
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Some features at a time, their blocks as features × columns × samples, and the columns' variances."""
    n, by_column = x.shape[0], x.tocsc() if is_sparse(x) else x
    step = strip_length(4 * (SMOOTH_WIDTH + 1) * n, _STRIP_BYTES)
    for start in range(0, len(numbers), step):
        own = numbers[start : start + step]
        values = np.ascontiguousarray(to_dense(by_column[:, own]).T, np.float64)
        is_known = np.isfinite(values)
        if has_gaps := not is_known.all():
            values[~is_known] = np.inf
        ordered, counts = (
            np.sort(values, axis=1),
            np.count_nonzero(is_known, axis=1)[:, None] if has_gaps else n,
        )
        places = np.arange(_BINS + 1) * (counts - 1) // _BINS
        knots = np.take_along_axis(ordered, np.broadcast_to(places, (len(own), _BINS + 1)), axis=1)
        # An indicator has no shape to learn. It keeps its own length, so that a rare one is shrunk more.
        is_binary = ((ordered == knots[:, :1]) | (ordered == knots[:, -1:])).all(axis=1)
        is_binary &= np.isfinite(ordered[:, -1]) & is_smooth
        if is_binary.any():
            block = (values[is_binary] == knots[is_binary, -1:])[:, None].astype(np.float32)
            shares = block.mean(axis=2, keepdims=True)
            yield own[is_binary], 2 * (block - shares), 4 * (shares * (1 - shares))[..., 0]
            own, values, knots, is_known = (each[~is_binary] for each in (own, values, knots, is_known))
        if len(own):
            yield own, *_curves(values, knots, is_known if has_gaps else None, is_smooth)


def _curves(
    values: np.ndarray, knots: np.ndarray, is_known: np.ndarray | None, is_smooth: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The blocks of features × samples, and their variances. `knots` are each feature's quantiles."""
    (count, n), median = values.shape, knots[:, [_BINS // 2]]
    # From the 16th to the 84th percentile is two standard deviations. Where those tie, the next ones serve.
    spans = (knots[:, :-7:-1] - knots[:, :6])[:, ::-1] / 2
    spread = np.take_along_axis(spans, (spans > 0).argmax(axis=1)[:, None], axis=1)
    spread[spread == 0] = 1
    with np.errstate(over="ignore"):
        values, knots = (((each - median) / spread).astype(np.float32) for each in (values, knots))

    # A value that many rows share gets a bin of its own, since it is a knot more than once.
    lower = np.where(knots[:, 1:] == knots[:, :-1], knots[:, 1:], np.nextafter(knots[:, 1:], -np.inf))
    bins, is_above = np.zeros((count, n), np.uint8), np.empty((count, n), bool)
    for knot in lower.T[:-1]:
        bins += np.greater(values, knot[:, None], out=is_above).view(np.uint8)
    if is_known is not None:
        bins[~is_known] = _BINS
    flat = bins + (_BINS + 1) * np.arange(count)[:, None]
    sizes = np.bincount(flat.ravel(), minlength=count * (_BINS + 1)).reshape(count, -1)
    sizes[:, -1] = 0
    shares = sizes / sizes.sum(axis=1, keepdims=True)
    ranks = np.cumsum(shares, axis=1) - shares / 2

    orders = np.arange(1, SMOOTH_WIDTH)[:, None, None]
    tables = np.cos(np.pi * orders * ranks) * np.sqrt(2 / orders) if is_smooth else np.sqrt(12) * ranks[None]
    tables -= (tables * shares).sum(axis=2, keepdims=True)
    tables[..., -1] = 0
    block = np.empty((1 + len(tables) + (is_known is not None), count, n), np.float32)
    np.clip(values, -_REACH, _REACH, out=block[0])
    if is_known is not None:
        known = is_known.mean(axis=1, keepdims=True, dtype=np.float32)
        block[0] *= is_known
        block[0] -= block[0].mean(axis=1, keepdims=True) / known * is_known
        block[-1] = 2 * (is_known - known)
    else:
        block[0] -= block[0].mean(axis=1, keepdims=True)
    for table, part in zip(tables.astype(np.float32), block[1:], strict=False):
        table.take(flat, out=part, mode="clip")
    if not is_smooth:
        block[1] += block[0]
        variances = np.einsum("kij,kij->ik", block[1:], block[1:]) / n
        block[1] /= np.sqrt(variances[:, :1].clip(_NEGLIGIBLE))
        return block[1:].transpose(1, 0, 2), variances
    block = block.transpose(1, 0, 2)
    turn, variances = _principal_axes(block @ block.transpose(0, 2, 1) / np.float64(n))
    return turn.astype(np.float32) @ block, variances


def _principal_axes(covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each block, the rotation to its principal axes, and their variances, largest first."""
    variances, axes = np.linalg.eigh(covariances)
    return axes.transpose(0, 2, 1)[:, ::-1], variances[:, ::-1]
