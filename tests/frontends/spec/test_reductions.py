import numpy as np
import pandas as pd
import pytest

import bayescheck as bc
from bayescheck.graph import cell_count, walk
from tests import specs
from tests.frontends.spec.writing import model_of, refusal, value_of

TABLE = "tables: {row: t.csv}"
TANKS = pd.DataFrame({"group": list("abaab"), "n": 10, "k": [9, 4, 10, 8, 6]})
MODEL = ["p[row] ~ Beta(1, 1)", "k[row] ~ Binomial(n, p)"]


@pytest.mark.parametrize("op", ["sum", "prod", "mean", "min", "max", "argmin", "argmax"])
@pytest.mark.parametrize("sizes", [[2, 2], [3, 1, 2], [200, 9, *[1, 2] * 20]])
def test_each_reduction_matches_pandas(op, sizes):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"g": rng.permutation(np.repeat(np.arange(len(sizes)) * 3, sizes))})
    frame["x"] = rng.normal(size=len(frame))
    model = model_of(TABLE, f"r[g] = {op}(x, row, by=g)", row=frame)
    expected = frame.groupby("g", sort=False)["x"].agg(op.replace("arg", "idx"))
    assert value_of(model, "r") == pytest.approx(expected.tolist(), rel=1e-12, abs=0)


def test_the_cost_follows_the_rows_however_uneven_the_groups():
    frame = pd.DataFrame({"g": np.maximum(np.arange(20_000), 10_000), "x": 1.0})
    model = model_of(TABLE, "r[g] = sum(x, row, by=g)", row=frame)
    assert max(cell_count(node.dims) for node in walk([model.derived["r"].expression])) <= len(frame)
    assert value_of(model, "r") == [10_001, *[1] * 9_999]


def test_a_group_with_no_rows_has_a_sum_and_no_mean():
    head = f"{TABLE}\ndims: {{group: [b, c, a]}}"
    model = model_of(head, "s[group] = sum(k, row, by=group)", "t[group] = prod(k, row, by=group)", row=TANKS)
    assert (value_of(model, "s"), value_of(model, "t")) == ([10, 0, 27], [24, 1, 720])
    assert "no `row` has `group` c" in refusal(head, "m[group] = mean(k, row, by=group)", row=TANKS)


def test_two_columns_a_lookup_and_a_gather():
    model = model_of(
        "data:\n  a[i]: [u, v, u, v]\n  b[i]: [1, 1, 2, 1]\n  x[i]: [1, 2, 4, 8]\n"
        "  side[a]: {v: left, u: right}\n  w[a]: [10, 100]",
        "both[a, b] = sum(x, i, by=[a, b])",
        "far[side] = sum(x, i, by=side)",
        "centred[i] = x - mean(x, i, by=a)[a]",
        "weighted[a] = sum(x * w, i, by=a)",
    )
    assert value_of(model, "both") == [[1, 4], [10, 0]]
    assert value_of(model, "far") == [10, 5]
    assert value_of(model, "centred") == [-1.5, -3, 1.5, 3]
    assert value_of(model, "weighted") == [50, 1000]


@pytest.mark.parametrize("engine", ["exact", "grid", "metropolis", "pymc"])
def test_every_engine_reduces_by_group(engine):
    model = model_of(
        "data:\n  group[i]: [a, b, a]\n  w[i]: [1, 4, 2]\n  count[group]: [5, 9]",
        "rate ~ Gamma(2, 1)",
        "count[group] ~ Poisson(rate * sum(w, i, by=group))",
        "average[group] = mean(rate * w, i, by=group)",
    )
    draws = bc.fit(model, engine=engine, seed=1, ess=1000).posterior["average"]
    # The posterior of the rate is Gamma(16, 8), whose sd is a quarter of its mean.
    assert draws.mean(["chain", "draw"]).values == pytest.approx([2 * 1.5, 2 * 4], rel=5 * 0.25 / 1000**0.5)


@pytest.mark.parametrize(
    "statements",
    [
        ["r[group] = mean(p, row)"],
        ["r[group] = 100 * max(p, row) - 1"],
        ["r[group] = sum(k, row) / sum(n, row)"],
        ["m[group] ~ Normal(0, 1)", "r[group] = sum(p, row) / m"],
        ["m[group] ~ Normal(0, 1)", "r[group] = m / sum(n, row)"],
        ["m[group] ~ Normal(0, 1)", "r[group] = mean(m[group], row)"],
        ["m[group] ~ Normal(0, 1)", "r[group] = mean(m, group)"],
        ["r[group] ~ Binomial(10, mean(p, row))"],
        ["r[group] ~ Poisson(mean(k, row))"],
    ],
)
def test_a_reduction_that_only_looks_grouped_is_refused(statements):
    assert "by=group)" in refusal(TABLE, *MODEL, *statements, row=TANKS)


@pytest.mark.parametrize(
    "statements",
    [
        ["r[row] = p - mean(p, row)"],
        ["m[group] ~ Gamma(1, 1)", "r[group] = m / sum(m, group)"],
        ["m[group] ~ Beta(1, 1)", "r[group] = m - mean(p, row)", "s[group] = m > mean(p, row)"],
        ["r[group] = sum(p, row, by=group) / sum(p, row)"],
        ["overall = mean(p, row)", "r[group] ~ Bernoulli(overall)"],
        ["m[group] ~ Normal(mean(k, row), 5)", "n[row] ~ Normal(m[group], 1)"],
    ],
)
def test_a_reduction_over_all_rows_may_be_meant(statements):
    model = model_of(TABLE, "p[row] ~ Beta(1, 1)", "k[row] ~ Binomial(10, p)", *statements, row=TANKS)
    assert len(model.statements) == 2 + len(statements)


@pytest.mark.parametrize("by", ['"group"', "p", "row", "[]", "grup"])
def test_by_takes_a_column(by):
    assert "is not a column of labels" in refusal(
        TABLE, *MODEL, f"r = max(sum(p, row, by={by}), 1)", row=TANKS
    )


@pytest.mark.parametrize("engine", ["grid", "metropolis", "pymc"])
def test_cumsum_builds_a_random_walk(engine):
    statements = "step[t] ~ Normal(0, 1)\nlevel[t] = cumsum(step, t)\ny[t] ~ Normal(level, 1)"
    fit = specs.fitted(specs.model_of(statements, y__t=[1, 3]), engine, ess=2000)
    prior = np.array([[1, 1], [1, 2]])
    specs.assert_mean(
        fit, fit.posterior.draws.values["level"], prior @ np.linalg.solve(prior + np.eye(2), [1, 3])
    )
