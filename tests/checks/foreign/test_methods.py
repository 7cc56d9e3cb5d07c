"""Draws that are not (chain, draw) arrays of equal weight under the model's names."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.signal import lfilter

import bayescheck as bc
from tests.checks.correct_samplers import TARGETS

NORMAL = bc.parse("model: x ~ Normal(0, 1)")
TWO_NORMALS = TARGETS["two normals"]


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def check(draws, model=NORMAL, **options):
    return bc.check(model, draws, ess=4000, seed=1, **options)


def summary(result):
    return result.verdict, [finding.cause for finding in result.findings]


def chains(rng, count, length, autocorrelation):
    shocks = rng.standard_normal((count, length))
    shocks[:, 1:] *= np.sqrt(1 - autocorrelation**2)
    return lfilter([1], [1, -autocorrelation], shocks)


def named(x):
    return xr.Dataset({"x": (("chain", "draw"), x)})


@pytest.mark.parametrize(("form", "autocorrelation"), [(dict, 0), (dict, 0.6), (named, 0.6)])
def test_draws_by_chains_are_turned_and_their_warm_up_is_seen(rng, form, autocorrelation):
    x = chains(rng, 8, 10_000, autocorrelation)
    given = named if form is named else lambda x: {"x": x}
    result = check(given(x.T))
    assert (result.verdict, result.fits["yours"].posterior.draws.runs) == ("agree", 8)
    x[:, :5] += [9, 7, 5, 3, 1]
    assert "kept warm-up" in summary(check(given(x.T)))[1]


@pytest.mark.parametrize("autocorrelation", [0.9, -0.4])
def test_many_short_chains_stay_as_they_are(rng, autocorrelation):
    x = chains(rng, 8000, 10, autocorrelation)
    for draws in ({"x": x}, named(x)):
        result = check(draws)
        assert (result.verdict, result.fits["yours"].posterior.draws.runs) == ("agree", 8000)


def test_our_own_walkers_agree():
    model = bc.parse(TWO_NORMALS.spec)
    assert check(bc.fit(model, engine="metropolis", seed=2), model).verdict == "agree"


def test_turing_s_divergences_count(rng, tmp_path):
    table = pd.DataFrame({"iteration": range(20_000), "chain": 1, "x": rng.normal(size=20_000), "lp": 0.0})
    for errors, expected in ((0.0, ("agree", [])), (table.x > 2, ("inconclusive", ["divergences"]))):
        table.assign(numerical_error=errors).to_csv(tmp_path / "turing.csv", index=False)
        assert summary(check(tmp_path / "turing.csv")) == expected


def importance_sample(rng, count, sd):
    x = rng.normal(0.5, sd, count)
    return pd.DataFrame({"x": x, ".log_weight": stats.norm.logpdf(x) - stats.norm.logpdf(x, 0.5, sd)})


def test_weighted_draws_are_judged_with_their_weights(rng):
    table = importance_sample(rng, 60_000, sd=6)
    result = check(table)
    assert result.verdict == "agree"
    # The error of a self-normalised importance sampling estimate, by the delta method.
    weights, (gaps,) = np.exp(table[".log_weight"]), (gaps for gaps in result.gaps if gaps.kind == "cdf")
    error = np.sqrt(np.sum((weights * ((table.x <= gaps.points[0, 5]) - 0.5)) ** 2)) / weights.sum()
    assert 0.8 < gaps.error[0, 5] / error < 1.4
    assert (
        check(table.assign(x=rng.normal(size=60_000), **{".log_weight": lambda t: t.x})).verdict == "disagree"
    )


@pytest.mark.parametrize(
    ("name", "weights", "message"),
    [
        (".log_weight", np.arange(2000.0), "too uneven.*at most 2 "),
        (".log_weight", np.nan, "none NaN"),
        (".log_weight", "heavy", "a number for each draw"),
        ("weight", 0.5, "may hold the weights"),
    ],
)
def test_unusable_weights_are_refused(rng, name, weights, message):
    with pytest.raises(bc.BadInput, match=message):
        check(pd.DataFrame({"x": rng.normal(size=2000), name: weights}))


def cmdstan_file(tmp_path, method, table):
    path = tmp_path / "output.csv"
    path.write_text(f"# stan_version_major = 2\n# method = {method}\n{table.to_csv(index=False)}")
    return path


@pytest.mark.parametrize(
    ("method", "densities", "name"),
    [
        ("variational", ["lp__", "log_p__", "log_g__"], "ADVI"),
        ("laplace", ["log_p__", "log_q__"], "Laplace"),
        ("pathfinder", ["lp_approx__", "lp__", "path__"], "Pathfinder"),
    ],
)
def test_an_approximation_is_judged_as_one(rng, tmp_path, method, densities, name):
    table = pd.DataFrame(dict.fromkeys(densities, -1.0) | {"x": rng.normal(size=12_001)})
    table.loc[0, densities] = 0
    result = check(cmdstan_file(tmp_path, method, table))
    assert (result.verdict, result.fits["yours"].posterior.draws.count) == (
        "agree",
        12_001 - (name == "ADVI"),
    )
    result = check(table.assign(x=0.8 * table.x))
    assert summary(result) == ("disagree", ["approximation"])
    assert result.findings[0].text.startswith(f"Your {name} approximation is off")


def test_pathfinder_s_copies_are_no_new_evidence(rng):
    table = pd.DataFrame({"lp_approx__": -1.0, "lp__": -1.0, "x": rng.choice(rng.normal(size=500), 20_000)})
    assert summary(check(table)) == ("inconclusive", ["too few draws"])
    assert check(table[["x"]]).verdict == "disagree"


def test_generated_quantities_count_from_one(tmp_path):
    model = bc.parse("dims: {urn: [A, B, C]}\nmodel: picked ~ Categorical([0.5, 0.5, 0], over=urn)")
    table = pd.DataFrame({"picked": np.random.default_rng(1).integers(1, 3, 12_000)})
    assert check(cmdstan_file(tmp_path, "generate_quantities", table), model).verdict == "agree"


def test_an_optimiser_s_steps_are_refused(tmp_path):
    steps = pd.DataFrame({"lp__": -(0.8 ** np.arange(40)), "x": 0.9 ** np.arange(40)})
    for draws in (steps, cmdstan_file(tmp_path, "optimize", steps[-1:])):
        with pytest.raises(bc.BadInput, match=r"`optimize` method.*no draws"):
            check(draws)


def test_names_unmatched_on_both_sides_withhold_agreement(rng):
    model, draws = bc.parse(TWO_NORMALS.spec), TWO_NORMALS.sample(rng, 4000, 0)
    forgotten = {"a": draws["a"], "beta": draws["b"] + 1}
    assert summary(check(forgotten, model)) == ("inconclusive", ["unmatched names"])
    assert check(forgotten, model, names={"beta": "b"}).verdict == "disagree"
    assert check(forgotten, model, names={"beta": None}).verdict == "agree"
    assert check({"a": draws["a"], "log_lik": draws["b"]}, model).verdict == "agree"
    assert check(draws | {"b_raw": draws["b"]}, model).verdict == "agree"


@pytest.mark.parametrize("least", [0, np.finfo(np.float32).tiny])
def test_draws_that_underflow_are_not_blamed_for_ties(rng, least):
    model = bc.parse("model: |\n  a ~ Gamma(0.001, 1)\n  b ~ Gamma(0.001, 1)\nask:\n  - P(a > b)")
    draws = {name: np.maximum(rng.gamma(0.001, size=20_000), least) for name in "ab"}
    assert np.mean(draws["a"] > draws["b"]) < 0.4
    result = check(draws, model)
    assert result.verdict == "agree"
    assert not result.fits["yours"].posterior.answers
    assert check(draws | {"a": rng.gamma(0.002, size=20_000)}, model).verdict == "disagree"


def test_figures_that_do_not_exist_are_neither_shown_nor_compared(rng):
    model = bc.parse("model: x ~ Normal(0, 1)\nask: [P(log(x) < 0), E(1 / x), P(x > 6)]")
    result = check({"x": rng.normal(size=20_000)}, model)
    assert (result.verdict, [g.variable for g in result.gaps if g.kind == "answer"]) == (
        "agree",
        ["P(x > 6)"],
    )
    rows = [" ".join(line.split()) for line in repr(result).splitlines()]
    assert {"P(log(x) < 0) none none", "E(1 / x) none none"} <= set(rows)
    assert any(row.startswith("P(x > 6) 9.866e-10 < 0.000") for row in rows)
