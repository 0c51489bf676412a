"""Reading and writing, each beside the library call that a user would make instead.

Run `python -m benchmarks.io_speed`. Times are the best of several runs in one process, imports aside.
"""

import csv
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from scipy.io import loadmat, savemat

from benchmarks.common import print_table, timed
from featsel.data.dataset import Dataset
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


def untidy_cases(folder: Path) -> Iterator[Case]:
    """The same table with quotes or gaps, beside our own time for the plain file."""
    plain, other = str(folder / "plain.csv"), str(folder / "untidy.csv")
    for rows, columns in ((50_000, 100), (200, 20_000)):
        data = table(rows, columns, 3)
        frame = pd.DataFrame(data.x, index=data.ids, columns=data.names).assign(label=data.labels)
        frame.to_csv(plain)
        chance = np.random.default_rng(1).random(frame.shape) + (frame.columns == "label")
        forms = {
            "all quoted": partial(frame.to_csv, quoting=csv.QUOTE_ALL),
            "commas in quoted text": frame.assign(label=frame["label"] + ", early").to_csv,
            "5% blank": frame.mask(chance < 0.05).to_csv,
            "50% blank": frame.mask(chance < 0.5).to_csv,
            "20% NA": partial(frame.mask(chance < 0.2).to_csv, na_rep="NA"),
            "all quoted, 5% blank": partial(frame.mask(chance < 0.05).to_csv, quoting=csv.QUOTE_ALL),
        }
        for form, save in forms.items():
            save(other)
            job = f"Read CSV, {rows:,} × {columns:,}, {form}"
            yield Case(job, partial(read_dataset, other), "the plain file", partial(read_dataset, plain), 2)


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


def race(case: Case) -> dict[str, object]:
    ours, peer = (timed(work, 30)[1] for work in (case.ours, case.peer))
    return {
        "job": case.job,
        "featsel, s": ours,
        "peer": case.peer_name,
        "peer, s": peer,
        "share of its time": ours / peer,
        "target": case.limit,
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        cases = (case for each in (text_cases, untidy_cases, binary_cases) for case in each(Path(folder)))
        print_table("Reading and writing", map(race, cases))


if __name__ == "__main__":
    main()
