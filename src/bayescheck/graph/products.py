"""A sum of products with constants, which BLAS computes without an array of all the products."""

from collections.abc import Sequence

import numpy as np

from bayescheck.graph.declarations import FIRST, structural
from bayescheck.graph.dims import Array, Dims, Kernel, aligner, cell_count, merged_dims, shape_of
from bayescheck.graph.nodes import Expression, Renaming, expand, renamed
from bayescheck.graph.ranges import Range, at_corners


class MatrixProduct(Expression):
    """The sum along `along` of `matrix * operand`, which share no other dim. Only rewriting makes one.

    Where `matrix` has no other dim at all it holds weights, and a weight of zero leaves its cell out.
    """

    declaration = structural("matrix product", linear_in=FIRST)

    def __init__(self, operand: Expression, matrix: Expression, along: Dims) -> None:
        self._rows, self._columns = (
            tuple(dim for dim in x.dims if dim not in along) for x in (matrix, operand)
        )
        super().__init__(self._rows + self._columns, (operand, matrix), along)

    def with_children(self, children: Sequence[Expression], rename: Renaming | None = None) -> Expression:
        along = renamed(self.along, rename)
        return MatrixProduct(expand(children[0], merged_dims(children[0].dims, along)), children[1], along)

    def range(self, parts: Sequence[Range]) -> Range:
        (lower, upper, _), count = at_corners(np.multiply, *parts), cell_count(self.along)
        return Range(count * lower, count * upper)

    @property
    def cost(self) -> int:
        # BLAS does about sixteen multiplications in the time that a ufunc takes over one cell.
        return cell_count(self.dims) * (16 + cell_count(self.along)) // 16

    def gradient(self, g: Expression) -> list[Expression | None]:
        matrix = self.children[1]
        if not self._rows:
            return [g * matrix, None]
        return [MatrixProduct(expand(g, merged_dims(self._rows, g.dims)), matrix, self._rows), None]

    def kernel(self) -> Kernel:
        (operand, matrix), inner, shape = self.children, cell_count(self.along), shape_of(self.dims)
        left, right = (
            aligner(matrix.dims, self._rows + self.along),
            aligner(operand.dims, self.along + self._columns),
        )

        def product(x: Array, table: Array) -> Array:
            table, x = left(table).reshape(-1, inner), right(x).reshape(inner, -1)
            result = table @ x
            if not self._rows and np.isnan(result).any():
                result = table[:, table[0] != 0] @ x[table[0] != 0]
            return result.reshape(*shape, -1)

        return product
