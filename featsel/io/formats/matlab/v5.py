"""The variables of a MAT-file up to v7.

scipy trusts the tags in the file, and crashes on wrong ones. A plain matrix has four tags, which are
checked here; its values are then one run of bytes, and are read without the import of scipy.io, which
costs as much as a typical solve. Everything else is loaded by scipy in a child process.
"""

from __future__ import annotations

import math
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from featsel.compute.memory import require_memory
from featsel.io.formats.arrays.guards import allow_time_for, check_declared_size, damaged, isolated
from featsel.io.formats.arrays.variables import Variable, Variables
from featsel.io.formats.matlab.values import flatten_all, load_with_objects
from featsel.io.source import Source

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_NUMERIC_CLASSES = range(6, 16)
_COMPLEX_FLAG = 0x800
_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_OBJECT_CLASS = 17


@dataclass(frozen=True)
class _Entry:
    name: str
    shape: tuple[int, ...]
    size: int
    """In bytes, unpacked."""
    dtype: str = ""
    """Of a plain matrix, whose values begin at `offset` in the unpacked variable."""
    offset: int = 0
    span: tuple[int, int] = (0, 0)
    """Where the variable starts and stops in the file."""
    packed: bool = False


def mat5_variables(source: Source) -> Variables:
    order = {b"IM": "<", b"MI": ">"}.get(source.head[_HEADER_BYTES - 2 : _HEADER_BYTES])
    if order is None:  # v4 has no header
        return isolated(partial(_load, source.path, None, False), source)
    entries = list(_entries(source, order))
    others = [entry for entry in entries if entry.name and not entry.dtype]
    loaded: Variables = {}
    if others:
        size, what = sum(entry.size for entry in others), f"reading {source.name}"
        check_declared_size(size, what, source.path)
        require_memory(2 * size, what)
        # Objects keep their contents in a last variable that has no name.
        has_objects = any(not entry.name for entry in entries)
        loaded = isolated(partial(_load, source.path, others, has_objects), source)
    variables: Variables = {}
    for entry in entries:
        if entry.name and entry.dtype:
            variables[entry.name] = Variable("numbers", entry.shape, partial(_load_plain, source, entry))
        elif entry.name:
            variables.update({path: each for path, each in loaded.items() if _top(path) == entry.name})
    return variables


def _top(path: str) -> str:
    return path.replace("{", ".").partition(".")[0]


def _load(path: str, entries: list[_Entry] | None, has_objects: bool) -> Variables:
    from scipy.io import loadmat

    names = None if entries is None else [entry.name for entry in entries]
    allow_time_for(sum(entry.size for entry in entries or ()))
    if not has_objects:
        with suppress(TypeError):  # scipy's, on a character that takes two UTF-16 units
            return flatten_all(loadmat(path, appendmat=False, variable_names=names, spmatrix=False))
    return load_with_objects(path, names)


def _load_plain(source: Source, entry: _Entry) -> np.ndarray:
    cure = "saved with -v7.3 it could be read in blocks"
    require_memory(entry.size, f"{source.name}: the matrix {entry.name!r}", cure)
    (start, stop), count = entry.span, math.prod(entry.shape)
    if entry.packed:
        stream = zlib.decompressobj()
        packed = np.fromfile(source.path, np.uint8, stop - start - 8, offset=start + 8)
        unpacked = stream.decompress(packed.data, entry.size + 16)
        if not stream.eof:  # only there is the checksum verified
            raise damaged(source.name, f"{entry.name!r} does not end where it declares")
        values = np.frombuffer(unpacked, entry.dtype, count, entry.offset)
    else:
        values = np.fromfile(source.path, entry.dtype, count, offset=start + entry.offset)
    return values.reshape(entry.shape, order="F")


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
            yield replace(entry, span=(start - 8 - size, start), packed=kind == _COMPRESSED)


def _entry(head: bytes, order: str, source: Source) -> _Entry:
    size, flags = struct.unpack_from(f"{order}4xI8xI", head)
    elements = _elements(head, 24, order)
    if flags & 0xFF == _OBJECT_CLASS:  # it has no dimensions
        return _Entry(next(elements)[2].decode("latin-1"), (), size)
    dimensions, name = next(elements)[2], next(elements)[2].decode("latin-1")
    shape = struct.unpack(f"{order}{len(dimensions) // 4}i", dimensions)
    if flags & 0xFF not in _NUMERIC_CLASSES or flags & _COMPLEX_FLAG:
        return _Entry(name, shape, size)
    kind, length, _, offset = next(elements)
    dtype = order + _TYPES.get(kind, "f8")
    needed = math.prod(shape) * np.dtype(dtype).itemsize
    check_declared_size(
        needed, f"{source.name}: the {' × '.join(f'{side:,}' for side in shape)} matrix {name!r}", source.path
    )
    if kind not in _TYPES or length != needed or offset + length > size + 8 or min(shape) < 0:
        raise damaged(source.name, f"{name!r} does not hold what it declares")
    return _Entry(name, shape, size, dtype, offset)


def _elements(head: bytes, start: int, order: str) -> Iterator[tuple[int, int, bytes, int]]:
    """The type, the length, the first bytes and the offset of each element."""
    while True:
        kind, length = struct.unpack_from(f"{order}II", head, start)
        if kind >> 16:  # up to four bytes share the tag's eight
            yield kind & 0xFFFF, kind >> 16, head[start + 4 : start + 4 + (kind >> 16)], start + 4
            start += 8
        else:
            yield kind, length, head[start + 8 : start + 8 + length], start + 8
            start += 8 + length + -length % 8
