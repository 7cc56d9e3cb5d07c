"""Families of one real number."""

from bayescheck.distributions.continuous import bounded, halves, positive, real  # noqa: F401
