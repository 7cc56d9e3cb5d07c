"""The conjugate rules: for each family of priors, what each likelihood adds to its parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bayescheck.conjugacy.links import equal
from bayescheck.distributions import Family, Frozen
from bayescheck.distributions.compound import BetaNegativeBinomial, GammaPoisson, Lomax
from bayescheck.distributions.continuous.bounded import Beta
from bayescheck.distributions.continuous.positive import Gamma, InverseGamma, Pareto
from bayescheck.distributions.continuous.real import Flat, Normal
from bayescheck.distributions.discrete import BetaBinomial
from bayescheck.distributions.multivariate import MvNormal, ZeroSumNormal
from bayescheck.distributions.vectors import Dirichlet
from bayescheck.graph import Dim, Expression, Operand, Select, variables_in
from bayescheck.model import Random
from bayescheck.numeric.evaluate import constant_value


class Use(NamedTuple):
    """If `expression` is `c * unknown ** power`, the unknown's parameters gain `gain(c)`."""

    expression: Expression
    gain: Callable[[Expression], tuple[Operand, ...]] | None
    """None if the expression need only have that form."""
    power: Operand = 1


class Likelihood(NamedTuple):
    parameter: str
    """The only parameter that may depend on the unknown."""
    uses: Callable[..., list[Use]]
    """Gives the uses of the unknown, from the observation and the canonical parameters."""
    is_hazard: bool = False
    """Whether the gains are one event and an exposure, which is all that a right-censored value adds."""


@dataclass(frozen=True, eq=False)
class Rule:
    family: Family
    """The family of the posterior."""
    words: str
    """The update in a sentence, for the derivation."""
    priors: Mapping[str, Callable[..., tuple[Operand, ...] | None]]
    """Converts a prior's canonical parameters to those of `family`, if it is of the family."""
    likelihoods: Mapping[str, Likelihood]
    inner_point: Callable[..., Operand]
    """A point in the bulk of the posterior, at which the evidence is worked out."""
    predictives: Mapping[str, Callable[..., Frozen]] = field(default_factory=dict)
    """Gives the posterior predictive, from the posterior of the likelihood's parameter and its others."""
    inside: tuple[float, float] = (1e-300, 1e300)
    """Draws are kept within these, so that none rounds to an edge of the support."""
    mirrored: bool = False
    """Whether `c * (1 - unknown)` serves too, with the gains reversed."""
    sign: int = 1
    """-1 if the likelihoods are written for the reciprocal of the unknown."""
    keeps_largest: str = ""
    """The parameter that becomes the largest of its gains, rather than their sum."""

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.family.canonical


def _power_of(p: Expression, count: Operand) -> Use:
    return Use(p, lambda c: (count, 0))


def _trials(p: Expression, successes: Operand, failures: Operand) -> list[Use]:
    return [_power_of(p, successes), _power_of(1 - p, failures)]


def _label(x: Expression, p: Expression, dim: Dim) -> list[Use]:
    # The other labels add nothing, but they too must be of the form, or they could rule out some values.
    return [_power_of(Select(p, (dim,), [x]), 1), Use(p, None)]


def _unit_uniform(lower: Expression, upper: Expression) -> tuple[int, int] | None:
    is_unit = not variables_in(lower, upper) and np.all(constant_value(equal(lower, 0) & equal(upper, 1)))
    return (1, 1) if is_unit else None


def _squared_error(error: Expression, sigma: Expression) -> list[Use]:
    return [Use(sigma, lambda c: (0.5, np.square(error / c) / 2), power=-0.5)]


def _within(x: Expression, lower: Expression, upper: Expression) -> list[Use]:
    return [Use(upper - lower, lambda c: (1, (x - lower) / c))]


_SHARE = (1e-300, 1 - 2**-53)
_SHARES = {
    "Categorical": Likelihood("p", _label),
    "Multinomial": Likelihood("p", lambda x, n, p, dim: [_power_of(p, x)]),
}
_RATES = {
    "Poisson": Likelihood("mu", lambda x, mu: [Use(mu, lambda c: (x, c))]),
    "Exponential": Likelihood("lam", lambda x, lam: [Use(lam, lambda c: (1, c * x))], is_hazard=True),
    "Gamma": Likelihood("beta", lambda x, alpha, beta: [Use(beta, lambda c: (alpha, c * x))]),
    "InverseGamma": Likelihood("beta", lambda x, alpha, beta: [Use(beta, lambda c: (alpha, c / x))]),
    "Pareto": Likelihood(
        "alpha", lambda x, alpha, m: [Use(alpha, lambda c: (1, c * np.log(x / m)))], is_hazard=True
    ),
    "Weibull": Likelihood(
        "beta",
        lambda x, alpha, beta: [Use(beta, lambda c: (1, (x / c) ** alpha), power=-1 / alpha)],
        is_hazard=True,
    ),
    "Normal": Likelihood("sigma", lambda x, mu, sigma: _squared_error(x - mu, sigma)),
    "LogNormal": Likelihood("sigma", lambda x, mu, sigma: _squared_error(np.log(x) - mu, sigma)),
    "HalfNormal": Likelihood("sigma", lambda x, sigma: _squared_error(x, sigma)),
}
_SHARE_PREDICTIVES = dict.fromkeys(
    ("Binomial", "Multinomial"), lambda p, n: Frozen(BetaBinomial, *p.parameters, n)
)
_RATE_PREDICTIVES: dict[str, Callable[..., Frozen]] = {
    "Poisson": lambda mu: Frozen(GammaPoisson, mu["alpha"] / mu["beta"], mu["alpha"]),
    "Exponential": lambda lam: Frozen(Lomax, *lam.parameters),
}

BETA = Rule(
    Beta,
    "Successes add to alpha, and failures to beta.",
    priors={"Beta": lambda alpha, beta: (alpha, beta), "Uniform": _unit_uniform},
    likelihoods={
        "Bernoulli": Likelihood("p", lambda x, p: _trials(p, x, 1 - x)),
        "Binomial": Likelihood("p", lambda x, n, p: _trials(p, x, n - x)),
        "Geometric": Likelihood("p", lambda x, p: _trials(p, 1, x - 1)),
        "NegativeBinomial": Likelihood("p", lambda x, n, p: _trials(p, n, x)),
        **_SHARES,
    },
    inner_point=lambda frozen: np.clip(frozen.moments()[0], *_SHARE),
    inside=_SHARE,
    predictives={
        "Geometric": lambda p: Frozen(BetaNegativeBinomial, np.ones(1), *p.parameters, np.ones(1)),
        "NegativeBinomial": lambda p, n: Frozen(BetaNegativeBinomial, n, *p.parameters, np.zeros(1)),
        **_SHARE_PREDICTIVES,
    },
    mirrored=True,
)

DIRICHLET = Rule(
    Dirichlet,
    "The count of each category adds to its a.",
    priors={"Dirichlet": lambda a: (a,)},
    likelihoods=_SHARES,
    inner_point=lambda frozen: np.maximum(frozen.moments()[0], 1e-300),
    predictives=_SHARE_PREDICTIVES,
)

GAMMA = Rule(
    Gamma,
    "Events add to alpha and exposure to beta; a Normal adds 1/2, and half its squared error.",
    priors={
        "Gamma": lambda alpha, beta: (alpha, beta),
        "Exponential": lambda lam: (1, lam),
        "ChiSquared": lambda nu: (nu / 2, 0.5),
    },
    likelihoods=_RATES,
    inner_point=lambda frozen: frozen["alpha"] / frozen["beta"],
    predictives=_RATE_PREDICTIVES,
)

INVERSE_GAMMA = Rule(
    InverseGamma,
    "A Normal adds 1/2 to alpha, and half its squared error to beta; a waiting time adds 1, and itself.",
    priors={"InverseGamma": lambda alpha, beta: (alpha, beta)},
    likelihoods=_RATES,
    inner_point=lambda frozen: frozen["beta"] / frozen["alpha"],
    predictives=_RATE_PREDICTIVES,
    sign=-1,
)

PARETO = Rule(
    Pareto,
    "Each observation adds 1 to alpha, and m becomes the largest value seen.",
    priors={"Pareto": lambda alpha, m: (alpha, m)},
    likelihoods={"Uniform": Likelihood("upper", _within)},
    inner_point=lambda frozen: frozen["m"] * (1 + 1 / (frozen["alpha"] + 1)),
    keeps_largest="m",
)

NORMAL_PRIORS = (Normal, MvNormal, ZeroSumNormal, Flat)
"""The priors of a regression's unknowns, whose likelihoods are Normal after some function of the data."""

RECIPROCALS = {Gamma: InverseGamma, InverseGamma: Gamma}
RULES = (BETA, DIRICHLET, GAMMA, INVERSE_GAMMA, PARETO)


def prior_parameters(rule: Rule, variable: Random) -> tuple[Operand, ...] | None:
    convert = rule.priors.get(variable.family.name)
    return None if convert is None else convert(**variable.distribution.parameters)


def rule_for(variable: Random) -> Rule | None:
    return next((rule for rule in RULES if prior_parameters(rule, variable) is not None), None)
