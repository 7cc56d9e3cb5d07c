"""Cells that never vary, fixed sums and point masses, in draws that were stored to a few digits."""

import numpy as np
import pytest

import bayescheck as bc

SHAPE = (4, 1000)
PAIRS = "dims: {k: [a, b], k2: k}\n"
CORRELATIONS = PAIRS + "model: |\n  c[k, k2] ~ LKJCorr(2)"
STORES = [np.float32, np.vectorize(lambda x: float(f"{x:.6g}"))]


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def check(spec, **draws):
    return bc.check(bc.parse(spec), draws, tolerance=None, seed=1)


def correlations(rng, kind=float):
    factor = np.zeros((*SHAPE, 2, 2), kind)
    factor[..., 0, 0], factor[..., 1, 0] = 1, 2 * rng.beta(2, 2, SHAPE) - 1
    factor[..., 1, 1] = np.sqrt(1 - factor[..., 1, 0] ** 2)
    return factor @ factor.mT


def test_a_diagonal_may_be_computed_in_single_precision_and_is_shown_only_if_it_is_off(rng):
    c = correlations(rng, np.float32)
    assert c[..., 1, 1].min() < 1
    result = check(CORRELATIONS, c=c)
    assert result.verdict == "agree"
    assert [cell in repr(result) for cell in ("c[a,b]", "c[b,a]", "c[b,b]")] == [True, False, False]
    c[..., 1, 1] = 0.99
    result = check(CORRELATIONS, c=c)
    assert result.verdict == "disagree"
    assert "\nc[b,b]" in repr(result)


def onion(rng, size, eta):
    """Draws of LKJCorr, by the onion method of Lewandowski, Kurowicka and Joe (2009)."""
    factor = np.zeros((*SHAPE, size, size))
    factor[..., 0, 0] = 1
    for row in range(1, size):
        square, way = rng.beta(row / 2, eta + (size - 1 - row) / 2, SHAPE), rng.normal(size=(*SHAPE, row))
        factor[..., row, :row] = way * np.sqrt(square / (way**2).sum(axis=-1))[..., None]
        factor[..., row, row] = np.sqrt(1 - square)
    return factor @ factor.mT


@pytest.mark.parametrize(("eta", "decimals", "is_used"), [(2, 16, True), (2, 6, True), (0.3, 4, False)])
def test_the_log_density_of_a_correlation_matrix_is_used_unless_rounding_decides_it(
    rng, eta, decimals, is_used
):
    spec = f"dims: {{k: 1..4, k2: k}}\nmodel: |\n  c[k, k2] ~ LKJCorr({eta})"
    result = check(spec, c=onion(rng, 4, eta).round(decimals))
    assert result.verdict == "agree"
    assert any(gaps.variable == "log density" for gaps in result.gaps) == is_used


def test_correlations_that_make_no_valid_matrix_together_are_impossible(rng):
    c = onion(rng, 3, 2)
    c[..., 0, 1] = c[..., 1, 0] = rng.permuted(c[..., 0, 1], axis=1)
    result = check("dims: {k: 1..3, k2: k}\nmodel: |\n  c[k, k2] ~ LKJCorr(2)", c=c)
    assert (result.verdict, result.findings[0].cause) == ("disagree", "impossible draws")


def test_copies_of_a_chain_count_once_though_its_first_cell_is_constant(rng):
    result = check(CORRELATIONS, c=correlations(rng)[[0, 0, 0, 0]])
    assert result.fits["yours"].posterior.draws.count == SHAPE[1]


@pytest.mark.parametrize("store", STORES)
def test_the_known_cell_of_a_vector_may_be_rounded(rng, store):
    spec = PAIRS + "data: {y: [0.7123456789, null]}\nmodel: |\n  y[k] ~ MvNormal(m, 1 if k == k2 else 0)"
    y = np.stack([np.full(SHAPE, 0.7123456789), rng.normal(0.7123456789 / 2, 1.5**0.5, SHAPE)], axis=-1)
    assert check(spec + "\n  m ~ Normal(0, 1)", y=store(y)).verdict == "agree"


@pytest.mark.parametrize("store", STORES)
def test_a_sum_of_zero_may_be_rounded_but_not_ignored(rng, store):
    spec = "dims: {k: [a, b, c]}\nmodel: |\n  z[k] ~ ZeroSumNormal(1)"
    z = rng.normal(size=(*SHAPE, 3))
    z -= z.mean(axis=-1, keepdims=True)
    assert check(spec, z=store(z)).verdict == "agree"
    loose = check(spec, z=store(z + rng.normal(0, 0.05, z.shape)))
    assert "impossible draws" in [finding.cause for finding in loose.findings]


@pytest.mark.parametrize("store", STORES)
def test_a_point_mass_may_be_rounded_past_its_limit(rng, store):
    spec = PAIRS + "model: |\n  y[k] ~ Censored(Normal(0, 1), upper=(2 / 3 if k == 'a' else 10))"
    y = np.minimum(rng.normal(size=(*SHAPE, 2)), [2 / 3, 10])
    assert check(spec, y=store(y)).verdict == "agree"
