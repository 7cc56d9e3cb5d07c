"""Logs and logits of the unknowns whose natural values underflow, overflow, or round to 1."""

from collections.abc import Iterable

import numpy as np
from scipy.special import logsumexp

from bayescheck.distributions.constraints import Simplex
from bayescheck.graph import Array, Expression
from bayescheck.model import Random
from bayescheck.numeric.evaluate import Values, evaluate
from bayescheck.numeric.unconstrained import Unconstrained

_TINY = 1e-300
_NEARLY_ONE = 1 - 1e-12


def logs_and_logits(
    density: Unconstrained, variables: Iterable[Random], state: Values, values: Values
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Worked out from the coordinates in `state`, for the variables whose `values` have lost digits."""

    def exactly(expression: Expression) -> Array:
        return evaluate(density.rewrite(expression), state, expression.dims)

    logs, logits = {}, {}
    for variable in variables:
        (lower, upper), node, x = variable.node.span, variable.node, values[variable.name]
        if variable.discrete or lower < 0:
            continue
        if upper > 1:
            if x.min() < _TINY or x.max() > 1 / _TINY:
                logs[variable.name] = exactly(np.log(node))
        elif x.min() < _TINY or x.max() > _NEARLY_ONE:
            log = exactly(np.log(node))
            is_share = isinstance(variable.support, Simplex)
            rest = _log_complements(log) if is_share else exactly(np.log1p(-node))
            logits[variable.name] = log - rest
    return logs, logits


def _log_complements(log_shares: Array) -> Array:
    """log(1 - share) on a simplex. Only the largest share can be near 1, and the others sum to its rest."""
    is_largest = np.arange(log_shares.shape[-2])[:, None] == log_shares.argmax(axis=-2, keepdims=True)
    others = logsumexp(np.where(is_largest, -np.inf, log_shares), axis=-2, keepdims=True)
    return np.where(is_largest, others, np.log1p(-np.exp(log_shares)))
