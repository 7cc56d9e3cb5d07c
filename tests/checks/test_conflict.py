import numpy as np
import pytest

import bayescheck as bc
from bayescheck.checks.findings.conflict import conflict_finding
from bayescheck.engines import solve
from bayescheck.results.posterior import Settings
from tests.specs import model_of

HEIGHTS = np.random.default_rng(1).normal(170, 10, 60)


def finding(statements, **data):
    return conflict_finding(solve(model_of(statements, **data), "auto", Settings(ess=400, seed=1)))


@pytest.mark.parametrize(
    ("statements", "data", "named"),
    [
        ("mu ~ Normal(0, 1)\ny[row] ~ Normal(mu, 10)", {"y__row": HEIGHTS}, "mu"),
        ("mu ~ Normal(0, 1)\ny ~ Normal(mu, 10)", {"y": 170}, "mu"),
        ("mu ~ Normal(0, 1)\ns ~ HalfCauchy(1)\ny[row] ~ Normal(mu, s)", {"y__row": HEIGHTS}, "mu"),
        ("mu ~ Normal(170, 20)\ns ~ Exponential(10)\ny[row] ~ Normal(mu, s)", {"y__row": HEIGHTS}, "s"),
        ("mu ~ Uniform(0, 2.5)\ny ~ Normal(mu, 10)", {"y": 170}, "mu"),
        ("p[arm] ~ Beta(2, 200)\nk[arm] ~ Binomial(1000, p)", {"k__arm": [12, 400]}, "p[1]"),
    ],
)
def test_a_slip_of_scale_is_named(statements, data, named):
    assert f"The prior of `{named}`" in finding(statements, **data).text


@pytest.mark.parametrize(
    ("statements", "data"),
    [
        ("p ~ Beta(1, 1)\nk ~ Binomial(1000000, p)", {"k": 0}),
        ("mu ~ Normal(0, 1e6)\ns ~ HalfNormal(1e6)\ny[row] ~ Normal(mu, s)", {"y__row": HEIGHTS}),
        ("tau ~ Gamma(0.001, 0.001)\ny[row] ~ Normal(170, tau=tau)", {"y__row": HEIGHTS}),
        ("mu ~ Normal(170, 20)\ny[row] ~ Normal(mu, 0.1)", {"y__row": HEIGHTS}),
    ],
)
def test_a_vague_prior_or_a_wrong_likelihood_is_no_conflict(statements, data):
    assert finding(statements, **data) is None


def test_fit_and_check_say_so_and_the_verdict_stands(caplog):
    model = model_of("mu ~ Normal(0, 1)\ny ~ Normal(mu, 1)", y=20)
    assert "far apart" in bc.fit(model, ess=400, seed=1).attrs["notes"]
    assert "`mu`" in caplog.text
    result = bc.check(model, engines=["exact", "grid"], seed=1)
    assert (result.verdict, [(x.cause, x.variable) for x in result.findings]) == (
        "agree",
        [("prior and data", "mu")],
    )
    assert "far apart" in repr(result).partition("Verdict")[2]
