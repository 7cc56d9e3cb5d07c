"""Series in the PyMC engine, against plain loops, lists of every path and SciPy's densities."""

import itertools

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit, logsumexp, softmax

import bayescheck as bc
from bayescheck.engines.pymc import log_density
from bayescheck.engines.pymc.isolation import isolated
from bayescheck.engines.pymc.marginalisation.markov import ForwardBackward
from bayescheck.engines.pymc.prediction.forward import predict
from bayescheck.engines.pymc.target import Target
from bayescheck.engines.pymc.translation.compiling import INTERPRETED, evaluate
from bayescheck.engines.pymc.translation.supports import with_own_supports
from bayescheck.engines.pymc.translation.tensors import shared
from bayescheck.model.preparation import prepare
from tests.specs import model_of

Y = np.array([0.3, 1.1, 0.6, -0.4, -1.2])
MOVES = np.array([[0.7, 0.3, 0], [0.2, 0.5, 0.3], [0.1, 0.3, 0.6]])
STATES = {"now": ["sun", "cloud", "rain"], "next": "now"}
CHAIN = "state[t] ~ Categorical(moves[state[t - 1], next] if t > 1 else [0.5, 0.3, 0.2], over=next)"


@pytest.fixture(autouse=True)
def _isolated():
    with isolated():
        yield


def series_of(statements, steps=5, dims=None, **data):
    return model_of(statements, {"t": f"1..{steps}", **(dims or {})}, **data)


def target_of(model, *non_centred):
    return Target(with_own_supports(prepare(model)), {}, frozenset(non_centred))


def assert_shares(drawn, expected):
    errors = np.sqrt(expected * (1 - expected) / drawn.shape[-1])
    assert np.all(abs(drawn.mean(axis=-1) - expected) <= 5 * errors + 1e-12)


def test_a_recursion_with_two_lags_for_each_group_and_each_draw():
    statements = """
        a ~ Normal(0, 1)
        m[g, t] = a * m[g, t - 1] + g * m[g, t - 2] + 1 if t > 2 else g
        y[g, t] ~ Normal(m, 1)
    """
    a, m = np.array([0.2, -0.7, 1]), np.ones((2, 5, 3)) * [[[1]], [[2]]]
    for t in range(2, 5):
        m[:, t] = a * m[:, t - 1] + [[1], [2]] * m[:, t - 2] + 1
    model = prepare(series_of(statements, dims={"g": "1..2"}, y__g__t=[Y, -Y]))
    expected = stats.norm.logpdf(np.array([Y, -Y])[..., None], m).sum(axis=(0, 1))
    np.testing.assert_allclose(log_density(model, {"a": a})["y"], expected)


def test_a_recursion_under_each_state_of_a_summed_unknown():
    statements = "k ~ DiscreteUniform(0, 2)\nm[t] = 0.1 * k + m[t - 1] if t > 1 else 0\ny[t] ~ Normal(m, 1)"
    logs = [stats.norm.logpdf(Y, 0.1 * k * np.arange(5)).sum() for k in range(3)]
    (total,) = target_of(series_of(statements, y__t=Y)).faults(np.empty((0, 1)))[1]
    assert total == pytest.approx(logsumexp(logs) - np.log(3))


def test_series_that_read_one_another_are_non_centred_together():
    statements = """
        u[t] ~ Normal(v[t - 1] if t > 1 else 1, 2)
        v[t] ~ Normal(0.5 * u, 3)
        y[t] ~ Normal(v, 1)
    """
    target, rng = target_of(series_of(statements, y__t=Y), "u", "v"), np.random.default_rng(1)
    positions, v = rng.normal(size=(10, 3)), [1]
    for first, second in zip(*(positions[target.coordinates[name]] for name in "uv"), strict=True):
        v.append(0.5 * (v[-1] + 2 * first) + 3 * second)
    expected = stats.norm.logpdf(positions).sum(axis=0) + stats.norm.logpdf(Y[:, None], v[1:]).sum(axis=0)
    np.testing.assert_allclose(target.faults(positions)[1], expected)
    np.testing.assert_allclose(target.positions_of(target.values_at(positions, rng), 3), positions)


def test_bounds_that_follow_the_past_leave_no_wall():
    model = series_of("x[t] ~ Uniform(0, x[t - 1] if t > 1 else 1)\ny[t] ~ Normal(x, 1)", y__t=Y)
    positions = np.random.default_rng(1).normal(size=(5, 3))
    # Each step's share of the last is uniform, so its logit is logistic.
    logs = stats.logistic.logpdf(positions) + stats.norm.logpdf(Y[:, None], expit(positions).cumprod(axis=0))
    np.testing.assert_allclose(target_of(model).faults(positions)[1], logs.sum(axis=0))


def test_missing_steps_whose_bounds_follow_the_past():
    model = series_of("y[t] ~ Uniform(0, y[t - 1] if t > 1 else 1)", 4, y__t=[0.8, None, None, 0.1])
    gaps = np.array([[0.5, 0.5], [0.2, 0.6]])
    target = target_of(model)
    positions = target.positions_of({"y": gaps}, 2)
    np.testing.assert_allclose(target.values_at(positions, np.random.default_rng(1))["y"], gaps)
    assert np.isfinite(target.faults(positions)[1]).tolist() == [True, False]


def test_a_chain_with_a_gap_a_switch_and_outliers_against_every_path():
    statements = f"""
        {CHAIN}
        strong ~ Bernoulli(0.4)
        odd[t] ~ Bernoulli(0.5 if state == "rain" else 0.1)
        y[t] ~ Normal((1 + strong) * level[state], 1 + odd)
    """
    y, level = np.where(np.arange(5) == 2, np.nan, Y), np.array([1, 0, -1])
    target = target_of(series_of(statements, dims=STATES, moves__now__next=MOVES, level__now=level, y__t=y))
    paths = np.array(list(itertools.product(range(3), repeat=5)))
    means, odd = np.multiply.outer([1, 2], level[paths]), np.where(paths == 2, 0.5, 0.1)
    fits = np.nanprod((1 - odd) * stats.norm.pdf(y, means) + odd * stats.norm.pdf(y, means, 2), axis=-1)
    prior = np.array([0.5, 0.3, 0.2])[paths[:, 0]] * MOVES[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    joint = [[0.6], [0.4]] * prior * fits
    assert [one.variable.name for one in target.summed if one.time] == ["state"]
    assert target.faults(np.empty((0, 1)))[1] == pytest.approx(np.log(joint.sum()))

    drawn, joint = target.draws_given(np.empty(0), 20_000, np.random.default_rng(1)), joint / joint.sum()
    assert_shares(drawn["strong"], joint[1].sum())
    for before, now in itertools.product(range(3), repeat=2):
        expected = joint.sum(axis=0) @ ((paths[:, :-1] == before) & (paths[:, 1:] == now))
        assert_shares((drawn["state"][:-1] == before) & (drawn["state"][1:] == now), expected)
    is_odd = odd * stats.norm.pdf(y, means, 2)
    is_odd = np.where(np.isnan(y), odd, is_odd / (is_odd + (1 - odd) * stats.norm.pdf(y, means)))
    assert_shares(drawn["odd"], np.einsum("sp,spt->t", joint, is_odd))


@pytest.mark.parametrize(("dims", "before"), [("site, t", "site, t - 1"), ("t, site", "t - 1, site")])
def test_a_chain_for_each_site(dims, before):
    statements = f"""
        z[{dims}] ~ Bernoulli((0.8 if z[{before}] else 0.3) if t > 1 else 0.5)
        y[site, t] ~ Bernoulli(0.6 * z)
    """
    y = np.array([[0, 1, 0, 0, 0], [0, 0, 0, 1, 1], [0, 0, 0, 0, 0]])
    target = target_of(series_of(statements, dims={"site": "1..3"}, y__site__t=y))
    paths, moves = np.array(list(itertools.product([0, 1], repeat=5))), np.array([[0.7, 0.3], [0.2, 0.8]])
    logs = np.log(0.5 * moves[paths[:, :-1], paths[:, 1:]].prod(axis=1))
    logs = logs + stats.bernoulli.logpmf(y[:, None], 0.6 * paths).sum(axis=-1)
    assert target.faults(np.empty((0, 1)))[1] == pytest.approx(logsumexp(logs, axis=1).sum())
    z = target.draws_given(np.empty(0), 10_000, np.random.default_rng(1))["z"]
    assert_shares(z if dims == "site, t" else z.swapaxes(0, 1), np.minimum(softmax(logs, axis=1) @ paths, 1))


def test_a_state_less_likely_than_any_float_can_still_win():
    table = np.tile([0, -np.inf, -np.inf, -800.0], (1, 3, 1))
    table[0, 0], table[0, 2, 0] = [0, 0, -800, -800], -5_000
    totals, chances = evaluate(ForwardBackward()(shared(table)))
    assert totals[0] == -2_400 and chances[0, 2, 3] == 1


def test_forecasts_of_a_garch_model_follow_its_variance():
    statements = """
        variance[t] = 0.2 + 0.3 * y[t - 1] ** 2 + 0.5 * variance[t - 1] if t > 1 else 1
        y[t] ~ Normal(0, sqrt(variance))
    """
    model = prepare(series_of(statements, 8, y__t=[*Y, None, None, None]))
    ahead = predict(model, model.predicted, {}, 4_000, np.random.default_rng(1))["y"]
    variances = [np.ones(4_000)]
    for y in [*Y, *ahead[:2]]:
        variances.append(0.2 + 0.3 * y**2 + 0.5 * variances[-1])
    assert stats.kstest((ahead / np.sqrt(variances[5:])).ravel(), "norm").pvalue > 1e-4


def logp_of(built, **point):
    return built.compile_logp(mode=INTERPRETED)(point)


def prior_of(built, draws):
    return pm.sample_prior_predictive(draws, built, random_seed=1, compile_kwargs={"mode": INTERPRETED})


@pytest.mark.parametrize(
    ("mean", "function", "kind"),
    [
        ("x[t - 1] + 0.2", lambda x: x + 0.2, "RandomWalkRV"),
        ("1 + 0.5 * (x[t - 1] - 2)", lambda x: 0.5 * x, "AutoRegressiveRV"),
        ("x[t - 1] * x[t - 1]", np.square, "CustomDist_x"),
    ],
)
def test_to_pymc_gives_a_hidden_series_its_density(mean, function, kind):
    built = bc.to_pymc(series_of(f"x[t] ~ Normal({mean} if t > 1 else 1, 0.5 if t > 1 else 3)"))
    expected = stats.norm.logpdf(Y[0], 1, 3) + stats.norm.logpdf(Y[1:], function(Y[:-1]), 0.5).sum()
    assert type(built["x"].owner.op).__name__ == kind
    assert logp_of(built, x=Y) == pytest.approx(expected)


def test_to_pymc_draws_an_observed_series_from_its_own_draws():
    built = bc.to_pymc(series_of("y[t] ~ Normal(y[t - 1] + push, 0.1) where t > 1", y__t=Y, push__t=[2] * 5))
    assert logp_of(built) == pytest.approx(stats.norm.logpdf(np.diff(Y), 2, 0.1).sum())
    y = prior_of(built, 20)["prior_predictive"]["y"].values[0]
    assert stats.kstest(np.diff(y, prepend=Y[0]).ravel(), stats.norm(2, 0.1).cdf).pvalue > 1e-4


def test_to_pymc_keeps_a_chain_among_its_labels():
    built = bc.to_pymc(series_of(CHAIN, 3, STATES, moves__now__next=MOVES))
    assert logp_of(built, state=np.array([1, 2, 0])) == pytest.approx(np.log(0.3 * 0.3 * 0.1))
    assert logp_of(built, state=np.array([1, 2, 3])) == -np.inf


def test_to_pymc_refuses_to_draw_series_that_read_one_another():
    built = bc.to_pymc(series_of("u[t] ~ Normal(v[t - 1] if t > 1 else 0, 1)\nv[t] ~ Normal(u, 2)"))
    expected = stats.norm.logpdf(Y, [0, *-Y[:-1]]) + stats.norm.logpdf(-Y, Y, 2)
    assert logp_of(built, u=Y, v=-Y) == pytest.approx(expected.sum())
    with pytest.raises(NotImplementedError, match="read one another"):
        prior_of(built, 1)
