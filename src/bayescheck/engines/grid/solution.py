"""Integrate in one layout, and gather the results into a Posterior."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayescheck.conjugacy.states import tabulated
from bayescheck.engines.grid.explanation import explain
from bayescheck.engines.grid.integrand import Integrand
from bayescheck.engines.grid.layout import Layout
from bayescheck.engines.grid.marginals import functions
from bayescheck.engines.grid.marginals.curves import Tabulated
from bayescheck.engines.grid.marginals.mixtures import Mixer
from bayescheck.engines.grid.marginals.regions import modes_of
from bayescheck.engines.grid.quadrature.drawing import draw
from bayescheck.engines.grid.quadrature.evidence import log_evidence
from bayescheck.engines.grid.quadrature.orders import MOST_WORK, Quadrature, integrate
from bayescheck.engines.grid.racing import give_way_if_slower
from bayescheck.errors import NotApplicable, Slower, quoted
from bayescheck.graph import Array, Expression, flattened, variables_in, widest
from bayescheck.model import Derived, Random
from bayescheck.numeric.batches import batches
from bayescheck.numeric.careful.edges import logs_and_logits
from bayescheck.numeric.careful.extended import Numbers, floats, rearranged
from bayescheck.numeric.careful.program import CarefulProgram
from bayescheck.results.completion import too_large_to_keep
from bayescheck.results.evaluation import draws_with_logs
from bayescheck.results.marginals import Finite, Marginal
from bayescheck.results.posterior import Posterior, Settings

_LARGEST_TABLE = 5_000_000
_PATIENCE_WITH_A_WAY_OUT = 0.3


def posterior_in_turn(layouts: list[Layout], settings: Settings) -> Posterior:
    """Try the layouts in turn, and give the posterior from the first that succeeds."""
    reasons = []
    for layout in layouts:
        try:
            return _posterior_of(layout, settings, 1 if layout is layouts[-1] else _PATIENCE_WITH_A_WAY_OUT)
        except NotApplicable as reason:
            reasons.append(reason)
    raise foremost(reasons[::-1])


def foremost(reasons: list[NotApplicable]) -> NotApplicable:
    """The first reason to decline, unless one leaves a way open."""
    return max(reasons, key=lambda reason: isinstance(reason, Slower))


def _posterior_of(layout: Layout, settings: Settings, patience: float) -> Posterior:
    integrand, model = Integrand(layout), layout.model
    count = settings.independent_draws(model)
    if min(count, Settings.ess) * integrand.block_work > MOST_WORK:
        names = quoted(name for block in layout.blocks for name in block.names)
        raise NotApplicable(
            f"integrating {names} out at every point would take too long with this many rows."
        )

    def foresee(points: float) -> None:
        work = points * integrand.work_of_a_point + count * integrand.block_work
        give_way_if_slower(model, settings, work, layout.names)

    quadrature = integrate(integrand, patience, foresee)
    quadrature.allow_draws(count)
    evidence, evidence_error, notes = None, None, []
    if model.is_proper:
        try:
            evidence, evidence_error = log_evidence(quadrature)
        except NotApplicable as why:
            notes.append(f"There is no evidence, since the prior that `require` leaves is not known: {why}")

    mixer, left_out = Mixer(quadrature), too_large_to_keep(model, count)
    reported = [variable for name, variable in model.reported.items() if name not in left_out]
    finite_moments = {v.name: n for v in reported if (n := functions.finite_moments_of(quadrature, v)) < 2}
    marginals = {v.name: _marginal(quadrature, mixer, v) for v in reported if v.name not in finite_moments}
    answers = {q.text: functions.answer(quadrature, q) or mixer.answer(q) for q in model.questions}
    rng = settings.rng("grid")
    ordered, state = draw(quadrature.best, rng, count)
    points = quadrature.best.axis.to_model(list(ordered))
    quadrature.verify(points)
    draws = draws_with_logs(model, _values(integrand, points, state, rng), count)
    logs, logits = logs_and_logits(
        integrand.density, layout.continuous, integrand.values(points, state), draws.values
    )
    return Posterior(
        "grid",
        replace(draws, logs={**draws.logs, **logs}, logits={**draws.logits, **logits}),
        marginals={name: marginal for name, marginal in marginals.items() if marginal is not None},
        answers={text: answer for text, answer in answers.items() if answer is not None},
        finite_moments=finite_moments,
        log_evidence=evidence,
        evidence_error=evidence_error,
        modes=modes_of(quadrature, points),
        notes=tuple(notes),
        diagnostics={
            "axes": integrand.size,
            "states": integrand.state_count,
            "evaluations": integrand.evaluations,
            "work": integrand.work_done,
        },
        explain=partial(list, explain(quadrature)),
    )


def _values(
    integrand: Integrand, points: Array, state: Array, rng: np.random.Generator
) -> dict[str, Numbers]:
    """The unknowns at drawn points, with a draw of those that were integrated or summed out."""
    values = integrand.natural(points, state)
    drawn: dict[str, Numbers] = dict(values)
    for block in integrand.layout.blocks:
        pieces = batches(values, block.width)
        parts = [block.condition(piece, with_evidence=False).draw_carefully(rng) for piece in pieces]
        for name in block.names:
            drawn[name] = rearranged(lambda *x: np.concatenate(x, -1), *(part[name] for part in parts))
    if (memberships := integrand.layout.memberships) is not None:
        drawn |= memberships.draw(integrand.rewrite, integrand.values(points, state), rng, len(state))
    return drawn


def _marginal(quadrature: Quadrature, mixer: Mixer, variable: Random | Derived) -> Marginal | None:
    layout = quadrature.layout
    expression = variable.expression if isinstance(variable, Derived) else variable.node
    if variable in layout.continuous:
        return _tabulated(quadrature, variable.name)
    if quadrature.integrand.states.keys() >= set(variables_in(expression)):
        return _over_states(quadrature, expression)
    if isinstance(variable, Derived):
        return functions.indicator_marginal(quadrature, variable) or mixer.marginal(variable)
    if layout.memberships is not None and variable in layout.memberships.variables:
        return None
    return mixer.marginal(variable)


def _tabulated(quadrature: Quadrature, name: str) -> Tabulated:
    cells = [tails for tails in quadrature.tails if tails.curve.axis.variable.name == name]
    means, sds = np.array([tails.moments() for tails in cells]).T
    return Tabulated([tails.curve for tails in cells], means, sds, quadrature.reported_error)


def _over_states(quadrature: Quadrature, expression: Expression) -> Finite | None:
    integrand = quadrature.integrand
    if integrand.state_count * widest([expression]) > _LARGEST_TABLE:
        return None
    values = flattened(floats(CarefulProgram([expression])(integrand.states)[0]), expression.dims)
    table = tabulated(values, quadrature.best.state_probabilities)
    return table and replace(table, error=quadrature.reported_error)
