import tracemalloc

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from bayescheck.model.preparation import prepare
from bayescheck.results.completion import complete, too_large_to_keep
from bayescheck.results.draws import Draws
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import Posterior, Settings
from tests.specs import fitted, model_of


def test_a_fractional_label_is_spelt_one_way_and_gets_its_probability():
    model = model_of("rate[dose] ~ Beta([2, 1], 1)\nbest = argmax(rate, dose)", {"dose": [10, 2.5]})
    variables = fitted(model, "metropolis").to_json()["variables"]
    assert list(variables) == ["rate[10]", "rate[2.5]", "best"]
    error = 5 * (2 / 9 / 10_000) ** 0.5
    assert variables["best"]["probs"] == pytest.approx({"10": 2 / 3, "2.5": 1 / 3}, abs=error)


@pytest.mark.parametrize("length", [9, 500])
def test_the_error_of_chains_is_that_of_arviz_at_any_scale(length):
    noise = np.random.default_rng(0).normal(size=(4, length))
    chains = np.array([lfilter([1], [1, -rho], noise) for rho in (-0.6, 0, 0.9, 1)])
    draws, truth = Draws({}, 4 * length, "chains"), array_stats.mcse(chains, method="mean")
    for scale in (1, 1e-60):
        errors = draws.standard_error(scale * chains.reshape(4, -1))
        np.testing.assert_allclose(errors, scale * truth, rtol=1e-4)


@pytest.mark.parametrize("prior", ["Normal(0, 1)", "Poisson(9)"])
def test_figures_make_no_copy_of_the_draws(prior):
    model, rng = model_of(f"x[g] ~ {prior}\ny[g] ~ Normal(x, 1)", y__g=[1] * 200), np.random.default_rng(0)
    x, prepared = np.tile(rng.integers(20, size=20_000).astype(float), (200, 1)), prepare(model)
    tracemalloc.start()
    posterior = complete(prepared, Posterior("any", Draws({"x": x}, 20_000)), rng)
    columns = Fit(model, prepared, posterior, Settings()).figures["x"].columns
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 2
    np.testing.assert_allclose(columns["sd"], x[0].std())


def test_labels_may_outnumber_the_draws():
    dims = {"k": [f"label {k}" for k in range(300)], "g": "1..8"}
    model = model_of("x[g, k] ~ Normal(0, 1)\nbest[g] = argmax(x, k)", dims)
    probabilities = fitted(model, "exact", ess=100).figures["best"].probabilities
    np.testing.assert_allclose(probabilities.sum(axis=1), np.ones(8))


def test_constant_cells_have_no_error():
    statements = """
        R[k, k2] ~ LKJCorr(2)
        s[k] ~ HalfNormal(1)
        ratio[k] = s / s["a"]
        fixed[k] = s if k == "a" else 0.1
        factor[k, k2] = cholesky(R, k)
        seldom[k] = 1 + (s > 9)
    """
    fit = fitted(model_of(statements, {"k": ["a", "b"], "k2": "k"}), "metropolis", ess=400)
    cells = fit.to_json()["variables"]
    for key, value in {"R[b,b]": 1, "ratio[a]": 1, "fixed[b]": 0.1, "factor[a,b]": 0}.items():
        assert (cells[key]["mean"], cells[key]["sd"], cells[key]["mcse"]) == (value, 0, 0)
    assert all(cells[key]["mcse"] > 0 for key in ("R[a,b]", "fixed[a]", "seldom[a]"))


def test_derived_plates_share_one_limit():
    plates = "".join(f"\nd{at}[row] = m + {at} * row" for at in range(7))
    model = prepare(model_of(f"m ~ Normal(0, 1){plates}\nlast = 2 * m", {"row": "1..1000"}))
    left_out = too_large_to_keep(model, 20_000)
    assert list(left_out) == ["d4", "d5", "d6"]
    assert not too_large_to_keep(model, min(left_out.values()))


def test_a_question_about_a_large_plate_of_predictions_does_not_hold_their_draws():
    statements = "p ~ Beta(1, 1)\nhit[row] ~ Bernoulli(p)"
    model = prepare(model_of(statements, {"row": "1..4000"}, ["E(sum(hit, row))"]))
    rng, count = np.random.default_rng(0), 6_000
    p = rng.random(count)
    tracemalloc.start()
    posterior = complete(model, Posterior("any", Draws({"p": p}, count)), rng)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4000 * count * 8 * 0.75
    assert posterior.answers["E(sum(hit, row))"].value == pytest.approx(4000 * p.mean(), abs=1)
