import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.engines import solve
from bayescheck.report.figure_table import figure_table
from bayescheck.report.page.answers import answer_blocks
from bayescheck.report.plots.cells import choose_cells
from bayescheck.report.plots.overview import plot_fit
from bayescheck.report.plots.people import expected_people
from bayescheck.report.plots.survival import kaplan_meier
from bayescheck.report.terminal import as_text, show_fit
from bayescheck.results.posterior import Settings
from tests.report.plots.looking import curve, layout_faults, words


def example(name, **data):
    return bc.load(f"models/{name}.yaml", **data)


def test_a_coin_shows_its_three_curves_and_the_name_of_its_posterior():
    figure = bc.plots.posterior(bc.parse("data: {k: 7}\nmodel: |\n p ~ Beta(2, 5)\n k ~ Binomial(10, p)"))
    for label, law in {"prior": stats.beta(2, 5), "posterior": stats.beta(9, 8)}.items():
        x, y = curve(figure, label)
        np.testing.assert_allclose(y, law.pdf(x), rtol=1e-9)
    x, y = curve(figure, "likelihood (scaled)")
    np.testing.assert_allclose(y, stats.beta(8, 4).pdf(x), rtol=1e-3)
    assert "posterior Beta(9, 8)" in words(figure)


def test_a_finite_unknown_has_stems_at_its_labels():
    figure = bc.plots.posterior(example("suspect"))
    assert curve(figure, "prior")[1] == pytest.approx([0.8, 0.2])
    assert curve(figure, "likelihood (scaled)")[1] == pytest.approx([12 / 22, 10 / 22])
    assert curve(figure, "posterior")[1] == pytest.approx([96 / 116, 20 / 116])
    assert {"male", "female"} <= set(words(figure))


def test_a_variable_derived_from_a_finite_unknown_has_an_exact_prior_and_likelihood():
    figure = bc.plots.posterior(example("coin_100_points"), names="theta")
    theta, prior = curve(figure, "prior")
    weights, likelihood = np.minimum(theta, 1 - theta), stats.binom(10, theta).pmf(7)
    np.testing.assert_allclose(prior, weights / weights.sum())
    np.testing.assert_allclose(curve(figure, "likelihood (scaled)")[1], likelihood / likelihood.sum())


def test_a_cell_of_a_plate_has_its_own_likelihood():
    x, y = curve(bc.plots.posterior(example("ab_test"), names="rate[new]"), "likelihood (scaled)")
    np.testing.assert_allclose(y, stats.beta(72, 1080).pdf(x), rtol=5e-3)


def test_a_share_of_a_dirichlet_has_a_beta_prior():
    model = bc.parse("dims: {c: [u, v, w]}\nmodel: s[c] ~ Dirichlet([1, 2, 4])")
    x, y = curve(bc.plots.posterior(model, names="s[v]"), "prior")
    np.testing.assert_allclose(y, 30 * x * (1 - x) ** 4)


def test_a_restricted_prior_is_not_drawn_as_written():
    model = bc.parse("data: {k: 4}\nmodel: |\n p ~ Beta(1, 1)\n require p > 0.5\n k ~ Binomial(10, p)")
    x, y = curve(bc.plots.posterior(model), "prior")
    assert np.all(y[x < 0.49] == 0)
    assert y[x > 0.51].mean() == pytest.approx(2, abs=0.1)


def test_the_likelihood_is_in_view_when_it_conflicts_with_the_prior():
    model = bc.parse("data: {y: 10}\nmodel: |\n mu ~ Normal(0, 1)\n y ~ Normal(mu, 1)")
    figure = bc.plots.posterior(model)
    for label, peak in {"prior": 0, "posterior": 5, "likelihood (scaled)": 10}.items():
        x, y = curve(figure, label)
        assert x[y.argmax()] == pytest.approx(peak, abs=0.1)


def test_a_flat_prior_is_left_out():
    figure = bc.plots.posterior(bc.parse("data: {y: 1}\nmodel: |\n mu ~ Flat()\n y ~ Normal(mu, 1)"))
    assert "prior" not in words(figure)
    assert "posterior" in words(figure)


def test_an_unreliable_fit_says_so_in_its_picture():
    fit = solve(example("coin"), "exact", Settings(ess=400, seed=1))
    doubted = replace(fit, posterior=replace(fit.posterior, problems=("Stuck.",)))
    assert "UNRELIABLE: Is this coin fair?" in words(plot_fit(doubted))


@pytest.mark.parametrize(("positive", "counts"), [(1, [[9, 49.5], [1, 940.5]]), (0, [[1, 940.5], [9, 49.5]])])
def test_people_are_counted_with_the_result_that_was_seen_first(positive, counts):
    model = example("positive_test", positive=positive)
    np.testing.assert_allclose(expected_people(model), counts)
    figure = bc.plots.people(model)
    assert sum(len(line.get_xdata()) for line in figure.axes[0].lines) == 1000
    assert {"9 ill, positive", "940.5 not ill, not positive"} <= set(words(figure))


def test_replicates_of_a_coin_follow_the_beta_binomial():
    figure = bc.plots.predictive(example("coin"))
    heads, shares = curve(figure, "replicated")
    expected = stats.betabinom(10, 8, 4).pmf(heads)
    assert np.all(abs(shares - expected) < 5 * np.sqrt(expected / 10_000))
    assert curve(figure, "observed")[0] == [7]


def test_a_forest_puts_each_interval_beside_its_label():
    axes = bc.plots.forest(example("ab_test")).axes[0]
    rows = {label.get_text(): label.get_position()[1] for label in axes.get_yticklabels()}
    for label, law in {"old": stats.beta(55, 1147), "new": stats.beta(72, 1080)}.items():
        ends = np.concatenate([x.get_xdata() for x in axes.lines if all(x.get_ydata() == rows[label])])
        assert [ends.min(), ends.max()] == pytest.approx(law.interval(0.95))


def test_pairs_put_each_variable_on_the_axis_that_names_it():
    model = bc.parse("model: |\n a ~ Uniform(0, 1)\n b ~ Uniform(10, 11)\n c ~ Uniform(20, 21)")
    figure, start = bc.plots.pairs(model), {"a": 0, "b": 10, "c": 20}
    (corner,) = (axes for axes in figure.axes if axes.get_xlabel() and axes.get_ylabel())
    named = [start[corner.get_xlabel()], start[corner.get_ylabel()]]
    assert np.all(np.floor(corner.collections[0].get_offsets()) == named)
    assert layout_faults(figure) == []


AWKWARD = {
    "far from zero": "model: x ~ Normal(1e9, 1e-3)",
    "tiny": "model: x ~ Exponential(1e12)",
    "heavy tails": "model: x ~ Cauchy(0, 1)",
    "piled at both ends": "model: x ~ Beta(0.01, 0.01)",
    "certain": "data: {y: 1}\nmodel: |\n x ~ Bernoulli(0.5)\n y ~ Bernoulli(x)",
    "a wide count": "model: x ~ Poisson(1e6)",
    "an atom and a density": "model: |\n x ~ Normal(0, 1)\n y = max(x, 0)",
    "undefined at times": "model: |\n x ~ Normal(0, 1)\n y = log(x)",
    "a large plate": "dims: {i: 1..300}\nmodel: x[i] ~ Normal(i, 30)",
    "a plate of labels": "dims: {i: 1..9, c: [u, v]}\nmodel: x[i] ~ Categorical(over=c)",
    "many labels": f"dims: {{c: {[f'candidate {i}' for i in range(60)]}}}\nmodel: x ~ Categorical(over=c)",
    "missing data": "data:\n y[i]: [1, null, 3]\nmodel: |\n m ~ Gamma(1, 1)\n y[i] ~ Poisson(m)",
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spec", AWKWARD.values(), ids=AWKWARD)
def test_awkward_posteriors_are_legible(spec):
    assert layout_faults(plot_fit(solve(bc.parse(spec), "auto", Settings(ess=1000, seed=1)))) == []


@pytest.mark.parametrize("rows", [3, 30, 300])
@pytest.mark.parametrize("law", ["Bernoulli(p)", "Poisson(3 * p)", "Normal(p, 1)"])
def test_any_data_can_be_set_against_its_replicates(law, rows):
    data = np.append(np.arange(rows - 1) % 2, np.nan)
    model = bc.parse(f"data:\n y[i]: [0]\nmodel: |\n p ~ Beta(1, 1)\n y[i] ~ {law}", y=data)
    figure = bc.plots.predictive(bc.fit(model, ess=400, seed=1), model)
    assert "observed" in words(figure)
    assert layout_faults(figure) == []


def test_rows_count_from_one_unless_they_have_labels_or_results():
    def ticks(dims, y):
        spec = f"{dims}\ndata:\n y[i]: {y}\n arm[i]: [a, b, a]\nmodel: |\n"
        figure = bc.plots.predictive(bc.parse(spec + " m[arm] ~ Normal(0, 1)\n y[i] ~ Normal(m[arm], 1)"))
        return [label.get_text() for label in figure.axes[0].get_xticklabels()]

    assert ticks("", "[1, 2, 3]") == ["1, a", "2, b", "3, a"]
    assert ticks("dims: {i: 0..2}", "[1, 2, 3]") == ["0", "1", "2"]
    assert ticks("", "[1, NA, 3]") == ["0", "2"]


def test_yes_or_no_data_is_shown_as_the_share_in_each_group():
    spec = "data:\n y[i]: [1, 0, 0, 0, 1, 1]\n arm[i]: [a, a, a, a, b, b]\nmodel: |\n"
    axes = bc.plots.predictive(bc.parse(spec + " p[arm] ~ Beta(1, 1)\n y[i] ~ Bernoulli(p[arm])")).axes[0]
    (marks,) = (x for x in axes.collections if x.get_label() == "observed")
    assert marks.get_offsets()[:, 1].tolist() == [0.25, 1]


@pytest.mark.parametrize("censoring", ["right=not died", "upper=limit"])
def test_censored_times_are_drawn_as_a_kaplan_meier_curve_in_the_band_of_the_model(censoring):
    rng = np.random.default_rng(1)
    true, limit = rng.exponential(2, 200).round(1) + 0.1, rng.integers(1, 6, 200) + 0.05
    times, died = np.minimum(true, limit), true < limit
    column = censoring.replace("=", " ").split()[-1]
    spec = f"data:\n t[i]: [0]\n {column}[i]: [0]\nmodel: t[i] ~ Censored(Exponential(0.5), {censoring})"
    axes = bc.plots.predictive(bc.parse(spec, t=times, **{column: died if column == "died" else limit})).axes[
        0
    ]
    at, share = axes.lines[0].get_xydata().T
    expected = stats.ecdf(stats.CensoredData.right_censored(times, ~died)).sf.evaluate(at)
    np.testing.assert_allclose(share, expected)
    # Nobody is censored before 1, so the band is a Binomial's. Of 500 replicates, its ends err by 0.004.
    x, y = axes.collections[0].get_paths()[0].vertices.T
    at_one = y[x == x[x < 1].max()]
    ends = np.array(stats.binom(200, np.exp(-0.5 * x[x < 1].max())).interval(0.95)) / 200
    assert [at_one.min(), at_one.max()] == pytest.approx(ends, abs=0.025)


def test_a_late_entry_is_not_at_risk_before_it():
    times, entries = np.array([1.0, 3, 4, 5]), np.array([0, 0, 2, 2])
    shares = kaplan_meier(times, np.array([0, 0, 1, 0], bool), entries, np.array([0, 1, 3, 4, 5]))
    assert shares == pytest.approx([1, 1 / 2, 1 / 3, 1 / 3, 0])


PANEL = """
dims: {store: [north, south], week: 1..3}
data: {"y[store, week]": [[1, 2, NA], [NA, 8, 7]]}
model: |
  b[store] ~ Normal(0, 5)
  y[store, week] ~ Normal(b * week, 1)
"""


def test_each_series_of_a_panel_has_its_own_curve():
    figure = bc.plots.fitted(bc.parse(PANEL))
    assert {"store = north", "store = south", "week"} <= set(words(figure))


def test_a_table_lists_missing_cells_under_the_dims_that_were_written():
    header, rows = figure_table(solve(bc.parse(PANEL), "exact", Settings(ess=400, seed=1)), ["y"])
    assert [row[2:4] for row in (header, *rows)] == [["store", "week"], ["north", 3], ["south", 1]]


def test_a_fitted_line_and_its_band_are_those_of_the_closed_form():
    x = np.array([3.0, 1, 4, 2, 5])
    spec = "data:\n x[i]: [0]\n y[i]: [0]\nmodel: |\n b ~ Normal(0, 1)\n y[i] ~ Normal(b * x, 1)"
    figure, law = bc.plots.fitted(bc.parse(spec, x=x, y=2 * x)), stats.norm(110 / 56, 56**-0.5)
    knots, line = curve(figure, "fitted mean")
    band = figure.axes[0].collections[1].get_paths()[0].vertices
    slopes = band[:, 1] / band[:, 0]
    # Of 4,000 draws, the median has an error of 0.02 sd, and the ends one of 0.043.
    np.testing.assert_allclose(line / knots, law.mean(), atol=0.1 * law.std())
    assert [slopes.min(), slopes.max()] == pytest.approx(law.interval(0.95), abs=0.2 * law.std())


def test_a_count_that_is_predicted_is_drawn_where_it_has_mass():
    model = bc.parse(
        "data: {k: 300}\nmodel: |\n p ~ Beta(1, 1)\n k ~ Binomial(1000, p)\n n ~ Binomial(80, p)"
    )
    assert bc.plots.posterior(model, names="n").axes[0].get_xlim()[1] < 50


def test_dates_and_any_script_are_drawn_quietly(tmp_path):
    days = np.arange("2026-01-01", "2026-07-01", dtype="datetime64[D]").astype(str).tolist()
    figure = bc.plots.overview(bc.parse(f"dims: {{day: {days}}}\nmodel: x[day] ~ Normal(0, 1)"))
    assert ("Mar" in words(figure), layout_faults(figure)) == (True, [])
    figure = bc.plots.forest(bc.parse("dims: {city: [东京, ไทย]}\nmodel: x[city] ~ Normal(0, 1)"))
    figure.savefig(tmp_path / "a.png")
    figure.savefig(tmp_path / "a.svg")
    assert ">东京<" in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_a_series_is_fitted_one_step_ahead_and_forecast_past_its_data():
    spec = "dims: {t: 1..5}\nmodel: y[t] ~ Normal(0.5 * y[t - 1], 1) where t > 1"
    figure = bc.plots.fitted(bc.parse(spec, y=[8, -20, 40, np.nan, np.nan]))
    knots, line = curve(figure, "fitted mean")
    means, sds = np.array([4, -10, 20, 10]), np.sqrt([1, 1, 1, 1.25])
    assert (knots.tolist(), line) == ([2, 3, 4, 5], pytest.approx(means, abs=0.05))
    band = figure.axes[0].collections[0].get_paths()[0].vertices
    tops = [band[band[:, 0] == t, 1].max() for t in knots]
    assert tops == pytest.approx(means + 1.96 * sds, abs=0.25)  # Five errors, of 4,000 draws.


def test_a_reader_sees_each_correlation_once_and_a_file_has_the_whole_matrix():
    model = bc.parse("dims: {k: [a, b, c], k2: k}\nmodel: corr[k, k2] ~ LKJCorr(2)")
    fit, above = solve(model, "exact", Settings(ess=200, seed=1)), ["a,b", "a,c", "b,c"]
    for text in (as_text(show_fit(fit)), str(answer_blocks(fit, ())), str(words(plot_fit(fit)))):
        assert re.findall(r"\b[abc],[abc]\b", text) == above
    assert len(figure_table(fit)[1]) == 9
    assert [cell.key for cell in choose_cells(fit, ["corr", "corr[b,a]"])] == [
        f"corr[{x}]" for x in (*above, "b,a")
    ]
