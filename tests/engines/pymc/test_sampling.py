"""Whole runs of the samplers, against closed forms. A structure costs a compilation, so some serve twice."""

import logging
from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numba.core import event
from pytensor.compile.ops import wrap_py
from pytensor.raise_op import Assert
from scipy import integrate, special, stats

import bayescheck as bc
from bayescheck.engines.pymc import solve
from bayescheck.engines.pymc.marginalisation import planning
from bayescheck.engines.pymc.modes import pilots, search, tempering
from bayescheck.engines.pymc.sampling import nuts, running
from bayescheck.engines.pymc.target import Target
from bayescheck.engines.pymc.translation import compiling, tensors
from bayescheck.engines.pymc.translation.supports import with_own_supports
from bayescheck.model.preparation import prepare
from bayescheck.results.posterior import Settings
from tests.specs import assert_mean, fitted, model_of

ESS = 1_500
FLIPS = "theta ~ Beta(a, b)\nflip[i] ~ Bernoulli(theta)"
SQUARE = "x ~ Normal(centre, spread)\ny ~ Normal(x ** 2, 1)"


@pytest.fixture
def few_scouts(monkeypatch):
    """The step methods are slow, and these models have one mode."""
    monkeypatch.setattr(pilots, "MOST_PILOTS", pilots.FEWEST_PILOTS)


def solved(model, ess=ESS, **settings):
    fit = fitted(model, "pymc", ess=ess, **settings)
    return fit, fit.posterior.draws.values


def test_a_coin_is_right_and_silent(capfd, caplog, recwarn):
    with caplog.at_level(logging.DEBUG):
        fit, draws = solved(model_of(FLIPS, a=1, b=1, flip__i=[1, 1, 0]))
    assert_mean(fit, draws["theta"], 3 / 5)
    assert fit.posterior.diagnostics["min_ess"] >= ESS
    assert (capfd.readouterr(), caplog.records, recwarn.list) == (("", ""), [], [])


def test_new_data_of_any_length_compiles_nothing():
    solved(model_of(FLIPS, a=1, b=1, flip__i=[1, 1, 0]), ess=100)
    for flips in ([1], [0, 1, 1, 1] * 25_000):
        with event.install_recorder("numba:compile") as compilations:
            fit, draws = solved(model_of(FLIPS, a=2, b=3, flip__i=flips))
        assert not compilations.buffer
        assert_mean(fit, draws["theta"], (2 + sum(flips)) / (5 + len(flips)))


def test_a_seed_gives_the_same_draws_whatever_is_cached(monkeypatch):
    model = model_of(FLIPS + "\nnext ~ Bernoulli(theta)", a=1, b=1, flip__i=[1, 1, 0])
    solved(model.with_data(a=5), ess=100)
    cached, other = (solved(model, ess=100, seed=seed)[1] for seed in (7, 8))
    monkeypatch.setattr(compiling, "_cache", {})
    np.testing.assert_equal(solved(model, ess=100, seed=7)[1], cached)
    assert not np.array_equal(other["next"], cached["next"])


def test_a_seed_gives_the_same_draws_on_any_number_of_cores(monkeypatch, few_scouts):
    model = model_of(FLIPS, a=1, b=1, flip__i=[1, 1, 0])
    monkeypatch.setattr(nuts.joblib, "cpu_count", lambda: 1)
    in_turn = solved(model, ess=100)[1]
    monkeypatch.setattr(nuts.joblib, "cpu_count", lambda: 3)
    np.testing.assert_equal(solved(model, ess=100)[1], in_turn)


def test_mass_nearer_to_one_than_a_float_can_hold(few_scouts):
    fit, draws = solved(model_of(FLIPS, a=0.01, b=0.01, flip__i=[1] * 10), ess=500)
    assert_mean(fit, draws["theta"] > 0.99, stats.beta(10.01, 0.01).sf(0.99))
    assert_mean(fit, fit.posterior.draws.logits["theta"], special.digamma(10.01) - special.digamma(0.01))


def test_a_vague_gamma_with_no_events(few_scouts):
    counts = np.array([0, 3, 0])
    fit, _ = solved(model_of("rate[k] ~ Gamma(0.001, 0.001)\ny[k] ~ Poisson(2 * rate)", y__k=counts), ess=500)
    assert fit.posterior.diagnostics["sampler"].startswith("NUTS")
    assert_mean(fit, fit.posterior.draws.logs["rate"], special.digamma(counts + 0.001) - np.log(2.001))


def test_chains_are_thinned_to_what_memory_holds(monkeypatch, few_scouts):
    monkeypatch.setattr("bayescheck.engines.pymc.MOST_CELLS_DRAWN", 6_000)
    fit, draws = solved(model_of(FLIPS, a=1, b=1, flip__i=[1, 1, 0]), ess=10_000)
    theta = draws["theta"]
    assert 5_900 < len(theta) <= 6_000
    assert "only 2,500 effective draws" in fit.posterior.notes[0]
    assert_mean(fit, theta, 3 / 5)
    np.testing.assert_allclose(fit.posterior.draws.stats["lp"], 3 * np.log(theta) + 2 * np.log1p(-theta))


def test_a_spent_budget_is_flagged(monkeypatch):
    monkeypatch.setattr(running, "WORK", 1)
    monkeypatch.setattr(running, "FEWEST_EVALUATIONS", 30_000)
    fit, _ = solved(model_of(FLIPS, a=1, b=1, flip__i=[1, 0]), ess=10_000)
    assert "effective draws of `theta`" in fit.posterior.problems[0]


def test_a_wide_regression_is_charged_for_a_matrix_product_and_not_for_each_cell():
    rng = np.random.default_rng(1)
    statements = "b[k] ~ Normal(0, 1)\ny[i] ~ Normal(sum(x * b, k), 1)"
    model = model_of(statements, x__i__k=rng.normal(size=(500, 64)), y__i=rng.normal(size=500))
    target = Target(with_own_supports(prepare(model)), {})
    assert target.cost > 500 * 64
    assert 500 < target.work < 500 * 8


@pytest.mark.parametrize("centre", [0, 1.5])
def test_a_second_mode_gets_its_share_even_if_it_is_light(centre, few_scouts):
    fit, draws = solved(model_of(SQUARE, centre=centre, spread=2, y=25), ess=500)
    x = np.linspace(-8, 8, 20_001)
    weights = stats.norm.pdf(x, centre, 2) * stats.norm.pdf(25, x**2)
    assert_mean(fit, draws["x"] < 0, np.average(x < 0, weights=weights))
    assert_mean(fit, draws["x"] ** 2, np.average(x**2, weights=weights))


def test_modes_too_many_to_list_are_weighed_by_tempering_or_else_flagged(monkeypatch, few_scouts):
    monkeypatch.setattr(search, "MOST_MODES", 1)
    model = model_of(SQUARE, centre=0.1, spread=2, y=25)
    fit, draws = solved(model, ess=500)
    x = np.linspace(-8, 8, 20_001)
    weights = stats.norm.pdf(x, 0.1, 2) * stats.norm.pdf(25, x**2)
    assert_mean(fit, draws["x"] < 0, np.average(x < 0, weights=weights))
    monkeypatch.setattr(tempering, "WORK", 1)
    assert "separate modes of `x`" in solved(model, ess=500)[0].posterior.problems[0]


def test_a_mode_of_no_weight_is_passed_over():
    fit, draws = solved(model_of(SQUARE, centre=4, spread=1, y=25))
    x = np.linspace(-8, 8, 20_001)
    assert_mean(fit, draws["x"], np.average(x, weights=stats.norm.pdf(x, 4) * stats.norm.pdf(25, x**2)))


def test_a_wall_far_from_the_prior_is_found_and_biases_nothing():
    fit, draws = solved(model_of("top ~ Pareto(2, 1)\ny[i] ~ Uniform(0, top)", y__i=[300, 1200, 700]))
    assert_mean(fit, np.log(draws["top"] / 1200), 1 / 5)


def test_data_that_no_start_allows_is_named():
    with pytest.raises(bc.ImpossibleData, match="`y`"):
        solved(
            model_of(
                "a ~ Beta(2, 2)\nfine ~ Bernoulli(a)\ny ~ Uniform(a, a + 0.5)\nrequire a > 0.3", fine=1, y=0.2
            )
        )


def test_a_funnel_is_non_centred():
    fit, draws = solved(
        model_of(
            "v ~ Normal(0, 3)\nx[k] ~ Normal(0, exp(v / 2))\nrequire v < 99 + sum(x, k) * 0", {"k": "1..4"}
        )
    )
    assert "non-centred" in fit.posterior.notes[0]
    assert_mean(fit, draws["v"] < -4, stats.norm(0, 3).cdf(-4))


def test_a_funnel_that_is_slow_but_does_not_diverge_is_non_centred(monkeypatch, few_scouts):
    monkeypatch.setattr(running, "MOST_DIVERGING", 0.01)
    y = stats.norm.ppf((np.arange(20) + 0.5) / 20)
    model = model_of("s ~ HalfNormal(1)\nx[k] ~ Normal(0, s)\ny[k] ~ Normal(x, 1)", y__k=y)
    fit, draws = solved(model, ess=500)
    assert "non-centred" in fit.posterior.notes[0]
    s = np.linspace(0.0005, 5, 5_000)
    weights = stats.halfnorm.pdf(s) * stats.norm.pdf(y[:, None], 0, np.hypot(1, s)).prod(axis=0)
    assert_mean(fit, draws["s"] < 0.1, np.average(s < 0.1, weights=weights))


def test_a_few_divergences_get_smaller_steps_where_non_centring_fails(monkeypatch, few_scouts):
    true_chain = nuts.Nuts._chain

    def diverging(self, *arguments):
        chain = true_chain(self, *arguments)
        count = 50 if self.target.non_centred else self.target_accept == nuts.USUAL_ACCEPTANCE
        chain.stats["diverging"][:count] = True
        return chain

    monkeypatch.setattr(nuts.Nuts, "_chain", diverging)
    y = 4 * stats.norm.ppf((np.arange(20) + 0.5) / 20)
    model = model_of("s ~ HalfNormal(1)\nx[k] ~ Normal(0, s)\ny[k] ~ Normal(x, 1)", y__k=y)
    fit, draws = solved(model, ess=500)
    assert (fit.posterior.diagnostics["sampler"][-4:], fit.posterior.notes) == ("0.95", ())
    s = np.linspace(0.001, 10, 5_000)
    weights = stats.halfnorm.pdf(s) * stats.norm.pdf(y[:, None], 0, np.hypot(1, s)).prod(axis=0)
    assert_mean(fit, draws["s"], np.average(s, weights=weights))


def test_occupancy_is_summed_out_beside_a_continuous_unknown():
    y = np.array([0, 0, 0, 2, 1, 0, 3])
    fit, draws = solved(model_of("p ~ Beta(1, 1)\nz[s] ~ Bernoulli(0.6)\ny[s] ~ Binomial(4, z * p)", y__s=y))

    def integral(function):
        def density(p):
            return np.prod(0.6 * stats.binom.pmf(y, 4, p) + 0.4 * (y == 0))

        return integrate.quad(lambda p: function(p) * density(p), 0, 1)[0] / integrate.quad(density, 0, 1)[0]

    assert fit.posterior.diagnostics["sampler"].startswith("NUTS")
    assert_mean(fit, draws["p"], integral(lambda p: p))
    assert_mean(fit, draws["z"][0], integral(lambda p: 1 / (1 + 0.4 / (0.6 * (1 - p) ** 4))))
    assert draws["z"][y > 0].all()


def test_a_multinomial_too_large_to_sum_is_stepped(few_scouts):
    statements = "c[k] ~ Multinomial(400, [0.2, 0.3, 0.5])\ny ~ Binomial(c[0], 0.5)"
    fit, draws = solved(model_of(statements, {"k": [0, 1, 2]}, y=50), ess=500)
    assert "Metropolis" in fit.posterior.diagnostics["sampler"]
    assert_mean(fit, draws["c"], [50, 0, 0] + 350 * np.array([0.1, 0.3, 0.5]) / 0.9)


def test_a_fixed_sum_too_large_to_sum_does_not_freeze(monkeypatch, few_scouts):
    monkeypatch.setattr(planning, "MOST_CELLS", 10)
    odds = np.array([0.5, 1, 2, 4])
    fit, draws = solved(
        model_of("z[k] ~ Bernoulli(q)\nrequire sum(z, k) == 1", q__k=odds / (1 + odds)), ess=300
    )
    assert "Metropolis" in fit.posterior.diagnostics["sampler"]
    assert_mean(fit, draws["z"], odds / odds.sum())


def test_an_improper_posterior_is_flagged(monkeypatch):
    monkeypatch.setattr(running, "WORK", 1)
    monkeypatch.setattr(running, "FEWEST_EVALUATIONS", 30_000)
    # The engine by itself, since `fit` refuses this model before any engine runs.
    model = prepare(model_of("a ~ Flat()\nb ~ Flat()\ny ~ Normal(a + b, 1)", y=1))
    assert "Flat prior" in " ".join(solve(model, Settings(ess=ESS, seed=1)).problems)


def test_literals_are_folded_into_the_machine_code():
    """As inputs, they would make the slope of every square a call of `pow`."""
    position, y = pt.dvector(), tensors.shared(np.array([1.0, 2.0, 4.0]))
    function = compiling.compile_function([position], [-pt.square(y - position[0]).sum()])
    np.testing.assert_equal(function.args, ([1, 2, 4],))
    np.testing.assert_allclose(function(np.array([2.0]))[1], [2])


def test_a_chain_stops_at_its_allowance():
    model = with_own_supports(prepare(model_of(FLIPS, a=1, b=1, flip__i=[1, 1, 0])))
    sampler = nuts.Nuts(Target(model, {}), nuts.USUAL_ACCEPTANCE)
    whole, cut = (next(sampler.run([np.ones(1)], 1_000, n, np.random.default_rng(1))) for n in (10**6, 3_000))
    assert whole.evaluations > whole.stats["n_steps"].sum() + nuts.TUNING
    assert cut.evaluations == 3_000
    assert 4 < cut.positions.shape[1] < 1_000
    np.testing.assert_equal(cut.positions, whole.positions[:, : cut.positions.shape[1]])


def test_a_density_that_raises_gives_no_chain(capfd):
    x = pt.dvector()
    function = compiling.compile_function([x], [-pt.square(Assert()(x, x[0] < 1)).sum()])
    sampler = nuts.Nuts(SimpleNamespace(function=function, size=1, sampled=[]), nuts.USUAL_ACCEPTANCE)
    assert list(sampler.run([np.full(1, 0.1)], 1_000, 10**6, np.random.default_rng(1))) == [None]
    assert capfd.readouterr() == ("", "")


def test_a_shifted_wald_follows_a_shift_that_is_summed_out():
    fit, draws = solved(model_of("z ~ Bernoulli(0.5)\nx ~ Wald(1, 2, alpha=z)\ny ~ Normal(x, 1)", y=2))
    weights = [stats.invgauss(0.5, z, 2).expect(stats.norm(2).pdf) for z in (0, 1)]
    assert_mean(fit, draws["z"], weights[1] / sum(weights))


def test_a_requirement_without_a_gradient_is_declined():
    cube = wrap_py(itypes=[pt.dscalar], otypes=[pt.dscalar])(lambda x: np.asarray(x**3))
    with pm.Model() as model:
        pm.Potential("positive", pt.switch(cube(pm.Normal("x")) > 0, 0, -np.inf))
    with pytest.raises(bc.NotApplicable, match="no gradient"):
        solved(bc.from_pymc(model))
