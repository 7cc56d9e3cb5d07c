"""Expressions as polynomials in some probabilities x and their complements 1 - x.

A polynomial of degree d in x is held as the coefficients of x**j * (1 - x)**(d - j). That form is unique,
so it does not matter how the user arranged the expression. Cells of one colour share an axis.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add, mul

import numpy as np

from bayescheck.conjugacy.cells import Cells
from bayescheck.conjugacy.links import NoLink
from bayescheck.graph import Array, Dims, Expression, Variable, aligner, flattened, fold, shape_of
from bayescheck.numeric.evaluate import Values, evaluate

_ROUNDING = 1e-14
_HIGHEST_DEGREE = 500
_MOST_RAISES = 3
_MOST_COEFFICIENTS = 5_000_000
_MOST_WORK = 100_000_000


class TooLarge(NoLink):
    """The polynomial has too many coefficients."""


@dataclass(frozen=True)
class Polynomial:
    """`coefficients` has an axis for each dim, then one for all the powers, which `shape` unfolds."""

    coefficients: Array
    shape: tuple[int, ...]

    @classmethod
    def of(cls, unfolded: Array, colours: int) -> "Polynomial":
        cut = unfolded.ndim - colours
        return cls(unfolded.reshape(*unfolded.shape[:cut], -1), unfolded.shape[cut:])

    @property
    def unfolded(self) -> Array:
        return self.coefficients.reshape(*self.coefficients.shape[:-1], *self.shape)

    def mapped(self, change: Callable[[Array], Array]) -> "Polynomial":
        return Polynomial(change(self.coefficients), self.shape)

    def __add__(self, other: "Polynomial") -> "Polynomial":
        a, b = alike([self, other])
        return Polynomial(_added(a.coefficients, b.coefficients), a.shape)

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        few, many = sorted((self, other), key=lambda polynomial: polynomial.coefficients.shape[-1])
        shape = tuple(a + b - 1 for a, b in zip(few.shape, many.shape, strict=True))
        cells = np.broadcast_shapes(few.coefficients.shape[:-1], many.coefficients.shape[:-1])
        size = math.prod(cells + shape)
        work = size * math.prod(few.shape)
        if size > _MOST_COEFFICIENTS or max(shape) > _HIGHEST_DEGREE or work > _MOST_WORK:
            raise TooLarge
        product, sizes = np.zeros((2, *cells, *shape))
        for flat in np.flatnonzero(few.coefficients.reshape(-1, math.prod(few.shape)).any(axis=0)):
            starts = np.unravel_index(flat, few.shape)
            place = (..., *(slice(start, start + n) for start, n in zip(starts, many.shape, strict=True)))
            term = Polynomial(many.coefficients * few.coefficients[..., flat, None], many.shape).unfolded
            product[place] += term
            sizes[place] += np.abs(term)
        return Polynomial.of(np.where(np.abs(product) <= _ROUNDING * sizes, 0, product), len(shape))

    def raised(self, exponents: Array) -> "Polynomial":
        """Raise it to a whole power that may differ from cell to cell."""
        if np.any((exponents < 0) | (exponents % 1 != 0)):
            raise NoLink
        highest, rows = int(exponents.max()), np.broadcast(exponents, self.coefficients[..., :1]).size
        size = rows * math.prod(highest * (length - 1) + 1 for length in self.shape)
        if highest > _HIGHEST_DEGREE or size * highest > _MOST_WORK / 10:
            raise TooLarge
        power = Polynomial(np.ones(1), (1,) * len(self.shape))
        result = power.mapped(lambda array: array * (exponents == 0))
        for exponent in range(1, highest + 1):
            power = power * self
            if (is_wanted := exponents == exponent).any():
                result = result + Polynomial(power.coefficients * is_wanted, power.shape)
        return result

    def lowered(self) -> "Polynomial":
        return Polynomial.of(lowest(self.unfolded, len(self.shape)), len(self.shape))


def _added(a: Array, b: Array) -> Array:
    """A sum in which what cancels to rounding error cancels altogether."""
    return np.where(np.abs(a + b) <= _ROUNDING * np.abs(a), 0, a + b)


def alike(polynomials: Sequence[Polynomial]) -> list[Polynomial]:
    """The polynomials at one degree, by multiplying them by powers of x + (1 - x)."""
    shape, raised = np.max([polynomial.shape for polynomial in polynomials], axis=0), []
    for polynomial in polynomials:
        for axis, missing in enumerate((shape - polynomial.shape).tolist()):
            if missing:
                row = np.array([float(math.comb(missing, j)) for j in range(missing + 1)])
                polynomial *= Polynomial(row, tuple(len(row) if a == axis else 1 for a in range(len(shape))))
        raised.append(polynomial)
    return raised


def lowest(unfolded: Array, colours: int) -> Array:
    """Divide by x + (1 - x) as often as every cell allows, along each of the last `colours` axes."""
    for axis in range(-colours, 0):
        while unfolded.shape[axis] > 1:
            quotient = list(np.moveaxis(unfolded, axis, 0))
            for j in range(1, len(quotient)):
                quotient[j] = _added(quotient[j], -quotient[j - 1])
            if quotient.pop().any():
                break
            divided = np.stack(quotient, axis)
            # x ** 3 + (1 - x) ** 3 is of degree 2, but there it has a negative term.
            if divided.min() < 0 <= unfolded.min():
                break
            unfolded = divided
    return unfolded


def monomials(unfolded: Array) -> list[tuple[float, Array]]:
    """One polynomial as few terms: a coefficient, and each colour's powers of x and of 1 - x."""
    unfolded = lowest(unfolded, unfolded.ndim)
    if np.count_nonzero(unfolded) <= 2 or sum(length > 1 for length in unfolded.shape) == 1:
        degrees = np.array(unfolded.shape) - 1
        return [(unfolded[*at], np.stack([at, degrees - at], axis=1)) for at in np.argwhere(unfolded)]
    # Collect powers of the colour that leaves the simplest factors, as prevalence does in a test's result.
    factors = {axis: np.split(unfolded, n, axis) for axis, n in enumerate(unfolded.shape) if n > 1}
    axis = min(factors, key=lambda axis: sum(np.count_nonzero(lowest(f, f.ndim)) for f in factors[axis]))
    terms = []
    for power, factor in enumerate(factors[axis]):
        for coefficient, powers in monomials(factor):
            powers[axis] = power, len(factors[axis]) - 1 - power
            terms.append((coefficient, powers))
    return terms


class Expander:
    """Gives an expression's polynomial in `cells`, at single `values` of all else; or NoLink."""

    def __init__(self, cells: Cells, colour: Array, values: Values) -> None:
        self._cells, self._colour, self._values = cells, colour, values
        self._flat = (1,) * (int(colour.max()) + 1)
        self._memo: dict[Expression, Polynomial | Array] = {}

    @np.errstate(all="ignore")
    def __call__(self, expression: Expression, dims: Dims) -> Polynomial:
        """The polynomial, with a row of coefficients for each cell of `dims`."""
        polynomial = self._along(fold(expression, self._visit, self._memo), expression.dims, dims)
        # Negative terms in a polynomial that is positive often go at a higher degree.
        for _ in range(_MOST_RAISES):
            if polynomial.coefficients.min() < 0:
                shape = tuple(length + (length > 2) for length in polynomial.shape)
                polynomial = alike([polynomial, Polynomial(np.zeros(math.prod(shape)), shape)])[0]
        return polynomial.mapped(lambda array: flattened(array, dims))

    def _along(self, part: Polynomial | Array, source: Dims, target: Dims) -> Polynomial:
        polynomial = part if isinstance(part, Polynomial) else Polynomial(part, self._flat)
        return polynomial.mapped(aligner(source, target))

    def _visit(self, node: Expression, parts: list[Polynomial | Array]) -> Polynomial | Array:
        if isinstance(node, Variable) and node.name in self._cells.slices:
            colours = self._colour[self._cells.numbers(node.name)][..., None]
            shapes = 1 + np.eye(len(self._flat), dtype=int)
            x = {c: (colours == c) * np.array([0.0, 1]) for c in np.unique(colours)}
            return reduce(add, (Polynomial(x[c], tuple(shapes[c].tolist())) for c in x))
        if not any(isinstance(part, Polynomial) for part in parts):
            return node.kernel()(*parts) if parts else evaluate(node, self._values)
        if not node.along:
            return self._applied(node, parts)
        linear = node.linear_operands([isinstance(part, Polynomial) for part in parts])
        if not linear and node.op != "prod":
            raise NoLink
        operands = zip(parts[: len(linear) or 1], node.children, strict=False)
        items = alike([self._along(part, child.dims, child.dims) for part, child in operands])
        if node.op == "prod":
            tables = np.moveaxis(items[0].coefficients, node.children[0].dims.index(node.along[0]), 0)
            return reduce(mul, (Polynomial(table, items[0].shape).lowered() for table in tables))
        result = node.kernel()(*(item.coefficients for item in items), *parts[len(items) :])
        return Polynomial(result, items[0].shape).lowered()

    def _applied(self, node: Expression, parts: list[Polynomial | Array]) -> Polynomial:
        operands = [self._along(x, c.dims, node.dims) for x, c in zip(parts, node.children, strict=True)]
        a, b = operands[0], operands[-1]
        match node.op:
            case "expand":
                return a.mapped(lambda array: np.broadcast_to(array, (*shape_of(node.dims), array.shape[-1])))
            case "add":
                return (a + b).lowered()
            case "subtract":
                return (a + b.mapped(np.negative)).lowered()
            case "negative":
                return a.mapped(np.negative)
            case "multiply":
                return a * b
            case "square":
                return a * a
            case "divide" if b.shape == self._flat:
                return a.mapped(lambda array: array / b.coefficients)
            case "power" if b.shape == self._flat:
                return a.raised(b.coefficients)
            case "where" if a.shape == self._flat:
                then, otherwise = alike(operands[1:])
                chosen = np.where(a.coefficients != 0, then.coefficients, otherwise.coefficients)
                return Polynomial(chosen, then.shape).lowered()
        raise NoLink
