"""Posteriors with a mode near the prior and another near the data, against quadrature."""

import numpy as np
import pytest
from scipy import special

from bayescheck.engines.metropolis import sampler
from bayescheck.engines.metropolis.modes.jumps import _log_spread
from bayescheck.engines.metropolis.modes.search import may_conflict
from bayescheck.model.preparation import prepare
from studies import far_modes
from tests.specs import assert_mean, fitted, model_of

GROUPS = "m[g] ~ Normal(0, 1)\ns[g] ~ HalfCauchy(1)\ny[g, i] ~ Normal(m, s)"
NOISE = 0.3 * special.ndtri((np.arange(25) + 0.5) / 25)
TIE = 13.7
"""About the distance at which readings with this noise leave both modes the same mass."""


def groups_at(distances):
    y = np.add.outer(distances, NOISE)
    return fitted(model_of(GROUPS, y__g__i=y), "metropolis", ess=1_000), [
        far_modes.normal_mean(row, 1) for row in y
    ]


@pytest.mark.parametrize("kind", ["regression", "log_normal", "switch", "robust_regression", "student"])
def test_each_kind_of_far_mode(kind):
    kinds = [kind.__name__ for kind in far_modes.KINDS]
    case = far_modes.random_case(len(kinds) + kinds.index(kind))
    assert far_modes.outcome_of(case, "metropolis", seed=1) == ("right", "", True)


def test_each_cell_of_a_plate_gives_its_modes_their_shares():
    distances = np.tile([0, 11, TIE, -TIE, 17], 12)
    fit, truths = groups_at(distances)
    below = fit.posterior.draws.values["m"] < distances[:, None] / 2
    assert_mean(fit, below[distances != 0][1::4], truths[2].cdf(TIE / 2))
    assert not below[1::5].any()
    assert below[4::5].all()


def test_modes_are_reported_with_their_shares_and_the_evidence_counts_both():
    fit, truths = groups_at(np.array([0, TIE]))
    posterior = fit.posterior
    near, far = sorted(posterior.modes, key=lambda mode: mode.box["m"][0][1])
    assert near.share == pytest.approx(truths[1].cdf(TIE / 2), abs=0.05)
    assert near.share + far.share == pytest.approx(1, abs=0.02)
    low, high = far.box["m"]
    assert (low[0], high[0]) == (-np.inf, np.inf)
    assert TIE - 1 < low[1] < TIE < high[1] < TIE + 1
    truth = far_modes.evidence_of(*truths)
    assert posterior.log_evidence == pytest.approx(truth, abs=5 * posterior.evidence_error)


def test_a_mode_with_mass_and_no_draws_is_a_problem(monkeypatch):
    weigh_modes = sampler.weigh_modes

    def without_the_far_draws(space, jumps, draws, rng):
        is_near = draws["m'"][1] < TIE / 2
        return weigh_modes(space, jumps, {name: x[..., is_near] for name, x in draws.items()}, rng)

    monkeypatch.setattr(sampler, "weigh_modes", without_the_far_draws)
    posterior = groups_at(np.array([0, TIE]))[0].posterior
    assert "but no draws" in posterior.problems[0]
    assert posterior.log_evidence is None


@pytest.mark.parametrize("effects", ["t[g] ~ Normal(m, tau)", "z[g] ~ Normal(0, 1)\nt[g] = m + tau * z"])
@pytest.mark.parametrize("distance", [10, 30])
def test_a_hierarchy_far_from_its_prior(effects, distance):
    y = distance + 0.5 * special.ndtri((np.arange(40) + 0.5) / 40)
    model = model_of(f"m ~ Normal(0, 1)\ntau ~ HalfCauchy(1)\n{effects}\ny[g] ~ Normal(t, 0.3)", y__g=y)
    tau, log_masses = far_modes.scale_nodes(1)
    truth = far_modes.linear_model(np.ones((40, 1)), y, 1, np.hypot(tau, 0.3), log_masses)
    fit = fitted(model, "metropolis", ess=500)
    assert_mean(fit, fit.posterior.draws.values["m"], special.softmax(truth.log_weights) @ truth.centres)


def test_counts_under_bounded_priors_are_not_searched():
    assert not may_conflict(prepare(model_of("p ~ Beta(1, 1)\ny ~ Binomial(10, p)", y=7)))
    assert may_conflict(prepare(model_of("p ~ Beta(1, 1)\ny ~ Cauchy(p, 0.01)", y=0.7)))


def test_a_plain_walk_that_misses_the_mass_is_unreliable():
    y = 17 + np.tile(NOISE, 2)
    model = model_of("m ~ Normal(0, 1)\ns ~ HalfCauchy(1)\ny[i] ~ Normal(m, s)", y__i=y)
    assert far_modes.normal_mean(y, 1).cdf(10) < 1e-9
    assert "never reached" in fitted(model, "metropolis", jump=1.5, start=2, ess=200).posterior.problems[0]


def test_a_funnel_is_not_credited_with_the_volume_of_its_widest_part():
    log_tau = np.random.default_rng(1).normal(size=4_000)
    cells = np.exp(log_tau) * np.random.default_rng(2).normal(size=(150, 4_000))
    # Given tau, the entropy of a cell is log tau plus a constant.
    assert _log_spread(cells) == pytest.approx(150 * log_tau.mean(), abs=2)


def test_the_neck_of_a_funnel_is_not_taken_for_a_mode(monkeypatch):
    monkeypatch.setattr(sampler, "seed_modes", lambda *_: pytest.fail("a second mode was found"))
    y = 1.2 * special.ndtri((np.arange(200) + 0.5) / 200)
    statements = """
        mu ~ Normal(0, 2)
        tau ~ HalfNormal(1)
        a[g] ~ Normal(mu, tau)
        y[g] ~ StudentT(8, a, sigma=0.5)
    """
    fit = fitted(model_of(statements, y__g=y), "metropolis", ess=500)
    assert_mean(fit, fit.posterior.draws.values["mu"], 0)


def test_a_mode_of_a_non_centred_hierarchy_that_has_no_maximum():
    assert far_modes.outcome_of(far_modes.random_case(75), "metropolis", seed=1)[0] == "right"
