"""The key that the data and a file of labels share, if they share one."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from featsel.data.dataset import Dataset, Kind
from featsel.data.matrix import in_memory, take_columns, to_dense
from featsel.errors import FeatselError, some_of
from featsel.io import headings
from featsel.io.labels import as_text
from featsel.io.names import resolve_names, tidy
from featsel.io.samples import counts_rows
from featsel.io.settings import ReadSettings

_PADDING = re.compile(r"0*(\d+?)(\.0*)?")
_UNNAMED = re.compile(rf"(?i:|unnamed: 0)|{headings.INDEX.pattern}")


@dataclass(frozen=True)
class Join:
    theirs: tuple[str, ...]
    """The key's columns in the data."""
    ours: tuple[int, ...]
    """The key's columns in the file of labels."""
    has_header: bool
    as_numbers: bool = False
    """7, 007 and 7.0 are one key."""
    is_code: bool = False
    """The key is a column of whole numbers that had been taken for a feature."""

    def spelled(self, keys: Sequence[str]) -> list[str]:
        return _unpadded(keys) if self.as_numbers else list(keys)


def key_values(data: Dataset, name: str) -> list[str]:
    """The ID, carried column or feature of this name, as text."""
    if data.ids is not None and name == data.id_name:
        values = data.ids
    elif name in data.carried:
        values = data.carried[name]
    else:
        at = (data.names or []).index(name)
        values = to_dense(in_memory(take_columns(data.x, np.array([at])))).ravel()
    return [tidy(key) for key in as_text(values)]


def find_join(
    data: Dataset, columns: dict[int, list[str]], settings: ReadSettings, source: str, whole: bool
) -> Join | None:
    """How to join the data to these columns of `source`, which start with their headings, if any.

    None means in order. That is refused where the files name their rows and the names disagree.
    """
    if settings.id == "":
        return None
    named = [*([] if data.ids is None else [data.id_name]), *data.carried]
    by_heading = {name.casefold(): name for name in reversed([*named, *(data.names or ())])}
    shared = {
        at: by_heading[top] for at, column in columns.items() if (top := column[0].casefold()) in by_heading
    }
    theirs = {name: key_values(data, name) for name in dict.fromkeys([*named, *shared.values()])}
    identifying = [name for name in named if _identifies(data, name, theirs[name])]
    pairs = [(name, at) for at, name in shared.items() if name in identifying or _is_distinct(columns[at])]
    pairs += [(name, at) for name in identifying for at in columns if shared.get(at) != name]
    weighed = [_weigh(name, theirs[name], at, columns[at], shared.get(at) == name) for name, at in pairs]
    best = max(filter(None, weighed), key=lambda found: found[0], default=(None, None))[1]
    if best is None or _numbers_rows(columns[best.ours[0]]):
        together = list(zip(*(columns[at] for at in shared), strict=True))
        if len(shared) > 1 and len(set(together)) == len(together):  # such as a subject and a visit
            return Join(tuple(shared.values()), tuple(shared), has_header=True, as_numbers=True)
        unmatched = [name for name in shared.values() if name in identifying or headings.ID.fullmatch(name)]
        if best is None or unmatched:
            _refuse_strangers(data, columns, theirs, unmatched + identifying, shared, source)
    if best is None:
        return None
    name, column = best.theirs[0], columns[best.ours[0]]
    if settings.id is None and _goes_in_order(data, name, theirs[name], column, source, whole):
        return None
    is_code = name not in named and all(map(str.isdigit, theirs[name])) and not _is_numeric(name, settings)
    return replace(best, is_code=is_code)


def _weigh(
    name: str, keys: list[str], at: int, column: list[str], same_heading: bool
) -> tuple[tuple[bool, int, bool], Join] | None:
    """How good a key the data's column `name` and the labels' column `at` make. None if they make none."""
    as_numbers = _differ_in_padding(keys, column)
    theirs, ours = (set(_unpadded(each) if as_numbers else each) - {""} for each in (keys, column))
    if not (common := theirs & ours):
        return None
    if not same_heading:
        # Ages and ratings overlap with row numbers by chance, as names do not.
        by_chance = all(map(str.isdigit, common)) and 2 * len(common) < min(len(theirs), len(ours))
        if by_chance or 2 * len(ours) <= len(column):
            return None
    join = Join((name,), (at,), same_heading or column[0] not in keys, as_numbers)
    return (not _numbers_rows(column), len(common), same_heading), join


def _identifies(data: Dataset, name: str, keys: list[str]) -> bool:
    is_id = (data.ids is not None and name == data.id_name) or data.kinds.get(name) == Kind.SUBJECT
    return is_id or 2 * len(set(keys)) > len(keys)


def _is_distinct(column: list[str]) -> bool:
    return len(set(column)) == len(column)


def _is_numeric(name: str, settings: ReadSettings) -> bool:
    needed = settings.wanted.names or () if settings.wanted else ()
    return name in needed or bool(resolve_names(settings.numeric, [name]).found)


def _unpadded(keys: Sequence[str]) -> list[str]:
    return [match[1] if (match := _PADDING.fullmatch(key)) else key for key in keys]


def _differ_in_padding(theirs: list[str], ours: list[str]) -> bool:
    """Whether one file has lost its keys' zeros, as a spreadsheet does, and no two keys differ only so."""
    if not any((key[:1] == "0" and len(key) > 1) or key.endswith(".0") for key in (*theirs, *ours)):
        return False
    return all(len(set(_unpadded(keys))) == len(set(keys)) for keys in (theirs, ours))


def _numbers_rows(column: list[str]) -> bool:
    """Whether the column is an unnamed count of the rows, as pandas and R write one."""
    return bool(_UNNAMED.fullmatch(column[0])) and counts_rows(column[1:])


def _goes_in_order(
    data: Dataset, name: str, keys: list[str], column: list[str], source: str, whole: bool
) -> bool:
    """Whether the key only counts the rows in both files, perhaps from 0 in one and from 1 in the other.

    Row numbers that were reset in just one file say nothing about which rows match, and are refused.
    """
    ours = column[1:]
    unnamed = data.unnamed_ids and name == data.id_name
    could_be_in_order = len(keys) == len(ours) or (not whole and len(keys) < len(ours))
    if not (could_be_in_order and (unnamed or _UNNAMED.fullmatch(name) or _UNNAMED.fullmatch(column[0]))):
        return False
    if keys == ours[: len(keys)] or not (counts_rows(keys) or counts_rows(ours)):
        return False
    if counts_rows(keys) and counts_rows(ours):
        return True
    raise FeatselError(
        f"{data.source} and {source} number their rows differently ({some_of(keys, 3)} against "
        f"{some_of(ours, 3)}), so it is unclear which rows match; give --id '' to pair them in order, "
        f"or --id {'1' if unnamed else shlex.quote(name)} to join them by number"
    )


def _refuse_strangers(
    data: Dataset,
    columns: dict[int, list[str]],
    theirs: dict[str, list[str]],
    identifying: list[str],
    shared: dict[int, str],
    source: str,
) -> None:
    """Refuse to pair rows in order where both files have IDs, and none is in common."""
    if not identifying:
        return
    at = next((at for at, name in shared.items() if name == identifying[0]), 0)
    column = columns.get(at, [""])
    is_counted = counts_rows(column[1:]) and at not in shared and not headings.ID.fullmatch(column[0])
    if 2 * len(set(column[1:])) > len(column[1:]) > 0 and not is_counted:
        cure = " or --transpose" if set(data.names or ()) & set(column) else ""
        raise FeatselError(
            f"{source}: none of {some_of(column, 3)} is an ID in {data.source}, which has "
            f"{some_of(theirs[identifying[0]], 3)}; check --id{cure}, or pair the rows in order with --id ''"
        )
