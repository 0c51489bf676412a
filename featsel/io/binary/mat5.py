"""The variables of a MAT-file up to v7.

scipy trusts the tags in the file, and crashes on wrong ones. A plain matrix has four tags, which are
checked here so that it can be loaded with no copy. Everything else is loaded in a child process.
"""

from __future__ import annotations

import math
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from scipy.io import loadmat

from featsel.io.binary.guards import allow_time_for, damaged, isolated, refuse_hollow
from featsel.io.binary.mat_values import flatten_all, load_with_objects
from featsel.io.binary.variables import Variable, Variables
from featsel.io.source import Source
from featsel.resources import require_memory

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_NUMERIC_CLASSES = range(6, 16)
_COMPLEX_FLAG = 0x800
_ITEM_SIZES = {1: 1, 2: 1, 3: 2, 4: 2, 5: 4, 6: 4, 7: 4, 9: 8, 12: 8, 13: 8}
_OBJECT_CLASS = 17


@dataclass(frozen=True)
class _Entry:
    name: str
    shape: tuple[int, ...]
    size: int
    """In bytes, unpacked."""
    plain: bool


def mat5_variables(source: Source) -> Variables:
    order = {b"IM": "<", b"MI": ">"}.get(source.head[_HEADER_BYTES - 2 : _HEADER_BYTES])
    if order is None:  # v4 has no header
        return isolated(partial(_load, source.path, None, False), source)
    entries = list(_entries(source, order))
    others = [entry for entry in entries if entry.name and not entry.plain]
    loaded: Variables = {}
    if others:
        size, what = sum(entry.size for entry in others), f"reading {source.name}"
        refuse_hollow(size, what, source.path)
        require_memory(2 * size, what)
        # Objects keep their contents in a last variable that has no name.
        has_objects = any(not entry.name for entry in entries)
        loaded = isolated(partial(_load, source.path, others, has_objects), source)
    variables: Variables = {}
    for entry in entries:
        if entry.name and entry.plain:
            variables[entry.name] = Variable("numbers", entry.shape, partial(_load_plain, source, entry))
        elif entry.name:
            variables.update({path: each for path, each in loaded.items() if _top(path) == entry.name})
    return variables


def _top(path: str) -> str:
    return path.replace("{", ".").partition(".")[0]


def _load(path: str, entries: list[_Entry] | None, has_objects: bool) -> Variables:
    names = None if entries is None else [entry.name for entry in entries]
    allow_time_for(sum(entry.size for entry in entries or ()))
    if not has_objects:
        with suppress(TypeError):  # scipy's, on a character that takes two UTF-16 units
            return flatten_all(loadmat(path, appendmat=False, variable_names=names, spmatrix=False))
    return load_with_objects(path, names)


def _load_plain(source: Source, entry: _Entry) -> Any:
    cure = "saved with -v7.3 it could be read in blocks"
    require_memory(entry.size, f"{source.name}: the matrix {entry.name!r}", cure)
    return loadmat(source.path, appendmat=False, variable_names=[entry.name])[entry.name]


def _entries(source: Source, order: str) -> Iterator[_Entry]:
    end, start, seen = os.path.getsize(source.path), _HEADER_BYTES, set()
    with open(source.path, "rb") as file:
        while start < end:
            file.seek(start)
            tag = file.read(8)
            kind, size = struct.unpack(f"{order}II", tag.ljust(8))
            if kind not in (_MATRIX, _COMPRESSED) or (start := start + 8 + size) > end:
                raise damaged(source.name, "a variable is cut short")
            head = file.read(min(size, 4096))
            entry = _entry(
                zlib.decompressobj().decompress(head, 1024) if kind == _COMPRESSED else tag + head,
                order,
                source,
            )
            if entry.name in seen:
                raise damaged(source.name, f"two variables are named {entry.name!r}")
            seen.add(entry.name)
            yield entry


def _entry(head: bytes, order: str, source: Source) -> _Entry:
    size, flags = struct.unpack_from(f"{order}4xI8xI", head)
    elements = _elements(head, 24, order)
    if flags & 0xFF == _OBJECT_CLASS:  # it has no dimensions
        return _Entry(next(elements)[2].decode("latin-1"), (), size, plain=False)
    dimensions, name = next(elements)[2], next(elements)[2].decode("latin-1")
    shape = struct.unpack(f"{order}{len(dimensions) // 4}i", dimensions)
    if flags & 0xFF not in _NUMERIC_CLASSES or flags & _COMPLEX_FLAG:
        return _Entry(name, shape, size, plain=False)
    kind, length, _ = next(elements)
    needed = math.prod(shape) * _ITEM_SIZES.get(kind, 8)
    refuse_hollow(
        needed, f"{source.name}: the {' × '.join(f'{side:,}' for side in shape)} matrix {name!r}", source.path
    )
    if kind not in _ITEM_SIZES or length != needed or min(shape) < 0:
        raise damaged(source.name, f"{name!r} does not hold what it declares")
    return _Entry(name, shape, size, plain=True)


def _elements(head: bytes, start: int, order: str) -> Iterator[tuple[int, int, bytes]]:
    """The type, the length and the first bytes of each element."""
    while True:
        kind, length = struct.unpack_from(f"{order}II", head, start)
        if kind >> 16:  # up to four bytes share the tag's eight
            yield kind & 0xFFFF, kind >> 16, head[start + 4 : start + 4 + (kind >> 16)]
            start += 8
        else:
            yield kind, length, head[start + 8 : start + 8 + length]
            start += 8 + length + -length % 8
