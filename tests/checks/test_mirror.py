import numpy as np
import pytest

import bayescheck as bc
from bayescheck.checks.findings.mirror import mirror_finding
from bayescheck.engines import solve
from bayescheck.results.posterior import Settings

SURVEY = """
data: {positive: 30}
model: |
  ill ~ Beta(1, 1)
  hit ~ Beta(%s)
  clear ~ Beta(%s)
  positive ~ Binomial(100, ill * hit + (1 - ill) * %s)
"""
VAGUE = SURVEY % ("2, 1", "2, 1", "(1 - clear)")
HIDDEN_CLASS = """
data:
  positive[person]: [0, 3, 3, 1]
model: |
  share ~ Beta(1, 1)
  hit ~ Beta(1, 1)
  clear ~ Beta(1, 1)
  ill[person] ~ Bernoulli(share)
  positive[person] ~ Binomial(3, hit if ill else 1 - clear)
"""


def one_row_for_each_animal(animals, tests):
    rng = np.random.default_rng(1)
    chances = np.where(rng.random(animals) < 0.3, 0.85, 0.1)
    data = "".join(f"  {t}[animal]: {rng.binomial(1, chances).tolist()}\n" for t in tests)
    lines = "  se_# ~ Beta(1, 1)\n  sp_# ~ Beta(1, 1)\n  #[animal] ~ Bernoulli(se_# if ill else 1 - sp_#)\n"
    head = f"data:\n{data}model: |\n  share ~ Beta(1, 1)\n  ill[animal] ~ Bernoulli(share)\n"
    return head + "".join(lines.replace("#", test) for test in tests)


def finding_for(spec):
    return mirror_finding(solve(bc.parse(spec), "metropolis", Settings(ess=500, seed=1)))


@pytest.mark.parametrize(
    ("spec", "line"),
    [
        (VAGUE, "require hit + clear > 1"),
        (HIDDEN_CLASS, "require hit + clear > 1"),
        (SURVEY % ("2, 1", "1, 2", "clear"), "require hit > clear"),
    ],
)
def test_the_suggested_line_removes_the_mirror(spec, line):
    finding = finding_for(spec)
    assert f"`{line}`" in finding.advice
    assert finding.verdict is None
    assert finding_for(f"{spec}  {line}") is None


def test_the_mirror_is_found_among_many_animals_and_tests():
    assert "`require se_a + sp_a > 1`" in finding_for(one_row_for_each_animal(1000, "abcd")).advice


def test_priors_that_rule_the_mirror_out_need_no_advice():
    assert finding_for(SURVEY % ("90, 10", "95, 5", "(1 - clear)")) is None


def test_three_probabilities_with_no_symmetry_need_no_advice():
    assert finding_for(SURVEY % ("2, 1", "2, 1", "clear / 2")) is None
