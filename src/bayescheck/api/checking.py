"""Check that solutions of a model agree."""

from collections.abc import Mapping
from functools import cached_property
from typing import Literal

import xarray as xr

from bayescheck.api.arguments import (
    ModelOrPath,
    Names,
    as_mapping,
    as_model,
    as_names,
    as_number,
    as_settings,
)
from bayescheck.checks.foreign import ForeignDraws
from bayescheck.checks.outcome import Outcome
from bayescheck.checks.running import run_check
from bayescheck.report.terminal import as_text
from bayescheck.report.verdict import show_outcome
from bayescheck.results.tree import to_tree


class CheckResult(Outcome):
    """What `check` found. It is true only if the verdict is "agree". Print it to see the engines.

    Attributes
    ----------
    verdict
        "agree", "disagree" or "inconclusive".
    summary
        What was shown, such as "No fault found; every gap is below 0.06.", or else the gravest finding.
    bound, draws_wanted
        That figure, if no fault was found; and how many draws would settle it, if yours are too few.
    findings
        The reasons, each with its `cause`, `engine`, `variable`, `text` and `advice`.
    reference, strength
        The engine that the others were compared with, and its kind: "exact", "quadrature", "sampler", or
        "none" if it is unreliable.
    idata
        Each engine's InferenceData. The draws given as `against` are under "yours".
    gaps
        Every compared probability, with its error, its band and its bound.
    checked, unchecked
        The names of the variables that were and were not compared.
    set_aside
        The samplers that did not vouch for their draws, and so were not compared.
    declined, crashed
        The reason for each engine that gave no result. The other engines' results still stand.
    """

    @cached_property
    def idata(self) -> dict[str, xr.DataTree]:
        return {engine: to_tree(fit) for engine, fit in self.all_fits.items()}

    def to_html(self) -> str:
        """The page that `check --report` writes."""
        from bayescheck.report.page import make_page

        return make_page(self)

    def __bool__(self) -> bool:
        return self.verdict == "agree"

    def __repr__(self) -> str:
        return as_text(show_outcome(self))

    def _repr_html_(self) -> str:
        from bayescheck.report.page import check_fragment

        return check_fragment(self)


def check(
    model: ModelOrPath,
    against: ForeignDraws | None = None,
    *,
    names: Mapping[str, str | None] | None = None,
    engines: Names = None,
    ess: int = 10_000,
    seed: int | None = None,
    tolerance: float | Literal["auto"] | None = "auto",
    interval: float = 0.95,
) -> CheckResult:
    """Solve a model with every engine that applies and compare the results, or check someone's draws.

    It returns a `CheckResult`. For a model written in PyMC, `check(model, against=idata)` tests its trace.

    Parameters
    ----------
    model, seed, interval
        As in `fit`.
    against
        Draws to compare with our best reference: (chain, draw, ...) arrays by name, a DataTree, a Dataset, a
        DataFrame, or the path of a file: netCDF, zarr, CSV, Parquet, JSON, .npz or a CODA index. A list
        of paths gives a table for each chain, as CmdStan writes them. PyMC is not started.
    names
        Maps names in `against` to the model's, as in {"p": "theta"}. A name mapped to None is left out.
    engines
        The engines to compare or, with `against`, to take the reference from.
    ess
        The effective draws first asked of each sampler. More are drawn if that could settle the verdict.
    tolerance
        For "agree", every gap between two probabilities must be shown to be below this. "auto" is 0.03,
        but wider where engines are compared on a model of over 200 cells, to save memory. None also
        suits it to the length of `against`: 0.1 for up to 4,000 draws, narrowing to 0.03 at about 44,000.

    Examples
    --------
    >>> bc.check("models/coin.yaml", engines=["exact", "grid"], seed=1).verdict
    'agree'
    """
    model, settings = as_model(model), as_settings(seed, ess=ess, interval=interval)
    renamed, engines = as_mapping("names", names), as_names("engines", engines)
    tolerance = tolerance if tolerance in (None, "auto") else as_number("tolerance", tolerance)
    return CheckResult(**vars(run_check(model, settings, against, renamed, engines, tolerance)))
