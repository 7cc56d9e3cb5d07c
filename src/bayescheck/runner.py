"""Run many independent tasks: here, on several cores, or on a Dask cluster, with the same results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import blake2b

from bayescheck.errors import BadInput, BayescheckError

_CONNECTION_SECONDS = 10


@dataclass(frozen=True)
class Failure:
    """The result of a task that raised."""

    error: Exception

    def __str__(self) -> str:
        if isinstance(self.error, BayescheckError):
            return str(self.error)
        return f"{type(self.error).__name__}: {self.error}"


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
    # In a tuple, large arguments travel with their task. Left bare, joblib would scatter them to one Dask
    # worker, and they would die with it.
    calls = [(task, item, task_seed(seed, position)) for position, item in enumerate(items)]
    results: list[Result | Failure] = []
    with _outcomes(calls, jobs, scheduler) as outcomes:
        for outcome in outcomes:
            results.append(outcome)
            progress(len(results) / len(calls))
    return results


def _attempt(call: tuple) -> object:
    task, item, seed = call
    try:
        return task(item, seed)
    except Exception as error:
        return Failure(error)


@contextmanager
def _outcomes(calls: list[tuple], jobs: int, scheduler: str | None) -> Iterator[Iterator]:
    if scheduler is None and (jobs == 1 or len(calls) < 2):
        yield map(_attempt, calls)
        return
    from joblib import Parallel, delayed, parallel_config

    work = (delayed(_attempt)(call) for call in calls)
    if scheduler is None:
        yield Parallel(jobs, return_as="generator")(work)
        return
    try:
        from distributed import Client
    except ImportError:
        raise BadInput("a scheduler needs Dask.", mend="Install bayescheck with its `dask` extra.") from None
    try:
        client = Client(scheduler, timeout=_CONNECTION_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot reach a Dask scheduler at `{scheduler}`: {error}.") from None
    with client, parallel_config(backend="dask", client=client):
        yield Parallel(-1, return_as="generator")(work)
