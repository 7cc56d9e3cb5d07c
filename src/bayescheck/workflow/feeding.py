"""Cut a model's own observations into batches."""

from collections.abc import Callable
from dataclasses import dataclass

from bayescheck.model import Model


@dataclass(frozen=True)
class Feed:
    labels: tuple[str, ...]
    """One for each batch."""
    after: Callable[[int], Model]
    """The model once it has seen this many batches."""
    notes: tuple[str, ...] = ()
