"""The quick special functions against SciPy's, on arrays large enough for them to be used."""

import numpy as np
import pytest
from scipy import special

from bayescheck.graph.ops import kernels

MODERATE, WIDE = np.geomspace(1e-3, 4e3, 5_000), np.geomspace(1e-300, 1e29, 5_000)


@pytest.mark.parametrize("x", [MODERATE, WIDE, np.append(MODERATE, [0, -1.5, np.inf, np.nan])])
def test_log_gamma_and_log_beta(x):
    np.testing.assert_allclose(kernels.gammaln(x), special.gammaln(x), rtol=1e-14, atol=2e-14)
    np.testing.assert_allclose(kernels.betaln(x, x[::-1]), special.betaln(x, x[::-1]), rtol=1e-12, atol=5e-11)


def test_digamma_in_single_precision_is_close_enough_to_steer():
    np.testing.assert_allclose(
        kernels.digamma(MODERATE.astype(np.float32)), special.digamma(MODERATE), atol=2e-4
    )
