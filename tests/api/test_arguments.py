import numpy as np
import pytest

import bayescheck as bc
from tests.specs import MODELS

PATH = MODELS / "coin.yaml"
COIN = bc.load(PATH)


@pytest.mark.parametrize(
    "call",
    [
        lambda model: bc.summary(bc.fit(model, seed=1)).to_json(),
        lambda model: bc.check(model, engines=["exact", "grid"], seed=1).to_json(),
        lambda model: bc.update(model, seed=1).to_json(),
        lambda model: bc.sweep(model, "heads", [1, 2], seed=1).to_json(),
        lambda model: bc.compare([model, COIN], seed=1).to_json(),
        lambda model: bc.simulate(model, seed=1).to_json(),
        lambda model: bc.calibrate(model, datasets=3, seed=1).to_json(),
        lambda model: bc.plots.posterior(model).get_suptitle(),
    ],
)
def test_a_path_serves_as_a_model(call):
    assert call(PATH) == call(str(PATH)) == call(COIN)


def test_a_whole_float_serves_as_a_count():
    assert bc.fit(COIN, ess=1e3, seed=np.int64(1), groups=None)["posterior"]["theta"].size == 1000


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: bc.fit({"model": "x ~ Beta(1, 1)"}), "`model` must be a model"),
        (lambda: bc.fit(COIN, ["exact"]), "`engine` must be one name"),
        (lambda: bc.fit(COIN, interval="0.9"), "`interval` must be a number"),
        (lambda: bc.fit(COIN, points=10.5), "`points` is 10.5"),
        (lambda: bc.fit(COIN, ess=np.nan), "`ess` is nan"),
        (lambda: bc.fit(COIN, groups=True), "`groups` must be a name or a list"),
        (lambda: bc.fit_by(COIN, ["shop", "day"]), "`column` must be one name"),
        (lambda: bc.sweep(COIN, "heads", "0..10", steps=2.5), "`steps` is 2.5"),
        (lambda: bc.sweep(COIN, "heads", "0:10"), "Write `0..10`"),
        (lambda: bc.update(COIN, engine="stan"), "^`stan` is not an engine"),
        (lambda: bc.compare(str(PATH)), "in a list"),
        (lambda: bc.compare({"a": COIN, "b": COIN}, prior={"a": 1, "c": 1}), "models: a, b"),
        (lambda: bc.check(COIN, {"p": [0.5]}, names=["p"]), "`names` must be a dict"),
        (lambda: bc.simulate(COIN, 0.7), "`fixed` must be a dict"),
        (lambda: bc.calibrate(COIN, alpha="5%"), "`alpha` must be a number"),
    ],
)
def test_a_slip_is_named(call, words):
    with pytest.raises(bc.BadInput, match=words):
        call()


def test_prior_weights_may_be_given_by_name():
    result = bc.compare({"a": COIN, "b": COIN}, prior={"b": 1, "a": 3})
    assert result.probabilities == pytest.approx({"a": 0.75, "b": 0.25})


def test_a_calibration_is_true_only_if_it_agrees():
    assert not bc.calibrate(COIN, lambda data, rng: {"theta": rng.random(200)}, datasets=100, seed=1)
    assert bc.calibrate(COIN, datasets=100, seed=1)
