"""Models made with no spec."""

import numpy as np
import pytest

import bayescheck as bc
from bayescheck.building.builder import ModelBuilder
from bayescheck.distributions import Distribution
from bayescheck.distributions.continuous.bounded import Beta
from bayescheck.distributions.discrete import Binomial
from bayescheck.graph import Along, Constant, Dim

SITE = Dim("site", np.array(["north", "south"], dtype=object))
FLAT = Distribution(Beta, {"alpha": Constant(1), "beta": Constant(1)})


def survey(tested=(10, 20), positive=(7, 2)):
    builder = ModelBuilder(title="Survey")
    rate = builder.random("rate", FLAT, (SITE,)).node
    n = builder.data("tested", tested, (SITE,))
    builder.random("positive", Distribution(Binomial, {"n": n, "p": rate}), (SITE,), positive)
    builder.derived("total", Along("sum", rate, SITE))
    return builder


def forms(model):
    return list(bc.summary(bc.fit(model, seed=1, ess=400))["form"])[:2]


def test_it_is_solved_and_its_data_can_be_replaced():
    model = survey().build()
    assert model.statements[1:] == ["positive[site] ~ Binomial(n=tested, p=rate)", "total = sum(rate, site)"]
    assert forms(model) == ["Beta(8, 4)", "Beta(3, 19)"]
    # Larger counts need the variable's span to follow the data.
    assert forms(model.with_data(tested=[100, 20], positive=[70, 2])) == ["Beta(71, 31)", "Beta(3, 19)"]
    assert forms(model.with_data(positive=None)) == ["Beta(1, 1)"] * 2


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: survey(positive=[7, 21]).build(), r"is 21 \(at site south\), which is above"),
        (lambda: survey(tested=[10, 2.5]).build(), "`n` must be a whole number"),
        (lambda: survey(positive=[7]), r"has the shape \(1,\)"),
        (lambda: survey().random("rate", FLAT), "already defined"),
        (lambda: survey().random("x", Distribution(Beta, {"alpha": Constant(1)})), "gives Beta alpha"),
        (lambda: survey().derived("x", Constant([1, 2], (SITE,)), ()), "varies along `site`"),
        (lambda: survey().require(Constant(2)), "needs a condition"),
        (lambda: survey().build().with_data(positve=[1, 1]), "Did you mean `positive`"),
        (lambda: survey().build().with_data(tested=[5, 5]), "which is above"),
    ],
)
def test_mistakes_are_refused(mistake, message):
    with pytest.raises(bc.BadInput, match=message):
        mistake()
