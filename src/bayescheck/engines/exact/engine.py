"""Choose how each independent part of a model is solved, and put the results together."""

import math
from contextlib import suppress
from dataclasses import replace

from bayescheck.conjugacy.blocks import Group, connected_groups
from bayescheck.conjugacy.gaussian import Improper
from bayescheck.conjugacy.hurdles import with_hurdles_split
from bayescheck.conjugacy.links import NoLink
from bayescheck.conjugacy.rules import BETA, rule_for
from bayescheck.engines.exact.beta_mixtures.expansion import BetaMixtureExpansion, TooManyTerms
from bayescheck.engines.exact.derivation import Derivation
from bayescheck.engines.exact.enumeration.network import Network
from bayescheck.engines.exact.queries.contexts import INEXACT
from bayescheck.engines.exact.queries.marginals import Queries
from bayescheck.engines.exact.queries.tails import moments_at_edges
from bayescheck.errors import BadInput, NotApplicable
from bayescheck.graph import (
    Constant,
    Expression,
    Variable,
    fold,
    is_number,
    operands_of,
    range_of,
    variables_in,
)
from bayescheck.model import Model, Requirement
from bayescheck.results.completion import too_large_to_keep
from bayescheck.results.evaluation import draws_with_logs
from bayescheck.results.posterior import Answer, Posterior, Settings


def solve(model: Model, settings: Settings) -> Posterior:
    model = with_hurdles_split(model)
    model = replace(model, requirements=tuple(_on_signs_alone(line, model) for line in model.requirements))
    try:
        network, expansions = _network_and_expansions(model)
        log_evidence = network.log_evidence
    except Improper as fault:
        raise BadInput(str(fault), fault.place, "Give it a proper prior, such as a wide Normal.") from None
    parts = sum(part.log_evidence for part in expansions)
    log_evidence = log_evidence + parts if log_evidence is not None and model.is_proper else None
    count, rng = settings.independent_draws(model), settings.rng("exact")
    numbers, marginals = network.draw(rng, count), network.block_marginals()
    for part in expansions:
        numbers |= part.draw(rng, count)
        marginals |= part.marginals()
    draws = draws_with_logs(model, numbers, count)
    queries, left_out = Queries(network, expansions, marginals), too_large_to_keep(model, count)
    wanted = [n for n in (*model.random, *model.derived) if n in model.reported and n not in left_out]
    for name in wanted:
        if name not in marginals:
            queries.add(name)

    def moments_of(expression: Expression) -> int:
        is_bounded = all(map(math.isfinite, range_of(expression)[:2]))
        return 2 if is_bounded else moments_at_edges(model, expression, marginals, draws.values)

    answers = {}
    for question in model.questions:
        with suppress(*INEXACT):
            if variables_in(*question.expressions):
                answers[question.text] = Answer(queries.mean(question.expression, question.given).item())
        is_open = question.text not in answers and question.given is None
        if is_open and not moments_of(question.expression):
            answers[question.text] = Answer(math.nan)
    derived = (model.derived[name] for name in wanted if name in model.derived and name not in marginals)
    return Posterior(
        "exact",
        draws,
        marginals,
        answers,
        finite_moments={v.name: order for v in derived if (order := moments_of(v.expression)) < 2},
        log_evidence=log_evidence,
        explain=Derivation(network, expansions, log_evidence),
    )


def _on_signs_alone(line: Requirement, model: Model) -> Requirement:
    """`Poisson(rate * (k - 1))` implies a line that seems to restrict `rate`, but only restricts `k`."""
    sides = operands_of(line.condition, "greater_equal") or operands_of(line.condition, "greater")
    if not (line.needed_by and sides and is_number(sides[1], 0)):
        return line

    def sign_of(node: Expression, parts: list[Expression]) -> Expression:
        source = node.children[0] if node.op == "select" else node
        if isinstance(source, Variable) and not model.random[source.name].discrete and source.span[0] >= 0:
            return Constant(1)
        return node.with_children(parts) if parts else node

    sign = fold(sides[0], sign_of, descend=lambda node: node.op in ("multiply", "divide", "sqrt"))
    return replace(line, condition=line.condition.with_children([sign, sides[1]]))


def _network_and_expansions(model: Model) -> tuple[Network, list[BetaMixtureExpansion]]:
    """One network for all that it can take, and a mixture of Betas for each other part."""
    for variable in model.unknowns:
        if variable.discrete and not variable.is_finite:
            raise NotApplicable(f"`{variable.name}` has infinitely many values, which cannot be enumerated.")
    try:
        return Network(model, model.unknowns), []
    except NotApplicable as reason:
        groups = connected_groups(model, [variable.name for variable in model.unknowns])
        required = set(variables_in(*(requirement.condition for requirement in model.requirements)))
        candidates = [g for g in groups if _has_beta_priors(g) and required.isdisjoint(g.names)]
        if not candidates:
            raise
        faults = ((group, reason if len(groups) == 1 else _fault(model, group)) for group in candidates)
        expansions = [_expansion(group, fault) for group, fault in faults if fault is not None]
    taken = {statement for expansion in expansions for statement in expansion.group.statements}
    return Network(model, [variable for variable in model.unknowns if variable not in taken]), expansions


def _has_beta_priors(group: Group) -> bool:
    if not group.model.looped.isdisjoint(group.names):  # The expansion sums hidden states out row by row.
        return False
    shares = [variable for variable in group.unknowns if not variable.is_finite]
    return bool(shares) and all(rule_for(variable) is BETA and not variable.parents for variable in shares)


def _fault(model: Model, group: Group) -> NotApplicable | None:
    try:
        Network(model, group.unknowns)
    except NotApplicable as reason:
        return reason
    return None


def _expansion(group: Group, fault: NotApplicable) -> BetaMixtureExpansion:
    """The mixture of Betas for a group that a network cannot take, because of `fault`."""
    try:
        return BetaMixtureExpansion(group)
    except TooManyTerms:
        raise
    except (NoLink, NotApplicable):
        raise fault from None
