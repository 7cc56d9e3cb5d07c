"""Traces of a default length, which are too short to agree at the default tolerance."""

from dataclasses import replace

import numpy as np
import pytest

import bayescheck as bc
from bayescheck.checks.judgement import Judgement
from bayescheck.checks.outcome import rounded_up
from tests.checks.correct_samplers import CHAINS, TARGETS

TARGET = TARGETS["two normals"]
MODEL = bc.parse(TARGET.spec)


def trace(length=1000, autocorrelation=0.5):
    return TARGET.sample(np.random.default_rng(1), length, autocorrelation)


def test_what_was_shown_comes_first_and_both_ways_to_settle_it_work():
    result = bc.check(MODEL, trace(), seed=1)
    assert result.verdict == "inconclusive"
    assert result.largest("bound") < result.bound < 0.1
    assert result.to_json()["summary"] == f"No fault found; every gap is below {result.bound}."
    assert f"Verdict: inconclusive\n{result.summary}" in repr(result)
    assert bc.check(MODEL, trace(), tolerance=result.bound, seed=1)
    assert bc.check(MODEL, trace(result.draws_wanted // CHAINS), seed=1)
    assert not bc.check(MODEL, trace(result.draws_wanted // CHAINS // 4), seed=1)


def test_no_fault_is_not_claimed_beside_a_suspect_gap_or_of_a_handful_of_draws():
    quantiles = np.arange(1, 1001) * (np.sqrt(5) - 1) / 2 % 1
    # P(x <= 0.5) is 0.061 too high: 3.9 standard errors, where 3.5 is suspect and 4.3 is off.
    suspect = {"x": np.interp(quantiles, [0, 0.35, 0.561, 0.65, 1], [0, 0.35, 0.5, 0.65, 1])}
    result = bc.check(bc.parse("model: x ~ Beta(1, 1)"), suspect, seed=1)
    assert [finding.cause for finding in result.findings] == ["too few draws", "suspect gap"]
    for each in (result, bc.check(MODEL, trace(10), seed=1)):
        assert each.bound is None
        assert "no fault" not in repr(each).lower()


@pytest.mark.parametrize(("shift", "verdict", "ess"), [(0, "inconclusive", 4000), (0.3, "disagree", 40_000)])
def test_a_short_reference_will_do_unless_there_is_blame(shift, verdict, ess):
    draws = trace()
    result = bc.check(MODEL, draws | {"a": draws["a"] + shift}, engines="metropolis", seed=1)
    assert (result.verdict, result.fits["metropolis"].settings.ess) == (verdict, ess)


def test_a_bound_just_above_the_tolerance_calls_for_a_larger_reference():
    result = bc.check(MODEL, trace(2500, 0), engines="metropolis", tolerance=0.5, seed=1)
    near = Judgement(result.fits, result.largest("bound") - 1e-4, 0.002)
    assert near.shortfalls()["metropolis"] >= 4
    assert not replace(near, tolerance=near.tolerance / 2).is_nearly_settled


@pytest.mark.parametrize(
    ("number", "above"), [(0.03, 0.031), (0.0301, 0.031), (0.0999, 0.1), (18_200, 19_000)]
)
def test_a_bound_is_rounded_up(number, above):
    assert rounded_up(number) == above
