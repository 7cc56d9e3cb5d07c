"""Get back the fit that InferenceData was made from."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from bayescheck.errors import BadInput
from bayescheck.graph import Array
from bayescheck.model import Model
from bayescheck.model.preparation import prepare
from bayescheck.results.completion import complete
from bayescheck.results.draws import Draws
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import Answer, Posterior, Settings
from bayescheck.results.tree import summary
from bayescheck.workflow.fitting import solve_with_advice
from bayescheck.workflow.prior_only import solve_prior

_SETTINGS = {"ess": int, "seed": int, "interval": float, "points": int, "jump": float, "start": float}


def restored(idata: xr.DataTree, model: Model) -> Fit:
    """A sampler's fit has the stored draws. Exact and grid solve again, as their curves are not stored."""
    if idata.attrs.get("inference_library") != "bayescheck":
        raise BadInput(
            "this is not a result of `bayescheck.fit`.",
            hint="Plot other draws with ArviZ, or plot `bayescheck.check(model, against=draws)`.",
        )
    if not _is_fit_of(idata, model):
        raise BadInput(
            "this InferenceData comes from another model, or from other data.",
            hint="Pass the model that was fitted, as `with_data` returned it.",
        )
    attributes, engine = idata.attrs, idata.attrs["engine"]
    stored = {name: kind(attributes[name]) for name, kind in _SETTINGS.items() if name in attributes}
    settings = Settings(**stored, shortest="shortest_lower" in idata["figures"])
    if "posterior" not in idata.children:
        return solve_prior(model, engine, settings)
    if engine in ("exact", "grid"):
        return solve_with_advice(model, engine, settings)
    prepared = prepare(model)
    posterior = _stored_posterior(idata, prepared)
    completed = complete(prepared, posterior, settings.rng(f"{engine} predictions"))
    # What `complete` has to say was said the first time.
    return Fit(
        model, prepared, replace(completed, problems=posterior.problems, notes=posterior.notes), settings
    )


def _stored_posterior(idata: xr.DataTree, prepared: Model) -> Posterior:
    attributes = {str(key): value for key, value in idata.attrs.items()}
    posterior, figures = idata["posterior"], summary(idata)
    chains, length = posterior.sizes["chain"], posterior.sizes["draw"]
    burn_in = _arrays(idata["warmup_posterior"], prepared) if "warmup_posterior" in idata.children else {}
    return Posterior(
        attributes["engine"],
        Draws(_arrays(posterior, prepared), chains * length, "chains", chains, burn_in=burn_in),
        # They are not found again, since draws that underflow are stored without their logs.
        answers={q.text: _answer(figures.loc[q.text].dropna().to_dict()) for q in prepared.questions},
        log_evidence=attributes.get("log_evidence"),
        evidence_error=attributes.get("log_evidence_error"),
        problems=tuple(attributes["problems"].splitlines()),
        notes=tuple(attributes["notes"].splitlines()),
        diagnostics={k.removeprefix("diagnostic_"): x for k, x in attributes.items() if "diagnostic_" in k},
    )


def _answer(row: dict[Any, Any]) -> Answer:
    mcse = None if row["exact"] else row.get("mcse", np.nan)
    return Answer(row.get("mean", np.nan), mcse, reason=row.get("reason", ""), at_most=row.get("at_most"))


def _arrays(group: Any, prepared: Model) -> dict[str, Array]:
    stored = {name: group[name].values for name in prepared.reported if name in group.data_vars}
    return {name: np.moveaxis(x.reshape(-1, *x.shape[2:]), 0, -1) for name, x in stored.items()}


def _is_fit_of(idata: xr.DataTree, model: Model) -> bool:
    groups: dict[str, list[Any]] = {
        "observed_data": [variable.observed for variable in model.measured],
        "constant_data": [constant.value for constant in model.constants.values()],
    }
    for group, arrays in groups.items():
        stored = [x.values for x in idata[group].data_vars.values()] if group in idata.children else []
        if _present(stored) != _present(arrays):
            return False
    return bool(idata.attrs["spec"] == model.origin.text)


def _present(arrays: list[Array]) -> list[bytes]:
    """The cells that have data, which are all that a result with a log likelihood holds."""
    return [x[~np.isnan(x)].astype(float).tobytes() for x in arrays if not np.isnan(x).all()]
