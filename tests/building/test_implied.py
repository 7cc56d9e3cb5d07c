"""Where the prior can make a parameter invalid, the model gets the `require` that this implies."""

import json
import math

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

import bayescheck as bc
from bayescheck.cli import app
from bayescheck.engines import solve
from bayescheck.model.preparation import prepare
from bayescheck.results.posterior import Settings

SUM = "a ~ Beta(1, 1); b ~ Beta(1, 1); y ~ Binomial(10, a + b)"
LINE = "a ~ Normal(2, 1); b ~ Normal(0, 1); y[row] ~ Poisson(a + b * x)"
Phi = stats.norm.cdf


def text(statements, data="y: 1"):
    lines = "".join(f"  {line.strip()}\n" for line in statements.split(";"))
    return f"dims: {{k: [u, v, w]}}\ndata: {{{data}}}\nmodel: |\n{lines}"


def model(statements, data="y: 1"):
    return bc.parse(text(statements, data))


def rows(x, y):
    return model(LINE, f'"x[row]": {x}, "y[row]": {y}')


@pytest.mark.parametrize(
    ("statements", "condition", "share"),
    [
        (SUM, "a + b <= 1", 0.5),
        (f"{SUM}; require a > 0.5", "a + b <= 1", 0.75),
        ("s ~ Normal(1, 1); y ~ Normal(0, s)", "s > 0", Phi(-1)),
        ("s ~ Normal(1e-15, 1e-15); y ~ Normal(0, tau=s)", "s > 0", Phi(-1)),
        ("s ~ Normal(1, 1); m ~ Normal(0, s); y ~ Normal(m, 1)", "s > 0", Phi(-1)),
        ("s ~ Normal(1, 1); y ~ Normal(0, sqrt(s))", "s >= 0", Phi(-1)),
        ("s ~ Normal(1, 1); y ~ Normal(log(s), 1)", "s >= 0", Phi(-1)),
        ("s ~ Normal(1, 1); y ~ Normal(0, max(s, 0))", "max(s, 0) > 0", Phi(-1)),
        ("s[k] ~ Normal(1, 1); r[k] = s ** 0.5; y ~ Normal(r['v'], 1)", 's["v"] >= 0', Phi(-1)),
        ("n ~ DiscreteUniform(0, 9); p = n / 5; y ~ Bernoulli(p)", "p <= 1", 0.4),
        ("n ~ DiscreteUniform(0, 9); y ~ Normal(0, n)", "n > 0", 0.1),
        ("n ~ DiscreteUniform(0, 9); y ~ Poisson(1 / n)", "abs(1 / n) < inf", 0.1),
        ("a ~ Normal(0, 1); b ~ Normal(0, 1); y ~ Uniform(a, b)", "a < b", 0.5),
        ("a ~ Normal(0, 1); b ~ Normal(0, 1); y ~ Truncated(Normal(0, 1), a, b)", "a < b", 0.5),
        (
            "m ~ Beta(1, 1); s ~ Uniform(0, 0.5); p ~ Beta(mu=m, sigma=s); y ~ Bernoulli(p)",
            "m * (m * (1 - m) / s ** 2 - 1) > 0",
            1 - math.pi / 4,
        ),
    ],
)
def test_the_line_and_its_share(statements, condition, share):
    (line,) = (line for line in model(statements).requirements if line.needed_by)
    assert line.text == f"require {condition}"
    assert line.share_removed == pytest.approx(share, abs=5 * math.sqrt(0.25 / 50_000))
    assert model(f"{statements}; {line.text}").notes == ()


@pytest.mark.parametrize(
    "statements",
    [
        "s ~ Normal(5, 1); y ~ Normal(0, s)",
        "n ~ Binomial(6, 0.1); y ~ Bernoulli(n / 5)",
        "n ~ Poisson(15); y ~ Normal(0, n)",
        "a ~ Beta(1, 1); b ~ Uniform(0, 0.00001); y ~ Bernoulli(a + b)",
    ],
)
def test_a_cut_of_about_one_in_a_million_is_found(statements):
    (note,) = model(statements).notes
    assert "removes under 0.1% of the prior" in note


@pytest.mark.parametrize("prior", ["Beta(1, 1)", "Beta(0.01, 0.01)"])
@pytest.mark.parametrize(
    "statements",
    [
        "y ~ Bernoulli(p * q + (1 - p) * (1 - q))",
        "n ~ DiscreteUniform(1, 3000); y ~ Geometric(1 - (1 - p) ** n)",
        "y ~ Categorical([p * q, p * (1 - q), 1 - p * q - p * (1 - q)])",
        "w[k] ~ Gamma(0.001, 0.001); z ~ Categorical(w / sum(w, k)); y ~ Bernoulli(p if z == 'u' else q)",
        "w[k] ~ Dirichlet(0.01); y ~ Bernoulli(1 - w['u'] - w['v'])",
        "r ~ Uniform(0, 1 - p); y ~ Bernoulli(p + r)",
        "require p + q < 1; y ~ Bernoulli(p + q)",
        "a ~ Normal(0, 1000); n ~ Bernoulli(p); y ~ Normal(0, exp(a * n))",
        "a ~ Normal(1, 1); y ~ Normal(0, sqrt(a) if a > 0 else 1)",
        "N ~ DiscreteUniform(1, 100); y ~ HyperGeometric(N, 10, 5)",
        "y ~ Bernoulli(p); prediction ~ Bernoulli(p + q)",
    ],
)
def test_what_is_always_valid_implies_nothing(prior, statements):
    assert model(f"p ~ {prior}; q ~ {prior}; {statements}").notes == ()


def test_a_parameter_that_the_data_makes_valid_implies_nothing():
    assert model("n ~ Poisson(3); s ~ HalfNormal(1); y ~ Normal(0, s / sqrt(n))", "n: 5, y: 2").notes == ()
    removal = "N ~ DiscreteUniform(1, 100); first ~ Binomial(N, 0.5); y ~ Binomial(N - first, 0.5)"
    assert model(removal, "first: 5, y: 2").notes == ()


@pytest.mark.parametrize("engine", ["grid", "metropolis"])
def test_the_evidence_is_that_of_the_renormalised_prior(engine):
    posterior = solve(model(SUM, "y: 7"), engine, Settings(seed=1, ess=2000)).posterior
    assert posterior.log_evidence == pytest.approx(math.log(4 / 33), abs=5 * posterior.evidence_error)
    assert "`require a + b <= 1` is implied" in posterior.notes[0]
    assert "about 50%" in posterior.notes[0]


def test_equal_models_have_a_bayes_factor_of_one(tmp_path):
    paths = [tmp_path / "cut.yaml", tmp_path / "whole.yaml"]
    for path, most in zip(paths, (11, 5), strict=True):
        path.write_text(text(f"n ~ DiscreteUniform(0, {most}); y ~ Bernoulli(n / 5)"))
    result = CliRunner().invoke(app, ["compare", *map(str, paths), "--json"])
    summary = json.loads(result.stdout)
    assert summary["bayes_factors"]["cut"]["whole"] == pytest.approx(1)
    assert summary["notes"][0].startswith("cut: `require n / 5 <= 1` is implied")
    assert "is implied" in CliRunner().invoke(app, ["compare", *map(str, paths)]).stdout


def test_a_missing_cell_does_not_restrict_the_prior():
    (line,) = rows([-1, 20], "[1, NA]").requirements
    assert line.share_removed == pytest.approx(Phi(-2 / math.sqrt(2)), abs=0.005)


def test_a_prediction_with_invalid_parameters_is_refused():
    cut = model("n ~ DiscreteUniform(0, 9); y ~ Bernoulli(n / 10); later ~ Bernoulli(n / 5)")
    with pytest.raises(bc.BadInput, match="`later` can get parameters"):
        solve(cut, "auto", Settings(seed=1))


def test_one_row_in_many_is_found_and_equal_rows_are_tested_once():
    x = np.zeros(20_000)
    x[12_345] = 20
    many = rows([0], [1]).with_data(x=x, y=np.ones(len(x)))
    assert many.requirements[0].share_removed > Phi(-2 / math.hypot(1, 20)) - 0.01
    assert [len(dim) for dim in prepare(many).requirements[0].condition.dims] == [2]


@pytest.mark.parametrize("data", ["y: 7", ""])
def test_simulation_draws_from_the_restricted_prior(data):
    result = bc.simulate(model(SUM, data), count=4000, seed=1)
    total = result.truth["a"] + result.truth["b"]
    assert stats.kstest(total, stats.beta(2, 1).cdf).pvalue > 1e-4
    assert "require a + b <= 1" in result.to_json()["notes"][0]


def test_simulation_leaves_out_populations_smaller_than_their_sample():
    urn = model("N ~ DiscreteUniform(1, 20); y ~ HyperGeometric(N, 10, 5)", "y: 3")
    assert set(bc.simulate(urn, count=500, seed=1).truth["N"]) == set(range(10, 21))


def test_calibration_draws_from_the_restricted_prior():
    cut = model("n ~ DiscreteUniform(0, 9); y ~ Binomial(3, n / 5)")
    result = bc.calibrate(cut, datasets=100, seed=1)
    assert result.verdict == "agree"
    assert not result.left_out


def test_every_step_of_an_update_has_the_prior_of_all_batches():
    dose = model("n ~ DiscreteUniform(0, 9); y ~ Bernoulli(n * x)", "x: 0.5, y: 1")
    result = bc.update(dose, [{"x": 0.1, "y": 1}, {"x": 0.25, "y": 1}], seed=1)
    means = [stage.variables["n"]["mean"] for stage in result.stages]
    assert means == pytest.approx([2, 30 / 10, 100 / 30])


@pytest.mark.parametrize("engine", ["exact", "grid", "metropolis"])
def test_no_engine_gives_an_evidence_where_an_observation_is_restricted(engine):
    restricted = model("a ~ Beta(1, 1); y ~ Binomial(10, a); require y > 2", "y: 7")
    posterior = solve(restricted, engine, Settings(seed=1, ess=500)).posterior
    assert posterior.log_evidence is None
    assert posterior.notes == (
        "There is no log evidence, because `require y > 2` depends on the observed variable `y`.",
    )
    with pytest.raises(bc.NotApplicable, match="cut has no evidence, because `require y > 2`"):
        bc.compare({"cut": restricted, "sum": model(SUM, "y: 7")}, engine=engine)


def test_a_choice_that_rests_on_an_undefined_value_implies_a_requirement():
    fit = solve(
        model("m ~ Normal(1, 1); y ~ Bernoulli(0.9 if log(m) < 0 else 0.1)"), "grid", Settings(seed=1)
    )
    truth = (0.9 * (Phi(0) - Phi(-1)) + 0.1 * Phi(0)) / Phi(1)
    assert fit.posterior.log_evidence == pytest.approx(math.log(truth), abs=1e-4)
    assert not model("m ~ Normal(1, 1); y ~ Bernoulli(0.9 if m > 0 and log(m) < 0 else 0.1)").requirements
