import math
import pickle
import subprocess
import sys

import pytest

import bayescheck as bc
from tests.frontends.spec.writing import COIN, COIN_DATA, labels_of, model_of, observed, value_of

GRID = """
dims:
  site: [north, south]
  size: [10, 2, 7]
data:
  counts[site, size]: [[1, 2, 3], [4, 5, 9]]
  turned[size, site]: [[10, 40], [20, 50], [30, 60]]
"""


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1 + 2 * 3 ** 2", 19),
        ("-2 ** 2", -4),
        ("-7 // 2 + -7 % 3", -2),
        ("1 < 2 <= 2 != 3", 1),
        ("3 > 2 > 2", 0),
        ("(1 < 2) + (2 < 3) + True + true", 4),
        ("not 0 and (0 or 1)", 1),
        ("5 if 0 else 6 if 1 else 7", 6),
        ("invlogit(logit(0.25)) + log1p(0) + abs(-1)", 1.25),
        ("sqrt(exp(log(16)))", 4),
        ("min(2, 3) + max(2, 30)", 32),
        ("2 * pi", math.tau),
        ("(1 +  # it's a comment (\n     2)", 3),
        ("3 \N{MINUS SIGN} 2 \N{MULTIPLICATION SIGN} 2\N{SUPERSCRIPT TWO} \N{LESS-THAN OR EQUAL TO} -5", 1),
    ],
)
def test_expressions_mean_what_they_do_in_python(expression, expected):
    assert value_of(model_of("", f"x = {expression}"), "x") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("x[site, size] = counts + turned", [[11, 22, 33], [44, 55, 69]]),
        ("x[size, site] = counts", [[1, 4], [2, 5], [3, 9]]),
        ('x = counts["south", 2]', 5),
        ("x[size] = counts[\u201csouth\u201d]", [4, 5, 9]),
        ("x[site] = counts[site, 7]", [3, 9]),
        ("x[size] = size", [10, 2, 7]),
        ('x[site] = site == "south"', [0, 1]),
        ("x[site] = sum(counts, size)", [6, 18]),
        ("x[size] = prod(counts, site)", [4, 10, 27]),
        ("x[site] = mean(counts, size) + max(counts, size) - min(counts, size)", [4, 11]),
        ("x[site] = argmax(counts, size)", [7, 7]),
        ('x[size] = argmin(counts, site) == "north"', [1, 1, 1]),
        ("x[site, size] = [1, 2, 3]", [[1, 2, 3], [1, 2, 3]]),
        ("x[site, size] = [[1, 2, 3], [4, 5, 6]]", [[1, 2, 3], [4, 5, 6]]),
    ],
)
def test_dims_broadcast_by_name_and_select_by_label(statement, expected):
    model = model_of(GRID, statement, "both[site, size] = counts * turned")
    assert value_of(model, "x") == expected


def test_statements_may_come_in_any_order():
    model = model_of(COIN_DATA, "again ~ Bernoulli(theta)", *reversed(COIN))
    roles = [[v.name for v in role] for role in (model.unknowns, model.observed, model.predicted)]
    assert roles == [["theta"], ["heads"], ["again"]]


def test_names_do_not_clash_with_functions_or_keywords():
    model = model_of("data:\n  y[i]: [1, 3]", "mean = mean(y, i)", "lambda = mean + 1", "θ = lambda * 2")
    assert value_of(model, "θ") == 6


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        ("[yes, no, NA, null]", ["yes", "no", "NA", "null"]),
        ("[01, 02]", ["01", "02"]),
        ("[1.1, 1.10]", ["1.1", "1.10"]),
        ("[AA, Aa, aa]", ["AA", "Aa", "aa"]),
        ("[\u201cA\u201d, Zürich]", ["A", "Zürich"]),
        ("[1/4, 0.50, 1e-3]", [0.25, 0.5, 0.001]),
        ("-1..2", [-1, 0, 1, 2]),
    ],
)
def test_listed_labels_stay_as_typed(written, labels):
    assert labels_of(model_of(f"dims:\n  k: {written}", "x[k] ~ Normal(0, 1)"), "x") == labels


def test_blank_observations_are_missing_and_words_are_outcomes():
    model = model_of("data:\n  y[i]: [1, NA, No, ~, positive, tails]", "y[i] ~ Bernoulli(0.5)")
    assert observed(model, "y") == [1, None, 0, None, 1, 0]


def test_an_observed_categorical_is_given_by_label():
    model = model_of("dims: {sky: [sun, rain]}\ndata: {today: Rain}", "today ~ Categorical(over=sky)")
    assert observed(model, "today") == 1


def test_an_observed_categorical_may_supply_its_own_labels():
    model = model_of("data:\n  pet[i]: [cat, dog, cat]", "pet[i] ~ Categorical(over=pet)")
    assert model.random["pet"].over.labels.tolist() == ["cat", "dog"]


def test_a_mapping_is_matched_by_label():
    model = model_of("dims: {arm: [A, B]}\ndata:\n  wins[arm]: {B: 3, A: 5}", "wins[arm] ~ Poisson(4)")
    assert observed(model, "wins") == [5, 3]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ('sex == "male"', [1, 1, 0]),
        ('ward == "3A"', [0, 0, 1]),
        ("treated == 1", [1, 0, 1]),
        ("5 * treated", [5, 0, 5]),
        ('age == "30"', [1, 0, 0]),
    ],
)
def test_data_is_a_label_or_a_number_as_its_use_demands(expression, expected):
    head = "data:\n  sex[i]: [Male, male, Female]\n  ward[i]: [1, 2, 3A]\n"
    head += "  treated[i]: [yes, no, Yes]\n  age[i]: [30, 40, 50]"
    uses = 'rest[i] = sex == "male" or ward == "1" or treated or age'
    assert value_of(model_of(head, f"x[i] = {expression}", uses), "x") == expected


def test_questions_keep_their_text_and_line():
    model = bc.parse("model: |\n  x ~ Normal(0, 1)\nask: |\n  P(x > 1)\n  E(x, given=x > 0)\n")
    assert [(q.text, q.place.line) for q in model.questions] == [("P(x > 1)", 4), ("E(x, given=x > 0)", 5)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_spec_saved_on_windows(tmp_path, encoding):
    text = "title:\xa0Genève at 20°\r\nmodel: |\r\n\xa0\xa0x = 3 \u2013 1\r\n"
    (tmp_path / "m.yaml").write_bytes(text.encode(encoding))
    model = bc.load(tmp_path / "m.yaml")
    assert (model.title, value_of(model, "x")) == ("Genève at 20°", 2)


def test_a_model_with_a_table_survives_pickling():
    model = bc.load("models/clinics.yaml")
    assert observed(pickle.loads(pickle.dumps(model)), "readmitted") == observed(model, "readmitted")


def test_small_specs_load_without_pandas():
    code = "import sys, bayescheck as bc; bc.load('models/clinics.yaml'); sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
