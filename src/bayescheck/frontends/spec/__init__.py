"""From a spec's text and tables to a Model."""

from bayescheck.frontends.spec.loading import load, parse

__all__ = ["load", "parse"]
