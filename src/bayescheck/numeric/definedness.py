"""Whether an expression can be NaN, of which its range says nothing."""

import numpy as np

from bayescheck.graph import Constant, Expression, Range, Select, Variable, fold, range_of, substitute, walk
from bayescheck.graph.matrices import Cholesky
from bayescheck.graph.opaque import Opaque
from bayescheck.graph.recursion import Recursion
from bayescheck.graph.traversal import fixed_value


class Undefined:
    """Call it on an expression, to learn whether its ranges leave room for an undefined value."""

    def __init__(self, ranges: dict[Expression, Range]) -> None:
        self._known: dict[Expression, bool] = {}
        self._ranges = ranges

    def __call__(self, expression: Expression) -> bool:
        return fold(expression, lambda node, parts: any(parts) or self._starts_at(node), self._known)

    def _starts_at(self, node: Expression) -> bool:
        if isinstance(node, Constant):
            return bool(np.isnan(node.value).any())
        parts = [range_of(child, self._ranges) for child in node.children]
        if isinstance(node, Select):
            if node.always_finds(parts[1:]):
                return False
            return node.positions.varies or bool(np.isnan(fixed_value(node.positions)).any())
        if isinstance(node, Recursion):
            ranges = dict(zip(node.inputs, parts, strict=True))
            ranges |= dict.fromkeys(node.pasts.values(), range_of(node, self._ranges))
            known = {v.name: Variable(v.name, v.dims, span[:2], span.integer) for v, span in ranges.items()}
            return self(substitute(node.step, known))
        if node.declaration.domain is not None:
            lower, upper, _ = node.declaration.domain(*parts)
            return parts[0].lower < lower or parts[0].upper > upper
        if node.declaration.divides and parts[-1].lower <= 0 <= parts[-1].upper:
            # A continuous divisor is zero with probability zero.
            return any(isinstance(part, Variable) and part.integer for part in walk(node.children[1:]))
        return isinstance(node, Cholesky | Opaque)
