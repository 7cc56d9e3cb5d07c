"""The accept step, with proposals and uniforms fixed so that no statistics are needed."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from bayescheck.engines.metropolis import textbook
from bayescheck.engines.metropolis.step import FullConditional, Proposal, State, metropolis_step


def step(density_here, density_there, uniform, q_here=1.0, q_there=1.0):
    move = SimpleNamespace(
        propose=lambda current, target, rng: Proposal(current.x + 1, np.log(q_here / q_there))
    )
    rng = SimpleNamespace(random=lambda shape: np.full(shape, uniform))
    with np.errstate(all="ignore"):
        current = State(np.zeros((1, 1, 1)), np.log([[density_here]]))
        state, accepted = metropolis_step(
            current, move, FullConditional(lambda x: np.log([[density_there]])), rng
        )
    assert state.x.item() == accepted.item()
    assert np.exp(state.log_p.item()) == pytest.approx(density_there if accepted else density_here)
    return accepted.item()


def test_a_step_uphill_is_always_taken():
    assert step(0.2, 0.3, uniform=0.999)


def test_a_step_downhill_is_taken_with_the_ratio_as_its_chance():
    assert step(0.4, 0.1, uniform=0.249)
    assert not step(0.4, 0.1, uniform=0.251)


def test_a_likelier_proposal_is_discounted():
    assert step(0.4, 0.4, uniform=0.49, q_there=2)
    assert not step(0.4, 0.4, uniform=0.51, q_there=2)


@pytest.mark.parametrize("density", [0.0, np.nan])
def test_an_impossible_or_undefined_proposal_is_rejected(density):
    assert not step(0.4, density, uniform=1e-300)


def test_the_textbook_walk_draws_from_its_target():
    places, _ = textbook.metropolis(stats.gamma(3).logpdf, np.ones(4_000), 2.0, 200, np.random.default_rng(1))
    assert stats.kstest(places[-1], stats.gamma(3).cdf).pvalue > 1e-5


def test_the_textbook_is_short_and_stands_alone():
    source = Path(textbook.__file__).read_text(encoding="utf-8")
    assert len(source.splitlines()) < 90
    assert not re.search(r"(from|import) (bayescheck|\.)", source)
