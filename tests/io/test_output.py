"""A file appears whole or not at all."""

import fcntl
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


@pytest.mark.parametrize("extension", ["h5", "h5ad"])
def test_hdf5_is_written_where_a_lock_shuts_out_other_handles(extension, monkeypatch):
    """A lock is advice on Linux, and binds on Windows."""

    def open_unless_locked(path, mode):
        with open(path, mode) as probe:
            fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return open(path, mode)

    monkeypatch.setattr("featsel.io.formats.hdf5.writer.open", open_unless_locked, raising=False)
    write_chunks(SMALL, f"out.{extension}")
    assert os.listdir() == [f"out.{extension}"]


@pytest.mark.parametrize(
    "command",
    [
        "select tenx -o tenx/features.tsv",
        "select tenx --scores tenx/barcodes.tsv",
        "select tenx/matrix.mtx --reduced tenx/features.tsv",
        "fsae train tenx -o tenx/matrix.mtx",
        "select in.csv --include @list.txt --reduced list.txt",
        "rank in.csv --method variance -k 1 --exclude a,@./list.txt --scores list.txt",
        "select in.csv --label @list.txt -o list.txt",
        "select in.csv --labels sheet.csv -o sheet.csv",
        "apply list.txt in.csv -o list.txt",
        "apply list.txt in.csv --numeric @sheet.csv -o sheet.csv",
        "reconstruct list.txt in.csv --from sheet.csv --errors sheet.csv",
        "report in.csv --forbid @list -o list",
    ],
)
def test_no_command_writes_over_any_input(command, cli):
    os.mkdir("tenx")
    tenx = ["tenx/matrix.mtx", "tenx/features.tsv", "tenx/barcodes.tsv.gz"]
    for name in ("in.csv", "sheet.csv", "list.txt", "list", *tenx):
        Path(name).write_text("a")
    assert "also an input" in cli(*command.split(), status=1).stderr
