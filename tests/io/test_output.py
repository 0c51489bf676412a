"""A file appears whole or not at all."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from featsel.data.dataset import Dataset
from featsel.errors import FeatselError
from featsel.io.output import atomic_path, check_output
from featsel.io.write import write_chunks

SMALL = [Dataset(np.array([[1, 2]]))]
EXTENSIONS = ["csv", "csv.gz", "mat", "h5", "npy", "h5ad", "parquet"]
WRITER = """
import os, resource, signal, sys
import numpy as np
from featsel.data.dataset import Dataset
from featsel.errors import FeatselError
from featsel.io.write import write_chunks

def chunks():
    yield from [Dataset(np.random.default_rng(0).random((2000, 20)))] * 40
    if sys.argv[1] == "kill":
        os.kill(os.getpid(), signal.SIGKILL)

if sys.argv[1] == "full":
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
for path in sys.argv[2:]:
    try:
        write_chunks(chunks(), path)
    except FeatselError as error:
        print(error)
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_writer(*arguments):
    return subprocess.run(
        [sys.executable, "-c", WRITER, *arguments], capture_output=True, text=True, timeout=60
    )


def test_a_full_disk_leaves_the_earlier_file():
    names = sorted(f"out.{extension}" for extension in EXTENSIONS)
    for name in names:
        Path(name).write_text("earlier")
    done = run_writer("full", *names)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == [f"cannot write {name}: File too large" for name in names]
    assert {name: Path(name).read_text() for name in os.listdir()} == dict.fromkeys(names, "earlier")


def test_a_kill_leaves_the_earlier_file():
    Path("out.csv").write_text("earlier")
    assert run_writer("kill", "out.csv").returncode == -9
    assert Path("out.csv").read_text() == "earlier"


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("failure", [KeyboardInterrupt, BrokenPipeError, FeatselError])
def test_a_failure_part_way_leaves_nothing(failure, extension):
    def chunks():
        yield from SMALL
        raise failure

    with pytest.raises(failure):
        write_chunks(chunks(), f"out.{extension}")
    assert os.listdir() == []


def test_permissions_and_links():
    Path("ordinary").touch()
    write_chunks(SMALL, "new.csv")
    assert os.stat("new.csv").st_mode == os.stat("ordinary").st_mode
    os.chmod("new.csv", 0o640)
    os.symlink("new.csv", "link.png")
    with atomic_path("link.png") as temporary:
        assert temporary.endswith(".png")
        Path(temporary).write_text("second")
    assert (os.path.islink("link.png"), Path("new.csv").read_text()) == (True, "second")
    assert stat.S_IMODE(os.stat("new.csv").st_mode) == 0o640


def test_pipes_and_devices_are_written_and_not_replaced(capfd):
    for name, start in (("pipe", b"x0,x1\n1,2\n"), ("pipe.npy", b"\x93NUMPY")):
        os.mkfifo(name)
        check_output(name, [])
        with open(os.open(name, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
            write_chunks(SMALL, name)
            assert pipe.read().startswith(start)
    write_chunks(SMALL, "/dev/null")
    write_chunks(SMALL, "/dev/stdout")
    assert capfd.readouterr().out == "x0,x1\n1,2\n"


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("nowhere/out.csv", "does not exist"),
        (".", "folder"),
        ("new/", "folder"),
        ("./in.csv", "also an input"),
        ("soft.csv", "also an input"),
        ("hard.csv", "also an input"),
        ("x" * 300 + ".csv", "too long"),
    ],
)
def test_paths_are_checked_first(path, cause):
    Path("in.csv").touch()
    os.symlink("in.csv", "soft.csv")
    os.link("in.csv", "hard.csv")
    with pytest.raises(FeatselError, match=cause):
        check_output(path, ["in.csv"])


def test_redirected_standard_input_is_an_input(monkeypatch):
    Path("in.csv").touch()
    with open("in.csv") as redirected:
        monkeypatch.setattr("sys.stdin", redirected)
        check_output("out.csv", ["-"])
        with pytest.raises(FeatselError, match="also an input"):
            check_output("in.csv", ["-"])
    assert os.listdir() == ["in.csv"]


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_an_unwritable_folder():
    os.mkdir("locked", 0o555)
    with pytest.raises(FeatselError, match="Permission denied"):
        check_output("locked/out.csv", [])
