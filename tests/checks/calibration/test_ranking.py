import numpy as np
import pytest
from scipy import stats

import bayescheck as bc
from studies.calibration import MODEL, Chain, short_runs

COIN = bc.load("models/coin.yaml")
NORMAL = bc.parse(MODEL)
PAIR = bc.parse("data: {y: 0}\nmodel: |\n  a ~ Normal(0, 1)\n  b ~ Normal(0, 1)\n  y ~ Normal(a + b, 0.1)")


def faults(result):
    return {record["quantity"]: record["fault"] for record in result.records() if record["off"]}


def test_a_right_sampler_fails_no_more_often_than_alpha():
    result = bc.calibrate(NORMAL, Chain(), datasets=1200, alpha=0.2, seed=1)
    failures = sum(run.verdict == "disagree" for run in short_runs(result, 20))
    assert 0 < failures <= stats.binom.isf(1e-3, 60, 0.2)
    assert all(stats.kstest(ranks, "uniform").pvalue > 1e-3 for ranks in result.ranks)


def test_a_sampler_that_returns_the_prior_is_caught_by_the_log_likelihood_alone():
    result = bc.calibrate(COIN, lambda data, rng: {"theta": rng.random(200)}, datasets=100, seed=1)
    assert result.verdict == "disagree"
    assert faults(result) == {"log likelihood": "fits the data too loosely"}


@pytest.mark.parametrize(
    ("mistake", "fault"),
    [
        ({"shift": 0.6}, "too high"),
        ({"shift": -5}, "too low"),
        ({"scale": 0.5}, "too narrow"),
        ({"scale": 2}, "too wide"),
    ],
)
def test_wrong_samplers_are_caught_and_the_fault_is_named(mistake, fault):
    result = bc.calibrate(NORMAL, Chain(**mistake), datasets=150, seed=1)
    assert result.verdict == "disagree"
    assert faults(result)["mu"] == fault


def test_right_marginals_with_a_wrong_joint_are_caught():
    def independent(data, rng):
        return {name: rng.normal(data["y"] / 2.01, (1 - 1 / 2.01) ** 0.5, 200) for name in "ab"}

    assert set(faults(bc.calibrate(PAIR, independent, datasets=100, seed=1))) == {"log likelihood"}


def test_without_every_unknown_a_pass_is_inconclusive():
    result = bc.calibrate(PAIR, lambda data, rng: {"a": rng.normal(size=200)}, datasets=100, seed=1)
    assert result.verdict == "inconclusive"
    assert "`b`" in result.doubts[0]


def test_autocorrelation_is_thinned_away():
    sampler = Chain(autocorrelation=0.9, draws=1000)
    assert bc.calibrate(NORMAL, sampler, datasets=200, seed=1).verdict == "agree"


def test_a_right_but_sticky_chain_is_not_blamed():
    result = bc.calibrate(NORMAL, Chain(autocorrelation=0.999), datasets=100, seed=1)
    assert result.verdict == "inconclusive"
    assert "longer" in result.doubts[0]


def test_a_chain_that_never_moves_is_caught():
    result = bc.calibrate(NORMAL, lambda data, rng: {"mu": np.full(200, data["y"] / 2)}, datasets=100, seed=1)
    assert faults(result)["mu"] == "too narrow"


def test_ties_are_broken_fairly_and_a_wrong_urn_sampler_is_still_caught():
    def urn(power):
        def sampler(data, rng):
            odds = 2.0 ** (power * (data["draws"] - 2 * data["red"]))
            return {"picked": np.where(rng.random(200) < odds / (1 + odds), "A", "B")}

        return bc.calibrate(bc.load("models/two_urns.yaml"), sampler, datasets=300, seed=1)

    assert urn(1).verdict == "agree"
    assert urn(0.1).verdict == "disagree"


@pytest.mark.parametrize("engine", ["exact", "metropolis"])
def test_engines_are_calibrated_with_require_and_missing_cells(engine):
    text = "model: |\n  p ~ Beta(2, 2)\n  y[row] ~ Binomial(3, p)\n  odds = p / (1 - p)"
    model = bc.parse(text + "\n  require p > 0.3" * (engine == "metropolis"), y=[1, None, 2])
    result = bc.calibrate(model, engine, datasets=100, ess=200, seed=1)
    assert result.quantities == ("p", "y[1]", "odds", "log likelihood")
    assert (result.verdict, result.sampler) == ("agree", engine)


def test_the_function_gets_the_data_as_typed():
    seen = []

    def sampler(data, rng):
        seen.append(data)
        return {"typical": rng.random(100)}

    bc.calibrate(bc.load("models/clinics.yaml"), sampler, datasets=2, seed=1)
    assert seen[0]["clinic"][0] == "North"
    assert seen[0]["patients"][0] == 212
    assert seen[0]["readmitted"].dtype.kind == "i"
    assert (seen[0]["readmitted"] != seen[1]["readmitted"]).any()


def test_a_seed_gives_the_same_ranks_however_the_work_is_split():
    alone, shared = (bc.calibrate(COIN, datasets=17, seed=1, jobs=jobs).ranks for jobs in (1, 2))
    np.testing.assert_array_equal(alone, shared)


def test_too_few_data_sets_never_agree():
    assert bc.calibrate(NORMAL, Chain(), datasets=20, seed=1).verdict == "inconclusive"


def test_data_sets_with_nan_draws_are_left_out_and_counted():
    def fragile(data, rng):
        return Chain(shift=np.nan if data["y"] > 1 else 0)(data, rng)

    result = bc.calibrate(NORMAL, fragile, datasets=100, seed=1)
    assert result.verdict == "inconclusive"
    assert set(result.left_out.values()) == {"Some draws of `mu` are NaN."}
    assert result.size + len(result.left_out) == 100


def test_an_engine_that_declines_says_so():
    model = bc.parse("data: {y: 0}\nmodel: |\n  mu ~ Cauchy(0, 1)\n  y ~ StudentT(3, mu, sigma=1)")
    with pytest.raises(bc.NotApplicable, match="mu"):
        bc.calibrate(model, "exact", datasets=10)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (NORMAL, {"sampler": lambda data, rng: data["x"]}, "on data set 1, .*KeyError"),
        (NORMAL, {"sampler": lambda data, rng: {"m": rng.random(100)}}, "none of the variables"),
        (NORMAL, {"sampler": lambda data, rng: None}, "cannot be used"),
        (NORMAL, {"sampler": "metroplis"}, "Did you mean `metropolis`"),
        (NORMAL, {"datasets": 0}, "whole number"),
        (NORMAL, {"alpha": 5}, "alpha"),
        (NORMAL.with_data(y=None), {}, "nothing is observed"),
        (bc.parse("data: {y: 0}\nmodel: y ~ Normal(0, 1)"), {}, "no unknown"),
        (bc.parse("data: {y: 0}\nmodel: |\n  m ~ Flat()\n  y ~ Normal(m, 1)"), {}, "improper"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(bc.BadInput, match=message):
        bc.calibrate(model, **options)
