"""A fault in one of our families reaches exact, grid and metropolis alike. PyMC must then show it."""

from dataclasses import replace

import numpy as np
import pytest

import bayescheck as bc
from bayescheck.distributions import FAMILIES
from bayescheck.distributions.constraints import Integers, Interval
from bayescheck.numeric import transforms
from tests.specs import model_of

HIDDEN_COUNT = "k ~ Binomial(4, 0.2)\ny ~ Poisson(1 + k)"
SCALE = "s ~ HalfNormal(2)\ny ~ Normal(0, s)"


def verdict(statements):
    return bc.check(model_of(statements, y=1), ess=4000, seed=1).verdict


def breaking(monkeypatch, name, **fault):
    monkeypatch.setitem(FAMILIES, name, replace(FAMILIES[name], **fault))


def test_a_wrong_support(monkeypatch):
    breaking(monkeypatch, "Binomial", support=lambda n, p: Integers(1, n))
    assert verdict(HIDDEN_COUNT) == "disagree"


def test_a_wrong_continuous_support(monkeypatch):
    breaking(monkeypatch, "HalfNormal", support=lambda sigma: Interval(0, 3))
    assert verdict(SCALE) == "disagree"


def test_a_wrong_density(monkeypatch):
    breaking(monkeypatch, "Poisson", logp=lambda x, mu: x * np.log(mu) - 1.2 * mu)
    assert verdict(HIDDEN_COUNT) == "disagree"


def test_a_wrong_transform(monkeypatch):
    between = transforms._between

    def half_jacobian(u, lower, upper):
        value, log_jacobian, inverse = between(u, lower, upper)
        return value, log_jacobian / 2, inverse

    monkeypatch.setattr(transforms, "_between", half_jacobian)
    assert verdict(SCALE) == "disagree"


@pytest.mark.parametrize("statements", [HIDDEN_COUNT, SCALE])
def test_with_no_fault_they_agree(statements):
    assert bc.check(model_of(statements, y=1), seed=1).verdict == "agree"
