"""Options that several commands share, as decorators."""

from __future__ import annotations

import codecs
import os
import re
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from featsel.resources import memory_limit
from featsel.settings import MISSING, SCALES, SEED, ReadSettings

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

FILE = click.Path(allow_dash=True, readable=False)
"""Completes as a path. The readers and writers do the checking, so that a bad path is one line."""


def stacked(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def split_commas(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for each in given for name in each.split(",") if name)


def _check_encoding(_: click.Context, __: click.Parameter, name: str) -> str:
    try:
        codecs.lookup(name)
    except LookupError:
        raise click.BadParameter(f"{name!r} is not an encoding; try utf-16, cp1252 or latin-1") from None
    return name


def bundled(name: str, bundle: Any, *options: Decorator) -> Decorator:
    """Options that the command gets as one argument, an instance of the dataclass `bundle`."""

    def gathering(command: Command) -> Command:
        @wraps(command)
        def gather(**given: Any) -> Any:
            together = bundle(**{each.name: given.pop(each.name) for each in fields(bundle)})
            return command(**{name: together}, **given)

        return gather

    return stacked(*options, gathering)


reading_options = bundled(
    "reading",
    ReadSettings,
    click.option(
        "--label", metavar="NAME", help="The column (or its number), variable or dataset with the labels."
    ),
    click.option("--labels", type=FILE, metavar="FILE", help="A second file with the labels."),
    click.option("--key", metavar="NAME", help="The variable or dataset with the matrix."),
    click.option("--id", metavar="NAME", help="The column (or its number) with the row IDs."),
    click.option(
        "--exclude",
        metavar="NAMES",
        multiple=True,
        callback=split_commas,
        help="Columns to leave out, by name or number, with commas between.",
    ),
    click.option("--transpose", is_flag=True, help="Features are in rows and samples in columns."),
    click.option("--header/--no-header", default=None, help="Whether the first line holds names."),
    click.option("--delimiter", metavar="CHAR", help="The separator in a text file."),
    click.option(
        "--encoding",
        metavar="NAME",
        default=ReadSettings.encoding,
        callback=_check_encoding,
        help="Of a text file.  [default: UTF-8]",
    ),
    click.option("--format", metavar="NAME", help="csv, tsv, mat, h5 or npy, if the file name won't say."),
)


def missing_option(default: str | None = MISSING[0]) -> Decorator:
    """--missing. Commands that use a saved selection or model pass None, and follow what it stores."""
    return click.option(
        "--missing",
        type=click.Choice(MISSING),
        default=default,
        show_default=True if default else "the stored fill values, else error",
        help="What to do about empty, NA and infinite cells.",
    )


def scale_option(default: str | None, shown: str | None = None) -> Decorator:
    return click.option(
        "--scale",
        type=click.Choice(SCALES),
        default=default,
        show_default=shown or True,
        help="How to scale the data before solving.",
    )


seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), metavar="N", default=SEED, help="For every random choice."
)

scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, such as tcp://127.0.0.1:8786."
)


def cluster_runner(scheduler: str | None) -> AbstractContextManager[Any]:
    """The runner on the cluster that --scheduler names, or None."""
    if scheduler is None:
        return nullcontext()
    from featsel.cluster import connect

    return connect(scheduler)


def _remember(ctx: click.Context, option: click.Parameter, given: bool) -> None:
    if given:
        ctx.meta[str(option.name)] = True


def _limit_threads(ctx: click.Context, _: click.Parameter, threads: int | None) -> None:
    if threads is None:
        return
    if "numpy" in sys.modules:
        from threadpoolctl import threadpool_limits

        ctx.with_resource(threadpool_limits(threads))
    else:  # these also reach the libraries that load later
        for library in ("OMP", "OPENBLAS", "MKL"):
            os.environ[f"{library}_NUM_THREADS"] = str(threads)


def _limit_memory(ctx: click.Context, _: click.Parameter, size: str | None) -> None:
    if size is None:
        return
    parts = re.fullmatch(r"(\d+\.?\d*) ?([KMGT])(I?B)?", size.upper())
    if not parts or not float(parts[1]):
        raise click.BadParameter(f"{size!r} is not a size such as 500M or 4G")
    token = memory_limit.set(int(float(parts[1]) * 1024 ** (1 + "KMGT".index(parts[2]))))
    ctx.call_on_close(lambda: memory_limit.reset(token))


running_options = stacked(
    click.option(
        "--threads",
        type=click.IntRange(1),
        metavar="N",
        expose_value=False,
        callback=_limit_threads,
        help="Threads for the arithmetic.  [default: all cores]",
    ),
    click.option(
        "--memory",
        metavar="SIZE",
        expose_value=False,
        callback=_limit_memory,
        help="Such as 500M or 4G. Larger files are streamed.  [default: 80% of what is free]",
    ),
    click.option(
        "-q", "--quiet", is_flag=True, expose_value=False, callback=_remember, help="No notices or progress."
    ),
    click.option("--debug", is_flag=True, expose_value=False, callback=_remember, help="Show tracebacks."),
)
"""--threads, --memory, --quiet and --debug. They take effect by themselves: the command gets nothing."""
