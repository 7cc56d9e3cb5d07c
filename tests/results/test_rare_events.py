"""Events that few draws or none would show get their right figure, or none and a reason."""

import numpy as np
import pytest
from scipy import special, stats

import bayescheck as bc
from bayescheck.report.terminal import as_text, show_fit
from bayescheck.results.precision import pareto_k
from bayescheck.results.tree import to_tree
from tests.specs import fitted, model_of

# p is Beta(2, 200_000) a posteriori, with mean P; m is Normal(0, 1).
RARE = "p ~ Beta(2, 199_000)\ny ~ Binomial(1000, p)\n"
P = 2 / 200_002
NORMAL = "m ~ Normal(0, 2 ** 0.5)\ny ~ Normal(m, 2 ** 0.5)\n"
UNITS = {"unit": list(range(6)), "many": list(range(100)), "kind": ["fine", "worn", "broken"]}


def waited(time):
    """The chance of an exponential wait below `time`, from the moment generating function of p."""
    return 1 - special.hyp1f1(2, 200_002, -time)


def summary_of(statements, *ask, engine="metropolis"):
    dims = {name: labels for name, labels in UNITS.items() if name in statements}
    return fitted(model_of(statements, dims, ask, y=0), engine).to_json()


def assert_right(entry, truth, within=0.05):
    value = entry.get("value", entry.get("mean"))
    assert 0 < entry["mcse"] < within * truth
    assert value == pytest.approx(truth, abs=5 * entry["mcse"])


@pytest.mark.parametrize(
    ("statements", "question", "truth"),
    [
        ("ill ~ Bernoulli(p)\nsign ~ Bernoulli(0.9 if ill else 0.01)", "P(sign, given=ill)", 0.9),
        (
            "ill ~ Bernoulli(p)\nsign ~ Bernoulli(0.9 if ill else 0.01)",
            "P(ill, given=sign)",
            0.9 * P / (0.9 * P + 0.01 * (1 - P)),
        ),
        ("fail ~ Bernoulli(p)\nsize ~ Gamma(4, 2)", "E(1e9 * fail * size + size)", 2e9 * P + 2),
        ("fail ~ Bernoulli(p)\ncost ~ Normal(1e9 * fail, 1)", "E(cost)", 1e9 * P),
        ("fail[many] ~ Bernoulli(p)", "E(sum(fail, many))", 100 * P),
        ("fail[unit] ~ Bernoulli(p)", "P(sum(fail, unit) > 0)", stats.betabinom(6, 2, 2e5).sf(0)),
        ("n ~ Binomial(10, p)", "P(n == 2)", stats.betabinom(10, 2, 2e5).pmf(2)),
        ("n ~ Binomial(500, p)", "P(n >= 2)", stats.betabinom(500, 2, 2e5).sf(1)),
        ("n ~ Poisson(p)", "E(1e6 * n)", 1e6 * P),
        ("n ~ Poisson(p)", "P(n > 0)", P),
        ("wait ~ Exponential(p)", "P(wait < 1)", P),
        ("wait ~ Exponential(p)", "P(wait < 1, given=wait < 4)", waited(1) / waited(4)),
        ("wait ~ Exponential(p)\nhurt ~ Bernoulli(0.5 if wait < 1 else 0)", "P(hurt)", P / 2),
    ],
)
def test_predictions_are_summed_out(statements, question, truth):
    assert_right(summary_of(RARE + statements, question)["answers"][question], truth)


@pytest.mark.parametrize("engine", ["grid", "metropolis"])
def test_a_rare_loss_has_its_mean_sd_and_probabilities(engine):
    statements = "p ~ Uniform(0, 2e-5)\ny ~ Bernoulli(p)\nfail ~ Bernoulli(p)\nloss = 1e9 * fail"
    loss = summary_of(statements, engine=engine)["variables"]["loss"]
    assert_right(loss, 1e4)
    assert loss["sd"] == pytest.approx(1e9 * 1e-5**0.5, rel=0.03)
    assert loss["probs"]["1000000000"] == pytest.approx(1e-5, abs=5 * loss["probs_mcse"]["1000000000"])


def test_each_cell_of_a_plate_and_each_label_is_summed():
    statements = "fail[many] ~ Bernoulli(p)\nstate ~ Categorical([0.7, 0.3 - p, p], over=kind)"
    variables = summary_of(RARE + statements)["variables"]
    assert_right(variables["fail[99]"], P)
    state = variables["state"]
    assert_right({"mean": state["probs"]["broken"], "mcse": state["probs_mcse"]["broken"]}, P)


def test_a_threshold_on_a_prediction_uses_its_distribution_function():
    answers = summary_of(NORMAL + "next ~ Normal(m, 10)", "P(next > 50)")["answers"]
    assert_right(answers["P(next > 50)"], stats.norm.sf(50 / 101**0.5))


def test_what_the_draws_did_not_reach_is_withheld_with_the_reason_everywhere():
    ask = ["P(m > 5)", "E(m, given=m > 3.5)", "E(m + 1e9 * (m > 5))", "E(max(m - 5, 0))", "P(m < 5)"]
    fit = fitted(model_of(NORMAL, ask=ask, y=0), "metropolis")
    *withheld, sure = fit.to_json()["answers"].values()
    assert [answer["value"] for answer in withheld] == [None] * 4
    assert stats.norm.sf(5) < withheld[0]["at_most"] < 1e-3
    assert sure["value"] == 1
    assert stats.norm.sf(5) < sure["mcse"] < 1e-3
    text, saved = " ".join(as_text(show_fit(fit)).split()), bc.summary(to_tree(fit))
    assert f"< {withheld[0]['at_most']:.2g}" in text
    for question, answer in zip(ask, withheld, strict=False):
        assert "effective draws" in answer["reason"]
        assert answer["reason"] in text
        assert saved.reason[question] == answer["reason"]


@pytest.mark.parametrize(
    "statements",
    [
        NORMAL + "cost ~ Normal(1 + 1e9 * (m > 5), 1)",
        "y ~ Normal(0, 1)\nfail[many] ~ Bernoulli(1e-8)\ncost ~ Normal(1 + 1e9 * max(fail, many), 1)",
    ],
)
def test_noise_does_not_hide_a_costly_event_that_no_draw_shows(statements):
    summary = summary_of(statements, "E(cost)")
    assert summary["answers"]["E(cost)"]["value"] is None
    assert summary["variables"]["cost"]["mean"] is None


def test_a_probability_that_rests_on_the_extreme_draws_is_withheld():
    (answer,) = summary_of(NORMAL + "next ~ Normal(m, 0.3)", "P(next > 7)")["answers"].values()
    assert answer["value"] is None


@pytest.mark.parametrize("k", [0.2, 0.6, 1.2])
def test_pareto_k_recovers_the_shape(k):
    sizes = stats.genpareto(k).rvs(40_000, random_state=np.random.default_rng(0))
    assert pareto_k(sizes) == pytest.approx(k, abs=4 * (1 + k) / 600**0.5)


@pytest.mark.parametrize("engine", ["exact", "metropolis"])
def test_a_cell_that_cancels_is_zero_and_no_rare_event(engine):
    statements = """
        rate[arm] ~ Beta(1, 1)
        y[arm] ~ Binomial(1000, rate)
        lift[arm] = rate / rate["old"] - 1
        loss[arm] = max(rate, arm) - rate
        buys[arm] ~ Bernoulli(rate)
        gain[arm] = buys - buys["old"]
    """
    table = bc.summary(
        to_tree(fitted(model_of(statements, {"arm": ["old", "new"]}, y__arm=[10, 200]), engine))
    )
    assert (table.loc[["lift[old]", "gain[old]"], ["mean", "sd"]] == 0).all(axis=None)
    assert np.isnan(table.loc["loss[new]", "mean"])


def test_a_recursion_reads_each_step_of_a_prediction_apart():
    statements = """
        p ~ Beta(30, 70)
        x[t] ~ Bernoulli(p)
        total[t] = (0.001 * t + abs(total[t - 1]) if t > 1 else 0) + x
        twice[t] = total > 1.5
    """
    found = fitted(model_of(statements, {"t": [1, 2, 3]}), "exact").to_json()["variables"]
    assert_right(found["twice[3]"], stats.betabinom(3, 30, 70).sf(1))


def test_a_vector_reads_each_cell_of_a_rare_prediction_apart():
    statements = """
        p ~ Beta(1, 999)
        z[k] ~ Bernoulli(p)
        share[k] ~ Dirichlet(1000 + 1e6 * z)
        most[k] = share > 0.9
    """
    found = fitted(model_of(statements, {"k": [1, 2]}), "exact").to_json()["variables"]
    assert_right(found["most[1]"], stats.betabinom(2, 1, 999).pmf(1) / 2)
