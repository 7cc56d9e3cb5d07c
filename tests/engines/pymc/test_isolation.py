"""The engine in threads, and in a process whose home cannot be written to."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tests.specs import fitted, model_of


def test_threads_get_their_own_answers():
    """With this many states, threads would spend most of their time inside one cached function."""

    def draws_of(y):
        model = model_of("k ~ DiscreteUniform(0, 200000)\ny ~ Normal(k, 0.1)\nnext ~ Poisson(k)", y=y)
        return fitted(model, "pymc", ess=100).posterior.draws.values

    alone = list(map(draws_of, range(16)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            together = list(pool.map(draws_of, range(16)))
    finally:
        sys.setswitchinterval(interval)
    np.testing.assert_equal(together, alone)


def test_a_home_that_cannot_be_written_to(tmp_path):
    (tmp_path / "file").touch()
    environment = {**os.environ, "HOME": str(tmp_path / "file" / "home"), "PYTENSOR_FLAGS": ""}
    code = "import bayescheck as bc; print(*bc.to_pymc(bc.parse('model: x ~ Normal(0, 1)')).named_vars)"
    run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("x\n", "")


def test_a_seed_gives_the_same_draws_before_and_after_the_compiled_code_is_cached(tmp_path):
    """And PyTensor's flags are left as the user had them."""
    environment = {**os.environ, "PYTENSOR_FLAGS": f"base_compiledir={tmp_path},cxx=theirs"}
    code = """
import bayescheck as bc, numpy as np, pytensor
rng = np.random.default_rng(1)
model = bc.parse(
    "model: |\\n a ~ Normal(0, 1)\\n b ~ Normal(0, 1)\\n s ~ HalfNormal(1)\\n y[row] ~ Normal(a + b * x, s)",
    **{"x[row]": rng.normal(size=200), "y[row]": rng.normal(size=200)},
)
draws = bc.fit(model, "pymc", ess=400, seed=1)["posterior"]["b"].values
print(pytensor.config.cxx, pytensor.config.numba__fastmath, draws.sum())
"""
    cold, warm = (
        subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, check=True).stdout
        for _ in range(2)
    )
    assert cold == warm
    assert cold.split()[:2] == [b"theirs", b"True"]
