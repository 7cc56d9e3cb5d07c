"""Hand a model over to PyMC."""

from typing import TYPE_CHECKING

from bayescheck.api.arguments import ModelOrPath, as_model
from bayescheck.engines.pymc.isolation import isolated

if TYPE_CHECKING:
    import pymc as pm


def to_pymc(model: ModelOrPath) -> "pm.Model":
    """The same model as a plain `pm.Model` with coords and dims, ready for `pm.sample()`.

    Data becomes `pm.Data`, derived variables `pm.Deterministic` and each `require` a `pm.Potential`. A text
    label is its position along its dim. Where PyMC's default starting point has probability zero, the
    variables get initial values that do not.

    The model has none of the safeguards of `fit(model, "pymc")`: no search for modes, and nothing summed out.

    Parameters
    ----------
    model
        As in `fit`.

    Raises
    ------
    ImpossibleData
        If no starting point can be found.

    Examples
    --------
    >>> bc.to_pymc("models/coin.yaml").observed_RVs
    [heads]
    """
    with isolated():
        from bayescheck.engines.pymc.translation.building import build

        return build(as_model(model))
