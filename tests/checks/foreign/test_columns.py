"""A table keeps its chains, whatever holds its columns."""

import json

import numpy as np
import pandas as pd
import pytest

import bayescheck as bc

WRITERS = {
    "pandas.json": lambda table, path: table.to_json(path, double_precision=15),
    "lists.json": lambda table, path: path.write_text(json.dumps(table.to_dict("list"))),
    "columns.npz": lambda table, path: np.savez(path, **table),
}


@pytest.mark.parametrize("name", WRITERS)
def test_interleaved_chains_are_told_apart(tmp_path, name):
    x = np.random.default_rng(0).normal(size=(4, 100))
    chain, draw = np.indices(x.shape)
    table = pd.DataFrame({"chain": chain.T.ravel(), "draw": draw.T.ravel(), "x": x.T.ravel()})
    WRITERS[name](table, tmp_path / name)
    result = bc.check(bc.parse("model: x ~ Normal(0, 1)"), tmp_path / name, seed=1)
    assert result.idata["yours"]["posterior"]["x"].values == pytest.approx(x)


def test_the_lower_levels_of_columns_are_labels():
    x = np.random.default_rng(0).normal(size=(4, 100, 2))
    index = pd.MultiIndex.from_product([range(4), range(100), ["a", "b"]], names=["chain", "draw", "k"])
    table = pd.DataFrame({"x": x.ravel()}, index).unstack("k")
    result = bc.check(bc.parse("model: x[k] ~ Normal(0, 1)\ndims: {k: [b, a]}"), table, seed=1)
    assert result.idata["yours"]["posterior"]["x"].values == pytest.approx(x[..., ::-1])


def test_an_array_without_draws_is_refused():
    with pytest.raises(bc.BadInput, match="only 0 draws"):
        bc.check(bc.parse("model: x ~ Normal(0, 1)"), {"x": np.zeros((4, 0, 1))})
