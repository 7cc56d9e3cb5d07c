"""Beta unknowns in probabilities that are sums of products of x and 1 - x, as with an imperfect test.

Multiplying out the powers of those sums leaves a finite mixture of products of Betas.
A hidden status for each patient comes to the same, once it is summed out of that patient's probability.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from bayescheck.conjugacy.blocks import Group, log_terms
from bayescheck.conjugacy.links import NoLink
from bayescheck.conjugacy.mixtures import MixtureMarginal
from bayescheck.conjugacy.rules import BETA
from bayescheck.conjugacy.updates import ConjugateUpdate
from bayescheck.distributions import Frozen
from bayescheck.distributions.continuous.bounded import Beta
from bayescheck.engines.exact.beta_mixtures.hidden import HiddenStates, trials_of
from bayescheck.engines.exact.beta_mixtures.polynomials import Expander, Polynomial, TooLarge, monomials
from bayescheck.engines.exact.beta_mixtures.products import MOST_TERMS, MOST_WORK, BetaMixture, Product, Terms
from bayescheck.engines.exact.enumeration.colouring import by_colour, colours_for
from bayescheck.engines.exact.enumeration.network import impossible_data
from bayescheck.engines.exact.enumeration.scopes import distinct_rows
from bayescheck.errors import NotApplicable, quoted
from bayescheck.graph import Array, Dims, Expression
from bayescheck.graph.dependence import NONE, connected_parts
from bayescheck.model import Random
from bayescheck.numeric.careful.extended import Numbers, finite_floats
from bayescheck.numeric.evaluate import constant_value, evaluate
from bayescheck.numeric.rewriting.simplify import Simplifier
from bayescheck.results.marginals import Marginal

_MOST_POLYNOMIALS = 1_000
_MOST_SUMS = 4_000
_MOST_TIED_CELLS = 60


class TooManyTerms(NotApplicable):
    """The mixture is finite, but too long."""


@dataclass(frozen=True, eq=False)
class Sum:
    """A factor of the likelihood: `terms` in the `cells`, to the power `count`."""

    cells: Array
    terms: Terms
    count: int

    def among(self, cells: Array) -> tuple[Terms, int]:
        powers = np.zeros((len(cells), 2, len(self.terms)), dtype=np.int32)
        powers[np.searchsorted(cells, self.cells)] = self.terms.powers
        return Terms(self.terms.logs, powers), self.count


def _sum_of(form: Array, columns: Array, count: int = 1) -> Sum:
    coefficients, powers = zip(*monomials(form), strict=True)
    terms = Terms(np.log(coefficients), np.stack(powers, axis=-1)[columns != NONE])
    return Sum(columns[columns != NONE], terms, count)


class BetaMixtureExpansion:
    """A group with Beta priors. Making one counts the terms and no more; NoLink if it is not of this form."""

    def __init__(self, group: Group) -> None:
        self.group = group
        self._priors = ConjugateUpdate(BETA, [v for v in group.unknowns if not v.is_finite], [])
        self.cells = self._priors.cells
        self.shapes = np.concatenate(self._priors.prior({}), axis=1)
        """The priors' shapes, (cells, 2), updated by the data that is conjugate as it stands."""
        self.sums: list[Sum] = []
        try:
            has_hidden = len(group.unknowns) > len(self.cells.variables)
            self.hidden = HiddenStates(group, self.cells) if has_hidden else None
            self.kinds = self._hidden_sums(self.hidden) if self.hidden else []
            self._plain = [v for v in group.children if not self.hidden or v not in self.hidden.statements]
            for child in self._plain:
                self._add(child)
            self._parts = self._tied()
        except TooLarge:
            raise self._too_many("too many terms") from None
        self._products = [Product([s.among(own) for s in sums], len(own)) for own, sums in self._parts]
        most = max((product.most for product in self._products), default=1)
        self._work = sum(product.work for product in self._products)
        if most > MOST_TERMS:
            raise self._too_many(f"up to about 1e{np.log10(most):.0f} terms, and the limit is {MOST_TERMS:,}")
        if self._work > MOST_WORK:
            raise self._too_many("too many terms")

    def _too_many(self, terms: str) -> TooManyTerms:
        names = quoted(self.cells.slices)
        return TooManyTerms(f"the posterior of {names} is a mixture of Betas with {terms}.")

    def _hidden_sums(self, hidden: HiddenStates) -> list[Sum]:
        totals = hidden.forms.sum(axis=1)
        if len(totals) > _MOST_POLYNOMIALS:
            raise TooLarge
        if not totals.reshape(len(totals), -1).any(axis=1).all():
            raise impossible_data([v for v in hidden.statements if v.observed is not None])
        return list(map(_sum_of, totals, hidden.columns, hidden.counts.tolist()))

    def _expanded(self, expression: Expression, dims: Dims) -> tuple[Polynomial, Array]:
        """The polynomial of each row, and the cell that each of its colours stands for there."""
        scopes = self.cells.scopes([expression], dims)
        colour = colours_for(distinct_rows(scopes)[0], self.cells.count)
        return Expander(self.cells, colour, {})(expression, dims), by_colour(scopes, colour)

    def _add(self, child: Random) -> None:
        for p, count, dims in trials_of(child, self.cells):
            polynomial, columns = self._expanded(p, dims)
            forms, form_of = distinct_rows(polynomial.coefficients)
            if not np.all(forms >= 0):
                raise NoLink
            cases, case_of = distinct_rows(np.column_stack([form_of, columns]))
            counts = np.bincount(case_of, constant_value(count, dims).ravel())
            cases, counts = cases[counts > 0], counts[counts > 0]
            if len(used := np.unique(cases[:, 0])) > _MOST_POLYNOMIALS:
                raise TooLarge
            if not forms[used].any(axis=1).all():
                raise impossible_data([child])
            for number in used:
                is_own = cases[:, 0] == number
                self._add_form(forms[number].reshape(polynomial.shape), cases[is_own, 1:], counts[is_own])

    def _add_form(self, form: Array, columns: Array, counts: Array) -> None:
        """Take in one polynomial: in the cells of each row of `columns`, to the power of that row's count."""
        terms = _sum_of(form, np.arange(form.ndim)).terms
        is_read = terms.powers.any(axis=(1, 2))
        terms, columns = Terms(terms.logs, terms.powers[is_read]), columns[:, is_read]
        if len(terms) == 1:
            np.add.at(self.shapes, columns, counts[:, None, None] * terms.powers[..., 0])
        elif np.any(counts % 1):
            raise NoLink
        elif len(self.sums) + len(counts) > _MOST_SUMS:
            raise TooLarge
        else:
            self.sums += [Sum(cells, terms, int(count)) for cells, count in zip(columns, counts, strict=True)]

    def _tied(self) -> list[tuple[Array, list[Sum]]]:
        """The cells and the sums of each independent part."""
        sums, members = [*self.kinds, *self.sums], defaultdict(list)
        part_of = connected_parts(self.cells.count, [one.cells[None] for one in sums])
        for one in sums:
            members[part_of[one.cells.max(initial=0)]].append(one)
        if np.bincount(part_of).max() > _MOST_TIED_CELLS:
            raise TooLarge
        return [(np.flatnonzero(part_of == part), own) for part, own in members.items()]

    @cached_property
    def mixtures(self) -> list[tuple[Array, BetaMixture]]:
        """The cells of each independent part, and their joint posterior."""
        pairs = zip(self._parts, self._products, strict=True)
        return [(own, BetaMixture(product.multiplied(), self.shapes[own])) for (own, _), product in pairs]

    @cached_property
    def log_evidence(self) -> float:
        """The evidence is likelihood times prior over posterior, at any one point."""
        shapes, priors, simplify = [self.shapes[:, :1], self.shapes[:, 1:]], self._priors, Simplifier()
        x = BETA.inner_point(Frozen(Beta, *shapes))
        total = np.sum(priors.log_density(priors.prior({}), x) - priors.log_density(shapes, x))
        for child in self._plain:
            if not np.isfinite(likelihood := evaluate(log_terms(child, simplify), self.cells.split(x)).sum()):
                raise impossible_data([child])
            total += likelihood
        total -= sum(one.count * one.terms.log_value(x[one.cells])[0] for one in self.sums)
        total += sum(mixture.log_total for _, mixture in self.mixtures)
        return float(total + (self.hidden.log_constant if self.hidden else 0))

    def marginals(self) -> dict[str, Marginal]:
        found = {cell: mixture.marginal(at) for own, mixture in self.mixtures for at, cell in enumerate(own)}
        marginals: dict[str, Marginal] = {}
        for name, own in self.cells.slices.items():
            mixed = {cell - own.start: found[cell] for cell in range(own.start, own.stop) if cell in found}
            width = max((len(shares) for _, shares in mixed.values()), default=1)
            a, b = np.repeat(self.shapes[own].T[..., None], width, axis=2)
            weights = np.zeros(a.shape) + (np.arange(width) == 0)
            for row, (frozen, shares) in mixed.items():
                place = row, slice(len(shares))
                a[place], b[place], weights[place] = *frozen.parameters, shares
            marginals[name] = MixtureMarginal(Frozen(Beta, a, b), weights)
        if self.hidden and len(self.kinds) * self._work <= 3 * MOST_WORK * len(self._parts):
            marginals |= self.hidden.marginals(map(self._hidden_chances, self.kinds, self._states))
        return marginals

    def mean(self, expression: Expression) -> Array:
        """The mean of a sum of products, such as the chance that the next test is positive; or NoLink."""
        polynomial, columns = self._expanded(expression, expression.dims)
        forms = polynomial.unfolded
        if len(forms) * self._work > 3 * MOST_WORK or not np.all(forms >= 0):
            raise NoLink
        return np.array([self._mean(f, c) if f.any() else 0 for f, c in zip(forms, columns, strict=True)])

    def _mean(self, form: Array, columns: Array) -> float:
        one = _sum_of(form, columns)
        every = one.among(np.arange(self.cells.count))[0]
        alone = np.setdiff1d(one.cells, [cell for own, _ in self.mixtures for cell in own])
        no_powers = np.zeros((len(alone), 2, 1), dtype=np.int32)
        unit = BetaMixture(Terms(np.zeros(1), no_powers), self.shapes[alone])
        parts = [(alone, unit), *(part for part in self.mixtures if np.isin(one.cells, part[0]).any())]
        terms = np.moveaxis(every.powers, -1, 0)
        means = [[mixture.mean_of(powers[own]) for own, mixture in parts] for powers in terms]
        return float(np.exp(every.logs) @ np.prod(means, axis=1))

    @cached_property
    def _states(self) -> list[list[Sum | None]]:
        """For each kind of patient, the terms of each hidden state; None for a state that is ruled out."""
        assert self.hidden is not None
        kinds = zip(self.hidden.forms, self.hidden.columns, strict=True)
        return [[_sum_of(form, cells) if form.any() else None for form in forms] for forms, cells in kinds]

    def _hidden_chances(self, kind: Sum, states: list[Sum | None]) -> Array:
        """The posterior of a patient's hidden state, from the evidence with one patient held in each."""
        own, sums = next(part for part in self._parts if kind in part[1])
        fewer = [replace(one, count=one.count - (one is kind)).among(own) for one in sums]
        rest = Product(fewer, len(own)).multiplied()
        mixtures = (s and BetaMixture(rest.times(s.among(own)[0]), self.shapes[own]) for s in states)
        return softmax([mixture.log_total if mixture else -np.inf for mixture in mixtures])

    def draw(self, rng: np.random.Generator, count: int) -> dict[str, Numbers]:
        shapes = np.repeat(self.shapes[..., None], count, axis=2)
        for own, mixture in self.mixtures:
            shapes[own] = mixture.draw_shapes(rng, count)
        drawn = self._priors.draw(rng, [shapes[:, 0], shapes[:, 1]], count)
        draws, x = self.cells.split(drawn), finite_floats(drawn)
        if self.hidden is None:
            return draws
        never = np.full(count, -np.inf)
        logs = ([s.terms.log_value(x[s.cells]) if s else never for s in kind] for kind in self._states)
        return draws | self.hidden.draw(rng, (softmax(each, axis=0).T for each in logs), count)
