"""Standard streams that fail clearly, however the shell left them."""

from __future__ import annotations

import errno
import io
import os
import sys
from typing import Any

from featsel.errors import FeatselError


class _StandardOutput(io.FileIO):
    """Names itself when a write fails, whether we, click or rich made it."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())  # or the last flush complains again
            if isinstance(error, BrokenPipeError):
                raise
            cause = "it is closed" if error.errno == errno.EBADF else error.strerror
            raise FeatselError(f"cannot write standard output: {cause}") from error


def guard_streams() -> None:
    # The next file to be opened would take a closed stream's number, and get what was meant for the stream.
    # Standard output is held read-only, so that a result that is written there fails and is not lost.
    closed = (("stdin", "r", os.O_RDONLY), ("stdout", "w", os.O_RDONLY), ("stderr", "w", os.O_WRONLY))
    for name, mode, access in closed:
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode, closefd=False))
    if not sys.stdout.isatty():  # a Windows console needs Python's own stream
        raw = _StandardOutput(sys.stdout.fileno(), "w", closefd=False)
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), sys.stdout.encoding, sys.stdout.errors)
