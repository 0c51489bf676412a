import os
import subprocess
import sys

import pytest

from featsel.compute.cores import THREAD_VARIABLES, share_cores, thread_count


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
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(allowed)), raising=False)
    share_cores()
    assert os.environ.get("OMP_NUM_THREADS") == os.environ.get("VECLIB_MAXIMUM_THREADS") == threads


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
