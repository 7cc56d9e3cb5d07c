"""The translator against xarray, on dims of equal length, where broadcasting by position raises no error."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.special import expit, logit

from tests.specs import fitted, model_of

DIMS = {"a": ["p", "q", "r"], "b": [10, 30, 20]}
EXPRESSIONS = {
    "u * v - w / 2": lambda u, v, w, k: u * v - w / 2,
    "(u > 0.5) + (v > 0.5) - (not w > 0.5)": lambda u, v, w, k: 1 * (u > 0.5) + (v > 0.5) - (w <= 0.5),
    "u if v > 0.5 and w < 0.5 or u < 0.1 else -v": lambda u, v, w, k: xr.where(
        (v > 0.5) & (w < 0.5) | (u < 0.1), u, -v
    ),
    "(7 * u - 3) // 2 + (7 * v - 3) % 2": lambda u, v, w, k: (7 * u - 3) // 2 + (7 * v - 3) % 2,
    "logit(u) + invlogit(v) + log1p(w) ** 2": lambda u, v, w, k: logit(u) + expit(v) + np.log1p(w) ** 2,
    "min(u, v) * max(sqrt(w), abs(log(u)))": lambda u, v, w, k: (
        np.minimum(u, v) * np.maximum(np.sqrt(w), abs(np.log(u)))
    ),
    "sum(w, a) + prod(w, b) + mean(u, a)": lambda u, v, w, k: w.sum("a") + w.prod("b") + u.mean("a"),
    "argmax(w, b) + min(w, a)": lambda u, v, w, k: w.idxmax("b") + w.min("a"),
    "v[k] + w['q'] + w[a, k]": lambda u, v, w, k: (
        v.sel(b=k, drop=True).drop_vars("b", errors="ignore")
        + w.sel(a="q", drop=True)
        + w.sel(b=k).drop_vars("b")
    ),
    "v[k + 10]": lambda u, v, w, k: v.reindex(b=[20, 30, 40]).sel(b=k + 10).drop_vars("b"),
    "[u, 1 / 4, v[20]]": lambda u, v, w, k: (
        (v.b == 10) * u + (v.b == 30) / 4 + (v.b == 20) * v.sel(b=20, drop=True)
    ),
}


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_expression_matches_xarray(text):
    statements = f"""
        u[a] ~ Uniform()
        v[b] ~ Uniform()
        w[a, b] ~ Uniform()
        k ~ Categorical(over=b)
        x[a, b] = {text}
    """
    draws = fitted(model_of(statements, DIMS), "pymc", ess=100).posterior.draws.values
    shapes = {"u": ["a"], "v": ["b"], "w": ["a", "b"], "k": []}
    arrays = {
        name: xr.DataArray(draws[name], {dim: DIMS[dim] for dim in dims}, [*dims, "draw"])
        for name, dims in shapes.items()
    }
    expected = EXPRESSIONS[text](**arrays).broadcast_like(arrays["w"]).sel(DIMS)
    assert_allclose(draws["x"], expected.transpose("a", "b", "draw"), rtol=1e-12)
