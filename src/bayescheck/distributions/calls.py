"""The names by which a statement calls a wrapper, with the parameters of each in PyMC's order."""

from bayescheck.distributions.family import FAMILIES

_NEGATIVE_BINOMIAL = ("psi", "mu", "alpha", "p", "n")

WRAPPER_NAMES: dict[str, tuple[tuple[str, ...], int]] = {
    "Truncated": (("dist", "lower", "upper"), 3),
    "Censored": (("dist", "lower", "upper", "left", "right"), 3),
    "Mixture": (("w", "comp_dists", "over"), 2),
    "Ordered": (("dist",), 1),
    "TruncatedNormal": (("mu", "sigma", "tau", "lower", "upper"), 2),
    "ZeroInflatedPoisson": (("psi", "mu"), 2),
    "ZeroInflatedBinomial": (("psi", "n", "p", "logit_p"), 3),
    "ZeroInflatedNegativeBinomial": (_NEGATIVE_BINOMIAL, 5),
    "HurdlePoisson": (("psi", "mu"), 2),
    "HurdleNegativeBinomial": (_NEGATIVE_BINOMIAL, 5),
    "HurdleGamma": (("psi", "alpha", "beta", "mu", "sigma"), 5),
    "HurdleLogNormal": (("psi", "mu", "sigma", "tau"), 4),
}
"""Each name's parameters, and how many of them may be given without their keyword."""


def keys_of(name: str) -> list[str]:
    """The parameters of any distribution that a statement can call, in order."""
    return list(WRAPPER_NAMES[name][0] if name in WRAPPER_NAMES else FAMILIES[name].domains)
