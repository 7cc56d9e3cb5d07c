"""What can be calibrated: one of the engines, or a function of the user's."""

import runpy
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from bayescheck.checks.calibration.ranking import Sampler, SamplerError
from bayescheck.engines import check_engine, solve
from bayescheck.errors import BadInput, BayescheckError, Place, did_you_mean, listing
from bayescheck.model import Model
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import Settings
from bayescheck.workflow.plain_data import plain_data

type SamplingFunction = Callable[[dict[str, Any], np.random.Generator], Any]


def as_sampler(sampler: str | SamplingFunction) -> Sampler:
    if callable(sampler):
        return partial(_run_function, sampler)
    check_engine(sampler)
    return partial(_run_engine, sampler)


def _run_engine(engine: str, model: Model, settings: Settings, prepared: Model) -> Fit:
    try:
        return solve(model, engine, settings, prepared)
    except (ArithmeticError, RuntimeError, np.linalg.LinAlgError) as error:
        # A vague prior makes data past any engine. One such data set must not cost the whole run.
        raise BayescheckError(f"The engine raised {type(error).__name__}: {error}") from error


def _run_function(function: SamplingFunction, model: Model, settings: Settings, prepared: Model) -> Fit:
    from bayescheck.checks.foreign import foreign_fit

    name = getattr(function, "__name__", "your sampler")
    try:
        draws = function(plain_data(model), settings.rng("sampler"))
    except Exception as error:
        raise SamplerError(f"`{name}(data, rng)` raised {type(error).__name__}: {error}") from error
    try:
        fit = foreign_fit(model, prepared, draws, {}, settings)
    except BadInput as error:
        problem = f"what `{name}` returned cannot be used: {error.problem}"
        raise SamplerError(problem, hint="Return arrays of draws, by the model's names.") from None
    return replace(fit, posterior=replace(fit.posterior, engine=name))


@dataclass(frozen=True)
class FunctionInFile:
    """Each process runs the file for itself, so that the function need not be one that pickles."""

    path: Path
    __name__: str

    @classmethod
    def parse(cls, text: str) -> "FunctionInFile":
        file, colon, name = text.rpartition(":")
        if not colon or not name.isidentifier():
            raise BadInput(f"`{text}` names no function.", hint="Write FILE.py:FUNCTION.")
        if not Path(file).is_file():
            raise BadInput("there is no such file.", Place(file))
        names = _run_file(Path(file).resolve())
        if not callable(names.get(name)):
            known = [key for key, value in names.items() if callable(value)]
            hint = did_you_mean(name, known, f"It has {listing(known) or 'none'}.")
            raise BadInput(f"there is no function `{name}`.", Place(file), hint)
        return cls(Path(file).resolve(), name)

    def __call__(self, data: dict[str, Any], rng: np.random.Generator) -> Any:
        with redirect_stdout(sys.stderr):  # Standard output is for the result.
            return _run_file(self.path)[self.__name__](data, rng)


@cache
def _run_file(path: Path) -> dict[str, Any]:
    sys.path.append(str(path.parent))  # As a script, it may import the files beside it.
    try:
        with redirect_stdout(sys.stderr):
            return runpy.run_path(str(path))
    except Exception as error:
        raise BadInput(
            f"running this file raised {type(error).__name__}: {error}", Place(str(path))
        ) from None
