"""The tasks of a pass, run on dask.distributed. Dask schedules them, and reruns those of a lost worker."""

from __future__ import annotations

import logging
import operator
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from featsel.compute.runner import Runner, Task, read_ahead
from featsel.errors import FeatselError

CONNECT_SECONDS = 3
WORKER_SECONDS = 10
"""How long to wait while the cluster has no worker at all."""


@dataclass
class ClusterRunner(Runner):
    client: Any = None

    def run(self, tasks: Iterable[Task]) -> Iterator[Any]:
        futures = (self.client.submit(operator.call, task, pure=False) for task in tasks)
        return map(self._result, read_ahead(futures, 2 + 3 * sum(self.client.nthreads().values())))

    def _result(self, future: Any) -> Any:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        address = self.client.scheduler.address
        while True:
            try:
                return future.result(timeout=WORKER_SECONDS)
            except TimeoutError:
                if not self.client.nthreads():
                    raise FeatselError(f"the cluster at {address} has no workers") from None
            except (KilledWorker, CancelledError):
                raise FeatselError(
                    f"the cluster at {address} lost a task; check that its scheduler is up, and that its "
                    "workers have enough memory and the same featsel installed"
                ) from None
            except FileNotFoundError as error:
                raise FeatselError(f"a worker cannot see the data at the same path: {error}") from None


@contextmanager
def connect(address: str) -> Iterator[Runner]:
    try:
        from distributed import Client
    except ImportError:
        raise FeatselError(
            '--scheduler needs Dask; in the featsel checkout run: pip install ".[dask]"'
        ) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its retries would bury our one line
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FeatselError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield ClusterRunner(client=client)
