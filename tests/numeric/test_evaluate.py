"""The evaluator against xarray. All dims have one length, so pairing axes by position cannot go unseen."""

import numpy as np
import pytest
import xarray as xr

from bayescheck.numeric.evaluate import evaluate
from bayescheck.numeric.rewriting.simplify import Simplifier
from tests.specs import model_of

DIMS = {"i": ["a", "b", "c"], "j": [30, 10, 20], "k": ["c", "a", "b"]}
STATEMENTS = """
x[i, j] ~ Normal(0, 1)
y[j, i] ~ Normal(0, 1)
z[k] ~ Normal(0, 1)
one_i ~ Categorical(over=i)
each_i[k] ~ Categorical(over=i)
each_j[i] ~ Categorical(over=j)
"""
BATCH = 3


def state():
    rng = np.random.default_rng(0)

    def array(values, *dims):
        return xr.DataArray(values, {dim: DIMS[dim] for dim in dims}, (*dims, "batch"))

    return {
        "x": array(rng.normal(size=(3, 3, BATCH)), "i", "j"),
        "y": array(rng.normal(size=(3, 3, BATCH)), "j", "i"),
        "z": array(rng.normal(size=(3, BATCH)), "k"),
        "one_i": array(rng.integers(3, size=BATCH)),
        "each_i": array(rng.integers(3, size=(3, BATCH)), "k"),
        "each_j": array(rng.choice(DIMS["j"], (3, BATCH)), "i"),
    }


CASES = {
    "r[i, j] = x - y": lambda x, y, **_: x - y,
    "r[k, j, i] = x * z + y ** 2": lambda x, y, z, **_: x * z + y**2,
    "r[j, k] = z": lambda x, z, **_: z + 0 * x.isel(i=0),
    "r[i, j] = x if y > 0 else j": lambda x, y, **_: xr.where(y > 0, x, x.j),
    "r[i, j] = (x > 0) + (y > 0) - (not x > y)": lambda x, y, **_: 1 * (x > 0) + (y > 0) - (x <= y),
    "r[i, j] = -1 < x < y or y > 1": lambda x, y, **_: (x > -1) & (x < y) | (y > 1),
    "r[i, j] = x // 0.3 + y % 0.7": lambda x, y, **_: x // 0.3 + y % 0.7,
    "r[i] = sum(x * y, j)": lambda x, y, **_: (x * y).sum("j"),
    "r[j] = prod(x, i) - mean(y, i)": lambda x, y, **_: x.prod("i") - y.mean("i"),
    "r[i, j] = max(x, y) - max(y, i) + min(x, j)": lambda x, y, **_: (
        np.maximum(x, y) - y.max("i") + x.min("j")
    ),
    "r[i] = argmax(y, j)": lambda y, **_: y.idxmax("j"),
    "r[j] = argmin(x, i)": lambda x, **_: x.argmin("i"),
    'r[j] = x["b"]': lambda x, **_: x.sel(i="b"),
    'r = y[20, "c"]': lambda y, **_: y.sel(j=20, i="c"),
    "r[i] = x[i, 10]": lambda x, **_: x.sel(j=10),
    "r[i] = z[i]": lambda z, **_: z.rename(k="i").sel(i=DIMS["i"]),
    "r[j] = x[one_i]": lambda x, one_i, **_: x.isel(i=one_i),
    "r = z[one_i]": lambda z, one_i, **_: z.sel(k=DIMS["i"]).isel(k=one_i),
    "r[j, k] = x[each_i]": lambda x, each_i, **_: x.isel(i=each_i),
    "r[i] = y[each_j]": lambda y, each_j, **_: y.sel(j=each_j),
    "r[i] = x[i, each_j]": lambda x, each_j, **_: x.sel(j=each_j),
    'r[k, j] = [z, 2, x["a", 10]]': lambda x, z, **_: xr.concat(
        [z, z * 0 + 2, z * 0 + x.sel(i="a", j=10, drop=True)], "j"
    ),
}


@pytest.mark.parametrize("statement", CASES)
@pytest.mark.parametrize("simplified", [False, True])
def test_matches_xarray(statement, simplified):
    derived, arrays = model_of(STATEMENTS + statement, DIMS).derived["r"], state()
    expression = Simplifier()(derived.expression) if simplified else derived.expression
    result = evaluate(expression, {name: array.values.astype(float) for name, array in arrays.items()})
    expected = CASES[statement](**arrays).transpose(*(dim.name for dim in derived.dims), "batch")
    np.testing.assert_allclose(result, expected.values)
