"""A table's `where:` and `missing:`, signs as outcomes, and R's row names."""

import numpy as np
import pytest

import bayescheck as bc


@pytest.fixture
def read(tmp_path):
    def observed(text, *options, family="Normal(p, 1)", encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        table = "".join(f"    {line}\n" for line in ("file: t.csv", *options))
        (tmp_path / "m.yaml").write_text(
            f"tables:\n  row:\n{table}model: |\n  p ~ Beta(1, 1)\n  y[row] ~ {family}", "utf-8"
        )
        return bc.load(tmp_path / "m.yaml").random["y"].observed

    return observed


def test_rows_that_are_left_out_may_hold_anything(read, caplog):
    text = "row,Age,site,y\na,17,N,oops\na,18,N,2\nb,,N,3\nc,40,S,4\nd,99,Total,9\n"
    np.testing.assert_array_equal(read(text, 'where: age >= 18 and site != "Total"'), [2, 4])
    assert "missing cell: 1, from row 4" in caplog.text


def test_a_filter_in_another_code_page(read):
    assert read(
        "\n".join(["город,y", "Пляж,1", "Шлюз,2"]),
        "encoding: cp1251",
        'where: город == "Шлюз"',
        encoding="cp1251",
    ) == [2]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("x > 5", "keeps no row"),
        ("x", "needs a condition"),
        ("z == 1", "`z`, which is no column"),
        ("x = 1", "=="),
    ],
)
def test_a_bad_filter(read, where, message):
    with pytest.raises(bc.BadInput, match=message):
        read("x,y\n1,2\n3,4\n", f"where: {where}")


def test_more_spellings_of_a_missing_cell(read):
    observed = read("x,y\n1,nd\n2,.\n3,-99.0\n4,1.5\n", 'missing: [ND, ".", -99]')
    np.testing.assert_array_equal(observed, [np.nan, np.nan, np.nan, 1.5])


def test_signs_are_outcomes_only_among_themselves(read):
    np.testing.assert_array_equal(
        read("x,y\n1,+\n2,-\n3,\n4,\u2212\n", family="Bernoulli(p)"), [1, 0, np.nan, 0]
    )
    with pytest.raises(bc.BadInput, match="holds `weak`"):
        read("y\n+\n-\nweak\n", family="Bernoulli(p)")
    with pytest.raises(bc.BadInput, match="`missing:`"):
        read("y\nyes\nno\n-\n", family="Bernoulli(p)")


@pytest.mark.parametrize(
    "text",
    [
        '"","y","x"\n"1",5,0\n"2",7,0\n',
        '"y" "x"\n"1" 5 0\n"2" 7 0\n',
        '"y" "x"\n"Mazda RX4" 5 0\n"Fiat 128" 7 0\n',
        '"y","x"\n"a",5,0\n"b",7,0\n',
        "y\tx\n1\t5\t0\n2\t7\t0\n",
        "y x\n5 0\n7 0\n",
        '"y","x"\n"5",0,\n"7",0,\n',
    ],
)
def test_row_names(read, text):
    np.testing.assert_array_equal(read(text), [5, 7])


def test_a_missing_header_is_not_taken_for_row_names(read):
    with pytest.raises(bc.BadInput, match="the header has 2"):
        read("y,x\n1,5,a\n2,7,b\n")


@pytest.mark.parametrize(("marker", "cell"), [("-99,9", "-99,9"), ("-99,9", "-99,90"), ("9.999", "9.999")])
def test_a_marker_may_be_spelt_as_the_file_spells_numbers(read, marker, cell):
    np.testing.assert_array_equal(read(f"x;y\n1;1,5\n2;{cell}\n", f'missing: ["{marker}"]'), [1.5, np.nan])
