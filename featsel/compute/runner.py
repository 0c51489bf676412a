"""Where the tasks of a pass are run. Results always come in order, so sums round alike everywhere."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any

from featsel.compute.memory import fits_in_memory

Task = Callable[[], Any]

_MOST_THREADS = 4
_BYTES_A_THREAD = 2**28


@dataclass
class Runner:
    """One task after another."""

    passes: int = 0

    def run(self, tasks: Iterable[Task]) -> Iterator[Any]:
        return (task() for task in tasks)


class ThreadRunner(Runner):
    """Shares BLAS's threads among a few blocks, since reading and scaling use only one core each."""

    def run(self, tasks: Iterable[Task]) -> Iterator[Any]:
        from concurrent.futures import ThreadPoolExecutor

        from threadpoolctl import ThreadpoolController

        blas = ThreadpoolController().select(user_api="blas")
        cores = min((library["num_threads"] for library in blas.info()), default=1)
        threads = min(cores, _MOST_THREADS)
        if threads == 1 or not fits_in_memory(threads * _BYTES_A_THREAD):
            yield from super().run(tasks)
            return
        with blas.limit(limits=cores // threads), ThreadPoolExecutor(threads) as pool:
            futures = (pool.submit(copy_context().run, task) for task in tasks)
            yield from (future.result() for future in read_ahead(futures, 2 * threads))


def read_ahead(futures: Iterable[Any], window: int) -> Iterator[Any]:
    """The same futures, each given once `window` have been started. That bounds the waiting results."""
    started: deque[Any] = deque()
    for future in futures:
        started.append(future)
        if len(started) >= window:
            yield started.popleft()
    yield from started
