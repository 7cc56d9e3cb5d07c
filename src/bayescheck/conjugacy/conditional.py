"""The posterior of a conjugate block, for each of a batch of values of the other unknowns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescheck.conjugacy.columns import Columns, picked
from bayescheck.conjugacy.gaussian import Affine, Gaussian, Solution, spread_of
from bayescheck.conjugacy.links import NoLink
from bayescheck.conjugacy.rules import RECIPROCALS
from bayescheck.conjugacy.updates import ConjugateUpdate
from bayescheck.distributions import Frozen
from bayescheck.distributions.continuous.bounded import Beta
from bayescheck.distributions.continuous.positive import Gamma
from bayescheck.distributions.continuous.real import Normal, StudentT
from bayescheck.graph import Array, Dims, Expression, variables_in
from bayescheck.graph.dependence import NONE
from bayescheck.model import Random
from bayescheck.numeric.careful.extended import Numbers, finite_floats
from bayescheck.numeric.evaluate import Values


@dataclass(frozen=True)
class BlockPosterior:
    """A block's posterior given the held `values`. Its distributions have parameters of (cells, batch)."""

    update: ConjugateUpdate | None
    gaussian: Gaussian | None
    values: Values
    part_evidence: Array
    """The log marginal likelihood of each independent part, (parts, batch). A grid may get only their sum."""
    parameters: list[Array]
    """The posterior's parameters in the rule's family, (cells, batch)."""
    solution: Solution | None

    @property
    def log_evidence(self) -> Array:
        return self.part_evidence.sum(axis=0)

    @cached_property
    def _unknowns(self) -> dict[str, Random]:
        parts = [part for part in (self.update, self.gaussian) if part]
        return {name: variable for part in parts for name, variable in part.cells.variables.items()}

    @cached_property
    def distributions(self) -> dict[str, Frozen]:
        found = {name: self.distribution_of(variable.node) for name, variable in self._unknowns.items()}
        return {name: frozen for name, frozen in found.items() if frozen is not None}

    def _can_read(self, *expressions: Expression) -> bool:
        return all(name in self.values or name in self._unknowns for name in variables_in(*expressions))

    def _reads(self, part: ConjugateUpdate | Gaussian | None, *expressions: Expression) -> bool:
        return part is not None and part.cells.has_any(variables_in(*expressions))

    @np.errstate(all="ignore")
    def distribution_of(self, expression: Expression, dims: Dims | None = None) -> Frozen | None:
        """The distribution of an expression that stays within the family, such as a sum of Normals."""
        dims = expression.dims if dims is None else dims
        is_normal = self._reads(self.gaussian, expression)
        if not self._can_read(expression) or is_normal == self._reads(self.update, expression):
            return None
        try:
            if is_normal:
                return self._normal(*self._combination(expression, dims))
            return self._scaled(expression, dims)
        except NoLink:
            return None

    @np.errstate(all="ignore")
    def mean_of(self, expression: Expression) -> Array:
        """The mean of an affine expression, such as `0.5 if fair else theta`, in any family; or NoLink."""
        if self.update is None:
            return self._combination(expression, expression.dims)[0]
        if self._reads(self.gaussian, expression):
            raise NoLink
        mean, terms = Affine(self.update.match(expression), expression.dims)(self.values)
        means = self.update.marginals(self.parameters).moments()[0]
        for scale, cell in terms:
            mean = mean + np.where(scale != 0, scale * means[cell, np.arange(means.shape[1])], 0).sum(axis=1)
        return mean

    def _combination(self, expression: Expression, dims: Dims) -> tuple[Array, Array, Array]:
        if not self._reads(self.gaussian, expression):
            return Columns([expression], dims)(self.values)[0], np.zeros(1), np.full(1, NONE)
        assert self.gaussian is not None and self.solution is not None
        return self.gaussian.combination(expression, dims, self.solution, self.values)

    def _at(self, cell: Array) -> Frozen:
        assert self.update is not None
        cell, marginals = np.nan_to_num(cell).astype(np.intp), self.update.marginals(self.parameters)
        return marginals.mapped(lambda array: array[cell, np.arange(array.shape[1])])

    def _scaled(self, expression: Expression, dims: Dims) -> Frozen | None:
        assert self.update is not None
        link = self.update.match(expression)
        offset, scale, cell, power = Columns([link.offset, *link.single()[:3]], dims)(self.values)
        frozen = self._at(cell)
        if np.all(power == -1) and frozen.family in RECIPROCALS:
            frozen = Frozen(RECIPROCALS[frozen.family], *frozen.parameters)
        elif not np.all(power == 1):
            return None
        return frozen if np.all((offset == 0) & (scale == 1)) else frozen.rescaled(offset, scale)

    def _normal(self, mean: Array, variance: Array, scale_cell: Array) -> Frozen | None:
        if np.any(variance == 0):
            return None
        if np.all(scale_cell == NONE):
            return Frozen(Normal, mean, np.sqrt(variance))
        if np.any(scale_cell == NONE):
            return None
        alpha, beta = self._at(scale_cell).parameters
        return Frozen(StudentT, 2 * alpha, mean, np.sqrt(variance * beta / alpha))

    @np.errstate(all="ignore")
    def predictive(self, variable: Random) -> Frozen | None:
        """The distribution of a new observation, if it is one of the standard ones."""
        distribution, family = variable.distribution, variable.family.name
        if not self._can_read(*distribution.expressions):
            return None
        parameters = dict(distribution.parameters)
        if variable.family.normal_after is not None:
            try:
                frozen = self._normal_predictive(variable, **parameters)
            except NoLink:
                return None
            if frozen is None or frozen.family is Normal:
                return frozen and Frozen(variable.family, *frozen.parameters)
            return frozen if variable.family is Normal else None
        if self.update is None or family not in self.update.rule.predictives:
            return None
        rule = self.update.rule
        linked = parameters.pop(rule.likelihoods.get(family, ("p",))[0])
        frozen, others = self.distribution_of(linked, variable.dims), list(parameters.values())
        reads_more = self._reads(self.update, *others) or self._reads(self.gaussian, *others)
        if frozen is None or frozen.family not in (Beta, Gamma) or reads_more:
            return None
        frozen = rule.predictives[family](frozen, *Columns(others, variable.dims)(self.values))
        return frozen if frozen.is_affordable else None

    def _normal_predictive(self, variable: Random, mu: Expression, sigma: Expression) -> Frozen | None:
        if self._reads(self.update, mu) or self._reads(self.gaussian, sigma):
            return None
        has_form, sd, own_cell = spread_of(sigma, variable.dims, self.update)(self.values)
        mean, variance, scale_cell = self._combination(mu, variable.dims)
        if not has_form.all() or np.any((variance > 0) & (scale_cell != own_cell)):
            return None
        return self._normal(mean, variance + sd**2, own_cell)

    @np.errstate(all="ignore")
    def draw_carefully(self, rng: np.random.Generator, picks: Array | None = None) -> dict[str, Numbers]:
        """Joint draws at positions `picks` of the batch: (draws,), or (cells, draws) if the parts differ.

        Without `picks`, there is one draw for each state.
        """
        draws: dict[str, Numbers] = {}
        first = self.update.cells.count if self.update else 0
        if picks is None:
            count, own, rest = max(array.shape[-1] for array in self.values.values()), None, None
        else:
            picks = np.atleast_2d(picks)
            count, own, rest = picks.shape[1], picks[:first], picks if len(picks) == 1 else picks[first:]
        if self.update is not None:
            x = self.update.draw(rng, [picked(array, own) for array in self.parameters], count)
            draws |= self.update.cells.split(x)
        if self.gaussian is not None and self.solution is not None:
            noise = rng.standard_normal((self.gaussian.cells.count, count))
            if self.update is not None:
                cell = picked(self.solution.scale_cell, rest)
                scale = finite_floats(x)[cell, np.arange(count)] ** (-self.update.rule.sign / 2)
                noise *= np.where(cell == NONE, 1, scale)
            free = self.gaussian.cells.split(self.solution.chain.solve(noise, rest))
            draws |= self.gaussian.zero_sums.values(free)
        return draws
