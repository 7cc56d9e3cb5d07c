import numpy as np
import pytest
from scipy import stats

import bayescheck as bc
from tests.checks.correct_samplers import TARGETS, normal_means

SHAPE = (4, 5000)
COIN = TARGETS["coin"].spec


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def check(spec, draws, **options):
    return bc.check(bc.parse(spec), draws, seed=1, **options)


def causes(result):
    return [finding.cause for finding in result.findings]


def test_gaps_are_those_of_the_cdf(rng):
    theta = rng.beta(8, 4, SHAPE)
    (gaps,) = (gaps for gaps in check(COIN, {"theta": theta}).gaps if gaps.kind == "cdf")
    assert gaps.expected == pytest.approx(stats.beta(8, 4).cdf(gaps.points))
    assert gaps.found == pytest.approx(stats.ecdf(theta.ravel()).cdf.evaluate(gaps.points))
    assert gaps.error == pytest.approx(np.sqrt(gaps.expected * (1 - gaps.expected) / theta.size), rel=0.25)


@pytest.mark.parametrize("store", [lambda x: np.nextafter(x, 1), lambda x: np.nextafter(x, -1), np.float32])
def test_atoms_may_differ_in_their_last_digits(rng, store):
    spec = "model: |\n  k ~ Binomial(3, 0.4)\n  share = k / 3 - 1 / 3"
    k = rng.binomial(3, 0.4, SHAPE)
    assert check(spec, {"share": store(k / 3 - 1 / 3)}).verdict == "agree"
    assert check(spec, {"share": store(rng.binomial(3, 0.45, SHAPE) / 3 - 1 / 3)}).verdict == "disagree"


@pytest.mark.parametrize("store", [np.float64, np.float32, lambda x: np.round(x, 6)])
@pytest.mark.parametrize("heads", [0, 10])
def test_draws_may_round_to_the_edge(rng, store, heads):
    spec = f"data: {{heads: {heads}}}\nmodel: |\n  theta ~ Beta(0.01, 0.01)\n  heads ~ Binomial(10, theta)"
    assert check(spec, {"theta": store(rng.beta(heads + 0.01, 10.01 - heads, SHAPE))}).verdict == "agree"
    assert check(spec, {"theta": np.full(SHAPE, heads / 10)}).verdict != "agree"


def test_draws_rounded_to_two_decimals_agree(rng):
    assert check(COIN, {"theta": rng.beta(8, 4, (4, 50_000)).round(2)}).verdict == "agree"


@pytest.mark.parametrize(("h", "formula"), [("6e-34, 1e-35", "2 * h"), ("6, 0.1", "2e-34 * h")])
def test_tiny_units_hide_no_fault(rng, h, formula):
    spec = f"model: |\n  h ~ Normal({h})\n  twice = {formula}"
    assert check(spec, {"twice": rng.normal(12e-34, 2e-35, SHAPE)}).verdict == "agree"
    assert check(spec, {"twice": rng.normal(12e-34, 3e-35, SHAPE)}).verdict == "disagree"


def test_rounding_does_not_excuse_a_constant():
    spec = "data: {heads: 50000}\nmodel: |\n  theta ~ Beta(1, 1)\n  heads ~ Binomial(100000, theta)"
    result = check(spec, {"theta": np.full(SHAPE, 0.5)})
    assert (result.verdict, causes(result)[0]) == ("disagree", "stuck chain")


@pytest.mark.parametrize(("chance", "verdict"), [(1e-6, "agree"), (0.02, "inconclusive"), (0.3, "disagree")])
def test_a_constant_chain_is_a_rare_event_or_stuck(chance, verdict):
    assert check(f"model: x ~ Bernoulli({chance})", {"x": np.zeros(SHAPE, bool)}).verdict == verdict


def test_no_moments_are_needed(rng):
    draws = rng.standard_cauchy(SHAPE)
    assert check("model: x ~ Cauchy(0, 1)", {"x": draws}).verdict == "agree"
    assert causes(check("model: x ~ Cauchy(0, 1)", {"x": 1.3 * draws})) == ["too wide"]


@pytest.mark.parametrize("value", [np.nan, np.inf, 1.01])
def test_one_impossible_draw_disagrees(rng, value):
    theta = rng.beta(8, 4, SHAPE)
    theta[2, 77] = value
    result = check(COIN, {"theta": theta})
    assert (result.verdict, causes(result)) == ("disagree", ["impossible draws"])
    assert "1 of 20,000" in repr(result)


def test_a_derived_variable_may_be_undefined_in_some_draws(rng):
    spec = "model: |\n  x ~ Normal(1, 1)\n  root = sqrt(x)"
    x = rng.normal(1, 1, SHAPE)
    assert check(spec, {"root": np.sqrt(np.where(x > 0, x, np.nan))}).verdict == "agree"
    assert check(spec, {"root": np.sqrt(np.abs(x))}).verdict == "disagree"


def test_a_walk_that_skips_odd_numbers_disagrees(rng):
    """Its CDF is never more than 0.005 out."""
    draws = 2 * rng.integers(1, 101, (4, 50_000))
    assert check("model: n ~ DiscreteUniform(1, 200)", {"n": draws}).verdict != "agree"


def test_dependence_in_spread_alone_is_found(rng):
    spec = "model: |\n  v ~ Normal(0, 1)\n  x ~ Normal(0, exp(v))"
    v = rng.normal(size=SHAPE)
    x = rng.normal(0, np.exp(v))
    assert check(spec, {"v": v, "x": x}).verdict == "agree"
    assert causes(check(spec, {"v": v, "x": rng.permuted(x, axis=1)})) == ["wrong dependence"]


def test_dependence_that_no_pair_shows_is_found(rng):
    spec = """model: |
      a ~ Bernoulli(0.5)
      b ~ Bernoulli(0.5)
      c ~ Bernoulli(0.7 if a != b else 0.3)"""
    draws = dict(zip("abc", rng.integers(2, size=(3, *SHAPE)), strict=True))
    finding = check(spec, draws).findings[0]
    assert (finding.verdict, finding.cause, finding.variable) == (
        "disagree",
        "wrong dependence",
        "log density",
    )


def test_one_dependent_pair_among_many_is_found(rng):
    target = normal_means(41)
    draws = target.sample(rng, 5000, 0)
    noise = draws["mean"] - np.linspace(-1.5, 1.5, 41)
    draws["mean"][..., 20] = 0.3 * noise[..., 7] + np.sqrt(1 - 0.3**2) * noise[..., 20]
    (finding,) = check(target.spec, draws).findings
    assert finding.verdict == "disagree"
    assert "`mean[7]` is high and `mean[20]` is high" in finding.text


@pytest.mark.parametrize("shape", [(4,), (1, 5), (2, 2), (300, 3)])
def test_very_short_chains_are_inconclusive(rng, shape):
    draws = rng.normal(np.linspace(-1.5, 1.5, 21), np.sqrt(0.5), (*shape, 21))
    assert "Verdict: inconclusive" in repr(check(normal_means(21).spec, {"mean": draws}))


def test_a_state_of_probability_zero_disagrees(rng):
    spec = "model: |\n  a ~ Bernoulli(0.5)\n  b ~ Bernoulli(0.5)\n  require a != b"
    a = rng.integers(2, size=SHAPE)
    b = 1 - a
    assert check(spec, {"a": a, "b": b}).verdict == "agree"
    b[0, 0] = a[0, 0]
    assert causes(check(spec, {"a": a, "b": b}))[0] == "impossible draws"


def test_the_tolerance_decides_agreement_but_not_disagreement(rng):
    assert check(COIN, {"theta": rng.beta(8, 4, (4, 100))}, tolerance=0.15).verdict == "agree"
    assert check(COIN, {"theta": rng.beta(8, 4, SHAPE)}, tolerance=0.003).verdict == "inconclusive"
    assert check(COIN, {"theta": rng.beta(8, 5, SHAPE)}, tolerance=0.5).verdict == "disagree"
