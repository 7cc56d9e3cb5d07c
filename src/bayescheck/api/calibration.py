"""Simulate data from a model, and calibrate a sampler on such data."""

from collections.abc import Mapping
from typing import Any

from bayescheck.api.arguments import ModelOrPath, as_mapping, as_model, as_number, as_settings, as_whole
from bayescheck.api.importing import as_spec
from bayescheck.api.results import CalibrationResult, SimulationResult
from bayescheck.checks.calibration.ranking import DEFAULT_DATASETS, DEFAULT_ESS, run_calibration
from bayescheck.workflow.samplers import SamplingFunction, as_sampler
from bayescheck.workflow.simulation import run_simulation


def calibrate(
    model: ModelOrPath,
    sampler: str | SamplingFunction = "auto",
    *,
    datasets: int = DEFAULT_DATASETS,
    alpha: float = 0.01,
    ess: int = DEFAULT_ESS,
    seed: int | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> CalibrationResult:
    """Simulation-based calibration: is the sampler right on average over the data that the model can make?

    Parameters
    ----------
    model, seed
        As in `fit`. The same seed gives the same ranks, however the work is split.
    sampler
        An engine's name, or a function `(data, rng)` that returns posterior draws in any form that
        `check(against=)` takes. `data` is a dict of the model's data, with simulated observations.
    datasets
        How many to simulate. Four times as many show a fault of half the size.
    alpha
        The chance that a right sampler gets "disagree".
    ess
        The effective draws asked of an engine for each data set.
    jobs, scheduler
        Processes to share the work, or the address of a Dask scheduler.

    Examples
    --------
    >>> bc.calibrate("models/coin.yaml", datasets=100, seed=1).verdict
    'agree'
    """
    settings = as_settings(seed, ess=ess)
    datasets, alpha, jobs = as_whole("datasets", datasets), as_number("alpha", alpha), as_whole("jobs", jobs)
    result = run_calibration(
        as_spec(as_model(model)), as_sampler(sampler), datasets, alpha, settings, jobs, scheduler
    )
    return CalibrationResult(**vars(result))


def simulate(
    model: ModelOrPath,
    fixed: Mapping[str, Any] | None = None,
    *,
    count: int | None = None,
    seed: int | None = None,
) -> SimulationResult:
    """Draw new observations, with the model's own sizes and covariates.

    Parameters
    ----------
    model, seed
        As in `fit`.
    fixed
        Values for unobserved variables, such as `{"theta": 0.7}`. The others are drawn from their priors.
    count
        How many data sets. If it is given, every array has a first axis for them.

    Examples
    --------
    >>> int(bc.simulate("models/coin.yaml", {"theta": 1}).data["heads"])
    10
    """
    count = None if count is None else as_whole("count", count)
    result = run_simulation(as_spec(as_model(model)), as_mapping("fixed", fixed), count, as_settings(seed))
    return SimulationResult(**vars(result))
