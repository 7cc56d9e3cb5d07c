import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.engines import solve
from bayescheck.results.posterior import Settings
from bayescheck.workflow import batches
from bayescheck.workflow.tidy import cell_entries
from tests.cluster import loopback_cluster
from tests.frontends.spec.writing import model_of

HEAD = "tables: {row: unused.csv}"
RATE = ["rate ~ Beta(1, 1)", "k[row] ~ Binomial(n, rate)"]
ARMS = ["rate[arm] ~ Beta(2, 3)", "k[row] ~ Binomial(n, rate[arm])"]
FIGURES = ["mean", "sd", "median", "lower", "upper"]


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(3)
    shop = rng.permutation(np.repeat(["a", "b", "c", "d", "e", "f"], [4, 4, 5, 6, 3, 1]))
    n = rng.integers(5, 30, len(shop))
    table = pd.DataFrame(
        {"shop": shop, "n": n, "k": rng.binomial(n, 0.4) * 1.0, "x": rng.normal(size=len(n))}
    )
    table["arm"] = np.array(["A", "B"])[table.groupby("shop").cumcount() % 2]
    table.loc[2, "k"] = np.nan
    return table


@pytest.fixture
def stack_sizes(monkeypatch):
    sizes, fit_stack = [], batches._fit_stack

    def recorded(groups, *arguments):
        fits = fit_stack(groups, *arguments)
        sizes.append(len(groups))
        return fits

    monkeypatch.setattr(batches, "_fit_stack", recorded)
    return sizes


def test_each_group_has_its_own_beta(frame):
    table = bc.fit_by(model_of(HEAD, *RATE, ask=["P(rate > 0.4)"], row=frame), "shop", seed=1)
    sums = frame.dropna().groupby("shop", sort=False)[["n", "k"]].sum().loc[frame.shop.unique()]
    law = stats.beta(1 + sums.k, 1 + sums.n - sums.k)
    rates, answers = table[::2], table[1::2]
    assert list(rates.shop) == list(sums.index)
    expected = [law.mean(), law.std(), law.median(), law.ppf(0.025), law.ppf(0.975)]
    np.testing.assert_allclose(rates[FIGURES].T, expected, rtol=1e-9)
    np.testing.assert_allclose(answers["mean"], law.sf(0.4), rtol=1e-9)
    assert (table.exact.all(), rates.rows.sum(), rates.missing.sum()) == (True, len(frame), 1)


@pytest.mark.parametrize(
    ("head", "statements", "is_stacked"),
    [
        ("", [*RATE, "again ~ Binomial(5, rate)", "miss = 1 - rate"], True),
        ("", ARMS, True),
        ("", ["rate[shop] ~ Beta(1, 1)", "k[row] ~ Binomial(n, rate[shop])"], True),
        ("", ["speed ~ Gamma(2, 1)", "mu[row] = speed * n", "k[row] ~ Poisson(mu)"], True),
        ("", ["mu ~ Normal(0, 2)", "x[row] ~ Normal(mu, 1)"], True),
        ("dims: {side: [A, B]}", ["p[side] ~ Dirichlet([1, 2])", "arm[row] ~ Categorical(p)"], True),
        ("data: {seen: 3}", [*RATE, "seen ~ Binomial(4, rate)"], True),
        ("", ["mu ~ Normal(mean(n, row), 2)", "x[row] ~ Normal(mu, 1)"], False),
        ("", ["mu ~ Normal(0, 2)", "x[row] ~ Normal(mu + row, 1)"], False),
        ("", ["mu ~ Normal(n[0], 2)", "x[row] ~ Normal(mu, 1)"], False),
        ("", ["mu ~ Normal(0, 2)", "change[row] = x - x[0]", "change[row] ~ Normal(mu, 1)"], False),
        ("", ["tens ~ DiscreteUniform(1, 9)", "k[row] ~ Binomial(n, tens / 10)"], False),
        ("", [*RATE, "require rate > 0.3"], False),
    ],
)
def test_the_figures_are_those_of_separate_fits(frame, stack_sizes, head, statements, is_stacked):
    model = model_of(f"{HEAD}\n{head}", *statements, row=frame)
    table = bc.fit_by(model, "shop", seed=1)
    assert bool(stack_sizes) == is_stacked
    for shop, rows in frame.groupby("shop"):
        alone = solve(model.with_data(row=rows), "auto", Settings(seed=1)).to_json()["variables"]
        alone = {key: entry for key, entry in alone.items() if not key.startswith(("k[", "mu["))}
        together = table[table.shop == shop].set_index("variable")
        assert list(together.index) == list(alone)
        for key, entry in alone.items():
            assert "mcse" not in entry
            assert list(together.loc[key, FIGURES]) == pytest.approx([entry[name] for name in FIGURES])


def test_means_and_conditional_questions_are_answered_for_each_group(frame, stack_sizes):
    asks = ["E(rate)", "P(rate > 0.5, given=rate > 0.3)", "P(1 > 0)"]
    table = bc.fit_by(model_of(HEAD, *RATE, ask=asks, row=frame), "shop", seed=1)
    means = table.pivot(index="shop", columns="variable", values="mean")
    sums = frame.dropna().groupby("shop")[["n", "k"]].sum()
    law = stats.beta(1 + sums.k, 1 + sums.n - sums.k)
    np.testing.assert_allclose(means[asks].T, [law.mean(), law.sf(0.5) / law.sf(0.3), np.ones(6)])
    assert stack_sizes == [6]


def test_simulated_figures_are_within_their_error(frame):
    table = bc.fit_by(model_of(HEAD, *RATE, "wave = rate * (1 - rate)", row=frame), "shop", seed=1)
    rates, waves = table[::2].reset_index(), table[1::2].reset_index()
    truth = rates["mean"] * (1 - rates["mean"]) - rates.sd**2
    assert (abs(waves["mean"] - truth) <= 5 * waves.sd / 10_000**0.5).all()
    assert (waves.mcse < 0.02 * waves.sd).all()


def test_a_label_of_the_groups_dim_is_found_in_its_own_group_only(frame):
    first = frame.shop[0]
    statements = ["rate[shop] ~ Beta(1, 1)", "k[row] ~ Binomial(n, rate[shop])"]
    with pytest.warns(bc.UnreliableWarning):
        table = bc.fit_by(model_of(HEAD, *statements, ask=[f'E(rate["{first}"])'], row=frame), "shop")
    assert set(table.shop[table.problem.isna()]) == {first}


def test_outcomes_and_lists_keep_their_labels_in_every_group():
    rows = pd.DataFrame({"zoo": [1, 1, 2], "kind": ["lion", "bear", "bear"]})
    statements = [
        "share[kind] ~ Dirichlet([1, 5])",
        "kind[row] ~ Categorical(share)",
        "next ~ Categorical(share)",
    ]
    table = bc.fit_by(model_of(HEAD, *statements, row=rows), "zoo").set_index(["zoo", "variable"])["mean"]
    assert [table[2, "share[lion]"], table[2, 'P(next == "bear")']] == pytest.approx([1 / 7, 6 / 7])


def test_a_group_may_lack_a_label_that_the_model_compares_with(frame):
    statements = ["speed ~ Gamma(2, 1)", 'k[row] ~ Poisson(speed * (1 + (arm == "B")))']
    table = bc.fit_by(model_of(HEAD, *statements, row=frame[frame.arm.eq("A") | frame.shop.eq("a")]), "shop")
    assert table.problem.isna().all()


def test_a_seed_gives_the_same_table_however_the_work_is_split(frame):
    model = model_of(HEAD, *RATE, row=frame)
    here = bc.fit_by(model, "shop", "metropolis", ess=500, seed=5)
    with loopback_cluster() as address:
        for split in ({"jobs": 2}, {"scheduler": address}):
            assert bc.fit_by(model, "shop", "metropolis", ess=500, seed=5, **split).equals(here)
    assert not bc.fit_by(model, "shop", "metropolis", ess=500, seed=6).equals(here)


@pytest.mark.parametrize(
    ("column", "engine", "message"),
    [
        ("shops", "auto", "Did you mean `shop`"),
        ("k", "auto", "belongs to no group"),
        ("shop", "gird", "grid"),
    ],
)
def test_a_mistake_that_spoils_every_group_is_raised(frame, column, engine, message):
    with pytest.raises(bc.BadInput, match=message):
        bc.fit_by(model_of(HEAD, *RATE, row=frame), column, engine)


def test_each_label_gets_its_own_error_by_group_in_updates_and_when_saved():
    statements = ["r[row] ~ Beta(1, 1)", "k[row] ~ Binomial(20, r)", "best = argmax(r, row)"]
    arms = model_of("data:\n  k[row]: {A: 10, B: 10, C: 4}", *statements)
    summary = solve(arms, "exact", Settings(seed=1)).to_json()["variables"]["best"]
    tables = [
        pd.DataFrame(cell_entries("best", summary)).set_index("variable"),
        bc.update(arms, seed=1).to_frame().drop_duplicates("quantity", keep="last").set_index("quantity"),
        bc.summary(bc.fit(arms, seed=1)),
    ]
    for table in tables:
        labels = table.loc[[f'P(best == "{label}")' for label in "ABC"]]
        binomial = np.sqrt(labels["mean"] * (1 - labels["mean"]) / 10_000)
        np.testing.assert_allclose(labels.mcse, binomial, rtol=1e-9)


def test_a_rare_event_in_one_group_is_withheld_with_its_reason():
    table = pd.DataFrame({"shop": list("aabb"), "arm": list("ABAB"), "n": 900, "k": [90, 200, 90, 90]})
    model = model_of(HEAD, *ARMS, ask=['P(rate["A"] / rate["B"] > 1.1)'], row=table)
    rare, common = bc.fit_by(model, "shop", seed=1).iloc[[2, 5]].itertuples()
    assert (np.isnan(rare.mean), rare.exact, "effective draws" in rare.reason) == (True, False, True)
    assert common.mean > 10 * common.mcse > 0
