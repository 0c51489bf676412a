"""Tasks run on dask.distributed. Dask schedules them, and reruns those of a lost worker."""

import io
import logging
import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np

from featsel import __version__
from featsel.compute.memory import memory_limit
from featsel.compute.runner import Runner, Task, read_ahead, run_task
from featsel.errors import FeatselError

CONNECT_SECONDS = 3
WORKER_SECONDS = 10
"""How long to wait while the cluster has no worker at all."""

_SHARED_BYTES = 2**18  # a smaller array costs less to send again than to schedule


@dataclass
class ClusterRunner(Runner):
    client: Any = None
    address: str = ""

    def __reduce__(self) -> tuple[Any, ...]:
        """On a worker it is a plain runner: a task that waited for others could leave them no thread."""
        return Runner, (self.passes,)

    def run(self, tasks: Iterable[Task]) -> Iterator[Any]:
        submit = partial(self.client.submit, pure=False)
        # A shared array is a task's result, and not scattered, so that Dask can replace a lost worker's copy.
        packer = Packer(partial(submit, np.asanyarray))
        with self._explaining_failures():
            futures = (submit(run_packed, memory_limit.get(), *packer.pack(task)) for task in tasks)
            yield from map(self._result, read_ahead(futures, 2 + 3 * sum(self.client.nthreads().values())))

    def check_installs(self) -> None:
        """Refuse a cluster without this featsel. The question names none of our code, which would kill it."""
        question = (resolve_name, "featsel:__version__")
        with self._explaining_failures():
            try:
                self.client.wait_for_workers(1, timeout=WORKER_SECONDS)
            except TimeoutError:
                raise self._no_workers() from None
            answers = self.client.run(*question, on_error="return")
            found = {f"the worker at {address}": answer for address, answer in answers.items()}
            try:
                version = self.client.run_on_scheduler(*question)
            except (ImportError, AttributeError) as error:
                version = error
        for machine, answer in (found | {f"the scheduler at {self.address}": version}).items():
            if answer != __version__:
                fault = f"has featsel {answer}" if isinstance(answer, str) else "cannot import featsel"
                raise FeatselError(f"{machine} {fault}; install featsel {__version__} there, and restart it")

    def _result(self, future: Any) -> Any:
        while True:
            try:
                return pickle.loads(future.result(timeout=WORKER_SECONDS))
            except TimeoutError:
                if future.status == "error":  # the task's own
                    raise
                if not self.client.nthreads():
                    raise self._no_workers() from None

    def _no_workers(self) -> FeatselError:
        return FeatselError(f"the cluster at {self.address} has no workers")

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        try:
            yield
        except FeatselError:
            raise
        except Exception as error:
            # Dask reports a lost scheduler in many ways, by what the client was doing at the time.
            if self.client.status != "running" or isinstance(error, CommClosedError):
                raise FeatselError(f"lost the connection to the Dask scheduler at {self.address}") from error
            if isinstance(error, KilledWorker | CancelledError):
                raise FeatselError(
                    f"the cluster at {self.address} lost a task; check that its workers have enough memory"
                ) from error
            if isinstance(error, FileNotFoundError):
                raise FeatselError(f"a worker cannot see the data at the same path: {error}") from error
            raise


@contextmanager
def connect(address: str) -> Iterator[Runner]:
    try:
        import dask
        from distributed import Client
    except ImportError:
        raise FeatselError(
            '--scheduler needs Dask; in the featsel checkout run: pip install ".[dask]"'
        ) from None
    for name in ("distributed", "distributed.client"):  # Dask gives each its own level
        logging.getLogger(name).setLevel(logging.CRITICAL)  # its retries would bury our one line
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FeatselError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    # Dask's warning of a large task advises sending the data only once, as `run` does.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
        runner = ClusterRunner(client=client, address=address)
        runner.check_installs()
        yield runner


class Packer:
    """Calls `send` once for each large array, however many tasks hold it and however deep."""

    def __init__(self, send: Callable[[np.ndarray], Any]) -> None:
        self._send = send
        self._sent: dict[int, tuple[weakref.ref, Any]] = {}

    def pack(self, task: Task) -> tuple[Any, ...]:
        """The pickled task, and then what `send` returned for each of its large arrays."""
        import cloudpickle  # it comes with Dask, which `connect` checks for

        arrays: list[np.ndarray] = []

        def set_aside(part: Any) -> int | None:
            if not isinstance(part, np.ndarray) or part.nbytes < _SHARED_BYTES:
                return None
            arrays.append(part)
            return len(arrays) - 1

        pickler = cloudpickle.Pickler(packed := io.BytesIO())
        pickler.persistent_id = set_aside
        pickler.dump(task)
        # An array that is gone frees its copy on the cluster, and its id may be another's by now.
        self._sent = {key: entry for key, entry in self._sent.items() if entry[0]() is not None}
        for array in arrays:
            if id(array) not in self._sent:
                self._sent[id(array)] = weakref.ref(array), self._send(array)
        return packed.getvalue(), *(self._sent[id(array)][1] for array in arrays)


def run_packed(limit: int | None, packed: bytes, *arrays: np.ndarray) -> bytes:
    """On a worker, run what `Packer.pack` made. The result is pickled, or Dask would unname its tuples."""
    import cloudpickle

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> np.ndarray:
            return arrays[place]

    return cloudpickle.dumps(run_task(Unpickler(io.BytesIO(packed)).load(), limit))
