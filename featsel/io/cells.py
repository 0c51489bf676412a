"""What one cell holds: a number in any unambiguous spelling, a gap, or text."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from featsel.io.names import tidy

GAPS = frozenset({"", "na", "nan", "n/a", "#n/a", "<na>", "?", ".", "null", "none"})
_TRUTH = {"true": 1.0, "false": 0.0}
_PLAIN = {
    **{form: "nan" for gap in GAPS for form in (gap, gap.upper(), gap.title())},
    **{form: str(value) for word, value in _TRUTH.items() for form in (word.upper(), word.title())},
}
_SWAP_MARKS = str.maketrans(",.", ".,")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,'’ \u00a0\u202f])\d{3}(\1\d{3})*(\.\d*)?")
_EITHER_MARK = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_DRESSED = re.compile(r"[-+−(<>≤≥~$€£¥ ]{0,4}\d+([,'’ \u00a0\u202f]\d{3})*(\.\d+)?\s?[-)%$€£]{0,2}")
_SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#{3,}")
_CODE = re.compile(r"(?!\d{1,3}(\.\d+)? ?([KMGT]B?|[CF])$)(?=.*\d)(?=.*[A-Z])[^a-z]+|[a-z]{1,2}\d+")
"""A/5 77, 50810A, s12. Not 12kg, 10K or approx 3, which are measurements that were typed carelessly."""
_FORMULA = re.compile(r"'*[-=+@]")
PLAIN_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]{0,14})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
"""A label that is a number. 007, and more digits than a float holds, are codes, and stay text."""
_SIGNS = "$€£¥%"
FEW_WORDS = 0.05
"""The share of a column's filled cells up to which words among its numbers are slips, and are gaps."""
_MOST_BANDS = 20  # such as 1, 2 and 3+
_UNLABELLED = {"", "na", "nan", "n/a", "#n/a", "?"}


def to_number(cell: str, decimal: str) -> float | None:
    """The number in a cell: NaN for a gap, and None for text.

    `decimal` is the file's decimal mark, or empty where it has shown none.
    """
    cell = cell.strip().replace("−", "-").replace("．", ".")
    if (word := cell.lower()) in GAPS:
        return math.nan
    if word in _TRUTH:
        return _TRUTH[word]
    if not decimal and "," in cell:
        return None if _EITHER_MARK.fullmatch(cell) else _either(cell)
    if decimal == ",":
        cell = cell.translate(_SWAP_MARKS)
    if grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    try:
        return None if "_" in cell else float(cell)  # to Python, 2021_03 is a number
    except ValueError:
        return None


def to_numbers(cells: list[str], decimal: str) -> list[float | None]:
    """`to_number` of each cell, without a Python call for each where the spelling is plain."""
    joined = "\0".join(cells)
    if "_" in joined or (decimal == "," and ("." in joined or joined.count("\0") >= len(cells))):
        return [to_number(cell, decimal) for cell in cells]
    plain = joined.replace(",", ".").split("\0") if decimal == "," else cells
    numbers: list[float | None] = []
    parsed = map(float, map(_PLAIN.get, plain, plain, strict=False))
    while len(numbers) < len(cells):
        try:
            numbers.extend(parsed)
        except ValueError:  # the list keeps what came before, and `parsed` goes on after this cell
            numbers.append(to_number(cells[len(numbers)], decimal))
    return numbers


def unit_of(cells: Sequence[str]) -> str:
    """The currency or percent sign that most of the cells have, unless some have another."""
    units = re.findall(f"[{_SIGNS}]", "".join(cells))
    return units[0] if len(set(units)) == 1 and 2 * len(units) > len(cells) - sum(map(is_gap, cells)) else ""


def _without_unit(cell: str, unit: str) -> str:
    """The cell without that sign. After a $, £ or ¥, a comma can only lie between thousands."""
    if not unit:
        return cell
    bare = cell.replace(unit, "").strip()
    is_grouped = unit in "$£¥" and not cell.rstrip().endswith(unit) and _GROUPED.fullmatch(bare)
    return bare.replace(",", "") if is_grouped else bare


def without_signs(rows: list[list[str]]) -> tuple[list[list[str]], list[int]]:
    """The rows without the unit that a column has throughout, and the positions of such columns."""
    if not any(sign in text for text in map("".join, rows) for sign in _SIGNS):
        return rows, []
    units = list(map(unit_of, zip(*rows, strict=True)))
    bare = [list(map(_without_unit, row, units, strict=True)) for row in rows]
    return bare, [at for at, unit in enumerate(units) if unit]


def column_numbers(cells: list[str], decimal: str) -> list[float | None]:
    """`to_numbers` of a whole column, which may have a unit."""
    unit = unit_of(cells)
    return to_numbers([_without_unit(cell, unit) for cell in cells], decimal)


def is_gap(cell: str) -> bool:
    """Whether the cell is blank, or spells a missing value."""
    return cell.strip().lower() in GAPS


def is_number(cell: str) -> bool:
    """Whether the cell is a number, with either decimal mark."""
    return not is_gap(cell) and _either(cell) is not None


def is_meant_as_number(cell: str) -> bool:
    """Whether the cell is a number, or is meant as one, as 12%, (3), <0.1 and #DIV/0! are."""
    cell = cell.strip()
    dressed = _DRESSED.fullmatch(cell) or _DRESSED.fullmatch(cell.translate(_SWAP_MARKS))
    return bool(dressed or _SHEET_ERROR.fullmatch(cell)) or is_number(cell)


def could_be_either_mark(cell: str) -> bool:
    """True of 1.234 and 1,234, where the mark may be a decimal one or lie between thousands."""
    return bool(_EITHER_MARK.fullmatch(cell.strip()))


def is_text(cells: Iterable[str]) -> bool:
    """Whether a column is text, and not numbers with some bad cells.

    It is text if most cells are words, or if it holds bands, or codes such as 1001 and A/5 77. But a few
    words, however often they stand among many different numbers, mark readings that failed.
    """
    sizes = Counter(map(str.strip, cells))
    filled = {cell: size for cell, size in sizes.items() if cell.lower() not in GAPS}
    if not filled:  # None is a gap among numbers, but on its own it is a word
        return any(cell.lower() == "none" for cell in sizes)
    numbers = [cell for cell in filled if _starts_as_number(cell) and is_meant_as_number(cell)]
    words = filled.keys() - numbers
    total, in_words = sum(filled.values()), sum(filled[word] for word in words)
    if len(filled) <= min(_MOST_BANDS, total / 2):
        others = (size for cell, size in filled.items() if not is_number(cell))
        if sum(others) > max(1, FEW_WORDS * total):
            return True
    codes = sum(filled[word] for word in words if _CODE.fullmatch(word)) if 100 * in_words >= total else 0
    if codes > 1 and codes >= 0.9 * in_words and all(map(str.isdigit, numbers)):
        return True
    return 2 * in_words > total and not (len(words) <= 3 and len(numbers) >= 10)


def _starts_as_number(cell: str) -> bool:
    """A quick test that most words fail."""
    return not cell[0].isalpha() or cell.lower() in ("true", "false", "inf", "infinity")


def why_not_a_number(cell: str, decimal: str) -> str:
    """What is wrong with a cell among numbers, as the words that follow it in a message."""
    if _EITHER_MARK.fullmatch(cell.strip()):
        return "could have a decimal comma or a thousands comma"
    if is_number(cell):
        return f"is not a number in a file whose decimal mark is {decimal!r}"
    return "is not a plain number" if _DRESSED.fullmatch(cell.strip()) else "is not a number"


def guard_formula(text: str) -> str:
    """Put the apostrophe that keeps a spreadsheet from running the text."""
    return f"'{text}" if _FORMULA.match(text) and not is_number(text) else text


def to_texts(cells: Iterable[str]) -> list[str]:
    """The cells without the spaces round them, and without the apostrophe of `guard_formula`."""
    texts = list(map(str.strip, cells))
    if "'" not in "".join(texts):
        return texts
    return [text[1:] if text[:1] == "'" and _FORMULA.match(text) else text for text in texts]


def _either(cell: str) -> float | None:
    with_point = to_number(cell, ".")
    return to_number(cell, ",") if with_point is None else with_point


def text_array(texts: Sequence[object]) -> np.ndarray:
    """The texts as an array of objects, which unlike numpy's strings pads none to the longest."""
    return np.array(texts, dtype=object)


def spell(value: object) -> str:
    """One value as text: a whole number without a point, and a missing value as empty text."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value)


def as_text(values: np.ndarray) -> np.ndarray:
    """Each value as `spell` gives it."""
    items = values.ravel().tolist()
    if values.dtype == object and set(map(type, items)) == {str}:
        return values
    return text_array(list(map(spell, items))).reshape(values.shape)


def tidy_labels(values: np.ndarray) -> np.ndarray:
    """Numbers if all the labels are numbers, and else text, in which NA and None keep their spelling."""
    if values.ndim > 1:
        return tidy_labels(values.ravel()).reshape(values.shape)
    if values.dtype.kind not in "biuf":
        texts = as_text(values).tolist()
        spelled = {text: tidy(text) for text in set(texts)}
        known = {text for text in spelled.values() if text.lower() not in _UNLABELLED}
        if not known or not all(map(PLAIN_NUMBER.fullmatch, known)):
            return text_array(list(map(spelled.__getitem__, texts)))
        numbers = {text: float(clean) if clean in known else math.nan for text, clean in spelled.items()}
        values = np.array([numbers[text] for text in texts])
    whole = values.dtype.kind != "f" or ((np.abs(values) < 2.0**53) & (np.rint(values) == values)).all()
    return values.astype(np.int64 if whole else np.float64, copy=False)


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether the cells are 0, 1, 2 and so on, or the same from 1."""
    first = cells[0].strip() if len(cells) else ""
    return first in ("0", "1") and all(cell.strip() == str(row) for row, cell in enumerate(cells, int(first)))


def decode_categories(categories: Iterable[str], codes: np.ndarray) -> np.ndarray:
    """The text of each code of a categorical column. The code -1 is a gap."""
    return text_array([*categories, ""])[codes]
