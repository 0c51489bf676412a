"""A selection as versioned JSON."""

import json
import sys
from contextlib import nullcontext
from dataclasses import MISSING, asdict, fields, is_dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Union, get_args, get_origin

from featsel.compute.memory import format_size
from featsel.errors import FeatselError
from featsel.io.names import names_in, resolve_names
from featsel.io.output import atomic_path
from featsel.io.settings import ReadSettings, Wanted
from featsel.selection.origin import Origin
from featsel.selection.result import Feature, Selection

FORMAT = "featsel-selection"
VERSION = 2
"""Version 2 added categories, marks, frequencies, lists in `params` and empty selections.

A version 1 file is a valid one.
"""
_ONLY_IF_SET = ("fingerprint", "excluded", "key", "unproven", "is_category")
_KEYS = {"origin": "input", "class_name": "class"}
"""The fields that have another name in the file."""
_JSON_TYPES: dict[Any, Any] = {float: (int, float), tuple: list, Any: (str, list, int, float)}
_LARGEST, _READ_AT_ONCE = 2**28, 2**20


def selection_json(selection: Selection) -> str:
    """The text of a saved selection."""
    unsaved: dict[str, Any] = {each.name: None for each in fields(selection) if not each.compare}
    document = asdict(replace(selection, **unsaved), dict_factory=_record)
    return json.dumps({"format": FORMAT, "version": VERSION} | document, indent=2, allow_nan=False) + "\n"


def _record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    present = ((key, value) for key, value in pairs if value is not None or key == "objective")
    return {_KEYS.get(key, key): value for key, value in present if value or key not in _ONLY_IF_SET}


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
        if _parsed(int, document.get("version"), "version") <= VERSION:
            return _checked(_parsed(Selection, document, ""))
    except ValueError as error:
        raise FeatselError(f"{path} is damaged: {error}") from None
    raise FeatselError(f"{path} has format version {document['version']}; upgrade featsel to read it")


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


def _parsed(kind: Any, value: Any, key: str) -> Any:
    """A JSON value as the type that annotates its field. A field with a default may be absent."""
    form, parts = dict if is_dataclass(kind) else get_origin(kind) or kind, get_args(kind)
    if form is Union:
        return None if value is None else _parsed(parts[0], value, key)
    is_finite = not isinstance(value, int | float) or abs(value) <= sys.float_info.max
    if not (isinstance(value, _JSON_TYPES.get(form, form)) and is_finite):
        raise ValueError(f"{key!r} is missing or of the wrong type")
    if isinstance(kind, type) and is_dataclass(kind):
        saved = {_KEYS.get(each.name, each.name): each for each in fields(kind) if each.compare}
        due = {k: f for k, f in saved.items() if k in value or f.default is f.default_factory is MISSING}
        return kind(**{each.name: _parsed(each.type, value.get(k), k) for k, each in due.items()})
    if form is dict:
        return {name: _parsed(parts[1], each, key) for name, each in value.items()}
    return form(_parsed(parts[0], each, key) for each in value) if parts else value


def _checked(selection: Selection) -> Selection:
    features = selection.features
    if not all(0 <= feature.index < selection.origin.features < 2**62 for feature in features):
        raise ValueError("it has an index outside the data that it was made from")
    if min(len({f.index for f in features}), len({f.name for f in features})) < len(features):
        raise ValueError("a feature is listed twice")
    return selection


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
