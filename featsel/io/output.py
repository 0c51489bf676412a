"""Output files that appear whole or not at all."""

import os
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from featsel.errors import FeatselError, one_line

_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


def check_output(path: str | None, inputs: Iterable[str]) -> None:
    """Refuse, before any work, a path that cannot be written or that is one of the inputs."""
    if path is None or path == "-":
        return
    name, target = one_line(path), os.path.realpath(path)
    if os.path.isdir(target) or path.endswith(os.sep):
        raise FeatselError(f"cannot write {name!r}: it is a folder; give a file name")
    if any(_is_same_file(path, each) for each in inputs):
        raise FeatselError(f"cannot write {name}: it is also an input; choose another name")
    if is_stream(path):
        return
    folder = os.path.dirname(target)
    if not os.path.isdir(folder):
        raise FeatselError(f"cannot write {name}: the folder {one_line(folder)} does not exist")
    if os.path.exists(target) and not os.access(target, os.W_OK):
        raise FeatselError(f"cannot write {name}: the file is read-only")
    with _writing(name):
        with suppress(FileNotFoundError):
            os.stat(target)  # finds a name that is too long, or a loop of links
        os.unlink(_create_beside(target, path))


def is_stream(path: str) -> bool:
    """Whether the path is a pipe, a device or an open descriptor, which is written to and never replaced."""
    special = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    return special or os.path.abspath(path).startswith(_DESCRIPTORS)


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[str]:
    """Yield a temporary path with the same extension. If the block succeeds, that file becomes `path`."""
    path = os.fspath(path)
    with _writing(one_line(path)):
        if is_stream(path):
            import tempfile

            with tempfile.TemporaryDirectory(prefix="featsel-") as folder:
                yield (temporary := _create_beside(os.path.join(folder, "output"), path))
                with open(temporary, "rb") as whole, open(path, "ab") as stream:
                    shutil.copyfileobj(whole, stream)
            return
        target = os.path.realpath(path)
        temporary = _create_beside(target, path)
        try:
            with suppress(FileNotFoundError):
                os.chmod(temporary, stat.S_IMODE(os.stat(target).st_mode) | stat.S_IWUSR)
            yield temporary
            os.replace(temporary, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(temporary)


@contextmanager
def open_output(path: str | None) -> Iterator[BinaryIO]:
    """Open an output for a writer that never seeks, so that a pipe gets each part as it is made."""
    if path is None or path == "-":
        with _writing("standard output"):
            sys.stdout.flush()
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
    elif is_stream(path):
        with _writing(one_line(path)), open(path, "ab") as stream:
            yield stream
    else:
        with atomic_path(path) as temporary, open(temporary, "wb") as stream:
            yield stream


@contextmanager
def _writing(name: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else one_line(str(error))
        raise FeatselError(f"cannot write {name}: {cause}") from error


def _create_beside(target: str, path: str) -> str:
    # Not mkstemp, whose files only their owner may read.
    temporary = Path(target).with_name(f".featsel-{os.urandom(6).hex()}{Path(path).suffix[:16]}")
    temporary.touch(exist_ok=False)
    return str(temporary)


def _is_same_file(path: str, other: str) -> bool:
    try:
        theirs = os.fstat(sys.stdin.fileno()) if other == "-" else os.stat(other)
        return stat.S_ISREG(theirs.st_mode) and os.path.samestat(os.stat(path), theirs)
    except OSError, AttributeError:  # a new features.tsv would be read in place of features.tsv.gz
        return os.path.realpath(path) == os.path.realpath(other)
