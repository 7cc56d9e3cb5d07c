import numpy as np
import pytest

import bayescheck as bc
from bayescheck.tables import delimited
from tests.frontends.spec.writing import labels_of, model_of, observed, value_of

SURVEY = [
    "p[region] ~ Beta(1, 1)",
    "given[row] = dose",
    "n[row] = number_tested",
    "positive[row] ~ Binomial(number_tested, p[region])",
]
CLEAN = "region,number_tested,positive,dose\nZürich,1200,31,0.5\n01,987,,-1234.25\nno,15300,402,2\n"


@pytest.fixture(params=["csv", "pandas"])
def load(request, tmp_path, monkeypatch):
    """Load a model over a file's content, once by each of the two readers."""
    monkeypatch.setattr(delimited, "PANDAS_FROM", 1 if request.param == "pandas" else 10**9)
    monkeypatch.chdir(tmp_path)

    def load(content, *statements, entry="t.csv", head=""):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return model_of(f"{head}\ntables:\n  row: {entry}", *(statements or SURVEY))

    return load


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("0.5", '"0,5"').replace("-1234.25", '"-1234,25"'),
    "thousands commas": CLEAN.replace("1200", '"1,200"').replace("-1234", '"-1,234').replace(".25", '.25"'),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("15300", "15.300"),
    "thousands spaces": CLEAN.replace("15300", "15\u202f300").replace("1200", "1'200"),
    "unicode minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "titles": 'Survey, "wave 2"\npositive\n\n' + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "header again": CLEAN.replace("no,", "region,number_tested,positive,dose\nno,"),
    "notes below": CLEAN + "\nSource: the ministry\n* provisional\n",
    "headers": CLEAN.replace("region,number_tested", " REGION ,Number Tested"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "rounding error": CLEAN.replace(",31,", ",31.000000000000004,"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "other columns": "".join(f'{n},"a, b\nc",{line}\n' for n, line in enumerate(CLEAN.splitlines())),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it(load, content):
    model = load(content)
    assert labels_of(model, "p") == ["Zürich", "01", "no"]
    assert observed(model, "positive") == [31, None, 402]
    assert (value_of(model, "n"), value_of(model, "given")) == ([1200, 987, 15300], [0.5, -1234.25, 2])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("0.5", ""), r"t.csv:2: the column `dose` is missing"),
        ("Title\n\n" + CLEAN.replace("402", "many"), r"t.csv:6: the column `positive` holds `many`"),
        (CLEAN.replace("402", "20000"), r"t.csv:4: `positive` is 20000"),
        (CLEAN.replace("987", "-1"), r"t.csv:3: the column `number_tested` holds -1"),
        (CLEAN.replace("0.5", "50%"), r"t.csv:2: .* percentage"),
        (CLEAN.replace("2\n", '"2,5"\n'), r"t.csv:4: .* one way throughout"),
        (CLEAN.replace("15300", "15,300"), r"t.csv:4: this row has 5 cells"),
        (CLEAN.replace("01,", '"01,'), r"t.csv:3: a quote"),
        (CLEAN.replace("01,", '",').replace("no,", '",'), r"t.csv:3: a quote"),
        (CLEAN + "Total,17487,433,\n", r"t.csv:5: `Total` in the column `region`"),
        (CLEAN + "Switzerland,17487,433,0\n", r"t.csv:5: the last row is the total"),
        (CLEAN + ",17487,,0\n", r"t.csv:5: the last row is the total"),
        (CLEAN.replace("no,", "East total,2187,31,0\nno,"), r"t.csv:4: `East total`"),
        (CLEAN.replace("dose", "dose,Positive,POSITIVE").replace(",positive", ",x"), r"columns 5, 6"),
        (CLEAN.replace("Zürich", "NA"), r"If NA is a label, list the labels under `dims`"),
        (CLEAN.replace("Zürich", "Aa").replace("no,", "aa,"), r"t.csv:4: .* same label as `Aa`"),
        (CLEAN.splitlines()[0], r"no rows"),
        ("", r"empty"),
        ("a,b\n1,2\n", r"The columns are a, b"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", r"not text"),
        (CLEAN.replace("no,", "n\0,"), r"t.csv:4: there is a NUL"),
        ("\n".join(["region", "Москва", "Казань", "Омск"]).encode("cp1251"), r"`encoding:`"),
        ("region,positive\n東京,1\n大阪,2\n京都,3".encode("shift_jis"), r"`encoding:`"),
        (CLEAN.replace("no,", "ZÜrich,").encode("cp1252"), r"t.csv:4: .* `Zürich` and `ZÜrich`"),
        (CLEAN.replace("402", "402.000001"), r"`positive` is 402.000001"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_row(load, content, message):
    with pytest.raises(bc.BadInput, match=message):
        load(content)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1,5\n1,234\n", [1.5, 1.234]),
        ('id,x\na,"1,234"\nb,"1,234,567"\n', [1234, 1234567]),
        ("id,x\na,1.234\nb,987\n", [1.234, 987]),
        ("id\tx\na\t1.234\nb\t2.345\n", [1.234, 2.345]),
        ("id;x\na;1.234\nb;0.123\n", [1.234, 0.123]),
        ('id,x\na,"1,234"\nb,987\n', None),
        ("id;x\na;1.234\nb;987\n", None),
        ("id;x\na;1,234\nb;987\n", None),
        ("id\tx\na\t1.234\nb\t987\n", None),
    ],
)
def test_one_mark_before_three_digits_needs_evidence(load, content, expected):
    if expected is None:
        with pytest.raises(bc.BadInput, match=r"t.csv:2: the column `x` .* could be 1234 or 1.234"):
            load(content, "y[row] = x")
    else:
        assert value_of(load(content, "y[row] = x"), "y") == expected


@pytest.mark.parametrize(("mark", "expected"), [(".", 1234), (",", 1.234)])
def test_the_spec_may_state_the_decimal_mark(load, mark, expected):
    model = load("x\n1,234\n", "y[row] = x", entry=f'{{file: t.csv, decimal: "{mark}"}}')
    assert value_of(model, "y") == [expected]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ("North|north |NORTH|South", ["North", "South"]),
        ("2|10|2.0", [2, 10]),
        ("1|01", ["1", "01"]),
        ("2019/20|2020/21", ["2019/20", "2020/21"]),
        ("90071992547409921|90071992547409922", ["90071992547409921", "90071992547409922"]),
        ("'=A|'+ve|'tis", ["=A", "+ve", "'tis"]),
        ("20°|½", ["20°", "½"]),
        ("A→B|✓|✗", ["A→B", "✓", "✗"]),
    ],
)
def test_labels(load, cells, labels):
    assert labels_of(load("g\n" + cells.replace("|", "\n"), "x[g] ~ Normal(0, 1)"), "x") == labels


@pytest.mark.parametrize(
    ("label", "encoding"), [("Москва", "cp1251"), ("東京", "shift_jis"), ("Łódź", "cp1250")]
)
def test_the_spec_may_state_the_encoding(load, label, encoding):
    content = CLEAN.replace("Zürich", label).replace("no,", f"{label.upper()},").encode(encoding)
    assert labels_of(load(content, entry=f"{{file: t.csv, encoding: {encoding}}}"), "p") == [label, "01"]


@pytest.mark.parametrize(("encoding", "message"), [("utf-8", "t.csv:2: "), ("hex", "not an encoding")])
def test_a_wrong_encoding(load, encoding, message):
    with pytest.raises(bc.BadInput, match=message):
        load(CLEAN.encode("cp1252"), entry=f"{{file: t.csv, encoding: {encoding}}}")


def test_merged_spellings_are_reported(load, caplog):
    load(CLEAN)
    assert not caplog.text
    assert labels_of(load(CLEAN.replace("no,", "zürich,").encode("cp1252")), "p") == ["Zürich", "01"]
    assert "`region`, spellings were merged into one label: 'Zürich' = 'zürich'" in caplog.text
    assert "read as Windows-1252, as in 'Zürich'" in caplog.text


def test_measurements_keep_every_digit(load):
    numbers = np.random.default_rng(1).normal(size=50).tolist()
    content = "id,y\n" + "".join(f"{n},{x!r}\n" for n, x in enumerate(numbers)) + ",\n50,NA\n51,\n"
    assert observed(load(content, "y[row] ~ Normal(0, 1)"), "y") == [*numbers, None, None]


def test_a_slip_far_down_a_column_of_measurements(load):
    content = "y\n" + "".join(f"{n}.5\n" for n in range(1000)) + "1.5 kg\n"
    with pytest.raises(bc.BadInput, match=r"t.csv:1002: the column `y` holds `1.5 kg`"):
        load(content, "y[row] ~ Normal(0, 1)")


def test_outcome_words_and_a_header_that_is_one(load):
    model = load("heads\nheads\nTAILS\nNA\nyes\n", "heads[row] ~ Bernoulli(0.5)")
    assert observed(model, "heads") == [1, 0, None, 1]


def test_a_value_is_not_taken_for_the_header(load):
    with pytest.raises(bc.BadInput, match="The columns are id, result"):
        load("id,result\na,negative\nb,positive\nc,negative\n", "positive[row] ~ Bernoulli(0.5)")


def test_words_for_totals_may_be_data(load):
    knees = load(
        "kind,y\ntotal,1\npartial,0\ntotal,1\n", "p[kind] ~ Beta(1, 1)", "y[row] ~ Bernoulli(p[kind])"
    )
    brands = load("brand,y\nShell,4\nTotal,9\n", "y[row] ~ Poisson(3)", head="dims: {brand: [Shell, Total]}")
    assert (labels_of(knees, "p"), observed(brands, "y")) == (["total", "partial"], [4, 9])


def test_an_average_is_refused_only_if_the_numbers_bear_it_out(load):
    statement = "y[row] ~ Normal(0, 9)"
    assert observed(load("rating,y\ngood,4\npoor,1\naverage,9\n", statement), "y") == [4, 1, 9]
    with pytest.raises(bc.BadInput, match=r"t.csv:4: `Average`"):
        load("rating,y\ngood,4\npoor,1\nAverage,2.5\n", statement)


def test_a_last_row_may_be_a_sum_by_chance_and_lack_its_observation(load):
    assert observed(load("n,k\n10,2\n10,3\n20,\n", "k[row] ~ Binomial(n, 0.5)"), "k") == [2, 3, None]


def test_columns_may_be_renamed_but_not_misnamed(load):
    content, statement = "No. ill (n),y\n3,4\n", "ill[row] ~ Poisson(y)"
    assert observed(load(content, statement, entry="{file: t.csv, columns: {ill: No. ill (n)}}"), "ill") == [
        3
    ]
    with pytest.raises(bc.BadInput, match="no column is headed `Sick`"):
        load(content, statement, entry="{file: t.csv, columns: {ill: Sick}}")
    with pytest.raises(bc.BadInput, match=r"uses the column `il`. Did you mean `ill`"):
        load(content, statement, entry="{file: t.csv, columns: {il: No. ill (n)}}")


def test_headers_that_differ_in_case_keep_their_own_names(load):
    assert value_of(load("N,n\n10,3\n", "x[row] = N - n"), "x") == [7]


def test_rows_follow_the_listed_labels_of_their_dim(load):
    assert value_of(load("row,x\nB,2\nA,1\n", "y[row] = x", head="dims: {row: [A, B]}"), "y") == [1, 2]


def test_a_column_named_as_the_rows_must_not_repeat(load):
    with pytest.raises(bc.BadInput, match=r"t.csv:4: .* repeats a label"):
        load("row,x\n1851,2\n1852,1\n1851,3\n", "y[row] = x * row")


def test_a_second_table_is_looked_up_by_label(load, tmp_path):
    (tmp_path / "r.csv").write_text("region,people\nS,5\nN,7\n")
    model = load("region,y\nN,1\nS,2\nN,3\n", "x[row] = people[region] * y", entry="t.csv\n  region: r.csv")
    assert value_of(model, "x") == [7, 10, 21]


def test_a_column_that_the_model_does_not_use_can_be_had(load):
    table = load("Week,y\n3,1\n4,0\n", "y[row] ~ Bernoulli(0.5)").origin.tables["row"]
    assert (table.column("week").numbers().tolist(), table.column("month")) == ([3, 4], None)
