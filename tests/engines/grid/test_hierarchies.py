"""Compressed regressions against the dense multivariate Normal, and when `auto` passes the grid over."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bayescheck.conjugacy.blocks import find_blocks
from bayescheck.engines import metropolis
from bayescheck.engines.grid import racing
from bayescheck.model.preparation import prepare
from tests.engines.exact.support import model_of
from tests.specs import fitted

RNG = np.random.default_rng(7)
ROWS = 150
# One group holds most of the rows, some hold one, and the last none.
GROUP = np.append(np.arange(9), RNG.choice(6, ROWS - 9, p=[0.75] + [0.05] * 5))
SITE, ARM = RNG.integers(4, size=ROWS), RNG.integers(2, size=ROWS)
X, N, Y = RNG.normal(size=ROWS), RNG.integers(1, 5, ROWS), RNG.normal(2, 1, ROWS)
DATA = {"at": GROUP, "site": SITE, "arm": ARM, "x": X, "n": N, "y": Y, "level": GROUP / 3}
SAME, SAME_SITE, OUTER = (np.equal.outer(GROUP, GROUP), np.equal.outer(SITE, SITE), np.outer(X, X))
PRIORS = "m ~ Normal(0, 2); s ~ HalfNormal(1); t ~ HalfNormal(1)"
CENTRED, STANDARD = "a[g] ~ Normal(m, t)", "z[g] ~ Normal(0, 1)"

# Each has the mean, the covariance that the effects add to that of `m`, and the sd of the noise.
CASES = {
    f"{CENTRED}; y[i] ~ Normal(a[at], s / sqrt(n))": lambda s, t: (0, t**2 * SAME, s / np.sqrt(N)),
    f"{STANDARD}; y[i] ~ Normal(m + t * z[at] + s * x, s)": lambda s, t: (s * X, t**2 * SAME, s),
    f"{CENTRED}; b[g] ~ Normal(0, s * t); y[i] ~ Normal(a[at] + b[at] * x, s)": lambda s, t: (
        0,
        t**2 * SAME * (1 + s**2 * OUTER),
        s,
    ),
    f"{CENTRED}; v[h] ~ Normal(0, s); y[i] ~ Normal(a[at] + v[site], 1)": lambda s, t: (
        0,
        t**2 * SAME + s**2 * SAME_SITE,
        1,
    ),
    f"{CENTRED}; b ~ Normal(0, 1); y[i] ~ Normal(a[at] + b * level, s)": lambda s, t: (
        0,
        t**2 * SAME + np.outer(GROUP, GROUP) / 9,
        s,
    ),
    f"{CENTRED}; y[i] ~ Normal(a[at], tau=s if arm else 2 * s)": lambda s, t: (
        0,
        t**2 * SAME,
        (s * (2 - ARM)) ** -0.5,
    ),
    f"{CENTRED}; y[i] ~ Normal(a[at], exp(-s if arm else t))": lambda s, t: (
        0,
        t**2 * SAME,
        np.exp(np.where(ARM, -s, t)),
    ),
    f"{CENTRED}; y[i] ~ Normal(a[at], s + n * t)": lambda s, t: (0, t**2 * SAME, s + N * t),
}


def hierarchy(statements):
    words = "".join(letter if letter.isalpha() else " " for letter in statements).split()
    data = {f"{name}[i]": values for name, values in DATA.items() if name in words}
    dims = {dim: labels for dim, labels in {"g": "0..9", "h": "0..3"}.items() if dim in words}
    return model_of(f"{PRIORS}; {statements}", data, dims)


def block_of(statements):
    model = prepare(hierarchy(statements))
    (block,) = find_blocks(model, {variable.name for variable in model.unknowns} - {"s", "t"})
    return block


@pytest.mark.parametrize("statements", CASES)
def test_evidence_and_means_match_the_dense_normal(statements):
    spreads = {"s": np.array([0.7, 2.0, 0.3]), "t": np.array([1e-9, 0.5, 3])}
    found = block_of(statements).condition(spreads)
    for at, (s, t) in enumerate(zip(*spreads.values(), strict=True)):
        mean, effects, sd = CASES[statements](s, t)
        covariance = 4 + effects + sd**2 * np.eye(ROWS)
        truth = stats.multivariate_normal(cov=covariance).logpdf(Y - mean)
        assert found.log_evidence[at] == pytest.approx(truth, abs=1e-7)
        m = 4 * np.linalg.solve(covariance, Y - mean).sum()
        assert found.distributions["m"]["mu"][0, at] == pytest.approx(m, abs=1e-8)


@pytest.mark.parametrize("statements", [*CASES][:5] + [*CASES][6:7])
def test_the_rows_are_compressed(statements):
    block = block_of(statements)
    assert block.width < block.gaussian.plain_rows.entries / 2


def test_a_negative_sd_is_impossible():
    block = block_of(f"{CENTRED}; y[i] ~ Normal(a[at], s)")
    assert block.condition({"s": -np.ones(1), "t": np.ones(1)}).log_evidence == -np.inf


@pytest.fixture
def slow_grid(monkeypatch):
    monkeypatch.setattr(racing, "_ALWAYS_WORTH", 0)
    monkeypatch.setattr(racing, "_WORTH_OF_QUADRATURE", 0)
    return model_of("m ~ Cauchy(0, 1); y ~ Normal(m, 1)", {"y": 1})


def test_only_auto_passes_over_a_slow_grid(slow_grid):
    fit = fitted(slow_grid, "auto", ess=200)
    assert fit.engine == "metropolis" and "longer than sampling" in fit.posterior.diagnostics["not_grid"]
    assert fitted(slow_grid, "grid", ess=200).posterior.reliable


def test_a_slow_grid_has_its_turn_if_the_sampler_is_unreliable(slow_grid, monkeypatch):
    solve = metropolis.solve
    monkeypatch.setattr(metropolis, "solve", lambda *given: replace(solve(*given), problems=("Stuck.",)))
    fit = fitted(slow_grid, "auto", ess=200)
    assert fit.engine == "grid" and "not_grid" not in fit.posterior.diagnostics
