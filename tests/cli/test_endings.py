"""How a run ends when its streams, its disk or its terminal fail."""

import os
import resource
import signal
import subprocess
import sys
from functools import partial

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
