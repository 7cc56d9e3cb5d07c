"""Extended numbers, against floats where those suffice and against long decimals where they do not."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from scipy import special

from bayescheck.numeric.careful.extended import OPERATIONS, Extended, floats, reduced

ORDINARY = np.array([-np.inf, -3, -1, -0.25, 0, 0.25, 0.7, 1, 2, 3, 41.5, np.inf, np.nan])


@pytest.mark.parametrize("name", sorted(OPERATIONS))
def test_ordinary_numbers_give_what_floats_give(name):
    ufunc = getattr(np, name, None) or getattr(special, name)
    operands = np.meshgrid(*[ORDINARY] * getattr(ufunc, "nin", 1))
    with np.errstate(all="ignore"):
        expected = ufunc(*operands)
    np.testing.assert_allclose(floats(ufunc(*map(Extended.of, operands))), expected, rtol=1e-14)


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b: a + b,
        lambda a, b: abs(a - b),
        lambda a, b: 3 * a / b,
        lambda a, b: 1 - a / (a + b),
        lambda a, b: 1 - (1 - a) * (1 - b),
        lambda a, b: 1 / (1 - a) - 1,
        lambda a, b: (a * b) ** 3,
    ],
)
def test_tiny_numbers_keep_their_digits(formula):
    logs = -np.random.default_rng(1).exponential([[20], [500]], (2, 30)) - 1
    logs = np.concatenate([logs, logs[::-1], logs[:, ::-1] - 700], axis=1)
    found = floats(np.log(formula(*(np.exp(Extended.of(row)) for row in logs))))
    with localcontext(prec=30):
        tiny = [[Decimal(x).exp() for x in row] for row in logs]
    with localcontext(prec=3000):
        exact = [formula(a, b) for a, b in zip(*tiny, strict=True)]
    np.testing.assert_allclose(found, [float((+x).ln()) for x in exact], rtol=1e-8, atol=1e-8)


def test_a_sum_along_an_axis_is_logsumexp():
    logs = np.random.default_rng(1).normal(0, 2000, (3, 7, 5))
    total = reduced(np.add, np.exp(Extended.of(logs)), axis=1)
    np.testing.assert_allclose(floats(np.log(total)), special.logsumexp(logs, 1, keepdims=True), rtol=1e-13)
