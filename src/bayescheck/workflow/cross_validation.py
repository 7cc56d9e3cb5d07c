"""Weigh models by how well each predicts an observation that is left out, with ArviZ's PSIS-LOO."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.engines import check_engine, solve
from bayescheck.errors import BadInput, NotApplicable, listing
from bayescheck.graph import Array, shape_of
from bayescheck.model import Model
from bayescheck.model.preparation import split_missing
from bayescheck.results.figures import cell_keys
from bayescheck.results.fit import Fit
from bayescheck.results.groups import cells_without_data
from bayescheck.results.likelihood import pointwise_log_likelihood
from bayescheck.results.posterior import MOST_CELLS_DRAWN, Settings
from bayescheck.runner import task_seed
from bayescheck.workflow.same_observations import aligned, refuse_different_observations
from bayescheck.workflow.tidy import as_json

if TYPE_CHECKING:
    import pandas as pd

_FEWEST_DRAWS = 1_000
_MOST_OBSERVATIONS = 100_000
_TIE_BREAK = 1e-9


@dataclass(frozen=True, repr=False)
class CrossValidation:
    scores: Mapping[str, Mapping[str, Any]]
    """The figures of each model, with the best first."""
    pareto_k: Mapping[str, Mapping[str, float]]
    """For each model, that of each observation."""
    problems: tuple[str, ...]
    seed: int

    @property
    def best(self) -> str:
        """The model with the highest expected log predictive density."""
        return next(iter(self.scores))

    @property
    def reliable(self) -> bool:
        return not self.problems

    def records(self) -> Iterator[dict[str, Any]]:
        return ({"model": name, **score} for name, score in self.scores.items())

    def to_frame(self) -> "pd.DataFrame":
        """One row for each model. Its `elpd_diff` is from the best."""
        import pandas as pd

        return pd.DataFrame(self.records()).set_index("model")

    def to_json(self) -> dict[str, Any]:
        return {
            "best": self.best,
            "reliable": self.reliable,
            "problems": list(self.problems),
            "seed": self.seed,
            "models": {
                n: as_json(x) | {"pareto_k": as_json(self.pareto_k[n])} for n, x in self.scores.items()
            },
        }


def run_loo(models: Mapping[str, Model], engine: str, settings: Settings) -> CrossValidation:
    check_engine(engine)
    for model in models.values():
        _refuse_data_in_potentials(model)
    refuse_different_observations(models)
    keys, places = _observations(models)
    scores: dict[str, dict[str, Any]] = {}
    pointwise, ks, problems = {}, {}, []
    for name, model in models.items():
        try:
            fit = solve(
                replace(model, questions=()), engine, replace(settings, seed=task_seed(settings.seed, name))
            )
        except NotApplicable as reason:
            raise NotApplicable(f"for {name}, {reason}") from None
        loo = _loo(fit, len(keys))
        pointwise[name], k = loo.elpd_i.values[places[name]], loo.pareto_k.values[places[name]]
        ks[name] = dict(zip(keys, k.tolist(), strict=True))
        high = [keys[i] for i in np.argsort(-k) if k[i] > loo.good_k]
        doubts = list(fit.posterior.problems)
        if high:
            doubts.append(
                f"Pareto k is above {loo.good_k:.2g} for {listing(high, 4)}: leaving one of those out "
                "changes the posterior too much for its elpd to be estimated."
            )
        problems += [f"{name}: {doubt}" for doubt in doubts]
        scores[name] = {
            **{"elpd": float(loo.elpd), "se": float(loo.se), "p_loo": float(loo.p)},
            **{"largest_k": float(np.fmax.reduce(k)), "high_k": len(high), "observations": len(keys)},
            **{"engine": fit.engine, "reliable": not doubts},
        }
    ranked = sorted(scores, key=lambda name: -scores[name]["elpd"])
    for name in ranked:
        gaps = pointwise[name] - pointwise[ranked[0]]
        scores[name] |= {"elpd_diff": float(gaps.sum()), "dse": float(np.sqrt(len(gaps) * gaps.var()))}
    return CrossValidation({name: scores[name] for name in ranked}, ks, tuple(problems), settings.seed)


def _refuse_data_in_potentials(model: Model) -> None:
    """A potential counts as part of the prior, so no observation may have its likelihood there."""
    measured = {variable.name for variable in model.measured}
    for potential in model.potentials:
        if names := measured.intersection(potential.parents) or {potential.name} & {
            *model.opaque_observations
        }:
            problem = f"`{potential.text}` holds the observed `{min(names)}`, so it cannot be left out."
            raise BadInput(problem, potential.place, "State its likelihood with a known distribution.")


def _observations(models: Mapping[str, Model]) -> tuple[list[str], dict[str, Array]]:
    """The first model's observations, and where each model has them, which may be in another order."""
    first = next(iter(models.values()))
    numbers = {name: _numbered(model) for name, model in models.items()}
    keys, places = [], {name: [np.zeros(0, int)] for name in models}
    for variable in (v for v in first.measured if v.has_data):
        for name, model in models.items():
            cells = aligned(numbers[name][variable.name], model.random[variable.name].plate, variable.plate)
            if cells is None:
                problem = f"`{variable.name}` is not split into the same observations in every model."
                raise BadInput(problem, model.random[variable.name].place)
            places[name].append(cells[cells >= 0])
        is_present = next(iter(numbers.values()))[variable.name].ravel() >= 0
        keys += np.array(cell_keys(variable.name, variable.plate))[is_present].tolist()
    if not 2 <= len(keys) <= _MOST_OBSERVATIONS:
        problem = f"leaving one out takes 2 to {_MOST_OBSERVATIONS:,} observations, not {len(keys):,}."
        raise BadInput(problem, hint="Compare the models by their evidence instead.")
    return keys, {name: np.concatenate(parts) for name, parts in places.items()}


def _numbered(model: Model) -> dict[str, Array]:
    """The place of each cell of each plate among the model's observations, or -1 if it has no data."""
    numbers, count = {}, 0
    for v in model.measured:
        is_present = ~cells_without_data(v).reshape(shape_of(v.plate))
        numbers[v.name] = np.where(
            is_present, count + np.cumsum(is_present).reshape(is_present.shape) - 1, -1
        )
        count += int(is_present.sum())
    return numbers


def _loo(fit: Fit, size: int) -> Any:
    import xarray as xr
    from arviz_stats import loo

    draws = fit.posterior.draws
    count = min(draws.count, max(_FEWEST_DRAWS, MOST_CELLS_DRAWN // size))
    taken = draws.taken(np.arange(count) * draws.count // count)
    parts = pointwise_log_likelihood(split_missing(fit.model), taken, fit.settings.rng("log likelihood"))
    logs = np.concatenate([x.reshape(-1, count) for x in parts.values()])
    assert len(logs) == size
    if all(variable.plate or not variable.discrete for variable in fit.prepared.unknowns):
        # ArviZ refuses equal weights, as of an observation that no unknown bears on. Those need no smoothing.
        logs += _TIE_BREAK * (1 + np.abs(logs)) * np.linspace(0, 1, count)
    group = xr.Dataset({"y": (("chain", "draw", "observation"), logs.T[None])})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Estimated shape parameter")  # It is reported as a problem.
        tree = xr.DataTree.from_dict({"log_likelihood": group})
        try:
            return loo(tree, pointwise=True, reff=min(1, draws.efficiency * draws.count / count))
        except ValueError as error:
            if "tail values are the same" not in str(error):
                raise
    raise NotApplicable(
        "an observation's likelihood takes too few values to tell how far leaving it out would move the "
        "discrete unknowns. Compare the models by their evidence instead."
    )
