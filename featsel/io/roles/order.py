"""Whether the order of whole numbers means anything. Where it does not, they are codes."""

import numpy as np

from featsel.data.matrix import Matrix, in_memory, is_sparse, take_columns, take_rows, to_dense

_SAMPLE = 2000  # rows and columns
_REACH = 3  # standard deviations, so that one far cell cannot set a class apart
_SURPRISE = 5  # chance passes a test about once in e to this power
_FEWEST_CODES = 10  # fewer show nothing about their order
_SHARE_WITHIN = 0.2  # of the label's variance


def follows_order(values: np.ndarray) -> bool:
    """Whether neighbours are more alike than chance would make them, by von Neumann's ratio."""
    likeness = 1 - np.mean(np.diff(values) ** 2) / (2 * values.var()) if values.var() else 0
    return bool(likeness > min(0.5, np.sqrt(2 * _SURPRISE / len(values))))


def are_subjects(codes: np.ndarray, ranks: np.ndarray) -> bool:
    """Whether the `ranks` of the label hardly vary within each code, and not because the codes measure it."""
    _, groups, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    means, repeated = np.bincount(groups, ranks) / sizes, sizes > 1
    rows, count = repeated[groups], np.count_nonzero(repeated)
    # A few pairs agree by chance, and so do the rows of one commonest value.
    if count < _FEWEST_CODES or rows.sum() - sizes.max() < count + 2 * _FEWEST_CODES:
        return False
    within = np.sum((ranks - means[groups]) ** 2) / (rows.sum() - count)
    if within >= _SHARE_WITHIN * ranks[rows].var():
        return False
    # Subjects are often numbered class by class, but then each one's rows lie together.
    in_runs = np.count_nonzero(np.diff(groups)) < len(sizes)
    return (in_runs and not within) or not follows_order(means)


def are_unordered(labels: np.ndarray, x: Matrix) -> bool:
    """Whether some features tell the label's values apart, and neighbouring values as well as any two."""
    rows = np.isfinite(labels) & (np.random.default_rng(0).random(len(labels)) < _SAMPLE / len(labels))
    if is_sparse(x):
        columns = np.argsort(-np.bincount(x.nonzero()[1], minlength=x.shape[1]), stable=True)[:_SAMPLE]
    else:
        columns = np.arange(0, x.shape[1], 1 + x.shape[1] // _SAMPLE)
    _, codes, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
    if not columns.size or (steps := len(sizes) - 1) < 2:
        return False
    z = np.ma.masked_invalid(to_dense(in_memory(take_columns(take_rows(x, rows), columns))).astype(float))
    with np.errstate(all="ignore"):
        z = (z.anom(axis=0) / z.std(axis=0)).clip(-_REACH, _REACH).anom(axis=0).filled(0)
    means = (np.arange(len(sizes))[:, None] == codes) @ z / sizes[:, None]
    # Without a signal, both sums are chi-squared with `steps` degrees of freedom, or nearly so.
    apart, rough = sizes @ means**2, 1 / (1 / sizes[1:] + 1 / sizes[:-1]) @ np.diff(means, axis=0) ** 2
    surprise = _SURPRISE + np.log(len(columns))
    telling = apart > steps + 2 * np.sqrt(steps * surprise) + 2 * surprise  # Laurent and Massart's bound
    of_a_trend = 6 / (len(sizes) * (len(sizes) + 1))  # their ratio, which is 1 in a random order
    return bool(np.sum(rough[telling] - steps) > (1 + of_a_trend) / 2 * np.sum(apart[telling] - steps))
