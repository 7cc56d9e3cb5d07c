import math

import numpy as np
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.workflow.comparing import Evidence, ModelComparison


def euro(*statements, spins=250, heads=140):
    lines = "\n  ".join(statements)
    return bc.parse(f"data: {{spins: {spins}, heads: {heads}}}\nmodel: |\n  {lines}")


def uniform(**data):
    return euro("theta ~ Beta(1, 1)", "heads ~ Binomial(spins, theta)", **data)


FAIR, UNIFORM = euro("heads ~ Binomial(spins, 0.5)"), uniform()


@pytest.mark.parametrize("engine", ["auto", "exact", "metropolis"])
def test_the_belgian_euro(engine):
    """MacKay, Information Theory, Inference, and Learning Algorithms, exercise 3.15."""
    result = bc.compare({"uniform": UNIFORM, "fair": FAIR}, engine=engine, seed=1)
    log_factor, error = result.log_bayes_factor("fair", "uniform")
    assert log_factor == pytest.approx(math.log(2.09765), abs=5 * error + 3e-6)
    assert error < 0.1 and (error > 0) == (engine == "metropolis")
    assert result.best == "fair"


def test_prior_weights_scale_the_odds():
    result = bc.compare([FAIR, UNIFORM], prior=[1, 3])
    assert result.probabilities["model 1"] == pytest.approx(2.09765 / 5.09765, rel=1e-5)
    assert result.to_frame()["prior"].tolist() == [0.25, 0.75]


def test_the_error_of_a_probability_matches_its_spread():
    logs, errors = np.array([-3.0, -3.5, -4.0]), np.array([0.02, 0.05, 0])
    evidence = {
        name: Evidence("", "metropolis", *pair) for name, *pair in zip("abc", logs, errors, strict=True)
    }
    frame = ModelComparison(evidence, dict.fromkeys("abc", 1 / 3), 0).to_frame()
    weights = np.exp(np.random.default_rng(0).normal(logs, errors, (20_000, 3)))
    spread = (weights / weights.sum(axis=1, keepdims=True)).std(axis=0)
    np.testing.assert_allclose(frame["probability_error"], spread, rtol=5 / 40_000**0.5)


def test_a_model_that_rules_the_data_out_gets_probability_zero():
    two_faced = euro("side ~ Bernoulli(0.5)", "heads ~ Binomial(spins, side)")
    result = bc.compare({"two-faced": two_faced, "fair": FAIR})
    assert result.probabilities == {"two-faced": 0, "fair": 1}
    assert result.to_json()["models"]["two-faced"]["log_evidence"] is None
    assert "possible only under fair" in repr(result)


def test_a_factor_beyond_floating_point_is_still_shown():
    data = {"spins": 100_000, "heads": 90_000}
    assert "10^1598" in repr(bc.compare([uniform(**data), euro("heads ~ Binomial(spins, 0.5)", **data)]))


def test_labels_are_compared_not_their_positions():
    def ball(labels, p, seen="red"):
        return bc.parse(f"dims: {{c: {labels}}}\ndata: {{b: {seen}}}\nmodel: b ~ Categorical({p}, over=c)")

    first = ball("[red, blue]", "[0.6, 0.4]")
    result = bc.compare({"a": first, "b": ball("[blue, red]", "[0.8, 0.2]")})
    assert result.bayes_factor("a", "b") == pytest.approx(3)
    with pytest.raises(bc.BadInput, match="different values"):
        bc.compare([first, ball("[blue, red]", "[0.8, 0.2]", seen="blue")])


def test_cells_are_matched_by_label():
    def counts(labels, values):
        return bc.parse(f"dims: {{site: {labels}}}\ndata: {{y: {values}}}\nmodel: y[site] ~ Poisson(2)")

    assert bc.compare([counts("[a, b]", [1, 4]), counts("[b, a]", [4, 1])]).probabilities["model 1"] == 0.5
    with pytest.raises(bc.BadInput, match="different values"):
        bc.compare([counts("[a, b]", [1, 4]), counts("[b, a]", [1, 4])])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (uniform(heads=141), "`heads` has different values"),
        (uniform(spins=300), "different `n`"),
        (UNIFORM.with_data(heads=None), "observes nothing"),
        (euro("heads ~ Normal(spins / 2, 8)"), "discrete or continuous"),
        (euro("a ~ Flat()", "heads ~ Binomial(spins, logit_p=a)"), "`a` has an improper"),
    ],
)
def test_models_that_cannot_be_compared_are_refused(other, message):
    with pytest.raises(bc.BadInput, match=message):
        bc.compare([FAIR, other])


@pytest.mark.parametrize("prior", [[1], [1, 0], [1, math.nan]])
def test_bad_prior_weights_are_refused(prior):
    with pytest.raises(bc.BadInput, match="positive number for each"):
        bc.compare([FAIR, UNIFORM], prior=prior)


def test_a_density_of_shares_is_not_weighed_against_one_of_free_cells():
    with pytest.raises(bc.BadInput, match="number of free values"):
        bc.compare(
            [bc.parse(f"model: y[k] ~ {each}", y=[0.2, 0.8]) for each in ("Dirichlet([1, 1])", "Beta(1, 1)")]
        )


def test_series_that_start_at_different_steps_are_refused():
    specs = [f"model: y[t] ~ Normal(y[t - {lag}], 1) where t >= {lag}" for lag in (1, 2)]
    with pytest.raises(bc.BadInput, match="outside its `where`, in different cells"):
        bc.compare([bc.parse(spec, y=[1, 2, 4]) for spec in specs])


def amounts(distribution):
    return bc.parse(f'data: {{"y[row]": [0, 0.5, 3, null]}}\nmodel: y[row] ~ {distribution}')


@pytest.mark.parametrize(
    "other",
    ["HurdleLogNormal(0.5)", "Censored(Normal(), upper=3)", "Censored(Normal(), right=row == 1)"],
)
def test_a_probability_is_not_weighed_against_a_density(other):
    with pytest.raises(bc.BadInput, match="point mass, in different cells"):
        bc.compare([amounts("Normal()"), amounts(other)])


def test_point_masses_of_different_kinds_compare_in_the_same_cells():
    models = {"tobit": amounts("Censored(Normal(), lower=0)"), "hurdle": amounts("HurdleLogNormal(0.5)")}
    y = np.array([0.5, 3])
    factor = np.prod(stats.norm.pdf(y) / (0.5 * stats.lognorm(1).pdf(y)))
    assert bc.compare(models, ess=100).bayes_factor("tobit", "hurdle") == pytest.approx(factor)
