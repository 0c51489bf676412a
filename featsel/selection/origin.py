"""What a selection records of the data that it was made from, by which those rows are known again.

The fingerprint holds, for each of a few columns, some values of the empirical characteristic function:
means over all rows of waves, from which no row can be read back. Two independent samples differ in those
means by sampling noise. Samples that agree far better than that share rows, in any order and after rounding.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from featsel.data.categories import numbers_of
from featsel.data.checksums import chance_of_equal_rows, row_marks
from featsel.data.dataset import Dataset
from featsel.data.matrix import in_memory, take_columns, to_dense

_MARKS_KEPT = 32
_GUESSABLE = 2.0**-64  # likelier rows could be found from their checksums, by trying them all

_COLUMNS = 8  # more would slow every selection, and tell little more
_HARMONICS = 64  # shared among the columns, so that a short selection tells as much as a long one
_ROWS_A_HARMONIC = 4  # twice the numbers that a harmonic adds, so that the values cannot be solved for
_SAMPLE_ROWS = 2000  # enough for a column's spread, and for the covariance of the waves
_LEVEL, _LEVEL_AT_SAME_SIZE = 1e-4, 3e-3
"""The chance that other rows agree so well. The very same number of rows is some evidence by itself."""


@dataclass(frozen=True)
class Origin:
    samples: int
    features: int
    named: bool
    used_labels: bool = False
    row_marks: tuple[int, ...] = ()
    """Checksums of some rows, kept where labels were used. They find even a few exact rows again."""
    roles: dict[str, str] = field(default_factory=dict)
    """The names of its label and ID, so that `apply` carries them along without being told."""
    fingerprint: dict[str, list[float]] = field(default_factory=dict)
    """A summary of the chosen columns, which finds the rows again when they are rounded or rearranged."""
    excluded: tuple[str, ...] = ()
    """The columns that --exclude left out, which stay out wherever the selection is used."""
    key: str = ""
    """The --key that named its matrix."""

    def is_recognised(self, data: Dataset, chosen: np.ndarray) -> bool:
        """Whether `data`, with the chosen columns at `chosen`, is seen to hold training rows."""
        if self.row_marks and not set(self.row_marks).isdisjoint(row_marks(numbers_of(data)).tolist()):
            return True
        return bool(self.fingerprint) and shares_rows(self.fingerprint, data, chosen, data.strata())


def origin_of(data: Dataset, chosen: np.ndarray, used_labels: bool) -> Origin:
    """`data` is as it was read, with its categories if they were features, and `chosen` indexes it."""
    marks: tuple[int, ...] = ()
    if used_labels and chance_of_equal_rows(x := numbers_of(data), np.arange(data.n_samples)) < _GUESSABLE:
        marks = tuple(row_marks(x)[:_MARKS_KEPT].tolist())
    form = data.n_samples, data.n_features, data.names is not None
    return Origin(*form, used_labels, marks, data.roles(), fingerprint(data, chosen), data.excluded)


def fingerprint(data: Dataset, chosen: np.ndarray) -> dict[str, list[float]]:
    """For the first chosen columns, by rank: the count of values, the waves' log₂ unit, and their means."""
    record, most = {}, _HARMONICS // np.clip(len(chosen), 2, _COLUMNS)
    for rank, values in enumerate(_columns(data, chosen), 1):
        values = values[np.isfinite(values)]
        sample = np.sort(values[:: 1 + len(values) // _SAMPLE_ROWS])
        unusual = np.count_nonzero(values != sample[len(sample) // 2]) if len(values) else 0
        if harmonics := int(min(most, unusual // _ROWS_A_HARMONIC)):
            # From the 16th to the 84th percentile is two standard deviations, whatever a wild cell holds.
            halves = sample[[len(sample) * 16 // 100, len(sample) * 84 // 100]] / 2
            unit = int(np.frexp(halves[1] - halves[0] or np.abs(values / 2 - halves[0]).max())[1])
            means = [float(wave.mean(dtype=np.float64)) for wave in _waves(values, unit, harmonics)]
            record[str(rank)] = [len(values), unit, *(round(mean, _digits(len(values))) for mean in means)]
    return record


def shares_rows(
    record: Mapping[str, Sequence[float]], data: Dataset, chosen: np.ndarray, strata: np.ndarray
) -> bool:
    """Whether `data` and the recorded rows have much in common. False does not show that they have none.

    A split that was stratified makes two samples agree better, so noise is measured within `strata`.
    """
    gaps, noise, harmonics, blurs, same_size = [], [], [], [], True
    sample = np.random.default_rng(0).permutation(data.n_samples)[:_SAMPLE_ROWS]
    groups = np.unique(strata[sample], return_inverse=True)[1]
    for rank, values in enumerate(_columns(data, chosen), 1):
        entry, known = record.get(str(rank), ()), np.isfinite(values)
        steps = np.diff(np.unique(values[known]))
        if not 2 < len(entry) <= 2 + 2 * _HARMONICS or entry[0] < 1 or abs(entry[1]) > 1000 or not len(steps):
            continue
        count, unit, means = entry[0], int(entry[1]), np.clip(np.array(entry[2:], float), -1, 1)
        same_size &= count == known.sum()
        spread = np.sqrt(1 / count + 1 / known.sum())
        waves = _waves(np.where(known, values, 0), unit, len(means) // 2)
        for number, (wave, mean) in enumerate(zip(waves, means, strict=False)):
            here = wave[known].mean(dtype=np.float64)
            gaps.append(max(abs(here - mean), 10.0 ** -_digits(count) / 4) / spread)
            part = np.where(known[sample], wave[sample], here)
            noise.append(part - (np.bincount(groups, part) / np.bincount(groups))[groups])
            harmonics.append(number // 2 + 1)
            blurs.append(harmonics[-1] * float(steps.min()) * 2.0 ** (1 - unit))
    if not gaps:
        return False
    # Rounding spoils the waves that are short beside its step, so the longer ones are also tried alone.
    # A drift among the rows spoils the longest, so the others are too.
    blur, times = np.array(blurs), np.array(harmonics)
    subsets = (blur >= 0, blur <= 1, blur <= 0.25, (times == 1) & (blur <= 2), (times > 2) & (blur <= 1))
    chance = min(_chance(np.array(gaps)[each], np.array(noise)[each]) for each in subsets)
    return chance < (_LEVEL_AT_SAME_SIZE if same_size else _LEVEL)


def _chance(gaps: np.ndarray, noise: np.ndarray) -> float:
    """That gaps, which vary as the rows of `noise` do, are this small: Satterthwaite's chi-square."""
    from scipy.special import chdtr

    covariance = noise @ noise.T / noise.shape[1]
    if (total := np.trace(covariance)) < 1e-9:
        return 1.0
    freedom = total**2 / np.sum(covariance**2)
    return float(chdtr(freedom, freedom * (gaps @ gaps) / total))


def _columns(data: Dataset, chosen: np.ndarray) -> Iterator[np.ndarray]:
    """The first chosen columns. A level stands as a checksum of its text, which is the same in any file."""
    chosen = chosen[:_COLUMNS]
    for index, values in zip(chosen, to_dense(in_memory(take_columns(data.x, chosen))).T, strict=True):
        if index in data.levels:
            texts = (str(text).encode(errors="replace") for text in data.levels[index])
            values = np.array([zlib.crc32(text) for text in texts])[values.astype(np.intp)]
        yield values.astype(np.float64)


@np.errstate(over="ignore", invalid="ignore")
def _waves(values: np.ndarray, unit: int, harmonics: int) -> Iterator[np.ndarray]:
    """The cosine and sine of each multiple of 2 · values / 2^unit."""
    turns = np.ldexp(values, -unit) / np.pi
    angles = (2 * np.pi * np.nan_to_num(turns - np.rint(turns))).astype(np.float32)
    return (wave(angles * times) for times in range(1, harmonics + 1) for wave in (np.cos, np.sin))


def _digits(count: float) -> int:
    """Decimals that keep a mean of `count` values to a small part of its sampling noise."""
    return 2 + int(np.log10(float(count)) / 2 + 0.5)
