import arviz as az
import numpy as np
import pytest
from scipy import stats

import bayescheck as bc
from tests.specs import model_of

Y = np.random.default_rng(1).normal(1, 1, 20)
LABELS = [f"r{i}" for i in range(20)]


def normal(sd, y=Y, labels=LABELS):
    return model_of(f"mu ~ Normal(0, 2)\ny[row] ~ Normal(mu, {sd})", {"row": labels}, y=y)


def left_out(sd, y):
    precision = 1 / 4 + (len(y) - 1) / sd**2
    return stats.norm((y.sum() - y) / sd**2 / precision, np.sqrt(sd**2 + 1 / precision)).logpdf(y)


def test_loo_matches_the_closed_form_with_rows_in_any_order_and_one_missing():
    y = np.append(Y[:-1], np.nan)
    result = bc.compare({"wide": normal(3, y), "right": normal(1, y[::-1], LABELS[::-1])}, loo=True, seed=1)
    table, gaps = result.to_frame(), left_out(3, Y[:-1]) - left_out(1, Y[:-1])
    # The summed log likelihoods vary by about 1 from draw to draw, which makes an error of 0.01.
    assert table.loc["right", "elpd"] == pytest.approx(left_out(1, Y[:-1]).sum(), abs=0.05)
    assert table.loc["wide", "dse"] == pytest.approx(np.sqrt(19 * gaps.var()), abs=0.05)
    assert (result.best, list(result.pareto_k["right"])) == ("right", [f"y[{x}]" for x in LABELS[:-1]])


def test_a_high_pareto_k_makes_the_result_unreliable():
    model = model_of("mu[row] ~ Normal(0, 10)\ny[row] ~ Normal(mu, 1)", y__row=Y)
    with pytest.warns(bc.UnreliableWarning, match="Pareto k is above 0.7 for y"):
        assert "UNRELIABLE" in repr(bc.compare([model], loo=True, seed=1))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("dim", ["group", "sample", "label"])
def test_arviz_takes_every_group_whatever_a_dim_is_called(dim):
    model = model_of(f"p[{dim}] ~ Beta(2, 5)\nk[{dim}] ~ Binomial(9, p)", {dim: ["a", "b"]}, k=[1, 8])
    idata = bc.fit(model, ess=400, seed=1, groups=["prior", "log_prior", "log_likelihood"])
    np.testing.assert_allclose(idata["log_prior"]["p"], stats.beta(2, 5).logpdf(idata["posterior"]["p"]))
    assert az.psense(idata)["p"].values[1] > 0.05
    assert list(az.summary(idata).index) == ["p[a]", "p[b]"]
    assert az.extract(idata).shape == (2, 400)
    assert dim not in idata["prior"].dims
    assert bc.check(model, against=idata, tolerance=0.5, seed=2).verdict == "agree"


def test_a_partly_observed_vector_is_one_observation():
    y = np.column_stack([Y, Y[::-1]])
    y[0, 1] = y[1, 0] = y[1, 1] = np.nan
    model = bc.parse(
        "dims: {k: [a, b], k2: k}\nmodel: |\n  mu ~ Normal(0, 2)\n  y[row, k] ~ MvNormal(mu, k == k2)", y=y
    )
    elpd = 0
    for row in (0, *range(2, 20)):
        own, rest = y[row][~np.isnan(y[row])], np.delete(y, row, 0)
        precision = 1 / 4 + np.isfinite(rest).sum()
        elpd += stats.multivariate_normal(cov=np.eye(len(own)) + 1 / precision).logpdf(
            own - np.nansum(rest) / precision
        )
    (score,) = bc.compare({"pairs": model}, loo=True, seed=1).scores.values()
    assert (score["observations"], score["elpd"]) == (19, pytest.approx(elpd, abs=0.05))


def test_an_observation_that_no_unknown_bears_on_scores_its_own_density():
    model = model_of("mu ~ Normal(0, 2)\ny[row] ~ Normal(mu, 1)\nfirst ~ Normal(0, 1)", y=Y, first=2)
    (score,) = bc.compare({"both": model}, loo=True, seed=1).scores.values()
    assert score["reliable"]
    assert score["elpd"] == pytest.approx(left_out(1, Y).sum() + stats.norm.logpdf(2), abs=0.05)


def test_loo_declines_a_likelihood_of_two_values():
    model = model_of("good ~ Bernoulli(0.5)\ny[row] ~ Bernoulli(0.8 if good else 0.4)", y=[1, 1, 0, 1])
    with pytest.raises(bc.NotApplicable, match="by their evidence"):
        bc.compare([model], loo=True, seed=1)


def test_a_potential_is_part_of_the_prior_unless_it_reads_an_observation():
    text = "mu ~ Flat()\ny[row] ~ Normal(mu, 1)\npotential "
    models = {"potential": model_of(text + "-mu ** 2 / 8", {"row": LABELS}, y=Y), "prior": normal(1)}
    elpd = bc.compare(models, loo=True, seed=1).to_frame()["elpd"]
    assert elpd.tolist() == pytest.approx([left_out(1, Y).sum()] * 2, abs=0.05)
    with pytest.raises(bc.BadInput, match="holds the observed `y`"):
        bc.compare([model_of(text + "-(y - mu) ** 2", y=Y)], loo=True)
