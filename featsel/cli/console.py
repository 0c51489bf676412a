"""Notices, progress and tables. Only a terminal pays for the import of rich."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click

from featsel.compute.runner import Progress, silent
from featsel.errors import one_line


def _is_quiet() -> bool:
    return bool(click.get_current_context().meta.get("quiet"))


def notice(*messages: str) -> None:
    if not _is_quiet():
        for message in messages:
            click.echo(f"featsel: {one_line(message)}", err=True)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on standard error that leaves no trace, and is never drawn into a pipe or a log."""
    if _is_quiet() or not sys.stderr.isatty():
        yield silent
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(20),
        progress.TextColumn("{task.fields[figures]}", markup=False),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task("starting", total=1, figures="")

    def report(stage: str, done: float, figures: Mapping[str, float]) -> None:
        if (stage := one_line(stage)) != bar.tasks[0].description:
            bar.reset(task, description=stage)
        shown = "  ".join(f"{name} {value:.5g}" for name, value in figures.items())
        bar.update(task, completed=done, figures=one_line(shown))

    with bar:
        yield report


def show_table(columns: Mapping[str, Sequence[Any]]) -> None:
    """Print a rich table on a terminal, and TSV anywhere else."""
    if sys.stdout.isatty():
        rich_table(columns)
    else:
        from featsel.io.write import write_table

        write_table(dict(columns), None)


def rich_table(columns: Mapping[str, Sequence[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1 if len(columns) < 7 else 0))
    for heading, values in columns.items():
        is_text = any(isinstance(value, str) for value in values)
        table.add_column(Text(one_line(heading)), justify="left" if is_text else "right", overflow="fold")
    for row in zip(*columns.values(), strict=True):
        table.add_row(*(Text(f"{v:.4g}" if isinstance(v, float) else one_line(str(v))) for v in row))
    Console().print(table)


def print_lines(lines: Iterable[object]) -> None:
    sys.stdout.write("".join(f"{one_line(str(line))}\n" for line in lines))
