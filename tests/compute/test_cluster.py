"""--scheduler, on a real cluster of local processes."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from featsel.compute.cluster import connect
from featsel.compute.memory import limited_to, memory_budget
from featsel.errors import FeatselError
from featsel.io.read import read_dataset
from featsel.rsr.select import select
from featsel.rsr.settings import RsrSettings
from tests.synthetic import blobs, correlated, save_csv

distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")


@pytest.fixture(scope="module")
def cluster():
    options = {
        "host": "127.0.0.1",
        "scheduler_port": 0,
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": 50,
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as running:
        yield running


@pytest.mark.parametrize(
    "command",
    [
        ("rsr", "select", "-k", 4),
        ("rank", "-k", 4, "--method", "fisher"),
        ("evaluate", "-k", 2, "--folds", 2),
        ("select", "-k", 2),
    ],
)
def test_a_cluster_does_the_work_and_gives_the_local_answer(cli, cluster, tmp_path, command):
    save_csv(tmp_path / "data.csv", *blobs(300, 10))
    local = json.loads(cli(*command, "data.csv", "--print", "json").stdout)
    tasks_before = cluster.scheduler.n_tasks
    remote = cli(*command, "data.csv", "--print", "json", "--scheduler", cluster.scheduler_address)
    assert cluster.scheduler.n_tasks > tasks_before
    key = "results" if "results" in local else "features"
    for found, wanted in zip(json.loads(remote.stdout)[key], local[key], strict=True):
        assert found.pop("marks", None) == wanted.pop("marks", None)
        assert found == pytest.approx(wanted)


def test_a_worker_killed_in_mid_run_changes_nothing(cluster, tmp_path):
    np.save(tmp_path / "tall.npy", correlated(20_000, 20))
    with limited_to(2**21):
        data = read_dataset(str(tmp_path / "tall.npy"), stream=True)
    assert len(data.x.blocks) > 4
    victim, results = cluster.workers[0].pid, []

    with connect(cluster.scheduler_address) as runner:
        run = runner.run

        def run_and_kill(tasks):
            for result in run(tasks):
                results.append(result)
                if len(results) == len(data.x.blocks) + 2:  # early in the second pass
                    os.kill(victim, signal.SIGKILL)
                yield result

        runner.run = run_and_kill
        survived = select(replace(data, x=replace(data.x, runner=runner)), RsrSettings(5))
    assert len(results) > 2 * len(data.x.blocks)
    local = select(data, RsrSettings(5))
    assert survived.indices.tolist() == local.indices.tolist()
    assert survived.objective == pytest.approx(local.objective, rel=1e-12)


def test_an_unreachable_scheduler_is_one_clear_line(cli, samples, monkeypatch):
    monkeypatch.setattr("featsel.compute.cluster.CONNECT_SECONDS", 0.5)
    with socket.socket() as ours:  # bound but not listening, so nothing else can be there
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        result = cli("rsr", "select", samples / "wine.h5", "-k", 2, "--scheduler", address, status=1)
    assert result.stderr.startswith(f"featsel: error: cannot reach a Dask scheduler at {address}")
    assert result.stderr.count("\n") == 1


def test_a_shared_array_is_sent_once_and_outlives_its_worker(cluster, monkeypatch):
    shared, sent = np.arange(2_000_000.0), []
    with connect(cluster.scheduler_address) as runner:
        runner.client.wait_for_workers(2, timeout=60)
        submit = runner.client.submit

        def measure(function, *arguments, **options):
            sent.extend(memoryview(each).nbytes for each in arguments if isinstance(each, bytes | np.ndarray))
            return submit(function, *arguments, **options)

        monkeypatch.setattr(runner.client, "submit", measure)
        results = runner.run(partial(lambda held, at: held["x"][at], {"x": shared}, at) for at in range(30))
        first = next(results)
        holders = next(on for key, on in runner.client.who_has().items() if key.startswith("asanyarray"))
        os.kill(runner.client.run(os.getpid)[holders[0]], signal.SIGKILL)
        assert [first, *results] == list(range(30))
    assert shared.nbytes <= sum(sent) < 1.1 * shared.nbytes


def test_arrays_made_for_one_task_each_are_not_confused(cluster):
    with connect(cluster.scheduler_address) as runner:
        tasks = (partial(np.mean, np.full(50_000, float(number))) for number in range(20))
        assert list(runner.run(tasks)) == list(range(20))


def test_tasks_get_the_memory_limit_and_may_use_the_runner(cluster):
    with connect(cluster.scheduler_address) as runner, limited_to(12345):
        nested = partial(lambda inner: list(inner.run([memory_budget] * 2)), runner)
        assert runner.collect([nested] * 4, "folds") == [[12345, 12345]] * 4


def test_another_version_is_refused(cluster, monkeypatch):
    monkeypatch.setattr("featsel.compute.cluster.__version__", "99")
    expected = r"the worker at .* has featsel \d.*; install featsel 99 there"
    with pytest.raises(FeatselError, match=expected), connect(cluster.scheduler_address):
        pass


def test_a_worker_without_featsel_is_named_and_left_alive(cli, cluster, samples):
    with distributed.Client(cluster.scheduler_address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=60)
        before = client.run(os.getpid)
        worker = min(before)
        hide = "import sys, featsel; sys.hidden = featsel; sys.modules['featsel'] = None"
        client.run(exec, hide, {}, workers=[worker])
        try:
            arguments = ("rsr", "select", samples / "wine.h5", "-k", 2)
            result = cli(*arguments, "--scheduler", cluster.scheduler_address, status=1)
        finally:
            client.run(exec, "import sys; sys.modules['featsel'] = sys.hidden", {}, workers=[worker])
        assert result.stderr.startswith(f"featsel: error: the worker at {worker} cannot import featsel;")
        assert (result.stderr.count("\n"), client.run(os.getpid)) == (1, before)


DOOMED_CLUSTER = """
import sys, distributed
cluster = distributed.LocalCluster(
    n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", scheduler_port=0,
    dashboard_address="127.0.0.1:0", silence_logs=50,
)
print(cluster.scheduler_address, flush=True)
sys.stdin.read()
"""


@pytest.fixture
def doomed():
    """A cluster's one process, and its address."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", DOOMED_CLUSTER], **pipes) as process:
        yield process, process.stdout.readline().strip()


def test_a_lost_scheduler_is_named_while_waiting_and_afterwards(doomed):
    process, address = doomed
    with connect(address) as runner:
        for task in (partial(os.kill, process.pid, signal.SIGKILL), time.time):
            with pytest.raises(FeatselError, match=f"^lost the connection .* at {address}$"):
                list(runner.run([task]))


def test_a_lost_scheduler_is_one_line(doomed, spawn, tmp_path):
    process, address = doomed
    np.save(tmp_path / "data.npy", correlated(2000, 200))
    run = spawn("rsr", "select", "data.npy", "-k", 20, "--memory", "4M", "--scheduler", address, text=True)
    assert "2,000 samples" in run.stderr.readline()
    process.kill()
    expected = f"featsel: error: lost the connection to the Dask scheduler at {address}\n"
    assert (run.communicate(timeout=60), run.returncode) == (("", expected), 1)
