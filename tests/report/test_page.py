import base64
from dataclasses import replace
from html.parser import HTMLParser
from textwrap import dedent
from xml.etree import ElementTree

import numpy as np
import pytest

import bayescheck as bc
from bayescheck.engines import solve
from bayescheck.report.page import check_fragment, make_page, thinning
from bayescheck.report.page.answers import answer_blocks
from bayescheck.results.posterior import Settings
from tests.specs import model_of
from tests.test_plots import LABELS, MARKED_UP, TITLE


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text.strip())

    def words_in_pictures(self):
        images = (ElementTree.fromstring(base64.b64decode(x.partition(",")[2])) for x in self.addresses)
        return {text.text for image in images for text in image.iterfind(".//{*}text")}


@pytest.fixture(scope="module")
def result():
    return bc.check(bc.parse(MARKED_UP), engines=["exact", "metropolis"], ess=1000, seed=1)


@pytest.fixture(scope="module")
def page(result):
    return Page(make_page(result, ["bayescheck", "check", "my spec.yaml"]))


def test_the_users_words_stay_text(page, result):
    for shown in (page, Page(check_fragment(result))):
        assert "script" not in shown.tags
        assert TITLE in shown.texts
        assert all(f"rate[{label}]" in shown.texts for label in LABELS)
    assert set(LABELS) <= page.words_in_pictures()


def test_the_page_shows_missing_observations_and_resolved_priors():
    model = model_of(
        "p ~ Beta(mode=0.5, above=0.1, mass=0.972)\ny[row] ~ Bernoulli(p)", y__row=[1, 0, np.nan]
    )
    texts = Page(bc.check(model, engines=["exact", "grid"], seed=1).to_html()).texts
    assert {"y (1 missing)", "p ~ Beta(2, 2)"} <= set(texts)


def test_the_page_needs_no_other_file(page):
    assert page.addresses
    assert all(address.startswith("data:image/") for address in page.addresses)
    assert not any("url(" in text or "@import" in text for text in page.texts)


def test_the_verdict_comes_first_and_the_command_has_the_seed(page, result):
    parts = [
        f"Verdict: {result.verdict}",
        'P(best == "R&D")',
        "Plots",
        "The model",
        "The engines side by side",
        "Diagnostics",
    ]
    places = [page.texts.index(x) for x in [*parts, "bayescheck check 'my spec.yaml' --seed 1"]]
    assert places == sorted(places)


def test_a_disagreement_gives_its_reason_and_the_data_in_force():
    model = bc.load("models/coin.yaml", heads=3)
    result = bc.check(model, against={"theta": np.random.default_rng(1).beta(8, 4, (4, 500))}, seed=1)
    page = Page(make_page(result))
    assert "Verdict: disagree" in page.texts
    assert str(result.findings[0]).replace("`", "").replace(" ", "") in "".join(page.texts).replace(" ", "")
    assert page.texts[page.texts.index("heads", page.texts.index("values")) :][:3] == [
        "heads",
        "observed",
        "3",
    ]
    assert "beyond error" in page.words_in_pictures()


@pytest.mark.parametrize(
    "spec",
    [
        "model: x ~ Normal(0, 1)",
        "data: {y: 1}\nmodel: |\n x ~ Flat()\n y ~ Cauchy(x, 1)",
        "dims: {i: 1..50}\ndata: {y: 1}\nmodel: |\n x[i] ~ Bernoulli(0.1)\n y ~ Poisson(1 + sum(x, i))",
    ],
)
def test_any_check_has_a_page(spec):
    result = bc.check(bc.parse(spec), engines=["grid", "metropolis"], ess=400, seed=1)
    assert f"Verdict: {result.verdict}" in Page(make_page(result)).texts


def test_a_large_check_frees_its_draws_and_keeps_its_figures(result, page, monkeypatch):
    monkeypatch.setattr(thinning, "_MOST_CELLS_LEFT_ALONE", 0)
    monkeypatch.setattr(thinning, "_DRAWS_KEPT", 200)
    copy = replace(result, fits=dict(result.fits))
    thinned = Page(make_page(copy, ["bayescheck", "check", "my spec.yaml"], is_last_use=True))
    assert [fit.posterior.draws.count for fit in copy.fits.values()] == [200, 200]
    assert [text for text in thinned.texts if text and "To save memory" not in text] == list(
        filter(None, page.texts)
    )


def test_of_many_labels_the_likeliest_comes_first():
    spec = f"dims: {{k: {list('abcdefghijklm')}}}\nmodel: x ~ Categorical({[0.05] * 12 + [0.4]}, over=k)"
    (block,) = answer_blocks(solve(bc.parse(spec), "exact", Settings(ess=400, seed=1)), ())
    assert block.rows[0].texts[:2] == ['P(x == "m")', "0.4"]


def test_the_page_leads_with_the_questions_and_then_the_end_results():
    spec = """
    dims: {variant: [a, b, c]}
    data: {"orders[variant]": [50, 80, 55]}
    model: |
      rate[variant] ~ Beta(1, 1)
      orders[variant] ~ Binomial(1000, rate)
      value[variant] = 20 * rate
      lift[variant] = value / value["a"] - 1
      is_best[variant] = value == max(value, variant)
    ask: ['P(lift["b"] > 0.5)']
    """
    texts = Page(make_page(solve(bc.parse(dedent(spec)), "exact", Settings(ess=400, seed=1)))).texts
    rows = [row.format(v) for row in ("lift[{}]", "P(is_best[{}])", "value[{}]", "rate[{}]") for v in "abc"]
    places = [texts.index(x) for x in ['P(lift["b"] > 0.5)', *rows, "Plots"]]
    assert places == sorted(places)
    assert all(texts.count(row) == 1 for row in rows)
