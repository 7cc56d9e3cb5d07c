"""Observed formulas, `columns`, trials from counts, `where` and `potential`, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.engines.pymc.translation.densities import statement_densities
from bayescheck.model.preparation import prepare
from bayescheck.numeric.densities import LogJoint
from tests.specs import assert_mean, fitted, model_of

NA = np.nan
SALES = pd.DataFrame(
    {"bought": [1, 0, 1, 0, 1, NA], "revenue": [3.0, 0, 5, NA, NA, NA], "size": [1, NA, 2, 0, 1, 1]}
)
REVENUE = """
    rate ~ Beta(1, 1)
    m ~ Normal(0, 1)
    bought[row] ~ Bernoulli(rate)
    log_revenue[row] = log(revenue)
    log_revenue[row] ~ Normal(m, 1) where bought
"""


def table_model(statements, frame, head=""):
    lines = "".join(f"  {line.strip()}\n" for line in statements.strip().splitlines())
    return bc.parse(f"{head}\ntables: {{row: none.csv}}\nmodel: |\n{lines}", row=frame)


def form(model, name):
    return fitted(model, "exact", ess=100).to_json()["variables"][name]["form"]


def test_cells_outside_a_where_are_neither_counted_nor_predicted():
    result = fitted(table_model(REVENUE, SALES), "exact").to_json()
    assert result["variables"]["m"]["mean"] == pytest.approx(np.log(15) / 3)
    assert result["missing"] == {"bought": 1, "log_revenue": 1}
    assert [key for key in result["variables"] if key.startswith("log")] == ["log_revenue[4]"]
    evidence = stats.multivariate_normal([0, 0], np.eye(2) + 1).logpdf(np.log([3, 5])) - np.log(60)
    assert result["log_evidence"] == pytest.approx(evidence)


def test_parameters_need_be_valid_only_where_the_statement_holds():
    model = table_model(
        REVENUE.replace("Normal(m, 1)", "Normal(centre, size)") + "centre[row] = m * size", SALES
    )
    idata = bc.fit(model, ess=200, groups=["posterior_predictive", "log_likelihood"])
    assert bc.summary(idata).loc["m", "mean"] == pytest.approx((np.log(3) + np.log(5) / 2) / 3)
    assert np.isnan(bc.summary(idata).loc["centre[1]", "mean"])
    m = idata["posterior"]["m"].values[..., None]
    expected = stats.norm(m * [1, 2], [1, 2]).logpdf(np.log([3, 5]))
    np.testing.assert_allclose(idata["log_likelihood"]["log_revenue"], expected)
    assert np.isfinite(idata["posterior_predictive"]["log_revenue"]).all()
    simulation = bc.simulate(model.with_data(size=[1, NA, 2, 1, 1, 1]), count=20, seed=1)
    drawn = simulation.data
    assert simulation[int(np.argmax(drawn["bought"][:, 1]))].to_model().observed
    assert drawn["bought"][:, 1].any() and np.isnan(drawn["log_revenue"][:, 1]).all()


CLAIMS = pd.DataFrame({"n": [1, 0, 6, 0], "total": [10.0, 0, 61, 0], "paid": [10.0, 0, 61, 0]})
TOTALS = """
    size ~ Normal(10, 1)
    rate ~ Gamma(2, 2)
    fee ~ Normal(0, 1)
    n[row] ~ Poisson(rate)
    total[row] ~ Normal(n * size, sqrt(n)) where n > 0
    paid[row] ~ Normal(fee + (total), 1)
"""


def assert_means(draws, expected):
    draws = draws.values.reshape(-1, len(expected))
    assert (abs(draws.mean(axis=0) - expected) < 4 * stats.sem(draws)).all()


@pytest.mark.parametrize("reading", ["total", "total if n > 0 else 0"])
def test_replicates_are_given_the_data_that_chose_their_cells(reading):
    model = table_model(TOTALS.replace("(total)", f"({reading})"), CLAIMS)
    replicates = bc.fit(model, ess=2000, seed=1, groups=["posterior_predictive"])["posterior_predictive"]
    assert_means(replicates["paid"], CLAIMS["n"].to_numpy() * (10 + 71) / (1 + 7))


def test_the_prior_predictive_may_draw_a_where_that_holds_in_no_cell():
    drawn = bc.fit(table_model(TOTALS, CLAIMS), ess=2000, seed=1, groups=["prior"])["prior_predictive"]
    assert (drawn["n"] == 0).all("row").any()
    assert_means(drawn["paid"], [10] * 4)


def test_a_missing_row_implies_no_require_on_the_rows_that_have_data():
    claims = pd.DataFrame({"n": [1, 0, 6, NA], "total": [10.0, 0, 61, NA]})
    model = table_model(TOTALS.split("paid")[0], claims)
    assert not model.requirements
    assert_means(bc.fit(model, ess=2000, seed=1, groups=["prior"])["prior"]["rate"], [1])


def test_no_data_is_drawn_where_a_cell_put_outside_would_have_no_value():
    with pytest.raises(bc.BadInput, match="`total` is read outside its `where`"):
        bc.simulate(table_model(TOTALS, CLAIMS.assign(total=[10, 3, 61, 4])), seed=1)


def test_simulated_cells_follow_the_simulated_condition():
    model = table_model(REVENUE, SALES)
    drawn = bc.simulate(model, count=50, seed=1)
    np.testing.assert_array_equal(np.isnan(drawn.data["log_revenue"]), drawn.data["bought"] == 0)
    for again in (drawn[3].to_model(), model.with_data(row=drawn[3].to_frame())):
        np.testing.assert_array_equal(again.random["log_revenue"].observed, drawn[3].data["log_revenue"])


def test_calibration_with_an_observed_condition():
    result = bc.calibrate(table_model(REVENUE, SALES), "exact", datasets=100, seed=1)
    assert result.verdict == "agree"


def test_a_spec_with_no_data_yet_is_simulated_in_full():
    drawn = bc.simulate(model_of("m ~ Normal(0, 1)\ny[t] ~ Normal(m, 1) where t > 1", {"t": "1..3"}), seed=1)
    assert np.isnan(drawn.to_model().random["y"].observed).tolist() == [True, False, False]


def test_update_feeds_a_condition_with_its_rows():
    stages = bc.update(table_model(REVENUE, SALES), ess=100).stages
    means = [stage.fit.to_json()["variables"]["m"]["mean"] for stage in stages]
    np.testing.assert_allclose(means, [0, *[np.log(3) / 2] * 2, *[np.log(15) / 3] * 4], atol=1e-12)


def test_data_outside_a_where_can_still_be_read():
    model = model_of(
        "m ~ Normal(0, 1)\ny[t] ~ Normal(m, 1) where t > 1\ngap = m - y[1]", {"t": "1..3"}, y=[10, 1, 2]
    )
    assert fitted(model, "exact").to_json()["variables"]["gap"]["mean"] == pytest.approx(-9)
    assert bc.simulate(model, seed=1).data["y"][0] == 10


def test_an_unknown_has_only_the_cells_of_its_where():
    model = model_of(
        'b[k] ~ Normal(0, 1) where k != "A"\ny[k] ~ Normal(b if k != "A" else 0, 1)',
        {"k": [*"ABC"]},
        y=[9, 2, 4],
    )
    means = {key: x["mean"] for key, x in fitted(model, "auto").to_json()["variables"].items()}
    assert means == pytest.approx({"b[B]": 1, "b[C]": 2})


def test_a_missing_input_is_missing_through_a_comparison():
    model = table_model("p ~ Beta(1, 1)\nbig[row] = revenue > 1\nbig[row] ~ Bernoulli(p)", SALES)
    assert form(model, "p") == "Beta(3, 2)"
    assert not model.with_data(revenue=None).observed


def test_columns_as_outcomes_with_gaps():
    frame = pd.DataFrame({"PCR": ["+", "-", None], "Rapid test": ["pos", "pos", "neg"]})
    statements = "p[test] ~ Beta(1, 1)\ny[row, test] = columns(test)\ny[row, test] ~ Bernoulli(p)"
    model = table_model(statements, frame, "dims: {test: [rapid_test, pcr]}")
    assert [form(model, f"p[{test}]") for test in ("pcr", "rapid_test")] == ["Beta(2, 2)", "Beta(3, 2)"]
    drawn = bc.simulate(model, seed=1)
    np.testing.assert_array_equal(model.with_data(row=drawn.to_frame()).random["y"].observed, drawn.data["y"])


def test_columns_as_labels():
    frame = pd.DataFrame({"a": ["x", "y", None], "b": ["y", "y", "z"]})
    statements = "p[kind] ~ Dirichlet(1)\ny[row, k] = columns(k)\ny[row, k] ~ Categorical(p)"
    model = table_model(statements, frame, "dims: {k: [a, b], kind: [z, y, x]}")
    np.testing.assert_array_equal(model.random["y"].observed, [[2, 1], [1, 1], [NA, 0]])


@pytest.mark.parametrize("trials", ["TP + FN", "ill"])
def test_trials_from_the_counts(trials):
    frame = pd.DataFrame({"TP": [8, NA, 5], "FN": [2, 4, 0]})
    formula = "ill[row] = TP + FN" * (trials == "ill")
    model = table_model(f"se ~ Beta(1, 1)\nTP[row] ~ Binomial({trials}, se)\n{formula}", frame)
    assert form(model, "se") == "Beta(14, 3)"
    drawn = bc.simulate(model, count=5, seed=1).data
    np.testing.assert_array_equal(drawn["TP"] + drawn["FN"], np.tile([10, NA, 5], (5, 1)))


def test_a_multinomial_out_of_its_own_sum():
    statements = "p[k] ~ Dirichlet(1)\ny[row, k] = columns(k)\ny[row, k] ~ Multinomial(sum(y, k), p)"
    model = table_model(statements, pd.DataFrame({"a": [1, 2], "b": [3, 4]}), "dims: {k: [a, b]}")
    assert form(model, "p[a]") == "Beta(4, 8)"


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        (
            "z[row] = log(revenue)\nz[row] ~ Normal(m, 1)",
            r"not a finite number \(at .*:2\), where `revenue` is 0",
        ),
        ("z[row] = revenue - m\nz[row] ~ Normal(m, 1)", "uses the random `m`"),
        ("z[row] = standardize(revenue, row)\nz[row] ~ Normal(m, 1)", "would lose the other cells"),
        ("c[row] = cumsum(size, row)\nz[row] = c / 2\nz[row] ~ Normal(m, 1)", "would lose the other cells"),
        ("z[row] = size > 0\nz[row] ~ Bernoulli(0.5)\nsize[row] ~ Normal(m, 1) where z", "`copy = size`"),
        ("z[row] = size > 0\nz[row] ~ Bernoulli(0.5)\nsize[row] ~ Normal(m, 1)", "`copy = size`"),
        ("size[row] ~ Censored(Normal(m, 1), right=size > 1)", "Give the limit itself"),
        ("z[row] = revenue / revenue > 0\nz[row] ~ Bernoulli(0.5)", "not a finite number"),
        ("size[row] ~ Normal(m, 1) where row / row > 0", r"has no answer \(at .*:1"),
        ("revenue[row] ~ Normal(m, 1) where m > 0", "`m`, which has no data"),
        ("revenue[row] ~ Normal(m, 1) where size > 0", "meets a missing one"),
        (
            "revenue[row] ~ Normal(m * size, 1) where row < 3",
            r"needs `size` where that has no value \(at .*:2",
        ),
        ("revenue[row] ~ Normal(m, size) where row > 1", ":4: the column `size` holds 0"),
        ("revenue[row] ~ Normal(m, 1) where row", "needs a condition"),
        ("revenue[row] ~ Normal(m, 1) where row < 2\nrevenue[row] ~ Normal(m, 2) where row > 1", "own copy"),
        ("z[row] ~ Normal(m, 1) where row < 2\nrevenue[row] ~ Normal(z, 1)", "needs `z`"),
        ("next_z[row] ~ Normal(size, 1) where row < 3\nrevenue[row] ~ Normal(m, 1)", "needs `size`"),
        ("z[row] = revenue where bought", "goes after a distribution"),
        ("revenue[row] ~ Normal(revenue, 1)", "depends on itself"),
        ("z[row, k] = columns(k)\nrevenue[row] ~ Normal(m, 1)", "none is headed `colour`"),
        ("s ~ Uniform(0, inf)\nrevenue[row] ~ Normal(m, s)", "HalfFlat"),
    ],
)
def test_mistakes(statements, message):
    with pytest.raises(bc.BadInput, match=message):
        table_model(f"m ~ Normal(0, 1)\n{statements}", SALES, "dims: {k: [size, colour]}")


def test_truncation_in_place_of_censoring():
    statements = (
        "rate ~ Gamma(1, 1)\nwait[i] ~ Exponential(rate)\n{}[j] ~ Truncated(Exponential(rate), lower=lost_at)"
    )
    data = {"wait__i": [1, 2], "lost_at__j": [3, 4]}
    with pytest.raises(bc.BadInput, match="Censored"):
        model_of(statements.format("lost"), **data)
    assert model_of(statements.format("predicted_wait"), **data).predicted
    assert model_of(statements.format("lost"), ask=["E(sum(lost, j))"], **data).predicted


@pytest.mark.parametrize("engine", ["grid", "metropolis"])
def test_a_potential_is_summed_over_its_cells(engine):
    fit = fitted(model_of("m ~ Flat()\npotential -(x - m) ** 2 / 2", x__i=[1, 2, 6]), engine)
    assert_mean(fit, (fit.posterior.draws.values["m"] - 3) ** 2, 1 / 3)
    assert fit.roles["observed"] == [] and fit.posterior.log_evidence is None


def test_exact_enumerates_a_potential_or_declines():
    model = model_of("k ~ DiscreteUniform(0, 2)\npotential 1000 + log(k)")
    assert fitted(model, "exact").to_json()["variables"]["k"]["mean"] == pytest.approx(5 / 3)
    with pytest.raises(bc.NotApplicable):
        fitted(model_of("p ~ Beta(1, 1)\ny ~ Bernoulli(p)\npotential p", y=1), "exact")
    with pytest.raises(bc.BadInput, match="cannot be simulated"):
        bc.simulate(model)


def test_to_pymc_has_the_same_density():
    model = table_model(REVENUE + "potential -abs(m)", SALES.iloc[:4])
    state = {"m": np.array([0.7]), "rate": np.array([0.5])}
    ours = LogJoint.of(prepare(model))(state)
    theirs = bc.to_pymc(model).compile_logp(jacobian=False, mode="FAST_COMPILE")(
        {"m": 0.7, "rate_logodds__": 0}
    )
    expected = 4 * np.log(0.5) + stats.norm.logpdf([0.7, np.log(3) - 0.7, np.log(5) - 0.7]).sum() - 0.7
    engine = sum(statement_densities(prepare(model), state).values())
    np.testing.assert_allclose([ours[0], engine[0], theirs], expected)


@pytest.mark.parametrize("word", ["where", "potential", "sd", "columns"])
def test_new_words_are_still_names(word):
    for statements, dims, data in [
        (f"{word} ~ Beta(1, 1)\nq = ({word})\ny ~ Binomial(4, {word})", {}, {"y": 3}),
        (f"q ~ Beta(1, 1)\n{word} [i] ~ Binomial(2, q)", {}, {f"{word}__i": [1, 2]}),
        (f"q ~ Beta(1, 1)\n{word} = 4\ny ~ Binomial({word}, q)", {}, {"y": 3}),
        (f"q ~ Beta(1, 1)\ny[{word}] ~ Binomial({word}, q)", {word: [1, 3]}, {"y": [1, 2]}),
    ]:
        assert form(model_of(statements, dims, **data), "q") == "Beta(4, 2)"
    frame = pd.DataFrame({word: [1, 0], "y": [1, 0]})
    assert (
        form(table_model(f"q ~ Beta(1, 1)\ny[row] ~ Bernoulli(q) where {word}", frame), "q") == "Beta(2, 1)"
    )
