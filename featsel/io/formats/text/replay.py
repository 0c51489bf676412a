"""A second reading of a source, even one that is a pipe or is unpacked on the way."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from featsel.io.source import Source

_HELD_IN_MEMORY = 2**22


class _Recording(io.RawIOBase):
    def __init__(self, stream: Any, copy: Any) -> None:
        self._stream, self._copy = stream, copy

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(buffer)
        self._copy.write(buffer[:count])
        return count


@contextmanager
def rereadable(source: Source) -> Iterator[Callable[[bool], Any]]:
    """Gives a function that returns the bytes from their start, at first or again once all are read."""
    if source.stream.seekable():
        yield lambda again: _rewound(source.stream) if again else source.stream
        return
    import tempfile

    with tempfile.SpooledTemporaryFile(_HELD_IN_MEMORY, prefix="featsel-") as copy:
        yield lambda again: _rewound(copy) if again else io.BufferedReader(_Recording(source.stream, copy))


def _rewound(stream: Any) -> Any:
    stream.seek(0)
    return stream
