"""Marginals as mixtures over weighted nodes, for variables whose distribution is known at each node.

These are the conjugate unknowns, what is affine in them, and predictions. Each is mixed over two rules, and
is left to the draws unless both give the same.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bayescheck.conjugacy.conditional import BlockPosterior
from bayescheck.conjugacy.mixtures import MixtureMarginal
from bayescheck.distributions import Frozen
from bayescheck.engines.grid.branches import branches_in
from bayescheck.engines.grid.quadrature.drawing import weighted_nodes
from bayescheck.engines.grid.quadrature.orders import LEAST_ERROR, Quadrature
from bayescheck.graph import INEQUALITIES, Array, Expression, cell_count, dependence_on, variables_in
from bayescheck.model import Derived, Question, Random
from bayescheck.numeric.evaluate import Values, constant_value
from bayescheck.numeric.simulate import frozen_given
from bayescheck.results.posterior import Answer

_ORDERS = {1: (40, 27), 2: (14, 11), 3: (9, 6)}
_MOST_COMPONENTS = 60_000
"""The most components over all the cells of a variable. Each costs a few dozen special functions."""
_WORST_ERROR = 2e-3
_SCORES = np.array([-2, -1.3, -0.6, 0, 0.7, 1.4, 2.1])


@dataclass(frozen=True)
class _Nodes:
    """The weighted nodes of one rule, with the posterior of each conjugate block at them."""

    values: Values
    weights: Array
    conditionals: list[BlockPosterior]
    error: float
    """How far the nodes are from the means of the axes, in sds. It is large where there are several modes."""

    def distribution_of(self, expression: Expression) -> Frozen | None:
        return next(filter(None, (block.distribution_of(expression) for block in self.conditionals)), None)

    def distribution_of_variable(self, variable: Random | Derived) -> Frozen | None:
        if isinstance(variable, Derived):
            return self.distribution_of(variable.expression)
        if any(variable.name in conditional.distributions for conditional in self.conditionals):
            return self.distribution_of(variable.node)
        if self.values.keys() >= set(variable.parents):
            return frozen_given(variable, self.values)
        return next(filter(None, (block.predictive(variable) for block in self.conditionals)), None)


def _squashed(centre: float, scale: float, u: Array) -> Array:
    """About the distance from the centre in sds, but bounded, so that it has a mean."""
    return 6 * np.tanh((u - centre) / scale)


@dataclass(frozen=True)
class Mixer:
    quadrature: Quadrature

    @cached_property
    def _rules(self) -> list[_Nodes]:
        nest, integrand, rules = self.quadrature.best, self.quadrature.integrand, []
        for order in _ORDERS[nest.size]:
            points, state, weights = weighted_nodes(nest, order)
            points = nest.axis.to_model(list(points))
            values = integrand.natural(points, state)
            conditionals = [block.condition(values, with_evidence=False) for block in integrand.layout.blocks]
            rules.append(_Nodes(values, weights, conditionals, self._miss(points, weights)))
        return rules

    def _miss(self, points: Array, weights: Array) -> float:
        gaps = []
        for curve in (tails.curve for tails in self.quadrature.tails):
            low, middle, high = curve.coordinate_quantile(np.array([0.05, 0.5, 0.95]))
            squashed = partial(_squashed, middle, 2 * (high - low))
            gaps.append(abs(squashed(curve.axis.from_model(points)[0]) @ weights - curve.mean_of(squashed)))
        return float(np.max(gaps))

    def _mixture(
        self, expressions: list[Expression], cells: int, distribution_at: Callable[[_Nodes], Frozen | None]
    ) -> MixtureMarginal | None:
        on_the_grid = dependence_on(self.quadrature.integrand.transforms)
        if branches_in(expressions, as_evaluated=lambda node: [node] * on_the_grid(node)) is not None:
            return None
        nest = self.quadrature.best
        nodes = np.sum(nest.state_probabilities > 1e-8) * _ORDERS[nest.size][0] ** nest.size
        width = max((block.width for block in self.quadrature.layout.blocks), default=1)
        if nodes * max(cells, width / 100) > _MOST_COMPONENTS:
            return None
        mixtures = []
        for rule in self._rules:
            frozen = distribution_at(rule)
            if frozen is None or not all(np.isfinite(x).all() for x in frozen.parameters):
                return None
            mixtures.append(MixtureMarginal(frozen, rule.weights))
        fine, coarse = mixtures
        centre, scale = fine.moments()
        if np.isnan(scale).any():
            low, centre, high = fine.quantile(np.array([0.16, 0.5, 0.84])).T
            scale = (high - low) / 2
        if not np.all(scale > 0):
            return None
        points = centre[:, None] + scale[:, None] * _SCORES
        in_moments = np.abs(np.nan_to_num(coarse.moments()) - np.nan_to_num(fine.moments())) / scale
        # A gap in probability is several times as large a gap in sds.
        in_cdf = 5 * np.abs(coarse.cdf(points) - fine.cdf(points))
        error = float(np.max([self._rules[0].error, in_moments.max(), in_cdf.max()]))
        fine.error = max(error + self.quadrature.error, LEAST_ERROR)
        return fine if error < _WORST_ERROR else None

    def marginal(self, variable: Random | Derived) -> MixtureMarginal | None:
        if isinstance(variable, Derived) and not self.quadrature.layout.blocks:
            return None
        parts = [variable.expression] if isinstance(variable, Derived) else variable.distribution.expressions
        cells = cell_count(variable.dims)
        return self._mixture(parts, cells, lambda nodes: nodes.distribution_of_variable(variable))

    def answer(self, question: Question) -> Answer | None:
        """The mean of such a variable, or the chance that it lies beyond a number."""
        expression = question.expression
        if question.given is not None or not self.quadrature.layout.blocks:
            return None
        is_threshold = expression.op in INEQUALITIES
        subject, *bound = expression.children if is_threshold else [expression]
        if variables_in(*bound):
            return None
        if (mixture := self._mixture([subject], 1, lambda nodes: nodes.distribution_of(subject))) is None:
            return None
        assert mixture.error is not None
        if not is_threshold:
            (mean,), (sd,) = mixture.moments()
            return Answer(float(mean), error=float(mixture.error * sd))
        side = mixture.cdf if expression.op.startswith("less") else mixture.sf
        return Answer(float(side(constant_value(bound[0]).reshape(1, 1))[0, 0]), error=mixture.error / 2)
