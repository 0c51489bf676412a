"""Each column's kind, whether number, category, date, ID, subject or text, and the label's kind of target."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from featsel.data.categories import with_categories
from featsel.data.dataset import Dataset, Kind, split_names
from featsel.data.dates import Dates, look_like_dates
from featsel.data.matrix import RowBlocks, append_columns, to_dense
from featsel.errors import FeatselError, UsageError, some_of
from featsel.io.cells import (
    as_text,
    column_numbers,
    is_gap,
    is_meant_as_number,
    text_array,
    tidy_labels,
    to_numbers,
    unit_of,
    why_not_a_number,
)
from featsel.io.names import column_number, matching, resolve_names, unknown_name
from featsel.io.roles import headings
from featsel.io.roles.order import are_subjects, are_unordered, follows_order
from featsel.io.settings import ReadSettings
from featsel.io.table import columns_of
from featsel.targets.numbers import holds_numbers

_NEARLY_DISTINCT = 0.9  # a list of names has a few namesakes
_FEWEST_COUNTED = 20  # in fewer rows, 1, 2, 3 may be doses or days
_FEWEST_SUBJECTS = 5  # fewer are a factor of the design, and too few to hold any out
_FLOAT_DIGITS = 15
_LEADING = 3  # a doubtful heading marks an ID only among the first columns
_CLASS_HEADING = re.compile(r"(?i)(.*[_ ./])?(class(es)?|gnd|cluster|category|type|code|id)")
"""Under such a heading, whole numbers that repeat are classes however they are spaced."""
_FEW_TEXTS = 10  # bands such as <5, 5 and >5 are classes
_SEARCHED_ROWS, _SEARCHED_COLUMNS = 20_000, 30  # for subjects, from the top and from each side
_JUDGED_DATES = 200
_NO_LABEL = ("NA", "N/A", "#N/A", "<NA>", "NaN", "nan")
_DATE_ORDER = re.compile(r"=(dmy|mdy)$")


class ColumnKinds:
    """The kind of each column, settled from the rows that come first and then given to every run alike."""

    def __init__(self, data: Dataset, settings: ReadSettings, annotations: Sequence[str] = ()) -> None:
        """`annotations` are the columns that a file of labels will add. Options may name those too."""
        self._settings, self._annotations = settings, annotations
        names = [*_places_by_name(data), *annotations] if settings.wanted else []
        remembered = {names[at]: kind for at, kind in remembered_kinds(names, settings).items()}
        self._asked = remembered | (given := self._given(data))
        self._kinds = self._found(data, self._asked) | self._asked
        self._as_features = [name for name, kind in self._asked.items() if kind == Kind.CATEGORY]
        for name in data.carried:  # a selection knows a date as a category, so its cells must tell again
            if remembered.get(name) == Kind.CATEGORY and given.get(name) == Kind.DATE:
                self._as_features.append(name)
            elif name in self._as_features and name not in given and are_dates(data.carried[name]):
                self._kinds[name] = Kind.DATE
        dates = (name for name, kind in self._kinds.items() if kind == Kind.DATE)
        self._dates = {name: Dates(name, _date_order(name, settings)) for name in dates}
        self._main_id = self._choose_id(data)

    def apply(self, data: Dataset) -> Dataset:
        """Leave only the numbers as features. `with_asked_categories` comes last, after any labels."""
        data = _with_numbers(data, self._kinds)
        aside = [name for name, kind in self._kinds.items() if kind != Kind.NUMBER]
        data = carry_features(data, aside)
        carried = dict(data.carried)
        if self._main_id:
            data = replace(data, ids=carried.pop(self._main_id), id_name=self._main_id)
        kinds = {name: self._kinds.get(name, Kind.TEXT) for name in carried}
        data = replace(data, carried=carried, kinds=kinds, ordered=self._settings.ordered, dates=self._dates)
        if self._settings.wanted:
            data = data.with_roles(self._settings.wanted.roles)
        return data

    def apply_to_annotations(self, data: Dataset, whole: bool) -> Dataset:
        """An annotation is text unless an option names it, or the `whole` of it shows a subject."""
        data = _with_numbers(data, self._kinds)
        kinds = {name: self._kinds.get(name, Kind.TEXT) for name in self._annotations if name in data.carried}
        for name, kind in kinds.items() if whole else ():
            if kind == Kind.TEXT and _is_subject(name, Counter(data.carried[name]), self._settings):
                kinds[name] = Kind.SUBJECT
        return replace(data, kinds=data.kinds | kinds)

    def checked(self, data: Dataset) -> Dataset:
        """Of the whole data, check --dates, and see what the label shows about the other columns."""
        for name in data.carried_of(Kind.DATE) if self._settings.dates else ():
            if (texts := _filled(data.carried[name], _JUDGED_DATES)) and not self._dates[name].fit(texts):
                raise FeatselError(
                    f"{data.source}: {name!r} holds {some_of(texts, 3)}, which are no dates or times; "
                    "write them as 2024-12-31, or leave it out of --dates"
                )
        if data.labels is None or not data.is_table or data.transposed:
            return data
        labels = tidy_labels(data.labels.reshape(data.n_samples, -1)[:, 0])
        known = labels != "" if labels.dtype == object else np.isfinite(labels)
        rows = np.flatnonzero(known)[:_SEARCHED_ROWS]
        if len(rows) < _FEWEST_COUNTED:
            return data
        ranks = np.unique(labels[rows], return_inverse=True)[1].astype(np.float64)
        data = replace(data, notes=(*data.notes, *_telling_counters(data, rows, ranks)))
        is_open = self._settings.subject is None and not data.carried_of(Kind.SUBJECT)
        for name, codes in _possible_codes(data, rows) if is_open else ():
            if name not in self._asked and are_subjects(codes, ranks):
                note = f"the label hardly varies within each {name!r} (--subject '' if it is a feature)"
                data = carry_features(data, [name])
                return replace(data, kinds=data.kinds | {name: Kind.SUBJECT}, notes=(*data.notes, note))
        return data

    def with_asked_categories(self, data: Dataset) -> Dataset:
        """Make features of the categories that --categories or a saved selection names."""
        return with_categories(data, [name for name in self._as_features if name in data.carried])

    def _given(self, data: Dataset) -> dict[str, Kind]:
        """The kinds that the options give."""
        if not any(any(given) for *_, given in kind_options(self._settings)):
            return {}
        places = _places_by_name(data)
        taken = [*data.label_columns(), *([] if data.ids is None else [data.id_name])]
        names = list(places)
        given: dict[str, Kind] = {}
        for option, kind, values in kind_options(self._settings):
            found, absent = resolve_names(values, [*names, *taken])
            chosen = [names[at] for at in found if at < len(names)]
            for item in absent:
                number = column_number(item, max(places.values(), default=0))
                others = [name for name in names if places[name] - 1 == number]
                others = others or [self._annotations[at] for at in matching(item, self._annotations)]
                if not others:
                    raise unknown_name(data.source, option, item, [*self._annotations, *names], "column")
                chosen += others
            if found and not chosen and kind != Kind.SUBJECT:
                raise FeatselError(
                    f"{data.source}: {taken[found[0] - len(names)]!r} is the label or the ID, so {option} "
                    "cannot make it a feature; give --label '' or --id '' as well"
                )
            if twice := [name for name in chosen if name in given]:
                raise UsageError(f"{some_of(twice)} cannot be both a {given[twice[0]]} and a {kind}")
            given |= dict.fromkeys(chosen, kind)
        return given

    def _found(self, data: Dataset, asked: dict[str, Kind]) -> dict[str, Kind]:
        """The kinds that the values show. A kind that the file itself states is kept."""
        settings = self._settings
        kinds = {
            name: data.kinds.get(name) or _text_kind(name, values, settings)
            for name, values in data.carried.items()
            if name not in asked
        }
        if data.is_table and not data.transposed:
            coded = _coded_features(data, settings)
            kinds |= {name: kind for name, kind in coded.items() if data.kinds.get(name) != Kind.NUMBER}
        barred = [kind for _, kind, given in kind_options(settings) if given == ("",) and kind != Kind.NUMBER]
        return {name: Kind.TEXT if kind in barred else kind for name, kind in kinds.items()}

    def _choose_id(self, data: Dataset) -> str | None:
        """The ID that names the samples: the first that is headed so."""
        if data.ids is not None or self._settings.id is not None:
            return None
        ids = [
            name for name, kind in self._kinds.items() if kind == Kind.ID and name not in self._annotations
        ]
        ids.sort(key=_places_by_name(data).__getitem__ if len(ids) > 1 else None)
        name = self._settings.wanted.roles.get("id") if self._settings.wanted else None
        if name in self._kinds and name not in self._annotations:
            return name if self._kinds[name] in (Kind.ID, Kind.TEXT) else None
        if data.names is None and "column 1" in ids and "column 1" not in data.carried:
            return "column 1"  # it counts the rows, and only as the ID is it known again in new rows
        # In a few rows any text is distinct, so there a heading such as sample shows nothing.
        naming = headings.SAMPLE_ID if data.n_samples >= _FEWEST_SUBJECTS else headings.ID
        return next((name for name in ids if naming.fullmatch(name)), None)


def kind_options(settings: ReadSettings) -> list[tuple[str, Kind, tuple[str, ...]]]:
    """Each option that sets a kind, with that kind and the NAMES that it was given."""
    return [
        ("--categories", Kind.CATEGORY, settings.categories),
        ("--numeric", Kind.NUMBER, settings.numeric),
        ("--dates", Kind.DATE, tuple(_DATE_ORDER.sub("", each) for each in settings.dates)),
        ("--subject", Kind.SUBJECT, () if settings.subject is None else (settings.subject,)),
    ]


def are_dates(texts: Iterable[str]) -> bool:
    """Whether these cells are dates or times."""
    sample = _filled(texts, _JUDGED_DATES)
    return look_like_dates(sample) and Dates("").fit(sample)


def _filled(cells: Iterable[str], most: float = np.inf) -> list[str]:
    """The distinct cells that are no gaps, or the `most` of them at even steps."""
    distinct = list(dict.fromkeys(cells))
    return [text for text in map(str, distinct[:: 1 + int(len(distinct) // most)]) if not is_gap(text)]


def _date_order(name: str, settings: ReadSettings) -> str:
    for names, _, order in (each.rpartition("=") for each in settings.dates if _DATE_ORDER.search(each)):
        if resolve_names([names], [name]).found:
            return order
    return ""


def _telling_counters(data: Dataset, rows: np.ndarray, ranks: np.ndarray) -> Iterator[str]:
    """A note on each column that only its values made an ID, if the `ranks` of the label follow it."""
    for name in () if data.ordered else data.carried_of(Kind.ID):
        cells = as_text(data.carried[name][rows])
        is_counter = not headings.SAMPLE_ID.fullmatch(name) and all(map(str.isdecimal, cells))
        if is_counter and follows_order(ranks[np.argsort(cells.astype(float))]):
            yield (
                f"{name!r} numbers the rows and yet predicts the label; name it in --numeric if it is a "
                "measurement, and give --ordered if the rows are a time series"
            )


def _possible_codes(data: Dataset, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """These rows of each column of text with digits, and of whole numbers. Words are categories."""
    for name in data.carried_of(Kind.CATEGORY, Kind.TEXT):
        texts = as_text(data.carried[name][rows])
        if all(any(map(str.isdigit, text)) for text in _filled(texts)):
            yield name, texts.astype(float) if all(map(str.isdecimal, texts)) else texts
    everything = range(data.n_features if data.names else 0)
    ends = np.array(sorted({*everything[:_SEARCHED_COLUMNS], *everything[-_SEARCHED_COLUMNS:]}), np.intp)
    ends = ends[(_top(data, _FEWEST_COUNTED)[:, ends] % 1 == 0).all(axis=0)].tolist()
    for at, values in zip(ends, columns_of(data.x, ends) if ends else (), strict=True):
        if (np.rint(values) == values).all():
            yield data.name(at), values[rows]


def _top(data: Dataset, count: int) -> np.ndarray:
    """The first rows, with a fraction for each gap."""
    top = to_dense((data.x.blocks[0].read() if isinstance(data.x, RowBlocks) else data.x)[:count])
    return np.where(np.isfinite(top), top, -0.5)


def remembered_kinds(names: Sequence[str], settings: ReadSettings) -> dict[int, Kind]:
    """By position among `names`, the kind that each wanted column had in training."""
    if (wanted := settings.wanted) is None:
        return {}
    label = wanted.roles.get("label", "")
    targets = [label, *split_names(label)] if settings.label is None else []
    was = dict.fromkeys(targets, Kind.TEXT)
    was |= {wanted.roles[role]: Kind(role) for role in ("id", "subject") if role in wanted.roles}
    if wanted.categories is not None:
        was |= dict.fromkeys(wanted.names or (), Kind.NUMBER)
        was |= dict.fromkeys(wanted.categories, Kind.CATEGORY)
    present = set(names)
    in_any_case = {name.casefold(): kind for name, kind in was.items() if name not in present}
    found = ((at, was.get(name) or in_any_case.get(name.casefold())) for at, name in enumerate(names) if name)
    return {at: kind for at, kind in found if kind}


def is_spelled_as_codes(name: str, cells: Iterable[str]) -> bool:
    """Whether these first cells are codes that a float would spoil, as it does J12, 007 and 19 digits."""
    filled = [cell.strip() for cell in cells if not is_gap(cell)]
    if headings.names_codes(name) and None in to_numbers(filled, ""):
        return True
    spoiled = any(len(cell) > _FLOAT_DIGITS or (cell[0] == "0" and len(cell) > 1) for cell in filled)
    return bool(filled) and all(map(str.isdigit, filled)) and bool(spoiled or headings.ID.fullmatch(name))


def _code_kind(name: str, values: np.ndarray, settings: ReadSettings) -> Kind | None:
    """The kind of a number column whose heading suggests codes. None if its values do not bear that out."""
    known = values[np.isfinite(values)]
    if not known.size or (known % 1 != 0).any() or known.min() < 0:
        return None
    cells = as_text(values).tolist()
    if headings.ID.fullmatch(name):
        return _text_kind(name, cells, settings)
    if _is_subject(name, Counter(cells), settings):
        return Kind.SUBJECT
    if len(np.unique(known)) < len(values):
        return None
    if headings.INDEX.fullmatch(name):
        return Kind.ID
    # Counts of a gene such as BID may be distinct too, but they differ in length and are in no order.
    lengths = set(map(len, cells))
    serial = (np.diff(known) > 0).all() or (min(lengths) > 3 and max(lengths) - min(lengths) < 2)
    return Kind.ID if serial and len(values) >= _FEWEST_SUBJECTS else None


def code_headings(names: Sequence[str], places: Sequence[int]) -> list[int]:
    """Which of these names, at these 1-based places in the file, suggest codes."""
    leading = [at for at, place in enumerate(places[:_LEADING]) if place <= _LEADING]
    hinted = compress(range(len(names)), map(headings.CODES_HINT.search, map(str.lower, names)))
    doubtful = {at for at in leading if headings.PERHAPS_ID.fullmatch(names[at])}
    return sorted(doubtful | {at for at in hinted if headings.CODES.fullmatch(names[at])})


def carry_features(data: Dataset, names: Sequence[str]) -> Dataset:
    """Take these columns out of the features, where they are among them, and carry them as text."""
    if not (leaving := set(names) - data.carried.keys()):
        return data
    moved = {at: name for at in range(data.n_features) if (name := _heading(data, at)) in leaving}
    if not moved:
        return data
    texts = map(as_text, columns_of(data.x, list(moved)))
    carried = data.carried | dict(zip(moved.values(), texts, strict=True))
    places = data.carried_columns | {name: data.column(at) for at, name in moved.items()}
    rest = data.keep_features(np.delete(np.arange(data.n_features), list(moved)))
    return replace(
        rest,
        names=None if data.names is None else rest.names,
        carried=dict(sorted(carried.items(), key=lambda item: places.get(item[0], 0))),
        carried_columns=places,
    )


def _places(data: Dataset) -> Sequence[int]:
    return range(1, data.n_features + 1) if data.columns is None else data.columns.tolist()


def _places_by_name(data: Dataset) -> dict[str, int]:
    """The 1-based place in the file of each feature and carried column, or 0 if it has none."""
    places = {_heading(data, at): place for at, place in enumerate(_places(data))}
    return places | {name: data.carried_columns.get(name, 0) for name in data.carried}


def _heading(data: Dataset, at: int) -> str:
    return f"column {data.column(at)}" if data.names is None else data.names[at]


def _text_kind(name: str, cells: Sequence[str] | np.ndarray, settings: ReadSettings) -> Kind:
    sizes = Counter(cells)
    if _is_subject(name, sizes, settings):
        return Kind.SUBJECT
    if are_dates(sizes):
        return Kind.DATE
    if len(sizes) >= _NEARLY_DISTINCT * len(cells):
        return Kind.ID if len(cells) >= _FEWEST_SUBJECTS or headings.CODES.fullmatch(name) else Kind.TEXT
    return Kind.CATEGORY if 2 * len(sizes) <= len(cells) + 1 else Kind.TEXT


def _is_subject(name: str, sizes: Counter[str], settings: ReadSettings) -> bool:
    """Whether the column holds the codes of patients or the like, some of whom gave several rows."""
    if settings.subject is not None or not headings.SUBJECT.fullmatch(name):
        return False
    codes = [str(cell) for cell in sizes if not is_gap(str(cell))]
    coded = headings.ID.fullmatch(name) or all(any(map(str.isdigit, code)) for code in codes)
    return bool(coded) and len(codes) >= _FEWEST_SUBJECTS and any(sizes[code] > 1 for code in codes)


def _coded_features(data: Dataset, settings: ReadSettings) -> dict[str, Kind]:
    """The columns of numbers that are IDs, subjects or codes."""
    if settings.id == "" or (settings.wanted and (settings.wanted.names is None or data.names is None)):
        return {}
    counters = _counters(data)
    headed = code_headings(data.names, _places(data)) if data.names else []
    kinds: dict[str, Kind] = {}
    shuffled: dict[str, Kind] = {}
    if not (suspects := sorted({*counters, *headed})):
        return kinds
    for at, values in zip(suspects, columns_of(data.x, suspects), strict=True):
        name = _heading(data, at)
        if at in counters and _counts(np.sort(values)):
            (kinds if _counts(values) else shuffled)[name] = Kind.ID
        if kind := _code_kind(name, values, settings) if at in headed and name not in kinds else None:
            kinds[name] = kind
    return kinds | (shuffled if len(shuffled) == 1 else {})  # several are ranks


def _counts(values: np.ndarray) -> bool:
    return values[0] in (0, 1) and bool((values == values[0] + np.arange(len(values))).all())


def _counters(data: Dataset) -> list[int]:
    """The features whose first values could number the rows."""
    if data.n_samples < _FEWEST_COUNTED or data.n_features < 2:
        return []
    top = np.sort(_top(data, _FEWEST_COUNTED), axis=0)
    counting = ((top % 1 == 0) & (top >= 0) & (top <= data.n_samples)).all(axis=0) & np.diff(top, axis=0).all(
        axis=0
    )
    return [at for at in np.flatnonzero(counting).tolist() if data.names or data.column(at) == 1]


def _with_numbers(data: Dataset, kinds: dict[str, Kind]) -> Dataset:
    """Make features of the carried columns whose kind is number, in their places among the others."""
    if not (names := [name for name in data.carried if kinds.get(name) == Kind.NUMBER]):
        return data
    parsed = {name: column_numbers(as_text(data.carried[name]).tolist(), ".") for name in names}
    if bad := {name: values.index(None) for name, values in parsed.items() if None in values}:
        cells = [
            f"{name!r} holds {data.carried[name][row]!r} in {data.row_place(row)}"
            for name, row in bad.items()
        ]
        raise FeatselError(f"{data.source}: {', '.join(cells)}, where numbers are needed")
    old = _places(data)
    last = max(old, default=0)
    places = [data.carried_columns.get(name, last + at) for at, name in enumerate(names, 1)]
    columns = np.array([*old, *places])
    return replace(
        data,
        x=append_columns(data.x, np.array(list(parsed.values()), np.float64).T),
        names=[*map(data.name, range(len(old))), *names],
        columns=columns,
        lines=np.append(data.lines, places) if data.transposed and data.lines is not None else data.lines,
        carried={name: values for name, values in data.carried.items() if name not in parsed},
    ).keep_features(np.argsort(columns, kind="stable"))


def settle_label(data: Dataset, settings: ReadSettings) -> Dataset:
    """Put the label in its one form, and decide whether it is classes or numbers."""
    if data.labels is None:
        if settings.label_type and not settings.wanted:
            raise FeatselError(f"{data.source} has no label for --label-type; name one with --label")
        return data
    labels, asked = tidy_labels(data.labels), settings.label_type
    if labels.ndim > 1 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim > 1 and asked == "classes":
        raise UsageError("several targets must be numbers; give one --label, or leave out --label-type")
    asked = asked or data.declared_label_kind
    kind = "numbers" if labels.ndim > 1 else asked or label_kind(labels, data)
    if kind == "classes":
        notes = _near_spellings(labels) if labels.dtype == object else ()
        # Only text has no other way to spell a gap. Beside one other value, NA must be a class.
        if labels.dtype == object and (data.lines is not None or settings.labels) and not settings.all_rows:
            present = set(labels.tolist())
            if (gaps := sorted(present.intersection(_NO_LABEL))) and len(present - {"", *gaps}) > 1:
                labels = np.where(np.isin(labels, gaps), "", labels)
                notes += (f"took {some_of(gaps)} as no label (--all-rows makes it a class)",)
        return replace(data, labels=labels, label_kind=kind, notes=data.notes + notes)
    if labels.dtype == object:
        columns = replace(data, labels=labels).label_columns()
        parsed = [_as_numbers(data, name, texts, len(columns) > 1) for name, texts in columns.items()]
        labels = np.column_stack(parsed).reshape(labels.shape)
    return replace(data, labels=labels, label_kind=kind)


def label_kind(labels: np.ndarray, data: Dataset) -> str:
    """Classes or numbers, by the values. Prices with a $, or with one bad cell, are still not classes."""
    if labels.dtype == object:
        texts = _filled(labels.tolist())
        if len(texts) <= _FEW_TEXTS or 2 * sum(map(is_meant_as_number, texts)) <= len(texts):
            return "classes"
        if all(map(str.isdigit, texts)) and tidy_labels(text_array(texts)).dtype == object:  # such as 007
            return "classes"
        labels = np.array(column_numbers(labels.tolist(), ""), float)
        if unit_of(texts) or 2 * np.isnan(labels).sum() > len(labels):
            return "numbers"
    is_repeated = 2 * len(np.unique(labels)) <= len(labels)
    if _CLASS_HEADING.fullmatch(data.label_name) and is_repeated and not (labels % 1 > 0).any():
        return "classes"
    return "numbers" if holds_numbers(labels, lambda: are_unordered(labels, data.x)) else "classes"


def _as_numbers(data: Dataset, name: str, texts: np.ndarray, several: bool) -> np.ndarray:
    numbers = column_numbers(texts.tolist(), "")
    if None in numbers:
        row = numbers.index(None)
        cure = (
            "several targets must all be numbers" if several else "correct it, or give --label-type classes"
        )
        raise FeatselError(
            f"{data.source}, {data.row_place(row)}: the label {name!r} is {texts[row]!r}, which "
            f"{why_not_a_number(texts[row], '')}; {cure}"
        )
    return np.array(numbers)


def _near_spellings(labels: np.ndarray) -> tuple[str, ...]:
    spellings: dict[str, list[str]] = {}
    for label in sorted(set(labels.tolist())):
        spellings.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), []).append(label)
    alike = [label for group in spellings.values() if len(group) > 1 for label in group]
    note = f"the labels {some_of(alike, 4)} differ only by case or form, and are separate classes"
    return (note,) if alike else ()
