"""An input's bytes, whether they come from a file, a gzip file, a pipe or standard input."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from featsel.errors import FeatselError, one_line

_HEAD = 2**15  # an ARFF file shows itself only below its comments
_HELD_IN_MEMORY = 2**22


@dataclass(frozen=True)
class Source:
    """An open input, unpacked if it was gzip."""

    name: str
    """As messages give it."""
    stream: Any
    head: bytes
    """The first bytes, which `stream` has yet to give."""
    path: str = ""
    """Absolute, and only where the same bytes can be read again from there."""
    temporary: bool = False
    """`path` is a copy, which lasts only while the source is open."""
    given: str = "-"
    """The path as the user gave it, for a format that has other files beside it."""
    is_folder: bool = False
    """A folder has a `path`, and no `stream` or `head`."""

    @contextmanager
    def on_disk(self) -> Iterator[Source]:
        """For libraries that seek: a pipe is copied to a temporary file."""
        if self.path:
            yield self
            return
        import shutil
        import tempfile

        # Windows lets no library open a temporary file until it is closed here.
        with tempfile.TemporaryDirectory(prefix="featsel-", ignore_cleanup_errors=True) as folder:
            with open(path := os.path.join(folder, "input"), "wb") as copy:
                shutil.copyfileobj(self.stream, copy)
            yield replace(self, path=path, temporary=True)


class _Pipe(io.RawIOBase):
    """A pipe, with the bytes that were already taken from it put back. What it gives may go to a `copy`."""

    def __init__(self, head: bytes, rest: Any, copy: Any = None) -> None:
        self._head, self._rest, self._copy = io.BytesIO(head), rest, copy

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._head.readinto(buffer) or self._rest.readinto1(buffer)
        if self._copy is not None:
            self._copy.write(buffer[:count])
        return count


def source_name(path: str) -> str:
    """What messages call an input."""
    return "standard input" if path == "-" else one_line(path)


@contextmanager
def open_source(path: str) -> Iterator[Source]:
    """Open a file or a folder, or standard input for `-`."""
    name = source_name(path)
    with reading(name), ExitStack() as stack:
        if path == "-" and (sys.stdin is None or sys.stdin.isatty()):
            raise FeatselError("nothing is piped to standard input; give a file in place of -")
        if path != "-" and os.path.isdir(path):
            yield Source(name, None, b"", os.path.realpath(path), given=path, is_folder=True)
            return
        stream = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        regular = path != "-" and os.path.isfile(path) and os.path.isfile(os.path.realpath(path))
        source = _peek(name, stream, os.path.realpath(path) if regular else "")
        if source.head.startswith(b"\x1f\x8b"):
            source = _peek(name, stack.enter_context(gzip.open(source.stream)), "")
        if not source.head:
            raise FeatselError(f"{name} is empty")
        yield replace(source, given=path)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn what the system and gzip raise into one line."""
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise FeatselError(f"{name} is truncated or damaged: {error}") from error
    except OSError as error:
        raise FeatselError(f"cannot read {name}: {error.strerror or error}") from error


def _peek(name: str, stream: Any, path: str) -> Source:
    head = stream.read(_HEAD)
    if path:
        stream.seek(0)
    return Source(name, stream if path else io.BufferedReader(_Pipe(head, stream), 2**16), head, path)


@contextmanager
def rereadable(source: Source) -> Iterator[Callable[[bool], Any]]:
    """Gives a function that returns the bytes from their start, at first or again once all are read."""
    if source.stream.seekable():
        yield lambda again: _rewound(source.stream) if again else source.stream
        return
    import tempfile

    with tempfile.SpooledTemporaryFile(_HELD_IN_MEMORY, prefix="featsel-") as copy:
        yield lambda again: _rewound(copy) if again else io.BufferedReader(_Pipe(b"", source.stream, copy))


def _rewound(stream: Any) -> Any:
    stream.seek(0)
    return stream
