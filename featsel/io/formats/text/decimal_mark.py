"""A table's decimal mark, as its columns of numbers show it."""

from __future__ import annotations

from featsel.io.cells import could_be_either_mark, is_gap, to_number

_PROBED_COLUMNS = 2000
_ENOUGH_VOTES = 100


def find_decimal(rows: list[list[str]], columns: list[int], separator: str) -> tuple[str, tuple[str, ...]]:
    """The mark, or empty where none is shown, and a note if the reader should hear of it."""
    votes = {".": 0, ",": 0}
    doubtful: dict[str, set[int]] = {".": set(), ",": set()}
    clear: set[int] = set()
    """The columns with a cell that reads the same under either mark, or under only one."""
    for row in reversed(rows):
        for at in columns[:_PROBED_COLUMNS]:
            cell = row[at]
            mark = "," if cell.rfind(",") > cell.rfind(".") else "."
            if mark in cell and could_be_either_mark(cell):
                doubtful[mark].add(at)
            elif not is_gap(cell) and to_number(cell, mark) is not None:
                votes[mark] += mark in cell
                clear.add(at)
        if max(votes.values()) > _ENOUGH_VOTES:
            break
    # A column of nothing but 4.118 and the like holds thousands only where semicolons suggest so.
    has_points = separator != ";" and bool(doubtful["."] - clear)
    comma = votes[","] > votes["."] and not has_points
    if comma or (separator == ";" and not votes["."] and doubtful[","] and not doubtful["."]):
        return ",", ("took the comma as the decimal mark (--decimal . if it is not)",)
    if votes["."] or votes[","]:
        return ".", ()
    if doubtful["."] and not doubtful[","]:
        note = "took the point as the decimal mark (--decimal , if it marks thousands)"
        return ".", (note,) if separator == ";" else ()
    return "", ()
