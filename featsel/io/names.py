"""Column and variable names: keeping them apart, and finding the one that an option means."""

import fnmatch
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from featsel.errors import FeatselError, counted, one_line, some_of


class Resolved(NamedTuple):
    """What an option's NAMES mean among some names."""

    found: list[int]
    """Positions among the names, in the order asked for, each once."""
    absent: list[str]
    """The names and patterns that match nothing."""


def tidy(text: str) -> str:
    """The text without spaces round it, in Unicode's composed form."""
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
    folded = _folded(wanted)
    exact = [index for index, name in enumerate(names) if name == wanted]
    return exact or [index for index, name in enumerate(names) if _folded(name) == folded]


def column_number(wanted: str, width: int) -> int | None:
    """The position that a number means: 1 is the first column and -1 the last."""
    if re.fullmatch(r"-?[1-9][0-9]{0,9}", wanted) and abs(number := int(wanted)) <= width:
        return number - 1 if number > 0 else width + number
    return None


def resolve_names(given: Iterable[str], names: Sequence[str], width: int = 0) -> Resolved:
    """What each NAMES in `given` means: a list with commas, a pattern such as 'MT-*', or @FILE.

    An exact name wins, even one that holds a comma, a star or an @. Letter case counts only where
    some name matches as it is spelled. With a `width`, a number that is no name counts columns.
    """
    if not (given := [each for each in given if each]):
        return Resolved([], [])
    exact: dict[str, list[int]] = {}
    folded: dict[str, list[int]] = {}
    for at, name in enumerate(names):
        exact.setdefault(name, []).append(at)
        folded.setdefault(_folded(name), []).append(at)
    most_commas = max((name.count(",") for name in names), default=0)

    def named(item: str) -> list[int]:
        return exact.get(item) or folded.get(_folded(item), [])

    def items(text: str) -> Iterator[tuple[str, bool]]:
        """Each item, and whether it was typed. A number in a file is a name, such as a gene's."""
        parts, start = text.split(","), 0
        while start < len(parts):
            stops = range(min(len(parts), start + most_commas + 1), start + 1, -1)
            stop = next((stop for stop in stops if named(",".join(parts[start:stop]))), start + 1)
            item, start = ",".join(parts[start:stop]), stop
            if item.startswith("@") and not named(item):
                yield from ((line, not names) for line in listed_names(item[1:]))
            elif item.strip():
                yield item, True

    found: list[int] = []
    absent: list[str] = []
    for item, typed in (each for text in given for each in items(text)):
        number = column_number(item.strip(), width) if typed else None
        places = named(item) or (_by_pattern(item.strip(), names) if number is None else [number])
        found += places
        absent += [] if places else [item]
    return Resolved(list(dict.fromkeys(found)), list(dict.fromkeys(absent)))


def listed_names(path: str) -> list[str]:
    """The names in a file, one a line."""
    # A pipe can be read only once, and a list may be resolved more than once.
    return (_read_names if os.path.isfile(path) else _read_piped_names)(os.path.expanduser(path))


def _read_names(path: str) -> list[str]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            names = names_in(file)
    except OSError as error:
        raise FeatselError(f"cannot read the names in {one_line(path)}: {error.strerror}") from error
    except UnicodeError as error:
        raise FeatselError(f"{one_line(path)} is not UTF-8 text; save it so, with one name a line") from error
    if not names:
        raise FeatselError(f"{one_line(path)} holds no names; give one a line")
    return names


def names_in(lines: Iterable[str]) -> list[str]:
    """The name on each line that has one, without any quotes round it."""
    return [line[1:-1] if line[0] == line[-1] == '"' else line for line in map(str.strip, lines) if line]


_read_piped_names = cache(_read_names)


def _folded(name: str) -> str:
    return tidy(name).casefold()


def _by_pattern(pattern: str, names: Sequence[str]) -> list[int]:
    for flags in (0, re.IGNORECASE) if re.search(r"[*?\[]", pattern) else ():
        fits = re.compile(fnmatch.translate(pattern), flags).match
        if found := [at for at, name in enumerate(names) if fits(name)]:
            return found
    return []


def unknown_name(source: str, option: str, wanted: str, names: Sequence[str], noun: str) -> FeatselError:
    """The error for a name that an option gives and the file lacks, with the nearest names."""
    import difflib

    by_folded = {name.casefold(): name for name in names}
    near = [by_folded[name] for name in difflib.get_close_matches(wanted.casefold(), by_folded)]
    hint = f"the nearest names are {some_of(near)}" if near else f"it has {some_of(list(names), 8)}"
    if not names:
        hint = "its columns have no names, so give a column's number or --header"
    return FeatselError(f"{source} has no {noun} {wanted!r} for {option}; {hint}")


def find_column(wanted: str, names: Sequence[str] | None, width: int) -> int | None:
    """The position of a column by its name, or else its number: 1 is the first and -1 the last."""
    return next(iter(matching(wanted, names or ())), column_number(wanted, width))


def find_columns(
    option: str, given: Sequence[str], names: Sequence[str] | None, width: int, source: str
) -> list[int]:
    """The columns that an option's NAMES mean. Every name must be there."""
    found, absent = resolve_names(given, names or (), width)
    if absent:
        raise unknown_name(source, option, absent[0], names or (), "column")
    return found


def absent_note(absent: list[str], option: str = "--exclude") -> str:
    """The note on the names in an option that match nothing."""
    return f"found nothing for {counted(len(absent), 'name')} in {option}: {some_of(absent, 3)}"


def heading_of(names: Sequence[str] | None, at: int) -> str:
    """A column's heading, or its number where it has none."""
    return names[at] if names and names[at] else f"column {at + 1}"
