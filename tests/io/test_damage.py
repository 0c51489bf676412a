"""Damaged files give a Dataset or one line, and the fast, careful and streamed paths agree."""

import gzip
import os
import random
import signal
import zlib

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from featsel.data.dataset import Dataset
from featsel.errors import FeatselError
from featsel.io.formats.guards import isolated
from featsel.io.source import open_source
from featsel.io.write import write_chunks

ROUNDS = int(os.environ.get("FEATSEL_FUZZ_ROUNDS", "1"))
"""Raise it for a longer search."""
TEXTS = [
    "id,a,b,note,c,label\ns1,1.5,2,p,-3,x\ns2,2.5,12,q,4,y\ns3,0.5,17,r,5e1,x\ns4,3,19,s,-2,y\n",
    '"a" "b"\n"1" 5 6.5\n"2" 7 9\n"3" 8 1\n',
    "Title\n;s1;s2;s3;\ng1;1,5;2;3;\ng2;4;5,25;7;\nlabel;u;v;u;\n",
    "1\t2\t3\n6\t5.5\t4\n7\t9\t8\n",
    "a,b,c,d\n,,1,NA\nNaN,2,?,\n3,,4,5\n6,7,nan,8\n",
]
WORDY = {
    "arff": "@relation r\n@attribute 'a b' real\n@attribute c {u,v}\n@data\n1.5,u\n{0 2,1 v}\n",
    "svm": "1 1:0.5 3:2\n0 2:1 3:4\n",
    "gct": "#1.3\n2\t2\t1\t1\nid\tm\ts\tt\nkind\t-\tu\tv\np\t1\t2\t3\nq\t4\t5\t6\n",
    "soft": "^SUBSET = 1\n!subset_sample_id = GSM1\n"
    "!dataset_table_begin\nID\tGSM1\np\t1\n!dataset_table_end\n",
}
PIECES = [
    *",;\t \n\r\".-#e0[]{}\0'_",
    "",
    "",
    "NA",
    "\n\n",
    "é",
    "true",
    "null",
    "Total",
    "9" * 30,
    "sep=;\n",
]


def outcome(read, dense, path, **options):
    try:
        data = read(path, **options)
        x = dense(data.x) + 0  # -0 may be read as 0
        return x.tolist(), data.names, data.labels, data.ids, data.carried, data.lines, data.notes
    except FeatselError as error:
        assert str(error).isprintable()
        return str(error)


def damage(content, rng):
    if rng.random() < 0.15:
        return content[: rng.randrange(len(content))]
    changed = bytearray(content)
    used = [at for at, byte in enumerate(content) if byte]
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = min(rng.choice(used) + rng.choice([0, 0, 1, 3]), len(content) - 1)
        changed[at] = rng.choice([0, 1, 255, rng.randrange(256), changed[at] ^ 1 << rng.randrange(8)])
    return bytes(changed)


@pytest.mark.parametrize("text", TEXTS)
def test_edited_text(text, read, saved, dense, monkeypatch):
    for seed in range(150 * ROUNDS):
        rng, edited = random.Random(seed), text
        for _ in range(rng.choice([1, 2, 5])):
            at = rng.randrange(len(edited))
            edited = edited[:at] + rng.choice(PIECES) + edited[at + rng.choice([0, 0, 1, 2]) :]
        path = saved(edited)
        options = rng.choice(
            [{}, {}, {"transpose": True}, {"header": True}, {"header": False}, {"labels": path}]
        )
        fast = outcome(read, dense, path, **options)
        np.testing.assert_equal(outcome(read, dense, path, stream=True, **options), fast, repr(edited))
        with monkeypatch.context() as patch:
            patch.setattr("featsel.io.formats.text.rows.PlainParser.parse", lambda self, lines: None)
            np.testing.assert_equal(outcome(read, dense, path, **options), fast, repr(edited))


def save_as(kind, path, x):
    names, labels = list("pqrs"), np.array(list("uvuvuu"), dtype=object)
    if kind == "csv.gz":
        path.write_bytes(gzip.compress(TEXTS[0].encode(), mtime=0))
    elif kind in ("v4.mat", "v7.mat"):
        io.savemat(path, {"X": x, "Y": x[:, 0]}, format=kind[1].replace("7", "5"), do_compression=True)
    elif kind == "v73.mat":
        pytest.importorskip("matio").save_to_mat(str(path), {"X": x, "Y": x[:, :1], "names": np.array(names)})
    elif kind == "xlsx":
        pd.DataFrame(x, columns=names).to_excel(path)
    elif kind in WORDY:
        path.write_text(WORDY[kind])
    elif kind == "packed.h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("X", data=x, chunks=(2, 2), compression="gzip")
            file["Y"] = x[:, 0]
    else:
        write_chunks(
            [Dataset(sparse.csr_array(x) if "sparse" in kind else x, names, labels=labels)], str(path)
        )


MATLAB = ["mat", "sparse.mat", "v4.mat", "v7.mat", "v73.mat"]
HDF5 = ["h5", "sparse.h5", "packed.h5", "h5ad"]


@pytest.mark.parametrize("kind", ["csv.gz", "npy", "parquet", "xlsx", *MATLAB, *HDF5, *WORDY])
def test_damaged_bytes(kind, read, dense, matrix, tmp_path, monkeypatch):
    monkeypatch.setattr("featsel.io.formats.guards._BASE_SECONDS", 0.3)
    save_as(kind, path := tmp_path / f"data.{kind}", matrix)
    content, refusals = path.read_bytes(), []
    for seed in range(20 * ROUNDS):
        path.write_bytes(damage(content, random.Random(seed)))
        if isinstance(result := outcome(read, dense, path), str):
            refusals.append(result)
    assert refusals
    assert all(path.name in message for message in refusals)


@pytest.mark.parametrize(
    ("chunk", "mask"), [(b"ab", 0), (b"too short", 1), (zlib.compress(b"short") + b"sum!", 0)]
)
def test_a_chunk_smaller_than_declared(chunk, mask, refused, tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as file:
        dataset = file.create_dataset(
            "X", (500, 400), float, chunks=(500, 400), compression="gzip", fletcher32=True
        )
        dataset.id.write_direct_chunk((0, 0), chunk, mask)
    refused(tmp_path / "data.h5", "damaged", "chunk")


def spin():
    while True:
        pass


@pytest.mark.parametrize("fault", [spin, lambda: os.kill(os.getpid(), signal.SIGSEGV)])
def test_a_crash_or_a_stall_in_a_library_is_an_error(fault, saved, monkeypatch):
    monkeypatch.setattr("featsel.io.formats.guards._BASE_SECONDS", 0.05)
    with open_source(saved("bytes")) as source, pytest.raises(FeatselError, match="crashed or stalled"):
        isolated(fault, source)
