"""One Metropolis-Hastings step, for many walkers at once. `textbook` explains the step itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from bayescheck.engines.metropolis.history import History
from bayescheck.engines.metropolis.textbook import accept
from bayescheck.graph import Array


class State(NamedTuple):
    """`x` has axes (units, coordinates, walkers): the real coordinates first, then the ranks of finite sites.

    Units are independent given all else, so each is accepted or rejected apart.
    """

    x: Array
    log_p: Array
    """The log density of each unit, (units, walkers)."""
    cache: Array | None = None
    """What the last move worked out at `x` and will need again, (units, any, walkers)."""


class FullConditional(NamedTuple):
    """The density of one block, with all other coordinates held."""

    log_p: Callable[[Array], Array]
    gradient: Callable[[Array, type], Array] | None = None
    """The slope of `log_p` by the real coordinates, in a given precision; None for several units."""


class Proposal(NamedTuple):
    x: Array
    log_ratio: Array | float = 0.0
    """log q(old | new) - log q(new | old), which is 0 for a symmetric move."""
    caches: tuple[Array, Array] | None = None
    """The `State.cache` for the old place, and that for the new."""


class Move(ABC):
    """A way to propose. Each is one file in `moves/`, where the tests find it."""

    @property
    def gradients(self) -> int:
        """How many gradients one proposal takes."""
        return 0

    @classmethod
    @abstractmethod
    def fitted(cls, past: History) -> Self | None:
        """The move, shaped by past states; None if it does not suit the block."""

    @abstractmethod
    def propose(self, current: State, target: FullConditional, rng: np.random.Generator) -> Proposal: ...


def metropolis_step(
    current: State, move: Move, target: FullConditional, rng: np.random.Generator
) -> tuple[State, Array]:
    """The next state, and which proposals were accepted."""
    y, log_ratio, caches = move.propose(current, target, rng)
    log_p = target.log_p(y)
    accepted = accept(log_p - current.log_p + log_ratio, rng)
    cache = None if caches is None else np.where(accepted[:, None], caches[1], caches[0])
    return State(
        np.where(accepted[:, None], y, current.x), np.where(accepted, log_p, current.log_p), cache
    ), accepted
