"""How a run ends when its streams, its disk or its terminal fail."""

import os
import resource
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from featsel.cli.console import rich_table

needs_full_device = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
PRINTING = [
    "--help",
    "--version",
    "rank --help",
    "rsr select wine.h5 -k 2 -q",
    "inspect wine.h5 -q --print json",
]


def ending(process):
    return process.communicate(timeout=60)[1].decode(), process.returncode


@pytest.mark.parametrize("command", PRINTING)
def test_a_closed_standard_output_is_one_line(spawn, samples, command):
    process = spawn(*command.split(), cwd=samples, preexec_fn=partial(os.close, 1))
    assert ending(process) == ("featsel: error: cannot write standard output: it is closed\n", 1)


@needs_full_device
@pytest.mark.parametrize("command", PRINTING)
def test_a_full_standard_output_is_one_line(spawn, samples, command):
    with open("/dev/full", "w") as full:
        process = spawn(*command.split(), cwd=samples, stdout=full)
    assert ending(process) == ("featsel: error: cannot write standard output: No space left on device\n", 1)


def test_a_run_that_prints_nothing_needs_no_streams(cli, spawn, samples, tmp_path):
    cli("rsr", "select", samples / "wine.h5", "-k", 2, "-o", "chosen.json")
    arguments = ("apply", "chosen.json", samples / "wine.h5")
    process = spawn(*arguments, "-o", "small.csv", preexec_fn=partial(os.closerange, 0, 3))
    assert ending(process) == ("", 0)
    assert (tmp_path / "small.csv").read_text() == cli(*arguments).stdout


@pytest.mark.parametrize("name", ["rows.png", "rows.pdf"])
def test_a_picture_with_no_room_is_one_line_and_no_file(spawn, samples, tmp_path, tmp_path_factory, name):
    no_cache = {**os.environ, "MPLCONFIGDIR": str(tmp_path_factory.mktemp("fonts"))}
    no_room = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (2000, 2000))
    process = spawn("plot", samples / "wine.h5", "-q", "-o", name, preexec_fn=no_room, env=no_cache)
    assert ending(process) == (f"featsel: error: cannot write {name}: File too large\n", 1)
    assert os.listdir(tmp_path) == []


WAITING_TO_WRITE = """
import os, sys
from featsel.cli.main import featsel, main
from featsel.compute import runner
from featsel.io.output import atomic_path

def task():
    os.write(1, b"started\\n")
    os.read(0, 1)

@featsel.command()
def wait():
    runner.thread_count = lambda: 2
    with atomic_path("result.csv"):
        list(runner.ThreadRunner(task_bytes=1).run([task]))

main()
"""


def waiting_to_write(folder, hang_up):
    """A run with a partial file and a task on a thread, which lasts until its standard input closes."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen(
        [sys.executable, "-c", WAITING_TO_WRITE, "wait"],
        cwd=folder,
        preexec_fn=partial(signal.signal, signal.SIGHUP, hang_up),
        **pipes,
    )
    assert process.stdout.readline() == b"started\n"
    assert len(os.listdir(folder)) == 1
    return process


@pytest.mark.parametrize("stop", [signal.SIGHUP, signal.SIGTERM])
def test_a_signal_cleans_up_without_waiting_for_tasks(tmp_path, stop):
    with waiting_to_write(tmp_path, signal.SIG_DFL) as process:
        process.send_signal(stop)
        assert process.wait(timeout=60) == 1
        assert (process.stderr.read(), os.listdir(tmp_path)) == (b"featsel: error: interrupted\n", [])


def test_a_hang_up_stays_ignored_under_nohup(tmp_path):
    process = waiting_to_write(tmp_path, signal.SIG_IGN)
    process.send_signal(signal.SIGHUP)
    assert (ending(process), os.listdir(tmp_path)) == (("", 0), ["result.csv"])


def run_after(setup, *arguments, **options):
    """Runs the program in a process that `setup` has prepared."""
    code = f"import os, signal, sys\n{setup}\nfrom featsel.cli.main import main\nmain()"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120, **options}
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], **options)


SIGNAL_IN_A_FINALISER = """
import weakref, h5py
signal.signal(signal.SIGINT, signal.default_int_handler)
flush = h5py.File.flush

def flush_and_be_signalled(file):
    h5py.File.flush = flush
    weakref.finalize(set(), signal.raise_signal, signal.{})

h5py.File.flush = flush_and_be_signalled
"""


@pytest.mark.parametrize(("stop", "name"), [("SIGINT", "out.h5"), ("SIGTERM", "out.h5ad")])
def test_a_signal_that_lands_in_a_finaliser_stops_the_writing_of_hdf5(tmp_path, stop, name):
    np.save(tmp_path / "in.npy", np.eye(3))
    (tmp_path / name).write_text("earlier")
    setup = SIGNAL_IN_A_FINALISER.format(stop)
    done = run_after(setup, "apply", "-", "in.npy", "-qo", name, cwd=tmp_path, input=b"x0")
    assert (done.returncode, done.stderr) == (1, b"featsel: error: interrupted\n")
    assert (sorted(os.listdir(tmp_path)), (tmp_path / name).read_text()) == (["in.npy", name], "earlier")


def test_windows_gets_its_patterns_unexpanded_and_redirects_in_utf_8(tmp_path):
    (tmp_path / "test.csv").write_text("IFN-γ,testβ\n1.5,9\n4.5,70\n2.5,30\n", encoding="utf-8")
    setup = "import types, click.core\nclick.core.os = types.SimpleNamespace(**vars(os) | {'name': 'nt'})"
    command = ("rank", "test.csv", "--method", "variance", "-k", 1, "--exclude", "test*", "--print", "names")
    done = run_after(setup, *command, cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (done.returncode, done.stdout) == (0, "IFN-γ\n".encode())
    assert "left out 'testβ'" in done.stderr.decode()


@pytest.mark.skipif(sys.platform != "linux", reason="Linux's epoll stands in for the pipe")
@pytest.mark.parametrize(("platform", "status"), [("win32", 0), ("linux", 1)])
def test_einval_is_a_closed_pipe_on_windows_alone(platform, status):
    setup = f"import select, featsel.cli.main\nsys.platform = {platform!r}\n"
    done = run_after(setup + "os.dup2((refusing := select.epoll()).fileno(), 1)", "--version")
    assert (done.returncode, b"Invalid argument" in done.stderr) == (status, bool(status))


@pytest.mark.parametrize("arguments", [("inspect", "a.csv", "{}"), ("inspect", "--{}"), ("{}",), ("--{}",)])
def test_a_usage_error_repeats_no_control_codes(cli, arguments):
    message = cli(*(each.format("b\x1b]0;title\x07") for each in arguments), status=2).stderr
    assert r"b\x1b]0;title\x07" in message
    assert message.replace("\n", "").isprintable()


def test_a_table_has_no_control_codes_in_its_headings(capsys):
    rich_table({"a\x1b[2J": ["b\x9b2J"]})
    shown = capsys.readouterr().out
    assert r"a\x1b[2J" in shown
    assert r"b\x9b2J" in shown
