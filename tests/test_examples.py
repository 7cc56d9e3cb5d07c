"""Every file in models/, on every engine that applies, against answers that are worked out here."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import bayescheck as bc
from bayescheck.engines import ENGINES
from tests.specs import MODELS, fitted


def coin(prior):
    def integral(function, lower=0):
        pieces = [(lower, 0.5), (0.5, 1)]
        return sum(
            integrate.quad(lambda t: function(t) * prior(t) * t**7 * (1 - t) ** 3, *p)[0] for p in pieces
        )

    mass = integral(lambda t: 1)
    answers = {"theta": integral(lambda t: t) / mass, "P(theta > 0.5)": integral(lambda t: 1, 0.5) / mass}
    return answers | {"evidence": 120 * mass}


def finite(prior, likelihood, **quantities):
    joint = np.asarray(prior) / np.sum(prior) * likelihood
    return {key: np.sum(joint * x) / joint.sum() for key, x in quantities.items()} | {"evidence": joint.sum()}


def coin_100_points():
    t = np.arange(1, 101) / 101
    return finite(np.minimum(t, 1 - t), stats.binom.pmf(7, 10, t), theta=t, **{"P(theta > 0.5)": t > 0.5})


def unknown_urn():
    red = np.arange(21)
    # Laplace's rule of succession holds whatever the size of the urn.
    return finite(np.ones(21), stats.hypergeom.pmf(6, 20, red, 8), red=red) | {"next_is_red": 7 / 10}


def product_rule(shapes, count):
    """Gauss-Jacobi nodes and weights for independent Betas: exact for polynomials below degree 2 * count."""
    rules = [special.roots_sh_jacobi(count, a + b - 1, a) for a, b in shapes]
    weights = np.ix_(*(w / w.sum() for _, w in rules))
    return np.ix_(*(nodes for nodes, _ in rules)), np.prod(np.broadcast_arrays(*weights), axis=0)


def prevalence():
    (se, sp), weights = product_rule([(104, 20), (400, 3)], 120)
    # Over the prevalence, the integral is a difference of incomplete Beta functions.
    mass, first = (stats.beta(a, 3281).cdf(se) - stats.beta(a, 3281).cdf(1 - sp) for a in (51, 52))
    mean = (first * 51 / 3332 / np.maximum(mass, 1e-300) - (1 - sp)) / (se + sp - 1)
    answers = finite(weights, mass / (se + sp - 1) / 3331, prevalence=mean, sensitivity=se, specificity=sp)
    return answers | {"evidence": answers["evidence"] / 123 / 402}


def two_tests():
    shapes = [(1, 1), (4.44, 13.31), (71.25, 3.75), (21.96, 5.49), (4.1, 1.76)]
    # Summing over how many in each cell are infected leaves Beta integrals.
    counts = np.array([38, 2, 87, 35])
    ill = np.ix_(*(np.arange(n + 1) for n in counts))
    well = [n - k for n, k in zip(counts, ill, strict=True)]
    tallies = [
        (sum(ill), sum(well)),
        (ill[0] + ill[1], ill[2] + ill[3]),
        (well[2] + well[3], well[0] + well[1]),
        (ill[0] + ill[2], ill[1] + ill[3]),
        (well[1] + well[3], well[0] + well[2]),
    ]
    logs = special.gammaln(163) - sum(special.gammaln(k + 1) for k in (*ill, *well))
    for (a, b), (yes, no) in zip(shapes, tallies, strict=True):
        logs = logs + special.betaln(a + yes, b + no) - special.betaln(a, b)
    answers = finite(1, np.exp(logs), prevalence=(1 + sum(ill)) / 164)
    return answers | {
        "P(prevalence > 0.5)": finite(1, np.exp(logs), p=special.betaincc(1 + sum(ill), 1 + sum(well), 0.5))[
            "p"
        ]
    }


def ab_test():
    old, new = stats.beta(55, 1147), stats.beta(72, 1080)
    better = integrate.quad(lambda t: old.pdf(t) * new.sf(t), 0, 0.2)[0]
    return {
        "rate[old]": old.mean(),
        "gain": new.mean() - old.mean(),
        "P(gain > 0)": better,
        "evidence": 1 / 1201 / 1151,
    }


def clinics():
    table = pd.read_csv(MODELS / "clinics.csv")
    typical, strength = np.ix_(np.linspace(0.001, 0.6, 400), np.geomspace(0.05, 1_000, 400))
    a, b = typical * strength, (1 - typical) * strength
    cell = 0.599 / 399 * np.log(1_000 / 0.05) / 399
    prior = stats.beta(2, 8).pdf(typical) * stats.gamma(2, scale=20).pdf(strength) * strength * cell
    likelihood = np.prod(
        [stats.betabinom.pmf(row.readmitted, row.patients, a, b) for row in table.itertuples()], 0
    )
    return finite(
        1, prior * likelihood, typical=typical, strength=strength, **{"rate[Hill]": a / (strength + 18)}
    )


ANSWERS = {
    "coin": lambda: {"theta": 8 / 12, "next_flip": 8 / 12, "P(theta > 0.5)": 227 / 256, "evidence": 1 / 11},
    "coin_u_shaped": lambda: coin(stats.beta(0.5, 0.5).pdf),
    "coin_triangular": lambda: coin(lambda t: 4 * min(t, 1 - t)),
    "coin_100_points": coin_100_points,
    "two_urns": lambda: {'P(picked == "A")': 4 / 5, "evidence": 210 * (2**6 + 2**4) / 3**10 / 2},
    "unknown_urn": unknown_urn,
    "positive_test": lambda: finite([1, 99], [0.9, 0.05], ill=[1, 0]),
    "suspect": lambda: finite([8, 2], [0.12, 0.1], **{'P(suspect == "male")': [1, 0]}),
    "prevalence": prevalence,
    "two_tests": two_tests,
    "ab_test": ab_test,
    "clinics": clinics,
}
DECLINED = {
    "exact": {"coin_triangular", "clinics"},
    "grid": {"coin_100_points", "two_urns", "unknown_urn", "positive_test", "suspect", "two_tests"},
}


@cache
def answers(name):
    return ANSWERS[name]()


def test_every_example_is_described_and_has_answers():
    assert {path.stem for path in MODELS.glob("*.yaml")} == set(ANSWERS)
    for name in ANSWERS:
        model = bc.load(MODELS / f"{name}.yaml")
        assert model.title and model.description and model.source


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", ANSWERS)
def test_example(name, engine):
    model = bc.load(MODELS / f"{name}.yaml")
    if name in DECLINED.get(engine, ()):
        with pytest.raises(bc.NotApplicable):
            fitted(model, engine)
        return
    result = fitted(model, engine).to_json()
    assert result["reliable"], result["problems"]
    expected = dict(answers(name))
    evidence = np.log(expected.pop("evidence"))
    if engine != "pymc":
        error = result["log_evidence_error"] or 0
        assert result["log_evidence"] == pytest.approx(evidence, abs=5 * error + 1e-6)
    for key, truth in expected.items():
        entry = result["answers"].get(key) or result["variables"][key]
        error = entry["mcse"] if "mcse" in entry else entry.get("error", 0) * entry.get("sd", 1)
        assert entry.get("value", entry.get("mean")) == pytest.approx(
            truth, abs=5 * error + 1e-6 * abs(truth)
        ), key


def test_one_head_in_ten():
    result = fitted(bc.load(MODELS / "coin.yaml", heads=1), "auto").to_json()
    assert result["variables"]["theta"]["form"] == "Beta(2, 10)"
