"""Apply a conjugate rule: from the priors and the likelihoods to the parameters of the posterior."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np

from bayescheck.conjugacy.cells import Cells
from bayescheck.conjugacy.columns import Columns, stacked
from bayescheck.conjugacy.links import Matcher, NoLink, equal
from bayescheck.conjugacy.rules import Rule, Use, prior_parameters
from bayescheck.distributions import Frozen
from bayescheck.distributions.censored import Censored
from bayescheck.distributions.continuous.positive import Gamma
from bayescheck.distributions.vectors import dirichlet_shares
from bayescheck.errors import NotApplicable, quoted
from bayescheck.graph import Array, Constant, Expression, apply, merged_dims, sum_by, variables_in, where
from bayescheck.model import Random
from bayescheck.numeric.careful.extended import Extended, Numbers, rearranged
from bayescheck.numeric.careful.generator import CarefulGenerator
from bayescheck.numeric.evaluate import Values, constant_value


class NotConjugate(NotApplicable):
    def __init__(self, child: Random, cells: Cells) -> None:
        names = [name for name in child.parents if name in cells.slices] or list(cells.slices)
        verb = "enters" if len(names) == 1 else "enter"
        super().__init__(f"{quoted(names)} {verb} `{child.text}` in a way that is not conjugate.")


def weight_of(variable: Random) -> Expression:
    return Constant(1) if variable.counts is None else Constant(variable.counts, variable.plate)


def uses_of(rule: Rule, child: Random, cells: Cells) -> list[Use]:
    """How `child` reads `cells`, if the rule lists its family and only the one parameter reads them."""
    distribution, is_censored = child.distribution, None
    if isinstance(distribution, Censored):
        is_left, is_censored = distribution.sides(child.value)
        if cells.has_any(variables_in(*distribution.arguments.values())) or not _never_holds(is_left):
            raise NotConjugate(child, cells)
        (distribution,) = distribution.inner
    likelihood = rule.likelihoods.get(distribution.family.name)
    if likelihood is None or not (is_censored is None or likelihood.is_hazard):
        raise NotConjugate(child, cells)
    parameters = dict(distribution.parameters)
    others = [value for name, value in parameters.items() if name != likelihood.parameter]
    if cells.has_any(variables_in(child.value, *others)):
        raise NotConjugate(child, cells)
    if is_censored is None:
        return likelihood.uses(child.value, **parameters, **distribution.keywords)
    # What is censored below the support says nothing.
    (use,) = likelihood.uses(apply(np.maximum, child.value, distribution.bounds[0]), **parameters)
    gain = use.gain
    assert gain is not None
    return [use._replace(gain=lambda c: (where(is_censored, 0, 1), gain(c)[1]))]


def _never_holds(condition: Expression) -> bool:
    return not condition.varies and not constant_value(condition).any()


class ConjugateUpdate:
    """One rule, applied to all the cells of some unknowns at once."""

    def __init__(self, rule: Rule, unknowns: Sequence[Random], children: Sequence[Random]) -> None:
        self.rule, self.cells = rule, Cells(unknowns)
        self.match = Matcher(self.cells)
        self._priors = [Columns(prior_parameters(rule, v) or (), v.dims) for v in unknowns]
        self._gains = []
        for child in children:
            try:
                self._gains += [(child, self._gain(child, use)) for use in uses_of(rule, child, self.cells)]
            except NoLink:
                raise NotConjugate(child, self.cells) from None

    def _gain(self, child: Random, use: Use) -> Columns:
        rule, link = self.rule, self.match(use.expression)
        scale, cell, power, _ = link.single()
        has_form = equal(link.offset, 0) & (scale > 0)
        if rule.mirrored:
            has_form = has_form | (equal(link.offset, -scale) & (scale < 0))
        is_used = has_form & (np.abs(power - rule.sign * use.power) < 1e-12)
        # A parameter that is negative or NaN belongs to an impossible state, which the log density rules out.
        is_negative = equal(link.offset, 0) & (scale < 0) & equal(power, power)
        is_idle = equal(scale, 0) | apply(np.not_equal, scale, scale) | is_negative
        if use.gain is None:
            return Columns([is_used | is_idle], use.expression.dims)
        gains = use.gain(scale)[: len(rule.parameters)]
        if rule.mirrored:
            gains = tuple(where(scale > 0, *pair) for pair in (gains, gains[::-1]))
        gains = tuple(
            where(is_used, gain if name == rule.keeps_largest else gain * weight_of(child), 0)
            for name, gain in zip(rule.parameters, gains, strict=True)
        )
        dims = merged_dims(child.dims, use.expression.dims)
        return Columns([is_used | is_idle, where(is_used, cell, 0), *gains], dims)

    def prior(self, values: Values) -> list[Array]:
        """The prior's value of each parameter of the rule's family, (cells, batch)."""
        by_variable = [columns(values) for columns in self._priors]
        return [stacked(parts) for parts in zip(*by_variable, strict=True)]

    def gains(self, values: Values) -> Iterator[list[Array]]:
        """What each use adds to each parameter, (cells, batch)."""
        for child, columns in self._gains:
            holds, *rest = columns(values)
            if not holds.all():
                raise NotConjugate(child, self.cells)
            if rest:
                cell, pairs = rest[0].astype(np.intp), zip(self.rule.parameters, rest[1:], strict=True)
                gather = {self.rule.keeps_largest: _largest_by}
                yield [gather.get(name, sum_by)(cell, gain, self.cells.count) for name, gain in pairs]

    def posterior(self, prior: list[Array], values: Values) -> list[Array]:
        combine = [np.maximum if name == self.rule.keeps_largest else np.add for name in self.rule.parameters]
        for gains in self.gains(values):
            prior = [function(old, gain) for function, old, gain in zip(combine, prior, gains, strict=True)]
        return prior

    def marginals(self, parameters: Sequence[Array]) -> Frozen:
        """The distribution of each cell by itself, which is a Beta for a share of a Dirichlet."""
        if not self.rule.family.event_rank:
            return Frozen(self.rule.family, *parameters)
        batch = parameters[0].shape[-1]
        vectors = (Frozen(*dirichlet_shares(a)) for a in self.cells.split(parameters[0]).values())
        first, *others = (shares.mapped(lambda array: array.reshape(-1, batch)) for shares in vectors)
        return first.joined(others, axis=0)

    def log_density(self, parameters: Sequence[Array], x: Array) -> Array:
        """The joint log density at `x`, shared out among the cells; NaN for parameters that are not valid."""
        is_valid = np.all(np.broadcast_arrays(*(array > 0 for array in parameters)), axis=0)
        if not self.rule.family.event_rank:
            # Cells that share a prior share its constant, which is the costly part.
            shared = [array[:1] if np.all(array == array[:1]) else array for array in parameters]
            return np.where(is_valid, self.marginals(shared).logp(x), np.nan)
        # Independent Gammas are a Dirichlet times a Gamma for their total, taken here at its mean.
        (a,), shares = parameters, []
        for name, variable in self.cells.variables.items():
            length, own = len(variable.dims[-1]), a[self.cells.slices[name]]
            total = np.repeat(own.reshape(-1, length, own.shape[-1]).sum(axis=1), length, axis=0)
            whole = Frozen(Gamma, total, total).logp(np.ones(1))
            shares.append(Frozen(Gamma, own, total).logp(x[self.cells.slices[name]]) - whole / length)
        return np.where(is_valid, stacked(shares), np.nan)

    @np.errstate(all="ignore")
    def draw(self, rng: np.random.Generator, parameters: Sequence[Array], count: int) -> Numbers:
        """`count` draws of every cell, from parameters of (cells, count or 1)."""
        generator, draw = CarefulGenerator(rng), cast(Any, self.rule.family.draw)
        if not self.rule.family.event_rank:
            x = draw(generator, (self.cells.count, count), *parameters)
            return x if isinstance(x, Extended) else x.clip(*self.rule.inside, out=x)
        draws = []
        for a in self.cells.split(parameters[0]).values():
            vectors = a.reshape(-1, *a.shape[-2:]).swapaxes(1, 2)
            shares = generator.dirichlet(vectors, (len(vectors), count))
            draws.append(rearranged(lambda x: x.swapaxes(1, 2).reshape(-1, count), shares))
        return rearranged(lambda *parts: np.concatenate(parts), *draws)


def _largest_by(groups: Array, amounts: Array, count: int) -> Array:
    groups, amounts = np.broadcast_arrays(groups, amounts)
    largest = np.zeros((count, amounts.shape[1]))
    np.maximum.at(largest, (groups, np.arange(amounts.shape[1])), amounts)
    return largest
