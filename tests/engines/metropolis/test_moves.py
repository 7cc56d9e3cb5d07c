"""Started from the target, every move must leave the walkers so distributed, and must move them."""

import pkgutil
from dataclasses import dataclass
from importlib import import_module

import numpy as np
import pytest
from scipy import stats

from bayescheck.engines.metropolis import moves
from bayescheck.engines.metropolis.history import History
from bayescheck.engines.metropolis.mixture import fit_mixture
from bayescheck.engines.metropolis.step import FullConditional, Move, State, metropolis_step

WALKERS, CHANCES = 20_000, np.array([0.6, 0.3, 0.1])
FILES = [import_module(f"{moves.__name__}.{each.name}") for each in pkgutil.iter_modules(moves.__path__)]
MOVES = [
    x
    for file in FILES
    for x in vars(file).values()
    if getattr(x, "__module__", "") == file.__name__ and isinstance(x, type) and issubclass(x, Move)
]


@dataclass(frozen=True)
class Case:
    """Normal coordinates centred on a number that is held, plus on a finite site if there is one."""

    units: int
    reals: int
    sites: int
    most_components: int = 1

    def draw(self, rng, count):
        held, rank = rng.normal(size=count), rng.choice(3, (self.units, self.sites, count), p=CHANCES)
        reals = held + rank.sum(axis=1, keepdims=True) + rng.normal(size=(self.units, self.reals, count))
        return np.concatenate([reals, rank], axis=1), held

    def squares(self, x, held):
        return np.square(x[:, : self.reals] - held - x[:, self.reals :].sum(axis=1, keepdims=True)).sum(
            axis=1
        )

    def target(self, held, power):
        def log_p(x):
            return power * (
                np.log(CHANCES)[x[:, self.reals :].astype(int)].sum(axis=1) - self.squares(x, held) / 2
            )

        def gradient(x, precision):
            """A rough one: it knows nothing of `power`, nor of the site."""
            return (held - x[:, : self.reals]).astype(precision)

        return FullConditional(log_p, gradient)

    def misfitted(self, move):
        """Fitted to states unlike the target, so that the move needs its correction."""
        rng = np.random.default_rng(1)
        x, held = self.draw(rng, 4_000)
        x[:, : self.reals] = 1.3 * x[:, : self.reals] + 0.4 + 2 * (x[:, -1:] == 2)
        return move.fitted(
            History(x, np.full(self.sites, 3.0), rng, lambda: self.target(held, 1), self.most_components)
        )

    def p_value_after_steps(self, move, power=1.0):
        rng = np.random.default_rng(2)
        x, held = self.draw(rng, WALKERS)
        target = self.target(held, power)
        state, has_moved = State(x, target.log_p(x)), np.zeros((self.units, WALKERS), bool)
        for _ in range(9):
            state, _ = metropolis_step(state, move, target, rng)
            has_moved |= np.any(state.x != x, axis=1)
        assert has_moved.mean() > 0.5
        squares, ranks = self.squares(state.x, held), state.x[:, self.reals :].astype(int).ravel()
        return min(
            stats.kstest(squares.ravel(), stats.chi2(self.reals).cdf).pvalue,
            stats.chisquare(np.bincount(ranks), CHANCES * len(ranks)).pvalue if self.sites else 1,
            # Units that shared a proposal's scale would each be right, and yet depend on one another.
            stats.spearmanr(*squares).pvalue if self.units > 1 else 1,
        )


CASES = [Case(2, 1, 1), Case(2, 3, 1), Case(2, 3, 1, most_components=4), Case(1, 2, 0)]


def fits_of(move):
    found = [(case, fitted) for case in CASES if (fitted := case.misfitted(move)) is not None]
    assert found, "add a case that suits this move"
    return found


def test_each_file_holds_one_move():
    assert [move.__module__ for move in MOVES] == [file.__name__ for file in FILES]


@pytest.mark.parametrize("move", MOVES)
def test_the_target_is_left_as_it_is(move):
    for case, fitted in fits_of(move):
        assert case.p_value_after_steps(fitted) > 1e-5, case


@pytest.mark.parametrize("move", MOVES)
def test_a_wrong_target_is_noticed(move):
    case, fitted = fits_of(move)[-1]
    assert case.p_value_after_steps(fitted, power=0.7) < 1e-5


def test_a_fit_survives_coordinates_of_any_scale():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(1, 6, 6)) @ rng.normal(size=(1, 6, 500))
    scales = 10.0 ** np.array([-90, 90, 0, 60, -30, 30])[:, None]
    plain, scaled = (fit_mixture(states, np.empty(0), rng).log_q(states) for states in (x, x * scales))
    np.testing.assert_allclose(scaled + np.log(scales).sum(), plain, atol=1e-6)


@pytest.mark.parametrize("size", [1, 4])
def test_a_mixture_draws_from_its_own_density(size):
    rng = np.random.default_rng(1)
    mixture = fit_mixture(rng.normal(size=(1, size, 500)), np.empty(0), rng)
    shape = (mixture.roots @ mixture.roots.swapaxes(2, 3))[0, 0] * (1 - 1 / mixture.degrees)
    student = stats.multivariate_t(mixture.centres[0, 0, :, 0], shape, mixture.degrees)
    x = mixture.draw(50_000, rng)
    np.testing.assert_allclose(mixture.log_q(x)[0], student.logpdf(x[0].T), rtol=1e-9)
    assert stats.ks_2samp(student.logpdf(x[0].T), student.logpdf(student.rvs(50_000, rng))).pvalue > 1e-5
