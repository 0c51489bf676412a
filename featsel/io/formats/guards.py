"""Protection from damaged and oversized files, on which the C libraries raise anything, crash or spin."""

import os
import pickle
import signal
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, NoReturn

from featsel.compute.memory import format_size, memory_budget
from featsel.errors import FeatselError, one_line
from featsel.io.source import Source

_BEST_COMPRESSION = 2000  # deflate cannot pass 1,032 to 1
_HARMLESS_BYTES = 2**28
_BASE_SECONDS = 2.0
_SECONDS_PER_BYTE = 2e-6
_MOST_SECONDS = 600.0
_confined = ContextVar("confined", default=False)


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Turn whatever a library raises on a file into one line."""
    try:
        yield
    except FeatselError:
        raise
    except BlockingIOError as error:
        raise FeatselError(f"cannot read {name}: another program has it open for writing") from error
    except (FileNotFoundError, PermissionError) as error:
        raise FeatselError(f"cannot read {name}: {os.strerror(error.errno or 0)}") from error
    except MemoryError as error:
        raise FeatselError(
            f"{name} is damaged, or needs more than the {format_size(memory_budget())} of memory available"
        ) from error
    except Exception as error:
        raise damaged(name, one_line(str(error))[:160] or type(error).__name__) from error


def damaged(name: str, detail: str) -> FeatselError:
    """The error for a file that its library cannot decode."""
    return FeatselError(f"{name} is truncated, damaged or of another format ({detail})")


def check_declared_size(needed: float, what: str, path: str, widening: int = 1) -> None:
    """Refuse data far larger than its file could hold. Even in blocks it would take hours, for nothing.

    `widening` is how many times wider a value may be in memory than in the file.
    """
    if (
        path
        and needed > _HARMLESS_BYTES
        and needed > widening * _BEST_COMPRESSION * (size := os.path.getsize(path))
    ):
        raise FeatselError(
            f"{what} needs {format_size(needed)} of memory ({format_size(memory_budget())} is available), "
            f"but the file holds only {format_size(size)}; it is damaged or was never filled"
        )


def isolated[Result](function: Callable[[], Result], source: Source) -> Result:
    """Call `function` in a child process, so that a crash or an endless loop becomes an error.

    For the main thread alone, since it changes the filters of warnings, which all threads share.
    """
    if not hasattr(os, "fork"):
        with decoding(source.name), warnings.catch_warnings(action="ignore"):
            return function()
    receiver, sender = os.pipe()
    # Python warns of forking beside threads, but the child takes none of their locks.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        os.close(receiver)
        _serve(function, source, sender)
    try:
        os.close(sender)
        with open(receiver, "rb") as pipe:
            outcome = pickle.load(pipe)  # written by `_serve`, never by the file
    except EOFError, pickle.UnpicklingError:
        raise damaged(source.name, "the library that reads it crashed or stalled") from None
    finally:
        with suppress(ProcessLookupError, ChildProcessError):  # where SIGCHLD is ignored, no child waits
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
    if isinstance(outcome, FeatselError):
        raise outcome
    return outcome


def allow_time_for(size: float) -> None:
    """Inside `isolated`, make time for honest work on this many bytes."""
    if _confined.get():
        left = signal.getitimer(signal.ITIMER_PROF)[0]
        signal.setitimer(signal.ITIMER_PROF, min(left + _SECONDS_PER_BYTE * size, _MOST_SECONDS))


def _serve(function: Callable[[], Any], source: Source, sender: int) -> NoReturn:
    try:
        _confine(os.path.getsize(source.path))
        try:
            with decoding(source.name):
                outcome = function()
        except FeatselError as error:
            outcome = error
        with open(sender, "wb") as pipe:
            pickle.dump(outcome, pipe, protocol=5)
    finally:
        os._exit(0)


def _confine(file_size: int) -> None:
    """Silence this process, and limit its processor time to what such a file can need."""
    import faulthandler
    import resource

    faulthandler.disable()
    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, _BASE_SECONDS)
    _confined.set(True)
    allow_time_for(file_size)
