"""Weigh models of the same observations by their evidence."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import softmax

from bayescheck.engines import check_engine, solve
from bayescheck.errors import BadInput, ImpossibleData, NotApplicable, did_you_mean, listing
from bayescheck.model import Model
from bayescheck.model.preparation import prepare
from bayescheck.model.pruning import prune
from bayescheck.results.figures import json_number
from bayescheck.results.groups import refuse_improper
from bayescheck.results.posterior import Settings
from bayescheck.runner import task_seed
from bayescheck.workflow.same_observations import refuse_different_observations
from bayescheck.workflow.tidy import as_json

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Evidence:
    title: str
    engine: str
    log: float
    """The log evidence, which is minus infinity if the model rules the data out."""
    error: float | None
    """The error of `log`, or None if it is exact."""
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """The `require` lines that the model implies, which change its evidence."""


@dataclass(frozen=True, repr=False)
class ModelComparison:
    evidence: Mapping[str, Evidence]
    prior: Mapping[str, float]
    seed: int

    @property
    def problems(self) -> list[str]:
        return [f"{name}: {text}" for name, evidence in self.evidence.items() for text in evidence.problems]

    @property
    def notes(self) -> list[str]:
        return [f"{name}: {text}" for name, evidence in self.evidence.items() for text in evidence.notes]

    @property
    def reliable(self) -> bool:
        return not self.problems

    @property
    def best(self) -> str:
        """The model with the highest evidence."""
        return max(self.evidence, key=lambda name: self.evidence[name].log)

    @property
    def probabilities(self) -> dict[str, float]:
        """The posterior probability of each model, given that one of them is true."""
        logs = [evidence.log + math.log(self.prior[name]) for name, evidence in self.evidence.items()]
        return dict(zip(self.evidence, softmax(logs).tolist(), strict=True))

    def log_bayes_factor(self, name: str, against: str) -> tuple[float, float]:
        """The log of the Bayes factor of `name` over `against`, and its error."""
        for key in (name, against):
            if key not in self.evidence:
                hint = did_you_mean(key, self.evidence, f"They are {listing(self.evidence)}.")
                raise BadInput(f"`{key}` is not one of the models.", hint=hint)
        first, second = self.evidence[name], self.evidence[against]
        error = 0.0 if name == against else math.hypot(first.error or 0, second.error or 0)
        return first.log - second.log, error

    def bayes_factor(self, name: str, against: str) -> float:
        """How many times as probable the observations are under one model as under the other."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_bayes_factor(name, against)[0]))

    def records(self) -> Iterator[dict[str, Any]]:
        """A record for each model. Its Bayes factor is against the best."""
        chances, best = np.array(list(self.probabilities.values())), self.best
        errors = np.array([evidence.error or 0 for evidence in self.evidence.values()])
        # The delta method, through the derivative of the softmax.
        chance_errors = np.linalg.norm((np.diag(chances) - np.outer(chances, chances)) * errors, axis=1)
        for position, (name, evidence) in enumerate(self.evidence.items()):
            log_factor, log_factor_error = self.log_bayes_factor(name, best)
            yield {
                "model": name,
                "title": evidence.title,
                "engine": evidence.engine,
                "exact": evidence.error is None,
                "reliable": not evidence.problems,
                "log_evidence": evidence.log,
                "log_evidence_error": evidence.error or 0.0,
                "bayes_factor": math.exp(log_factor),
                "log_bayes_factor": log_factor,
                "log_bayes_factor_error": log_factor_error,
                "prior": self.prior[name],
                "probability": float(chances[position]),
                "probability_error": float(chance_errors[position]),
            }

    def to_frame(self) -> "pd.DataFrame":
        """One row for each model. Its Bayes factor is against the best."""
        import pandas as pd

        return pd.DataFrame(self.records()).set_index("model")

    def to_json(self) -> dict[str, Any]:
        names = list(self.evidence)
        return {
            "best": self.best,
            "reliable": self.reliable,
            "problems": self.problems,
            "notes": self.notes,
            "seed": self.seed,
            "models": {record.pop("model"): record for record in map(as_json, self.records())},
            "bayes_factors": {
                name: {other: json_number(self.bayes_factor(name, other)) for other in names if other != name}
                for name in names
            },
        }


def named_apart(models: Sequence[Model]) -> dict[str, Model]:
    """The models, by the shortest names that tell them apart."""
    paths = [Path(model.origin.files[0]) for model in models]
    choices = [[p.stem for p in paths], [p.parent.name for p in paths], [str(p) for p in paths]]
    for names in [*choices, [model.title for model in models]]:
        if len(set(names)) == len(models) and all(name and not name.startswith("<") for name in names):
            return dict(zip(names, models, strict=True))
    return {f"model {number}": model for number, model in enumerate(models, 1)}


def run_comparison(
    models: Mapping[str, Model],
    prior: Sequence[float] | Mapping[str, float] | None,
    engine: str,
    settings: Settings,
) -> ModelComparison:
    if len(models) < 2:
        raise BadInput("a comparison needs two models or more.")
    check_engine(engine)
    probabilities = _prior_probabilities(list(models), prior)
    for name, model in models.items():
        refuse_improper(prune(model, ()), f"{name} has no evidence")
        if reason := model.why_no_evidence:
            raise NotApplicable(
                f"{name} has no evidence, because {reason}. Restrict an observation with Truncated."
            )
    refuse_different_observations(models)
    evidence = {name: _evidence(name, model, engine, settings) for name, model in models.items()}
    if all(each.log == -math.inf for each in evidence.values()):
        raise ImpossibleData("every model gives the observations probability zero.")
    return ModelComparison(evidence, probabilities, settings.seed)


def _prior_probabilities(names: list[str], prior: Any) -> dict[str, float]:
    if isinstance(prior, Mapping):
        prior = [prior.get(name) for name in names] if len(prior) == len(names) else []
    weights = np.ones(len(names)) if prior is None else np.array(prior, dtype=object)
    if weights.shape != (len(names),) or not all(
        isinstance(w, Real) and 0 < float(w) < math.inf for w in weights
    ):
        raise BadInput(
            f"`prior` must hold a positive number for each of the {len(names)} models: {listing(names)}."
        )
    return dict(zip(names, map(float, weights / weights.sum()), strict=True))


def _evidence(name: str, model: Model, engine: str, settings: Settings) -> Evidence:
    bare = replace(model, questions=())
    # Errors are combined as independent, so each model has a stream of its own.
    own = replace(settings, seed=task_seed(settings.seed, name))
    try:
        posterior = solve(bare, engine, own, prune(prepare(bare), ())).posterior
    except ImpossibleData:
        return Evidence(model.title, engine, -math.inf, None)
    except NotApplicable as reason:
        raise NotApplicable(f"for {name}, {reason}") from None
    if posterior.log_evidence is None or not math.isfinite(posterior.log_evidence):
        reasons = " ".join(posterior.problems) or "Try another engine."
        raise NotApplicable(f"the {posterior.engine} engine gives no evidence for {name}. {reasons}")
    return Evidence(
        model.title,
        posterior.engine,
        posterior.log_evidence,
        posterior.evidence_error,
        posterior.problems,
        model.notes,
    )
