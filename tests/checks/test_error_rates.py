"""A few runs of what studies/verdict.py measures at length."""

import numpy as np
import pytest

import bayescheck as bc
from tests.checks.broken_samplers import SAMPLERS
from tests.checks.correct_samplers import CHAINS, TARGETS, length_for, normal_means

SMALL = [name for name in TARGETS if name != "500 means"]
CAUSES = {
    "prior left out": "shifted",
    "evidence from grid values": "shifted",
    "no jacobian": "shifted",
    "redrawing until in range": "shifted",
    "rejected steps dropped": "too wide",
    "nan ratio accepted": "impossible draws",
    "asymmetric proposal uncorrected": "shifted",
    "missed mode": "missed mode",
    "stuck chain": "stuck chain",
    "burn in kept": "kept warm-up",
    "variance for sd": "too narrow",
    "columns shuffled": "wrong dependence",
}


def check(spec, draws):
    return bc.check(bc.parse(spec), draws, seed=1)


def assert_sound(result):
    """By design, up to 2% of correct runs have a gap that is suspect."""
    assert {finding.cause for finding in result.findings} <= {"suspect gap"}
    assert result.largest("bound") < result.tolerance


@pytest.mark.parametrize("name", SMALL)
def test_correct_samplers_agree(name):
    draws = TARGETS[name].sample(np.random.default_rng(1), length_for(10_000, 0.8), 0.8)
    assert_sound(check(TARGETS[name].spec, draws))


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize(("length", "autocorrelation"), [(2000, 0.98), (30, 0.5)])
def test_sticky_or_short_chains_are_inconclusive(name, length, autocorrelation):
    result = check(
        TARGETS[name].spec, TARGETS[name].sample(np.random.default_rng(1), length, autocorrelation)
    )
    assert result.verdict == "inconclusive"
    assert result.findings[0].engine == "yours"


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_broken_sampler_never_agrees_and_its_fault_is_named(name):
    sampler = SAMPLERS[name]
    draws = sampler.sample(np.random.default_rng(1), CHAINS, 8000, True)
    result = check(sampler.spec, draws)
    assert result.findings[0].cause == CAUSES[name]
    assert result.verdict == ("inconclusive" if name in ("stuck chain", "burn in kept") else "disagree")
    for length in (20, 1000):
        assert check(sampler.spec, {name: x[:, :length] for name, x in draws.items()}).verdict != "agree"


@pytest.mark.parametrize("name", SAMPLERS)
def test_the_same_sampler_without_its_fault_agrees(name):
    draws = SAMPLERS[name].sample(np.random.default_rng(1), 4 * CHAINS, 4000, False)
    assert_sound(check(SAMPLERS[name].spec, draws))


@pytest.mark.parametrize(
    ("shift", "stretch", "cause"), [(0.1, 1, "shifted"), (0, 1.1, "too wide"), (0, 0.9, "too narrow")]
)
def test_a_small_fault_in_one_cell_of_many_is_found(shift, stretch, cause):
    target = normal_means(21)
    draws = target.sample(np.random.default_rng(1), length_for(10_000, 0.5), 0.5)
    draws["mean"][..., 10] = stretch * draws["mean"][..., 10] + shift * np.sqrt(0.5)
    finding = check(target.spec, draws).findings[0]
    assert (finding.verdict, finding.cause, finding.engine) == ("disagree", cause, "yours")
    assert "mean[10]" in finding.text
