"""Small helpers for tests that write a model in place."""

import json
import textwrap
from pathlib import Path

import numpy as np

import bayescheck as bc
from bayescheck.engines import solve
from bayescheck.results.posterior import Settings

MODELS = Path(__file__).parents[1] / "models"


def model_of(statements, dims=None, ask=(), **data):
    """`x__row=[...]` is the data `x[row]`."""
    text = f"dims: {json.dumps(dims or {})}\nask: {json.dumps(list(ask))}\nmodel: |\n"
    keys = {
        "{}[{}]".format(*name.replace("__", "|", 1).replace("__", ",").split("|"))
        if "__" in name
        else name: value
        for name, value in data.items()
    }
    return bc.parse(text + textwrap.indent(textwrap.dedent(statements).strip(), "  "), **keys)


def fitted(model, engine, seed=1, **settings):
    return solve(model, engine, Settings(seed=seed, **settings))


def assert_mean(fit, series, truth):
    """Within five Monte Carlo errors, for each cell of `series`."""
    assert fit.posterior.reliable, fit.posterior.problems
    series = np.asarray(series, dtype=float)
    error = fit.posterior.draws.standard_error(series)
    np.testing.assert_array_less(np.abs(series.mean(axis=-1) - truth), 5 * error + 1e-12)
