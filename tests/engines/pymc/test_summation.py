"""Models whose unknowns are all summed out, against sums written here. None needs a compiler."""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

import bayescheck as bc
from bayescheck.engines.pymc.target import Target
from bayescheck.model.preparation import prepare
from tests.specs import assert_mean, fitted, model_of


def assert_means(model, **truths):
    fit = fitted(model, "pymc")
    assert fit.posterior.draws.arrangement == "independent"
    for name, truth in truths.items():
        assert_mean(fit, fit.posterior.draws.values[name], truth)


def by_brute_force(cells, weight):
    states = np.array(list(itertools.product([0, 1], repeat=cells)))
    return np.average(states, axis=0, weights=[weight(state) for state in states])


def test_xor_does_not_freeze():
    model = model_of("a ~ Bernoulli(0.7)\nb ~ Bernoulli(0.4)\ndiffer ~ Bernoulli(a != b)", differ=1)
    assert_means(model, a=0.42 / 0.54, b=0.12 / 0.54)


def test_a_fixed_sum_couples_a_plate():
    q = np.arange(1, 7) / 8
    truth = by_brute_force(6, lambda z: stats.bernoulli.pmf(z, q).prod() * (z.sum() == 2))
    assert_means(model_of("z[k] ~ Bernoulli(q)\nrequire sum(z, k) == 2", q__k=q), z=truth)


def test_a_long_plate_is_summed_cell_by_cell_under_a_shared_parent():
    statements = "high ~ Bernoulli(0.5)\nz[i] ~ Bernoulli(0.5 if high else 0.45)\ny[i] ~ Normal(z, 1)"
    y = np.linspace(-1, 2, 60)
    joint = np.array([[1 - q, q] for q in (0.45, 0.5)])[:, :, None] * stats.norm.pdf(y, [[0], [1]])
    weights = joint.sum(1).prod(1) / joint.sum(1).prod(1).sum()
    assert_means(model_of(statements, y__i=y), high=weights[1], z=weights @ (joint[:, 1] / joint.sum(1)))


def test_rows_that_select_their_cell_are_summed_with_it():
    statements = "ill[person] ~ Bernoulli(0.3)\ny[row] ~ Bernoulli(0.9 if ill[who] else 0.2)"
    who, y = np.array([2, 0, 2, 2] * 20), np.array([1, 0, 1, 0] * 3 + [1, 1, 0, 0] * 17)
    model = model_of(statements, {"person": "0..39"}, who__row=who, y__row=y)
    odds = 3 / 7 * np.exp(np.bincount(who, np.log(np.where(y, 0.9 / 0.2, 0.1 / 0.8)), 40))
    fit = fitted(model, "pymc")
    assert fit.prepared.random["y"].counts is not None
    shares = fit.posterior.draws.values["ill"].mean(axis=1)
    np.testing.assert_allclose(shares, odds / (1 + odds), atol=5 * 0.5 / 100)


def test_nested_plates():
    statements = "z[s] ~ Bernoulli(0.5)\nw[s, v] ~ Bernoulli(0.7 * z)\ny[s, v] ~ Bernoulli(0.2 + 0.6 * w)"
    y = np.array([[1, 0], [0, 0]])

    def weight(state):
        z, w = state[:2, None], state[2:].reshape(2, 2)
        return (stats.bernoulli.pmf(w, 0.7 * z) * stats.bernoulli.pmf(y, 0.2 + 0.6 * w)).prod()

    truth = by_brute_force(6, weight)
    model = model_of(statements, y__s__v=y)
    assert all(one.by_cell for one in Target(prepare(model), {}).summed)
    assert_means(model, z=truth[:2], w=truth[2:].reshape(2, 2))


def test_crossed_plates():
    y = np.array([[1.5, 0.2, 2], [0.1, -1, 0.7]])
    truth = by_brute_force(5, lambda x: stats.norm.pdf(y, x[:2, None] + x[2:]).prod())
    model = model_of("a[i] ~ Bernoulli(0.5)\nb[j] ~ Bernoulli(0.5)\ny[i, j] ~ Normal(a + b, 1)", y__i__j=y)
    assert_means(model, a=truth[:2], b=truth[2:])


def test_a_chain_too_long_to_enumerate():
    links = [f"x{i + 1} ~ Bernoulli(0.98 if x{i} else 0.02)" for i in range(40)]
    assert_means(model_of("\n".join(["x0 ~ Bernoulli(0.5)", *links]), x40=1), x0=(1 + 0.96**40) / 2)


def test_an_unknown_multinomial():
    model = model_of("c[k] ~ Multinomial(6, [0.5, 0.5])\ny ~ Binomial(c[0], 0.5)", {"k": [0, 1]}, y=2)
    assert_means(model, c=np.array([2 + 4 / 3, 4 * 2 / 3]))


@pytest.mark.parametrize("reading", [3, 60])
def test_an_unbounded_count_is_followed_beyond_its_first_window(reading):
    n = np.arange(2_000)
    truth = n @ softmax(stats.poisson.logpmf(n, 20) + stats.norm.logpdf(reading, n / 10, 0.3))
    assert_means(model_of("n ~ Poisson(20)\ny ~ Normal(n / 10, 0.3)", y=reading), n=truth)


def test_an_unbounded_count_finds_a_mode_beyond_a_valley():
    n = np.arange(2_000)
    weights = softmax(stats.poisson.logpmf(n, 5) + stats.t.logpdf(6, 30, n / 10, 0.04))
    model = model_of("n ~ Poisson(5)\ny ~ StudentT(30, n / 10, sigma=0.04)", y=6)
    assert_means(model, n=n @ weights)


def test_impossible_data_is_named():
    statements = (
        "n ~ DiscreteUniform(0, 9)\nfine ~ Poisson(n)\nlow ~ Bernoulli(n < 3)\nhigh ~ Binomial(n, 0.5)"
    )
    with pytest.raises(bc.ImpossibleData, match=r"`low`.*`high`"):
        fitted(model_of(statements, fine=1, low=1, high=5), "pymc")
