"""The command tree, and how a run ends."""

from __future__ import annotations

import gc
import os
import re
import signal
import sys
from importlib import import_module
from typing import Any, NoReturn

import click

from featsel import __version__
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

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except (click.ClickException, click.exceptions.Exit):
            raise
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush complains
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
    click.echo(f"featsel: error: {one_line(message)}", err=True)
    raise click.exceptions.Exit(status)


def _remember_debug(ctx: click.Context, _: click.Parameter, debug: bool) -> None:
    ctx.meta["debug"] = debug


@click.group(
    cls=Program,
    modules={name: name for name in ("rank", "apply", "evaluate", "inspect", "plot")},
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="featsel")
@click.option("--debug", is_flag=True, expose_value=False, callback=_remember_debug, help="Show tracebacks.")
def featsel() -> None:
    """Select features from CSV, MATLAB and HDF5 files.

    \b
    Examples:
      featsel rsr select sample_data/breast_cancer.csv -k 5 -o chosen.json
      featsel apply chosen.json sample_data/breast_cancer.csv -o small.csv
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


def share_cores() -> None:
    """Set the thread pools up, before numpy loads, to get along with other runs."""
    # An idle OpenBLAS thread spins for a tenth of a second by default, which starves `make -j`.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # Even a busy one spins while it waits for another, so parallel jobs each take their share of the cores.
    if jobs := re.search(r"(?:^| )-j(\d*)", os.environ.get("MAKEFLAGS", "")):
        cores = os.cpu_count() or 1
        os.environ.setdefault("OMP_NUM_THREADS", str(max(1, cores // (int(jobs[1] or 0) or cores))))


def main() -> None:
    share_cores()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` also removes a partial file
    gc.set_threshold(100_000)  # imports make objects by the thousand, and no garbage
    try:
        featsel(prog_name="featsel")
    finally:
        gc.freeze()  # nor is there need to collect on the way out
