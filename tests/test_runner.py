import os
import socket

import pytest

from bayescheck import runner
from bayescheck.errors import BadInput
from bayescheck.runner import Failure, run_tasks, task_seed
from tests.cluster import loopback_cluster


def tasks():
    """Local functions, which travel by value to workers that cannot import this file."""

    def reciprocal(item, seed):
        return 1 / item, seed

    def fatal_at_three(item, seed):
        return os._exit(1) if item == 3 else item

    def fatal_once(marker, seed):
        if marker is not None and not marker.exists():
            marker.touch()
            os._exit(1)
        return seed

    return reciprocal, fatal_at_three, fatal_once


reciprocal, fatal_at_three, fatal_once = tasks()


@pytest.fixture(params=["here", "cores", "cluster"])
def split(request):
    if request.param == "cluster":
        return {"scheduler": request.getfixturevalue("scheduler")}
    return {"jobs": 1 if request.param == "here" else 2}


@pytest.fixture(scope="module")
def scheduler():
    with loopback_cluster() as address:
        yield address


def test_results_and_seeds_do_not_depend_on_the_split(split):
    shares = []
    first, failed, last = run_tasks(reciprocal, [1, 0, 4], seed=7, progress=shares.append, **split)
    assert (first, last) == ((1, task_seed(7, 0)), (0.25, task_seed(7, 2)))
    assert str(failed) == "ZeroDivisionError: division by zero"
    assert shares == [1 / 3, 2 / 3, 1]


def test_seeds_differ_between_runs_and_tasks():
    assert len({task_seed(seed, key) for seed in range(50) for key in [*range(50), "a"]}) == 50 * 51


def test_a_task_that_kills_its_process_loses_only_itself():
    results = run_tasks(fatal_at_three, range(6), seed=1, jobs=2)
    assert [None if isinstance(result, Failure) else result for result in results] == [0, 1, 2, None, 4, 5]


def test_a_worker_that_dies_part_way_loses_nothing(scheduler, tmp_path):
    items = [*[None] * 5, tmp_path / "died", *[None] * 5]
    assert run_tasks(fatal_once, items, seed=1, scheduler=scheduler) == [task_seed(1, n) for n in range(11)]
    assert (tmp_path / "died").exists()


def test_a_scheduler_that_is_not_there(monkeypatch):
    monkeypatch.setattr(runner, "CONNECTION_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(BadInput, match="cannot reach a Dask scheduler"):
            run_tasks(reciprocal, [1], seed=1, scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")


def test_a_scheduler_without_workers(monkeypatch):
    monkeypatch.setattr(runner, "WORKER_SECONDS", 0.2)
    with loopback_cluster(workers=0) as address, pytest.raises(BadInput, match="has no workers"):
        run_tasks(reciprocal, [1], seed=1, scheduler=address)


def test_no_jobs():
    with pytest.raises(BadInput, match="`jobs` is 0"):
        run_tasks(reciprocal, [1], seed=1, jobs=0)
