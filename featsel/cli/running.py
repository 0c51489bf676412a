"""The options for threads, memory, notices and a cluster."""

import os
import re
import sys
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import click

from featsel.cli.options import stacked
from featsel.compute.cores import THREAD_VARIABLES
from featsel.compute.memory import limited_to

scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, such as tcp://127.0.0.1:8786."
)


def cluster_runner(scheduler: str | None) -> AbstractContextManager[Any]:
    """The runner on the cluster that --scheduler names, or None."""
    if scheduler is None:
        return nullcontext()
    from featsel.compute.cluster import connect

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
        os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))


def _limit_memory(ctx: click.Context, _: click.Parameter, size: str | None) -> None:
    if size is None:
        return
    parts = re.fullmatch(r"(\d+\.?\d*) ?([KMGT])(I?B)?", size.upper())
    if not parts or not float(parts[1]):
        raise click.BadParameter(f"{size!r} is not a size such as 500M or 4G")
    ctx.with_resource(limited_to(int(float(parts[1]) * 1024 ** (1 + "KMGT".index(parts[2])))))


_flag = partial(click.option, is_flag=True, expose_value=False, callback=_remember)
debug_option = _flag("--debug", help="Show tracebacks.")
running_options = stacked(
    click.option(
        "--threads",
        type=click.IntRange(1),
        metavar="N",
        expose_value=False,
        callback=_limit_threads,
        help="Threads for the arithmetic.  [default: every core that is allowed]",
    ),
    click.option(
        "--memory",
        metavar="SIZE",
        expose_value=False,
        callback=_limit_memory,
        help="Such as 500M or 4G. Larger files are streamed.  [default: 80% of what is free]",
    ),
    _flag("-q", "--quiet", help="No notices or progress."),
    debug_option,
)
"""--threads, --memory, --quiet and --debug. They take effect by themselves: the command gets nothing."""
