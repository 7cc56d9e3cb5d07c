"""Test a sampler of your own, in pytest or any other framework."""

from collections.abc import Mapping

from bayescheck.api.arguments import ModelOrPath
from bayescheck.api.checking import CheckResult, check
from bayescheck.checks.foreign import ForeignDraws
from bayescheck.report.verdict import reasons


def assert_agrees(
    model: ModelOrPath,
    draws: ForeignDraws | None = None,
    *,
    names: Mapping[str, str | None] | None = None,
    tolerance: float | None = None,
    ess: int = 10_000,
    seed: int | None = 0,
) -> CheckResult:
    """Raise an AssertionError that explains itself, unless the verdict is "agree".

    "inconclusive" fails too, since a test that passes for lack of draws tests nothing.

    Parameters
    ----------
    draws
        What `check` takes as `against`. Without them, our own engines are compared.
    tolerance
        Every gap must be shown to be below this. By default it is what a healthy run of that length can
        show: 0.1 for up to 4,000 draws, narrowing to 0.03 at about 44,000. A gap that chance does not
        explain fails whatever the tolerance.
    model, names, ess, seed
        As in `check`. The seed is fixed, so that the test repeats.

    Examples
    --------
    >>> draws = bc.fit("models/coin.yaml", "metropolis", seed=1)
    >>> result = bc.testing.assert_agrees("models/coin.yaml", draws)
    """
    __tracebackhide__ = True
    result = check(model, draws, names=names, tolerance=tolerance, ess=ess, seed=seed)
    if result.verdict != "agree":
        raise AssertionError(f"{result.verdict}: {' '.join(reasons(result))}\n\n{result!r}")
    return result
