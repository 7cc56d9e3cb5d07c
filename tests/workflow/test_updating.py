import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.results.posterior import Settings
from bayescheck.workflow.batches import fit_groups

COIN = bc.load("models/coin.yaml")
FLIPS = "model: |\n  theta ~ Beta(1, 1)\n  heads[flip] ~ Bernoulli(theta)"
VISITS = """
tables: {row: visits.csv}
model: |
  rate[page] ~ Beta(1, 1)
  orders[row] ~ Binomial(visitors, rate[page])
"""
TABLE = pd.DataFrame(
    {
        "week": ["2024-01-08", "2024-01-01", "2024-01-01", "2024-01-08", "2024-01-15"],
        "page": ["old", "old", "new", "new", "new"],
        "visitors": [10, 20, 30, 40, 50],
        "orders": [1, 2, 3, 4, None],
    }
)


def column(result, quantity, figure="mean"):
    frame = result.to_frame()
    return frame.loc[frame["quantity"] == quantity, figure].tolist()


def test_a_vector_is_fed_one_observation_at_a_time():
    result = bc.update(bc.parse(FLIPS, heads=[1, 0, 1]))
    assert column(result, "theta", "form") == ["Beta(1, 1)", "Beta(2, 1)", "Beta(2, 2)", "Beta(3, 2)"]
    assert column(result, "theta", "batch") == ["prior", "flip 1", "flip 2", "flip 3"]


def test_a_long_vector_is_fed_in_ten_batches_and_the_last_may_be_short():
    result = bc.update(bc.parse(FLIPS, heads=np.ones(95)))
    assert column(result, "theta") == pytest.approx([(n + 1) / (n + 2) for n in [*range(0, 91, 10), 95]])
    assert result.stages[-1].label == "flip 91 to 95"


def test_the_last_step_is_the_fit_in_any_order():
    batches = [{"flips": 10, "heads": 7}, {"flips": 20, "heads": 9}, {"flips": 5, "heads": 0}]
    at_once = bc.summary(bc.fit(COIN.with_data(flips=35, heads=16)))
    middles = set()
    for order in itertools.permutations(batches):
        result = bc.update(COIN, order)
        assert column(result, "theta", "form")[-1] == at_once.loc["theta", "form"] == "Beta(17, 20)"
        assert column(result, "P(theta > 0.5)")[-1] == pytest.approx(stats.beta.sf(0.5, 17, 20))
        middles.add(column(result, "theta", "form")[1])
    assert middles == {"Beta(8, 4)", "Beta(10, 12)", "Beta(1, 6)"}


@pytest.mark.parametrize("engine", ["grid", "metropolis"])
def test_shuffled_rows_end_at_the_same_posterior(engine):
    heads = np.arange(30) < 21
    for rows in (heads, heads[::-1]):
        result = bc.update(bc.parse(FLIPS, heads=rows), every=15, engine=engine, seed=1)
        last = result.stages[-1].variables["theta"]
        assert last["mean"] == pytest.approx(22 / 32, abs=5 * last.get("mcse", 1e-5))


def test_a_table_is_fed_by_a_column_that_the_model_does_not_name():
    model = bc.parse(VISITS, row=TABLE)
    for by in ("week", TABLE["week"]):
        result = bc.update(model, by=by)
        assert result.stages[1].label == "week 2024-01-01"
        assert column(result, "rate[new]", "form") == ["Beta(1, 1)", "Beta(4, 28)", *["Beta(8, 64)"] * 2]
    assert column(bc.update(model, by="page"), "rate[old]") == pytest.approx([1 / 2, 4 / 32, 4 / 32])


def test_a_second_test_result_is_a_batch():
    result = bc.update(bc.load("models/positive_test.yaml"), [{"positive": 1}, {"positive": "yes"}])
    odds = np.array([1, 18, 18**2]) / 99
    assert column(result, "P(ill)") == pytest.approx(odds / (1 + odds))


def test_sample_means_are_weighed_not_added():
    model = bc.parse("data: {n: 1, m: 0}\nmodel: |\n  mu ~ Normal(0, 1)\n  m ~ Normal(mu, 1 / sqrt(n))")
    result = bc.update(model, [{"n": 4, "m": 2}, {"n": 5, "m": 3}])
    assert column(result, "mu") == pytest.approx([0, 8 / 5, 23 / 10])


def test_batches_may_be_vectors_of_different_lengths():
    result = bc.update(bc.parse(FLIPS, heads=[1]), [{"heads": [1, 1, 0]}, {"heads": [0, None, 1, 1]}])
    assert column(result, "theta", "form") == ["Beta(1, 1)", "Beta(3, 2)", "Beta(5, 3)"]


def test_batches_may_be_tables():
    model = bc.parse("dims: {page: [old, new]}" + VISITS, row=TABLE)
    result = bc.update(model, [{"row": rows} for _, rows in TABLE.groupby("week")])
    assert column(result, "rate[new]", "form")[-1] == "Beta(8, 64)"
    with pytest.raises(bc.BadInput, match="other labels for `page`"):
        bc.update(bc.parse(VISITS, row=TABLE), [{"row": TABLE[:3]}, {"row": TABLE[3:]}])


def test_batches_of_counts_over_labels():
    model = bc.parse("""
        data:
          n: 6
          seen[kind]: [3, 2, 1]
        model: |
          share[kind] ~ Dirichlet([1, 1, 1])
          seen[kind] ~ Multinomial(n, share)
    """)
    result = bc.update(model, [{"seen": [3, 2, 1]}, {"n": 3, "seen": [0, 0, 3]}])
    assert column(result, "share[2]") == pytest.approx([1 / 3, 2 / 9, 5 / 12])


def test_different_findings_are_observed_one_after_another():
    model = bc.parse("""
        model: |
          rain ~ Bernoulli(0.2)
          wet ~ Bernoulli(0.9 if rain else 0.1)
          cloud ~ Bernoulli(0.8 if rain else 0.4)
    """)
    odds = np.array([1, 9, 18]) / 4
    assert column(bc.update(model, [{"wet": 1}, {"cloud": 1}]), "rain") == pytest.approx(odds / (1 + odds))
    assert column(bc.update(model.with_data(wet=1, cloud=1)), "rain") == pytest.approx(odds / (1 + odds))


def test_other_observations_are_known_from_the_start():
    model = bc.parse(FLIPS + "\n  earlier ~ Binomial(10, theta)", heads=[1], earlier=2)
    result = bc.update(model)
    assert column(result, "theta", "form") == ["Beta(3, 9)", "Beta(4, 9)"]
    assert result.stages[0].label == "start"
    assert "`earlier`" in result.notes[0]


def test_an_improper_prior_has_no_first_step():
    result = bc.update(bc.parse("model: |\n  mu ~ Flat()\n  y[row] ~ Normal(mu, 1)", y=[1, 3]), seed=1)
    assert result.steps == (1, 2)
    assert column(result, "mu") == pytest.approx([1, 2], abs=1e-3)


def test_a_hierarchical_model_starts_from_its_prior():
    result = bc.update(bc.load("models/clinics.yaml"), every=8, show="typical", ess=1000, seed=1)
    assert column(result, "typical")[0] == pytest.approx(0.2, abs=1e-3)


HIDDEN = """
data: {tested: 10, positive: 3}
model: |
  share ~ Beta(1, 1)
  ill ~ Binomial(tested, share)
  positive ~ Binomial(ill, 0.9)
"""
PER_ROW = "data: {y: [1, 2]}\nmodel: |\n  z[row] ~ Normal(0, 1)\n  y[row] ~ Normal(z, 1)"


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (COIN, {"every": 2}, "--batch flips=10,heads=7"),
        (COIN, {"batches": [{"flips": 5}, {"flips": 20}]}, "in batch 1"),
        (COIN, {"batches": [{"flips": 20}]}, "observes nothing"),
        (COIN, {"batches": [{"haeds": 2}]}, "haeds"),
        (COIN, {"batches": {"heads": 2}}, "a list"),
        (COIN, {"batches": [{"heads": 2}], "by": "week"}, "cannot be used with batches"),
        (COIN, {"batches": [{"heads": 2}] * 101}, "limit is 100"),
        (COIN, {"show": "thetta"}, "Did you mean `theta`"),
        (COIN.with_data(heads=None), {}, "nothing is observed"),
        (bc.parse(HIDDEN), {"batches": [{"tested": 5, "positive": 1}] * 2}, "cannot use their `tested`"),
        (bc.parse(PER_ROW), {"batches": [{"y": [1, 2]}] * 2}, "may be new in each batch"),
        (bc.parse(VISITS, row=TABLE), {"by": "weak"}, "Did you mean `week`"),
        (bc.parse(VISITS, row=TABLE), {"by": "orders"}, "belongs to no batch"),
        (bc.parse(FLIPS, heads=np.ones(2000)), {"every": 1}, "limit is 1,000"),
        (bc.parse(FLIPS, heads=[1]), {"every": 0}, "1 or more"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(bc.BadInput, match=message):
        bc.update(model, **options)


TWO_TABLES = """
tables: {web: web.csv, shop: shop.csv}
model: |
  p ~ Beta(1, 1)
  a[web] ~ Binomial(10, p)
  b[shop] ~ Binomial(10, p)
"""


@pytest.mark.parametrize("dates", [("2024-01-01", "2024-01-02", "2024-01-03"), ("Jan", "Feb", "Mar")])
def test_every_table_with_the_column_is_fed_by_it(dates):
    web = pd.DataFrame({"date": [dates[0], dates[2]], "a": [1, 2]})
    model = bc.parse(TWO_TABLES, web=web, shop=pd.DataFrame({"Date": dates, "b": [3, 4, 5]}))
    forms = ["Beta(1, 1)", "Beta(5, 17)", "Beta(9, 23)", "Beta(16, 36)"]
    assert column(bc.update(model, by="date"), "p", "form") == forms


def test_rows_are_fed_with_the_rows_that_they_refer_to():
    web = pd.DataFrame({"web": ["x", "y"], "week": [2, 1], "a": [1, 2]})
    model = bc.parse(TWO_TABLES, web=web, shop=pd.DataFrame({"web": ["y", "x"], "b": [3, 4]}))
    assert column(bc.update(model, by="week"), "p", "form") == ["Beta(1, 1)", "Beta(6, 16)", "Beta(11, 31)"]
    assert column(bc.update(model, by="web"), "p", "form") == ["Beta(1, 1)", "Beta(6, 16)", "Beta(11, 31)"]


def test_a_fit_by_group_splits_every_table_with_the_column():
    web = pd.DataFrame({"date": [1, 2, 1], "a": [1, 2, 6]})
    model = bc.parse(TWO_TABLES, web=web, shop=pd.DataFrame({"date": [2, 3, 1], "b": [3, 4, 5]}))
    first, second, third = fit_groups(model.origin, "date", "auto", Settings(seed=1)).groups
    assert [group.entries[0]["form"] for group in (first, second)] == ["Beta(13, 19)", "Beta(6, 16)"]
    assert "no rows for the group" in third.problem


def test_each_batch_of_a_series_reads_its_own_past():
    spec = (
        "tables: {t: y.csv}\nmodel: |\n  rho ~ Normal(0, 1)\n  y[t] ~ Normal(rho * y[t - 1], 1) where t > 1"
    )
    series = [np.array([1.0, 2, 1, 3]), np.array([2.0, -1, 1, 0]), np.array([3.0, 1, 1])]
    batches = [{"t": pd.DataFrame({"t": 1 + np.arange(len(y)), "y": y})} for y in series]
    result = bc.update(bc.parse(spec, **batches[0]), batches, ess=100, seed=1)
    precisions = 1 + np.cumsum([0, *(y[:-1] @ y[:-1] for y in series)])
    products = np.cumsum([0, *(y[1:] @ y[:-1] for y in series)])
    assert column(result, "rho") == pytest.approx(products / precisions)
    assert column(result, "rho", "sd") == pytest.approx(precisions**-0.5)
