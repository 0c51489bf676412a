"""The default budget, under control groups and `ulimit -v`."""

import subprocess
import sys

import numpy as np
import pytest

from featsel.compute.memory import (
    OverBudgetError,
    free_in_cgroups,
    hold,
    limited_to,
    memory_budget,
    require_memory,
    strip_length,
)

V1, V2 = "sys/fs/cgroup/memory", "sys/fs/cgroup"
MACHINES = {
    "a v2 container": ("0::/", {f"{V2}/memory.max": 900, f"{V2}/memory.current": 100}, 800),
    "SLURM, where the job is limited and its step is looser": (
        "0::/slurm/job_7/step_0/task_0",
        {
            f"{V2}/slurm/memory.max": "max",
            f"{V2}/slurm/job_7/memory.max": 1000,
            f"{V2}/slurm/job_7/memory.current": 700,
            f"{V2}/slurm/job_7/step_0/memory.max": 600,
            f"{V2}/slurm/job_7/step_0/memory.current": 100,
            f"{V2}/slurm/job_7/step_0/task_0/memory.max": "max",
            f"{V2}/slurm/job_8/memory.max": 5,
        },
        300,
    ),
    "a group full of cached files": (
        "0::/job",
        {
            f"{V2}/job/memory.max": 1000,
            f"{V2}/job/memory.current": 990,
            f"{V2}/job/memory.stat": "anon 90\nactive_file 400\ninactive_file 500",
        },
        910,
    ),
    "nested v1": (
        "5:cpu,cpuacct:/other\n4:memory:/slurm/job\n0::/",
        {
            f"{V1}/memory.limit_in_bytes": 2**63 - 4096,
            f"{V1}/other/memory.limit_in_bytes": 5,
            f"{V1}/slurm/memory.limit_in_bytes": 500,
            f"{V1}/slurm/memory.usage_in_bytes": 300,
            f"{V1}/slurm/memory.stat": "inactive_file 1\ntotal_inactive_file 100",
        },
        300,
    ),
    "a v1 container, mounted at its own group": (
        "4:memory:/docker/abc",
        {f"{V1}/memory.limit_in_bytes": 500},
        500,
    ),
    "a group over its limit": ("0::/", {f"{V2}/memory.max": 10, f"{V2}/memory.current": 20}, 0),
    "no limit": ("0::/user", {f"{V2}/user/memory.max": "max"}, None),
}


@pytest.mark.parametrize("machine", MACHINES)
def test_the_tightest_group_less_its_use_is_what_is_free(tmp_path, machine):
    groups, files, free = MACHINES[machine]
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert min(free_in_cgroups(tmp_path), default=None) == free


def test_a_system_without_groups_has_no_limit(tmp_path):
    assert free_in_cgroups(tmp_path) == []


def test_the_budget_and_the_strips_follow_the_group(monkeypatch):
    monkeypatch.setattr("featsel.compute.memory.free_in_cgroups", lambda: [10**9, 10**6])
    assert memory_budget() == 800_000
    assert strip_length(1000, most_bytes=2**30) == 100


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
def test_the_whole_budget_can_be_allocated_under_ulimit():
    code = """
import resource, numpy, psutil
from featsel.compute.memory import memory_budget
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 200 * 2**20,) * 2)
print(numpy.empty(memory_budget(), "u1").size / 2**20)
"""
    assert 140 < float(subprocess.check_output([sys.executable, "-c", code])) <= 160


def test_an_array_counts_once_while_it_lives_and_tasks_share_it():
    with limited_to(1000):
        x = np.zeros(50)
        hold(x, x[:10])
        assert memory_budget() == 600
        with limited_to(500):
            assert memory_budget() == 300
        with pytest.raises(OverBudgetError, match=r"needs 1001\.0 B of memory, and 1000\.0 B is allowed"):
            require_memory(601, "this")
        del x
        assert memory_budget() == 1000


def test_a_strip_shrinks_with_the_budget_but_is_never_empty():
    assert strip_length(1024, most_bytes=2**20) == 1024
    with limited_to(2**20):
        assert (strip_length(1024), strip_length(2**30)) == (128, 1)
