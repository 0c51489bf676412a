import bz2
import gzip
import lzma
import pickle
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from featsel.errors import FeatselError

FRAME = pd.DataFrame({"a": [1.5, 2.0, 7.0], "b": [3.0, 1.0, 4.0]})


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (gzip.compress(b"X\n\0\0\0\3\0\4", mtime=0), "R data"),
        (gzip.compress(b"RDX3\nX\n\0", mtime=0), "R data"),
        (b'{"id": null, "format": "Biological Observation Matrix 1.0"}', "BIOM"),
        (b"$FL2@(#) SPSS", "SPSS"),
        (b"HEADER RECORD*******LIBRARY", "SAS"),
        (pickle.dumps([1]), "pickle"),
        (bz2.compress(b"a,b"), "bzip2"),
        (lzma.compress(b"a,b"), "xz"),
    ],
)
def test_refused_by_name_whatever_the_file_is_called(content, name, refused, saved):
    refused(saved(content), "data.csv is", name, "does not read; ")


@pytest.mark.parametrize("content", [b"SQLite format 3\0\x10\0\1\1", b"CDF\1\0\0\0\xff\xc0"])
def test_any_other_binary_file(content, refused, saved):
    refused(saved(content), "data.csv holds zero bytes", "CSV or Parquet")


def test_a_zarr_folder(refused, tmp_path):
    (tmp_path / "cells.zarr").mkdir()
    refused(f"{tmp_path}/cells.zarr/", "Zarr", "read_zarr")


@pytest.mark.parametrize("method", ["to_feather", "to_stata", "to_pickle", "to_json"])
def test_the_advice_works(method, read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    getattr(FRAME, method)("data")
    with pytest.raises(FeatselError) as caught:
        read("data")
    exec(re.search(r"pandas\..*\.parquet'\)", str(caught.value))[0], {"pandas": pd})
    assert read("data.parquet").x[:, -2:].tolist() == FRAME.to_numpy().tolist()


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="Octave is not installed")
def test_the_advice_on_octaves_own_formats_works(read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save = "X = [1 2 3; 4 5 6]; save -hdf5 a.mat X; save -text b.mat X"
    subprocess.run(["octave-cli", "--eval", save], timeout=60)
    for name in ("b.mat", "a.mat"):
        with pytest.raises(FeatselError, match="in Octave, run ") as caught:
            read(name)
    subprocess.run(["octave-cli", "--eval", str(caught.value).partition(" run ")[2]], timeout=60)
    assert read("data.mat").x.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_npz(refused, tmp_path):
    with open(tmp_path / "data", "wb") as file:
        np.savez(file, X=np.eye(2))
    refused(tmp_path / "data", ".npz", "numpy.save")
