"""Column and variable names: keeping them apart, and finding the one that an option means."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence

from featsel.errors import FeatselError, some_of


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def distinct(names: Iterable[str]) -> list[str]:
    """Number the repeats as pandas and R do: a, a.1, a.2. No name that is there already changes."""
    result = list(names)
    taken = set(result)
    if len(taken) == len(result):
        return result
    repeats: dict[str, int] = {}
    for index, name in enumerate(result):
        if name in repeats:
            while result[index] in taken:
                repeats[name] += 1
                result[index] = f"{name}.{repeats[name]}"
            taken.add(result[index])
        repeats.setdefault(name, 0)
    return result


def matching(wanted: str, names: Sequence[str]) -> list[int]:
    """Where `wanted` is among the names: as spelled or, failing that, in any letter case."""
    folded = tidy(wanted).casefold()
    exact = [index for index, name in enumerate(names) if name == wanted]
    return exact or [index for index, name in enumerate(names) if tidy(name).casefold() == folded]


def unknown_name(source: str, option: str, wanted: str, names: Sequence[str], noun: str) -> FeatselError:
    import difflib

    by_folded = {name.casefold(): name for name in names}
    near = [by_folded[name] for name in difflib.get_close_matches(wanted.casefold(), by_folded)]
    hint = f"the nearest names are {some_of(near)}" if near else f"it has {some_of(list(names), 8)}"
    if not names:
        hint = "its columns have no names, so give a column's number or --header"
    return FeatselError(f"{source} has no {noun} {wanted!r} for {option}; {hint}")
