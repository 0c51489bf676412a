"""The command tree, the standard streams, and how a run ends."""

import errno
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, NoReturn

import click

from featsel import __version__
from featsel.cli.running import debug_option
from featsel.compute.cores import share_cores
from featsel.errors import FeatselError, UsageError, one_line


class LazyGroup(click.Group):
    """Imports a command's module only when that command is run or listed."""

    def __init__(self, *args: Any, modules: dict[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.modules = modules

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *self.modules]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.modules:
            return getattr(import_module(f"featsel.cli.{self.modules[cmd_name]}"), cmd_name)
        return super().get_command(ctx, cmd_name)


class Program(LazyGroup):
    """Turns every failure into one line and an exit status."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _reporting_failures(ctx):  # --help and --version are written while parsing
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        with _reporting_failures(ctx):
            super().invoke(ctx)
            sys.stdout.flush()


@contextmanager
def _reporting_failures(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except click.exceptions.Exit, click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        if error.message.isprintable():
            raise
        # click repeats a stray argument as it was given, terminal codes and all.
        raise click.UsageError(one_line(error.format_message()), error.ctx) from None
    except click.ClickException:
        raise
    except BrokenPipeError:
        raise click.exceptions.Exit(0) from None  # the reader, such as `head`, has all that it wants
    except KeyboardInterrupt:
        _fail("interrupted", 1)
    except Exception as error:
        if ctx.meta.get("debug"):
            raise
        _fail(_describe(error), 2 if isinstance(error, UsageError) else 1)


def _describe(error: Exception) -> str:
    if isinstance(error, FeatselError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return f"out of memory. {error}"
    return f"unexpected {type(error).__name__}: {error}; --debug shows where"


def _fail(message: str, status: int) -> NoReturn:
    with suppress(OSError):  # after a hang-up there is no terminal to tell
        click.echo(f"featsel: error: {one_line(message)}", err=True)
    raise click.exceptions.Exit(status)


@click.group(
    cls=Program,
    modules={
        name: name
        for name in ("select", "rank", "apply", "reconstruct", "evaluate", "report", "inspect", "plot")
    },
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="featsel")
@debug_option
def featsel() -> None:
    """Choose the columns that matter in a data file, and cut other files down to them.

    \b
    Examples:
      featsel select sample_data/breast_cancer.csv -o chosen.json
      featsel apply chosen.json sample_data/breast_cancer.csv -o small.csv
      featsel rsr select sample_data/breast_cancer.csv -k 5
    """


@featsel.group(cls=LazyGroup, modules={"select": "rsr_select"})
def rsr() -> None:
    """Choose the columns that best reconstruct the rest.

    \b
    Example:
      featsel rsr select sample_data/digits.mat -k 10
    """


@featsel.group(cls=LazyGroup, modules={"train": "fsae_train", "transform": "fsae_transform"})
def fsae() -> None:
    """Learn new features with a selection-guided auto-encoder.

    \b
    Examples:
      featsel fsae train sample_data/wine.h5 -o model.h5
      featsel fsae transform model.h5 sample_data/wine.h5 -o encoded.csv
    """


def _interrupt(number: int, _: object) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)  # a hang-up often comes twice, which would cut the clean-up short
    raise KeyboardInterrupt


def _interrupt_again(unraisable: Any) -> None:
    """Python drops what a finaliser raises, and h5py runs many, so a lost interrupt goes to the next call."""

    def at_next_call(_: object, event: str, __: object) -> None:
        if event in ("call", "c_call"):
            raise KeyboardInterrupt  # which also ends the profiling

    if unraisable.exc_type is KeyboardInterrupt:
        sys.setprofile(at_next_call)
    else:
        sys.__unraisablehook__(unraisable)


def main() -> None:
    guard_streams()
    share_cores()
    sys.unraisablehook = _interrupt_again
    # `kill` and a closed terminal remove partial files, as Ctrl-C does. nohup's choice stands.
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _interrupt)
    gc.set_threshold(100_000)  # imports make objects by the thousand, and no garbage
    try:
        featsel(prog_name="featsel", windows_expand_args=False)  # a pattern names columns, not files
    except SystemExit as ending:
        if ending.code == 1 and any(not each.daemon for each in threading.enumerate()[1:]):
            os._exit(1)  # Python would wait for the tasks that a runner has abandoned
        raise
    finally:
        gc.freeze()  # nor is there need to collect on the way out


class _StandardOutput(io.FileIO):
    """Names itself when a write fails, whether we, click or rich made it."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())  # or the last flush complains again
            if error.errno == errno.EPIPE or (error.errno == errno.EINVAL and sys.platform == "win32"):
                raise BrokenPipeError from error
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
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), newline="\n")
    for stream in (sys.stdout, sys.stderr):  # Windows would redirect in its code page, which lacks γ
        stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")  # type: ignore[union-attr]
