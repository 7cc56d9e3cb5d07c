"""Draws that give positions in place of labels. Each posterior here is a known Beta or Categorical."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayescheck as bc

COUNT = 12_000
WINS = np.array([2, 10, 18])


def rates(labels):
    return bc.parse(f"""
dims: {{site: {labels}}}
data:
  wins[site]: {WINS.tolist()}
model: |
  rate[site] ~ Beta(1, 1)
  wins[site] ~ Binomial(20, rate)
""")


def draws_of(wins):
    return np.random.default_rng(1).beta(1 + wins, 21 - wins, (COUNT, *np.shape(wins)))


def columns(pattern, **others):
    return lambda x: pd.DataFrame({pattern.format(i + 1): x[:, i] for i in range(3)} | others)


def with_coords(**coords):
    return lambda x: xr.Dataset({"rate": (("chain", "draw", "rate_dim_0"), x[None])}, coords)


NUMBERED = {
    "Stan": columns("rate.{}", lp__=0.0),
    "CmdStanR": columns("rate[{}]", lp__=0.0),
    "JAGS and Turing": columns("rate[{}]"),
}
UNNUMBERED = {
    "draws_xr": with_coords(),
    "ArviZ": with_coords(rate_dim_0=[0, 1, 2]),
    "array": lambda x: {"rate": x},
}
FORMS = NUMBERED | UNNUMBERED


def check(model, draws, **options):
    return bc.check(model, draws, ess=4000, seed=1, **options)


def summary(result):
    return result.verdict, [(finding.cause, finding.engine) for finding in result.findings]


GUESSED = ("inconclusive", [("label order", None)])


@pytest.mark.parametrize("form", FORMS)
def test_labels_from_1_to_n_are_matched_by_value(form):
    assert check(rates([3, 1, 2]), FORMS[form](draws_of(WINS[[1, 2, 0]]))).verdict == "agree"


def test_only_cells_without_those_numbers_may_follow_the_model_instead():
    result = check(rates([3, 1, 2]), {"rate": draws_of(WINS)})
    assert result.verdict == "agree"
    assert "Read the positions along `site` as 0 = 3, 1 = 1, 2 = 2." in result.fits["yours"].posterior.notes
    assert summary(check(rates([3, 1, 2]), FORMS["Stan"](draws_of(WINS)))) == GUESSED


@pytest.mark.parametrize(
    ("labels", "order", "form"),
    [
        ("[west, east, north]", [1, 2, 0], "Stan"),
        ("[b, C, a]", [2, 0, 1], "JAGS and Turing"),
        ("[b, C, a]", [1, 2, 0], "ArviZ"),
        ("[30, 5, 100]", [1, 0, 2], "draws_xr"),
        ("[30, 5, 100]", [2, 0, 1], "array"),
    ],
)
def test_a_sorted_order_that_fits_is_named_and_nobody_is_blamed(labels, order, form):
    model = rates(labels)
    result = check(model, FORMS[form](draws_of(WINS[order])))
    assert summary(result) == GUESSED
    sites = labels.strip("[]").split(", ")
    assert f"({', '.join(sites[i] for i in order)})" in result.findings[0].text
    assert check(model, FORMS[form](draws_of(WINS))).verdict == "agree"


def test_a_stated_order_settles_it_and_no_order_excuses_a_fault():
    model, stan = rates("[west, east, north]"), FORMS["Stan"]
    names = {"rate.1": "rate[east]", "rate.2": "rate[north]", "rate.3": "rate[west]"}
    assert check(model, stan(draws_of(WINS[[1, 2, 0]])), names=names).verdict == "agree"
    assert check(model, stan(draws_of(WINS)), names=names).verdict == "disagree"
    result = check(model, stan(draws_of(WINS[[1, 2, 0]] + 1)))
    assert result.verdict == "disagree"
    assert "1 = west, 2 = east, 3 = north" in " ".join(repr(result).split())


def test_the_order_of_first_appearance_is_tried_too():
    model = bc.parse("""
dims: {site: [a, b, c]}
data:
  site[row]: [b, c, a, b]
  wins[row]: [5, 18, 2, 5]
  tries[row]: [10, 20, 20, 10]
model: |
  rate[site] ~ Beta(1, 1)
  wins[row] ~ Binomial(tries, rate[site])
""")
    result = check(model, {"rate": draws_of(WINS[[1, 2, 0]])})
    assert summary(result) == GUESSED
    assert "in order of first appearance (b, c, a)" in result.findings[0].text


def test_two_dims_may_both_be_sorted():
    wins = np.array([[2, 6], [12, 18]])
    model = bc.parse(f"""
dims: {{site: [west, east], arm: [old, new]}}
data:
  wins[site, arm]: {wins.tolist()}
model: |
  rate[site, arm] ~ Beta(1, 1)
  wins[site, arm] ~ Binomial(20, rate)
""")
    result = check(model, {"rate": draws_of(wins[::-1, ::-1])})
    assert summary(result) == GUESSED
    assert "(east, west) and the labels of `arm` in sorted order (new, old)" in result.findings[0].text


@pytest.mark.parametrize(
    ("labels", "chances", "values", "expected"),
    [
        ("[c, a, b]", [0.6, 0.3, 0.1], [1, 2, 3], "agree"),
        ("[c, a, b]", [0.6, 0.3, 0.1], [3, 1, 2], "inconclusive"),
        ("[c, a, b]", [0.6, 0.3, 0.1], [3, 2, 1], "disagree"),
        ("[a, b, c]", [0.7, 0.3, 0], [1, 2, 3], "inconclusive"),
        ("[3, 1, 2]", [0.6, 0.3, 0.1], [3, 1, 2], "agree"),
        ("[0, 1, 2]", [0.6, 0.3, 0.1], [1, 2, 3], "inconclusive"),
        ("[20, 10, 30]", [0.6, 0.3, 0.1], [2, 1, 3], "inconclusive"),
    ],
)
def test_the_values_of_a_categorical(labels, chances, values, expected):
    model = bc.parse(f"dims: {{urn: {labels}}}\nmodel: picked ~ Categorical({chances}, over=urn)")
    result = check(model, {"picked": np.random.default_rng(1).choice(values, COUNT, p=chances)})
    assert result.verdict == expected
    assert (summary(result) == GUESSED) == (expected == "inconclusive")
