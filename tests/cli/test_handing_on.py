"""Tables, workbooks and pages from `fit`, and the same from Python."""

import json
from html import escape

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bayescheck as bc
from tests.specs import MODELS

SEGMENTS = ["=1+1", "+41", "-x", "@home", "<b>&", "007", "Zürich", "东京", *(f"s{i}" for i in range(22))]
SPEC = f"""
dims:
  mean: {json.dumps(SEGMENTS, ensure_ascii=False)}
  page: [old, new]
data:
  orders[mean, page]: {np.arange(60).reshape(30, 2).tolist()}
model: |
  rate[mean, page] ~ Beta(1, 1)
  orders[mean, page] ~ Binomial(100, rate)
  best[mean] = argmax(rate, page)
ask:
  - P(rate["s0", "new"] > 0.2)
"""


@pytest.fixture
def spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spec.yaml").write_text(SPEC, encoding="utf-8")
    return tmp_path / "spec.yaml"


def test_thirty_segments_reach_the_table_the_workbook_and_the_page(command, spec):
    status, out, _ = command(
        "fit", spec, "--ess", "200", "--out", "a.csv", "--out", "a.xlsx", "--report", "a.html"
    )
    assert (status, "--show rate" in out) == (0, True)
    table, book = (
        pd.read_csv("a.csv", dtype={"mean_label": str}),
        pd.read_excel("a.xlsx", engine="openpyxl", dtype={"mean_label": str}),
    )
    assert book["mean"][0] == pytest.approx(stats.beta(18, 84).sf(0.2))
    rates = book[book["variable"] == "rate"]
    assert list(zip(rates["mean_label"], rates["page"], strict=True)) == [
        (s, p) for s in SEGMENTS for p in ("old", "new")
    ]
    np.testing.assert_allclose(rates["upper"], stats.beta(1 + np.arange(60), 101 - np.arange(60)).ppf(0.975))
    np.testing.assert_allclose(book[book["variable"] == "best"].groupby("mean_label")["mean"].sum(), 1)
    np.testing.assert_allclose(table["mean"], book["mean"])
    assert list(table["mean_label"].dropna().unique()) == ["'=1+1", "+41", "'-x", "'@home", *SEGMENTS[4:]]
    cells = [cell for row in openpyxl.load_workbook("a.xlsx").active.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells if cell.value in SEGMENTS} == {"s"}
    page = spec.with_name("a.html").read_text(encoding="utf-8")
    assert all(f"rate[{escape(segment)},new]" in page for segment in SEGMENTS)


@pytest.mark.parametrize("words", [["fit"], ["check", "--engine", "exact,metropolis", "--tolerance", "0.5"]])
def test_show_gives_a_variable_whole_and_no_other(command, spec, words):
    _, out, _ = command(*words, spec, "--ess", "200", "--seed", "1", "--show", "rate")
    assert all(f"rate[{segment},old]" in out for segment in SEGMENTS)
    assert "best[" not in out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--show", "rat"], "Did you mean `rate`"),
        (["--out", "a.txt"], ".nc, .csv, .tsv or .xlsx"),
        (["--out", "a.csv", "--group", "prior"], "FILE.nc"),
        (["--along", "x", "--plot", "a.png"], "`x` is not a column"),
        (["--predictive"], "Add --plot"),
    ],
)
def test_a_slip_is_refused_before_any_work(command, spec, words, message):
    status, out, said = command("fit", spec, *words)
    assert (status, out, message in said) == (2, "", True)


def test_python_has_the_answers_of_a_saved_sampler(tmp_path):
    coin = bc.load(MODELS / "coin.yaml")
    idata = bc.fit(coin, "metropolis", ess=400, seed=1)
    bc.save(tmp_path / "coin.tsv", idata, coin, show="theta")
    table = pd.read_csv(tmp_path / "coin.tsv", sep="\t", index_col="quantity")
    assert list(table.index) == ["P(theta > 0.5)", "theta"]
    np.testing.assert_allclose(table["mean"], bc.summary(idata).loc[table.index, "mean"])


def test_the_prior_alone_predicts_the_observations(command, tmp_path):
    _, out, _ = command("fit", MODELS / "coin.yaml", "--prior-only", "--json", "--out", tmp_path / "a.nc")
    result, idata = json.loads(out), xr.load_datatree(tmp_path / "a.nc")
    assert (result["roles"]["observed"], result["log_evidence"]) == ([], None)
    assert result["variables"]["heads"]["sd"] == pytest.approx(stats.betabinom(10, 1, 1).std())
    assert "posterior" not in idata.children
    assert ("theta" in idata["prior"], "heads" in idata["prior_predictive"]) == (True, True)
    assert bc.table(idata, MODELS / "coin.yaml")["prior_only"].all()
