"""Fit random models whose data lies 10 to 100 prior sds away, and count wrong answers called reliable.

From the project's root: `python -m studies.far_modes [ENGINE ...] [--models 216] [--first 0] [--kind KIND]`.
Such a posterior has one mode near the prior and one near the data. The truth comes from quadrature written
here, which shares nothing with the engines. docs/how-it-works/metropolis.md has the figures.
"""

import argparse
import sys
import textwrap
import time
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

import bayescheck as bc
from bayescheck.engines import solve
from bayescheck.results.posterior import Settings

ESS = 1_000
OUTCOMES = ("right", "flagged", "declined", "wrong")


@dataclass(frozen=True)
class Marginal:
    """A location's unnormalised posterior, as a mixture of Normals: one for each node of the quadrature."""

    log_weights: np.ndarray
    centres: np.ndarray
    sds: np.ndarray
    midpoint: float
    """Between the prior and the data."""

    def cdf(self, x):
        return special.softmax(self.log_weights) @ special.ndtr((x - self.centres) / self.sds)

    def quantile(self, p):
        reach = np.max(np.abs(self.centres) + 10 * self.sds)
        return optimize.brentq(lambda x: self.cdf(x) - p, -reach, reach, xtol=1e-14 * reach, maxiter=500)

    def log_odds_of_data_side(self):
        scores = np.sign(self.midpoint) * (self.centres - self.midpoint) / self.sds
        far, near = (special.logsumexp(self.log_weights + special.log_ndtr(x)) for x in (scores, -scores))
        return far - near


@dataclass(frozen=True)
class Case:
    statements: str
    data: dict
    marginals: list[Marginal]
    """Of the first cells of `m`."""
    log_evidence: float


def scale_nodes(unit):
    """Nodes of a scale under HalfCauchy(unit), and the logs of their prior masses."""
    logs, step = np.linspace(-14, 14, 7_001, retstep=True)
    return unit * np.exp(logs), np.log(step / np.pi / np.cosh(logs))


def linear_model(x, y, prior_sd, noise, log_masses):
    """The first coefficient of y ~ Normal(x b, noise), b ~ Normal(0, prior_sd), at each node of `noise`."""
    left, sizes, right = np.linalg.svd(x, full_matrices=False)
    along = left.T @ y
    variances = (prior_sd * sizes) ** 2 + noise[:, None] ** 2
    log_likelihood = -0.5 * (
        len(y) * np.log(2 * np.pi)
        + (np.log(variances) + along**2 / variances).sum(axis=1)
        + 2 * (len(y) - len(sizes)) * np.log(noise)
        + np.sum((y - left @ along) ** 2) / noise**2
    )
    centres = (prior_sd**2 * sizes * along / variances) @ right[:, 0]
    sds = prior_sd * noise * np.sqrt((1 / variances) @ right[:, 0] ** 2)
    return Marginal(log_masses + log_likelihood, centres, sds, (along / sizes) @ right[:, 0] / 2)


def normal_mean(y, unit):
    return linear_model(np.ones((len(y), 1)), y, unit, *scale_nodes(unit))


def location_nodes(prior_sd, centre, width):
    """Nodes that are dense about zero and about `centre`, and the length that each stands for."""
    reach = np.arcsinh(2 * abs(centre) / width)
    about_data = centre + width * np.sinh(np.linspace(-reach, reach, 500))
    between = np.linspace(min(centre, 0) - 7 * prior_sd, max(centre, 0) + 7 * prior_sd, 700)
    nodes = np.union1d(about_data, between)
    return nodes, np.gradient(nodes)


def on_nodes(nodes, lengths, prior_sd, log_likelihood, centre):
    log_weights = log_likelihood + stats.norm.logpdf(nodes, 0, prior_sd) + np.log(lengths)
    return Marginal(log_weights, nodes, lengths / 2, centre / 2)


def evidence_of(*marginals):
    return sum(special.logsumexp(marginal.log_weights) for marginal in marginals)


def rows_for(rng, distance, gain):
    """About as many rows, each worth `gain` in log likelihood, as it takes to outweigh the prior."""
    return max(3, round(distance**2 / 2 / gain * np.exp(rng.normal(0.1, 0.3))))


# Each kind draws what is random, and returns the case as a function of the distance in prior sds.


def group_means(rng, distance, unit, sign):
    groups = rng.choice([1, 2, 4, 6 if distance > 13 else 150])
    noise = 0.3 * rng.normal(size=(groups, rows_for(rng, distance, np.log(distance / 0.3))))
    shares = np.append(1, rng.choice([0, 1, 1, -1], groups - 1) * rng.uniform(0.9, 1.1, groups - 1))

    def at(distance):
        y = unit * (sign * distance * shares[:, None] + noise)
        statements = f"m[g] ~ Normal(0, {unit})\ns[g] ~ HalfCauchy({unit})\ny[g, i] ~ Normal(m, s)"
        marginals = [normal_mean(row, unit) for row in y]
        return Case(statements, {"y[g, i]": y}, marginals, evidence_of(*marginals))

    return at


def regression(rng, distance, unit, sign):
    columns = rng.choice([2, 3, 8, 20])
    rows = columns + rows_for(rng, distance, np.log(distance / 0.3))
    x = rng.normal(rng.normal(size=columns), 1, (rows, columns)) * 10 ** rng.uniform(-0.5, 2, columns)
    x[:, 0] = 1
    rest = x[:, 1:] @ rng.normal(size=columns - 1) + 0.3 * rng.normal(size=rows)

    def at(distance):
        y = unit * (sign * distance + rest)
        statements = f"m[k] ~ Normal(0, {unit})\ns ~ HalfCauchy({unit})\ny[i] ~ Normal(sum(m * x, k), s)"
        marginal = linear_model(x, y, unit, *scale_nodes(unit))
        return Case(statements, {"x[i, k]": x, "y[i]": y}, [marginal], evidence_of(marginal))

    return at


def log_normal(rng, distance, unit, sign):
    noise = 0.3 * rng.normal(size=rows_for(rng, distance, np.log(distance / 0.3)))

    def at(distance):
        logs = 0.2 * (sign * distance + noise)
        marginal = normal_mean(logs, 0.2)
        statements = "m ~ Normal(0, 0.2)\ns ~ HalfCauchy(0.2)\ny[i] ~ LogNormal(m, s)"
        return Case(statements, {"y[i]": np.exp(logs)}, [marginal], evidence_of(marginal) - logs.sum())

    return at


def hierarchy(rng, distance, unit, sign):
    noise = 0.5 * rng.normal(size=min(rows_for(rng, distance, np.log(distance / 0.5)), 150))
    effects = rng.choice(["theta[g] ~ Normal(m, tau)", "z[g] ~ Normal(0, 1)\ntheta[g] = m + tau * z"])

    def at(distance):
        y, (tau, log_masses) = unit * (sign * distance + noise), scale_nodes(unit)
        marginal = linear_model(np.ones((len(y), 1)), y, unit, np.hypot(tau, 0.3 * unit), log_masses)
        statements = (
            f"m ~ Normal(0, {unit})\ntau ~ HalfCauchy({unit})\n{effects}\ny[g] ~ Normal(theta, {0.3 * unit})"
        )
        return Case(statements, {"y[g]": y}, [marginal], evidence_of(marginal))

    return at


def outlying_cells(rng, distance, unit, sign):
    """One or two cells of a hierarchy are far out, and each cell has a noise of its own."""
    groups, far = rng.choice([10, 10, 40, 150]), rng.choice([1, 2])
    rows = min(rows_for(rng, distance, np.log(distance / 0.3)), 40)
    noise = rng.normal(size=(groups, 1)) + 0.3 * rng.normal(size=(groups, rows))
    log_tau, tau_step = np.linspace(-0.6, 2.4, 121, retstep=True)
    scales, log_masses = (nodes[3_000:5_200:15] for nodes in scale_nodes(unit))
    tau = unit * np.exp(log_tau)[:, None]

    def log_masses_of(y):
        """Of one cell's data, for each tau and scale."""
        within = -(rows - 1) * np.log(np.sqrt(2 * np.pi) * scales) - rows * y.var() / scales**2 / 2
        between = stats.norm.logpdf(y.mean(), 0, np.hypot(tau, scales / np.sqrt(rows)))
        return within + between - np.log(rows) / 2 + log_masses + np.log(15)

    near = sum(special.logsumexp(log_masses_of(y), axis=1) for y in unit * noise[far:])
    near += stats.norm.logpdf(log_tau, 0, 0.05) + np.log(tau_step)

    def at(distance):
        y = unit * (noise + sign * distance * (np.arange(groups) < far)[:, None])
        rest = near + sum(special.logsumexp(log_masses_of(cell), axis=1) for cell in y[1:far])
        kept = tau**2 / (tau**2 + scales**2 / rows)
        arrays = rest[:, None] + log_masses_of(y[0]), kept * y[0].mean(), scales * np.sqrt(kept / rows)
        marginal = Marginal(*map(np.ravel, arrays), y[0].mean() * 0.8)
        statements = f"""tau ~ LogNormal({np.log(unit)}, 0.05)
m[g] ~ Normal(0, tau)
s[g] ~ HalfCauchy({unit})
y[g, i] ~ Normal(m, s)"""
        return Case(statements, {"y[g, i]": y}, [marginal], evidence_of(marginal))

    return at


def switch(rng, distance, unit, sign):
    """A discrete unknown says which of two priors holds."""
    noise = 0.3 * rng.normal(size=rows_for(rng, distance, np.log(distance / 0.3)))

    def at(distance):
        y, (scales, log_masses) = unit * (sign * distance + noise), scale_nodes(unit)
        parts = [
            linear_model(np.ones((len(y), 1)), y, sd, scales, log_masses + np.log(chance))
            for sd, chance in ((unit, 0.1), (unit / 2, 0.9))
        ]
        arrays = np.concatenate([(part.log_weights, part.centres, part.sds) for part in parts], axis=1)
        marginal = Marginal(*arrays, parts[0].midpoint)
        statements = f"""wide ~ Bernoulli(0.1)
m ~ Normal(0, {unit} if wide else {unit / 2})
s ~ HalfCauchy({unit})
y[i] ~ Normal(m, s)"""
        return Case(statements, {"y[i]": y}, [marginal], evidence_of(marginal))

    return at


def robust_regression(rng, distance, unit, sign):
    """StudentT or Cauchy noise of known scale, and a predictor that is 0 or 1."""
    nu = rng.choice([1, 4])
    rows = rows_for(rng, distance, (nu + 1) * np.log(distance / 0.3 / np.sqrt(nu)))
    x = np.arange(rows) % 2
    noise = 0.3 * np.round(4 * rng.standard_t(nu, rows)) / 4

    def at(distance):
        centre = unit * sign * distance
        y = centre + unit * noise
        nodes, lengths = location_nodes(unit, centre, 0.3 * unit / np.sqrt(rows))

        def log_likelihood(y):
            values, counts = np.unique(y, return_counts=True)
            return stats.t.logpdf(values, nu, nodes[:, None], 0.3 * unit) @ counts

        # The second axis is m + b.
        slopes = stats.norm.logpdf(nodes - nodes[:, None], 0, 3 * unit) + np.log(lengths)
        total = log_likelihood(y[x == 0]) + special.logsumexp(slopes + log_likelihood(y[x == 1]), axis=1)
        marginal = on_nodes(nodes, lengths, unit, total, centre)
        family = "Cauchy(" if nu == 1 else f"StudentT({nu}, mu="
        scale = f"{'beta' if nu == 1 else 'sigma'}={0.3 * unit}"
        statements = f"m ~ Normal(0, {unit})\nb ~ Normal(0, {3 * unit})\ny[i] ~ {family}m + b * x, {scale})"
        return Case(statements, {"x[i]": x, "y[i]": y}, [marginal], evidence_of(marginal))

    return at


def with_unknown_scale(y, log_density, prior_sd, centre, width, unit):
    nodes, lengths = location_nodes(prior_sd, centre, width)
    logs, step = np.linspace(-11, 11, 1 + 22 * max(10, round(np.sqrt(len(y)))), retstep=True)
    total = np.log(step / np.pi / np.cosh(logs))
    for value, count in zip(*np.unique(y, return_counts=True), strict=True):
        total = total + count * log_density(value, nodes[:, None], unit * np.exp(logs))
    return on_nodes(nodes, lengths, prior_sd, special.logsumexp(total, axis=1), centre)


def student(rng, distance, unit, sign):
    noise = np.clip(rng.standard_t(4, rows_for(rng, distance, np.log(distance / 0.3))), -4, 4).round()

    def log_density(y, m, s):
        return np.log(3 / 8 / s) - 2.5 * np.log1p(((y - m) / s) ** 2 / 4)

    def at(distance):
        centre = unit * sign * distance
        y = centre + 0.3 * unit * noise
        marginal = with_unknown_scale(y, log_density, unit, centre, 0.3 * unit / np.sqrt(len(y)), unit)
        statements = f"m ~ Normal(0, {unit})\ns ~ HalfCauchy({unit})\ny[i] ~ StudentT(4, mu=m, sigma=s)"
        return Case(statements, {"y[i]": y}, [marginal], evidence_of(marginal))

    return at


def negative_binomial(rng, distance, unit, sign):
    y = 300 + 30 * np.clip(rng.normal(size=rows_for(rng, distance, 5)), -3, 3).round()

    def log_density(y, m, alpha):
        ways = special.gammaln(y + alpha) - special.gammaln(alpha) - special.gammaln(y + 1)
        return ways + alpha * np.log(alpha) + y * m - (y + alpha) * np.log(alpha + np.exp(m))

    def at(distance):
        centre = np.log(300)
        marginal = with_unknown_scale(y, log_density, centre / distance, centre, 0.1 / np.sqrt(len(y)), 5)
        statements = f"""m ~ Normal(0, {centre / distance})
alpha ~ HalfCauchy(5)
y[i] ~ NegativeBinomial(mu=exp(m), alpha=alpha)"""
        return Case(statements, {"y[i]": y}, [marginal], evidence_of(marginal))

    return at


KINDS = (
    group_means,
    regression,
    log_normal,
    hierarchy,
    outlying_cells,
    switch,
    robust_regression,
    student,
    negative_binomial,
)


def random_case(number):
    """In half of the cases, the distance is then moved to where both modes have a real share."""
    rng = np.random.default_rng(number)
    distance = 10 ** (1 + rng.random() ** 2)
    at = KINDS[number % len(KINDS)](rng, distance, rng.choice([1e-6, 1, 10, 1e6]), rng.choice([-1, 1]))
    if rng.random() < 0.5:
        log_odds = rng.normal(0, 1.5)

        def excess(distance):
            return at(distance).marginals[0].log_odds_of_data_side() - log_odds

        if excess(10) > 0 > excess(100):
            distance = optimize.brentq(excess, 10, 100, xtol=0.005)
    return at(distance)


def errors_in(posterior, case):
    """Each probability or log evidence that is over five standard errors, and a little, from the truth."""
    draws = posterior.draws
    for cell, (x, truth) in enumerate(
        zip(draws.values["m"].reshape(-1, draws.count), case.marginals, strict=False)
    ):
        for edge in (truth.midpoint, *map(truth.quantile, (0.1, 0.5, 0.9))):
            p, below = np.clip(truth.cdf(edge), 0, 1), (x < edge).astype(float)
            error = np.fmax(draws.standard_error(below), np.sqrt(p * (1 - p) / ESS))
            if abs(below.mean() - p) > 5 * error + 0.005:
                yield f"P(m[{cell}] < {edge:.6g}) is {below.mean():.3f} for {p:.3f}"
    evidence, error = posterior.log_evidence, posterior.evidence_error or 0
    if evidence is not None and abs(evidence - case.log_evidence) > 5 * error + 0.01:
        yield f"the log evidence is {evidence:.3f} for {case.log_evidence:.3f}"


def outcome_of(case, engine, seed):
    """One of OUTCOMES, why, and whether an evidence was given."""
    model = bc.parse("model: |\n" + textwrap.indent(case.statements, "  "), **case.data)
    try:
        posterior = solve(model, engine, Settings(ess=ESS, seed=seed)).posterior
    except bc.NotApplicable as reason:
        return "declined", str(reason), False
    if not posterior.reliable:
        return "flagged", posterior.problems[0], False
    errors = list(errors_in(posterior, case))
    return "wrong" if errors else "right", "; ".join(errors[:3]), posterior.log_evidence is not None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="*", default=["auto", "metropolis"])
    parser.add_argument("--models", type=int, default=216)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--kind", choices=[kind.__name__ for kind in KINDS])
    options = parser.parse_args()
    counts = {engine: Counter() for engine in options.engines}
    for number in range(options.first, options.first + options.models):
        kind = KINDS[number % len(KINDS)].__name__
        if options.kind not in (None, kind):
            continue
        case = random_case(number)
        share = special.expit(case.marginals[0].log_odds_of_data_side())
        for engine, count in counts.items():
            start = time.process_time()
            outcome, why, has_evidence = outcome_of(case, engine, number)
            count.update([outcome, *["with evidence"] * has_evidence])
            seconds = time.process_time() - start
            print(f"{number} {kind}, data's side {share:.2f}: {engine} {outcome}, {seconds:.1f} s. {why}")
            sys.stdout.flush()
    for engine, count in counts.items():
        print(f"{engine}: " + ", ".join(f"{count[word]} {word}" for word in (*OUTCOMES, "with evidence")))
    return any(count["wrong"] for count in counts.values())


if __name__ == "__main__":
    sys.exit(main())
