"""--scheduler, on a real cluster of local processes."""

import json
import os
import signal
import socket
from dataclasses import replace

import numpy as np
import pytest

from featsel.compute.cluster import connect
from featsel.compute.memory import memory_limit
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
    ],
)
def test_a_cluster_does_the_work_and_gives_the_local_answer(cli, cluster, tmp_path, command):
    save_csv(tmp_path / "data.csv", *blobs(300, 10))
    local = json.loads(cli(*command, "data.csv", "--print", "json").stdout)
    tasks_before = cluster.scheduler.n_tasks
    remote = cli(*command, "data.csv", "--print", "json", "--scheduler", cluster.scheduler_address)
    assert cluster.scheduler.n_tasks > tasks_before
    key = "results" if "results" in local else "features"
    assert json.loads(remote.stdout)[key] == [pytest.approx(line) for line in local[key]]


def test_a_worker_killed_in_mid_run_changes_nothing(cluster, tmp_path):
    np.save(tmp_path / "tall.npy", correlated(20_000, 20))
    token = memory_limit.set(2**21)
    data = read_dataset(str(tmp_path / "tall.npy"), stream=True)
    memory_limit.reset(token)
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
