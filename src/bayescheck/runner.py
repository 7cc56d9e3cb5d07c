"""Run many independent tasks: here, on several cores, or on a Dask cluster, with the same results."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from typing import Any

from bayescheck.errors import BadInput, BayescheckError

CONNECTION_SECONDS = 10
WORKER_SECONDS = 120


@dataclass(frozen=True)
class Failure:
    """The result of a task that raised."""

    error: Exception

    def __str__(self) -> str:
        if isinstance(self.error, BayescheckError):
            return str(self.error)
        return f"{type(self.error).__name__}: {' '.join(str(self.error).split())}"


def task_seed(seed: int, key: int | str) -> int:
    """The seed of one task, which depends on the run's seed and the task's key, and on nothing else."""
    return int.from_bytes(blake2b(f"{seed} {key}".encode(), digest_size=6).digest())


def run_tasks[Item, Result](
    task: Callable[[Item, int], Result],
    items: Sequence[Item],
    *,
    seed: int,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> list[Result | Failure]:
    """Call `task(item, task_seed(seed, position))` for each item, and return the results in order.

    `jobs` counts processes, with -1 for one on each core. `scheduler` is the address of a Dask cluster to use
    instead. Either way the task, the items and the results travel by pickle.
    """
    if jobs < 1 and jobs != -1:
        raise BadInput(f"`jobs` is {jobs}, but it must be 1 or more, or -1 for one on each core.")
    calls = [partial(task, item, task_seed(seed, position)) for position, item in enumerate(items)]
    if scheduler is not None:
        outcomes = _on_cluster(calls, scheduler)
    elif jobs == 1 or len(calls) < 2:
        outcomes = (_attempt(call) for call in calls)
    else:
        outcomes = _on_cores(calls, jobs)
    results: list[Result | Failure] = []
    with closing(outcomes):
        for outcome in outcomes:
            results.append(outcome)
            progress(len(results) / len(calls))
    return results


def _attempt[Result](call: Callable[[], Result]) -> Result | Failure:
    try:
        return call()
    except Exception as error:
        return Failure(error)


def _on_cores(calls: Sequence[Callable[[], Any]], jobs: int) -> Generator[Any, None, None]:
    from joblib import Parallel, delayed

    def run(some: Sequence[Callable[[], Any]]) -> Iterator[Any]:
        workers = jobs if jobs == -1 else min(jobs, len(calls))
        return iter(Parallel(workers, return_as="generator")(delayed(_attempt)(call) for call in some))

    done = 0
    while done < len(calls):
        try:
            for outcome in run(calls[done:]):
                done += 1
                yield outcome
        except Exception:
            # A process died, say for want of memory, and took the pool with it. Try the next task alone.
            try:
                (outcome,) = run(calls[done : done + 1])
            except Exception as error:
                outcome = Failure(error)
            done += 1
            yield outcome


def _on_cluster(calls: Sequence[Callable[[], Any]], scheduler: str) -> Generator[Any, None, None]:
    """Through Dask's own client, since joblib's backend never hears of a task that the cluster gave up."""
    try:
        from distributed import Client
    except ImportError:
        raise BadInput("a scheduler needs Dask.", hint="Install bayescheck with its `dask` extra.") from None
    try:
        client = Client(scheduler, timeout=CONNECTION_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot reach a Dask scheduler at `{scheduler}`: {error}.") from None
    with client:
        futures = client.map(_attempt, calls, pure=False)
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise BadInput(
                f"the Dask scheduler at `{scheduler}` has no workers.", hint="Start some."
            ) from None
        for future in futures:
            yield _attempt(future.result)
