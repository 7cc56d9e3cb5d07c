"""Write a Bayesian model once. Independent engines solve it, and `check` says whether they agree."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayescheck.errors import BadInput, BayescheckError, ImpossibleData, NotApplicable, UnreliableWarning
from bayescheck.version import VERSION as __version__

if TYPE_CHECKING:
    from bayescheck import plots, testing
    from bayescheck.api.analysis import compare, sweep, update
    from bayescheck.api.batches import fit_by
    from bayescheck.api.calibration import calibrate, simulate
    from bayescheck.api.checking import CheckResult, check
    from bayescheck.api.fitting import fit
    from bayescheck.api.translation import to_pymc
    from bayescheck.frontends.spec import load, parse
    from bayescheck.model import Model
    from bayescheck.results.tree import summary

# Imported on first use, so that the command starts at once.
_HOMES = {
    "Model": "model",
    "load": "frontends.spec",
    "parse": "frontends.spec",
    "fit": "api.fitting",
    "summary": "results.tree",
    "fit_by": "api.batches",
    "check": "api.checking",
    "CheckResult": "api.checking",
    "calibrate": "api.calibration",
    "simulate": "api.calibration",
    "update": "api.analysis",
    "compare": "api.analysis",
    "sweep": "api.analysis",
    "to_pymc": "api.translation",
}

__all__ = [
    "BadInput",
    "BayescheckError",
    "CheckResult",
    "ImpossibleData",
    "Model",
    "NotApplicable",
    "UnreliableWarning",
    "__version__",
    "calibrate",
    "check",
    "compare",
    "fit",
    "fit_by",
    "load",
    "parse",
    "plots",
    "simulate",
    "summary",
    "sweep",
    "testing",
    "to_pymc",
    "update",
]


def __getattr__(name: str) -> Any:
    if name in ("plots", "testing"):
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
