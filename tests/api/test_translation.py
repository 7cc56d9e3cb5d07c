"""`to_pymc`, against PyMC models and densities written directly."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayescheck as bc
from tests.specs import MODELS, model_of


def log_joint(built, **point):
    return built.compile_logp(jacobian=False, mode="FAST_COMPILE")(point)


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_example_has_its_variables_and_a_valid_start(path):
    model = bc.load(path)
    built = bc.to_pymc(model)
    assert set(model.reported) <= set(built.named_vars)
    assert np.isfinite(log_joint(built, **built.initial_point()))


def test_ordinary_sampling_works_and_keeps_the_labels():
    statements = "rate[arm] ~ Beta(1, 1)\nwins[arm] ~ Binomial(n, rate)\ngap = rate['A'] - rate['B']"
    with bc.to_pymc(model_of(statements, {"arm": ["A", "B"]}, n__arm=[10, 20], wins__arm=[7, 4])):
        idata = pm.sample(chains=4, cores=1, random_seed=1, quiet=True)
    assert list(idata["posterior"]["arm"]) == ["A", "B"]
    assert list(idata["constant_data"]["n"]) == [10, 20]
    error = az.mcse(idata, var_names="gap")["gap"].item()
    assert idata["posterior"]["gap"].mean().item() == pytest.approx(8 / 12 - 5 / 22, abs=5 * error)


def test_dims_of_equal_length_pair_by_name():
    y = np.array([[1.0, 2], [3, 5]])
    built = bc.to_pymc(model_of("m[a] ~ Flat()\ny[a, b] ~ Normal(m, s)", y__a__b=y, s__b=[1, 2]))
    m = np.array([0.5, 4])
    assert log_joint(built, m=m) == pytest.approx(stats.norm.logpdf(y, m[:, None], [1, 2]).sum())


def test_counts_above_int32_survive():
    built = bc.to_pymc(model_of("p ~ Beta(1, 1)\ny[i] ~ Binomial(n, p)", n__i=[10**10], y__i=[5 * 10**9]))
    truth = stats.binom.logpmf(5 * 10**9, 10**10, 0.5)
    assert log_joint(built, p_logodds__=0.0) == pytest.approx(truth, abs=1e-3)


def test_rows_are_not_collapsed_and_missing_ones_are_split_off():
    built = bc.to_pymc(model_of("p ~ Beta(1, 1)\ny[i] ~ Bernoulli(p)", y__i=[1, 0] * 100 + [np.nan]))
    assert [rv.name for rv in built.observed_RVs] == ["y_observed"]
    assert (len(built.coords["y_present"]), built.coords["y_missing"]) == (200, (200,))


def test_numeric_labels_are_values_not_positions():
    built = bc.to_pymc(
        model_of(
            "sides ~ Categorical(over=die)\nroll ~ DiscreteUniform(1, sides)", {"die": [4, 6, 12]}, roll=8
        )
    )
    assert built.initial_point()["sides_position"] == 2
    assert log_joint(built, sides_position=2) == pytest.approx(np.log(1 / 3 / 12))


def test_an_impossible_default_start_is_replaced():
    built = bc.to_pymc(model_of("p ~ Beta(1, 1)\ny ~ Binomial(10, p)\nrequire p > 0.9", y=4))
    assert built.initial_point()["p_logodds__"] > np.log(9)


def test_a_truncation_keeps_the_support_of_what_it_truncates():
    built = bc.to_pymc(model_of("low ~ Uniform(0, 0.5)\np ~ Truncated(Beta(1, 1), lower=low)"))
    far_out = log_joint(built, low_interval__=0.0, p_interval__=20.0)
    assert far_out == pytest.approx(np.log(2 / 0.75))


def test_a_start_with_an_invalid_parameter_is_replaced():
    built = bc.to_pymc(bc.parse("model: |\n  s ~ Normal(0, 1)\n  y ~ Normal(0, s)", y=1))
    assert built.initial_point()["s"] > 0
