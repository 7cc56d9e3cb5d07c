import numpy as np
import pytest

from bayescheck.errors import BadInput, ImpossibleData, NotApplicable
from tests.engines.grid.support import on_grid


@pytest.mark.parametrize(
    ("statements", "data"),
    [
        ("a ~ Flat(); y ~ Bernoulli(invlogit(a))", {"y": 1}),
        ("a ~ Flat(); y ~ Bernoulli(exp(a) / (1 + exp(a)))", {"y": 1}),
        ("a ~ Flat(); require a > 0; y ~ Normal(0, a)", {"y": 1}),
        ("a ~ Flat(); z ~ Bernoulli(0.01); y ~ Normal(0 if z else a, 1)", {"y": 9}),
        ("a ~ Flat(); b ~ Flat(); y ~ Cauchy(a + b, 1)", {"y": 1}),
        (
            "a ~ Flat(); b ~ Flat(); y[i] ~ Bernoulli(logit_p=a + b * x)",
            {"x__i": [-2, 1, 2], "y__i": [0, 1, 1]},
        ),
        (
            "a ~ Flat(); b ~ Flat(); c ~ Flat(); y[i] ~ Poisson(exp(a + (b if x else c)))",
            {"x__i": [0, 1], "y__i": [3, 4]},
        ),
        ("a[g] ~ Flat(); y[g] ~ Bernoulli(logit_p=a)", {"y__g": [0, 1, 1, 0]}),
        ("a[g] ~ Flat(); y[g] ~ StudentT(5, a, sigma=1)", {"y__g": [0, 1, None, 0]}),
        ("m ~ Flat(); log_sd ~ Flat(); y ~ Normal(m, exp(log_sd))", {"y": 1}),
    ],
)
def test_an_improper_posterior_is_refused(statements, data):
    with pytest.raises(BadInput, match=r"improper.*Flat"):
        on_grid(statements, **data)


def test_a_density_that_grows_without_bound_at_zero_is_declined():
    with pytest.raises(NotApplicable, match="`s`"):
        on_grid("s ~ HalfNormal(1); y[i] ~ Normal(1, s)", y__i=[1, 1])


def test_data_that_no_value_explains_is_refused_by_name():
    with pytest.raises(ImpossibleData, match="`y`"):
        on_grid("t ~ Normal(0, 1); y[i] ~ Uniform(t, t + 1)", y__i=[0, 2])


def test_a_requirement_that_never_holds():
    with pytest.raises(BadInput, match="never holds"):
        on_grid("t ~ Uniform(0, 5); require t * (5 - t) > 7")


@pytest.mark.parametrize(
    ("statements", "data", "reason"),
    [
        ("a ~ Bernoulli(0.5); y ~ Normal(a, 1)", {"y": 1}, "no continuous unknown"),
        (
            "b[i] ~ Cauchy(0, 1); y ~ Normal(sum(b, i), 1)",
            {"y": 1, "dims": {"i": [1, 2, 3, 4]}},
            r"4 continuous unknowns.*`b`",
        ),
        ("p[i] ~ Beta(1, 1); y[i] ~ Binomial(5, p)", {"y__i": np.arange(500) % 6}, "500 independent parts"),
        (
            "p[i] ~ Dirichlet(1); y ~ Categorical(p)",
            {"y": 1, "dims": {"i": [1, 2, 3, 4, 5]}},
            "`p` has too many cells",
        ),
        ("n ~ Poisson(9); p ~ Beta(1, 1); y ~ Binomial(n, p)", {"y": 3}, "`n` is discrete"),
        ("n ~ DiscreteUniform(1, 1e6); p ~ Beta(1, 1); y ~ Binomial(n, p)", {"y": 3}, "`n` can take 1e"),
        (
            "m ~ Beta(1, 1); p[i] ~ Beta(9 * m, 9 - 9 * m); y[i] ~ Binomial(20, p)",
            {"y__i": np.arange(400_000) % 21},
            "too long",
        ),
    ],
)
def test_a_model_beyond_the_limits_is_declined_with_the_reason(statements, data, reason):
    with pytest.raises(NotApplicable, match=reason):
        on_grid(statements, **data)


def test_points_need_a_bounded_unknown():
    with pytest.raises(NotApplicable, match="a lower and an upper bound"):
        on_grid("m ~ Normal(0, 1); y ~ Normal(m, 1)", {"points": 10}, y=1)


def test_a_state_that_leaves_conjugate_flat_unknowns_loose():
    statements = "z ~ Bernoulli(0.5); s ~ HalfNormal(1); b[i] ~ Flat(); y[i] ~ Normal(b * z, s)"
    with pytest.raises(BadInput, match=r"improper.*`b`"):
        on_grid(statements, y__i=[1, 2, 3, 4])
