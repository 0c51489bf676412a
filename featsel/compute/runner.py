"""Where tasks are run: the blocks of a pass, or whole folds and resamples.

Results always come in order, so sums round alike everywhere. A task takes no arguments, can be
pickled, and leaves the arrays that it is given unchanged. A runner that is used inside a task runs
its own tasks one after another.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any

from featsel.compute.cores import thread_count
from featsel.compute.memory import OverBudgetError, how_many_fit, limited_to, memory_limit

Progress = Callable[[str, float, Mapping[str, float]], None]
"""Called with the stage, the share of that stage that is done, and figures such as the loss."""


def silent(stage: str, done: float, figures: Mapping[str, float]) -> None:
    """The progress callback of callers who want none."""


Task = Callable[[], Any]

_in_task = ContextVar("in_task", default=False)


@dataclass
class Runner:
    """One task after another."""

    passes: int = 0

    def run(self, tasks: Iterable[Task]) -> Iterator[Any]:
        return (task() for task in tasks)

    def collect(self, tasks: Iterable[Task], stage: str, progress: Progress = silent) -> list[Any]:
        """Every result, with the share that is done reported as `stage`."""
        tasks, results = list(tasks), []
        progress(stage, 0, {})
        for result in self.run(tasks):
            results.append(result)
            progress(stage, len(results) / len(tasks), {})
        return results


@dataclass
class ThreadRunner(Runner):
    """Shares BLAS's threads and --memory among a few tasks, since much of each uses only one core."""

    task_bytes: float = 2**28
    """The memory that one task takes. The default covers a block of a file and its products."""
    most_threads: int = 4
    """Beyond a few, tasks mostly wait for Python's lock, and the cores serve BLAS better."""

    def run(self, tasks: Iterable[Task]) -> Iterator[Any]:
        cores = 1 if _in_task.get() else thread_count()
        threads = how_many_fit(min(cores, self.most_threads), self.task_bytes) if cores > 1 else 1
        return _in_threads(tasks, threads, cores // threads) if threads > 1 else super().run(tasks)


def _in_threads(tasks: Iterable[Task], threads: int, cores_each: int) -> Iterator[Any]:
    from concurrent.futures import ThreadPoolExecutor, wait

    from threadpoolctl import ThreadpoolController

    limit, libraries = memory_limit.get(), ThreadpoolController()
    share = limit and limit // threads  # with no --memory, what is free already allows for the others
    # OpenMP keeps a limit for each thread, where BLAS keeps one for the process.
    limit_openmp = partial(libraries.select(user_api="openmp").limit, limits=cores_each)
    pool, unfinished = ThreadPoolExecutor(threads, initializer=limit_openmp), set()

    def start(task: Task) -> tuple[Task, Any]:
        unfinished.add(future := pool.submit(copy_context().run, run_task, task, share))
        return task, future

    with libraries.limit(limits=cores_each):
        try:
            for task, future in read_ahead(map(start, tasks), 2 * threads):
                if isinstance(future.exception(), OverBudgetError):  # it may still fit alone
                    wait(unfinished)
                    yield run_task(task, limit)
                else:
                    yield future.result()
                unfinished.remove(future)
        finally:
            pool.shutdown(wait=not unfinished, cancel_futures=True)  # Ctrl-C must not wait for a long task


def run_task(task: Task, limit: int | None) -> Any:
    """Run a task that has others beside it, within `limit` bytes."""
    token = _in_task.set(True)
    try:
        with limited_to(limit):
            return task()
    finally:
        _in_task.reset(token)


def read_ahead(futures: Iterable[Any], window: int) -> Iterator[Any]:
    """The same futures, each given once `window` have been started. That bounds the waiting results."""
    started: deque[Any] = deque()
    for future in futures:
        started.append(future)
        if len(started) >= window:
            yield started.popleft()
    yield from started
