"""Nodes for matrices, each of which lies along a dim for its rows and a twin for its columns."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from bayescheck.graph import linear_algebra
from bayescheck.graph.declarations import structural
from bayescheck.graph.dims import Array, Dim, Dims, Kernel, aligner, cell_count, merged_dims, shape_of
from bayescheck.graph.nodes import (
    Constant,
    Expression,
    Renaming,
    apply,
    expand,
    operands_of,
    renamed,
    sum_along,
)
from bayescheck.graph.ranges import Range
from bayescheck.graph.selection import Select
from bayescheck.graph.traversal import range_of, walk


def moved(x: Expression, onto: Mapping[Dim, Dim]) -> Expression:
    """The same cells along other dims with the same labels."""
    pairs = {
        old: Constant(new.values, (new,)) for old, new in onto.items() if old in x.dims and old is not new
    }
    return Select(x, tuple(pairs), list(pairs.values())) if pairs else x


def transposed(matrix: Expression, rows: Dim, columns: Dim) -> Expression:
    return moved(matrix, {rows: columns, columns: rows})


def identity(rows: Dim, columns: Dim) -> Constant:
    return Constant(np.eye(len(rows)), (rows, columns))


def lower_triangle(rows: Dim, columns: Dim, diagonal: float = 1) -> Constant:
    return Constant(np.tri(len(rows), k=-1) + diagonal * np.eye(len(rows)), (rows, columns))


def _with(x: Expression, *dims: Dim) -> Expression:
    return expand(x, merged_dims(x.dims, dims))


def _unexpanded(x: Expression) -> Expression:
    return (*operands_of(x, "expand"), x)[0]


class Contraction(Expression):
    """The sum along `along` of `left * right`, without an array of all the products."""

    declaration = structural("contraction")

    def __init__(self, left: Expression, right: Expression, along: Dims) -> None:
        left, right = _with(left, *along), _with(right, *along)
        self._shared = tuple(dim for dim in left.dims if dim in right.dims and dim not in along)
        self._rows = tuple(dim for dim in left.dims if dim not in right.dims)
        self._columns = tuple(dim for dim in right.dims if dim not in left.dims)
        super().__init__(self._rows + self._columns + self._shared, (left, right), along)

    def with_children(self, children: Sequence[Expression], rename: Renaming | None = None) -> Expression:
        node, right = Contraction(children[0], children[1], renamed(self.along, rename)), children[1]
        solved = _unexpanded(right.source) if isinstance(right, Select) else right
        if type(solved) is Solve and solved.children[0] is children[0]:
            rows, columns, dim = solved.along
            if (
                node.along == (columns,)
                and dim is rows
                and _is_moved(right, right.children[0], rows, columns)
            ):
                return expand(solved.children[1], node.dims)
        return node

    @property
    def cost(self) -> int:
        return cell_count(self.dims) * (8 + cell_count(self.along)) // 8

    def gradient(self, g: Expression) -> list[Expression | None]:
        (left, right), g = self.children, _with(g, *self.dims)
        return [Contraction(g, right, self._columns), Contraction(left, g, self._rows)]

    def kernel(self) -> Kernel:
        def as_matrices(x: Expression, *groups: Dims) -> Kernel:
            align, shape = aligner(x.dims, merged_dims(*groups)), [*map(cell_count, groups)]
            return lambda array: align(array).reshape(*shape, -1)

        left = as_matrices(self.children[0], self._rows, self.along, self._shared)
        right = as_matrices(self.children[1], self.along, self._columns, self._shared)
        shape = shape_of(self.dims)
        return lambda a, b: linear_algebra.multiply(left(a), right(b)).reshape(*shape, -1)


def product(matrix: Expression, vectors: Expression, rows: Dim, columns: Dim) -> Expression:
    """The matrix times vectors that lie along `rows`, as the result does."""
    return Contraction(matrix, moved(vectors, {rows: columns}), (columns,))


class OfMatrix(Expression):
    """A function of each matrix in an array. The result lies along the first `rank` of the matrix's dims."""

    rank = 2

    def __init__(self, matrix: Expression, rows: Dim, columns: Dim) -> None:
        self.matrix, self.rows, self.columns = _with(matrix, rows, columns), rows, columns
        self.others = tuple(dim for dim in matrix.dims if dim not in (rows, columns))
        super().__init__((rows, columns)[: self.rank] + self.others, [self.matrix], (rows, columns))

    def compute(self, matrix: Array) -> Array:
        raise NotImplementedError

    def with_children(self, children: Sequence[Expression], rename: Renaming | None = None) -> Expression:
        return type(self)(children[0], *renamed(self.along, rename))

    def kernel(self) -> Kernel:
        align = aligner(self.matrix.dims, self.along + self.others)
        return lambda matrix: self.compute(align(matrix))


class Diagonal(OfMatrix):
    """Not a selection, into which a logarithm would be moved, to meet the zeros of a triangle."""

    declaration, rank = structural("diagonal"), 1

    def compute(self, matrix: Array) -> Array:
        return np.einsum("ii...->i...", matrix).copy()

    def gradient(self, g: Expression) -> list[Expression | None]:
        return [g * identity(*self.along)]


class Gram(OfMatrix):
    """A lower triangle times its transpose."""

    declaration = structural("gram")

    def compute(self, matrix: Array) -> Array:
        stack = matrix.reshape(*matrix.shape[:2], -1, matrix.shape[-1])
        return linear_algebra.multiply(stack, stack.swapaxes(0, 1)).reshape(matrix.shape)

    def gradient(self, g: Expression) -> list[Expression | None]:
        inner, g = self.rows.twin("inner"), _with(g, *self.along)
        both = moved(g + transposed(g, *self.along), {self.columns: inner})
        return [Contraction(both, moved(self.matrix, {self.rows: inner}), (inner,))]


class Correlation(Gram):
    """The same for a triangle whose rows have length 1, so that the diagonal is exactly 1."""

    declaration = structural("correlation")

    def compute(self, matrix: Array) -> Array:
        gram = np.ascontiguousarray(super().compute(matrix))
        np.einsum("ii...->i...", gram)[...] = 1
        return gram

    def gradient(self, g: Expression) -> list[Expression | None]:
        return super().gradient(g * (1 - identity(*self.along)))

    def range(self, parts: Sequence[Range]) -> Range:
        return Range(-1, 1)


class Cholesky(OfMatrix):
    """The lower triangle whose `Gram` is the matrix. It has NaN on its diagonal if there is none."""

    declaration = structural("cholesky")
    compute = staticmethod(linear_algebra.factorise)

    def with_children(self, children: Sequence[Expression], rename: Renaming | None = None) -> Expression:
        return cholesky(children[0], *renamed(self.along, rename))

    @property
    def cost(self) -> int:
        return cell_count(self.dims) * (32 + len(self.rows)) // 24

    @property
    def calls(self) -> int:
        return 4 * min(len(self.rows), linear_algebra.LARGEST_BY_ROWS)

    def gradient(self, g: Expression) -> list[Expression | None]:
        """Murray (2016), Differentiation of the Cholesky decomposition."""
        (rows, columns), inner = self.along, self.rows.twin("inner")
        slope: Expression = Contraction(self, moved(_with(g, columns), {columns: inner}), (rows,))
        slope = slope * lower_triangle(columns, inner, 0.5)
        for dim in (columns, inner):
            slope = SolveTransposed(self, slope, rows, columns, dim)
        both = moved(slope, {columns: rows, inner: columns}) + moved(slope, {inner: rows})
        return [both * lower_triangle(rows, columns, 0.5)]


def cholesky(matrix: Expression, rows: Dim, columns: Dim) -> Expression:
    """The Cholesky factor, with as little factorising as the form of the matrix allows."""
    plain = Cholesky(matrix, rows, columns)
    shorter = _known_factor(_unexpanded(matrix), rows, columns)
    return plain if shorter is None else expand(shorter, plain.dims)


def _known_factor(matrix: Expression, rows: Dim, columns: Dim) -> Expression | None:
    own = {rows, columns}
    if isinstance(matrix, Gram) and matrix.along == (rows, columns):
        return matrix.matrix
    if isinstance(matrix, Select) and own <= set(matrix.kept):
        is_spread = cell_count(matrix.source.dims) <= cell_count(matrix.dims)
        if is_spread and all(own.isdisjoint(key.dims) for key in matrix.keys):
            return Select(cholesky(matrix.source, rows, columns), matrix.along, matrix.keys)
    factors, scales = _factors(matrix), []
    for factor in factors.copy():
        if columns not in factor.dims and range_of(factor).lower >= 0:
            if rows not in factor.dims:
                scales.append(apply(np.sqrt, factor))
                factors.remove(factor)
            elif (
                twin := next((x for x in factors if _is_moved(x, factor, rows, columns)), None)
            ) is not None:
                scales.append(factor)
                factors.remove(factor)
                factors.remove(twin)
    if not scales or not factors:
        return None
    rest = math.prod(factors[1:], start=factors[0])
    return math.prod(scales, start=cholesky(rest, rows, columns))


def _factors(x: Expression) -> list[Expression]:
    nodes = list(walk([x], descend=lambda node: node.op == "multiply"))
    if len(nodes) > 16 or x.op != "multiply":
        return [x]
    return [factor for child in x.children for factor in _factors(child)]


def _is_moved(x: Expression, source: Expression, old: Dim, new: Dim) -> bool:
    if not (isinstance(x, Select) and x.source is source and x.along == (old,)):
        return False
    (key,) = x.keys
    return isinstance(key, Constant) and key.dims == (new,) and np.array_equal(key.value, new.values)


class Solve(Expression):
    """The vectors along `dim` that a lower triangle takes to `vectors`."""

    declaration, is_transposed = structural("solve"), False

    def __init__(self, factor: Expression, vectors: Expression, rows: Dim, columns: Dim, dim: Dim) -> None:
        factor, vectors = _with(factor, rows, columns), _with(vectors, dim)
        self._shared = tuple(other for other in factor.dims if other not in (rows, columns))
        super().__init__(
            merged_dims([dim], vectors.dims, self._shared), (factor, vectors), (rows, columns, dim)
        )

    def with_children(self, children: Sequence[Expression], rename: Renaming | None = None) -> Expression:
        (factor, vectors), (rows, columns, dim) = children, renamed(self.along, rename)
        node, given = type(self)(factor, vectors, rows, columns, dim), _unexpanded(vectors)
        # Standard scores are kept to the last digit, however near to singular the factor is.
        undoes = operands_of(given, "contraction")[:1] == (factor,) and given.along == (columns,)
        if undoes and dim is rows and not self.is_transposed and rows not in given.children[1].dims:
            return expand(moved(given.children[1], {columns: rows}), node.dims)
        return node

    @property
    def cost(self) -> int:
        return cell_count(self.dims) * (16 + len(self.along[0])) // 8

    @property
    def calls(self) -> int:
        return 3 * min(len(self.along[0]), linear_algebra.LARGEST_BY_ROWS)

    def kernel(self) -> Kernel:
        (rows, columns, _), others = self.along, self.dims[1:]
        factor = aligner(
            self.children[0].dims, [rows, columns, *(d if d in self._shared else None for d in others)]
        )
        vectors = aligner(self.children[1].dims, self.dims)
        solve = partial(linear_algebra.solve_triangular, transposed=self.is_transposed)
        return lambda a, b: solve(factor(a), vectors(b))

    def gradient(self, g: Expression) -> list[Expression | None]:
        (factor, vectors), (rows, columns, dim) = self.children, self.along
        back = (Solve if self.is_transposed else SolveTransposed)(factor, _with(g, *self.dims), *self.along)
        aside = {own: own.twin("aside") for own in (rows, columns) if own is not dim}
        summed = tuple(aside.get(other, other) for other in self.dims[1:] if other not in self._shared)
        left, right = (self, back) if self.is_transposed else (back, self)
        outer = Contraction(moved(left, aside | {dim: rows}), moved(right, aside | {dim: columns}), summed)
        return [
            outer * -lower_triangle(rows, columns),
            sum_along(back, [other for other in self.dims if other not in vectors.dims]),
        ]


class SolveTransposed(Solve):
    declaration, is_transposed = structural("transposed solve"), True


class Margin(OfMatrix):
    """How well each matrix has some property: below zero if it has not."""

    rank = 0

    def gradient(self, g: Expression) -> list[Expression | None]:
        return [None]


class Symmetry(Margin):
    declaration = structural("symmetry")

    def compute(self, matrix: Array) -> Array:
        standard = linear_algebra.standardised(matrix)[1]
        return 1e-6 - np.abs(standard - standard.swapaxes(0, 1)).max(axis=(0, 1))


class Triangularity(Margin):
    declaration = structural("triangularity")

    def compute(self, matrix: Array) -> Array:
        return -np.abs(matrix[np.triu_indices(len(matrix), 1)]).max(axis=0)


class Definiteness(Margin):
    declaration = structural("definiteness")
    compute = staticmethod(linear_algebra.definiteness)
