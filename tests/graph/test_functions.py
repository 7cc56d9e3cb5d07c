"""The functions of a spec, against NumPy's and SciPy's."""

import numpy as np
import pytest
from scipy import special, stats

import bayescheck as bc
from bayescheck.graph.ops.functions import OF_ONE
from bayescheck.numeric.densities import cell_log_densities
from bayescheck.numeric.evaluate import constant_value
from tests.specs import model_of

X, GROUPS = np.array([0.1, 0.9, 0.35, 0.6, 0.75]), np.array(["a", "b", "a", "b", "a"])
RENAMED = {
    "invlogit": special.expit,
    "lgamma": special.gammaln,
    "probit": special.ndtri,
    "invprobit": special.ndtr,
}
ALONG = {
    "sd": np.std,
    "var": np.var,
    "logsumexp": special.logsumexp,
    "softmax": special.softmax,
    "standardize": stats.zscore,
}


def value_of(left, formula, **data):
    model = model_of(f"p ~ Beta(1, 1)\n{left} = {formula}", x__i=X.tolist(), **data)
    return constant_value(model.derived[left.split("[")[0]].expression)


@pytest.mark.parametrize("name", OF_ONE)
def test_a_function_of_one_number(name):
    theirs = RENAMED.get(name) or getattr(np, name, None) or getattr(special, name)
    np.testing.assert_allclose(value_of("y[i]", f"{name}(x)"), theirs(X), rtol=1e-11)


@pytest.mark.parametrize("name", ALONG)
def test_a_function_along_a_dim_and_within_groups(name):
    whole = ALONG[name](X)
    # The variable has the function's name, as one in a spec older than the function may.
    found = value_of(f"{name}[i]" if whole.ndim else name, f"{name}(x, i)")
    np.testing.assert_allclose(found, whole, rtol=1e-11)
    found = value_of("y[i]" if whole.ndim else "y[g]", f"{name}(x, i, by=g)", g__i=GROUPS.tolist())
    for at, group in enumerate("ab"):
        rows = np.flatnonzero(group == GROUPS)
        np.testing.assert_allclose(found[rows if whole.ndim else at], ALONG[name](X[rows]), rtol=1e-11)


def test_logaddexp_takes_two_numbers():
    np.testing.assert_allclose(value_of("y[i]", "logaddexp(x, 2)"), np.logaddexp(X, 2))
    with pytest.raises(bc.BadInput, match=r"Write `logaddexp\(a, b\)`"):
        value_of("y[i]", "logaddexp(x)")


def test_floor_and_ceil_forgive_rounding():
    assert value_of("y[i]", "0 * x + floor(0.3 / 0.1) + 10 * ceil(3 * 0.1 * 10)").tolist() == [33] * 5


@pytest.mark.parametrize("y", [0, 1])
def test_a_probit_regression_keeps_its_digits_in_both_tails(y):
    model, eta = (
        model_of("eta ~ Normal(0, 1)\ny ~ Bernoulli(invprobit(eta))", y=y),
        np.array([-90.0, -9, 0, 9, 90]),
    )
    found = cell_log_densities(model.random["y"], {"eta": eta})
    np.testing.assert_allclose(found, special.log_ndtr(eta if y else -eta), rtol=1e-12)
