"""Exact posteriors: enumerate the finite unknowns, integrate the rest by conjugacy given those, and weigh."""

from bayescheck.engines.exact.engine import solve

__all__ = ["solve"]
