"""HDF5 trusts what a file says of its chunks, and reads past their end where that is wrong."""

from __future__ import annotations

import math
import zlib
from typing import Any

import h5py
from h5py.h5z import FILTER_DEFLATE, FILTER_FLETCHER32, FILTER_SHUFFLE

from featsel.io.formats.arrays.guards import allow_time_for

_CHECKSUM_BYTES = 4
_LARGEST_TRIAL = 2**22


def check_chunks(dataset: h5py.Dataset) -> None:
    """Compare each chunk's size in the index, and the first one's unpacked size, with the declared shape."""
    if not dataset.chunks or dataset.dtype.hasobject:
        return
    properties = dataset.id.get_create_plist()
    filters = [properties.get_filter(at)[0] for at in range(properties.get_nfilters())]
    expected = math.prod(dataset.chunks) * dataset.id.get_type().get_size()
    first: list[Any] = []

    def is_wrong(chunk: Any) -> bool | None:
        applied = {code for at, code in enumerate(filters) if not chunk.filter_mask >> at & 1}
        size = chunk.size - _CHECKSUM_BYTES * (FILTER_FLETCHER32 in applied)
        packers = applied - {FILTER_SHUFFLE, FILTER_FLETCHER32}
        if not first and packers == {FILTER_DEFLATE}:
            first.append(chunk)
        return (size <= 0 if packers else size != expected) or None  # None goes on to the next

    allow_time_for(dataset.nbytes / max(expected, 1) * 8)
    if dataset.id.chunk_iter(is_wrong):
        raise ValueError(f"a chunk of {dataset.name!r} has the wrong size")
    if first and first[0].size < _LARGEST_TRIAL:
        packed = dataset.id.read_direct_chunk(first[0].chunk_offset)[1]
        if len(zlib.decompressobj().decompress(packed, expected)) < expected:
            raise ValueError(f"the chunks of {dataset.name!r} are smaller than it declares")
