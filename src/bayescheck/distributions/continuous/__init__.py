"""Families of one real number."""

# ruff: noqa: F401

from bayescheck.distributions.continuous.bounded import Beta, LogitNormal, Triangular, Uniform, VonMises
from bayescheck.distributions.continuous.halves import HalfCauchy, HalfFlat, HalfNormal, HalfStudentT
from bayescheck.distributions.continuous.positive import (
    ChiSquared,
    Exponential,
    Gamma,
    InverseGamma,
    LogNormal,
    Pareto,
    Wald,
    Weibull,
)
from bayescheck.distributions.continuous.real import (
    Cauchy,
    Flat,
    Gumbel,
    Laplace,
    Logistic,
    Normal,
    SkewNormal,
    StudentT,
    existing_moments,
)
