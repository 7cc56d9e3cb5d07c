import numpy as np
import pytest

from bayescheck.graph import shape_of
from bayescheck.model.preparation import prepare
from bayescheck.numeric.evaluate import evaluate
from bayescheck.numeric.reparameterisations import split_transform
from bayescheck.numeric.rewriting.sums import summed
from bayescheck.numeric.transforms import fraction_of, transform_for
from bayescheck.numeric.unconstrained import Unconstrained
from tests.specs import model_of

PRIORS = [
    "x ~ Beta(0.7, 2)",
    "x ~ Uniform(-2, 5)",
    "x ~ Pareto(3, 2)",
    "x ~ Truncated(Normal(1, 2), upper=0)",
    "x ~ Poisson(4)",
    "x ~ Binomial(40, 0.3)",
    "x ~ Categorical([0.2, 0.3, 0.5], over=k)",
    "x[k] ~ Dirichlet([2, 1, 3])",
    "x[k] ~ Multinomial(4, [0.2, 0.3, 0.5])",
]


def unconstrained(prior):
    model = prepare(model_of(f"{prior}\nrequire x > -1e9", {"k": [7, 0.5, 2]}))
    (variable,) = model.unknowns
    return variable, Unconstrained({variable: transform_for(variable)}, [variable])


@pytest.mark.parametrize("prior", PRIORS)
def test_the_density_of_the_coordinates_integrates_to_one(prior):
    variable, density = unconstrained(prior)
    coordinate = density.transforms["x"].coordinate
    edges = np.linspace(-20, 20, 1_000 if coordinate.dims else 200_000)
    points = np.stack(np.meshgrid(edges, edges)).reshape(2, -1) if coordinate.dims else edges
    mass = np.exp(evaluate(summed([density.term(variable)]), {coordinate.name: points})).sum()
    # The steps of a whole number limit the rectangle rule to about one cell's width.
    width = edges[1] - edges[0]
    assert mass * width ** (2 if coordinate.dims else 1) == pytest.approx(1, abs=width)


def test_a_bound_may_be_infinite_in_only_some_cells():
    ends = {"lo__k": [1, 0, 1, 0], "hi__k": [0.1, 0.1, 0, 0]}
    x = model_of("x[k] ~ TruncatedNormal(0, 1, lower=log(lo), upper=-log(hi))", **ends).random["x"]
    transform, u = transform_for(x), np.tile(np.linspace(-8, 8, 1601), (4, 1))
    term = Unconstrained({x: transform}, [x]).term(x).expression
    np.testing.assert_allclose(np.exp(evaluate(term, {"x'": u})).sum(axis=1) / 100, 1, atol=1e-3)
    value = evaluate(transform.value, {"x'": u})
    np.testing.assert_allclose(evaluate(transform.inverse, {"x": value}), u, atol=1e-9)


@pytest.mark.parametrize("size", [2, 3, 4, 7, 8, 21])
def test_splits_give_shares_and_lead_back(size):
    transform = split_transform(model_of("x[k] ~ Dirichlet(1)", {"k": f"1..{size}"}).random["x"])
    shares = np.random.default_rng(0).dirichlet(np.ones(size), 5).T
    splits = evaluate(transform.inverse, {"x": shares})
    np.testing.assert_allclose(evaluate(transform.value, {transform.coordinate.name: splits}), shares)


@pytest.mark.parametrize("prior", PRIORS)
def test_the_inverse_leads_back_to_the_value(prior):
    variable, density = unconstrained(prior)
    transform, rng = density.transforms["x"], np.random.default_rng(0)
    u = transform.coordinate
    points = rng.normal(size=(*shape_of(u.dims), 50))
    is_possible = np.isfinite(evaluate(transform.log_jacobian, {u.name: points}) + np.zeros(50))
    value = evaluate(transform.value, {u.name: points[..., is_possible]})
    back = evaluate(transform.inverse, {"x": value, fraction_of(variable).name: rng.random(value.shape)})
    np.testing.assert_allclose(evaluate(transform.value, {u.name: back}), value)
