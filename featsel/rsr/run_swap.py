"""The default search, guarded against gross outliers.

The ℓ2,1 loss discounts a large residual, but a row far enough out pays for a column of its own, and
it shifts every column's mean and spread too. So where a few such rows hold much of the data, the
search is made again without them, and that choice wins if it serves the other rows clearly better.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.compute.progress import Progress
from featsel.data.gaps import Cleaned
from featsel.data.moments import column_moments
from featsel.linalg.prepared import scaled_matrix
from featsel.rsr.goal import Goal, make_goal
from featsel.rsr.settings import RsrSettings
from featsel.rsr.solvers.swap import NOTHING_LEFT, Swap
from featsel.selection.solution import Solution

_FAR = 4  # times the median row
_LEAST_SHARE = 1 / 3  # of the sum of squares, which the far rows must hold to matter
_MOST_ROWS = 0.2
_CLEARLY = 0.04
_LISTED = 5


def solve(cleaned: Cleaned, goal: Goal, k: int, settings: RsrSettings, progress: Progress) -> Solution:
    everything = Swap(*goal)
    solution = everything.solve(k, progress=progress, **settings.limits())
    if (
        settings.keep_outliers
        or settings.preserve != "data"
        or solution.details["relative_loss"] < NOTHING_LEFT
    ):
        return solution
    gross = _gross(everything.row_norms) | _gross(everything.residuals)
    if not gross.any() or np.count_nonzero(~gross) <= 2 * k:
        return solution
    rows = cleaned.data.keep_rows(~gross)
    rest = replace(cleaned, data=rows, moments=column_moments(rows.x))
    if np.count_nonzero(~rest.moments.constant) < k:
        return solution
    regular = Swap(*make_goal(rest, scaled_matrix(rest, settings.scale), settings, k))
    rival = regular.solve(k, progress=progress, **settings.limits())
    if regular.residuals.sum() >= (1 - _CLEARLY) * regular.exact_residuals(solution.ranking()[:k]).sum():
        return solution
    listed = ", ".join(str(row + 1) for row in np.flatnonzero(gross)[:_LISTED])
    note = (
        f"gross outliers had no say in the choice: {gross.sum():,} of {len(gross):,} samples "
        f"({listed}{', ...' if gross.sum() > _LISTED else ''}); --keep-outliers counts them"
    )
    objective, details = everything.measure(everything.exact_residuals(rival.ranking()[:k]))
    return replace(rival, objective=objective, details=details, notes=(note, *rival.notes))


def _gross(norms: np.ndarray) -> np.ndarray:
    far = norms > _FAR * np.median(norms)
    matter = np.sum(norms[far] ** 2) > _LEAST_SHARE * np.sum(norms**2)
    return far & matter & (far.mean() <= _MOST_ROWS)
