"""Guard the process-wide state that PyMC and PyTensor work with. Every way into the engine passes here."""

import atexit
import logging
import os
import shutil
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

_lock = threading.RLock()


@contextmanager
def isolated() -> Iterator[None]:
    """One thread at a time, with the libraries' logs and warnings off: the engine reports its own problems.

    A PyTensor function keeps its arguments in storage that all its callers share, and PyTensor's flags and
    the warning filters are global.
    """
    with _lock, warnings.catch_warnings(), np.errstate(all="ignore"):
        # Not those of deprecation, which the tests must see.
        for category in (UserWarning, RuntimeWarning):
            warnings.simplefilter("ignore", category)
        if "pytensor" not in sys.modules:
            _provide_cache_directory()
        # PyMC sets its loggers' levels as it is imported, so only the global switch covers the first call.
        before = logging.root.manager.disable
        logging.disable(logging.CRITICAL)
        try:
            yield
        finally:
            logging.disable(before)


@contextmanager
def compiler_flags() -> Iterator[None]:
    """PyTensor's flags for whatever we compile. One `change_flags` object would not restore them if nested.

    With `cxx`, an operation with an inner graph, such as a truncated draw, spends a minute in the C++
    compiler. With fastmath, fresh code and cached code round differently, so a seed gives other draws.
    """
    import pytensor

    with pytensor.config.change_flags(cxx="", numba__fastmath=False):
        yield


def _provide_cache_directory() -> None:
    """PyTensor cannot be imported without one, and a container's home is often read-only."""
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    if os.name == "nt" or "base_compiledir" in flags:
        return
    try:
        usual = Path.home() / ".pytensor"
        usual.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=usual).close()
    except (OSError, RuntimeError):
        temporary = tempfile.mkdtemp(prefix="bayescheck-")
        atexit.register(shutil.rmtree, temporary, ignore_errors=True)
        os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={temporary},{flags}"
