import numpy as np
import pytest
from scipy import special, stats

from bayescheck.model.preparation import prepare
from bayescheck.numeric.densities import LogJoint
from bayescheck.numeric.evaluate import evaluate
from tests.specs import model_of


def test_identical_rows_collapse_and_keep_the_likelihood():
    rng = np.random.default_rng(0)
    group, dose, y = rng.integers(3, size=5_000), rng.choice([0.1, 2.5], 5_000), rng.integers(2, size=5_000)
    statements = "a[group] ~ Normal(0, 1)\np[row] = invlogit(a[group] + dose)\ny[row] ~ Bernoulli(p)"
    model = prepare(model_of(statements, {"group": [0, 1, 2]}, group__row=group, dose__row=dose, y__row=y))
    assert model.observed[0].observed.size == 12
    a = np.array([0.3, -1.0, 2.0])
    expected = stats.bernoulli(special.expit(a[group] + dose)).logpmf(y).sum()
    assert LogJoint(model.observed)({"a": a[:, None]}) == pytest.approx(expected)


def test_rows_with_unknowns_of_their_own_stay_apart():
    model = prepare(
        model_of("z[row] ~ Bernoulli(0.5)\ny[row] ~ Bernoulli(0.9 if z else 0.2)", y__row=[1] * 100)
    )
    assert model.observed[0].counts is None


def test_values_that_differ_only_beside_a_huge_one_stay_apart():
    y = np.r_[np.tile([1e-30, 2e-30], 50), -1.0]
    model = prepare(model_of("s ~ HalfNormal(1)\ny[row] ~ Normal(0, s)", y__row=y))
    assert sorted(model.observed[0].counts) == [1, 50, 50]


def test_missing_cells_are_predicted_and_fill_their_place():
    statements = "mu[j] ~ Normal(0, 1)\ny[i, j] ~ Normal(mu, 1)\ntotal[i] = sum(y, j)"
    model = prepare(model_of(statements, y__i__j=[[1.0, np.nan], [np.nan, 4.0]]))
    (missing,) = model.predicted
    assert (missing.name, list(missing.dims[0].labels)) == ("y", ["0,1", "1,0"])
    values = {"mu": np.array([[0.5], [3.0]]), "y": np.array([[10.0], [20.0]])}
    assert LogJoint(model.observed)(values) == pytest.approx(stats.norm.logpdf([0.5, 1]).sum())
    np.testing.assert_allclose(evaluate(missing.distribution.parameters["mu"], values).ravel(), [3, 0.5])
    np.testing.assert_allclose(evaluate(model.derived["total"].expression, values).ravel(), [11, 24])


def test_a_missing_cell_with_an_observed_child_is_an_unknown():
    statements = "x[row] ~ Normal(0, 1)\ny[row] ~ Normal(x, 1)"
    model = prepare(model_of(statements, x__row=[1.0, np.nan], y__row=[0.0, 2.0]))
    assert [variable.name for variable in model.unknowns] == ["x"]


@pytest.mark.parametrize(
    ("past", "unknowns"), [("y[t - 1]", ["rho"]), ("mean(y[t - 1], site)", ["rho", "y"])]
)
def test_a_series_that_ends_early_is_predicted_unless_another_reads_it(past, unknowns):
    statements = f"rho ~ Normal(0, 1)\ny[site, t] ~ Normal(rho * {past}, 1) where t > 0"
    model = model_of(statements, y=[[1, 2, 3], [2, None, None]])
    assert [variable.name for variable in prepare(model).unknowns] == unknowns
