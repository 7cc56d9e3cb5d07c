"""The accept step, with proposals and uniforms fixed so that no statistics are needed."""

from types import SimpleNamespace

import numpy as np
import pytest

from bayescheck.engines.metropolis.step import State, metropolis_step


def step(density_here, density_there, uniform, q_here=1.0, q_there=1.0):
    move = SimpleNamespace(propose=lambda x, rng: x + 1, log_q=lambda x: np.log([[q_there]]))
    rng = SimpleNamespace(random=lambda shape: np.full(shape, uniform))
    with np.errstate(all="ignore"):
        current = State(np.zeros((1, 1, 1)), np.log([[density_here]]), np.log([[q_here]]))
        state, accepted = metropolis_step(current, move, lambda x: np.log([[density_there]]), rng)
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
