import arviz as az
import numpy as np
import pytest
from scipy import stats
from scipy.special import betaln

import bayescheck as bc
from tests.specs import model_of


def tree_of(statements, ess=200, engine="auto", **data):
    return bc.fit(model_of(statements, **data), engine, ess=ess, seed=1, groups=["log_likelihood"])


def drawn(tree, name):
    return tree["posterior"][name].values[..., None]


def test_loo_of_hidden_statuses_matches_the_closed_form():
    y = np.repeat([1, 0], [30, 70])
    tree = tree_of(
        "p ~ Beta(1, 1)\nill[row] ~ Bernoulli(p)\ny[row] ~ Bernoulli(1 if ill else 0)", ess=4000, y__row=y
    )
    exact = (betaln(31, 71) - betaln(31 - y, 70 + y)).sum()
    assert az.loo(tree).elpd == pytest.approx(exact, abs=0.15)


def test_tests_that_share_a_status_are_each_given_the_others():
    a, b = np.array([1, 1, 0, 0, 1]), np.array([1, 0, np.nan, 0, 1])
    tree = tree_of(
        """
        p ~ Beta(2, 2)
        ill[row] ~ Bernoulli(p)
        a[row] ~ Bernoulli(0.9 if ill else 0)
        b[row] ~ Bernoulli(0.7 if ill else 0.2)
        """,
        a__row=a,
        b__row=b,
    )
    p, pmf = drawn(tree, "p"), stats.bernoulli.pmf
    ill, well = (np.nan_to_num(pmf(b, chance), nan=1) for chance in (0.7, 0.2))
    both = p * pmf(a, 0.9) * ill + (1 - p) * pmf(a, 0) * well
    np.testing.assert_allclose(tree["log_likelihood"]["a"], np.log(both / (p * ill + (1 - p) * well)))
    only_a = p * pmf(a, 0.9) + (1 - p) * pmf(a, 0)
    np.testing.assert_allclose(tree["log_likelihood"]["b"], np.log(both / only_a)[..., ~np.isnan(b)])


def test_a_hidden_label_of_each_group_is_summed_out():
    y, group = np.array([0.1, 2.2, 0.4, 1.7, 3.0]), np.array([0, 1, 0, 1, 2])
    tree = tree_of(
        """
        m ~ Normal(0, 1)
        level[group] ~ Categorical([0.5, 0.3, 0.2], over=step)
        y[row] ~ Normal(m + level[group], 1)
        """,
        dims={"step": [0, 2, 5]},
        engine="metropolis",
        y__row=y,
        group__row=group,
    )
    each = stats.norm.pdf(y[:, None], drawn(tree, "m")[..., None] + [0, 2, 5])
    joint = np.stack([each[:, :, group == g].prod(axis=2) for g in group], axis=2) * [0.5, 0.3, 0.2]
    np.testing.assert_allclose(tree["log_likelihood"]["y"], np.log(joint.sum(-1) / (joint / each).sum(-1)))


def test_a_hidden_count_with_no_upper_bound_is_summed_out():
    seen = [3, 0, 7, 4]
    tree = tree_of(
        "rate ~ Gamma(4, 0.5)\nn[site] ~ Poisson(rate)\nseen[site] ~ Binomial(n, 0.5)",
        engine="metropolis",
        seen__site=seen,
    )
    thinned = stats.poisson.logpmf(seen, drawn(tree, "rate") / 2)
    np.testing.assert_allclose(tree["log_likelihood"]["seen"], thinned, atol=1e-8)


def test_a_missing_discrete_predictor_is_summed_out():
    tree = tree_of(
        "p ~ Beta(1, 1)\nx[row] ~ Bernoulli(p)\ny[row] ~ Normal(3 * x, 1)",
        x__row=[1, np.nan, 0],
        y__row=[2.5, 2.0, 0.3],
    )
    p, pdf = drawn(tree, "p")[..., 0], stats.norm.pdf
    np.testing.assert_allclose(tree["log_likelihood"]["y"][..., 0], np.log(pdf(2.5, 3)))
    np.testing.assert_allclose(tree["log_likelihood"]["y"][..., 1], np.log(p * pdf(2, 3) + (1 - p) * pdf(2)))


@pytest.mark.parametrize(
    ("statements", "reason"),
    [
        ("z[row] ~ Normal(m, 1)\ny[row] ~ Bernoulli(1 if z > 0 else 0)", "enters a comparison"),
        ("z[row] ~ Bernoulli(0.5)\ny[row] ~ Bernoulli(invlogit(m + z - mean(z, row)))", "too many states"),
    ],
)
def test_hidden_cells_that_cannot_be_summed_are_refused(statements, reason):
    with pytest.raises(bc.BadInput, match=f"hidden `z` summed out, but it .*{reason}"):
        tree_of(f"m ~ Normal(0, 1)\n{statements}", ess=50, engine="metropolis", y__row=[0, 1] * 15)


def test_a_short_gap_in_a_series_of_counts_is_summed_out_and_a_long_one_stays_at_its_draws():
    y = np.array([3, np.nan, 5, 2, *[np.nan] * 3, 4, *[3, 2] * 10])
    statements = "a ~ Gamma(4, 2)\ny[t] ~ Poisson(a + y[t - 1] / 2 if t > 1 else 3)"
    tree = tree_of(statements, engine="metropolis", dims={"t": "1..28"}, y__t=y)
    a, found, gap, pmf = drawn(tree, "a"), tree["log_likelihood"]["y"], np.arange(80), stats.poisson.pmf
    summed = np.sum(pmf(gap, a + 1.5) * pmf(5, a + gap / 2), axis=-1, keepdims=True)
    held = pmf(4, a + tree["posterior"]["y"].values[..., -1:] / 2)
    np.testing.assert_allclose(found[..., 1:4], np.log(np.concatenate([summed, pmf(2, a + 2.5), held], -1)))
