import io

import pandas as pd
import pytest

import bayescheck as bc
from tests.frontends.spec.writing import model_of, observed

BINOMIAL = ["p ~ Beta(1, 1)", "x[row] ~ Binomial(n, p)"]
MARGINS = {
    "no breakdown": "N,m,128,17 N,f,153,18 N,@,281,35 E,@,195,28 S,m,94,11 S,f,139,12 S,@,233,23",
    "mostly no breakdown": "W,@,50,5 E,@,195,28 N,m,128,17 N,f,153,18 N,@,281,35 S,@,233,23",
    "first": "N,@,281,35 N,m,128,17 N,f,153,18 S,@,233,23 S,m,94,11 S,f,139,12",
    "in a block": "N,@,281,35 S,@,233,23 E,@,9,1 N,m,128,17 S,m,94,11 N,f,153,18 S,f,139,12",
    "rounded": "N,m,1280,170 N,f,1530,180 N,@,2815,355 S,m,940,110 S,f,1390,120 S,@,2335,225",
    "of the other column": "@,m,222,28 @,f,292,30 N,m,128,17 N,f,153,18 S,m,94,11 S,f,139,12",
    "small": "N,@,5,2 N,m,2,1 N,f,3,1 S,@,7,1 S,m,3,0 S,f,4,1",
}


@pytest.fixture
def write(tmp_path):
    def write(rows, word="Total"):
        path = tmp_path / "t.csv"
        path.write_text("region,sex,n,x\n" + rows.replace(" ", "\n").replace("@", word).replace("_", " "))
        return f"tables: {{row: {path}}}"

    return write


@pytest.mark.parametrize("word", ["Total", "All", "Overall", "Subtotal", "Both sexes", "Gesamt"])
@pytest.mark.parametrize("rows", MARGINS.values(), ids=MARGINS)
def test_margins_are_refused(write, rows, word):
    with pytest.raises(bc.BadInput, match=f"`{word}` in the column"):
        model_of(write(rows, word), *BINOMIAL)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("N_total,,281,35 N,m,128,17 N,f,153,18 S,m,9,1", "`N total`"),
        ("Leeds,m,128,17 York,m,153,18 Total_(north),m,300,40 Bath,m,9,1", "`Total .north.`"),
        ("N,m,128,17 N,f,153,18 N,Total,400,50 S,m,94,11 S,f,139,12 S,Total,300,41", "`Total`"),
        ("UK,m,381,45 N,m,128,17 S,m,153,18 E,m,100,10", "the first row is the total"),
        ("N,m,128,17 N,f,153,18 N,,281,35 S,m,94,11 S,f,139,12 S,,233,23", "blank `sex`"),
    ],
)
def test_other_totals(write, rows, message):
    with pytest.raises(bc.BadInput, match=message):
        model_of(write(rows), *BINOMIAL)


def test_an_overall_rate_in_each_block(write):
    rows = "N,m,1,.13 N,f,1,.11 N,Overall,1,.12 S,m,1,.2 S,f,1,.1 S,Overall,1,.14"
    with pytest.raises(bc.BadInput, match="`Overall`"):
        model_of(write(rows), "x[row] ~ Normal(0, n)")


def test_the_margins_of_a_frame():
    frame = pd.read_csv(io.StringIO("a,b,n,x\n" + MARGINS["first"].replace(" ", "\n").replace("@", "All")))
    with pytest.raises(bc.BadInput, match="`All` in the column `b`"):
        model_of("tables: {row: t.csv}", *BINOMIAL, row=frame)


@pytest.mark.parametrize(
    "rows",
    [
        "A,total,120,5 A,partial,30,2 B,total,80,3 B,partial,80,3",
        "A,left,10,2 A,right,10,3 A,both,10,6 B,left,10,1 B,right,10,1 B,both,10,7",
        "A,Shell,50,5 A,BP,40,6 A,Total,45,4 B,Shell,52,7 B,BP,41,3 B,Total,39,5",
        "A,Often,20,5 A,Rarely,30,6 A,Not_at_all,50,4 A,Never,7,1",
        "All_Saints,m,30,5 St_Mary,m,25,6 Tottenham,m,41,4 Total_Fitness,m,12,3 Summerhill,m,9,2",
        "A,m,3,1 A,f,4,1 A,,7,2 B,m,5,2 B,,2,0 B,f,6,3",
    ],
)
def test_sound_tables_with_such_words(write, rows):
    assert len(observed(model_of(write(rows), *BINOMIAL), "x")) == len(rows.split())
