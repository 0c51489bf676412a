import threading
from functools import partial

import pytest

from featsel.compute.memory import OverBudgetError, limited_to, memory_budget, require_memory
from featsel.compute.runner import Runner, ThreadRunner


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr("featsel.compute.runner.thread_count", lambda: 2)


@pytest.mark.parametrize("runner", [Runner(), ThreadRunner(task_bytes=1)])
def test_results_come_in_order_with_progress(runner):
    reports = []
    tasks = (partial(pow, number, 2) for number in range(20))
    results = runner.collect(tasks, "folds", lambda *report: reports.append(report))
    assert results == [number**2 for number in range(20)]
    assert reports == [("folds", done / 20, {}) for done in range(21)]


def test_tasks_run_together_and_share_the_memory():
    both = threading.Barrier(2, timeout=30)

    def task():
        both.wait()
        return memory_budget()

    with limited_to(1000):
        assert list(ThreadRunner(task_bytes=500).run([task] * 4)) == [500] * 4
        assert list(ThreadRunner(task_bytes=501).run([memory_budget] * 4)) == [1000] * 4


def test_a_task_over_its_share_runs_alone():
    def task(needed):
        require_memory(needed, "a fold")
        return memory_budget()

    runner = ThreadRunner(task_bytes=1)
    with limited_to(1000):
        assert list(runner.run(partial(task, size) for size in (1, 900, 1))) == [500, 1000, 500]
        with pytest.raises(OverBudgetError, match=r"1000\.0 B is allowed"):
            list(runner.run([partial(task, 2000)]))


def test_a_runner_inside_a_task_stays_on_its_thread():
    runner = ThreadRunner(task_bytes=1)

    def task():
        return set(runner.run([threading.get_ident] * 5)) == {threading.get_ident()}

    assert list(runner.run([task] * 5)) == [True] * 5


def test_a_failure_does_not_wait_for_the_other_tasks():
    release, finished = threading.Event(), []
    with pytest.raises(ZeroDivisionError):
        list(
            ThreadRunner(task_bytes=1).run([lambda: 1 / 0, *[lambda: finished.append(release.wait(30))] * 9])
        )
    assert not finished
    release.set()
