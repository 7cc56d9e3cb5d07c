"""A family cut to an interval, both ends included.

Areas are measured from the nearer tail, so that an interval far out keeps its digits.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri_exp

from bayescheck.distributions.family import Family
from bayescheck.expressions import Array


@dataclass(frozen=True)
class Truncation:
    """Calling it gives the log of the mass kept: `(lower, upper, *canonical parameters)`."""

    family: Family
    __name__ = "log_mass"

    def __call__(self, lower: Array, upper: Array, *parameters: Array) -> Array:
        _, smaller, larger = self._tails(lower, upper, parameters)
        return larger + np.log(-np.expm1(smaller - larger))

    def draw(
        self, rng: np.random.Generator, shape: tuple[int, ...], lower: Array, upper: Array, *parameters: Array
    ) -> Array:
        """Draw by inverting the distribution function."""
        law, arguments = self._in_scipy(parameters)
        from_right, smaller, larger = self._tails(lower, upper, parameters)
        share = rng.random(shape)
        log_area = np.logaddexp(smaller + np.log(share), larger + np.log1p(-share))
        if self.family.name == "Normal":  # The one family whose tails underflow in everyday use.
            draws = arguments["loc"] + arguments["scale"] * np.where(from_right, -1, 1) * ndtri_exp(log_area)
        else:
            area = np.exp(log_area)
            draws = np.where(from_right, law.isf(area, **arguments), law.ppf(area, **arguments))
        return np.clip(draws, lower, upper)

    def _in_scipy(self, parameters: tuple[Array, ...]) -> tuple[Any, dict[str, Array]]:
        from scipy import stats

        assert self.family.in_scipy is not None
        name, arguments = self.family.in_scipy(*parameters)
        return getattr(stats, name), arguments

    def _tails(self, lower: Array, upper: Array, parameters: tuple[Array, ...]) -> tuple[Array, Array, Array]:
        law, arguments = self._in_scipy(parameters)
        before = lower - 1 if self.family.discrete else lower
        below = law.logcdf(before, **arguments)
        from_right = below > np.log(0.5)
        smaller = np.where(from_right, law.logsf(upper, **arguments), below)
        larger = np.where(from_right, law.logsf(before, **arguments), law.logcdf(upper, **arguments))
        return from_right, smaller, larger
