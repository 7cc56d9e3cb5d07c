"""Every file in models/, on the engines that apply, against answers that are worked out here."""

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


def three_tests():
    results = pd.read_csv(MODELS / "three_tests.csv", index_col=0)
    positive, has_culture = (results == "pos").to_numpy(int), results.culture.notna().to_numpy(int)
    # The ways to choose the infected animals, by their number, their cultures and their positives.
    steps = np.column_stack([np.ones(len(results), int), 1 - has_culture, positive])
    totals = steps.sum(axis=0)
    ways = np.zeros(totals + 1)
    ways.flat[0] = 1
    for step in steps:
        ways += np.roll(ways, step, range(5))
    ill, lost, *hits = np.nonzero(ways)
    logs = np.log(ways[ways > 0]) + special.betaln(1 + ill, 1 + totals[0] - ill)
    for hit, positives, own_lost, all_lost in zip(
        hits, totals[2:], [lost, 0, 0], [totals[1], 0, 0], strict=True
    ):
        tested, healthy, false = ill - own_lost, totals[0] - ill - (all_lost - own_lost), positives - hit
        logs += special.betaln(8 + hit, 2 + tested - hit) - special.betaln(8, 2)
        logs += special.betaln(18 + healthy - false, 2 + false) - special.betaln(18, 2)
    means = {
        "prevalence": (1 + ill) / (2 + totals[0]),
        "sensitivity[culture]": (8 + hits[0]) / (10 + ill - lost),
    }
    return finite(1, np.exp(logs), **means)


def correlated_tests():
    """By importance sampling from the prior, with an error well under that of a sampler."""
    rng, count = np.random.default_rng(0), 1_500_000
    shapes = [(1, 1), (4.44, 13.31), (21.96, 5.49), (3.75, 71.25), (1.76, 4.1)]
    share, *positives = (rng.beta(a, b, count) for a, b in shapes)
    p = 0
    for weight, (a, b) in zip([share, 1 - share], [positives[:2], positives[2:]], strict=True):
        both = rng.uniform(a * b, np.minimum(a, b))
        p = p + weight * np.array([both, a - both, b - both, 1 - a - b + both])
    counts = np.array([38, 2, 87, 35])
    logs = special.gammaln(163) - special.gammaln(counts + 1).sum() + counts @ np.log(p)
    return finite(np.ones(count), np.exp(logs), prevalence=share, se_stool=positives[0])


def linear(design, y, prior_mean, prior_sd, noise_prior):
    """On a grid of noise: the joint density, and the mean and covariance of the coefficients."""
    noise, step = np.linspace(0.05, 4, 400, retstep=True)
    residual, scaled = y - design @ prior_mean, design * prior_sd
    variances, axes = np.linalg.eigh(scaled @ scaled.T)
    densities = stats.norm.pdf(residual @ axes, scale=np.sqrt(variances + noise[:, None] ** 2)).prod(axis=1)
    covariance = np.linalg.inv(np.diag(prior_sd**-2.0) + design.T @ design / noise[:, None, None] ** 2)
    mean = prior_mean + covariance @ (design.T @ residual) / noise[:, None] ** 2
    return noise, step * noise_prior.pdf(noise) * densities, mean, covariance


def regression():
    model = bc.load(MODELS / "regression.yaml")
    design, new = np.vander(model.data["dose"].value, 2, increasing=True), np.array([1, 150])
    y = model.random["harvest"].observed
    noise, joint, mean, covariance = linear(design, y, np.zeros(2), np.array([10, 1]), stats.halfnorm())
    above = stats.norm.sf(6, mean @ new, np.sqrt(covariance @ new @ new + noise**2))
    predictions = {"next_harvest[150]": mean @ new, "P(next_harvest[150] > 6)": above}
    return finite(1, joint, noise=noise, slope=mean[:, 1], **predictions)


def revenue():
    table = pd.read_csv(MODELS / "revenue.csv")
    sales = table[table.revenue > 0]
    design = pd.get_dummies(sales.variant)[["control", "discount", "bundle"]].to_numpy(float)
    y, a = np.log(sales.revenue.to_numpy()), 1 + design.sum(axis=0)
    spread, joint, mean, covariance = linear(design, y, np.full(3, 3.5), np.ones(3), stats.halfnorm(0, 0.5))
    contrast, rates = np.array([-1, 0, 1]), a[2] / 152 * 151 / (a[0] - 1)
    lift = rates * np.exp(mean @ contrast + covariance @ contrast @ contrast / 2) - 1
    return finite(1, joint * special.beta(a, 152 - a).prod(), spread=spread, **{"lift[bundle]": lift})


def survival():
    axes = np.linspace(-1.5, 1.7, 65), np.linspace(0, 6, 81), np.linspace(-3, 4, 71)
    log_shape, baseline, effect = np.ix_(*axes)
    shape = np.exp(log_shape)
    logs = stats.gamma(3, scale=0.5).logpdf(shape) + log_shape
    logs = logs + stats.norm(2, 1).logpdf(baseline) + stats.norm.logpdf(effect)
    for row in pd.read_csv(MODELS / "survival.csv").itertuples():
        scale = np.exp(baseline + effect) if row.treated else np.exp(baseline)
        hazard = shape * np.log(row.months / scale)
        logs = logs + row.died * (np.log(shape / row.months) + hazard) - np.exp(hazard)
    cell = np.prod([axis[1] - axis[0] for axis in axes])
    return finite(1, np.exp(logs) * cell, shape=shape, baseline=baseline, effect=effect)


def ordinal():
    axes = np.linspace(-5, 4, 46), np.linspace(-4, 2.5, 66), np.linspace(-5, 4, 46)
    first, log_gap, effect = np.ix_(*axes)
    second = first + np.exp(log_gap)
    joint = 2 * stats.norm(0, 2).pdf(first) * stats.norm(0, 2).pdf(second) * np.exp(log_gap)
    for (treated, pain), count in pd.read_csv(MODELS / "ordinal.csv").value_counts().items():
        low, high = (special.expit(cut - effect * treated) for cut in (first, second))
        joint = joint * {"mild": low, "moderate": high - low, "severe": 1 - high}[pain] ** count
    joint = joint * stats.norm.pdf(effect) * np.prod([axis[1] - axis[0] for axis in axes])
    return finite(1, joint, effect=effect, **{"cutpoints[1]": first, "cutpoints[2]": second})


def time_series():
    y = np.append(52.0, bc.load(MODELS / "time_series.yaml").random["sales"].observed[1:36])
    (carry, weights), noise = np.polynomial.legendre.leggauss(200), np.arange(1, 12, 0.05)[:, None]
    # Given the other two, the level is a Normal mean, seen through the factor 1 - carry.
    gaps = y[1:, None] - carry * y[:-1, None] - 50 * (1 - carry)
    precision, pull = 0.01 + 35 * ((1 - carry) / noise) ** 2, gaps.sum(axis=0) * (1 - carry) / noise**2
    squares = np.sum(gaps**2, axis=0) / noise**2 - pull**2 / precision
    likelihood = np.exp(-squares / 2) / (2 * np.pi * noise**2) ** 17.5 / np.sqrt(100 * precision)
    prior, level = weights / 2 * stats.halfnorm.pdf(noise, scale=10) * 0.05, 50 + pull / precision
    answers = finite(prior, likelihood, level=level, carry_over=carry, noise=noise)
    answers |= finite(prior, likelihood, **{"E(sales[39])": level + carry**3 * (y[-1] - level)})
    return answers | {"evidence": answers["evidence"] * prior.sum()}


def meta_analysis():
    counts = pd.read_csv(MODELS / "meta_analysis.csv")[["TP", "FN", "TN", "FP"]].to_numpy()
    ways = special.comb(counts[:, ::2] + counts[:, 1::2], counts[:, ::2]).prod()
    nodes, weights = special.roots_hermitenorm(14)
    first, second = (z.reshape(-1, 1) for z in np.meshgrid(nodes, nodes))
    # Quasi-random points: the means from near the pooled logits, and the rest from their priors.
    points, near = stats.qmc.Sobol(5, rng=0).random(2**14).T, stats.t(4, [[1.5], [2]], 0.25)
    mu, spread, r = (
        near.ppf(points[:2]),
        stats.halfnorm.ppf(points[2:4]),
        stats.beta(2, 2, -1, 2).ppf(points[4]),
    )
    se, sp = mu[0] + spread[0] * first, mu[1] + spread[1] * (r * first + np.sqrt(1 - r**2) * second)
    logs = special.log_expit(np.array([se, -se, sp, -sp]))
    studies = [np.kron(weights, weights) @ np.exp(np.tensordot(row, logs, 1)) / (2 * np.pi) for row in counts]
    joint = ways * np.prod(studies, axis=0) * (stats.norm(0, 2).pdf(mu) / near.pdf(mu)).prod(axis=0) / len(r)
    return finite(1, joint, **{"mu[se]": mu[0], "spread[sp]": spread[1], "corr[se,sp]": r})


ANSWERS = {
    "meta_analysis": meta_analysis,
    "time_series": time_series,
    "survival": survival,
    "ordinal": ordinal,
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
    "three_tests": three_tests,
    "correlated_tests": correlated_tests,
    "regression": regression,
    "revenue": revenue,
}
DECLINED = {
    "exact": {
        "meta_analysis",
        "time_series",
        "survival",
        "ordinal",
        "coin_triangular",
        "clinics",
        "correlated_tests",
        "regression",
        "revenue",
    },
    "grid": {
        "meta_analysis",
        "coin_100_points",
        "two_urns",
        "unknown_urn",
        "positive_test",
        "suspect",
        "two_tests",
        "three_tests",
        "correlated_tests",
    },
}

SLOW_IN_PYMC = {
    "prevalence",
    "meta_analysis",
    "time_series",
    "survival",
    "ordinal",
    "three_tests",
    "correlated_tests",
    "regression",
    "revenue",
}
SETTINGS = {"meta_analysis": {"ess": 1_000}}


@cache
def answers(name):
    return ANSWERS[name]()


def test_every_example_is_described_and_has_answers():
    assert {path.stem for path in MODELS.glob("*.yaml")} == set(ANSWERS)
    for name in ANSWERS:
        model = bc.load(MODELS / f"{name}.yaml")
        assert model.title and model.description and model.source


@pytest.mark.parametrize(
    ("name", "engine"), [(n, e) for n in ANSWERS for e in ENGINES if e != "pymc" or n not in SLOW_IN_PYMC]
)
def test_example(name, engine):
    model = bc.load(MODELS / f"{name}.yaml")
    if name in DECLINED.get(engine, ()):
        with pytest.raises(bc.NotApplicable):
            fitted(model, engine)
        return
    result = fitted(model, engine, **SETTINGS.get(name, {})).to_json()
    assert result["reliable"], result["problems"]
    expected = dict(answers(name))
    evidence = np.log(expected.pop("evidence"))
    # Metropolis withholds an evidence on which too few of its draws carry weight.
    if engine != "pymc" and name != "meta_analysis":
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
