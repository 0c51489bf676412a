"""A selection as versioned JSON."""

import json
import sys
from contextlib import nullcontext
from dataclasses import asdict, fields, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from featsel.compute.memory import format_size
from featsel.errors import FeatselError
from featsel.io.names import names_in, resolve_names
from featsel.io.output import atomic_path
from featsel.io.settings import ReadSettings, Wanted
from featsel.selection.origin import Origin
from featsel.selection.result import Feature, Mark, Member, Selection
from featsel.selection.solution import HeldOut

FORMAT = "featsel-selection"
VERSION = 2
"""Version 2 added categories, marks, frequencies, lists in `params` and empty selections.

A version 1 file is a valid one.
"""
_NUMBER = (int, float)
_OPTIONAL_INPUT: dict[str, Any] = {"fingerprint": {}, "excluded": [], "key": ""}
_LARGEST, _READ_AT_ONCE = 2**28, 2**20


def selection_json(selection: Selection) -> str:
    """The text of a saved selection."""
    document = {
        "format": FORMAT,
        "version": VERSION,
        "method": selection.method,
        "params": selection.params,
        "objective": selection.objective,
        "converged": selection.converged,
        "iterations": selection.iterations,
        "features": list(map(_record, selection.features)),
        "input": {k: v for k, v in asdict(selection.origin).items() if v or k not in _OPTIONAL_INPUT},
        "categories": selection.categories,
        **({"held_out": asdict(selection.held_out)} if selection.held_out else {}),
        **({"unproven": True} if selection.unproven else {}),
        "details": selection.details,
        "history": selection.history,
        "notes": selection.notes,
    }
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def _record(feature: Feature) -> dict[str, Any]:
    record = asdict(feature)
    if marks := feature.marks:
        level = {} if marks.level is None else {"level": marks.level}
        record["marks"] = {"class": marks.class_name, "direction": marks.direction, **level}
    return {key: value for key, value in record.items() if value is not None and value is not False}


def save_selection(selection: Selection, path: str) -> None:
    """Write a selection to a file that appears whole or not at all."""
    with atomic_path(path) as temporary:
        Path(temporary).write_text(selection_json(selection), encoding="ascii")


def is_selection(path: str) -> bool:
    """Whether a regular file is meant as one, by its name or its first character."""
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return path.lower().endswith(".json") or file.read(1) == b"{"


def load_selection(path: str) -> Selection:
    """Read a file, or standard input for `-`, and trust nothing in it. A plain list of names will do."""
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
        content = b"".join(
            islice(iter(partial(file.read, _READ_AT_ONCE), b""), _LARGEST // _READ_AT_ONCE + 1)
        )
    if len(content) > _LARGEST:
        raise FeatselError(f"{path} is over {format_size(_LARGEST)}, so it is not a selection")
    if not path.lower().endswith(".json") and not content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        return _from_names(content, path)
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise FeatselError(f"{path} is not a selection, or is damaged: it is not JSON ({error})") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise FeatselError(f"{path} is not a selection; `featsel rsr select -o FILE.json` makes one")
    try:
        if _get(document, "version", int) > VERSION:
            raise FeatselError(f"{path} has format version {document['version']}; upgrade featsel to read it")
        return _parse(document)
    except _DamageError as error:
        raise FeatselError(f"{path} is damaged: {error}") from None


def _from_names(content: bytes, path: str) -> Selection:
    """One name a line, as in a published panel or the output of `--print names`."""
    try:
        names = list(dict.fromkeys(names_in(content.decode("utf-8-sig").splitlines())))
    except UnicodeError:
        names = []
    if not names or any("\0" in name for name in names):
        raise FeatselError(f"{path} is not a selection, nor a list of names in UTF-8 with one a line")
    features = tuple(Feature(rank, rank - 1, rank, name, 0.0) for rank, name in enumerate(names, 1))
    return Selection("names", {"k": len(names)}, None, True, 0, features, Origin(0, 0, named=True))


class _DamageError(Exception):
    """A field of a saved selection is missing or impossible."""


def _get(record: Any, key: str, kind: Any, each: Any = None) -> Any:
    """A field of this kind, whose items are all of the kind `each`."""
    value = record.get(key) if isinstance(record, dict) else ...
    items = (value.values() if isinstance(value, dict) else value) if each and isinstance(value, kind) else []
    if not _is_a(value, kind) or not all(_is_a(item, each) for item in items):
        raise _DamageError(f"{key!r} is missing or of the wrong type")
    return value


def _is_a(value: Any, kind: Any) -> bool:
    return isinstance(value, kind) and not (
        isinstance(value, _NUMBER) and not abs(value) <= sys.float_info.max
    )


def _parse(document: dict[str, Any]) -> Selection:
    source = _OPTIONAL_INPUT | _get(document, "input", dict)
    origin = Origin(
        _get(source, "samples", int),
        _get(source, "features", int),
        _get(source, "named", bool),
        _get(source, "used_labels", bool),
        tuple(_get(source, "row_marks", list, int)),
        _get(source, "roles", dict, str),
        _series(source, "fingerprint"),
        tuple(_get(source, "excluded", list, str)),
        _get(source, "key", str),
    )
    features = tuple(_feature(record) for record in _get(document, "features", list, dict))
    if not all(0 <= feature.index < origin.features < 2**62 for feature in features):
        raise _DamageError("it has an index outside the data that it was made from")
    if min(len({f.index for f in features}), len({f.name for f in features})) < len(features):
        raise _DamageError("a feature is listed twice")
    return Selection(
        _get(document, "method", str),
        _get(document, "params", dict, (str, list, *_NUMBER)),
        _get(document, "objective", (*_NUMBER, type(None))),
        _get(document, "converged", bool),
        _get(document, "iterations", int),
        features,
        origin,
        _series(document, "history"),
        _get(document, "details", dict, _NUMBER),
        tuple(_get(document, "notes", list, str)),
        tuple(_get(document, "categories", list, str)) if "categories" in document else (),
        _held_out(document["held_out"]) if "held_out" in document else None,
        bool(_get(document, "unproven", (bool, type(None)))),
    )


def _held_out(record: Any) -> HeldOut:
    return HeldOut(*(_get(record, f.name, str if f.name == "measure" else _NUMBER) for f in fields(HeldOut)))


def _series(record: Any, key: str) -> dict[str, list[float]]:
    named = _get(record, key, dict)
    return {name: _get(named, name, list, _NUMBER) for name in named}


def _place(record: Any) -> tuple[int, int, str]:
    return _get(record, "index", int), _get(record, "column", int), _get(record, "name", str)


def _feature(record: dict[str, Any]) -> Feature:
    members = None
    if "stands_for" in record:
        listed = _get(record, "stands_for", list, dict)
        members = tuple(Member(*_place(each), _get(each, "correlation", _NUMBER)) for each in listed)
    return Feature(
        _get(record, "rank", int),
        *_place(record),
        _get(record, "score", _NUMBER),
        _get(record, "fill", (*_NUMBER, type(None))),
        members,
        bool(_get(record, "is_category", (bool, type(None)))),
        _mark(record["marks"]) if "marks" in record else None,
        _get(record, "frequency", (*_NUMBER, type(None))),
        _get(record, "group_frequency", (*_NUMBER, type(None))),
    )


def _mark(record: Any) -> Mark:
    return Mark(
        _get(record, "class", str), _get(record, "direction", str), _get(record, "level", (str, type(None)))
    )


def reading_for(selection: Selection, reading: ReadSettings) -> ReadSettings:
    """The options, with what the reader must keep as it was in training. A list of names has no kinds."""
    features, origin = selection.features, selection.origin
    given = [reading.label, reading.id, reading.subject, *reading.categories, *reading.numeric]
    recalled = set(resolve_names(filter(None, given), origin.excluded).found)  # an option comes first
    excluded = [name for at, name in enumerate(origin.excluded) if at not in recalled]
    wanted = Wanted(
        [each.name for each in features] if origin.named else None,
        [each.index for each in features],
        [each.name for each in features if each.is_category] if origin.features else None,
        origin.roles,
        excluded=() if "" in reading.exclude else excluded,
    )
    return replace(reading, wanted=wanted, saved_key=origin.key)
