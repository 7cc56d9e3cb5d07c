"""Start a call now and collect its result later, in a second process where that is safe."""

import ctypes
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from bayescheck.errors import BayescheckError
from bayescheck.results.posterior import Progress
from bayescheck.runner import Failure

type Server = Callable[[Any, Progress], Any]
"""Answers a request, and reports its progress."""
type Start = Callable[[Any], Callable[[], Any]]
"""Takes a request, and gives the function that waits for the answer. One request is under way at a time."""

_POLL_SECONDS = 0.1


def can_fork() -> bool:
    """Forking costs no imports, but it is safe only on Linux, and before any thread has started."""
    return sys.platform == "linux" and threading.active_count() == 1


@contextmanager
def worker(serve: Server, progress: Progress, *, fork: bool) -> Iterator[Start]:
    """Without `fork`, the work is done here, once its answer is asked for."""
    if not fork:
        yield lambda request: partial(serve, request, progress)
        return
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    # The latest progress, in shared memory so that the worker never waits for it to be read.
    task, share = context.RawArray("c", 200), context.RawValue("d", 0)

    def report(name: str, done: float) -> None:
        task.value, share.value = name.encode()[: len(task) - 1], done
        _release_freed_memory()

    def wait() -> Any:
        while not ours.poll(_POLL_SECONDS):
            progress(task.value.decode(errors="ignore") or "starting", share.value)
        try:
            with open(ours.fileno(), "rb", closefd=False) as stream:
                answer = pickle.load(stream)
        except (EOFError, OSError, pickle.UnpicklingError):
            process.join()
            raise BayescheckError(f"its process died with status {process.exitcode}.") from None
        if isinstance(answer, BayescheckError):
            raise answer
        return answer

    def start(request: Any) -> Callable[[], Any]:
        with suppress(OSError):  # Waiting will tell that the process has died.
            ours.send(request)
        return wait

    process = context.Process(target=_answer_requests, args=(serve, report, theirs, ours))
    process.start()
    theirs.close()
    try:
        yield start
    finally:
        process.kill()
        process.join()
        ours.close()


def _answer_requests(serve: Server, report: Progress, pipe: Connection, other_end: Connection) -> None:
    other_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            request = pipe.recv()
            try:
                answer = serve(request, report)
            except BayescheckError as error:
                answer = error
            except Exception as error:  # Not every library's exception survives pickling.
                answer = BayescheckError(str(Failure(error)))
            # `send` would copy the draws on both sides, and they are most of the memory.
            with open(pipe.fileno(), "wb", closefd=False) as stream:
                pickle.dump(answer, stream, protocol=5)
            del answer


def _release_freed_memory() -> None:
    """glibc keeps what a step has freed, which is 100 MB after a round of chains on a large model."""
    with suppress(AttributeError):  # Other C libraries lack the function.
        ctypes.CDLL(None).malloc_trim(0)


def _end_with_parent() -> None:
    """A parent that is killed has no chance to stop its worker."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
