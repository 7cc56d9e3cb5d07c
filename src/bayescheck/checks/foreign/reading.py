"""Someone's draws as a `Fit`, and the doubts that come from how they were read and not from their sampler."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bayescheck.checks.foreign.bambi import centred_intercepts
from bayescheck.checks.foreign.cells import stem_of
from bayescheck.checks.foreign.chains import as_draws
from bayescheck.checks.foreign.matching import match_to_model
from bayescheck.checks.foreign.positions import Numbering, Reading
from bayescheck.checks.foreign.sources import ForeignDraws, Source, read_source
from bayescheck.checks.outcome import METHOD, THEIRS, Finding
from bayescheck.errors import quoted
from bayescheck.graph import Array, variables_in
from bayescheck.model import Model, Random
from bayescheck.results.completion import complete
from bayescheck.results.draws import Draws
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import Posterior, Settings
from bayescheck.results.precision import NO_MEAN

_MOST_DRAWS_TO_RANK, _FEWEST_DRAWS_TO_RANK, _NUMBERS_TO_RANK = 4000, 100, 1_000_000
_MOST_AT_AN_EDGE = 0.0005
_FLOAT32 = np.finfo(np.float32)


@dataclass(frozen=True)
class TheirDraws:
    model: Model
    prepared: Model
    settings: Settings
    source: Source
    numbering: Numbering
    spare: list[str]
    """The names in the draws that stand for nothing in the model."""
    draws: Draws
    """The draws end to end, with positions still as they were given."""

    @classmethod
    def read(
        cls,
        model: Model,
        prepared: Model,
        draws: ForeignDraws,
        names: Mapping[str, str | None],
        settings: Settings,
    ) -> "TheirDraws":
        """`names` maps names in the draws to the model's, or to nothing."""
        mapped = [*names, *filter(None, names.values())]
        source = read_source(draws, {*prepared.reported, *mapped, *map(stem_of, mapped)})
        if source.is_from_bambi:
            names = {**dict.fromkeys(_shifted_intercepts(source, names, model)), **names}
        values, numbering, spare = match_to_model(source, names, model, prepared)
        laid_out = as_draws(values, source, settings.rng("resampling"))
        return cls(model, prepared, settings, source, numbering, spare, laid_out)

    def fit(self, reading: Reading) -> Fit:
        numbering, prepared = self.numbering, self.prepared
        draws = replace(self.draws, values=numbering.read(self.draws.values, reading))
        notes = [*(f"Read {mapping}." for mapping in numbering.mappings(reading)), *self.source.notes]
        asked = [q for q in prepared.questions if draws.values.keys() >= set(variables_in(*q.expressions))]
        for name in variables_in(*(part for question in asked for part in question.expressions)):
            fraction = _fraction_at_an_edge(prepared.random[name], draws.values[name])
            if fraction > _MOST_AT_AN_EDGE:
                asked = [question for question in asked if name not in variables_in(*question.expressions)]
                notes.append(
                    f"{fraction:.1%} of the draws of `{name}` have underflowed or been rounded to the edge "
                    "of its range, so no question about it is answered from them."
                )
        diagnostics = {} if self.source.method is None else {METHOD: self.source.method}
        posterior = Posterior(THEIRS, draws, notes=tuple(notes), diagnostics=diagnostics)
        only_asked = replace(prepared, random={}, derived={}, questions=tuple(asked))
        answers = complete(only_asked, posterior, self.settings.rng(THEIRS)).answers
        return Fit(self.model, prepared, replace(posterior, answers=answers), self.settings)

    def beside(self, reference: Fit, differs: Callable[[Fit], bool]) -> tuple[Fit, list[Finding]]:
        """The draws as they are to be judged, and why they cannot agree whatever that judgement is.

        `differs` says whether a fit is shown to differ from the reference.
        """
        fit, doubts = self._best_read(reference, differs)
        return _without_absent_figures(fit, reference.posterior), [*doubts, *self._unmatched_names()]

    def _best_read(self, reference: Fit, differs: Callable[[Fit], bool]) -> tuple[Fit, list[Finding]]:
        """Read the draws as documented, unless they then differ from the reference and a guess fits."""
        numbering = self.numbering
        if len(readings := numbering.readings()) == 1:
            return self.fit(readings[0]), []
        distances = self._distances(readings, reference)
        ranked = np.argsort(distances, kind="stable")
        usual = next(index for index in ranked if numbering.is_documented(readings[index]))
        fit, nearest = self.fit(readings[usual]), readings[ranked[0]]
        if distances[ranked[0]] < distances[usual] / 2 and differs(fit):
            guess = self.fit(nearest)
            if not differs(guess):
                return guess, [self._other_order(readings[usual], nearest)]
        return fit, []

    def _distances(self, readings: list[Reading], reference: Fit) -> list[float]:
        """Each reading's distance from the reference: the sum of squared gaps in CDFs, on a few draws."""
        numbering, known = self.numbering, reference.posterior.draws.values
        names = [name for name in self.draws.values if name in numbering.axes or name in numbering.bases]
        cells = sum(self.draws.values[name][..., 0].size for name in names)
        most = int(np.clip(_NUMBERS_TO_RANK // cells, _FEWEST_DRAWS_TO_RANK, _MOST_DRAWS_TO_RANK))

        def sample(values: Array) -> Array:
            return values[..., :: max(1, values.shape[-1] // most)].astype(float)

        def cdf(values: Array, cuts: Array) -> Array:
            """On both sides of each cut, which may be an atom."""
            return np.array([(values < cuts).mean(axis=-1), (values <= cuts).mean(axis=-1)])

        ours = {name: sample(known[name]) for name in names if name in known}
        cuts = {
            name: np.quantile(values, [0.1, 0.3, 0.5, 0.7, 0.9], axis=-1, method="lower")[..., None]
            for name, values in ours.items()
        }
        expected = {name: cdf(values, cuts[name]) for name, values in ours.items()}
        theirs = {name: sample(self.draws.values[name]) for name in names}
        return [
            sum(float(np.sum((cdf(read[name], cuts[name]) - expected[name]) ** 2)) for name in ours)
            for read in (numbering.read(theirs, reading) for reading in readings)
        ]

    def _other_order(self, usual: Reading, fitting: Reading) -> Finding:
        numbering = self.numbering
        changed = [
            mapping for mapping in numbering.mappings(usual) if mapping not in {*numbering.mappings(fitting)}
        ]
        text = (
            f"Your draws give positions, not labels, and do not fit when read "
            f"{'with ' + ' and '.join(changed) if changed else 'by value'}. Nothing is off with "
            f"{' and '.join(numbering.departures(fitting))}, as shown above."
        )
        advice = (
            "If that is what you meant, say so: give the labels as values, as coords or in the names of "
            "columns (`--name 'x.1=x[LABEL]'`), or list them in your order under `dims`, where lists of "
            "data follow that order too."
        )
        return Finding("inconclusive", "label order", text, advice)

    def _unmatched_names(self) -> Iterator[Finding]:
        """Draws of a few variables may agree, but not while the others may be there under other names."""
        wanted = self.prepared.unknowns or self.prepared.predicted
        absent = [variable.name for variable in wanted if variable.name not in self.draws.values]
        if absent and (spare := self.spare):
            yield Finding(
                "inconclusive",
                "unmatched names",
                f"The draws have {quoted(spare)}, which the model lacks, and lack "
                f"the model's {quoted(absent)}.",
                f"Map names with `--name THEIRS=OURS`, or leave one out with `--name {spare[0]}=`. "
                f'In Python, that is `names={{"THEIRS": "OURS", "{spare[0]}": None}}`.',
            )


def foreign_fit(
    model: Model, prepared: Model, draws: ForeignDraws, names: Mapping[str, str | None], settings: Settings
) -> Fit:
    """Someone's draws, read as documented, where there is no reference to hold them against."""
    theirs = TheirDraws.read(model, prepared, draws, names, settings)
    return theirs.fit(theirs.numbering.readings()[0])


def _shifted_intercepts(source: Source, names: Mapping[str, str | None], model: Model) -> list[str]:
    found = [name for name in centred_intercepts(model) if name in source.variables and name not in names]
    if found:
        source.notes.append(
            f"Bambi shifts {quoted(found)} after sampling, so that is not compared. With "
            "`center_predictors=False`, or predictors that were centred already, it does not: "
            f'then pass `names={{"{found[0]}": "{found[0]}"}}`.'
        )
    return found


def _fraction_at_an_edge(variable: Random, values: Array) -> float:
    """Draws at an edge of the support tie, and have infinite logs, though the sampler may be right."""
    if variable.discrete:
        return 0.0
    fraction = np.zeros(values.shape[:-1])
    for edge, extreme in zip(variable.node.span, (values.min(axis=-1), values.max(axis=-1)), strict=True):
        # Some samplers clip their draws to the last float before the edge.
        is_at_edge = np.isclose(extreme, edge, rtol=2 * _FLOAT32.eps, atol=2 * _FLOAT32.tiny)
        fraction += is_at_edge * np.mean(values == extreme[..., None], axis=-1)
    return float(fraction.max())


def _without_absent_figures(fit: Fit, reference: Posterior) -> Fit:
    """Draws always have an average, even where the reference shows that there is no mean."""
    absent = {
        text: answer
        for text, answer in reference.answers.items()
        if np.isnan(answer.value) and (answer.mcse is None or answer.reason == NO_MEAN)
    }
    answers = {text: absent.get(text, answer) for text, answer in fit.posterior.answers.items()}
    posterior = replace(fit.posterior, answers=answers, finite_moments=reference.finite_moments)
    return replace(fit, posterior=posterior)
