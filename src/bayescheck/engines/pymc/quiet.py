"""Keep the libraries' logs and warnings off the terminal: the engine reports its own problems."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


@contextmanager
def quietly() -> Iterator[None]:
    # PyMC sets its loggers' levels as it is imported, so only the global switch covers the first call.
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    finally:
        logging.disable(before)
