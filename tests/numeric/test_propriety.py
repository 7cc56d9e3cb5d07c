"""Improper posteriors are refused, and their proper neighbours are not."""

from contextlib import nullcontext

import numpy as np
import pytest

import bayescheck as bc
from bayescheck.engines import solve
from bayescheck.model.preparation import prepare
from bayescheck.numeric.propriety import refuse_improper_posterior
from bayescheck.results.posterior import Settings

LOG_SD = "l ~ Flat(); mu ~ Flat(); m[g] ~ Normal(mu, exp(l)); y[g] ~ Normal(m, 1)"
LOGITS = "a[g] ~ Flat(); y[g] ~ Binomial(10, logit_p=a)"
RATES = "a[g] ~ Flat(); y[g] ~ Poisson(exp(a))"
LOGISTIC = "a ~ Flat(); b ~ Flat(); y[g] ~ Bernoulli(logit_p=a + b * x)"
SPREAD = "m ~ Flat(); s ~ Flat(); y[g] ~ Normal(m, {})"
HIERARCHIES = [
    f"mu ~ Flat(); tau ~ Flat(); require tau > 0; {levels}"
    for levels in (
        "m[g] ~ Normal(mu, tau); y[g] ~ Normal(m, 10)",
        "z[g] ~ Normal(0, 1); y[g] ~ Normal(mu + tau * z, 10)",
        "u[g] ~ Normal(0, tau); y[g] ~ Poisson(exp(mu + u))",
    )
]


def model(statements, y, x=None):
    lines = "".join(f"  {line.strip()}\n" for line in statements.split(";"))
    data = f'"y[g]": {y}' + (f', "x[g]": {x}' if x else "")
    return bc.parse(f"dims: {{k: 0..1}}\ndata: {{{data}}}\nmodel: |\n{lines}")


@pytest.mark.parametrize(
    ("statements", "y", "x", "words"),
    [
        (LOG_SD, [8, -7, 9, -12, 500], None, "`l` falls"),
        (LOG_SD.replace("exp(l)", "tau=10 ** l"), [8, -7, 9, -12], None, "`l` grows"),
        (f"{LOG_SD}; require l < 10", [8, -7, 9], None, "`l` falls"),
        ("l ~ Flat(); p[g] ~ Beta(mu=0.3, nu=exp(l)); y[g] ~ Binomial(60, p)", [1, 50], None, "`l` grows"),
        (LOGITS, [3, 0, 5], None, "`a[1]` falls"),
        (LOGITS, [3, 5, 10], None, "`a[2]` grows"),
        (LOGITS, "[3, NA, 4]", None, "`a[1]`"),
        (RATES, [3, 0], None, "`a[1]` falls"),
        ("a[g] ~ Flat(); y[g] ~ Binomial(10000, 0.05 + 0.9 * invlogit(a))", [3000, 5000], None, "`a["),
        (
            "a ~ Flat(); z[g] ~ Bernoulli(logit_p=a); y[g] ~ Bernoulli(0.1 + 0.8 * z)",
            [0, 1] * 40,
            None,
            "`a`",
        ),
        ("m[k] ~ Flat(); z[g] ~ Categorical(over=k); y[g] ~ Normal(m[z], 1)", [0, 50] * 40, None, "`m["),
        (LOGISTIC, [0, 0, 1, 1], [101, 102, 103, 104], "separation"),
        (LOGISTIC, [0, 0, 1, 1], [1.1, 2.3, 2.3, 4], "separation"),
        ("c ~ Flat(); a[k] ~ Flat(); y[g] ~ Poisson(exp(c + a[x]))", [3, 4, 5], [0, 0, 1], "`c`, `a[0]`"),
        ("a ~ Flat(); b ~ Flat(); y[g] ~ Normal(a * b, 1)", [3, 4], None, "grows"),
        ("s ~ Flat(); y[g] ~ Uniform(0, s)", [100], None, "`s` grows"),
        (SPREAD.format("s"), [1, 2], None, "`s` grows"),
        (SPREAD.format("exp(s)"), [1], None, "`s` grows"),
        (SPREAD.format("sqrt(s)"), [1, 2, 4], None, "`s` grows"),
        (
            "m[k] ~ Flat(); s[k] ~ Flat(); y[g] ~ Normal(m[x], s[x])",
            [3, 4, 5, 6, 9],
            [0, 0, 0, 1, 1],
            "`s[1]`",
        ),
        *((statements, [28, 8], None, "`tau` grows") for statements in HIERARCHIES),
    ],
)
def test_an_improper_posterior_is_refused(statements, y, x, words):
    with pytest.raises(bc.BadInput, match=r"improper.*a proper prior in place of Flat") as refusal:
        solve(model(statements, y, x), "metropolis", Settings(seed=1))
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("statements", "y", "x"),
    [
        (f"{LOG_SD}; require l > -1000", [8, -7, 9], None),
        (f"{LOG_SD}; x[g] ~ Normal(l, 1e7)", [8, -7, 9], [0, 0, 0]),
        (LOGITS, [3, 1, 9], None),
        (RATES, [3, 1], None),
        ("m ~ Flat(); z[g] ~ Bernoulli(0.1); y[g] ~ Normal(m, 10 if z else 1)", [1, 2, 30], None),
        (LOGISTIC, [0, 1, 0, 1], [1, 2, 2.0001, 4]),
        (LOGISTIC.replace("b ~ Flat()", "b ~ Cauchy(0, 2.5)"), [0, 0, 1, 1], [1, 2, 3, 4]),
        (f"{LOGISTIC}; require b < 1e6", [0, 0, 1, 1], [1, 2, 3, 4]),
        (
            "a[k] ~ Flat(); b ~ Flat(); c ~ Flat(); y[g] ~ Cauchy(a[0] + a[1] * x + b * x**2 + c * x**3, 1)",
            [3, 4, 5, 6, 7],
            [2001, 2002, 2003, 2004, 2005],
        ),
        ("a ~ Flat(); b ~ Flat(); y[g] ~ Normal(a * (1 + b * x), 1); require a > 1", [3, 4], [0, 1]),
        ("s ~ Flat(); y[g] ~ Uniform(0, s)", [1, 200], None),
        ("s ~ Flat(); y[g] ~ Uniform(s - 1e6, s + 1e6)", [1], None),
        ("s ~ Flat(); y[g] ~ Cauchy(s, 1)", [1], None),
        (SPREAD.format("s"), [1e12, 2e12, 4e12], None),
        (SPREAD.format("exp(s)"), [1e-20, 2e-20], None),
        (SPREAD.format("sqrt(s)"), [1, 2, 4, 6], None),
        *((statements, [28, 8, 3], None) for statements in HIERARCHIES),
        *((s.replace("mu ~ Flat()", "mu ~ Normal(0, 5)"), [28, 8], None) for s in HIERARCHIES),
    ],
)
def test_a_proper_posterior_is_not(statements, y, x):
    assert refuse_improper_posterior(prepare(model(statements, y, x))) is None


def test_one_row_among_thousands_undoes_separation():
    x = np.linspace(-1, 1, 3001)
    y = (x > 0.3).astype(int)
    separated = model(LOGISTIC, [0], [0]).with_data(x=x, y=y)
    with pytest.raises(bc.BadInput, match="separation"):
        refuse_improper_posterior(prepare(separated))
    y[1234] = 1
    refuse_improper_posterior(prepare(separated.with_data(y=y)))


def test_an_update_leaves_out_the_steps_that_have_too_little_data():
    result = bc.update(model("a ~ Flat(); y[g] ~ Bernoulli(logit_p=a)", [1, 1, 0]), seed=1)
    assert result.steps == (3,)
    assert result.stages[0].variables["a"]["mean"] == pytest.approx(1, abs=1e-3)  # digamma(2) - digamma(1)


@pytest.mark.parametrize(
    ("statements", "y", "is_proper"),
    [
        ("m ~ Flat(); s ~ HalfFlat(); y[g] ~ Normal(m, s)", [1, 2], False),
        ("m ~ Flat(); s ~ HalfFlat(); y[g] ~ Normal(m, s)", [1, 2, 4], True),
        ("a ~ HalfFlat(); b ~ HalfFlat(); y[g] ~ Normal(a - b, 1)", [1, 2], False),
        ("a ~ HalfFlat(); b ~ Flat(); y[g] ~ Normal(a + b, 1)", [1, 2], False),
        ("a ~ HalfFlat(); b ~ HalfFlat(); y[g] ~ Normal(a + b, 1)", [1, 2], True),
        ("a ~ HalfFlat(); y[g] ~ Bernoulli(logit_p=a)", [1, 1], False),
        ("a ~ HalfFlat(); y[g] ~ Bernoulli(logit_p=a)", [0, 0], True),
    ],
)
def test_a_half_flat_prior_runs_off_on_one_side_only(statements, y, is_proper):
    with nullcontext() if is_proper else pytest.raises(bc.BadInput, match="improper"):
        refuse_improper_posterior(prepare(model(statements, y)))
