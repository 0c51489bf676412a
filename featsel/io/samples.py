"""With features in rows: which of a table's columns are samples, and which annotate the features."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from featsel.data.dataset import Dataset
from featsel.data.matrix import RowBlocks, to_dense
from featsel.errors import FeatselError, some_of
from featsel.io import headings
from featsel.io.labels import as_text
from featsel.io.names import distinct, resolve_names, unknown_name
from featsel.io.settings import ReadSettings

_TALLY = re.compile(
    r"__(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)|N_(unmapped|multimapping|noFeature|ambiguous)"
)
"""The rows in which HTSeq and STAR count the reads that belong to no gene."""
_FEWEST_STEPS = 7  # fewer values may rise evenly by chance
_UNEVEN_STEPS = 0.1  # a spectrometer's wavelengths drift by a few hundredths of a step from one to the next


def annotation_columns(
    names: Sequence[str] | None, width: int, text: Collection[int], settings: ReadSettings, source: str
) -> set[int]:
    """The columns that are no samples, by --samples or by their headings. Those in `text` hold no numbers."""
    if settings.samples:
        found, absent = resolve_names(settings.samples, names or (), width)
        if absent or not found:
            raise unknown_name(source, "--samples", next(iter(absent), ""), names or (), "column")
        return set(range(width)) - set(found) | (set(text) if settings.samples == ("*",) else set())
    names = names or ()
    has_places = any(map(headings.LOCUS.fullmatch, names))
    headed = {
        at
        for at, name in enumerate(names)
        if headings.ANNOTATION.fullmatch(name) or (has_places and headings.POSITION.fullmatch(name))
    }
    rest = [name for at, name in enumerate(names) if at not in headed and at not in text]
    if results := [name for name in rest if headings.RESULT.fullmatch(name)]:
        raise _unclear(
            source, f"{some_of(results)} cannot be", [name for name in rest if name not in results]
        )
    # Where every heading is such a word, the words are the samples' names.
    return {*text, *(headed if rest else ())}


def with_samples_only(data: Dataset, settings: ReadSettings) -> Dataset:
    """A transposed table without its annotations and tallies. An axis among them names the features."""
    ids = None if data.ids is None else list(map(str, data.ids.tolist()))
    if settings.samples == ("*",) or not (data.is_table or settings.samples):
        aside = set()
    else:
        aside = annotation_columns(ids, data.n_samples, (), settings, data.source)
    axis = None
    if data.is_table and not isinstance(data.x, RowBlocks):
        first = min(aside, default=0) if settings.samples else 0
        is_open = data.names is None or counts_rows(data.names)
        if (first in aside or not settings.samples) and _is_axis(data, first):
            aside.add(first)
        axis = first if is_open and first in aside and settings.id is None else None
    if axis is not None:
        data = replace(data, names=distinct(as_text(to_dense(data.x[[axis]]).ravel()).tolist()))
    if aside:
        left_out = [f"column {at + 1}" if ids is None else ids[at] for at in sorted(aside)]
        data = data.keep_rows(~np.isin(np.arange(data.n_samples), list(aside)))
        data = replace(data, rows=None, notes=(*data.notes, annotations_note(left_out)))
    tallies = [
        at for at, name in enumerate(data.names or ()) if name[:2] in ("__", "N_") and _TALLY.fullmatch(name)
    ]
    if tallies and not settings.all_rows:
        names = some_of([data.name(at) for at in tallies])
        note = f"left out {names}, which are no genes (--all-rows overrules)"
        data = data.keep_features(np.delete(np.arange(data.n_features), tallies))
        data = replace(data, notes=(*data.notes, note))
    return data


def annotations_note(names: list[str]) -> str:
    return f"took {some_of(names, 8)} as annotations and not samples (--samples overrules)"


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether the cells are 0, 1, 2 and so on, or the same from 1."""
    first = cells[0].strip() if len(cells) else ""
    return first in ("0", "1") and all(cell.strip() == str(row) for row, cell in enumerate(cells, int(first)))


def _is_axis(data: Dataset, row: int) -> bool:
    """Whether this sample's values rise or fall by even steps, as wavelengths do, and no other's do."""
    if data.n_features <= _FEWEST_STEPS or data.n_samples < row + 2:
        return False
    with np.errstate(all="ignore"):
        steps = np.diff(to_dense(data.x[row : row + 2]).astype(np.float64), axis=1)
        even = np.abs(steps[:, 1:] / steps[:, :-1] - 1) <= _UNEVEN_STEPS
    # An instrument may change its step, or its detector, in a few places.
    return bool((steps[0] * steps[0, 0] > 0).all() and even[0].mean() > 0.95 and even[1].mean() < 0.95)


def _unclear(source: str, cause: str, others: list[str]) -> FeatselError:
    stems = Counter(re.sub(r"(?<=[ _.])[^ _.]*$", "", name) for name in others).most_common(1)
    example = f", such as --samples {stems[0][0] + '*'!r}" if stems and stems[0][1] > 1 else ""
    return FeatselError(
        f"{source}: {cause} samples, and other columns may not be either; name the samples in "
        f"--samples{example}"
    )
