import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayescheck.graph import Constant, Dim, Select, Variable, shape_of, sum_along, walk
from bayescheck.graph.gradients import gradients
from bayescheck.graph.linear_algebra import LARGEST_BY_ROWS
from bayescheck.graph.matrices import (
    Cholesky,
    Correlation,
    Definiteness,
    Diagonal,
    Gram,
    Solve,
    SolveTransposed,
    cholesky,
    moved,
    product,
)
from bayescheck.numeric.evaluate import evaluate

GROUP, ROW = Dim("group", np.arange(2)), Dim("row", np.arange(9))
every_size = pytest.mark.parametrize("size", [3, 9, LARGEST_BY_ROWS + 1])


def square(size):
    k = Dim("k", 5 - 2 * np.arange(size))
    return k, k.twin("k2")


def covariances(rng, size, *shape):
    roots = rng.normal(size=(*shape, size, 3 * size))
    return np.moveaxis(roots @ roots.swapaxes(-1, -2) / size, (-2, -1), (0, 1))


@every_size
@pytest.mark.parametrize("groups", [(), (GROUP,)])
@pytest.mark.parametrize("batch", [1, 3])
def test_values_and_slopes(size, groups, batch):
    rng, (k, k2) = np.random.default_rng(0), square(size)
    m, x = Variable("m", (k, k2, *groups)), Variable("x", (ROW, k))
    values = {"m": covariances(rng, size, *shape_of(groups), batch), "x": rng.normal(size=(9, size, 3))}
    stack, factor = np.moveaxis(values["m"], (0, 1), (-2, -1)), Cholesky(m, k, k2)
    lower, vectors = np.linalg.cholesky(stack), values["x"].T
    expected = {
        factor: (lower, k2),
        Gram(factor, k, k2): (stack, k2),
        Correlation(factor, k, k2): (np.where(np.eye(size), 1, stack), k2),
        Diagonal(m, k, k2): (np.einsum("...ii->...i", stack)[..., None], None),
        product(factor, x, k, k2): (lower @ vectors, ROW),
        Solve(factor, x, k, k2, k): (np.linalg.solve(lower, vectors), ROW),
        SolveTransposed(factor, x, k, k2, k): (np.linalg.solve(lower.mT, vectors), ROW),
        Solve(factor, m, k, k2, k): (lower.mT, k2),
    }
    for node, (truth, last) in expected.items():
        assert_allclose(np.moveaxis(evaluate(node, values, (*groups, k, last)), -1, -3), truth, atol=1e-12)
        total = sum_along(node * Constant(rng.normal(size=shape_of(node.dims)), node.dims), node.dims)
        for variable, slope in zip((m, x), gradients(total, (m, x)), strict=True):
            name = variable.name
            step = 1e-6 * rng.normal(size=values[name].shape)
            up, down = (evaluate(total, values | {name: values[name] + h}) for h in (step, -step))
            change = (evaluate(slope, values) * step).sum(axis=tuple(range(len(variable.dims))))
            assert_allclose(2 * change + 0 * up, up - down + 0 * change, atol=1e-10)


@every_size
def test_a_matrix_without_a_factor_spoils_only_its_own_state(size):
    (k, k2), matrices = square(size), covariances(np.random.default_rng(1), size, 4)
    matrices[..., 1], matrices[..., 2] = 1, 2 - np.eye(size)
    m = Variable("m", (k, k2))
    last = evaluate(Solve(Cholesky(m, k, k2), Constant(1), k, k2, k), {"m": matrices})[-1]
    assert np.isfinite(last).tolist() == [True, False, False, True]
    assert np.sign(evaluate(Definiteness(m, k, k2), {"m": matrices})).tolist() == [1, 0, -1, 1]


def test_scales_and_selections_are_taken_out_of_a_factorisation():
    rng, (k, k2) = np.random.default_rng(2), square(3)
    s, v, m = Variable("s", (k,), (0, 9)), Variable("v", (), (0, 9)), Variable("m", (k, k2, GROUP))
    by_row = Select(m, (GROUP,), [Constant(ROW.labels % 2, (ROW,))])
    values = {"s": rng.random((3, 2)), "v": rng.random(2), "m": covariances(rng, 3, 2, 2)}
    matrix = v * s * by_row * moved(s, {k: k2})
    short = cholesky(matrix, k, k2)
    assert [node.matrix for node in walk([short]) if isinstance(node, Cholesky)] == [m]
    assert_allclose(evaluate(short, values), evaluate(Cholesky(matrix, k, k2), values))
