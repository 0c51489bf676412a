"""A selection as versioned JSON."""

from __future__ import annotations

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from featsel.errors import FeatselError
from featsel.io.output import atomic_path
from featsel.selection.origin import Origin
from featsel.selection.result import Feature, Member, Selection

FORMAT = "featsel-selection"
VERSION = 1
_NUMBER = (int, float)


def selection_json(selection: Selection) -> str:
    document = {
        "format": FORMAT,
        "version": VERSION,
        "method": selection.method,
        "params": selection.params,
        "objective": selection.objective,
        "converged": selection.converged,
        "iterations": selection.iterations,
        "features": [
            {key: value for key, value in asdict(feature).items() if value is not None}
            for feature in selection.features
        ],
        "input": {
            key: value for key, value in asdict(selection.origin).items() if value or key != "fingerprint"
        },
        "details": selection.details,
        "history": selection.history,
        "notes": selection.notes,
    }
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def save_selection(selection: Selection, path: str) -> None:
    with atomic_path(path) as temporary:
        Path(temporary).write_text(selection_json(selection), encoding="ascii")


def is_selection(path: str) -> bool:
    """Whether a regular file is meant as one, by its name or its first character."""
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return path.lower().endswith(".json") or file.read(1) == b"{"


def load_selection(path: str) -> Selection:
    """Read a file, or standard input for `-`, and trust nothing in it."""
    try:
        document = json.loads(sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes())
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


class _DamageError(Exception):
    pass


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
    source = _get(document, "input", dict)
    origin = Origin(
        _get(source, "samples", int),
        _get(source, "features", int),
        _get(source, "named", bool),
        _get(source, "used_labels", bool),
        tuple(_get(source, "row_marks", list, int)),
        _get(source, "roles", dict, str),
        _series(source, "fingerprint") if "fingerprint" in source else {},
    )
    features = tuple(_feature(record) for record in _get(document, "features", list, dict))
    if not features or not all(0 <= feature.index < origin.features < 2**62 for feature in features):
        raise _DamageError("it has no features, or an index outside the data that it was made from")
    if min(len({f.index for f in features}), len({f.name for f in features})) < len(features):
        raise _DamageError("a feature is listed twice")
    return Selection(
        _get(document, "method", str),
        _get(document, "params", dict, (str, *_NUMBER)),
        _get(document, "objective", (*_NUMBER, type(None))),
        _get(document, "converged", bool),
        _get(document, "iterations", int),
        features,
        origin,
        _series(document, "history"),
        _get(document, "details", dict, _NUMBER),
        tuple(_get(document, "notes", list, str)),
    )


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
    fill = _get(record, "fill", (*_NUMBER, type(None)))
    return Feature(_get(record, "rank", int), *_place(record), _get(record, "score", _NUMBER), fill, members)
