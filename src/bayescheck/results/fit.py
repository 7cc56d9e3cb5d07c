"""A solved model, ready to be shown, compared or saved."""

from collections.abc import Collection, Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bayescheck.model import Model
from bayescheck.results.figures import Figures, figures_of, json_number
from bayescheck.results.posterior import Answer, Posterior, Settings, Step


@dataclass(frozen=True)
class Fit:
    model: Model
    """The model as the user wrote it."""
    prepared: Model
    """The model as the engine saw it; its `reported` variables are those of the posterior."""
    posterior: Posterior
    settings: Settings

    @property
    def engine(self) -> str:
        return self.posterior.engine

    @property
    def is_prior(self) -> bool:
        """Whether the model's observations were left out."""
        return not self.prepared.observed and any(variable.has_data for variable in self.model.observed)

    @property
    def belief(self) -> str:
        return "prior" if self.is_prior else "posterior"

    @cached_property
    def figures(self) -> dict[str, Figures]:
        known = self.posterior.draws.values.keys() | self.posterior.marginals.keys()
        return {
            name: figures_of(variable, self.prepared, self.posterior, self.settings)
            for name, variable in self.prepared.reported.items()
            if name in known
        }

    @property
    def roles(self) -> dict[str, list[str]]:
        return {
            "observed": [
                *(v.name for v in self.model.measured if v.has_data and not self.is_prior),
                *self.model.opaque_observations,
            ],
            "unknown": [variable.name for variable in self.prepared.unknowns],
            "predicted": [variable.name for variable in self.prepared.predicted],
            "derived": [name for name in self.prepared.reported if name in self.prepared.derived],
        }

    @property
    def passed_over(self) -> dict[str, str]:
        """Why `auto` did not take each of the other engines that it tried."""
        diagnostics = self.posterior.diagnostics.items()
        return {key.removeprefix("not_"): str(why) for key, why in diagnostics if key.startswith("not_")}

    def annotated(self, notes: Iterable[str] = (), **passed_over: str) -> "Fit":
        """A copy with more notes, or more engines passed over. It keeps the figures worked out so far."""
        posterior, annotated = self.posterior, copy(self)
        reasons = {f"not_{engine}": why for engine, why in passed_over.items() if engine != self.engine}
        posterior = replace(
            posterior, notes=(*posterior.notes, *notes), diagnostics={**posterior.diagnostics, **reasons}
        )
        object.__setattr__(annotated, "posterior", posterior)
        return annotated

    def derivation(self) -> list[Step]:
        """Why `auto` passed over other engines, then how this one got its answer."""
        passed_over = [Step(f"Not {engine}: {reason}") for engine, reason in self.passed_over.items()]
        simulated = Step(f"There is no derivation: {self.engine} simulates the posterior.")
        return passed_over + (self.posterior.explain() or [simulated])

    def to_json(self, show: Collection[str] = ()) -> dict[str, Any]:
        posterior = self.posterior
        return {
            "engine": posterior.engine,
            "reliable": posterior.reliable,
            "problems": list(posterior.problems),
            "notes": list(posterior.notes),
            "log_evidence": json_number(posterior.log_evidence),
            "log_evidence_error": json_number(posterior.evidence_error),
            "seed": self.settings.seed,
            "draws": posterior.draws.count,
            "interval": self.settings.interval,
            "roles": self.roles,
            "missing": {v.name: v.missing_count for v in self.model.observed if v.missing_count},
            "priors": {v.name: v.note for v in self.model.random.values() if v.note},
            "diagnostics": {
                k: v if isinstance(v, str) else json_number(v) for k, v in posterior.diagnostics.items()
            },
            "variables": {
                key: entry
                for name, figures in self.figures.items()
                if not show or name in show
                for key, entry in figures.entries()
            },
            "answers": {text: answer_json(answer) for text, answer in posterior.answers.items()},
        }


def answer_json(answer: Answer) -> dict[str, Any]:
    numbers = {"mcse": answer.mcse, "error": answer.error, "at_most": answer.at_most}
    entry = {name: json_number(x) for name, x in numbers.items() if x is not None}
    reason = {"reason": answer.reason} if answer.reason else {}
    return {"value": json_number(answer.value), "exact": answer.exact, **entry, **reason}
