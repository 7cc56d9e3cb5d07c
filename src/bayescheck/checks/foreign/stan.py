"""Which of CmdStan's methods wrote a table. Only `sample` and `generate_quantities` write chains."""

import pandas as pd

from bayescheck.errors import BadInput, Place

STAN_METHOD = "stan_method"
"""The key in a table's `attrs` for the method that its file's comments name."""

_APPROXIMATIONS = {"variational": "ADVI", "laplace": "Laplace", "pathfinder": "Pathfinder"}
_WITHOUT_DRAWS = {
    "optimize": "a mode, or the steps to one",
    "diagnose": "a test of gradients",
    "log_prob": "log densities",
}
_FEWEST_ITERATIONS = 12


def refuse_method(method: str | None, place: Place | None) -> None:
    """`method` is as in the comment `# method = optimize`."""
    if method in _WITHOUT_DRAWS:
        raise BadInput(
            f"Stan's `{method}` method wrote this. It holds {_WITHOUT_DRAWS[method]}, and no draws.",
            place,
            "Give draws from the posterior, as the `sample` method writes them.",
        )


def approximation_in(table: pd.DataFrame, place: Place | None) -> str | None:
    """The name of the approximation that these are draws from, if they are not a chain."""
    own = [name for name in table.columns if name.endswith("__")]
    if "lp__" in own and set(own) <= {"lp__", "converged__"} and _only_climbs(table["lp__"]):
        refuse_method("optimize", place)
    if (method := table.attrs.get(STAN_METHOD)) is not None:
        return _APPROXIMATIONS.get(method)
    # Without comments, the column with the approximation's own density tells. CmdStanR renames that of ADVI
    # and Laplace to Pathfinder's, but only Pathfinder puts it first.
    if "lp_approx__" in own:
        return "Pathfinder" if own[0] == "lp_approx__" else "ADVI or Laplace"
    return "ADVI" if "log_g__" in own else "Laplace" if "log_q__" in own else None


def without_mean(table: pd.DataFrame) -> pd.DataFrame:
    """ADVI's first row is the mean of its approximation, with zeros for the densities."""
    densities = [name for name in ("lp__", "log_p__", "log_g__") if name in table]
    is_mean = "log_g__" in table and bool((table[densities].iloc[:1] == 0).all(axis=None))
    return table.iloc[1:] if is_mean else table


def _only_climbs(log_density: pd.Series) -> bool:
    return log_density.is_monotonic_increasing and log_density.nunique() >= _FEWEST_ITERATIONS
