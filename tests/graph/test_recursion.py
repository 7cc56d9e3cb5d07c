"""Recursions against plain loops, and their gradients against finite differences."""

import numpy as np
import pytest

from bayescheck.graph import Along, Constant, Dim, Select, Variable, range_of, sum_along, walk, where
from bayescheck.graph.gradients import gradients
from bayescheck.graph.recursion import solved
from bayescheck.graph.restriction import restrict
from bayescheck.graph.steps import Circular, lag
from bayescheck.numeric.evaluate import evaluate
from bayescheck.numeric.rewriting.linear_recursion import LinearRecursion
from bayescheck.numeric.rewriting.simplify import Simplifier
from tests.specs import fitted, model_of

T, K = Dim("t", np.arange(1, 8)), Dim("k", np.arange(3))
STEP = Constant(T.values, (T,))
A, U = Variable("a", (), (0, 1)), Variable("u", (K, T), (0, 1))
X, Y = Variable("x", (T, K)), Variable("y", (T,))


def second_order():
    def loop(a, u):
        x = [u[0], u[1]]
        for t in range(2, 7):
            x.append(u[t] + a * x[-1] + u[t - 1] * x[-2])
        return x

    return {X: where(STEP > 2, U + A * lag(X, T, 1) + lag(U * lag(X, T, 1), T, 1), U)}, loop


def nonlinear():
    def loop(a, u):
        x = [np.full(3, a)]
        for t in range(1, 7):
            x.append(x[-1] * np.exp(a - x[-1]) + u[t])
        return x

    return {X: where(STEP > 1, lag(X * np.exp(A - X), T, 1) + U, A)}, loop


def mutual():
    def loop(a, u):
        x, y = [u[0]], 1.0
        for t in range(1, 7):
            x, y = [*x, a * x[-1] * y + u[t]], x[-1].mean() + x[-1][0]
        return x

    past = lag(X, T, 1)
    other = Along("mean", past, K) + Select(past, (K,), [Constant(0)])
    return {X: where(STEP > 1, A * past * lag(Y, T, 1) + U, U), Y: where(STEP > 1, other, 1)}, loop


def values(seed):
    rng = np.random.default_rng(seed)
    return {"a": rng.random(2), "u": rng.random((3, 7, 2))}


@pytest.mark.parametrize("rewrite", [lambda x: x, lambda x: Simplifier()(x)], ids=["plain", "simplified"])
@pytest.mark.parametrize("case", [second_order, nonlinear, mutual])
def test_value_and_gradient(case, rewrite):
    equations, loop = case()
    series, at, direction = rewrite(solved(equations, T)["x"]), values(0), values(1)
    for state in range(2):
        expected = loop(at["a"][state], at["u"][..., state].T)
        np.testing.assert_allclose(evaluate(series, at)[..., state], expected)
    total = sum_along(np.square(series), series.dims)
    up, down = (evaluate(total, {n: at[n] + h * direction[n] for n in at}) for h in (1e-6, -1e-6))
    by_a, by_u = (evaluate(rewrite(slope), at) for slope in gradients(total, [A, U]))
    slope = by_a * direction["a"] + (by_u * direction["u"]).sum(axis=(0, 1))
    np.testing.assert_allclose(slope, (up - down) / 2e-6, rtol=1e-6)


@pytest.mark.parametrize(("case", "is_linear"), [(second_order, True), (nonlinear, False), (mutual, False)])
def test_only_a_linear_recursion_is_rewritten_as_one(case, is_linear):
    nodes = walk([Simplifier()(solved(case()[0], T)["x"])])
    assert any(isinstance(node, LinearRecursion) for node in nodes) == is_linear


def test_the_range_follows_by_induction():
    assert range_of(solved(second_order()[0], T)["x"])[:2] == (0, np.inf)
    assert range_of(solved({Y: where(STEP > 1, lag(Y, T, 1) - A, 0)}, T)["y"])[:2] == (-np.inf, np.inf)


@pytest.mark.parametrize("case", [nonlinear, mutual])
def test_some_of_several_series_can_be_cut_out(case):
    series, some = solved(case()[0], T)["x"], Dim("some", np.arange(2))
    part = restrict(series, {K: np.array([2, 0])}, some)
    np.testing.assert_allclose(evaluate(part, values(0), (T, some)), evaluate(series, values(0))[:, [2, 0]])


@pytest.mark.parametrize("equation", [Y + 1, lag(Y, T, -1), Along("sum", lag(Y, T, 1), T)])
def test_a_series_that_reads_more_than_its_past_is_circular(equation):
    with pytest.raises(Circular):
        solved({Y: equation}, T)


@pytest.mark.parametrize(
    ("step", "engine"),
    [("sqrt(x[t - 1]) - b", "grid"), ("(1 if sqrt(x[t - 1] - 2 * b) > 0.5 else 0)", "metropolis")],
)
def test_a_question_on_a_series_that_can_be_undefined_has_no_answer(step, engine):
    model = model_of(f"b ~ Uniform(0, 1)\nx[t] = {step} if t > 1 else 1", {"t": "1..4"}, ["P(x[4] > 0.2)"])
    (answer,) = fitted(model, engine).to_json()["answers"].values()
    assert answer["value"] is None
