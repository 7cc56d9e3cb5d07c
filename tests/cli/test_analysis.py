import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayescheck as bc

COIN = "models/coin.yaml"
ODD_LABELS = ["=1+1", "+ve", "[red] & $x$", "007"]


@pytest.fixture
def run(command):
    def expecting(*arguments, status=0):
        code, out, said = command(*arguments)
        assert code == status, said
        return json.loads(out) if "--json" in arguments else out or said

    return expecting


@pytest.fixture
def survey(tmp_path):
    rows = {"Region": ODD_LABELS, "Number tested": 1000, "Found": 1}
    pd.DataFrame(rows).to_csv(tmp_path / "survey.csv", index=False)
    (tmp_path / "survey.yaml").write_text("""
        title: <b>Survey</b>
        tables:
          row: {file: survey.csv, columns: {tested: Number tested, positive: Found}}
        model: |
          rate[region] ~ Beta(1, 1)
          positive[row] ~ Binomial(tested, rate[region])
    """)
    return tmp_path / "survey.yaml"


def test_update_with_batches(run, tmp_path):
    batches = ["--batch", "flips=10,heads=7", "--batch", "flips = 20, heads = 9"]
    steps = run("update", COIN, *batches, "--json", "--out", tmp_path / "steps.csv")["steps"]
    assert [step["variables"]["theta"]["form"] for step in steps] == [
        "Beta(1, 1)",
        "Beta(8, 4)",
        "Beta(17, 15)",
    ]
    saved = pd.read_csv(tmp_path / "steps.csv").query("quantity == 'theta'")
    assert saved["mean"].tolist() == pytest.approx([1 / 2, 8 / 12, 17 / 32])


def test_update_with_batches_that_hold_lists(run):
    batch = ["--batch", "visitors=[10, 20],orders=[1, 2]"]
    last = run("update", "models/ab_test.yaml", *batch, *batch, "--json")["steps"][-1]
    assert last["variables"]["rate[new]"]["form"] == "Beta(5, 37)"


def test_labels_are_shown_as_typed(run, survey):
    assert "region [red] & $x$" in run("update", survey, "--by", "region")
    page = bc.update(bc.load(survey), by="region")._repr_html_()
    assert "&lt;b&gt;Survey" in page
    assert "[red] &amp; $x$" in page


def test_sweep_prints_and_plots(run, tmp_path):
    text = run("sweep", "models/positive_test.yaml", "prevalence=0.01,0.5", "--plot", tmp_path / "sweep.png")
    assert "0.1538" in text and "0.9474" in text
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")


def test_compare(run, tmp_path):
    (tmp_path / "fair.yaml").write_text("data: {flips: 10, heads: 7}\nmodel: heads ~ Binomial(flips, 0.5)")
    arguments = ["compare", COIN, tmp_path / "fair.yaml", "--set", "flips=250", "--set", "heads=140"]
    assert "2.09765 times as probable under fair as under coin" in run(*arguments)
    result = run(*arguments, "--prior", "1/4,3/4", "--json")
    assert result["bayes_factors"]["fair"]["coin"] == pytest.approx(2.09765, abs=5e-6)
    assert result["models"]["coin"]["probability"] == pytest.approx(1 / (1 + 3 * 2.09765), rel=1e-5)


def test_a_simulated_table_is_safe_and_feeds_back(run, survey, tmp_path):
    table = tmp_path / "simulated.csv"
    made = run("simulate", survey, "--out", table, "--json")
    assert "'=1+1" in table.read_text()
    fitted = run("fit", survey, "--set", f"row={table}", "--json")["variables"]
    means = [fitted[f"rate[{label}]"]["mean"] for label in ODD_LABELS]
    assert means == pytest.approx((np.array(made["data"]["positive"]) + 1) / 1002)


def test_a_simulated_spec_stands_alone(run, survey, tmp_path):
    (folder := tmp_path / "elsewhere").mkdir()
    for spec, name in ((survey, "positive"), ("models/ab_test.yaml", "orders")):
        made = run("simulate", spec, "--out", folder / "new.yaml", "--json")
        assert bc.load(folder / "new.yaml").random[name].observed.tolist() == made["data"][name]


def test_a_column_that_was_set_is_saved_with_the_table(run, survey, tmp_path):
    run("simulate", survey, "--set", "tested=[0, 0, 0, 5]", "--fix", "rate=1", "--out", tmp_path / "new.yaml")
    assert pd.read_csv(tmp_path / "new_row.csv")["Number tested"].tolist() == [0, 0, 0, 5]
    assert bc.load(tmp_path / "new.yaml").random["positive"].observed.tolist() == [0, 0, 0, 5]


def test_a_new_design_need_not_fit_the_old_observations(run, tmp_path):
    options = ["--set", "flips=5", "--fix", "theta=1", "--count", "2", "--truth", tmp_path / "truth.csv"]
    assert run("simulate", COIN, *options) == "dataset,heads\n1,5\n2,5\n"
    assert pd.read_csv(tmp_path / "truth.csv")["theta"].tolist() == [1, 1]


def test_calibrate_a_function_in_a_file(run, tmp_path):
    (file := tmp_path / "mine.py").write_text(
        "print('loading')\n"
        "def right(data, rng):\n"
        "    return {'theta': rng.beta(1 + data['heads'], 1 + data['flips'] - data['heads'], 200)}\n"
        "def prior(data, rng):\n"
        "    return {'theta': rng.random(200)}\n"
    )
    common = ["calibrate", COIN, "--seed", 1, "--datasets", 100, "--sampler"]
    assert run(*common, f"{file}:right", "--json")["verdict"] == "agree"
    assert "DISAGREE: the ranks of log likelihood" in run(*common, f"{file}:prior", status=1)
    assert "Did you mean `right`" in run(*common, f"{file}:rihgt", status=2)


def test_a_short_calibration_is_inconclusive(run, tmp_path):
    assert "INCONCLUSIVE" in run("calibrate", COIN, "--datasets", 5, "--plot", tmp_path / "r.svg", status=3)
    assert "<svg" in (tmp_path / "r.svg").read_text()


def test_no_input_is_overwritten(run, survey):
    table = Path(survey).with_suffix(".csv")
    before = table.read_text(), survey.read_text()
    for command, out in (("simulate", table), ("simulate", survey), ("update", table)):
        assert "already reads" in run(command, survey, "--out", out, status=2)
    assert (table.read_text(), survey.read_text()) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sweep", COIN, "flips"], "has no values"),
        (["sweep", COIN, "heads=0..5", "--log"], "no log scale"),
        (["update", COIN, "--batch", "7"], "has no value"),
        (["update", COIN, "--out", "steps.ods"], ".csv, .tsv or .xlsx"),
        (["compare", COIN], "two models"),
        (["simulate", COIN, "--set", "theta=0.7"], "--fix theta"),
        (["simulate", COIN, "--count", 2, "--out", "many.yaml"], "one data set"),
        (["calibrate", COIN, "--sampler", "nowhere.py:f"], "no such file"),
    ],
)
def test_bad_input(run, arguments, message):
    assert message in run(*arguments, status=2)
