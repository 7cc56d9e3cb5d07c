"""Compare one solution with a reference, event by event."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri, stdtrit

from bayescheck.checks.comparison.dependence import DEPENDENCE, log_density_quantity, paired_proportions
from bayescheck.checks.comparison.proportions import CERTAIN, Proportions, likelihood_ratio_statistic
from bayescheck.checks.comparison.quantities import Quantity, Sample
from bayescheck.checks.outcome import Gaps, Kind
from bayescheck.graph import Array, range_of, variables_in
from bayescheck.model import Question
from bayescheck.results.evaluation import evaluate_on_draws
from bayescheck.results.fit import Fit

_NARROWEST_MARGIN, _WIDEST_MARGIN = -ndtri(0.05), -ndtri(0.003)


def margin_for(count: int) -> float:
    """The standard errors that are added to each of so many gaps for its bound.

    Every bound must be within the tolerance, so more gaps need no wider margin. A few gaps can afford
    one-sided tests at 0.3%. Among a thousand, chance alone widens some, and the usual 5% has to do.
    """
    return float(np.interp(np.log(count), np.log([20, 1000]), [_WIDEST_MARGIN, _NARROWEST_MARGIN]))


@dataclass(frozen=True, eq=False)
class Comparison:
    """Some events' probabilities under the reference and under one engine, (keys, points)."""

    engine: str
    variable: str
    kind: Kind
    keys: list[str]
    points: Array
    expected: Proportions
    found: Proportions
    quantity: Quantity | None = None

    @cached_property
    def slack(self) -> Array:
        return self.expected.slack + self.found.slack

    def gaps(self, false_alarms: float, margin: float) -> Gaps:
        """`false_alarms` is the chance, for each gap, that Monte Carlo error takes it outside its band."""
        expected, found = self.expected, self.found
        if self.kind == "dependence":  # Every pair has the largest error that a proportion can have.
            margin = _NARROWEST_MARGIN
        width = np.abs(found.value - expected.value)
        error = np.sqrt(expected.variance(expected.effective) + found.variance(found.effective))
        variances = expected.variance(expected.cautious), found.variance(found.cautious)
        # Welch and Satterthwaite: errors that are themselves uncertain widen the band.
        freedom = sum(variances) ** 2 / (
            variances[0] ** 2 / expected.freedom + variances[1] ** 2 / found.freedom
        )
        distinct, which = np.unique(np.floor(np.minimum(freedom, 1000) + 1e-9), return_inverse=True)
        critical = -stdtrit(distinct, false_alarms / 2)[which]
        excess = np.maximum(width - self.slack, 0)
        z = self._z_score(found.cautious, expected.cautious)
        per_error = np.where(z > 0.1, excess / np.maximum(z, 0.1), np.sqrt(sum(variances)))
        band, bound = self.slack + critical * per_error, width + self.slack + margin * error
        return Gaps(
            self.engine,
            self.variable,
            self.kind,
            self.keys,
            self.points,
            expected.value,
            found.value,
            error,
            band,
            np.minimum(bound, 1),
        )

    def unvisited(self, false_alarms: float) -> Array:
        """Events that one side never or always shows, though it mixes well enough to have done both."""
        is_constant = [(s.value % 1 == 0) & (s.effective < CERTAIN) for s in (self.found, self.expected)]
        z = self._z_score(self.found.effective / 4, self.expected.effective / 4)
        return (is_constant[0] | is_constant[1]) & (z > -ndtri(false_alarms / 2))

    def _z_score(self, found_draws: Array, expected_draws: Array) -> Array:
        """The root of the likelihood-ratio statistic, for the part of each gap that exceeds the slack."""
        found, expected = self.found.value, self.expected.value
        nearest = np.clip(found, expected - self.slack, expected + self.slack)
        return np.sqrt(likelihood_ratio_statistic(found, found_draws, nearest, expected_draws))


def compare(reference: Fit, candidate: Fit) -> list[Comparison]:
    """Compare the shared variables, the dependence between the random ones, and the probabilities asked."""
    model, engine = reference.prepared, candidate.engine
    shared = reference.posterior.draws.values.keys() & candidate.posterior.draws.values.keys()
    quantities = [
        Quantity.of(v, reference, candidate) for name, v in model.reported.items() if name in shared
    ]
    random = [quantity for quantity in quantities if quantity.name in model.random]
    log_density = log_density_quantity(random, reference, candidate)
    comparisons = [
        Comparison(
            engine,
            quantity.name,
            kind,
            quantity.keys,
            points,
            quantity.expected.proportions_between(low, high),
            quantity.found.proportions_between(low, high),
            quantity,
        )
        for quantity in [*quantities, *filter(None, [log_density])]
        for kind, points, low, high in quantity.events()
    ]
    if pairs := paired_proportions(random):
        keys, expected, found = pairs
        points = np.full((len(keys), 1), np.nan)
        comparisons.append(Comparison(engine, DEPENDENCE, "dependence", keys, points, expected, found))
    for question in model.questions:
        is_answered = all(_has_answer(fit, question) for fit in (reference, candidate))
        if is_answered and _is_probability(question) and shared >= set(variables_in(question.expression)):
            expected, found = (_answer_proportions(fit, question) for fit in (reference, candidate))
            text, point = question.text, np.full((1, 1), np.nan)
            comparisons.append(Comparison(engine, text, "answer", [text], point, expected, found))
    return comparisons


def _has_answer(fit: Fit, question: Question) -> bool:
    """An event too rare for the draws to estimate can still be compared, but not an undefined one."""
    answer = fit.posterior.answers.get(question.text)
    return answer is not None and (answer.at_most is not None or not np.isnan(answer.value))


def _is_probability(question: Question) -> bool:
    is_plain = question.given is None and bool(variables_in(question.expression))
    return is_plain and tuple(range_of(question.expression)) == (0, 1, True)


def _answer_proportions(fit: Fit, question: Question) -> Proportions:
    answer = fit.posterior.answers[question.text]
    if answer.mcse is None:
        slack = Sample.of(fit, np.zeros(1)).slack + (answer.error or 0)
        return Proportions.independent(np.clip([[answer.value]], 0, 1), CERTAIN, slack)
    (holds,) = evaluate_on_draws(
        fit.prepared, [question.expression], fit.posterior.draws, fit.settings.rng("ask")
    )
    events = (holds != 0)[None, None]
    return Sample.of(fit, holds).proportions_of(events, events)
