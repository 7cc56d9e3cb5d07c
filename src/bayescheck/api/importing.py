"""Take a model that was written in PyMC."""

import contextlib
import re
import runpy
import sys
import traceback
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayescheck.engines.pymc.isolation import isolated
from bayescheck.errors import BadInput, Place, did_you_mean, quoted
from bayescheck.frontends.spec import load, parse
from bayescheck.model import Model
from bayescheck.model.imported import Imported

if TYPE_CHECKING:
    import pymc as pm

_IN_PYTHON = re.compile(r"(.+\.py)(?::(.*))?", re.DOTALL)
_IN_MEMORY = "<pymc>"


def from_pymc(model: "pm.Model") -> Imported:
    """Read a PyMC model, so that every engine can solve it. Each function that takes a model does this.

    The reading is proved against the model's own log density, term by term. What we have no op or
    distribution for stays opaque: PyTensor evaluates it for all engines, and `shared` lists it.

    Parameters
    ----------
    model
        A `pm.Model`, which is left as it is. Later changes to it, or to its data, are not seen.

    Raises
    ------
    NotApplicable
        If a variable can be neither read nor left opaque. The message names it and the op.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as coin:
    ...     heads = pm.Binomial("heads", 10, pm.Beta("theta", 1, 1), observed=7)
    >>> print(bc.from_pymc(coin).to_yaml())
    model: |
      theta ~ Beta(alpha=1, beta=1)
      heads ~ Binomial(n=10, p=theta)
    data:
      heads: 7
    <BLANKLINE>
    """
    return _read(model, _IN_MEMORY, "")


def _read(model: Any, file: str, title: str) -> Imported:
    if not is_pymc_model(model):
        is_bambi = type(model).__module__.startswith("bambi")
        hint = "After `model.build()`, Bambi's is `model.backend.model`." if is_bambi else ""
        raise BadInput(f"`model` must be a `pm.Model`, not {type(model).__name__}.", hint=hint)
    with isolated():
        from bayescheck.frontends.pymc.importing import read

        return read(model, (file,), title or model.name)


def is_pymc_model(given: Any) -> bool:
    """Whoever has one has imported PyMC."""
    return "pymc" in sys.modules and isinstance(given, sys.modules["pymc"].Model)


def is_python(path: str | PathLike[str]) -> bool:
    return _IN_PYTHON.fullmatch(str(path)) is not None


def opened(path: str | PathLike[str], /, **data: Any) -> Model:
    """The model in a spec file, or that which `FILE.py:NAME` names."""
    if (parts := _IN_PYTHON.fullmatch(str(path))) is None:
        return load(path, **data)
    model = _read(_run(Path(parts[1]), parts[2]), parts[1], parts[2])
    return model.with_data(**data) if data else model


def as_spec(model: Model) -> Model:
    """For what works on the entries of a spec, as a sweep does: a PyMC model in that form, if it has one."""
    return parse(model.to_yaml()) if isinstance(model, Imported) and not model.shared else model


def _run(file: Path, name: str | None) -> Any:
    """Run a file as an import would, and give its `name`, or what that returns."""
    if not name:
        hint = f"Write `{file}:NAME`, for a `pm.Model` or a function that returns one. That runs the file."
        raise BadInput("a Python file needs the name of its model.", Place(str(file)), hint)
    if not file.is_file():
        raise BadInput("there is no such file.", Place(str(file)))
    sys.path.insert(0, folder := str(file.resolve().parent))
    try:
        # What it prints would spoil `--json`.
        with contextlib.redirect_stdout(sys.stderr):
            names = runpy.run_path(str(file), run_name=file.stem)
            found = names.get(name)
            model = found() if callable(found) and not is_pymc_model(found) else found
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)
        ]
        problem = f"running it raised {type(error).__name__}: {error}".splitlines()[0]
        raise BadInput(problem, Place(str(file), lines[-1] if lines else None)) from None
    finally:
        sys.path.remove(folder)
    if name not in names:
        models = [key for key, value in names.items() if is_pymc_model(value)]
        hint = did_you_mean(name, names, f"Its models are {quoted(models)}." if models else "")
        raise BadInput(f"it defines no `{name}`.", Place(str(file)), hint)
    return model
