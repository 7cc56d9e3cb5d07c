"""The Metropolis-Hastings step, for many walkers at once.

From x, propose y. Accept it with probability min(1, r), where

    r = p(y) q(x | y) / (p(x) q(y | x)),

and otherwise stay at x (Metropolis et al. 1953; Hastings 1970). For every move here, the ratio
q(x | y) / q(y | x) is q(x) / q(y) for some density q: the proposal itself if that ignores where the
walker is, and a constant if the move is symmetric.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from bayescheck.expressions import Array


class Move(Protocol):
    def propose(self, x: Array, rng: np.random.Generator) -> Array: ...

    def log_q(self, x: Array) -> Array | float:
        """log q(x); 0 for a symmetric move."""


class State(NamedTuple):
    """`x` has axes (lanes, coordinates, walkers), and the densities (lanes, walkers).

    Lanes are parts of the state that do not bear on one another, so each is accepted or rejected apart.
    """

    x: Array
    log_p: Array
    log_q: Array | float


def metropolis_step(
    current: State, move: Move, log_p: Callable[[Array], Array], rng: np.random.Generator
) -> tuple[State, Array]:
    """The next state, and which proposals were accepted."""
    y = move.propose(current.x, rng)
    proposed = State(y, log_p(y), move.log_q(y))
    log_ratio = (proposed.log_p + current.log_q) - (current.log_p + proposed.log_q)
    # Written this way round, a ratio that is NaN is a rejection.
    accepted = np.log(rng.random(log_ratio.shape)) < log_ratio
    return _choose(accepted, proposed, current), accepted


def _choose(accepted: Array, proposed: State, current: State) -> State:
    is_symmetric = isinstance(current.log_q, float)
    return State(
        np.where(accepted[:, None], proposed.x, current.x),
        np.where(accepted, proposed.log_p, current.log_p),
        0.0 if is_symmetric else np.where(accepted, proposed.log_q, current.log_q),
    )
