"""Write a Bayesian model once. Independent engines solve it, and `check` says whether they agree.

The examples assume `import bayescheck as bc`, and read specs from the repository's folder `models`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayescheck.errors import BadInput, BayescheckError, ImpossibleData, NotApplicable, UnreliableWarning
from bayescheck.version import VERSION as __version__

if TYPE_CHECKING:
    from bayescheck import plots, testing
    from bayescheck.api.analysis import compare, sweep, update
    from bayescheck.api.calibration import calibrate, simulate
    from bayescheck.api.checking import CheckResult, check
    from bayescheck.api.fitting import fit, fit_by
    from bayescheck.api.importing import from_pymc
    from bayescheck.api.saving import save, table
    from bayescheck.api.translation import to_pymc
    from bayescheck.frontends.spec import load, parse
    from bayescheck.model import Model
    from bayescheck.results.tree import summary

# Imported on first use, so that the command starts at once.
_EXPORTS = {
    "api.analysis": ["compare", "sweep", "update"],
    "api.calibration": ["calibrate", "simulate"],
    "api.checking": ["CheckResult", "check"],
    "api.fitting": ["fit", "fit_by"],
    "api.saving": ["save", "table"],
    "api.importing": ["from_pymc"],
    "api.translation": ["to_pymc"],
    "frontends.spec": ["load", "parse"],
    "model": ["Model"],
    "results.tree": ["summary"],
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
    "from_pymc",
    "load",
    "parse",
    "plots",
    "save",
    "simulate",
    "summary",
    "sweep",
    "table",
    "testing",
    "to_pymc",
    "update",
]


def __getattr__(name: str) -> Any:
    if name in ("plots", "testing"):
        return import_module(f"{__name__}.{name}")
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
