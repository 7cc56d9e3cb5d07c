"""Evaluate expressions at each draw, drawing the predictions that they read."""

import numpy as np

from bayescheck.expressions import Array, Expression, cell_count, shape_of, variables_in, walk
from bayescheck.model import Model
from bayescheck.numeric.evaluate import Program, Values
from bayescheck.numeric.simplify import Simplifier
from bayescheck.numeric.simulate import draw_forward
from bayescheck.results.draws import Draws

_CELLS_AT_ONCE = 2_000_000


def evaluate_on_draws(
    model: Model, expressions: list[Expression], draws: Draws, rng: np.random.Generator
) -> list[Array]:
    """Each expression at each draw, in batches small enough for any intermediate array."""
    needed = model.ancestors(variables_in(*expressions))
    forward = [variable for variable in model.unobserved if variable.name in needed - draws.values.keys()]
    program = Program(list(map(Simplifier(), expressions)))
    roots = [*expressions, *(part for variable in forward for part in variable.distribution.expressions)]
    step = max(1, _CELLS_AT_ONCE // max((cell_count(node.dims) for node in walk(roots)), default=1))
    outputs = [np.empty((*shape_of(expression.dims), draws.count)) for expression in expressions]
    for start in range(0, draws.count, step):
        part = slice(start, min(start + step, draws.count))
        given: Values = {
            name: np.asarray(draws.values[name][..., part], float) for name in needed & draws.values.keys()
        }
        for output, result in zip(
            outputs, program(draw_forward(forward, given, rng, part.stop - start)), strict=True
        ):
            output[..., part] = result
    return outputs
