import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, log_expit, xlog1py

from bayescheck.graph import (
    Along,
    Constant,
    Dim,
    Select,
    Stack,
    Variable,
    expand,
    merged_dims,
    range_of,
    walk,
    where,
)
from bayescheck.numeric.densities import Term
from bayescheck.numeric.evaluate import evaluate
from bayescheck.numeric.rewriting.simplify import Simplifier
from bayescheck.numeric.rewriting.sums import summed
from tests.specs import assert_mean, fitted, model_of

ROW, GROUP = Dim("row", np.arange(3)), Dim("group", np.arange(3))
U, V, K = (
    Variable("u", (), (-3, 3)),
    Variable("v", (GROUP,), (-3, 3)),
    Variable("k", (), (0, 2), integer=True),
)
VALUES = {
    "u": np.array([-2.3, 0.4, 1.7]),
    "v": np.random.default_rng(0).uniform(-3, 3, (3, 3)),
    "k": np.array([0.0, 2.0, 1.0]),
}
LEAVES = [
    U,
    V,
    K,
    Constant(1),
    Constant(2),
    Constant([0.5, 1.5, 3], (ROW,)),
    Constant([0.2, 0.7, 0.9], (GROUP,)),
]


def pick(x, key):
    return Select(expand(x, merged_dims(x.dims, [GROUP])), (GROUP,), [key])


UNARY = [
    np.negative,
    np.abs,
    expit,
    lambda x: 1 - x,
    lambda x: x**2,
    lambda x: np.exp(np.minimum(x, 3)),
    lambda x: np.log(np.abs(x) + 1),
    lambda x: np.log1p(-expit(np.minimum(x, 5))),
    lambda x: Along("sum", x, GROUP),
    lambda x: Along("sum", x, ROW),
    lambda x: pick(x, Constant([2, 0, 2], (ROW,))),
    lambda x: pick(x, K),
]
BINARY = [
    np.add,
    np.subtract,
    np.multiply,
    np.maximum,
    lambda a, b: a / (1 + b**2),
    lambda a, b: np.log(expit(np.maximum(a, -5)) * (1 + np.abs(b))),
    lambda a, b: where(K >= 1, a, b),
    lambda a, b: Stack(ROW, [Along("sum", part, ROW) for part in (a, b, a)]),
]
EXPRESSIONS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: (
        st.builds(lambda f, x: f(x), st.sampled_from(UNARY), inner)
        | st.builds(lambda f, a, b: f(a, b), st.sampled_from(BINARY), inner, inner)
    ),
    max_leaves=8,
)


@given(EXPRESSIONS)
@settings(max_examples=400, derandomize=True, deadline=None)
def test_rewriting_and_summing_keep_the_value(expression):
    plain = evaluate(expression, VALUES) + np.zeros(3)
    simplified = Simplifier()(expression)
    assert simplified.dims == expression.dims
    np.testing.assert_allclose(evaluate(simplified, VALUES) + np.zeros(3), plain, rtol=1e-9, atol=1e-9)
    lower, upper, integer = range_of(expression)
    assert lower - 1e-9 <= plain.min() and plain.max() <= upper + 1e-9
    assert not integer or np.all(plain % 1 == 0)
    dims, weights = merged_dims([ROW], expression.dims), np.array([1.0, 0.0, 5.0])
    total = summed([Term("t", expression, dims, Constant(weights, (ROW,)))])
    cells = evaluate(expand(expression, dims), VALUES) + np.zeros(3)
    expected = (weights @ cells.reshape(3, -1)).reshape(-1, 3).sum(axis=0)
    np.testing.assert_allclose(evaluate(total, VALUES) + np.zeros(3), expected, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("u", [-2000.0, -40.0, 40.0, 2000.0])
def test_logarithms_keep_their_digits_at_the_edges(u):
    theta, values = expit(Variable("u")), {"u": np.array([u])}
    assert evaluate(Simplifier()(np.log(theta)), values) == pytest.approx(log_expit(u), rel=1e-14)
    assert evaluate(Simplifier()(xlog1py(3, -theta)), values) == pytest.approx(3 * log_expit(-u), rel=1e-14)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_long_sum_of_squared_residuals_becomes_a_short_one(offset):
    rng, rows = np.random.default_rng(0), Dim("row", np.arange(500))
    x, group, counts = rng.normal(size=500), rng.integers(3, size=500), rng.integers(4, size=500)
    y = offset + 2 * x + rng.normal(size=500)
    line = U * Constant(x, (rows,)) + Select(Variable("v", (GROUP,)), (GROUP,), [Constant(group, (rows,))])
    squares = np.square(Constant(y, (rows,)) - line) / np.square(K + 1)
    total = summed([Term("y", -0.5 * squares, (rows,), Constant(counts + 1, (rows,)))])
    assert all(rows not in node.dims for node in walk([total]))
    values = VALUES | {"v": VALUES["v"] + offset}
    residuals = (y - offset)[:, None] - x[:, None] * values["u"] - (values["v"] - offset)[group]
    expected = -0.5 * (counts + 1) @ residuals**2 / (values["k"] + 1) ** 2
    np.testing.assert_allclose(evaluate(total, values), expected, rtol=1e-12 + offset * 1e-15)


@pytest.mark.parametrize("condition", ["sqrt(m) + 1 > 0", "exp(log(m)) > 0", "log(m) == log(m)"])
def test_a_requirement_fails_where_it_is_undefined(condition):
    model = model_of(f"m ~ Normal(0, 1)\ny ~ Normal(m, 1)\nrequire {condition}", y=0)
    truth = np.pi**-0.5  # The mean of the positive half of Normal(0, sqrt(1 / 2)).
    assert fitted(model, "grid").figures["m"].columns["mean"] == pytest.approx(truth, abs=1e-4)
    fit = fitted(model, "metropolis", ess=1000)
    assert_mean(fit, fit.posterior.draws.values["m"], truth)
