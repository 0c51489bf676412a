"""Reading and writing, each beside the library call that a user would make instead.

Run `python -m benchmarks.io_speed`. Times are the best of several runs in one process, imports aside.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from scipy.io import loadmat, savemat

from featsel.dataset import Dataset
from featsel.io.read import read_dataset
from featsel.io.write import write_chunks


@dataclass(frozen=True)
class Case:
    job: str
    ours: Callable[[], object]
    peer_name: str
    peer: Callable[[], object]
    limit: float
    """The most that our time may be, as a share of the peer's."""


def table(rows: int, columns: int, decimals: int | None) -> Dataset:
    rng = np.random.default_rng(0)
    x = 50 * rng.standard_normal((rows, columns))
    return Dataset(
        x if decimals is None else x.round(decimals),
        names=[f"f{index}" for index in range(columns)],
        labels=rng.choice(np.array(["case", "control"], dtype=object), rows),
        ids=np.array([f"s{row}" for row in range(rows)], dtype=object),
    )


def text_cases(folder: Path) -> Iterator[Case]:
    path = str(folder / "table.csv")
    for rows, columns, limit in ((200, 20_000, 0.5), (50_000, 100, 1.2)):
        for decimals, digits in ((None, "17 digits"), (3, "3 decimals")):
            write_chunks([table(rows, columns, decimals)], path)
            job = f"Read CSV, {rows:,} × {columns:,}, {digits}"
            yield Case(job, partial(read_dataset, path), "`read_csv`", partial(pd.read_csv, path), limit)
    data = table(10_000, 100, None)
    frame = pd.DataFrame(data.x, index=data.ids, columns=data.names).assign(label=data.labels)
    ours = partial(write_chunks, [data], path)
    yield Case("Write CSV, 10,000 × 100", ours, "`to_csv`", partial(frame.to_csv, path), 0.5)
    assert np.array_equal(read_dataset(path).x, data.x), "digits were lost"


def binary_cases(folder: Path) -> Iterator[Case]:
    x, labels = table(50_000, 100, 3).x, np.arange(50_000) % 2
    for packed in (True, False):
        job = f"50,000 × 100, {'compressed' if packed else 'uncompressed'}"
        path = str(folder / "matrix.mat")
        savemat(path, {"X": x, "Y": labels}, do_compression=packed)
        yield Case(f"Read .mat, {job}", partial(read_dataset, path), "`loadmat`", partial(loadmat, path), 1.2)
        path = str(folder / "matrix.h5")
        with h5py.File(path, "w") as file:
            file.create_dataset("X", data=x, compression="gzip" if packed else None)
            file["Y"] = labels
        yield Case(f"Read HDF5, {job}", partial(read_dataset, path), "h5py", partial(bare_hdf5, path), 1.2)


def bare_hdf5(path: str) -> list[np.ndarray]:
    with h5py.File(path, "r") as file:
        return [file[name][()] for name in file]


def processor_time() -> float:
    """Of this process and its children."""
    import resource

    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def best_times(case: Case, clock: Callable[[], float]) -> tuple[float, float]:
    """The two take turns, so that a busy moment slows both."""
    times: list[list[float]] = [[], []]
    while len(times[0]) < 3 or (len(times[0]) < 30 and sum(map(sum, times)) < 2):
        for function, own in zip((case.ours, case.peer), times, strict=True):
            start = clock()
            function()
            own.append(clock() - start)
    return min(times[0]), min(times[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="use processor time, for a busy machine")
    clock = processor_time if parser.parse_args().cpu else time.perf_counter
    print("| Job | featsel (s) | Peer | Peer (s) | Ratio | Target | Met |")
    print("|---|--:|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        for cases in (text_cases, binary_cases):
            for case in cases(Path(folder)):
                ours, peer = best_times(case, clock)
                met = "yes" if ours <= case.limit * peer else "**no**"
                cells = f"{ours:.3f} | {case.peer_name} | {peer:.3f} | {ours / peer:.2f} | ≤ {case.limit}"
                print(f"| {case.job} | {cells} | {met} |", flush=True)


if __name__ == "__main__":
    main()
