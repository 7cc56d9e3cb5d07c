import arviz as az
import matplotlib
import numpy as np
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.engines import solve
from bayescheck.results import groups
from bayescheck.results.posterior import Settings
from bayescheck.results.tree import to_tree

matplotlib.use("Agg")

COUNTS = """
dims: {site: [a, b, c, d, e]}
data:
  y[site]: [3, 1, NA, 4, 2]
model: |
  rate ~ Gamma(2, 1)
  y[site] ~ Poisson(rate)
  total = sum(y, site)
"""


def tree_of(text, names=groups.GROUPS, engine="auto", ess=2000, **data):
    fit = solve(bc.parse(text, **data), engine, Settings(ess, seed=1))
    return to_tree(fit, groups.extra_groups(fit, names))


def assert_mean(draws, expected):
    assert float(draws.mean()) == pytest.approx(expected, abs=5 * float(draws.std()) / 1000**0.5)


@pytest.mark.parametrize("engine", ["exact", "grid", "metropolis"])
def test_groups_of_a_model_with_a_missing_cell(engine):
    tree = tree_of(COUNTS, engine=engine)
    rate, log_likelihood = tree["posterior"]["rate"].values, tree["log_likelihood"]["y"]
    assert list(log_likelihood["y_present"]) == ["a", "b", "d", "e"]
    np.testing.assert_allclose(log_likelihood, stats.poisson.logpmf([3, 1, 4, 2], rate[..., None]))
    tree = tree_of(COUNTS, ["prior", "posterior_predictive"], engine=engine)
    assert tree["posterior_predictive"]["y"].shape == (*rate.shape, 5)
    assert_mean(tree["posterior_predictive"]["y"].sel(site="c"), 12 / 5)
    assert_mean(tree["prior"]["rate"], 2)
    assert_mean(tree["prior_predictive"]["y"].sel(site="a"), 2)
    assert set(tree["prior"].data_vars) == set(tree["posterior"].data_vars) == {"rate", "y", "total"}
    np.testing.assert_array_equal(tree["prior"]["y"][..., 0], tree["prior_predictive"]["y"].sel(site="c"))


def test_loo_matches_the_closed_form():
    y = np.array([3, 1, 4, 2])
    exact = stats.nbinom.logpmf(y, 2 + y.sum() - y, 4 / 5).sum()
    assert az.loo(tree_of(COUNTS, ["log_likelihood"], ess=10_000)).elpd == pytest.approx(exact, abs=0.05)


@pytest.mark.parametrize("dims", ["i", "i, j"])
def test_loo_predictions_pass_over_missing_cells(dims):
    data = np.array([0.3, np.nan, 1.4, -0.5, 0.9, 0.1, np.nan, 0.6]).reshape(8 if dims == "i" else (4, 2))
    text = f"model: |\n  m ~ Normal(0, 1)\n  y[{dims}] ~ Normal(m, 1)"
    tree = tree_of(text, ess=10_000, y=data)
    y = data[~np.isnan(data)]
    left_out = stats.norm((y.sum() - y) / 6, np.sqrt(1 + 1 / 6))
    rmse = np.sqrt(np.mean((y - left_out.mean()) ** 2))
    assert az.loo_metrics(tree, round_to=4).mean == pytest.approx(rmse, abs=0.03)
    np.testing.assert_allclose(az.loo_pit(tree)["y"], left_out.cdf(y), atol=0.03)
    assert bc.plots.posterior(tree, bc.parse(text, y=data)).axes


@pytest.mark.filterwarnings("ignore")
def test_arviz_plots_and_netcdf_take_the_groups(tmp_path):
    tree = tree_of(COUNTS.replace("Poisson(rate)", "Normal(rate, 1)"), ess=200)
    assert az.plot_ppc_dist(tree, num_samples=5).viz["figure"].item().axes[0].lines
    assert len(az.plot_prior_posterior(tree).viz["plot"].data_vars) == 3
    tree.to_netcdf(tmp_path / "fit.nc")
    with az.from_netcdf(tmp_path / "fit.nc") as saved:
        assert saved["log_likelihood"].equals(tree["log_likelihood"])


def test_collapsed_rows_come_back_in_the_users_order():
    y = np.random.default_rng(0).integers(2, size=200)
    tree = tree_of("model: |\n  p ~ Beta(1, 1)\n  y[row] ~ Bernoulli(p)", ess=200, y=y)
    expected = stats.bernoulli.logpmf(y, tree["posterior"]["p"].values[..., None])
    np.testing.assert_allclose(tree["log_likelihood"]["y"], expected)


def test_a_vector_has_one_log_likelihood_and_labels_stay_labels():
    tree = tree_of("""
        dims: {site: [a, b], kind: [x, y, z]}
        data:
          seen[site, kind]: [[3, 2, 1], [0, 1, 5]]
          first: z
        model: |
          share[kind] ~ Dirichlet([1, 1, 1])
          seen[site, kind] ~ Multinomial(6, share)
          first ~ Categorical(share)
    """)
    share = tree["posterior"]["share"].values[0, 0]
    expected = stats.multinomial.logpmf([[3, 2, 1], [0, 1, 5]], 6, share)
    np.testing.assert_allclose(tree["log_likelihood"]["seen"][0, 0], expected)
    assert (tree["posterior_predictive"]["seen"].sum("kind") == 6).all()
    assert tree["posterior_predictive"]["first"].attrs["over"] == "kind"
    assert_mean(tree["posterior_predictive"]["first"] == 2, 8 / 16)


def test_an_observation_may_depend_on_a_missing_cell():
    tree = tree_of("""
        data:
          x[row]: [1, NA]
          y[row]: [0.5, 2]
        model: |
          x[row] ~ Normal(0, 1)
          y[row] ~ Normal(x, 1)
    """)
    x = tree["posterior"]["x"].values[0, 0, 0]
    np.testing.assert_allclose(tree["log_likelihood"]["y"][0, 0], stats.norm.logpdf([0.5, 2], [1, x]))


def test_the_prior_keeps_to_require():
    assert tree_of(COUNTS + "  require rate > 2", ["prior"])["prior"]["rate"].min() > 2


def test_a_group_that_would_not_fit_in_memory_is_refused():
    with pytest.raises(bc.BadInput, match=r"log_likelihood.*GB.*Lower `ess`"):
        tree_of("model: |\n  p ~ Beta(1, 1)\n  y[row] ~ Bernoulli(p)", ["log_likelihood"], y=np.ones(100_000))


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (COUNTS, "priors", "Did you mean `prior`"),
        ("data: {y: 1}\nmodel: |\n  m ~ Flat()\n  y ~ Normal(m, 1)", "prior", "`m` has an improper"),
        ("model: x ~ Normal(0, 1)", "log_likelihood", "nothing is observed"),
        (COUNTS + "  require y > 0", "posterior_predictive", "restricts the observed `y`"),
    ],
)
def test_groups_that_a_model_cannot_have_are_refused(text, name, message):
    with pytest.raises(bc.BadInput, match=message):
        groups.check_groups(bc.parse(text), [name])
