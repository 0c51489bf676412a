"""A task as bytes for a worker, with its large arrays left out so that tasks can share them."""

from __future__ import annotations

import io
import pickle
import weakref
from collections.abc import Callable
from typing import Any

import cloudpickle
import numpy as np

from featsel.compute.runner import Task, run_task

_SHARED_BYTES = 2**18  # a smaller array costs less to send again than to schedule


class Packer:
    """Calls `send` once for each large array, however many tasks hold it and however deep."""

    def __init__(self, send: Callable[[np.ndarray], Any]) -> None:
        self._send = send
        self._sent: dict[int, tuple[weakref.ref, Any]] = {}

    def pack(self, task: Task) -> tuple[Any, ...]:
        """The pickled task, and then what `send` returned for each of its large arrays."""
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

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> np.ndarray:
            return arrays[place]

    return cloudpickle.dumps(run_task(Unpickler(io.BytesIO(packed)).load(), limit))
