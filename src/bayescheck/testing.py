"""Test a sampler of your own, in pytest or any other framework."""

from collections.abc import Mapping

from bayescheck.api.arguments import ModelOrPath
from bayescheck.api.checking import CheckResult, check
from bayescheck.checks.foreign import ForeignDraws
from bayescheck.checks.running import TOLERANCE
from bayescheck.report.verdict import headline


def assert_agrees(
    model: ModelOrPath,
    draws: ForeignDraws | None = None,
    *,
    names: Mapping[str, str | None] | None = None,
    tolerance: float = TOLERANCE,
    ess: int = 10_000,
    seed: int | None = 0,
) -> CheckResult:
    """Raise an AssertionError that explains itself, unless the verdict is "agree".

    "inconclusive" fails too, since a test that passes for lack of draws tests nothing. `model` may be the
    path of a spec. Without `draws`, our own engines are compared. The seed is fixed, so that the test
    repeats. The other arguments are those of `bayescheck.check`.
    """
    __tracebackhide__ = True
    result = check(model, draws, names=names, tolerance=tolerance, ess=ess, seed=seed)
    if result.verdict != "agree":
        raise AssertionError(f"{headline(result)}\n\n{result!r}")
    return result
