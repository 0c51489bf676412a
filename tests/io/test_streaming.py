"""Blocks, chunks and the limits of memory."""

import gzip
import io
import os
import pickle
import tracemalloc

import h5py
import numpy as np
import pytest
from scipy import sparse

from featsel.data.dataset import Dataset
from featsel.data.matrix import RowBlocks
from featsel.errors import FeatselError
from featsel.io.read import read_chunks
from featsel.io.settings import ReadSettings
from featsel.io.write import write_chunks

X = np.random.default_rng(0).normal(size=(6000, 12)).round(6)
LABELS = np.array(["é", "two\nlines", "plain"] * 2000, dtype=object)


@pytest.fixture(params=["csv", "h5", "sparse.h5", "npy", "fortran.npy"])
def tall(request, tmp_path):
    path = str(tmp_path / f"tall.{request.param}")
    if request.param == "fortran.npy":
        np.save(path, np.asfortranarray(X))
    else:
        write_chunks([Dataset(sparse.csr_array(X) if "sparse" in request.param else X, labels=LABELS)], path)
    return path


def test_what_does_not_fit_is_read_in_blocks(tall, read, memory, dense, monkeypatch):
    whole = read(tall)
    assert not isinstance(whole.x, RowBlocks)
    assert isinstance(read(tall, stream=True).x, RowBlocks)
    memory(800_000)
    monkeypatch.chdir(os.path.dirname(tall))
    streamed = read(os.path.basename(tall))
    monkeypatch.chdir("/")
    assert len(streamed.x.blocks) > 3
    assert np.array_equal(dense(pickle.loads(pickle.dumps(streamed.x))), X)
    for field in ("names", "labels", "lines", "columns", "notes"):
        np.testing.assert_equal(getattr(streamed, field), getattr(whole, field))


def test_a_file_that_vanishes_between_passes(tall, read):
    x = read(tall, stream=True).x
    os.remove(tall)
    with pytest.raises(FeatselError, match=r"cannot read .*No such file"):
        x.load()


def test_chunks_make_up_the_file(tall, read, memory, dense):
    whole = read(tall)
    memory(800_000)
    chunks = list(read_chunks(tall))
    assert len(chunks) > 3
    assert np.array_equal(np.vstack([dense(chunk.x) for chunk in chunks]), X)
    assert chunks[-1].place(chunks[-1].n_samples - 1, 0) == whole.place(5999, 0)
    if whole.labels is not None:
        assert np.concatenate([chunk.labels for chunk in chunks]).tolist() == LABELS.tolist()


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\n"), ("cp1252", "\r")])
def test_blocks_of_untidy_text(encoding, end, read, saved, memory, dense):
    rows = [f"é{row};" + ";".join(map(str, values)).replace(".", ",") for row, values in enumerate(X)]
    lines = [
        "A title",
        "",
        "id;" + ";".join("abcdefghijkl"),
        *rows[:99],
        ";;",
        *rows[99:],
        "Total;" + ";".join(f"{value:.2f}".replace(".", ",") for value in X.sum(axis=0)),
    ]
    memory(800_000)
    data = read(saved(end.join(lines).encode(encoding)), encoding=encoding)
    assert len(data.x.blocks) > 3
    assert np.array_equal(dense(data.x), X)


def test_a_pipe_is_read_a_chunk_at_a_time(memory, monkeypatch):
    pipe = io.BytesIO(gzip.compress(b"a,b\n" + b"1.5,2.5\n" * 300_000, compresslevel=0))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(pipe))
    memory(800_000)
    chunks = read_chunks("-", ReadSettings())
    first = next(chunks).n_samples
    assert pipe.tell() < len(pipe.getvalue()) / 3
    assert first + sum(chunk.n_samples for chunk in chunks) == 300_000


def test_blocks_follow_hdf5_chunks(read, memory, tmp_path):
    with h5py.File(tmp_path / "tall.h5", "w") as file:
        file.create_dataset("X", data=X, chunks=(333, 5))
    memory(800_000)
    assert {block.rows for block in read(tmp_path / "tall.h5").x.blocks[:-1]} == {333}


@pytest.mark.parametrize("extension", ["h5", "npy", "csv"])
def test_no_second_copy(extension, read, tmp_path):
    x, path = np.random.default_rng(0).random((500, 2000)), str(tmp_path / f"wide.{extension}")
    write_chunks([Dataset(x, labels=np.arange(500) % 2)], path)
    read(path)
    tracemalloc.start()
    try:
        assert np.array_equal(read(path).x[-1], x[-1])
        assert tracemalloc.get_traced_memory()[1] < 1.6 * x.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["tall.mat", "tall.csv.gz"])
def test_what_can_neither_fit_nor_stream(name, refused, memory, tmp_path):
    write_chunks([Dataset(X)], str(tmp_path / name))
    memory(200_000)
    refused(tmp_path / name, name, "iB of memory", "195.3 KiB is allowed", "in blocks")


@pytest.mark.parametrize("stream", [False, True])
def test_a_small_file_that_declares_a_huge_matrix(stream, refused, tmp_path, saved):
    with h5py.File(path := tmp_path / "huge.h5", "w") as file:
        file.create_dataset("dense", (10**9, 400), "f4", chunks=(1000, 400))
        file.update(
            {"thin/data": [1.0], "thin/indices": [0], "thin/indptr": [0, 1, 1], "thin/shape": [2, 10**11]}
        )
    refused(path, "1,000,000,000 × 400", "needs 1.5 TiB", "available", key="dense", stream=stream)
    refused(path, "2 × 100,000,000,000", "needs", "available", key="thin", stream=stream)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    )
    refused(saved(header.getvalue(), "huge.npy"), "needs 7.3 TiB", "available", stream=stream)
    write_chunks([Dataset(np.ones((3, 5)))], str(path := tmp_path / "huge.mat"))
    path.write_bytes(path.read_bytes().replace(np.int32([3, 5]).tobytes(), np.int32([10**6] * 2).tobytes()))
    refused(path, "needs 7.3 TiB", "available", stream=stream)
