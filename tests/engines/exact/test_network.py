"""Enumeration against brute force and pgmpy, and what must not matter."""

import itertools

import numpy as np
import pytest
from scipy import stats

from tests.engines.exact.support import assert_matches_brute_force, fit_of, model_of, summary_of


def random_model(rng):
    """Finite unknowns and two probabilities, tied by random selections, sums and products."""

    def number():
        return round(rng.uniform(0.1, 0.9), 2)

    def condition():
        return rng.choice(
            ["a", "not a", "k > 1", "k == 2", "z", "z != a", "z and k < 3", "z[1]", "sum(z, i) > 1"]
        )

    def chance(depth):
        if not depth:
            return rng.choice(["p", "q", "(1 - p)", "(1 - q)", str(number())])
        one, other = chance(depth - 1), chance(rng.integers(depth))
        if is_polynomial:
            return rng.choice(
                [f"({one} * {other})", f"(p * {one} + {other} - p * {other})", f"({one} if z else {other})"]
            )
        return f"({one} if {condition()} else {other})"

    is_polynomial = rng.random() < 0.4
    statements = [
        f"q ~ Beta({rng.integers(1, 4)}, {rng.integers(1, 4)})",
        f"y[i] ~ Binomial(2, {chance(2)})",
        f"w[i] ~ Bernoulli({chance(1)})",
    ]
    if is_polynomial:
        statements += ["p ~ Beta(2, 1)", f"z[i] ~ Bernoulli({rng.choice(['p', number()])})"]
    else:
        statements += [
            f"a ~ Bernoulli({rng.choice(['q', number()])})",
            "k ~ DiscreteUniform(1, 2 + a)",
            f"p ~ Beta({rng.choice(['k', '2'])}, 1)",
            f"z[i] ~ Bernoulli({rng.choice(['p', 'k / 4', number()])})",
        ]
    return statements, {"y[i]": rng.integers(3, size=3), "w[i]": rng.integers(2, size=3)}


@pytest.mark.parametrize("seed", range(40))
def test_random_models_match_brute_force(seed):
    statements, data = random_model(np.random.default_rng(seed))
    assert_matches_brute_force(model_of(";".join(statements), data), nodes=24)


@pytest.mark.parametrize("seed", range(8))
def test_order_and_names_change_nothing(seed):
    rng = np.random.default_rng(100 + seed)
    statements, data = random_model(rng)
    first = summary_of(";".join(statements), data)
    renamed = ";".join(rng.permutation(statements)).replace("q", "theta")
    # Reversing the rows leaves z[1] in the middle.
    second = summary_of(renamed, {key: column[::-1] for key, column in data.items()})
    assert second["log_evidence"] == pytest.approx(first["log_evidence"], abs=1e-11)
    for (old, new), figure in itertools.product(
        [("q", "theta"), ("p", "p"), ("z[0]", "z[2]")], ["mean", "upper"]
    ):
        assert second["variables"][new][figure] == pytest.approx(first["variables"][old][figure], abs=1e-9)


@pytest.mark.parametrize("chance", ["p", "p if a else 0.3", "0.1 + 0.8 * p"])
def test_splitting_the_data_changes_nothing(chance):
    flips, priors = np.random.default_rng(0).integers(2, size=90), "a ~ Bernoulli(0.5); p ~ Beta(2, 3)"
    whole = summary_of(f"{priors}; y[i] ~ Bernoulli({chance})", {"y[i]": flips})
    apart = summary_of(
        f"{priors}; y[i] ~ Bernoulli({chance}); w[j] ~ Bernoulli({chance})",
        {"y[i]": flips[:20], "w[j]": flips[20:]},
    )
    assert apart["log_evidence"] == pytest.approx(whole["log_evidence"], abs=1e-10)
    assert apart["variables"]["p"] == pytest.approx(whole["variables"]["p"], abs=1e-7)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("seed", range(10))
def test_random_networks_match_pgmpy(seed):
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork

    rng, network, statements, data = np.random.default_rng(seed), DiscreteBayesianNetwork(), [], {}
    sizes = rng.integers(2, 5, size=16).tolist()
    for node, size in enumerate(sizes):
        parents = rng.permutation(node)[: rng.integers(4)].tolist()
        shape, names = [sizes[parent] for parent in parents], [f"x{parent}" for parent in parents]
        table = rng.dirichlet(np.ones(size), shape)
        network.add_node(f"x{node}")
        network.add_edges_from((name, f"x{node}") for name in names)
        network.add_cpds(
            TabularCPD(f"x{node}", size, table.reshape(-1, size).T, names or None, shape or None)
        )
        data[f"t{node}[{', '.join(f'd{other}' for other in [*parents, node])}]"] = table
        statements.append(
            f"x{node} ~ Categorical(t{node}{f'[{", ".join(names)}]' if names else ''}, over=d{node})"
        )
    seen = {f"x{node}": int(rng.integers(sizes[node])) for node in rng.permutation(16)[:4]}
    fit, inference = fit_of(";".join(statements), data | seen), VariableElimination(network)
    for name in set(network.nodes) - set(seen):
        expected = inference.query([name], seen, show_progress=False).values
        np.testing.assert_allclose(fit.posterior.marginals[name].table()[1][0], expected, atol=1e-9, rtol=0)
    evidence = inference.query(list(seen), show_progress=False).get_value(**seen)
    assert fit.posterior.log_evidence == pytest.approx(np.log(evidence), abs=1e-9)


def test_a_long_chain_matches_the_matrix_power():
    links = [f"x{t} ~ Bernoulli(0.99 if x{t - 1} else 0.02)" for t in range(1, 200)]
    summary = summary_of(";".join(["x0 ~ Bernoulli(0.3)", *links]), {"x199": 1}, ask=["P(x0 and x198)"])
    step = np.array([[0.98, 0.02], [0.01, 0.99]])
    joint = np.array([[0.7], [0.3]]) * np.linalg.matrix_power(step, 198) * step[:, 1]
    assert summary["variables"]["x0"]["mean"] == pytest.approx(joint[1].sum() / joint.sum())
    assert summary["answers"]["P(x0 and x198)"] == {
        "value": pytest.approx(joint[1, 1] / joint.sum()),
        "exact": True,
    }


def test_patients_are_summed_out_apart_given_a_shared_unknown():
    results, shares = np.arange(3000) % 5 == 0, np.arange(1, 30) / 100
    summary = summary_of(
        "k ~ DiscreteUniform(1, 29); ill[i] ~ Bernoulli(k / 100); y[i] ~ Bernoulli(0.9 if ill else 0.05)",
        {"y[i]": results.astype(int)},
        ask=["E(sum(ill, i))"],
    )
    apparent = 0.05 + 0.85 * shares
    weights = stats.binom(3000, apparent).pmf(600)
    positive, negative = (
        np.average(x, weights=weights) for x in (0.9 * shares / apparent, 0.1 * shares / (1 - apparent))
    )
    assert [summary["variables"][f"ill[{i}]"]["mean"] for i in (0, 1)] == pytest.approx([positive, negative])
    assert summary["answers"]["E(sum(ill, i))"] == {
        "value": pytest.approx(600 * positive + 2400 * negative),
        "exact": True,
    }


def test_each_coin_is_fair_or_biased_apart():
    heads = np.arange(500) % 11
    fit = fit_of(
        "fair[i] ~ Bernoulli(0.5); p[i] ~ Beta(1, 1); y[i] ~ Binomial(10, 0.5 if fair else p)",
        {"y[i]": heads},
    )
    fair = 1 / (1 + 1 / 11 / stats.binom(10, 0.5).pmf(heads))
    assert fit.posterior.marginals["fair"].moments()[0] == pytest.approx(fair)
    assert fit.posterior.marginals["p"].moments()[0] == pytest.approx(
        fair / 2 + (1 - fair) * (heads + 1) / 12
    )


@pytest.mark.parametrize(
    ("statements", "data"),
    [
        (
            "z[i] ~ Bernoulli(0.4); y[j] ~ Bernoulli(0.9 if z[u] == z[v] else 0.2)",
            {"u[j]": [0, 1, 2, 3, 0], "v[j]": [1, 2, 0, 3, 3], "y[j]": [1, 0, 1, 1, 0]},
        ),
        ("z[i] ~ Binomial(2, 0.4); k ~ DiscreteUniform(0, 3); y ~ Poisson(1 + z[k])", {"y": 3}),
        ("z[i] ~ Multinomial(3, [0.1, 0.2, 0.3, 0.4]); y ~ Normal(z[0] - z[3], 1)", {"y": 0.5}),
        (
            "p ~ Beta(1, 1); x[i] ~ Bernoulli(p); y[i] ~ Bernoulli(0.8 if x else 0.3)",
            {"x[i]": [1, None, 0, None], "y[i]": [1, 1, 0, 0]},
        ),
        ("z[i] ~ Bernoulli(0.4); k ~ DiscreteUniform(2, 2); y ~ Binomial(k + sum(z, i), 0.5)", {"y": 3}),
    ],
)
def test_plates_with_links_between_cells(statements, data):
    assert_matches_brute_force(model_of(statements, data, {"i": "0..3"}))


def test_evidence_is_that_of_the_renormalised_prior():
    summary = summary_of(
        "a ~ DiscreteUniform(1, 3); b ~ DiscreteUniform(1, 3); require a < b; y ~ Bernoulli(a / b)", {"y": 1}
    )
    assert summary["log_evidence"] == pytest.approx(np.log((1 / 2 + 1 / 3 + 2 / 3) / 3))
    assert summary["variables"]["a"]["probs"] == pytest.approx({"1": 5 / 9, "2": 4 / 9})


def test_a_requirement_on_children_of_a_conjugate_unknown():
    summary = summary_of("p ~ Beta(1, 1); a ~ Bernoulli(p); require a; y ~ Bernoulli(p)", {"y": 1})
    assert summary["log_evidence"] == pytest.approx(np.log(2 / 3))


def test_a_count_of_many_independent_cells_is_exact():
    statements = "ill[i] ~ Bernoulli(0.1); y[i] ~ Bernoulli(0.9 if ill else 0.05); cases = sum(ill, i)"
    summary = summary_of(
        statements, {"y[i]": [1] * 20 + [0] * 80}, ask=["P(cases >= 15)", "P(mean(ill, i) < 0.15)"]
    )
    frozen = stats.poisson_binom([0.09 / 0.135] * 20 + [0.01 / 0.865] * 80)
    assert summary["variables"]["cases"]["probs"]["12"] == pytest.approx(frozen.pmf(12))
    assert list(summary["answers"].values()) == [
        {"value": pytest.approx(x), "exact": True} for x in (frozen.sf(14), frozen.cdf(14))
    ]


def test_the_next_flip_of_a_coin_that_is_fair_or_biased():
    statements = """a ~ Bernoulli(0.5); p ~ Beta(1, 1); q = 0.5 if a else p
        y ~ Binomial(9, q); flip ~ Bernoulli(q)"""
    assert "flip" in assert_matches_brute_force(model_of(statements, {"y": 7})).posterior.marginals


def test_an_invalid_parameter_cuts_the_prior_and_the_evidence_is_renormalised():
    statements = "a ~ DiscreteUniform(0, 4); b ~ DiscreteUniform(0, 4); y ~ Binomial(10, (a + b) / 4)"
    totals = np.array([a + b for a in range(5) for b in range(5) if a + b <= 4])
    likelihoods = stats.binom(10, totals / 4).pmf(6)
    posterior = fit_of(statements, data={"y": 6}, ask=["E(a + b)"]).posterior
    assert posterior.log_evidence == pytest.approx(np.log(likelihoods.mean()), rel=1e-12)
    assert posterior.answers["E(a + b)"].value == pytest.approx(np.average(totals, weights=likelihoods))


def test_a_positive_factor_of_an_invalid_parameter_stays_conjugate():
    statements = "k ~ DiscreteUniform(0, 3); rate ~ Gamma(2, 1); y ~ Poisson(rate * (k - 1))"
    evidence = stats.nbinom(2, [1 / 2, 1 / 3]).pmf(1).sum() / 3
    assert fit_of(statements, data={"y": 1}).posterior.log_evidence == pytest.approx(np.log(evidence))
