import os
import subprocess
import sys

import pytest

from featsel.compute.cores import THREAD_VARIABLES, share_cores, thread_count, usable_cores


@pytest.mark.parametrize(
    ("allowed", "environment", "threads"),
    [
        (8, {}, None),
        (3, {}, "3"),
        (8, {"MAKEFLAGS": "s -j4 --jobserver-auth=3,4"}, "2"),
        (4, {"MAKEFLAGS": "-j4"}, "1"),
        (8, {"MAKEFLAGS": " -j"}, "1"),
        (3, {"OMP_NUM_THREADS": "5"}, "5"),
    ],
)
def test_threads_are_a_share_of_the_allowed_cores(monkeypatch, allowed, environment, threads):
    monkeypatch.setattr(os, "environ", dict(environment))
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    monkeypatch.setattr("featsel.compute.cores.usable_cores", lambda: allowed)
    share_cores()
    assert os.environ.get("OMP_NUM_THREADS") == os.environ.get("VECLIB_MAXIMUM_THREADS") == threads


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/pod/job", {"pod/cpu.max": "20000 100000", "pod/job/cpu.max": "max 100000"}, 1),
        ("0::/", {"cpu.max": "6400000 100000"}, 8),
        ("3:cpu,cpuacct:/docker/a", {"cpu/cpu.cfs_quota_us": 150000, "cpu/cpu.cfs_period_us": 50000}, 3),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 8),
        ("", {}, 8),
    ],
)
def test_a_quota_of_cpu_time_narrows_the_allowed_cores(monkeypatch, tmp_path, groups, files, cores):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    limits = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert usable_cores(tmp_path) == cores


def test_accelerate_is_counted_by_its_variable(monkeypatch):
    monkeypatch.setattr("threadpoolctl.threadpool_info", list)
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", "3")
    assert thread_count() == 3


def test_the_threads_option_reaches_every_library(samples):
    code = f"""
import os, sys
from featsel.cli.main import featsel
featsel(["inspect", sys.argv[1], "--threads", "3"], standalone_mode=False)
print(*(os.environ[name] for name in {THREAD_VARIABLES}))
"""
    output = subprocess.check_output([sys.executable, "-c", code, samples / "wine.h5"], text=True)
    assert output.splitlines()[-1] == "3 3 3 3"
