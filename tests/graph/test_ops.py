"""Every op and every kind of node, through every pass, against what its own kernel does to numbers."""

import pickle
from functools import cache

import numpy as np
import pytest
import scipy.special

from bayescheck.building.notation import written
from bayescheck.building.roundoff import ErrorAnalysis
from bayescheck.conjugacy.cells import Cells
from bayescheck.conjugacy.links import Matcher, NoLink
from bayescheck.engines.pymc.isolation import isolated
from bayescheck.errors import NotApplicable
from bayescheck.graph.declarations import ALONG_A_DIM, ELEMENTWISE, Smoothness
from bayescheck.graph.dependence import Dependence
from bayescheck.graph.dims import Dim, numbered, shape_of
from bayescheck.graph.gradients import gradients
from bayescheck.graph.matrices import Contraction, OfMatrix, Solve
from bayescheck.graph.nodes import Along, Constant, Expression, Variable, expand, sum_along
from bayescheck.graph.opaque import Opaque
from bayescheck.graph.ops.elementwise import CONDITIONS
from bayescheck.graph.ops.functions import OF_ONE
from bayescheck.graph.products import MatrixProduct
from bayescheck.graph.ranges import Range
from bayescheck.graph.recursion import Recursion
from bayescheck.graph.restriction import restrict
from bayescheck.graph.selection import Scatter, Select, Stack
from bayescheck.graph.traversal import fold, range_of, substitute, walk
from bayescheck.numeric.careful.extended import Extended, floats
from bayescheck.numeric.careful.program import CarefulProgram
from bayescheck.numeric.chains import PathSum
from bayescheck.numeric.densities import Term
from bayescheck.numeric.evaluate import evaluate
from bayescheck.numeric.rewriting.simplify import Simplifier
from bayescheck.numeric.rewriting.sums import summed
from tests.specs import model_of

MODEL = model_of("x[i, j] ~ Uniform(0.1, 0.9)\nz[j] ~ Uniform(1.5, 3)", {"i": [1, 2, 3], "j": [10, 30, 20]})
X, Z = (variable.node for variable in MODEL.random.values())
ROWS, COLUMNS = X.dims
PICKS = Dim("pick", np.arange(4))
KEYS = Constant([30, 10, 30, 20], (PICKS,))
MASK = Constant([1, 0, 1], (ROWS,))
RNG = np.random.default_rng(1)
VALUES = {"x": RNG.uniform(0.1, 0.9, (3, 3, 40)), "z": RNG.uniform(1.5, 3, (3, 40))}


def applied(name, op):
    if name.startswith("log mass"):
        return None  # These take a family's parameters, and tests/distributions holds them against SciPy.
    special = {"where": (MASK, X, Z), "barrier": (X < Z,), "times": (X, Z), "log_poisson": (Z, X)}
    special |= {
        "log1mexp": (-X,),
        **dict.fromkeys(["log_ndtr_between", "log_gammainc", "log_gammaincc"], (X, Z)),
    }
    sample = getattr(np, name, None) or getattr(scipy.special, name, None)
    return op(*special.get(name, (4 * X, Z) if getattr(sample, "nin", 1) == 2 else (X,)))


NODES = {
    **{name: node for name, op in ELEMENTWISE.items() if (node := applied(name, op)) is not None},
    **{name: Along(name, X, COLUMNS) for name in ALONG_A_DIM},
    "expand": expand(Z, X.dims),
    "stack": Stack(PICKS, [Z, X, Constant(2), Z]),
    "select": Select(X, (COLUMNS,), [KEYS]),
    "select by an unknown": Select(X, (ROWS,), [1 + (Z > 2)]),
    "scatter": Scatter(X, Constant([3, np.nan, 3], (COLUMNS,)), (PICKS,)),
    "matrix product": MatrixProduct(
        X, Constant(np.arange(12).reshape(4, 3) - 5, (PICKS, COLUMNS)), (COLUMNS,)
    ),
}
every_node = pytest.mark.parametrize("node", NODES.values(), ids=NODES)


def value(node, **changes):
    return np.broadcast_to(evaluate(node, VALUES | changes), (*shape_of(node.dims), 40))


def nudges(name, size):
    for cell in np.ndindex(VALUES[name].shape[:-1]):
        step = np.zeros_like(VALUES[name])
        step[cell] = size
        yield cell, step


def test_every_kind_of_node_is_covered():
    kinds = {kind for kind in Expression.__subclasses__() if kind.__module__.startswith("bayescheck")}
    elsewhere = {Contraction, OfMatrix, Solve}  # In test_matrices.py.
    elsewhere |= {Recursion, PathSum, Opaque}  # In test_recursion.py, test_chains.py and frontends/pymc/.
    assert kinds - elsewhere == {type(node) for node in walk(NODES.values())}


@every_node
def test_values_lie_in_the_range(node):
    (lower, upper, integer), values = range_of(node), value(node)
    assert np.isfinite(values).all() and lower <= values.min() and values.max() <= upper
    assert not integer or np.all(values % 1 == 0)


@every_node
def test_the_gradient_is_the_slope(node):
    weighted = node * Constant(RNG.normal(size=shape_of(node.dims)), node.dims)
    total = sum_along(weighted, node.dims)
    for variable, gradient in zip((X, Z), gradients(weighted, (X, Z)), strict=True):
        for cell, step in nudges(variable.name, 1e-7):
            up, down = (value(total, **{variable.name: VALUES[variable.name] + h}) for h in (step, -step))
            np.testing.assert_allclose(value(gradient)[cell], (up - down) / 2e-7, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("is_pair", [True, False])
def test_a_sum_on_the_log_scale_takes_terms_that_are_zero(is_pair):
    a, b, terms = Variable("a"), Variable("b"), Dim("term", np.arange(2))
    node = np.logaddexp(a, b) if is_pair else Along("logsumexp", Stack(terms, [a, b]), terms)
    values = {"a": np.array([-np.inf, -np.inf, 900, -900]), "b": np.array([-np.inf, 2, 900, -2000])}
    np.testing.assert_allclose(evaluate(node, values), np.logaddexp(*values.values()))
    np.testing.assert_allclose(evaluate(gradients(node, [a])[0], values), [0, 0, 0.5, 1])


@every_node
def test_a_cell_changes_only_with_those_that_it_is_said_to_read(node):
    scopes = Dependence({"x": numbered(X.dims)}).read_by([node], node.dims)
    for number, (_, step) in enumerate(nudges("x", 0.09)):
        has_changed = (value(node, x=VALUES["x"] + step) != value(node)).reshape(len(scopes), -1).any(axis=1)
        assert np.all((scopes == number).any(axis=1)[has_changed])


@every_node
def test_it_is_linear_where_it_says_so(node):
    arrays = [value(child) for child in node.children]
    for operands in node.declaration.linear_in:
        own = range(len(arrays))[operands]

        def at(*parts, own=own):
            return node.kernel()(*(sum(p[n] for p in parts) if n in own else x for n, x in enumerate(arrays)))

        others = [RNG.normal(size=x.shape) for x in arrays]
        np.testing.assert_allclose(at(arrays, others), at(arrays) + at(others), atol=1e-12)
    assert node.linear_operands([False] * len(arrays)) or not node.declaration.linear_in


@every_node
def test_it_bends_sharply_only_where_its_branch_changes(node):
    share = np.linspace(0, 1, 4001)
    path = {name: x[..., :1] + share * (x[..., 1:2] - x[..., :1]) for name, x in VALUES.items()}
    is_sharp = (np.abs(np.diff(evaluate(node, path), 3)) > 1e-6).reshape(-1, len(share) - 3).any(axis=0)
    branches = [b for part in walk([node]) if (b := part.branch()) is not None]
    ends = [evaluate(branch, path).reshape(-1, len(share)) for branch in branches]
    assert np.all(sum(((x[:, 3:] != x[:, :-3]).any(axis=0) for x in ends), np.zeros(len(is_sharp)))[is_sharp])
    assert node.declaration.smoothness is not Smoothness.SMOOTH or node.branch() is None


@pytest.mark.parametrize(
    "op", [op for op in ELEMENTWISE.values() if op.spelling or op.divides], ids=lambda op: op.name
)
def test_it_is_undefined_only_outside_its_domain(op):
    x = Variable("x")
    node = op(x) if op.spelling in OF_ONE else op(x, 0.5)
    points = np.linspace(-3, 3, 25)
    lower, upper, _ = op.domain(*map(range_of, node.children)) if op.domain else Range()
    np.testing.assert_array_equal(
        np.isnan(evaluate(node, {"x": points})), (points < lower) | (points > upper)
    )


@every_node
def test_rewriting_keeps_the_value(node):
    term = Term("", node, node.dims, Constant(RNG.normal(size=shape_of(node.dims)), node.dims))
    np.testing.assert_allclose(value(Simplifier()(node)), value(node), rtol=1e-12)
    np.testing.assert_allclose(
        value(summed([term])), value(sum_along(term.weight * node, node.dims)), atol=1e-10
    )
    np.testing.assert_array_equal(value(pickle.loads(pickle.dumps(node))), value(node))
    np.testing.assert_array_equal(
        value(fold(node, lambda part, children: part.with_children(children, renamer))), value(node)
    )


@cache
def renamer(dim):
    return Dim(f"other {dim.name}", dim.labels)


@every_node
def test_restriction_picks_cells(node):
    kept = Dim("kept", np.arange(2))
    for axis, dim in enumerate(node.dims):
        dims = tuple(kept if other is dim else other for other in node.dims)
        cut = expand(restrict(node, {dim: np.array([2, 1])}, kept), dims)
        np.testing.assert_allclose(value(cut), value(node).take([2, 1], axis))


@every_node
def test_extended_numbers_give_the_same(node):
    (result,) = CarefulProgram([node], keep_digits=True)({name: Extended.of(x) for name, x in VALUES.items()})
    np.testing.assert_allclose(
        np.broadcast_to(floats(result), value(node).shape), value(node), rtol=1e-12, atol=1e-14
    )


@every_node
def test_a_link_gives_the_value_or_is_declined(node):
    try:
        link = Matcher(Cells([MODEL.random["x"]]))(node)
    except NoLink:
        assert node not in [NODES[name] for name in ("add", "select", "stack", "sum", "where")]
        return
    total, cells = link.offset, Dim("cell", np.arange(9))
    flat = Variable("flat", (cells,))
    for scale, cell, power, dims in link.terms:
        total = total + sum_along(scale * Select(flat, (cells,), [cell]) ** power, dims)
    np.testing.assert_allclose(value(expand(total, node.dims), flat=VALUES["x"].reshape(9, -1)), value(node))


@pytest.mark.parametrize(
    "node", [x for x in NODES.values() if x.op not in ("scatter", "matrix product")], ids=lambda node: node.op
)
def test_it_has_a_notation_and_a_rounding_error(node):
    assert "x" in written(node, {}) or "z" in written(node, {})
    error = ErrorAnalysis(continuous=())(node)
    assert value(expand(error.at(node), node.dims)).max() < 1e-9


@every_node
def test_pytensor_gives_the_same_or_declines(node):
    with isolated():
        from bayescheck.engines.pymc.translation import compiling, tensors

        batch = tensors.batch_of(40)
        translate = tensors.batched(MODEL, VALUES, batch)
        try:
            (theirs,) = compiling.evaluate([translate.full(translate(node), (*node.dims, batch))])
        except NotApplicable:
            assert not node.declaration.spelling and node.op not in CONDITIONS
        else:
            np.testing.assert_allclose(theirs, value(node), rtol=1e-12)


class Undeclared(Expression):
    """A new kind of node, of which nothing has been said."""


@pytest.mark.parametrize(
    "a_pass",
    [
        lambda node: evaluate(node, VALUES),
        range_of,
        Simplifier(),
        lambda node: gradients(node, [X]),
        lambda node: Dependence({"x": numbered(X.dims)}).read_by([node], node.dims),
        lambda node: restrict(node, {ROWS: np.arange(4) % 3}, PICKS),
        lambda node: substitute(node, {"x": 2 * X}),
        lambda node: Matcher(Cells([MODEL.random["x"]]))(node),
        lambda node: node.linear_operands([True]),
        lambda node: node.branch(),
        lambda node: written(node, {}),
        ErrorAnalysis(()),
    ],
)
def test_no_pass_guesses_at_a_node_that_it_does_not_know(a_pass):
    with pytest.raises((NotImplementedError, AttributeError), match="Undeclared"):
        a_pass(Undeclared(X.dims, [X]))


def test_an_undeclared_function_builds_no_node():
    with pytest.raises(TypeError, match="`cosh` is not declared"):
        np.cosh(X)
