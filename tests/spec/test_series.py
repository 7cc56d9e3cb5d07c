"""Series that read their own past, against linear algebra, plain loops and lists of every path."""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

import bayescheck as bc
from bayescheck.engines.metropolis.blocking import Blocking
from bayescheck.engines.metropolis.space import Space
from bayescheck.model.preparation import prepare
from bayescheck.numeric.densities import LogJoint
from tests.specs import fitted, model_of

Y = np.array([0.3, 1.1, 0.6, -0.4, -1.2, -0.5, 0.4, 1.5])
AUTOREGRESSION = "b ~ Normal(0, 1)\ny[t] ~ Normal(b * y[t - 1], 0.8) where t > 1"
WALK = "x[t] ~ Normal(x[t - 1] if t > 1 else 0, 0.5)\ny[t] ~ Normal(x, 1)"
WEATHER = """
    state[t] ~ Categorical(moves[state[t - 1], next] if t > 1 else [0.5, 0.5], over=next)
    level ~ Normal(0, 1)
    y[t] ~ Normal(level if state == "wet" else 0, 0.7)
"""
MOVES = np.array([[0.9, 0.1], [0.3, 0.7]])


def series_of(statements, steps=8, dims=None, **data):
    return model_of(statements, {"t": f"1..{steps}", **(dims or {})}, **data)


def assert_means(result, name, expected, sds=None):
    table = bc.summary(result)
    rows = table[table.index.str.partition("[").get_level_values(0) == name]
    errors = rows["mcse"].fillna(0) if "mcse" in rows else 0
    assert np.all(np.abs(rows["mean"] - expected) <= 5 * errors + 1e-7), rows
    if sds is not None:
        assert np.all(np.abs(rows["sd"] - sds) <= 5 * errors + 1e-7), rows


def slope_of(y):
    precision = 1 + y[:-1] @ y[:-1] / 0.64
    return stats.norm(y[1:] @ y[:-1] / 0.64 / precision, precision**-0.5)


def test_an_observed_autoregression_is_a_regression():
    result, slope = bc.fit(series_of(AUTOREGRESSION, y__t=Y)), slope_of(Y)
    assert result.attrs["engine"] == "exact"
    assert_means(result, "b", slope.mean(), slope.std())
    assert result["constant_data"]["y_elsewhere"].sel(t=1) == Y[0]


@pytest.mark.parametrize("engine", ["exact", "metropolis"])
def test_missing_steps_at_the_end_are_forecast(engine):
    result = bc.fit(series_of(AUTOREGRESSION, 10, y__t=[*Y, None, None]), engine, seed=1)
    first, second, fourth = (slope_of(Y).moment(order) for order in (1, 2, 4))
    means, squares = Y[-1] * np.array([first, second]), Y[-1] ** 2 * np.array([second, fourth])
    assert_means(result, "y", means, np.sqrt(squares + 0.64 * np.array([1, 1 + second]) - means**2))


def test_a_missing_step_in_the_middle_is_informed_by_the_next():
    model = series_of("y[t] ~ Normal(0.5 * y[t - 1] if t > 1 else 0, 1)", 4, y__t=[1, None, 2, None])
    assert_means(bc.fit(model, seed=1), "y", [(0.5 + 1) / 1.25, 1], [1.25**-0.5, 1])


@pytest.mark.parametrize("steps", [8, 40])
def test_a_hidden_random_walk_against_linear_algebra(steps):
    y, prior = np.resize(Y, steps), 0.25 * np.minimum.outer(*[np.arange(1, steps + 1)] * 2)
    covariance = np.linalg.inv(np.linalg.inv(prior) + np.eye(steps))
    result = bc.fit(series_of(WALK, steps, y__t=y), "metropolis", seed=1, ess=2_000)
    assert_means(result, "x", covariance @ y, np.sqrt(np.diag(covariance)))


@pytest.mark.parametrize(("prior", "forms"), [("Uniform(-1, 1)", 2), ("Normal(0, 1)", 1)])
def test_a_series_that_may_explode_is_not_rebuilt_from_its_scores(prior, forms):
    """Its last step would be off by the rounding error times b ** 80."""
    statements = f"b ~ {prior}\nx[t] ~ Normal(b * x[t - 1] if t > 1 else 0, 1)\ny[t] ~ Normal(x, 1)"
    space = Space(prepare(series_of(statements, 80, y__t=np.resize(Y, 80))))
    assert len(Blocking(space, space.terms).smooth) == forms


def test_several_series_along_a_twin_dim_are_a_regression():
    y, dims = np.column_stack([Y, Y[::-1]]), {"k": ["a", "b"], "k2": "k"}
    statements = "A[k, k2] ~ Normal(0, 1)\ny[t, k] ~ Normal(sum(A * y[t - 1, k2], k2), 1) where t > 1"
    expected = np.linalg.solve(np.eye(2) + y[:-1].T @ y[:-1], y[:-1].T @ y[1:]).T
    assert_means(bc.fit(series_of(statements, dims=dims, y__t__k=y)), "A", expected.ravel())


def test_a_hidden_markov_chain_against_every_path():
    y = np.where(np.arange(8) == 3, np.nan, Y)
    model = series_of(WEATHER, dims={"now": ["dry", "wet"], "next": "now"}, moves__now__next=MOVES, y__t=y)
    paths, seen = np.array(list(itertools.product([0, 1], repeat=8))), ~np.isnan(y)
    logs = np.log(0.5 * MOVES[paths[:, :-1], paths[:, 1:]].prod(axis=1))
    logs += [
        stats.multivariate_normal.logpdf(y[seen], cov=np.outer(p, p) + 0.49 * np.eye(7))
        for p in paths[:, seen]
    ]
    result, weights = bc.fit(model, "metropolis", seed=1), softmax(logs)
    assert_means(result, "level", weights @ (paths[:, seen] @ y[seen] / (paths[:, seen].sum(axis=1) + 0.49)))
    is_wet = result["posterior"]["state"].mean(["chain", "draw"])
    np.testing.assert_allclose(is_wet, weights @ paths, atol=5 * 0.5 / 100)
    assert (
        abs(result.attrs["log_evidence"] - np.logaddexp.reduce(logs)) < 5 * result.attrs["log_evidence_error"]
    )


def test_a_garch_model_is_simulated_as_a_loop_would():
    statements = """
        w ~ Exponential(1)
        variance[t] = w + 0.3 * y[t - 1] ** 2 + 0.5 * variance[t - 1] if t > 1 else 1
        y[t] ~ Normal(0, sqrt(variance))
    """
    drawn = bc.simulate(series_of(statements, y__t=Y), count=2_000, seed=1)
    y, variance, w = drawn.data["y"], drawn.truth["variance"], drawn.truth["w"][:, None]
    np.testing.assert_allclose(variance[:, 1:], w + 0.3 * y[:, :-1] ** 2 + 0.5 * variance[:, :-1])
    assert stats.kstest((y / np.sqrt(variance)).ravel(), "norm").pvalue > 1e-4


def test_series_that_read_one_another_are_simulated_together():
    statements = """
        p ~ Beta(2, 20)
        left[t] = (left[t - 1] if t > 1 else 50) - cases
        cases[t] ~ Binomial(left[t - 1] if t > 1 else 50, 1 - (1 - p) ** (spreaders[t - 1] if t > 1 else 1))
        spreaders[t] ~ Binomial(cases, 0.8)
    """
    drawn = bc.simulate(series_of(statements, 4, cases__t=[3, 8, 15, 10]), count=4_000, seed=1)
    cases, spreaders, p = drawn.data["cases"], drawn.truth["spreaders"], drawn.truth["p"][:, None]
    left, risk = 50 - cases.cumsum(axis=1)[:, :-1], 1 - (1 - p) ** spreaders[:, :-1]
    assert abs(np.sum(cases[:, 1:] - left * risk)) < 4 * np.sqrt(np.sum(left * risk * (1 - risk)))
    assert np.all(spreaders <= cases) and np.all(left >= 0)


def test_recursions_that_read_one_another():
    statements = """
        rate ~ Uniform(0, 2)
        new[t] = rate * healthy[t - 1] * ill[t - 1] if t > 1 else 0
        healthy[t] = healthy[t - 1] - new if t > 1 else 0.99
        ill[t] = 0.7 * ill[t - 1] + new if t > 1 else 0.01
        y[t] ~ Normal(ill, 0.1)
    """
    rates, healthy, ill, logs = np.linspace(0, 2, 20_001)[1::2], 0.99, 0.01, 0
    for y in (data := [0, 0.1, 0, 0.1, 0.2, 0.1, 0.3, 0.4]):
        logs += stats.norm.logpdf(y, ill, 0.1)
        healthy, ill = healthy - rates * healthy * ill, 0.7 * ill + rates * healthy * ill
    for engine in ("grid", "metropolis"):
        assert_means(bc.fit(series_of(statements, y__t=data), engine, seed=1), "rate", softmax(logs) @ rates)


def test_each_step_of_an_update_is_the_series_so_far():
    stages = bc.update(series_of(AUTOREGRESSION, y__t=Y), every=4, show=["b"]).to_frame()
    np.testing.assert_allclose(stages["mean"], [0, slope_of(Y[:4]).mean(), slope_of(Y).mean()], atol=1e-9)


def test_the_log_likelihood_of_a_step_is_given_those_before():
    result = bc.fit(series_of(AUTOREGRESSION, y__t=Y), groups=["log_likelihood"], ess=100, seed=1)
    expected = stats.norm.logpdf(Y[1:], result["posterior"]["b"].values[..., None] * Y[:-1], 0.8)
    np.testing.assert_allclose(result["log_likelihood"]["y"], expected)


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("x[t] ~ Normal(x[t - 1], 1)", "`... if t > 1 else ...`, or `where t > 1`"),
        ("x[t] ~ Normal(x[t - 2] if t > 1 else 0, 1)", "`where t > 2`"),
        ("a ~ Normal(0, 1)\nx[t] = a + x[t - 1]", "if t > 1 else"),
        ("x[t] ~ Normal(x, 1)", r"read the step before: `x\[t - 1\]"),
        ("x[t] ~ Normal(x[t + 1] if t < 8 else 0, 1)", "depends on itself"),
        ("x[t] ~ Normal(cumsum(x, t)[t - 1] if t > 1 else 0, 1)", "running total"),
    ],
)
def test_a_series_that_cannot_start_is_refused_with_the_mend(statements, message):
    with pytest.raises(bc.BadInput, match=message):
        series_of(statements)


def test_a_series_past_the_limit_is_refused():
    with pytest.raises(bc.BadInput, match="100,001 steps"):
        series_of("x[t] ~ Normal(x[t - 1] if t > 1 else 0, 1)", 100_001)


def test_a_lag_finds_its_dim_by_name():
    x = np.arange(9.0).reshape(3, 3) ** 2
    statements = "b ~ Normal(0, 1)\ny[site, t] ~ Normal(b * x[t - 1], 1) where t > 1"
    model = series_of(statements, 3, {"site": "1..3"}, x__site__t=x, y__site__t=x)
    expected = (x[:, 1:] * x[:, :-1]).sum() / (1 + (x[:, :-1] ** 2).sum())
    assert fitted(model, "exact", ess=100).to_json()["variables"]["b"]["mean"] == pytest.approx(expected)


def test_an_observed_chain_may_miss_a_step():
    statements = """
        moves[now, next] ~ Dirichlet(1)
        state[t] ~ Categorical(moves[state[t - 1], next], over=next) where t > 1
    """
    model = series_of(statements, 4, {"now": ["a", "b"], "next": "now"}, state__t=["a", None, "b", "b"])
    values = {"moves": MOVES[..., None], "state": np.array([[0.0, 1.0]])}
    expected = MOVES[0] * MOVES[:, 1] * MOVES[1, 1]
    np.testing.assert_allclose(np.exp(LogJoint.of(prepare(model))(values)), expected)


def test_a_threshold_may_meet_a_step_that_is_forecast():
    statements = "b ~ Normal(0, 1)\ny[t] ~ Normal(b * y[t - 1] if y[t - 1] > 0 else 0, 1) where t > 1"
    model = series_of(statements, 10, y__t=[*Y, None, None])
    before = np.maximum(Y[:-1], 0)
    result = fitted(model, "exact", ess=100).to_json()
    assert result["variables"]["b"]["mean"] == pytest.approx(before @ Y[1:] / (1 + before @ before))
    assert result["missing"] == {"y": 2}


def test_a_censored_series_may_be_forecast_but_not_bridged():
    statements = "b ~ Normal(0, 1)\ny[t] ~ Censored(Normal(b * y[t - 1], 1), upper=1.5) where t > 1"
    assert [v.name for v in prepare(series_of(statements, 9, y__t=[*Y, None])).predicted] == ["y"]
    with pytest.raises(bc.BadInput, match="point masses"):
        series_of(statements, 10, y__t=[*Y, None, 0])


def test_dates_are_not_steps():
    with pytest.raises(bc.BadInput, match=r"Number the steps, with `t: 1\.\.2`"):
        model_of(AUTOREGRESSION, {"t": ["2020-01", "2020-02"]}, y__t=[1, 2])


def test_a_hidden_series_needs_every_step():
    with pytest.raises(bc.BadInput, match="no value outside its `where`"):
        series_of("x[t] ~ Normal(x[t - 1], 1) where t > 1\ny[t] ~ Normal(x, 1)", y__t=Y)


def test_a_selection_by_two_arrays_is_no_lag():
    statements = "y[site, t] ~ Normal(y[t - 1] + w[i, i], 1) where t > 1"
    data = {"w__site__t": [[1, 2], [3, 4]], "i__site__t": [[1, 2], [2, 1]], "y__site__t": [[0, 4], [1, 3]]}
    model = series_of(statements, 2, {"site": "1..2"}, **data)
    np.testing.assert_allclose(LogJoint.of(prepare(model))({}), stats.norm.logpdf([0, 1]).sum())


@pytest.mark.parametrize(
    ("mean", "data"),
    [
        ("y[t - 1]", {"y__t": [None, None, 3, 4, 5]}),
        ("y[t - 1] + x", {"y__t": [1, 2, None, None, 5], "x__t": [0, 0, None, 0, 0]}),
    ],
)
def test_a_step_that_cannot_be_drawn_is_not_read(mean, data):
    with pytest.raises(bc.BadInput, match="needs `y` where that has no value"):
        series_of(f"y[t] ~ Normal({mean}, 1) where t > 1", 5, **data)


@pytest.mark.parametrize(
    ("distribution", "line", "least"),
    [
        ("Normal(y[t - 1], 1 + b * t)", "require 1 + b * t > 0", -1 / 3),
        ("Poisson(1 + b * y[t - 1])", "require 1 + b * y[t - 1] >= 0", -1 / 2),
    ],
)
def test_forecasts_imply_no_restriction(distribution, line, least):
    statements = f"b ~ Normal(0, 1)\ny[t] ~ {distribution} where t > 1"
    model = prepare(series_of(statements, 6, y__t=[1, 2, 3, None, None, None]))
    assert ([v.name for v in model.unknowns], [r.text for r in model.requirements]) == (["b"], [line])
    densities = LogJoint.of(model)({"b": least + np.array([-0.01, 0.01])})
    assert np.isfinite(densities).tolist() == [False, True]


def test_forecasts_after_a_gap_may_not_restrict_the_prior():
    y = [1, None, 3, 4, None, None]
    with pytest.raises(bc.BadInput, match="forecast steps of `y` need `1 \\+ b \\* t > 0`"):
        series_of("b ~ Normal(0, 1)\ny[t] ~ Normal(y[t - 1], 1 + b * t) where t > 1", 6, y__t=y)
    for scale in ("b", "b * t"):  # These ask the same of every step.
        model = series_of(f"b ~ Normal(0, 1)\ny[t] ~ Normal(y[t - 1], {scale}) where t > 1", 6, y__t=y)
        assert [line.text for line in model.requirements] == [f"require {scale} > 0"]


def test_a_lead_has_no_value_at_the_end():
    data = {"x__t": [1, -1, 1], "y__t": [0, 1, 5]}
    with pytest.raises(bc.BadInput, match=r"does not exist \(at t 3\)"):
        series_of("y[t] ~ Normal(x[t + 1] > 0, 1)", 3, **data)
    model = series_of("y[t] ~ Normal(x[t + 1] > 0, 1) where t < 3", 3, **data)
    np.testing.assert_allclose(LogJoint.of(prepare(model))({}), 2 * stats.norm.logpdf(0))


@pytest.mark.parametrize(
    ("dim", "text", "mean", "message"),
    [
        ("row", "t,x,y\n1,5,1\n2,6,2\n3,7,4\n", "x[t - 1]", "Make `t` the table's dim"),
        ("t", 'y\n1\n2\n""\n4\n', "y[t - 1]", "t.csv:5: the blank row above"),
        ("t", "t,y\n3,4\n2,2\n1,1\n", "y[t - 1]", "`t` is 3, 2, 1"),
    ],
)
def test_a_table_whose_rows_are_not_the_steps(tmp_path, dim, text, mean, message):
    (tmp_path / "t.csv").write_text(text)
    spec = f"tables: {{{dim}: t.csv}}\nmodel: y[{dim}] ~ Normal({mean}, 1) where t > 1"
    with pytest.raises(bc.BadInput, match=message):
        bc.parse(spec, **{dim: tmp_path / "t.csv"})
