"""Files beyond the stated limits are refused at once, under a cap on memory and processor time."""

import gzip
import os
import subprocess
import sys

import numpy as np
import pytest

from featsel.io.formats.text.lines import LONGEST_CELL, LONGEST_LINE

resource = pytest.importorskip("resource")
MIB = 2**20


def capped():
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (600 * MIB, 600 * MIB))


@pytest.mark.parametrize(
    ("start", "unit", "mebibytes", "cause"),
    [
        (b"", b"1,", 4000, f"longer than {LONGEST_LINE:,} characters"),
        (b"a,b\n" + b"1,2\n" * 50_000, b"x", 4000, "line 50002: the line is longer"),
        (b"", b"1,", 40, "cells"),
        (b"a,b\n1,", b"x", 40, f"a cell is longer than {LONGEST_CELL:,}"),
        (b'a,b\n1,"', b"xxxxxxx\n", 4000, "open quote"),
        (b"", b"\n", 4000, "blank lines"),
        (b"", b"#\n", 4000, "comments"),
        (b"a,b\n1,2\n", b"\n", 4000, "blank lines"),
        (b"a,b\n1,2\n", b" " * 1023 + b"\n", 4000, "blank lines"),
    ],
    ids=["line", "late line", "cells", "cell", "quote", "blanks", "comments", "late blanks", "spaces"],
)
def test_beyond_a_limit(start, unit, mebibytes, cause, saved):
    path = saved(
        gzip.compress(start) + gzip.compress(unit * (4 * MIB // len(unit))) * (mebibytes // 4), "a.csv.gz"
    )
    done = subprocess.run(
        [sys.executable, "-m", "featsel", "inspect", path],
        preexec_fn=capped,
        env={**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert cause in done.stderr


def test_a_long_cell_within_the_limit(read, saved):
    data = read(saved(f'a,note\n1,"{"x;" * 200_000}"\n2,y\n'))
    assert len(data.carried["note"][0]) == 400_000


def test_text_counts_against_the_memory(read, refused, saved, memory):
    notes = np.random.default_rng(0).integers(10**15, size=30_000)
    path = saved("a,note,kind\n" + "".join(f"1.5,n{note},category\n" for note in notes))
    memory(2 * MIB)
    refused(path, "the text in", "--memory", "--exclude")
    assert read(path, exclude=("note",)).n_samples == 30_000


def test_a_line_counts_against_the_memory(refused, saved, memory):
    memory(MIB)
    refused(saved("a,b\n1," + "x" * MIB), "line 2", "--memory")
