"""Started from the target, every move must leave the walkers so distributed, and must move them."""

import numpy as np
import pytest
from scipy import stats

from bayescheck.engines.metropolis.mixture import fit_mixture
from bayescheck.engines.metropolis.moves import Autoregression, DifferenceJump, RandomWalk, Redraw
from bayescheck.engines.metropolis.noise import normal, student
from bayescheck.engines.metropolis.step import State, metropolis_step

LANES, WALKERS = 2, 20_000
LEVELS, CHANCES = np.array([3.0]), np.array([0.6, 0.3, 0.1])


def draw_target(rng, reals, count=WALKERS):
    """A rank, and Normal coordinates centred on it."""
    rank = rng.choice(3, (LANES, 1, count), p=CHANCES)
    return np.concatenate([rank + rng.normal(size=(LANES, reals, count)), rank], axis=1)


def log_target(x):
    return np.log(CHANCES)[x[:, -1].astype(int)] - np.square(x[:, :-1] - x[:, -1:]).sum(axis=1) / 2


def misfit(rng, reals):
    """States unlike the target, so that a move fitted to them needs its correction."""
    x = draw_target(rng, reals, 4_000)
    x[:, :-1] = 1.3 * x[:, :-1] + 0.4 + 2 * (x[:, -1:] == 2)
    return x


def identity(reals):
    return np.broadcast_to(np.eye(reals), (LANES, reals, reals))


MOVES = {
    "walk": lambda rng, reals: RandomWalk(identity(reals)),
    "autoregression": lambda rng, reals: Autoregression(np.ones((1, 1, 1)), identity(reals), np.array(0.6)),
    "redraw": lambda rng, reals: Redraw(LEVELS),
    "jump": lambda rng, reals: DifferenceJump(misfit(rng, reals), LEVELS),
    "one component": lambda rng, reals: fit_mixture(misfit(rng, reals), LEVELS, rng),
    "mixture": lambda rng, reals: fit_mixture(misfit(rng, reals), LEVELS, rng, most_components=4),
}


def p_value_after_steps(move, rng, reals, log_p=log_target):
    x = draw_target(rng, reals)
    state = State(x, log_p(x), move.log_q(x))
    has_moved = np.zeros((LANES, WALKERS), bool)
    for _ in range(8):
        state, _ = metropolis_step(state, move, log_p, rng)
        has_moved |= np.any(state.x != x, axis=1)
    assert has_moved.mean() > 0.5
    squares = np.square(state.x[:, :-1] - state.x[:, -1:]).sum(axis=1)
    return min(
        stats.chisquare(np.bincount(state.x[:, -1].astype(int).ravel()), CHANCES * LANES * WALKERS).pvalue,
        stats.kstest(squares.ravel(), stats.chi2(reals).cdf).pvalue,
        # Lanes that shared a proposal's scale would each be right, and yet depend on one another.
        stats.spearmanr(*squares).pvalue,
    )


@pytest.mark.parametrize("reals", [1, 3])
@pytest.mark.parametrize("name", MOVES)
def test_the_target_is_left_as_it_is(name, reals):
    rng = np.random.default_rng(1)
    assert p_value_after_steps(MOVES[name](rng, reals), rng, reals) > 1e-5


@pytest.mark.parametrize("name", MOVES)
def test_a_wrong_target_is_noticed(name):
    rng = np.random.default_rng(1)
    assert p_value_after_steps(MOVES[name](rng, 3), rng, 3, lambda x: 0.8 * log_target(x)) < 1e-5


def test_a_fit_survives_coordinates_of_any_scale():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(1, 6, 6)) @ rng.normal(size=(1, 6, 500))
    scales = 10.0 ** np.array([-90, 90, 0, 60, -30, 30])[:, None]
    plain, scaled = (fit_mixture(states, np.empty(0), rng).log_q(states) for states in (x, x * scales))
    np.testing.assert_allclose(scaled + np.log(scales).sum(), plain, atol=1e-6)


def test_noise_has_its_distribution():
    rng = np.random.default_rng(1)
    assert stats.kstest(normal(rng, (3, 33_333)).ravel(), "norm").pvalue > 1e-5
    for size in (1, 4):
        scaled = np.square(student(rng, 6, (size, 100_000))).sum(axis=0) * 6 / size
        assert stats.kstest(scaled, stats.f(size, 6).cdf).pvalue > 1e-5
