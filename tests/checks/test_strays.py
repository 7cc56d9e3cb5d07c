"""Which draws of a failed sampler point to missed mass. Each posterior is known, and drawn from directly."""

import numpy as np
import pytest

from bayescheck.checks.findings.strays import missed_mass
from bayescheck.model.preparation import prepare
from bayescheck.results.draws import Draws
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import Posterior, Settings
from tests.specs import model_of

N = 8000
NORMAL = "x ~ Normal(0, 1000)\ny ~ Normal(x, 1)"


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def finding_for(statements, y, failed, others):
    model = model_of(statements, y=y)

    def fit(engine, values):
        draws = Draws(values, len(values["x"]), "chains")
        return Fit(model, prepare(model), Posterior(engine, draws), Settings(seed=1))

    return missed_mass(fit("pymc", failed), [fit("grid", others)])


def test_draws_where_the_density_is_negligible_point_nowhere(rng):
    assert finding_for(NORMAL, 0, {"x": rng.normal(30, 1, 500)}, {"x": rng.normal(size=N)}) is None


def test_nor_does_a_chain_that_is_stuck_in_the_bulk(rng):
    assert finding_for(NORMAL, 0, {"x": np.repeat([0.1, 2.5], 50)}, {"x": rng.normal(size=N)}) is None


def test_nor_do_sound_draws_where_half_of_all_draws_underflow(rng):
    failed, others = {"x": np.repeat([4e-22, 1e-200], 8)}, {"x": rng.gamma(0.001, 1, N)}
    assert finding_for("x ~ Gamma(0.001, 0.001)\ny ~ Poisson(x)", 0, failed, others) is None


def test_nor_do_heavy_tails(rng):
    failed, others = ({"x": rng.standard_cauchy(N)} for _ in range(2))
    assert finding_for("x ~ Flat()\ny ~ Cauchy(x, 1)", 0, failed, others) is None


@pytest.mark.parametrize("count", [4, 1000])
def test_a_mode_between_two_that_were_found(rng, count):
    others = {"x": rng.normal(rng.choice([-1, 1], N), 0.005)}
    failed = {"x": rng.normal(0, 0.01, count)}
    finding = finding_for("x ~ Normal(0, 10)\ny ~ Normal(x ** 3 - x, 0.01)", 0, failed, others)
    assert (finding.verdict, finding.variable) == ("inconclusive", "x")


def test_a_wide_mode_of_low_density(rng):
    # The prior's own mode has 94% of the mass, at under a ten-thousandth of the density of the narrow one.
    statements = "x ~ Normal(0, 1000)\ny ~ Bernoulli(1 if abs(x - 5000) < 0.001 else 0.00000000005)"
    others = {"x": rng.uniform(4999.999, 5000.001, N)}
    assert finding_for(statements, 1, {"x": rng.normal(0, 1000, 100)}, others)


def test_a_mode_that_is_far_only_on_the_log_scale(rng):
    statements = "x ~ LogNormal(-5, 10)\ny ~ Normal(abs(log(x) + 5), 1)"
    assert finding_for(statements, 7, {"x": rng.lognormal(-12, 1, 100)}, {"x": rng.lognormal(2, 1, N)})


def test_a_new_combination_of_familiar_values(rng):
    statements = (
        "x ~ Normal(0, 10)\nz ~ Normal(0, 10)\ny ~ Normal((x * x - 1) ** 2 + (z * z - 1) ** 2, 0.001)"
    )
    signs = rng.choice([-1, 1], N)
    x, z = rng.normal(signs, 0.01), rng.normal(signs, 0.01)
    assert "combine" in finding_for(statements, 0, {"x": x, "z": -z}, {"x": x, "z": z}).text


def test_draws_outside_our_support_are_not_dismissed_by_our_density(rng):
    failed, others = {"x": rng.normal(size=100)}, {"x": np.abs(rng.normal(size=N))}
    assert "density is zero" in finding_for("x ~ HalfNormal(100)\ny ~ Normal(x, 1)", 0, failed, others).text
